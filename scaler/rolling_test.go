package scaler_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/scaler"
	"github.com/nodescale/nodescale/schedule"
)

// newRoll is a pool whose minimum is n nodes of group A, all of which have just become outdated.
func newRoll(t *testing.T, n int) *world {
	t.Helper()
	w := newWorld(t)
	w.pool.Min, w.pool.Groups[0].Max, w.pool.Replace.Outdated = n, nil, true
	w.a.SetTemplate(provider.Template{Revision: "old"})
	w.a.Add(n)
	w.a.SetTemplate(provider.Template{Revision: "new"})
	return w
}

func (w *world) ofRevision(revision string) (n int) {
	for _, m := range w.cloud.Machines() {
		if m.Revision == revision && m.Removed.IsZero() {
			n++
		}
	}
	return n
}

// open counts the nodes that work, or would take work.
func (w *world) open() int {
	return len(slices.DeleteFunc(w.ci.online(), func(id string) bool { return w.ci.closed[id] }))
}

// keepBusy gives each open node a job as soon as it has none, up to n jobs at a time.
func (w *world) keepBusy(n int, length time.Duration) {
	w.ci.submit(max(n-len(w.ci.ends)-len(w.ci.queue), 0), length)
}

func TestAHundredBusyRunnersRollThroughAStockoutAndACrash(t *testing.T) {
	w := newRoll(t, 100)
	w.use(w.a)
	w.pool.Groups[0].Max = nil
	w.a.SellOut(w.at(20*minute), w.at(hour))
	for i := range 100 {
		w.ci.submit(1, time.Duration(5+i%20)*minute)
	}
	fewest, most := 100, 0
	w.always = func() {
		w.keepBusy(100, 17*minute)
		fewest, most = min(fewest, w.open()), max(most, w.a.Size())
	}

	w.runUntil(55 * minute)
	stalled := w.first(scaler.Keep, scaler.ReasonStalled)
	assert.Equal(t, provider.ClassCapacity, stalled.Class)
	assert.Contains(t, stalled.Detail, "it would go (outdated), but no replacement can be had: capacity in A")

	// The crash loses the reply to an order, and comes while other nodes are closed.
	w.runUntil(100 * minute)
	require.Positive(t, w.ofRevision("old"))
	ctx, crash := context.WithCancel(t.Context())
	defer crash()
	w.pool.Groups[0].Nodes = crashing{w.a, crash}
	w.update()
	for ctx.Err() == nil {
		w.passUnder(ctx)
	}
	w.pool.Groups[0].Nodes = w.a
	w.restart()

	for w.ofRevision("old") > 0 && w.now() < 6*hour {
		w.pass()
	}
	t.Logf("rolled in %v, with %d to %d nodes, while %d jobs finished", w.now(), fewest, most, w.ci.finished)
	assert.Zero(t, w.ofRevision("old"))
	assert.Zero(t, w.ci.killed)
	assert.Equal(t, 100, fewest)
	assert.Equal(t, 110, most)
	assert.Len(t, w.cloud.History(), 200, "one new machine for each old one")
}

// crashing ends the pass once the cloud has taken an order.
type crashing struct {
	*fake.Group
	crash func()
}

func (c crashing) Grow(ctx context.Context, o provider.Order) (int, error) {
	_, _ = c.Group.Grow(ctx, o)
	c.crash()
	return 0, ctx.Err()
}

func TestNodesThatWereBoughtTogetherAgeOutApart(t *testing.T) {
	w := newWorld(t)
	w.config.Interval = minute
	w.pool.Min, w.pool.MaxAge, w.pool.Replace.Budget.Share = 30, 10*hour, 1
	w.runUntil(2 * minute)
	w.always = func() { require.GreaterOrEqual(t, w.open(), 30) }
	w.runUntil(11 * hour)

	first := w.cloud.History()[:30]
	for _, m := range first {
		assert.WithinRange(t, m.Removed, w.at(9*hour), w.at(10*hour+3*minute))
	}
	assert.Len(t, w.cloud.History(), 60)
	for _, d := range w.said(scaler.Remove, scaler.ReasonMaxAge) {
		assert.LessOrEqual(t, d.Count, 5)
	}
}

func TestNothingRollsUnaskedOrOfUnknownRevision(t *testing.T) {
	for name, change := range map[string]func(*world){
		"the setting is off":    func(w *world) { w.pool.Replace.Outdated = false },
		"the group cannot tell": func(w *world) { w.a.SetTemplate(provider.Template{}) },
		"the nodes have none": func(w *world) {
			w.use(w.b)
			w.b.Add(3)
			w.b.SetTemplate(provider.Template{Revision: "new"})
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newRoll(t, 3)
			change(w)
			w.runFor(30 * minute)
			assert.Empty(t, w.cloud.Calls(fake.OpGrow))
			assert.Empty(t, w.cloud.Calls(fake.OpRemove))
		})
	}
}

