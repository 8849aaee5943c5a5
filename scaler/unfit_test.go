package scaler_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/scaler"
)

// amend changes what the pool's workload says of one node.
func (w *world) amend(id string, change func(*scaler.NodeStatus)) {
	workload := w.pool.Workload
	w.pool.Workload = scaler.WorkloadFunc(func(ctx context.Context, f scaler.Fleet) (scaler.Demand, error) {
		d, err := workload.Observe(ctx, f)
		if status, listed := d.Nodes[id]; listed {
			change(&status)
			d.Nodes[id] = status
		}
		return d, err
	})
}

func cordon(s *scaler.NodeStatus) { s.Cordoned = true }

func TestStoppedMachinesAreReplacedOnTheNextPass(t *testing.T) {
	for name, need := range map[string]func(w *world){
		"wanted":            func(w *world) { w.want(10) },
		"a pool's minimum":  func(w *world) { w.pool.Min = 10 },
		"a group's minimum": func(w *world) { w.pool.Groups[0].Min = 10 },
		"headroom":          func(w *world) { w.pool.Headroom = scaler.Headroom{Resources: slots(1), Count: 10} },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			need(w)
			w.runUntil(5 * minute)
			stopped := []string{"A-1", "A-2", "A-3"}
			w.cloud.Stop(stopped...)
			w.pass()
			require.Equal(t, []int{10, 3}, w.orderSizes(w.a))
			assert.Equal(t, stopped, w.first(scaler.Keep, scaler.ReasonStopped).Instances)
			assert.Equal(t, 7, w.report.Pools[0].Groups[0].Ready)

			w.runFor(30 * minute)
			assert.Equal(t, stopped, w.removed())
			assert.Equal(t, 10, w.running())
		})
	}
}

func TestAFullPoolSaysWhyItsStoppedMachinesAreNotReplacedYet(t *testing.T) {
	w := newWorld(t)
	w.pool.Max = 10
	w.want(10)
	w.runUntil(5 * minute)
	w.always = func() { require.LessOrEqual(t, len(w.cloud.Machines()), 10) }
	w.cloud.Stop("A-1", "A-2", "A-3")
	w.pass()
	assert.Equal(t, 3, w.first(scaler.Unmet, scaler.ReasonMaximum).Count)
	w.runFor(12 * minute)
	assert.Equal(t, 10, w.running())
}

func TestAStoppedMachineThatStartsAgainCountsAgain(t *testing.T) {
	w := newWorld(t)
	w.use(w.a)
	w.a.Add(3)
	w.a.SetStock(3)
	w.want(3)
	w.pass()
	w.cloud.Stop("A-1")
	w.runFor(5 * minute)
	w.cloud.Start("A-1")
	w.runFor(30 * minute)
	assert.Empty(t, w.removed())
	assert.Empty(t, w.report.Of(scaler.Unmet))
}

func TestADeadNodeThatIsPinnedStaysButMeetsNoMinimum(t *testing.T) {
	for name, kill := range map[string]func(w *world){
		"stopped":                func(w *world) { w.cloud.Stop("A-1") },
		"gone from the workload": func(w *world) { w.ci.silent["A-1"] = true },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.pool.Min, w.ci.pinned["A-1"] = 3, "it is being debugged"
			w.runUntil(5 * minute)
			kill(w)
			w.runFor(12 * minute)
			assert.Len(t, w.ci.online(), 3)
			w.runFor(hour)
			assert.Equal(t, []int{3, 1}, w.orderSizes(w.a))
			assert.Empty(t, w.removed())
			assert.Contains(t, w.first(scaler.Keep, scaler.ReasonPinned).Detail, "it is being debugged")
		})
	}
}

func TestNoWorkIsPlannedOnANodeThatCannotTakeIt(t *testing.T) {
	for name, disable := range map[string]func(w *world){
		"stopped":                       func(w *world) { w.cloud.Stop("A-1") },
		"dead soon after it had joined": func(w *world) { w.ci.silent["A-1"] = true },
		"cordoned":                      func(w *world) { w.ci.closed["A-1"] = true },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.amend("A-1", func(s *scaler.NodeStatus) { s.Cordoned, s.Closed = s.Closed, false })
			w.ci.submit(1, minute)
			w.runUntil(3 * minute)
			require.Equal(t, 1, w.ci.finished)

			disable(w)
			w.ci.submit(1, hour)
			w.pass()
			assert.Equal(t, []int{1, 1}, w.orderSizes(w.a))
		})
	}
}

func TestOfTwoIdleNodesTheCordonedOneGoes(t *testing.T) {
	for _, id := range []string{"A-1", "A-2"} {
		w := newWorld(t)
		w.pool.Min = 1
		w.a.Add(2)
		w.amend(id, cordon)
		w.runUntil(hour)
		assert.Equal(t, []string{id}, w.removed())
		assert.Len(t, w.cloud.History(), 2)
	}
}

func TestAnEmptyCordonedNodeMeetsNoMinimum(t *testing.T) {
	w := newWorld(t)
	w.pool.Min = 1
	w.a.Add(1)
	w.amend("A-1", cordon)
	w.pass()
	assert.Equal(t, []int{1}, w.orderSizes(w.a))
	w.runUntil(hour)
	assert.Equal(t, []string{"A-1"}, w.removed())
}

func TestACordonedNodeThatIsInterruptedIsNotSaidToStay(t *testing.T) {
	w := newWorld(t)
	w.pool.Drainer = w.runShards(2, 5)
	w.amend("A-1", func(s *scaler.NodeStatus) { s.Cordoned, s.InterruptAt = true, w.at(2*minute) })
	w.runUntil(minute)
	assert.NotEmpty(t, w.said(scaler.Close, scaler.ReasonInterrupted))
	assert.Empty(t, w.said(scaler.Keep, scaler.ReasonCordoned))
}

func TestACordonedNodeWithWorkStaysAndTheReportSaysWhy(t *testing.T) {
	w := newWorld(t)
	s := w.runShards(2, 5)
	w.pool.Drainer = s
	w.amend("A-1", cordon)
	w.runUntil(hour)
	assert.Zero(t, s.moves)
	assert.Equal(t, []string{"A-1"}, w.first(scaler.Keep, scaler.ReasonCordoned).Instances)
}
