package ec2_test

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/fake/ec2api"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/provider/ec2"
	"github.com/nodescale/nodescale/ratelimit"
)

func TestABurstOf200IsTwoLaunchesUnlessEachHasItsOwnUserData(t *testing.T) {
	type burst struct {
		group    ec2.GroupConfig
		launches int
		seconds  float64
	}
	inEachWorld(t, map[string]burst{
		"the template's user data": {workers(), 2, 0},
		"shared user data":         {withJoinTokens(workers(), true), 2, 0},
		"own user data":            {withJoinTokens(workers(), false), 200, 101}, // and the fake throttles none
	}, func(t *testing.T, w *world, c burst) {
		g, began := w.group(c.group), time.Now()
		cost := w.cost(func() { w.grow(g, "o", 200) })
		assert.Equal(t, map[string]int{listings: 1, "DescribeLaunchTemplateVersions": 1, launches: c.launches}, cost)
		assert.InDelta(t, c.seconds, time.Since(began).Seconds(), 0.5)
		assert.Len(t, w.alive(), 200)
	})
}

// manyGroups returns 12 on-demand groups and then 12 spot ones, of 4 types in 3 subnets.
func (w *world) manyGroups() (all []*ec2.Group) {
	a := w.account()
	for _, c := range []ec2.GroupConfig{{Name: "steady"}, {Name: "spot", Spot: true}} {
		c.LaunchTemplate = "workers"
		groups, err := a.Groups(c, []string{"m5.large", "m5.xlarge", "m6i.large", "c5.xlarge"}, []string{"subnet-0a", "subnet-0b", "subnet-0c"})
		require.NoError(w.t, err)
		all = append(all, groups...)
	}
	return all
}

// passes reads the groups side by side every 10 seconds, as the scaler does.
func (w *world) passes(groups []*ec2.Group, count int) map[string]int {
	return w.cost(func() {
		for range count {
			elapse(10 * time.Second)
			var readers sync.WaitGroup
			for _, g := range groups {
				readers.Go(func() {
					_, templateErr := g.Template(w.t.Context())
					_, listErr := g.Instances(w.t.Context())
					assert.NoError(w.t, errors.Join(templateErr, listErr))
				})
			}
			readers.Wait()
		}
	})
}

func TestAnIdlePassIsOneListingAndOneReadingOfNoticesIfSpotInstancesRun(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		groups := w.manyGroups()
		assert.Equal(t, map[string]int{
			listings: 1, "DescribeInstanceTypes": 4, "DescribeSubnets": 3, "DescribeLaunchTemplateVersions": 1, "DescribeSpotPriceHistory": 4,
		}, w.passes(groups, 1), "the first pass")
		for _, g := range groups[:12] {
			w.grow(g, "o", 2)
		}
		assert.Equal(t, map[string]int{listings: 1}, w.passes(groups, 1))
		for _, g := range groups[12:] {
			w.grow(g, "o", 2)
		}
		assert.Equal(t, map[string]int{listings: 1, noticeReads: 1}, w.passes(groups, 1))
		assert.Equal(t, map[string]int{
			listings: 60, noticeReads: 60, "DescribeLaunchTemplateVersions": 1, "DescribeSpotPriceHistory": 4,
		}, w.passes(groups, 60), "ten minutes")
	})
}

func TestTheSDKsRetriesCountAgainstTheBudget(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := ec2.Config{Owner: "fleet", Budget: ratelimit.Budget{Requests: 4, Per: time.Hour, Burst: 4}, Meter: new(ratelimit.Meter)}
		w.answer(listings, http.StatusInternalServerError, errorBody("InternalError", "An internal error has occurred"))
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		_, err := w.groupIn(w.accountWith(c, w.sdk()), workers()).Instances(ctx)
		require.ErrorIs(t, err, provider.ClassTransient)
		require.Len(t, w.sent(listings), 3)

		began := time.Now()
		_, err = w.groupIn(w.accountWith(c, w.sdk()), workers()).Instances(ctx) // as after a reload
		require.ErrorContains(t, err, "the request budget is used up")
		assert.Len(t, w.sent(listings), 4)
		assert.Equal(t, time.Millisecond, time.Since(began), "the budget's refusal is not retried")
	})
}

func TestALaunchThatTheBudgetHoldsBackIsRefused(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		g := w.groupIn(w.accountWith(ec2.Config{Owner: "fleet", Budget: ratelimit.Budget{Requests: 3, Per: time.Hour, Burst: 3}}, w.sdk()), workers())
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		accepted, err := g.Grow(ctx, provider.Order{ID: "o", Count: 150})
		e := provider.Describe(err)
		assert.Equal(t, []any{100, provider.ClassRateLimited, true}, []any{accepted, e.Class, e.Refused})
	})
}

func TestLaunchesKeepEC2sPaceAcrossAReload(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := ec2.Config{Owner: "fleet", Meter: new(ratelimit.Meter)}
		for _, order := range []string{"before", "after"} {
			w.grow(w.groupIn(w.accountWith(c, w.sdk()), withJoinTokens(workers(), false)), order, 10)
		}
		assert.Len(t, w.sent(launches), 20, "the fake throttles none")
	})
}

func TestABudgetForAFakeLiftsThePaceOfLaunches(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.api.SetBehavior(ec2api.Behavior{Unthrottled: true})
		a, began := w.accountWith(ec2.Config{Owner: "fleet", Budget: ratelimit.Budget{Requests: 1e6, Per: time.Second}}, w.sdk()), time.Now()
		w.grow(w.groupIn(a, withJoinTokens(workers(), false)), "o", 20)
		assert.Zero(t, time.Since(began))
	})
}

func TestARefusedCredentialIsTriedOnlyNowAndThen(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.cloud.Inject(fake.Revoked(time.Time{}, time.Now().Add(10*time.Minute)))
		g := w.group(workers())
		for range 60 {
			_, err := g.Instances(t.Context())
			require.ErrorIs(t, err, provider.ClassAuth)
			elapse(10 * time.Second)
		}
		assert.Len(t, w.sent(listings), 13)
		elapse(time.Minute)
		assert.Empty(t, w.list(g))
	})
}