func TestAForcedRollBeginsAtItsTimeAndTakesEachNodeOnce(t *testing.T) {
	w := newWorld(t)
	w.want(4)
	w.pool.Replace.CreatedBefore = w.at(hour)
	w.runUntil(3 * hour)
	assert.Equal(t, hour, w.first(scaler.Grow, scaler.ReasonOutdated).at)
	assert.Len(t, w.cloud.History(), 8)
	assert.Equal(t, [3]int{4, 0, 0}, w.sizes())
}

func TestABadRevisionStopsTheRollWithTheOldNodesIntact(t *testing.T) {
	for name, fault := range map[string]func(*world, bool){
		"its machines never join":  func(w *world, on bool) { w.a.SetDuds(map[bool]float64{true: 1}[on]) },
		"its machines do not boot": func(w *world, on bool) { w.a.SetFailedBoots(map[bool]float64{true: 1}[on]) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newRoll(t, 20)
			fault(w, true)
			w.runUntil(5 * hour)
			assert.Equal(t, 20, w.ofRevision("old"))
			assert.Empty(t, w.orderSizes(w.b), "the fleet does not move to the fallback group")
			assert.Equal(t, []int{2, 1, 1, 1, 1}, w.orderSizes(w.a), "one more is tried each hour")
			assert.Contains(t, w.first(scaler.Keep, scaler.ReasonStalled).Detail, "never joined")

			fault(w, false)
			w.a.SetTemplate(provider.Template{Revision: "mended"})
			w.runFor(hour) // the group's backoff, and then ten turns of two nodes
			assert.Equal(t, 20, w.ofRevision("mended"))
		})
	}
}

func TestAnImageThatTheCloudRefusesMovesNothingToTheFallbackGroup(t *testing.T) {
	w := newRoll(t, 5)
	w.a.SetLateError(&provider.Error{Class: provider.ClassInvalidConfig, Message: "no such image"})
	w.runUntil(3 * hour)
	assert.Equal(t, 5, w.ofRevision("old"))
	assert.Empty(t, w.orderSizes(w.b))
	assert.Contains(t, w.first(scaler.Keep, scaler.ReasonStalled).Detail, "no such image")
}

func TestARollFallsBackInAStockout(t *testing.T) {
	w := newRoll(t, 5)
	w.a.SetStock(0)
	w.runUntil(20 * minute)
	assert.Equal(t, [3]int{0, 5, 0}, w.sizes())
}

func TestAGroupAtItsMinimumIsRolledFromItself(t *testing.T) {
	w := newRoll(t, 3)
	w.use(w.b, w.a)
	w.pool.Min, w.pool.Groups[1].Min, w.pool.IdleTimeout = 0, 3, scaler.Immediately
	w.pool.Replace.Budget.Nodes = 2
	w.ci.submit(2, 10*minute)
	w.always = func() { require.GreaterOrEqual(t, w.open(), 3) }
	w.runUntil(30 * minute)
	assert.Equal(t, 3, w.ofRevision("new"))
	assert.Len(t, w.cloud.History(), 6)
	assert.Zero(t, w.ci.killed)
}

func TestAFullPoolSaysSoAndMayDeleteFirst(t *testing.T) {
	for name, full := range map[string]struct {
		fill  func(*world)
		cause string
	}{
		"at its maximum":        {func(w *world) { w.pool.Max = 6 }, "the pool's maximum is 6"},
		"in a full reservation": {func(w *world) { w.a.SetStock(6) }, "capacity in A"},
		"at a total": {func(w *world) {
			w.config.Totals, w.pool.Totals = map[string]scaler.Total{"all": {Nodes: 6}}, []string{"all"}
		}, "the total all allows its pools 6 nodes"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newRoll(t, 6)
			w.use(w.a)
			w.cloud.SetDeleteTime(2 * minute)
			w.pool.Replace.Budget.Nodes = 2
			full.fill(w)
			w.always = func() {
				w.keepBusy(20, 10*minute) // more than the pool can ever take
				require.GreaterOrEqual(t, w.open(), 4)
			}
			w.runUntil(hour)
			assert.Equal(t, 6, w.ofRevision("old"))
			assert.Contains(t, w.first(scaler.Keep, scaler.ReasonStalled).Detail, full.cause)

			w.pool.Replace.DeleteFirst = true
			w.update()
			w.runFor(50 * minute)
			assert.Equal(t, 6, w.ofRevision("new"))
			assert.Zero(t, w.ci.killed)
		})
	}
}

