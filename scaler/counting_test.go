package scaler_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/scaler"
)

func TestALostAnswerToACreateDoesNotDoubleTheOrder(t *testing.T) {
	losses := map[string]func(w *world){
		"a timeout": func(w *world) {
			w.a.Inject(fake.Fault{Op: fake.OpGrow, Times: 1, LoseReply: true, Hang: true})
			w.pass()
		},
		"a timeout and a restart": func(w *world) {
			w.a.Inject(fake.Fault{Op: fake.OpGrow, Times: 1, LoseReply: true})
			w.pass()
			w.restart()
		},
		"a crash before the answer is saved": func(w *world) {
			store := &flakyStore{Store: w.config.Store}
			w.config.Store = store
			w.use(hooked{w.a, func(fake.Op) { store.saveErr = errors.New("killed") }}, w.b)
			w.pass()
			store.saveErr = nil
			w.use(w.a, w.b)
			w.restart()
		},
		"a restart after the answer is saved": func(w *world) {
			w.pass()
			w.pass()
			w.restart()
		},
	}
	for loss, lose := range losses {
		for names, options := range map[string][]fake.Option{"unique": nil, "duplicate": {fake.WithDuplicateNames()}} {
			t.Run(fmt.Sprintf("%s, %s names", loss, names), func(t *testing.T) {
				w := newWorld(t, options...)
				w.cloud.SetListingLag(30 * second)
				w.want(1)
				lose(w)
				w.runUntil(10 * minute)
				assert.Len(t, w.cloud.History(), 1)
				assert.Equal(t, 1, w.report.Pools[0].Groups[0].Ready)
			})
		}
	}
}

func TestACrashBeforeTheCallLosesNoOrder(t *testing.T) {
	w := newWorld(t, fake.WithDuplicateNames())
	w.cloud.SetListingLag(30 * second)
	store := &flakyStore{Store: w.config.Store}
	w.config.Store = store
	ctx, crash := context.WithCancel(t.Context())
	w.use(hooked{w.a, func(fake.Op) { store.saveErr = errors.New("killed"); crash() }})
	w.want(3)
	w.passUnder(ctx)
	require.Empty(t, w.cloud.History())

	store.saveErr = nil
	w.use(w.a)
	w.restart()
	w.runUntil(2 * minute)
	assert.Len(t, w.cloud.History(), 3)
	assert.Equal(t, 3, w.first(scaler.Grow, scaler.ReasonRepeat).Count)
}

func TestAnUnsureOrderLapsesOnceItIsNotWanted(t *testing.T) {
	w := newWorld(t)
	w.a.Inject(fake.Fault{Op: fake.OpGrow, Times: 1})
	w.want(3)
	w.pass()
	w.wanted = 0
	w.runUntil(10 * minute)
	assert.Empty(t, w.cloud.History())
	assert.Empty(t, w.report.Decisions)
}

// anonymous is a managed group that cannot say which order made an instance.
type anonymous struct{ *fake.Group }

func (g anonymous) Instances(ctx context.Context) ([]provider.Instance, error) {
	all, err := g.Group.Instances(ctx)
	for i := range all {
		all[i].OrderID = ""
	}
	return all, err
}

func TestMembersWithNoOrderIDAreCountedOnce(t *testing.T) {
	w := newWorld(t)
	w.a.Add(2)
	w.use(anonymous{w.a})
	for _, n := range []int{5, 6, 9} {
		w.want(float64(n))
		w.pass()
		assert.Equal(t, n, w.a.Size())
		assert.Equal(t, n, w.report.Pools[0].Groups[0].Size)
	}
}

// showing lists only the instance that it is told to.
type showing struct {
	anonymous
	id *string
}

func (g showing) Instances(ctx context.Context) ([]provider.Instance, error) {
	all, err := g.anonymous.Instances(ctx)
	return slices.DeleteFunc(all, func(in provider.Instance) bool { return in.ID != *g.id }), err
}

// A provider lists its own new machine at once, and the one in the next process has to wait for the cloud to.
func TestAMachineThatIsListedOutOfTurnAndThenNotAtAllStillCounts(t *testing.T) {
	w, listed := newWorld(t), ""
	w.use(showing{anonymous{w.a}, &listed})
	w.a.SetBootTime(5 * minute)
	w.want(1)
	w.runUntil(90 * second)
	w.wanted, listed = 2, "A-2"
	w.runUntil(110 * second)
	listed = "A-1"
	w.runUntil(3 * minute)
	assert.Empty(t, w.said(scaler.Fail, scaler.ReasonVanished))
	assert.Len(t, w.cloud.History(), 2)
}

func TestBootingMachinesCountTowardsDemandAndTheMaximum(t *testing.T) {
	w := newWorld(t)
	w.pool.Max = 8
	w.a.SetBootTime(5 * minute)
	w.want(6)
	for range 12 {
		w.pass()
	}
	w.wanted = 11
	w.runUntil(20 * minute)

	assert.Equal(t, []int{6, 2}, w.orderSizes(w.a))
	assert.Len(t, w.cloud.History(), 8)
	unmet := w.report.Of(scaler.Unmet)
	require.Len(t, unmet, 1)
	assert.Equal(t, scaler.ReasonMaximum, unmet[0].Reason)
	assert.Equal(t, 3, unmet[0].Count)
}

