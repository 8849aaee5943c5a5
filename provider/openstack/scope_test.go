package openstack_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/expander"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/provider/openstack"
)

type change = func(*openstack.GroupConfig)

// covers reports whether the failure of one group keeps another out.
func covers(t *testing.T, err error, failed, other *openstack.Group) bool {
	t.Helper()
	require.Error(t, err)
	from, templateErr := failed.Template(t.Context())
	require.NoError(t, templateErr)
	to, templateErr := other.Template(t.Context())
	require.NoError(t, templateErr)
	return expander.NewFailure(failed.Name(), from, err).Covers(other.Name(), to)
}

func TestNoValidHostCoversOnlyGroupsThatAskForTheSameHosts(t *testing.T) {
	for name, tc := range map[string]struct {
		change  change
		covered bool
	}{
		"other metadata":          {func(c *openstack.GroupConfig) { c.Metadata = map[string]string{"team": "ci"} }, true},
		"another zone":            {func(c *openstack.GroupConfig) { c.Zone = "az-small" }, false},
		"another image":           {func(c *openstack.GroupConfig) { c.Image = "arm" }, false},
		"another network":         {func(c *openstack.GroupConfig) { c.Networks = []string{"net-tiny"} }, false},
		"a boot volume":           {func(c *openstack.GroupConfig) { c.BootVolumeGB = 10 }, false},
		"the flavor by ID, image": {func(c *openstack.GroupConfig) { c.Flavor, c.Image = "flavor-small", "arm" }, false},
	} {
		onFake(t, func(t *testing.T, b fakeTestbed) {
			b.cloud.Group("small-az-big").SetStock(0)
			a, c := b.account("demo", "fleet", b.transport), small("other", "az-big")
			tc.change(&c)
			failed, other := b.group(a, small("failed", "az-big")), b.group(a, c)
			_, err := other.Template(t.Context())
			require.NoError(t, err)
			_, err = failed.Grow(t.Context(), newOrder(1))
			require.NoError(t, err)
			elapse(time.Minute)
			all, err := failed.Instances(t.Context())
			require.NoError(t, err)
			require.ErrorIs(t, all[0].Err, provider.ClassCapacity)
			assert.Equal(t, tc.covered, covers(t, all[0].Err, failed, other), name)
		})
	}
}

func TestARefusalCoversOnlyGroupsThatWouldMeetItToo(t *testing.T) {
	plain := func(*openstack.GroupConfig) {}
	volume := func(gb int, kind string) change {
		return func(c *openstack.GroupConfig) { c.BootVolumeGB, c.BootVolumeType = gb, kind }
	}
	const tooManyVolumes = "VolumeLimitExceeded: Maximum number of volumes allowed (10) exceeded for quota 'volumes'."
	for _, tc := range []struct {
		path          string
		status        int
		message       string
		failed, other change
		covered       bool
	}{
		{"/servers", 403, "Policy doesn't allow os_compute_api:servers:create to be performed.", plain, plain, true},
		{"/servers", 403, "This flavor is for paying customers.", plain, plain, false},
		{"/images", 403, "You are not authorized to complete get_images action.", plain, plain, false},
		{"/os-server-groups", 403, "Policy doesn't allow os_compute_api:os-server-groups:index to be performed.", func(c *openstack.GroupConfig) { c.ServerGroup = "spread" }, plain, false},
		{"/servers", 406, "Version 2.67 is not supported by the API. Minimum is 2.1 and maximum is 2.60.", volume(10, "ssd"), plain, false},
		{"/servers", 413, tooManyVolumes, volume(10, "ssd"), volume(10, ""), true},
		{"/servers", 413, tooManyVolumes, volume(10, ""), plain, false},
		{"/servers", 413, tooManyVolumes, plain, plain, false}, // an image can bring a volume of its own
		{"/servers", 413, "Requested volume or snapshot exceeds allowed gigabytes_ssd quota.", volume(10, "ssd"), volume(10, "hdd"), false},
		{"/servers", 413, "Requested volume or snapshot exceeds allowed gigabytes quota.", volume(500, ""), volume(10, ""), false},
	} {
		onFake(t, func(t *testing.T, b fakeTestbed) {
			w := &wire{base: b.transport, after: func(r *http.Request, reply *http.Response) error {
				if strings.HasSuffix(r.URL.Path, tc.path) {
					_ = reply.Body.Close()
					reply.StatusCode, reply.Body = tc.status, io.NopCloser(strings.NewReader(fmt.Sprintf(`{"fault": {"message": %q}}`, tc.message)))
				}
				return nil
			}}
			a, first, second := b.account("demo", "fleet", w), small("failed", "az-big"), small("other", "az-big")
			tc.failed(&first)
			tc.other(&second)
			failed := b.group(a, first)
			_, err := failed.Grow(t.Context(), newOrder(1))
			require.ErrorContains(t, err, tc.message)
			assert.Equal(t, tc.covered, covers(t, err, failed, b.group(a, second)), tc.message)
		})
	}
}

func TestAFlavorWithNoDiskWorksWithABootVolume(t *testing.T) {
	onFake(t, func(t *testing.T, b fakeTestbed) {
		c := small("workers", "az-big")
		c.Flavor, c.BootVolumeGB = "diskless", 20
		_, all := b.grown(c, 1)
		assert.Equal(t, provider.StateRunning, all[0].State)
	})
}

func TestARefusalThatQuotesPartOfTheUserDataIsRedacted(t *testing.T) {
	onFake(t, func(t *testing.T, b fakeTestbed) {
		w := &wire{base: b.transport, after: func(r *http.Request, reply *http.Response) error {
			if isCreate(r) {
				_ = reply.Body.Close()
				reply.StatusCode, reply.Body = 400, io.NopCloser(strings.NewReader(fmt.Sprintf(`{"badRequest": {"message": "Cannot parse '%s'"}}`, secret[8:])))
			}
			return nil
		}}
		_, err := b.group(b.account("demo", "fleet", w), small("workers", "az-big")).Grow(t.Context(), newOrder(1))
		require.EqualError(t, err, "invalid_config: Cannot parse '[redacted]' [400]")
	})
}

func TestANewServerThatNovaShowsWithoutItsTagsIsWaitedFor(t *testing.T) {
	onFake(t, func(t *testing.T, b fakeTestbed) {
		w := &wire{base: b.transport}
		g := b.group(b.account("demo", "fleet", w), small("workers", "az-big"))
		_, err := g.Grow(t.Context(), newOrder(1))
		require.NoError(t, err)
		id := b.api.Servers()[0].ID
		w.after = func(_ *http.Request, reply *http.Response) error {
			_ = reply.Body.Close()
			reply.Body = io.NopCloser(strings.NewReader(fmt.Sprintf(`{"server": {"id": %q, "status": "BUILD", "tags": []}}`, id)))
			return nil
		}
		_, err = g.Withdraw(t.Context(), id)
		assert.Equal(t, provider.ClassConflict, provider.ClassOf(err))
		assert.Equal(t, time.Second, provider.Describe(err).RetryAfter)

		w.after = nil
		withdrawn, err := g.Withdraw(t.Context(), id)
		require.NoError(t, err)
		assert.Equal(t, []string{id}, withdrawn)
	})
}