func TestDeletingFirstInAStockoutCostsNoMoreThanTheBudget(t *testing.T) {
	w := newRoll(t, 10)
	w.use(w.a)
	w.pool.Replace.DeleteFirst, w.pool.Replace.Budget.Nodes = true, 2
	w.a.SellOut(w.at(0), w.at(2*hour))
	w.runUntil(hour)
	w.restart()
	w.runUntil(2 * hour)
	assert.Equal(t, 8, w.ofRevision("old"))
	w.runUntil(3 * hour) // its backoff may last half an hour more
	assert.Equal(t, 10, w.ofRevision("new"))
}

func TestDeletingFirstCostsNoMoreThanTheBudgetThoughAnotherPoolWantsTheRoom(t *testing.T) {
	w := newRoll(t, 10)
	w.under(scaler.Total{Nodes: 20}, 50)
	w.pool.Min, w.pool.Replace.DeleteFirst, w.pool.Replace.Budget.Nodes = 0, true, 2
	w.a.SetStock(0)
	w.always = func() { w.keepBusy(30, 10*minute) }
	w.always()
	w.runUntil(3 * hour)
	assert.Equal(t, 8, w.a.Size())
}

func TestALullDuringAStockoutLetsNoMoreNodesGoFirst(t *testing.T) {
	w := newRoll(t, 10)
	w.use(w.a)
	w.pool.Min, w.pool.IdleTimeout, w.pool.Replace.DeleteFirst, w.pool.Replace.Budget.Nodes = 0, hour, true, 2
	w.a.SetStock(0)
	for range 6 {
		w.ci.submit(10, 5*minute)
		w.runFor(20 * minute)
	}
	assert.Equal(t, 8, w.a.Size())
}

func TestAFullReservationIsRolledInPlaceThoughAnotherGroupHasStock(t *testing.T) {
	for _, deleteTime := range []time.Duration{0, 3 * minute} {
		w := newRoll(t, 10)
		w.a.SetStock(10)
		w.cloud.SetDeleteTime(deleteTime)
		w.pool.Replace.DeleteFirst, w.pool.Replace.Budget.Nodes = true, 3
		w.ci.submit(10, 30*minute)
		w.runUntil(2 * hour)
		assert.Equal(t, 10, w.ofRevision("new"))
		assert.Empty(t, w.orderSizes(w.b))
	}
}

func TestANodeThatGoesFirstTakesNoOtherBelowTheMinimum(t *testing.T) {
	w := newRoll(t, 1)
	w.b.Add(1)
	w.pool.Groups[0].Min, w.pool.Groups[0].Max = 1, new(1)
	w.pool.IdleTimeout, w.pool.Replace.DeleteFirst = scaler.Immediately, true
	w.always = func() { require.Positive(t, w.open()) }
	w.runUntil(10 * minute)
	assert.Equal(t, [3]int{1, 0, 0}, w.sizes())
	assert.Equal(t, 1, w.ofRevision("new"))
}

func TestIdleNodesOutlastARevisionThatNothingHasTried(t *testing.T) {
	w := newRoll(t, 20)
	w.pool.Min, w.pool.IdleTimeout = 0, hour
	w.a.SetDuds(1)
	w.runUntil(20 * minute)
	w.ci.submit(20, 30*minute)
	w.runUntil(hour)
	assert.Equal(t, 20, w.ofRevision("old"))
	assert.Equal(t, 20, w.ci.finished)
}

func TestNoReplacementIsOrderedThatWouldMissTheWindow(t *testing.T) {
	w := newWorld(t)
	brief, err := schedule.NewWindow("0 * * * *", 5*minute, "UTC")
	require.NoError(t, err)
	w.want(2)
	w.pool.MaxAge, w.pool.Replace.Windows = hour, []*schedule.Window{brief}
	w.a.SetBootTime(8 * minute)
	w.runUntil(2*hour + minute)
	assert.Len(t, w.cloud.History(), 2)
	assert.Contains(t, w.report.Of(scaler.Keep)[0].Detail, "the window ends before a new machine could be ready")
}

