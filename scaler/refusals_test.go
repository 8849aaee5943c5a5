package scaler_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/expander"
	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/scaler"
)

func TestARevokedCredentialIsTriedAtMostNinetyTimesAnHourUntilItWorks(t *testing.T) {
	for name, c := range map[string]struct {
		pools, groups int
		from          time.Duration
	}{
		"one group":                  {1, 1, minute},
		"one group from the start":   {1, 1, 0},
		"12 groups":                  {1, 12, minute},
		"12 groups from the start":   {1, 12, 0},
		"12 pools with a group each": {12, 1, minute},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.want(0)
			workload := w.pool.Workload
			w.config.Pools = nil
			for i := range c.pools {
				pool := scaler.Pool{Name: fmt.Sprint("pool", i), Max: 50, Workload: workload}
				for j := range c.groups {
					pool.Groups = append(pool.Groups, scaler.Group{Nodes: w.cloud.Group(fmt.Sprint("g", i, "-", j))})
				}
				w.config.Pools = append(w.config.Pools, pool)
			}
			w.runUntil(c.from)
			w.cloud.Inject(fake.Revoked(w.at(c.from), w.at(c.from+hour)))
			before := w.cloud.CallCount()
			w.wanted = 2
			w.runUntil(c.from + hour)

			assert.LessOrEqual(t, w.cloud.CallCount()-before, 90)
			assert.Equal(t, provider.ClassAuth, provider.ClassOf(w.err), "every pass says so")

			w.runFor(2 * minute)
			require.NoError(t, w.err)
			assert.Len(t, w.cloud.Machines(), 2*c.pools)
		})
	}
}

func TestAWorkloadWhoseCredentialIsRevokedIsAskedLessOften(t *testing.T) {
	w := newWorld(t)
	w.a.Add(2)
	asked := 0
	w.ci.observeErr, w.ci.afterObserve = fake.Revoked(w.start, time.Time{}).Err, func() { asked++ }
	w.runUntil(hour)
	assert.LessOrEqual(t, asked, 90)
	assert.Equal(t, 2, w.a.Size())

	w.ci.observeErr = nil
	w.ci.submit(3, hour)
	w.runFor(2 * minute)
	assert.Equal(t, 3, w.a.Size())
}

func TestARefusedCredentialDoesNotDelayOtherGroups(t *testing.T) {
	w := newWorld(t)
	w.want(0)
	w.pass()
	w.a.Inject(fake.Revoked(w.start, time.Time{}))
	for n := 1; n <= 5; n++ {
		w.runFor(7 * minute)
		w.wanted++
		w.pass()
		require.Equal(t, [3]int{0, n, 0}, w.sizes())
	}
}

func TestOneRefusalOfACredentialCostsOnePass(t *testing.T) {
	w := newWorld(t)
	w.use(w.a)
	w.want(0)
	w.pass()
	w.cloud.Inject(fake.Revoked(w.start, w.at(w.now()+second)))
	w.wanted = 1
	w.pass()
	require.Error(t, w.err)
	w.pass()
	assert.Equal(t, 1, w.a.Size())
}

// overCoreQuota makes A's nodes larger than the account's whole quota of cores, which has room for B's.
func overCoreQuota(w *world, late bool) {
	w.a.SetTemplate(provider.Template{Capacity: shape(64, 256, 0), Limits: []string{"cores"}})
	w.b.SetTemplate(provider.Template{Capacity: shape(4, 16, 0), Limits: []string{"cores"}})
	err := &provider.Error{Class: provider.ClassQuota, Scope: provider.ScopeProject, Limit: "cores", Refused: true, Message: "64 cores were asked for, and the limit is 20"}
	if late {
		w.a.SetLateError(err)
	} else {
		w.a.Inject(fake.Fault{Op: fake.OpGrow, Err: err})
	}
}

