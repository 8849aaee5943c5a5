package scaler_test

import (
	"errors"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/scaler"
)

func TestWorkThatLandsOnANodeChosenToGoFinishes(t *testing.T) {
	w := newWorld(t)
	w.a.Add(1)
	w.runUntil(10 * minute)

	w.ci.afterObserve = func() { // it was seen idle, and is about to be picked
		w.ci.submit(1, 40*minute)
		w.ci.work()
	}
	w.pass()
	w.ci.afterObserve = nil
	require.True(t, w.ci.closed["A-1"])

	w.runUntil(55 * minute)
	assert.Equal(t, 1, w.ci.finished)
	assert.Empty(t, w.ci.drained, "the job is not even asked to leave")
	w.runUntil(61 * minute)
	assert.Zero(t, w.a.Size())
	assert.Zero(t, w.ci.killed)
}

func TestAFailedDrainNeverLeadsToADelete(t *testing.T) {
	for _, fail := range []func(*runners){
		func(r *runners) { r.closeErr = errors.New("the runner API is down") },
		func(r *runners) { r.drainErr = errors.New("the runner API is down") },
	} {
		w := newWorld(t)
		w.a.Add(1)
		fail(w.ci)
		w.runUntil(3 * hour)
		assert.Equal(t, 1, w.a.Size())
		assert.Contains(t, w.first(scaler.Fail, scaler.ReasonCallFailed).Detail, "the runner API is down")

		w.ci.closeErr, w.ci.drainErr = nil, nil
		w.runFor(minute)
		assert.Zero(t, w.a.Size())
	}
}

func TestABusyNodeIsRemovedOnlyWithForceAfter(t *testing.T) {
	for forceAfter, killed := range map[time.Duration]int{0: 0, 30 * minute: 1} {
		w := newWorld(t)
		w.pool.ForceAfter, w.pool.Groups[0].Max = forceAfter, new(0)
		w.a.Add(1)
		w.ci.submit(1, 2*hour)
		w.runUntil(30 * minute)
		require.Equal(t, 1, w.a.Size())
		w.runUntil(3 * hour)
		assert.Zero(t, w.a.Size())
		assert.Equal(t, killed, w.ci.killed)
		assert.Len(t, w.said(scaler.Remove, scaler.ReasonForced), killed)
	}
}

func TestNothingIsRemovedWhileTheDemandSignalFails(t *testing.T) {
	for name, fail := range map[string]func(w *world, broken bool){
		"errors": func(w *world, broken bool) {
			if w.ci.observeErr = nil; broken {
				w.ci.observeErr = errors.New("503")
			}
		},
		"not a number": func(w *world, broken bool) {
			if w.want(0); broken {
				w.wanted = math.NaN()
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.a.Add(20)
			fail(w, false)
			w.runUntil(4*minute + second) // four minutes of idleness are seen

			fail(w, true)
			w.runFor(15 * minute)
			w.restart()
			w.pool.Groups[1].Min = 2
			w.runFor(15 * minute)
			require.Error(t, w.err)
			assert.Contains(t, w.first(scaler.Fail, scaler.ReasonUnobserved).Detail, "the workload")
			assert.Equal(t, [3]int{20, 2, 0}, w.sizes())

			fail(w, false)
			w.runFor(6 * minute)
			assert.Equal(t, 20, w.a.Size(), "the blind half hour was not idle time")
			w.runFor(10 * second)
			assert.Zero(t, w.a.Size())
		})
	}
}

func TestASourceThatForgetsItsNodesCannotEmptyTheFleet(t *testing.T) {
	for _, size := range []int{1, 20} {
		w := newWorld(t)
		w.pool.Min = size
		w.ci.submit(size, 24*hour)
		w.runUntil(5 * minute)

		w.ci.amnesia = true
		w.always = func() {
			require.LessOrEqual(t, len(w.cloud.Machines()), size+2, "only trial nodes are bought on its word")
		}
		w.runUntil(2 * hour)
		w.config.Store = &scaler.MemoryStore{} // nor does losing the state release the brake
		w.restart()
		w.runUntil(4 * hour)
		assert.Zero(t, w.ci.killed)
		assert.Len(t, w.ci.ends, size)
		assert.Equal(t, size, w.first(scaler.Keep, scaler.ReasonBrake).Count)
	}
}

func TestANodeThatDropsOutOfAHealthyPoolIsReplaced(t *testing.T) {
	w := newWorld(t)
	w.pool.Min = 3
	w.runUntil(hour)
	w.ci.silent["A-1"] = true
	w.runFor(10 * minute)
	assert.Len(t, w.cloud.History(), 3, "it has the join timeout to come back")
	w.runFor(minute)
	assert.Equal(t, []string{"A-1"}, w.first(scaler.Remove, scaler.ReasonNotJoined).Instances)
	assert.Equal(t, 3, w.a.Size())
}