func TestNodesAreReplacedOnlyInTheWindow(t *testing.T) {
	w := newRoll(t, 4)
	night, err := schedule.NewWindow("0 3 * * *", 30*minute, "Europe/Berlin") // 02:00 to 02:30 in UTC
	require.NoError(t, err)
	w.config.Interval = minute
	w.pool.Replace.Windows, w.pool.Replace.ForceAfter = []*schedule.Window{night}, hour
	w.ci.submit(4, 5*hour)
	w.runUntil(26 * hour)

	assert.Equal(t, w.at(2*hour), w.first(scaler.Keep, scaler.ReasonWindow).Until.UTC())
	assert.Equal(t, []time.Duration{2 * hour}, w.orderTimes(w.a))
	assert.Zero(t, w.ci.killed, "the deadline passed outside the window")
	assert.Equal(t, 3, w.ofRevision("old"), "the node that was closed in the window went when its job ended")
	w.runUntil(27 * hour)
	assert.Equal(t, 4, w.ofRevision("new"))
}

func TestOnlyTheRollsOwnForceAfterEndsAJob(t *testing.T) {
	for deadline, killed := range map[time.Duration]int{0: 0, 2 * hour: 1} {
		w := newRoll(t, 1)
		w.config.Interval, w.pool.ForceAfter, w.pool.Replace.ForceAfter = minute, minute, deadline
		w.ci.submit(1, 5*hour)
		w.runUntil(6 * hour)
		assert.Equal(t, killed, w.ci.killed)
		assert.Equal(t, 1, w.ofRevision("new"))
		assert.Zero(t, w.ofRevision("old"))
		assert.Empty(t, w.said(scaler.Reopen, scaler.ReasonBusy))
		if killed > 0 {
			assert.Equal(t, w.first(scaler.Close, scaler.ReasonOutdated).at+deadline, w.first(scaler.Remove, scaler.ReasonForced).at.Truncate(minute))
		}
	}
}

func TestAPinnedNodeIsNotRolledAndHoldsUpNoOther(t *testing.T) {
	w := newRoll(t, 3)
	w.ci.pinned["A-1"] = "it is being debugged"
	w.runUntil(20 * minute)
	assert.Equal(t, 1, w.ofRevision("old"))
	assert.Equal(t, []string{"A-1"}, w.first(scaler.Keep, scaler.ReasonPinned).Instances)
}

func TestTakingTheRevisionBackReopensTheOldNodes(t *testing.T) {
	w := newRoll(t, 2)
	w.ci.submit(2, hour)
	w.runUntil(5 * minute)
	require.Len(t, w.ci.closed, 1)
	w.a.SetTemplate(provider.Template{Revision: "old"})
	w.runUntil(10 * minute)
	assert.Equal(t, 2, w.ofRevision("old"))
	assert.Zero(t, w.ofRevision("new"))
	assert.Equal(t, 2, w.open())
}

func TestOneBudgetCoversRollingAndMovingBack(t *testing.T) {
	w := newRoll(t, 4)
	w.b.Add(4)
	w.pool.Min, w.pool.MoveBack, w.pool.Replace.Budget.Nodes = 8, 4, 3
	w.ci.submit(8, 10*minute)
	most := 0
	w.always = func() { most = max(most, len(w.cloud.Machines())) }
	w.runUntil(hour)
	assert.Equal(t, 8+3, most)
	assert.Equal(t, 8, w.ofRevision("new"))
	assert.Contains(t, w.first(scaler.Keep, scaler.ReasonBudget).Detail, "3 nodes at a time")
}