func TestAFlavorLargerThanTheQuotaDoesNotBarASmallOne(t *testing.T) {
	for name, c := range map[string]struct {
		twoPools, late bool
		within         time.Duration
	}{
		"in its pool":                   {false, false, 0},
		"in another pool":               {true, false, 0},
		"in its pool, if it fails late": {false, true, 70 * second},
		"in another, if it fails late":  {true, true, 0},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			overCoreQuota(w, c.late)
			w.use(w.a, w.b)
			w.want(2)
			if c.twoPools {
				w.use(w.a)
				w.config.Pools = append(w.config.Pools, scaler.Pool{Name: "small", Max: 5, Workload: w.pool.Workload, Groups: []scaler.Group{{Nodes: w.b}}})
			}
			w.runUntil(hour)
			require.Equal(t, 2, w.b.Size())
			assert.LessOrEqual(t, w.orderTimes(w.b)[0], c.within)

			w.wanted = 3
			w.runFor(c.within + 10*second)
			assert.Equal(t, 3, w.b.Size(), "nor does it later")
		})
	}
}

func TestAQuotaWithNoRoomForASmallFlavorBarsALargeOne(t *testing.T) {
	w := newWorld(t)
	overCoreQuota(w, false)
	w.cloud.SetQuota("cores", 0)
	w.use(w.b, w.a)
	w.want(2)
	w.runUntil(minute)
	assert.Len(t, w.orderTimes(w.b), 1)
	assert.Empty(t, w.orderTimes(w.a))
}

func TestUnmetDemandGivesItsCauseApartFromWhatIsWanted(t *testing.T) {
	for name, c := range map[string]struct {
		obstruct func(w *world)
		cause    string
	}{
		"a stockout": {func(w *world) { w.a.SetStock(0) }, "sold out"},
		"a maximum":  {func(w *world) { w.pool.Max = 1 }, "maximum"},
		"a hold": {func(w *world) {
			w.pool.Workload = scaler.WorkloadFunc(func(context.Context, scaler.Fleet) (scaler.Demand, error) {
				return scaler.Demand{Waiting: []scaler.Request{{Name: "jobs", Resources: slots(1), Count: 1, Hold: "its volume is not bound"}}}, nil
			})
		}, "its volume is not bound"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.use(w.a)
			w.ci.submit(3, hour)
			c.obstruct(w)
			w.pass()

			unmet := w.report.Of(scaler.Unmet)
			require.Len(t, unmet, 1)
			assert.Contains(t, unmet[0].Cause, c.cause)
			assert.NotContains(t, unmet[0].Cause, "jobs")
			assert.True(t, strings.HasSuffix(unmet[0].Detail, unmet[0].Cause))
		})
	}
}

// Neither B's failure nor C's covers the other, as each has more of something. Both cover A, and they do not end together.
func TestTwoGroupsThatKeepFailingDoNotKeepAThirdOutBetweenThem(t *testing.T) {
	w := newWorld(t)
	w.config.Backoff = expander.BackoffPolicy{Initial: 4 * minute, Max: 4 * minute}
	w.a.SetTemplate(provider.Template{Capacity: shape(8, 8, 0)})
	w.b.SetTemplate(provider.Template{Capacity: shape(8, 2, 0)})
	w.c.SetTemplate(provider.Template{Capacity: shape(2, 8, 0)})
	w.config.Pools = nil
	for i, g := range []*fake.Group{w.b, w.c, w.a} {
		if g != w.a {
			g.Inject(fake.Fault{Op: fake.OpGrow, Err: &provider.Error{Class: provider.ClassQuota, Scope: provider.ScopeProject, Refused: true}})
		}
		w.config.Pools = append(w.config.Pools, scaler.Pool{Name: g.Name(), Max: 1, Workload: scaler.Want(1), Groups: []scaler.Group{{Nodes: g}}})
		w.restart()
		w.runUntil(time.Duration(i+1) * 2 * minute)
	}
	w.runUntil(20 * minute)
	assert.Equal(t, [3]int{1, 0, 0}, w.sizes())
}
