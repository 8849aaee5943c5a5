package openstack_test

import (
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/provider/openstack"
)

// rewritten is a group that sees changed replies to requests whose path has the suffix.
func (b fakeTestbed) rewritten(suffix string, status int, change func(body string) string) *openstack.Group {
	w := &wire{base: b.transport, after: func(r *http.Request, reply *http.Response) error {
		if !strings.HasSuffix(r.URL.Path, suffix) {
			return nil
		}
		body, err := io.ReadAll(reply.Body)
		reply.StatusCode, reply.Body = status, io.NopCloser(strings.NewReader(change(string(body))))
		return err
	}}
	return b.group(b.account("demo", "fleet", w), small("workers", "az-big"))
}

func always(body string) func(string) string { return func(string) string { return body } }

func TestOddRepliesAreNoNewsOfServers(t *testing.T) {
	onFake(t, func(t *testing.T, b fakeTestbed) {
		_, all := b.grown(small("workers", "az-big"), 50)
		_, err := b.rewritten("/detail", 200, always("{}")).Instances(t.Context())
		require.ErrorIs(t, err, provider.ClassTransient)
		require.Error(t, b.rewritten(all[0].ID, 404, always(`{"error": {"message": "no route"}}`)).Remove(t.Context(), all[0].ID))

		listed, err := b.rewritten("/detail", 200, strings.NewReplacer("127.0.0.1:1/compute", "127.0.0.1:1/internal").Replace).Instances(t.Context())
		require.NoError(t, err, "only the marker of a next link is used")
		assert.Len(t, listed, 50)
	})
}

func TestAFaultThatSaysNothingOfNewServersIsOfOneInstance(t *testing.T) {
	onFake(t, func(t *testing.T, b fakeTestbed) {
		b.cloud.Group("small-az-big").SetStock(0)
		_, all := b.grown(small("workers", "az-big"), 1)
		for name, g := range map[string]*openstack.Group{
			"it cannot be read": b.rewritten(all[0].ID, 500, always("")),
			"it once ran":       b.rewritten(all[0].ID, 200, strings.NewReplacer(`"status"`, `"OS-SRV-USG:launched_at":"2000-01-01T00:00:00.000000","status"`).Replace),
		} {
			listed, err := g.Instances(t.Context())
			require.NoError(t, err, name)
			assert.Equal(t, "transient instance", verdict(listed[0].Err), name)
		}
	})
}

func TestSeveralRegionsAreNotGuessedAmong(t *testing.T) {
	onFake(t, func(t *testing.T, b fakeTestbed) {
		withRegion := b.credentials
		b.credentials = func(project string) openstack.Credentials {
			return openstack.Credentials{Auth: withRegion(project).Auth}
		}
		_, err := b.rewritten("/tokens", 201, strings.NewReplacer(`"endpoints":[`, `"endpoints":[{"interface":"public","region_id":"Two"},`).Replace).Instances(t.Context())
		require.ErrorContains(t, err, "the regions [RegionOne Two]")
	})
}

func TestOneOrderPlacedTwiceAtOnceIsNotDoubled(t *testing.T) {
	onFake(t, func(t *testing.T, b fakeTestbed) {
		a, order := b.account("demo", "fleet", b.transport), newOrder(3)
		var callers sync.WaitGroup
		for range 3 {
			g := b.group(a, small("workers", "az-big"))
			callers.Go(func() {
				_, err := g.Grow(t.Context(), order)
				assert.NoError(t, err)
			})
		}
		callers.Wait()
		assert.Len(t, b.api.Servers(), 3)
	})
}

func TestARepeatDoesNotTrustAListingFromBeforeItSettled(t *testing.T) {
	onFake(t, func(t *testing.T, b fakeTestbed) {
		b.cloud.SetListingLag(settle - time.Second)
		b.cloud.Inject(fake.Fault{Op: fake.OpGrow, Times: 1, LoseReply: true})
		slow := &wire{base: b.transport, after: func(r *http.Request, _ *http.Response) error {
			if strings.HasSuffix(r.URL.Path, "/detail") {
				elapse(3 * time.Second)
			}
			return nil
		}}
		a, order := b.account("demo", "fleet", slow), newOrder(1)
		g, other := b.group(a, small("workers", "az-big")), b.group(a, small("other", "az-big"))
		_, err := g.Grow(t.Context(), order)
		require.Error(t, err)
		order.UnsureSince = time.Now()

		elapse(settle - 2*time.Second)
		go func() { _, _ = other.Instances(t.Context()) }()
		elapse(2 * time.Second)
		_, err = g.Grow(t.Context(), order)
		require.NoError(t, err)
		assert.Len(t, b.api.Servers(), 1)
	})
}