func TestAnIdleNodeStaysUntilItsPaidHourIsNearlyOver(t *testing.T) {
	story := func() *world {
		w := newWorld(t)
		w.a.SetTemplate(provider.Template{BillingPeriod: hour})
		w.pool.BillingMargin = 5 * minute
		w.ci.submit(1, 11*minute)
		w.runUntil(55 * minute)
		require.Equal(t, 1, w.a.Size())
		require.Empty(t, w.ci.closed, "it stays available")
		require.Equal(t, w.at(55*minute), w.first(scaler.Keep, scaler.ReasonPaidFor).Until)
		return w
	}

	w := story()
	w.runUntil(56 * minute)
	assert.Zero(t, w.a.Size())

	for _, closedInTime := range []bool{false, true} {
		w = story()
		if closedInTime {
			w.pass()
		}
		w.clock.Advance(6 * minute) // the controller was down, and missed the slot
		w.runUntil(115 * minute)
		assert.Equal(t, 1, w.a.Size())
		assert.Empty(t, w.ci.closed)
		w.runUntil(116 * minute)
		assert.Zero(t, w.a.Size())
	}
}

func TestARaisedMinimumIsMetFromAnyGroupAtThePaceAllowed(t *testing.T) {
	w := newWorld(t)
	w.config.Pacing = pacing(2, 30*second)
	w.pool.Min, w.pool.Pacing = 1, "api"
	w.a.Add(1)
	w.a.SetStock(0)
	w.runUntil(hour)

	w.pool.Min = 4
	w.update()
	w.runFor(minute)
	assert.Equal(t, [3]int{1, 3, 0}, w.sizes())
	assert.Equal(t, []int{2, 1}, w.orderSizes(w.b))
	assert.Equal(t, []time.Duration{hour, hour + 30*second}, w.orderTimes(w.b))
}

func TestAGroupsMinimumFallsBackAndComesHome(t *testing.T) {
	w := newWorld(t)
	w.pool.Groups[0].Min = 2
	w.a.SellOut(w.at(0), w.at(hour))
	w.pass()
	assert.Equal(t, [3]int{0, 2, 0}, w.sizes())
	w.runUntil(2 * hour)
	assert.Equal(t, [3]int{2, 0, 0}, w.sizes())
}

func TestAnEmptyPoolOrdersForItsWorkAndHeadroomAtOnce(t *testing.T) {
	for stock, want := range map[int][3]int{fake.Unlimited: {3, 0, 0}, 0: {0, 6, 0}, 1: {1, 4, 0}} {
		w := newWorld(t)
		w.a.SetTemplate(provider.Template{Capacity: provider.Resources{provider.Slots: 4}})
		w.b.SetTemplate(provider.Template{Capacity: provider.Resources{provider.Slots: 2}})
		w.pool.Headroom = scaler.Headroom{Resources: provider.Resources{provider.Slots: 1}, Count: 2, WhileBusy: true}
		w.a.Add(1)
		w.runUntil(10*minute + 20*second)
		require.Empty(t, w.cloud.Machines(), "with no work there is no spare room")

		w.a.SetStock(stock)
		w.ci.submit(9, hour)
		w.pass()
		assert.Equal(t, want, w.sizes())
		w.runFor(40 * second)
		assert.Equal(t, want, w.sizes(), "booting nodes hold the same work")
	}
}

func TestHeadroomIsKeptAndRefilled(t *testing.T) {
	w := newWorld(t)
	w.pool.Headroom = scaler.Headroom{Resources: provider.Resources{provider.Slots: 1}, Count: 2}
	w.runUntil(hour)
	assert.Len(t, w.cloud.History(), 2)
	w.ci.submit(1, 5*minute)
	w.runFor(14 * minute)
	assert.Equal(t, 3, w.a.Size())
	w.runFor(hour)
	assert.Equal(t, 2, w.a.Size())
	assert.Len(t, w.cloud.History(), 3)
}

func TestWaitingWorkReopensAClosedNode(t *testing.T) {
	w := newWorld(t)
	w.a.Add(1)
	w.runUntil(10*minute + second)
	require.True(t, w.ci.closed["A-1"])
	w.ci.submit(1, minute)
	w.runFor(2 * minute)
	assert.Equal(t, 1, w.first(scaler.Reopen, scaler.ReasonWaitingWork).Count)
	assert.Equal(t, 1, w.ci.finished)
	assert.Len(t, w.cloud.History(), 1)
}

func TestSpentNodesGoAsSoonAsTheyAreEmpty(t *testing.T) {
	w := newWorld(t)
	w.ci.oneShot, w.pool.Max = true, 2
	w.ci.submit(5, 3*minute)
	w.runUntil(13 * minute)
	assert.Equal(t, 5, w.ci.finished)
	assert.Len(t, w.cloud.History(), 5)
	assert.Empty(t, w.cloud.Machines())
}

