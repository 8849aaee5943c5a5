package scaler_test

import (
	"context"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/scaler"
)

// under puts the world's pool, on group A alone, and a pool on each of the other groups under one total.
// The other pools want so many nodes.
func (w *world) under(total scaler.Total, wanted ...int) {
	w.use(w.a)
	for i, n := range wanted {
		g := []*fake.Group{w.b, w.c}[i]
		w.config.Pools = append(w.config.Pools, scaler.Pool{Name: g.Name(), Max: 100, Workload: scaler.Want(n), Groups: []scaler.Group{{Nodes: g}}})
	}
	w.config.Totals, w.pool = map[string]scaler.Total{"account": total}, &w.config.Pools[0]
	for i := range w.config.Pools {
		w.config.Pools[i].Totals = []string{"account"}
	}
}

func TestABurstCannotOvershootATotalThoughListingsLag(t *testing.T) {
	for name, c := range map[string]struct{ total, used scaler.Total }{
		"nodes": {scaler.Total{Nodes: 7}, scaler.Total{Nodes: 7}},
		"cores": {scaler.Total{Resources: provider.Resources{provider.CPU: 30 * provider.Core}}, scaler.Total{Resources: provider.Resources{provider.CPU: 28 * provider.Core}}},
		"cost":  {scaler.Total{HourlyCost: 0.7}, scaler.Total{HourlyCost: 0.7}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.under(c.total)
			w.a.SetTemplate(provider.Template{Price: 0.1})
			w.cloud.SetListingLag(90 * second)
			w.ci.submit(40, hour)
			w.pass()
			w.restart()
			w.runUntil(10 * minute)
			assert.Len(t, w.cloud.History(), 7)
			assert.Contains(t, w.first(scaler.Unmet, scaler.ReasonTotal).Cause, "the total account allows its pools")
			assert.Equal(t, c.used, w.report.Totals["account"])
		})
	}
}

func TestPoolsShareATotalEquallyOrByWhatTheyNeed(t *testing.T) {
	for _, c := range []struct{ b, c, wantA, wantB, wantC int }{{50, 50, 10, 10, 10}, {4, 50, 13, 4, 13}, {0, 0, 30, 0, 0}} {
		w := newWorld(t)
		w.under(scaler.Total{Nodes: 30}, c.b, c.c)
		w.want(50)
		w.runUntil(5 * minute)
		assert.Equal(t, [3]int{c.wantA, c.wantB, c.wantC}, w.sizes())
	}
}

func TestAPoolsMinimumComesBeforeAnothersWork(t *testing.T) {
	w := newWorld(t)
	w.under(scaler.Total{Nodes: 10}, 0)
	w.config.Pools[1].Min = 8
	w.ci.submit(50, hour)
	w.runUntil(5 * minute)
	assert.Equal(t, [3]int{2, 8, 0}, w.sizes())
}

func TestAPoolThatHoldsTheWholeTotalMakesWayAndKillsNoJob(t *testing.T) {
	w := newWorld(t)
	w.under(scaler.Total{Resources: provider.Resources{provider.CPU: 40 * provider.Core}}, 0)
	w.b.SetTemplate(provider.Template{Capacity: provider.Resources{provider.CPU: 16 * provider.Core, provider.Slots: 1}})
	for i := range 10 {
		w.ci.submit(1, hour+time.Duration(i)*minute)
	}
	w.always = func() { w.keepBusy(100, 20*minute) }
	w.runUntil(30 * minute)
	require.Equal(t, [3]int{10, 0, 0}, w.sizes())

	w.config.Pools[1].Workload = scaler.Queue(0, func(context.Context) (scaler.Jobs, error) { return scaler.Jobs{Queued: 5}, nil })
	w.update()
	w.runUntil(4 * hour)
	assert.Equal(t, [3]int{6, 1, 0}, w.sizes())
	assert.Len(t, w.cloud.History(), 11, "what is freed for the large node is not taken again")
	assert.Zero(t, w.ci.killed)
}

func TestALateComerGetsItsPart(t *testing.T) {
	cores := func(n int64) provider.Resources { return provider.Resources{provider.CPU: n * provider.Core} }
	for name, c := range map[string]struct {
		prepare func(*world)
		want    [3]int
	}{
		"from a pool that asks by number": {func(w *world) { w.want(50); w.always = nil }, [3]int{5, 5, 0}},
		"from one with a group minimum": {func(w *world) {
			w.use(w.a, w.c)
			w.pool.Groups[1].Min = 5
		}, [3]int{0, 5, 5}},
		"though it is alone under a second total": {func(w *world) {
			w.config.Totals["own"], w.config.Pools[1].Totals = scaler.Total{Nodes: 5}, []string{"account", "own"}
		}, [3]int{5, 5, 0}},
		"though one node is more than half": {func(w *world) {
			w.config.Totals["account"] = scaler.Total{Resources: cores(100)}
			w.b.SetTemplate(provider.Template{Capacity: cores(64)})
		}, [3]int{9, 1, 0}},
		"but only one place while it is sold out": {func(w *world) { w.b.SetStock(0) }, [3]int{9, 0, 0}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.config.Interval = minute
			w.under(scaler.Total{Nodes: 10}, 0)
			w.always = func() { w.keepBusy(50, 20*minute) }
			c.prepare(w)
			w.runUntil(10 * minute)
			w.config.Pools[1].Workload = scaler.Want(50)
			w.update()
			w.runUntil(hour)
			settled := len(w.cloud.History())
			w.runUntil(4 * hour)
			assert.Equal(t, c.want, w.sizes())
			assert.Len(t, w.cloud.History(), settled)
			assert.Zero(t, w.ci.killed)
		})
	}
}

