package fakeapi_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/provider"
)

func TestAStoppedMachineIsListedAsStoppedAndNeverWithdrawn(t *testing.T) {
	onEachCloud(t, func(t *testing.T, r rig) {
		g, ids := r.running(2)
		machine := r.machines.Machines()[0].ID
		r.cloud.Stop(machine)
		for _, g := range []group{g, r.open()} {
			assert.Equal(t, "stopped running", r.states(g))
			withdrawn, err := g.Withdraw(t.Context(), ids...)
			require.NoError(t, err)
			assert.Empty(t, withdrawn)
		}
		r.cloud.Start(machine)
		assert.Equal(t, "running running", r.states(g))

		r.cloud.Stop(machine)
		require.NoError(t, g.Remove(t.Context(), ids[0]))
		assert.Equal(t, "running", r.states(g))
	})
}

func TestAMachineThatIsBeingCreatedIsNeverStopped(t *testing.T) {
	onEachCloud(t, func(t *testing.T, r rig) {
		r.cloud.SetListingLag(10 * time.Second)
		g := r.open()
		r.grow(g, "o", 1)
		for range 20 {
			assert.NotContains(t, r.states(g)+r.states(r.open()), "stopped")
			elapse(5 * time.Second)
		}
		assert.Equal(t, "running", r.states(g))
	})
}

func TestDeletingAMachineThatIsStillListedCostsNoOther(t *testing.T) {
	onEachCloud(t, func(t *testing.T, r rig) {
		g, ids := r.running(2)
		r.machines.SetDeleteLag(12 * time.Minute)
		for range 12 {
			require.NoError(t, g.Remove(t.Context(), ids[0]))
			assert.Equal(t, "deleting running", r.states(g))
			restarted := r.open()
			assert.Equal(t, "running running", r.states(restarted))
			require.NoError(t, restarted.Remove(t.Context(), ids[0]))
			assert.Equal(t, 1, r.machines.Size())
			elapse(time.Minute)
		}
		assert.Equal(t, "running", r.states(g))
	})
}

func TestAFailingPageGivesAnErrorAndNoPartOfTheListing(t *testing.T) {
	onEachCloud(t, func(t *testing.T, r rig) {
		g, ids := r.running(2*r.pageSize + 1)
		for page := 1; page <= 3; page++ {
			r.api.SetFailingPage(page)
			for _, g := range []group{g, r.open()} {
				instances, err := g.Instances(t.Context())
				require.ErrorIs(t, err, provider.ClassTransient, "page %d", page)
				assert.Empty(t, instances)
			}
		}
		for _, page := range []int{4, 0} {
			r.api.SetFailingPage(page)
			assert.Len(t, r.list(g), len(ids))
		}
	})
}

func TestEachCallWithARevokedCredentialIsRefusedAtLittleCost(t *testing.T) {
	onEachCloud(t, func(t *testing.T, r rig) {
		g, ids := r.running(20)
		r.cloud.Inject(fake.Revoked(time.Time{}, time.Now().Add(3*time.Hour)))
		elapse(2 * time.Hour) // nothing is cached any more
		for name, call := range map[string]func(group) error{
			"template": func(g group) error { return errorOf(g.Template(t.Context())) },
			"list":     func(g group) error { return errorOf(g.Instances(t.Context())) },
			"grow":     func(g group) error { return errorOf(g.Grow(t.Context(), provider.Order{ID: "o", Count: 20})) },
			"withdraw": func(g group) error { return errorOf(g.Withdraw(t.Context(), ids...)) },
			"remove":   func(g group) error { return g.Remove(t.Context(), ids...) },
		} {
			for _, g := range []group{g, r.open()} {
				var e provider.Error
				assert.LessOrEqual(t, r.requests(func() { e = provider.Describe(call(g)) }), 2, "%s: the request and one login", name)
				assert.Equal(t, "auth project", e.Class.String()+" "+e.Scope.String(), name)
				assert.True(t, e.Refused, name)
				assert.Contains(t, []string{"unauthorized", "401", "authError", "AuthFailure"}, e.Code, name)
			}
			elapse(time.Minute)
		}
		elapse(time.Hour)
		assert.Len(t, r.list(g), 20)
	})
}

func errorOf[T any](_ T, err error) error { return err }