func TestALoweredMaximumTakesIdleNodesFirstAndSparesPinnedOnes(t *testing.T) {
	w := newWorld(t)
	w.pool.MaxDraining = 2
	w.a.Add(9)
	w.ci.submit(3, 30*minute)
	w.ci.pinned["A-9"] = "someone is debugging on it"
	w.pass()

	w.pool.Max = 2
	w.update()
	w.pass()
	assert.Len(t, w.ci.closed, 4, "two empty and two busy")
	assert.Equal(t, 3, w.first(scaler.Keep, scaler.ReasonDrainBudget).Count)
	w.runFor(minute)
	assert.Equal(t, 4, w.a.Size())
	w.runUntil(2 * hour)
	assert.Equal(t, 3, w.ci.finished)
	require.Equal(t, 1, w.a.Size())
	assert.Equal(t, "A-9", w.a.Machines()[0].ID)
}

func TestPinnedNodesThatKeepAPoolAboveItsMaximumSaySo(t *testing.T) {
	w := newWorld(t)
	for _, id := range w.a.Add(3) {
		w.ci.pinned[id] = "someone is debugging on it"
	}
	w.ci.submit(3, 30*minute)
	w.pool.Max = 2
	w.pass()
	assert.Equal(t, 3, w.first(scaler.Keep, scaler.ReasonPinned).Count)
}

func TestARemovalThatFailsIsRetriedAndHoldsUpNoOther(t *testing.T) {
	w := newWorld(t)
	w.pool.MaxDraining = 1
	w.a.Add(1)
	w.b.Add(1)
	w.a.Inject(fake.Throttle(fake.OpRemove, 5*minute))
	w.runUntil(15 * minute)
	assert.Equal(t, [3]int{1, 0, 0}, w.sizes())
	w.runUntil(16 * minute)
	assert.Empty(t, w.cloud.Machines())
	assert.Len(t, w.cloud.Calls(fake.OpRemove), 3)
}

func TestASlowDeleteIsNotRepeatedOrCountedButIsReported(t *testing.T) {
	w := newWorld(t)
	w.cloud.SetDeleteTime(hour)
	w.cloud.SetListingLag(30 * second)
	w.pool.Max = 1
	w.a.Add(1)
	for w.a.Size() > 0 {
		w.pass()
	}
	w.restart() // the listing still shows it running
	w.ci.submit(1, minute)
	w.runFor(5 * minute)
	assert.Equal(t, 1, w.ci.finished)
	assert.Len(t, w.cloud.Calls(fake.OpRemove), 1)
	assert.Empty(t, w.said(scaler.Keep, scaler.ReasonStuck))
	w.runFor(11 * minute)
	assert.Equal(t, []string{"A-1"}, w.first(scaler.Keep, scaler.ReasonStuck).Instances)
}

func TestANodeIsReopenedOnlyIfItsRemovalSurelyFailed(t *testing.T) {
	for name, tc := range map[string]struct {
		fault    fake.Fault
		reopened bool
	}{
		"refused":    {fake.Throttle(fake.OpRemove, hour), true},
		"reply lost": {fake.Fault{Op: fake.OpRemove, Times: 1, LoseReply: true}, false},
	} {
		w := newWorld(t)
		w.cloud.SetListingLag(30 * second)
		w.cloud.SetDeleteTime(minute)
		w.a.Add(1)
		w.a.Inject(tc.fault)
		for len(w.cloud.Calls(fake.OpRemove)) == 0 {
			w.pass()
		}
		w.want(1) // to which a node that is listed as running has joined
		w.pool.Workload = struct {
			scaler.Workload
			scaler.Drainer
		}{w.pool.Workload, w.ci}
		w.update()
		w.runFor(5 * minute)
		assert.Equal(t, tc.reopened, len(w.said(scaler.Reopen, scaler.ReasonNeeded)) > 0, name)
		assert.Equal(t, 1, w.a.Size(), name)
	}
}

func TestADrainerBesideTheWorkloadClosesNodes(t *testing.T) {
	w, ci := newWorld(t), &ciSystem{paused: map[string]bool{}}
	w.pool.Workload, w.pool.Drainer = scaler.Queue(1, ci.Jobs), ci
	w.a.Add(1)
	w.runUntil(hour)
	assert.Equal(t, map[string]bool{"A-1": true}, ci.paused)
	assert.Zero(t, w.a.Size())

	w.want(0)
	require.ErrorContains(t, w.scaler.Update(w.config), "Pools[0].Drainer: Want and Gauge cannot confirm")
	w.pool.Drainer = (*ciSystem)(nil)
	require.ErrorContains(t, w.scaler.Update(w.config), "Pools[0].Drainer: it is a nil")
}