func TestInterruptedNodesAreClosedAndReplacedInThatPassWhateverTheBudget(t *testing.T) {
	for name, interrupt := range map[string]func(w *world, ids []string){
		"the cloud says so": func(w *world, ids []string) { w.cloud.Interrupt(10*minute, ids...) },
		"the workload says so": func(w *world, ids []string) {
			w.pool.Drainer, w.pool.Workload = w.ci, scaler.WorkloadFunc(func(ctx context.Context, f scaler.Fleet) (scaler.Demand, error) {
				d, err := w.ci.Observe(ctx, f)
				for _, id := range ids {
					status := d.Nodes[id]
					status.InterruptAt = w.at(10 * minute)
					d.Nodes[id] = status
				}
				return d, err
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			never, err := schedule.NewWindow("0 0 1 7 *", hour, "UTC")
			require.NoError(t, err)
			w.pool.MaxDraining, w.pool.NoShrink = 1, true
			w.pool.Replace = scaler.Replace{Budget: scaler.Budget{Nodes: 1}, Windows: []*schedule.Window{never}}
			w.ci.submit(6, 5*minute)
			interrupt(w, w.a.Add(6)[:4])
			w.pass()
			assert.Equal(t, 4, w.first(scaler.Grow, scaler.ReasonInterrupted).Count)
			assert.Len(t, w.ci.closed, 4)

			w.runUntil(9 * minute)
			assert.Equal(t, []int{4}, w.orderSizes(w.a))
			assert.Equal(t, 6, w.a.Size())
			assert.Equal(t, 6, w.ci.finished)
		})
	}
}

// watchPods fails the test if a pod is ever left without a node.
func (w *world) watchPods(s *services) {
	w.pool.Drainer, w.pool.Workload = s, scaler.WorkloadFunc(func(ctx context.Context, f scaler.Fleet) (scaler.Demand, error) {
		d, err := s.Observe(ctx, f)
		assert.Empty(w.t, d.Waiting, "at %v", w.now())
		return d, err
	})
}

func TestPodsAreEvictedOnlyOntoReadyNodes(t *testing.T) {
	for name, begin := range map[string]func(*world){
		"in a roll": func(w *world) {
			w.pool.Replace = scaler.Replace{CreatedBefore: w.at(minute), Budget: scaler.Budget{Nodes: 2}}
		},
		"before an interruption": func(w *world) { w.cloud.Interrupt(hour, "A-1", "A-2", "A-3", "A-4", "A-5", "A-6") },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.pool.IdleTimeout = scaler.Immediately
			w.a.SetTemplate(provider.Template{Capacity: shape(6, 6, 0)})
			w.a.Add(6)
			w.watchPods(w.runServices(3*minute, slices.Repeat([]provider.Resources{shape(2, 1, 0)}, 18)...))
			begin(w)
			w.runUntil(50 * minute)
			assert.Len(t, w.cloud.History(), 12)
			assert.Equal(t, "A-7", w.a.Machines()[0].ID)
			assert.Equal(t, 6, w.a.Size())
		})
	}
}

func TestAnInterruptedNodeIsDrainedAtTheLastCallThoughNothingReplacesIt(t *testing.T) {
	w := newWorld(t)
	w.use(w.a)
	w.a.SetTemplate(provider.Template{Capacity: shape(4, 4, 0)})
	w.a.SetStock(0)
	w.runServices(0, shape(2, 1, 0))
	w.cloud.Interrupt(10*minute, w.a.Add(1)...)
	w.runUntil(10 * minute)
	assert.Equal(t, provider.ClassCapacity, w.first(scaler.Keep, scaler.ReasonReplacing).Class)
	assert.Equal(t, 8*minute, w.first(scaler.Drain, scaler.ReasonInterrupted).at)
}

func TestAnInterruptedNodeThatIsWantedByNumberRunsUntilItsReplacementDoes(t *testing.T) {
	w := newWorld(t)
	w.want(3)
	w.cloud.Interrupt(hour, w.a.Add(3)[:2]...)
	w.always = func() { require.GreaterOrEqual(t, w.running(), 3) }
	w.runUntil(5 * minute)
	assert.Equal(t, []int{2}, w.orderSizes(w.a))
	assert.Equal(t, 3, w.a.Size())
}

func TestAFullPoolEvictsNothingLongBeforeAnInterruption(t *testing.T) {
	w := newWorld(t)
	w.pool.Max = 1
	w.a.SetTemplate(provider.Template{Capacity: shape(4, 4, 0)})
	w.runServices(0, shape(2, 1, 0))
	w.cloud.Interrupt(hour, w.a.Add(1)...)
	w.runUntil(hour)
	assert.Equal(t, 58*minute, w.first(scaler.Drain, scaler.ReasonInterrupted).at)
}

func TestNoPodIsEvictedOnceTheWindowHasEnded(t *testing.T) {
	w := newWorld(t)
	window, err := schedule.NewWindow("0 1 * * *", 10*minute, "UTC")
	require.NoError(t, err)
	w.pool.MaxAge, w.pool.Replace.Windows = 30*minute, []*schedule.Window{window}
	w.a.SetTemplate(provider.Template{Capacity: shape(4, 4, 0)})
	s := w.runServices(5*hour, shape(3, 1, 0))
	w.runUntil(2 * hour)
	drains := w.said(scaler.Drain, scaler.ReasonMaxAge)
	require.NotEmpty(t, drains)
	assert.Less(t, drains[len(drains)-1].at, 70*minute)
	assert.Empty(t, s.closed)
}

func TestReplaceSettingsAreChecked(t *testing.T) {
	w := newWorld(t)
	w.pool.MaxAge = 7 * second
	w.pool.Replace = scaler.Replace{Budget: scaler.Budget{Share: 10}, Windows: []*schedule.Window{nil}, ForceAfter: 30}
	_, err := scaler.New(w.config)
	for _, path := range []string{"MaxAge", "Replace.Budget", "Replace.Windows[0]", "Replace.ForceAfter"} {
		assert.ErrorContains(t, err, "Pools[0]."+path+": ")
	}
}