func TestIdleNodesMakeWayAtOnceForAnotherPool(t *testing.T) {
	w := newWorld(t)
	w.under(scaler.Total{Nodes: 10}, 4)
	w.a.Add(10)
	w.runUntil(minute)
	assert.Equal(t, [3]int{6, 4, 0}, w.sizes())
	assert.Equal(t, 4, w.first(scaler.Remove, scaler.ReasonTotal).Count)
}

func TestASpentMachineAboveATotalDisplacesNoWorkingNode(t *testing.T) {
	w := newWorld(t)
	w.under(scaler.Total{Nodes: 2})
	w.ci.spent[w.a.Add(3)[0]] = true
	w.runUntil(5 * minute)
	assert.Equal(t, 2, w.a.Size())
	assert.Empty(t, w.said(scaler.Close, scaler.ReasonTotal))
}

func TestACheaperGroupIsUsedWhenADearerOneNoLongerFits(t *testing.T) {
	w := newWorld(t)
	w.under(scaler.Total{HourlyCost: 12})
	w.use(w.a, w.b)
	w.a.SetTemplate(provider.Template{Price: 5})
	w.b.SetTemplate(provider.Template{Price: 1})
	w.ci.submit(10, hour)
	w.runUntil(30 * minute)
	assert.Equal(t, [3]int{2, 2, 0}, w.sizes())
	assert.Len(t, w.cloud.History(), 4)
}

func TestACapOnCostRefusesAGroupWithNoPrice(t *testing.T) {
	w := newWorld(t)
	w.under(scaler.Total{HourlyCost: 12})
	w.use(w.a, w.b)
	w.b.SetTemplate(provider.Template{Price: 1})
	w.ci.submit(3, hour)
	w.runUntil(5 * minute)
	assert.Equal(t, [3]int{0, 3, 0}, w.sizes())
	refusal := w.first(scaler.Fail, scaler.ReasonTotal)
	assert.Equal(t, provider.ClassInvalidConfig, refusal.Class)
	assert.Equal(t, "A has no price, and the total account caps the cost: give the group a price", refusal.Detail)

	w.a.Add(1)
	w.ci.submit(3, hour)
	w.runUntil(10 * minute)
	assert.Equal(t, [3]int{1, 3, 0}, w.sizes(), "its node may cost anything")
	assert.Contains(t, w.first(scaler.Unmet, scaler.ReasonTotal).Cause, "A has no price")
}

func TestAnOrderIsNotRepeatedOnceANodeWithNoPriceHasTurnedUp(t *testing.T) {
	w := newWorld(t)
	w.under(scaler.Total{HourlyCost: 12})
	w.use(w.a, w.b)
	w.b.SetTemplate(provider.Template{Price: 1})
	w.b.Inject(fake.Fault{Op: fake.OpGrow, Times: 1})
	w.ci.submit(3, hour)
	w.pass()
	w.a.Add(1)
	w.runUntil(5 * minute)
	assert.Equal(t, [3]int{1, 0, 0}, w.sizes())
}

func TestSecondOrdersStayUnderATotalAndStillWin(t *testing.T) {
	w := newWorld(t)
	w.under(scaler.Total{Nodes: 10})
	w.use(w.a, w.b)
	w.pool.Hedge = true
	w.a.SetStock(0)
	w.a.SetShortage(fake.StaySilent, 0)
	w.ci.submit(10, hour)
	w.always = func() { require.LessOrEqual(t, w.a.Size()+w.b.Size(), 10) }
	w.runUntil(12 * minute)
	assert.Len(t, w.ci.ends, 10)
}

func TestTotalsAreChecked(t *testing.T) {
	w := newWorld(t)
	w.pool.Totals = []string{"empty", "odd", "typo"}
	w.config.Totals = map[string]scaler.Total{"empty": {}, "odd": {Nodes: -1, HourlyCost: math.NaN()}, "unused": {Nodes: 1}}
	_, err := scaler.New(w.config)
	for _, want := range []string{
		`Pools[0].Totals[2]: there is no total called "typo"`, `Totals["empty"]: it caps nothing`, `Totals["odd"].Nodes: `,
		`Totals["odd"].HourlyCost: `, `Totals["unused"]: no pool names it`,
	} {
		assert.ErrorContains(t, err, want)
	}
}