func TestAMachineThatNeverJoinsIsReplacedEvenAtTheMinimum(t *testing.T) {
	story := func() *world {
		w := newWorld(t)
		w.use(w.a)
		w.pool.Min, w.pool.Max, w.pool.JoinTimeout = 3, 3, 10*minute
		w.ci.silent["A-2"] = true
		w.runUntil(11 * minute)
		require.Len(t, w.cloud.History(), 3)
		return w
	}

	w := story()
	w.runFor(5 * second)
	assert.Equal(t, []string{"A-2"}, w.first(scaler.Remove, scaler.ReasonNotJoined).Instances)
	assert.Equal(t, []int{3, 1}, w.orderSizes(w.a))

	// If the replacements are duds too, they come further and further apart.
	w = story()
	w.a.SetDuds(1)
	w.runUntil(3 * hour)
	times := w.orderTimes(w.a)
	require.Greater(t, len(times), 6)
	for i := 2; i < 6; i++ {
		assert.Greater(t, times[i+1]-times[i], times[i]-times[i-1])
	}
}

func TestAGroupOfDudsIsLeftEvenAtTheMaximum(t *testing.T) {
	w := newWorld(t)
	w.pool.Min, w.pool.Max = 9, 9
	w.a.SetDuds(1)
	w.runUntil(11*minute + 30*second)
	assert.Equal(t, [3]int{6, 3, 0}, w.sizes(), "nothing has joined yet, so the brake holds two thirds")
	w.runUntil(13 * minute)
	assert.Equal(t, [3]int{0, 9, 0}, w.sizes())
}

func TestUndeliveredMachinesGoFirstWhenDemandFalls(t *testing.T) {
	w := newWorld(t)
	w.use(anonymous{w.a})
	w.cloud.SetQuota(fake.Servers, 22)
	w.a.SetShortage(fake.StaySilent, 0)
	w.want(30)
	w.runUntil(2 * minute)
	require.Equal(t, 30, w.a.Size())
	require.Equal(t, 22, w.running())

	w.wanted = 10
	w.runUntil(12 * minute)
	assert.Equal(t, 8, w.first(scaler.Withdraw, scaler.ReasonIdle).Count)
	assert.Equal(t, 10, w.a.Size())
	assert.Equal(t, 10, w.running())
}

func TestAMachineDeliveredDuringAWithdrawalKeepsItsJob(t *testing.T) {
	w := newWorld(t)
	w.pool.IdleTimeout = scaler.Immediately
	w.a.SetStock(5)
	w.a.SetShortage(fake.StaySilent, 0)
	w.use(hooked{w.a, func(op fake.Op) {
		if op == fake.OpWithdraw { // one is delivered at this very moment, and takes a job
			w.a.SetBootTime(0)
			w.a.SetStock(6)
			w.ci.submit(1, hour)
			w.ci.work()
		}
	}})
	w.ci.submit(7, hour)
	w.runUntil(2 * minute)
	require.Len(t, w.ci.ends, 5)

	w.ci.queue = nil
	w.pass()
	assert.Equal(t, 1, w.first(scaler.Withdraw, scaler.ReasonIdle).Count)
	w.pass()
	assert.Len(t, w.ci.ends, 6)
	assert.Zero(t, w.ci.killed)
	assert.Equal(t, 6, w.a.Size())
	assert.Equal(t, 6, w.report.Pools[0].Groups[0].Size)
	assert.Equal(t, 6, w.report.Pools[0].Groups[0].Ready)
}

func TestOtherPeoplesMachinesAreNeitherCountedNorRemoved(t *testing.T) {
	w := newWorld(t)
	ours, theirs := w.cloud.OwnedGroup("blue", "workers"), w.cloud.OwnedGroup("green", "workers")
	theirs.Add(4)
	w.cloud.AddForeign("workers-7")
	others := w.cloud.Inventory()
	w.use(ours)

	w.want(3)
	w.runUntil(5 * minute)
	assert.Equal(t, 3, ours.Size(), "the others do not count as ours")
	w.wanted = 0
	w.runUntil(hour)
	assert.Equal(t, others, w.cloud.Inventory())
}

func TestAPreemptedNodeIsReplaced(t *testing.T) {
	w := newWorld(t)
	w.want(2)
	w.runUntil(5 * minute)
	w.cloud.Preempt("A-1")
	w.pass()
	assert.Equal(t, []int{2, 1}, w.orderSizes(w.a))
}

// renamed lists another group's machines as its own.
type renamed struct{ *fake.Group }

func (renamed) Name() string { return "twin" }

func TestTwoGroupsThatListOneMachineAreAnError(t *testing.T) {
	w := newWorld(t)
	w.a.Add(2)
	w.use(w.a, renamed{w.a})
	w.runUntil(hour)
	require.ErrorContains(t, w.err, `group twin lists the instance ID "A-1"`)
	assert.Equal(t, 2, w.a.Size())
}

func TestAGroupDroppedWithNodesIsReported(t *testing.T) {
	w := newWorld(t)
	w.want(2)
	w.pass()
	w.use(w.b)
	w.update()
	w.pass()
	orphaned := w.first(scaler.Fail, scaler.ReasonOrphaned)
	assert.Equal(t, "A", orphaned.Group)
	assert.Equal(t, 2, orphaned.Count)
	assert.Len(t, w.said(scaler.Fail, scaler.ReasonOrphaned), 1, "C was empty")
}