func TestABusyGroupRefusesChangesUntilItsCooldownEnds(t *testing.T) {
	onEachCloud(t, func(t *testing.T, r rig) {
		// Google takes many machines in one request, and says only that the group is not ready.
		perChange, class := 1, provider.ClassConflict
		if r.name == "gce" || r.name == "gke" {
			perChange, class = 3, provider.ClassTransient
		}
		if r.name == "ec2" {
			perChange = 3
		}
		g, ids := r.running(perChange)
		r.machines.SetCooldown(30 * time.Second)
		r.grow(g, "o", perChange)
		for _, err := range []error{errorOf(g.Grow(t.Context(), provider.Order{ID: "p", Count: 1})), g.Remove(t.Context(), ids...)} {
			require.ErrorIs(t, err, class)
			assert.True(t, provider.Describe(err).Refused)
			assert.LessOrEqual(t, provider.Describe(err).RetryAfter, 30*time.Second)
		}
		assert.Equal(t, 2*perChange, r.machines.Size())

		elapse(30 * time.Second)
		require.NoError(t, g.Remove(t.Context(), ids...))
		elapse(30 * time.Second)
		r.grow(g, "p", 1)
		assert.Equal(t, perChange+1, r.machines.Size())
	})
}

// lateError returns what the provider makes of a machine that fails with err.
func (r rig) lateError(err error) provider.Error {
	r.t.Helper()
	r.machines.SetLateError(err)
	g := r.open()
	r.grow(g, "o", 1)
	require.Equal(r.t, "pending", r.states(g))
	elapse(2 * time.Minute)
	require.Equal(r.t, "failed", r.states(g))
	failed := r.list(g)[0]
	require.NoError(r.t, g.Remove(r.t.Context(), failed.ID))
	require.Zero(r.t, r.machines.Size())
	return provider.Describe(failed.Err)
}

func TestALateErrorKeepsItsClassWhereTheCloudHasWordsForIt(t *testing.T) {
	for _, class := range []provider.Class{provider.ClassCapacity, provider.ClassQuota, provider.ClassInvalidConfig, provider.ClassAuth, provider.ClassTransient} {
		onEachCloud(t, func(t *testing.T, r rig) {
			want := class
			if r.name == "openstack" && class.Misconfigured() {
				want = provider.ClassTransient
			}
			if r.name == "ec2" && class.Misconfigured() {
				want = provider.ClassInvalidConfig
			}
			assert.Equal(t, want, r.lateError(&provider.Error{Class: class, Message: "it went wrong"}).Class)
		})
	}
	onEachCloud(t, func(t *testing.T, r rig) {
		assert.Equal(t, provider.ClassTransient, r.lateError(errors.New("it went wrong")).Class)
	})
}

func TestALateErrorWithACodeIsSentWordForWord(t *testing.T) {
	onEachCloud(t, func(t *testing.T, r rig) {
		sent := map[string]*provider.Error{
			"hetzner":   {Code: "placement_group_member_limit_reached", Message: "placement group with ID 7 contains already 10 servers"},
			"openstack": {Code: "500", Message: "No fixed IP addresses available"},
			"ec2":       {Code: "Client.VolumeLimitExceeded", Message: "Volume limit exceeded"},
			"gce":       {Code: "IP_SPACE_EXHAUSTED", Message: "IP space of 'projects/example/regions/europe-west1/subnetworks/main' is exhausted."},
			"gke":       {Code: "IP_SPACE_EXHAUSTED", Message: "IP space of 'projects/example/regions/europe-west1/subnetworks/pods' is exhausted."},
		}[r.name]
		got := r.lateError(sent)
		assert.Equal(t, provider.ClassQuota, got.Class)
		assert.Equal(t, sent.Code, got.Code)
		assert.Contains(t, got.Message, sent.Message)
	})
}

func TestARevokedCredentialIsTriedAtMost90TimesAnHour(t *testing.T) {
	for _, interval := range []time.Duration{10 * time.Second, time.Minute} {
		for _, workedBefore := range []bool{false, true} {
			onEachCloud(t, func(t *testing.T, r rig) {
				pass := r.reader()
				if workedBefore {
					require.NoError(t, errors.Join(pass()...))
				}
				end := time.Now().Add(time.Hour)
				r.cloud.Inject(fake.Revoked(time.Time{}, end))
				tries := r.requests(func() {
					for ; time.Now().Before(end); elapse(interval) {
						for _, err := range pass() {
							require.ErrorIs(t, err, provider.ClassAuth)
						}
					}
				})
				t.Logf("%d requests with a pass every %v", tries, interval)
				assert.LessOrEqual(t, tries, 90)
				elapse(time.Minute)
				require.NoError(t, errors.Join(pass()...), "all groups recover in the same pass")
			})
		}
	}
}

func TestOneRefusalOfACredentialDelaysNothing(t *testing.T) {
	onEachCloud(t, func(t *testing.T, r rig) {
		g, _ := r.running(1)
		for range 3 {
			r.cloud.Inject(fake.Revoked(time.Time{}, time.Now().Add(time.Second)))
			require.ErrorIs(t, errorOf(g.Instances(t.Context())), provider.ClassAuth)
			elapse(time.Second)
			assert.Equal(t, "running", r.states(g))
		}
	})
}
