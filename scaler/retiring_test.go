package scaler_test

import (
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/scaler"
)

const podsPerNode = 3

// replicas is a workload whose drain evicts pods. They start again at once on any open node that has room.
type replicas struct {
	w                    *world
	on                   map[string]int
	closed               map[string]bool
	pending, mostPending int
	// drainedNow counts the nodes emptied since the last look, and mostDrained is its peak.
	drainedNow, mostDrained int
}

// retireFullGroup fills six nodes of A with 18 pods, and then sets A's maximum to 0.
func (w *world) retireFullGroup() *replicas {
	r := &replicas{w: w, on: map[string]int{}, closed: map[string]bool{}}
	w.a.SetTemplate(provider.Template{Capacity: slots(podsPerNode)})
	w.b.SetTemplate(provider.Template{Capacity: slots(podsPerNode)})
	for _, id := range w.a.Add(6) {
		r.on[id] = podsPerNode
	}
	w.use(w.a, w.b)
	w.pool.Workload = r
	w.pass()
	w.pool.Groups[0].Max = new(0)
	w.update()
	return r
}

func (r *replicas) schedule() {
	for _, id := range r.w.ci.online() {
		if !r.closed[id] {
			n := min(podsPerNode-r.on[id], r.pending)
			r.on[id] += n
			r.pending -= n
		}
	}
	r.mostPending = max(r.mostPending, r.pending)
}

func (r *replicas) Observe(_ context.Context, f scaler.Fleet) (scaler.Demand, error) {
	r.schedule()
	r.drainedNow = 0
	d := scaler.Demand{Nodes: map[string]scaler.NodeStatus{}, Waiting: []scaler.Request{{Resources: slots(1), Count: r.pending}}}
	for _, n := range f.Nodes {
		status := scaler.NodeStatus{Joined: n.State == provider.StateRunning, Closed: r.closed[n.ID]}
		if r.on[n.ID] > 0 {
			status.Running = []scaler.Request{{Resources: slots(1), Count: r.on[n.ID]}}
		}
		d.Nodes[n.ID] = status
	}
	return d, nil
}

func (r *replicas) Close(_ context.Context, n scaler.Node) error  { r.closed[n.ID] = true; return nil }
func (r *replicas) Reopen(_ context.Context, n scaler.Node) error { r.closed[n.ID] = false; return nil }

func (r *replicas) Drain(_ context.Context, n scaler.Node) error {
	if r.on[n.ID] > 0 {
		r.drainedNow++
	}
	r.mostDrained = max(r.mostDrained, r.drainedNow)
	r.pending, r.on[n.ID] = r.pending+r.on[n.ID], 0
	r.schedule()
	return nil
}

func TestARetiredGroupsPodsAreEvictedOnlyOnceTheirReplacementsAreReady(t *testing.T) {
	for name, mishap := range map[string]func(w *world){
		"as a rule":              func(*world) {},
		"with restarts":          func(w *world) { w.always = w.restart },
		"with a lagging listing": func(w *world) { w.cloud.SetListingLag(minute) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			r := w.retireFullGroup()
			w.clock.Advance(minute)
			mishap(w)
			w.runUntil(30 * minute)

			assert.Zero(t, r.mostPending, "pods with nowhere to run")
			assert.LessOrEqual(t, r.mostDrained, 3)
			assert.Equal(t, [3]int{0, 6, 0}, w.sizes())
			assert.Len(t, w.cloud.History(), 12)
		})
	}
}

func TestAFullPoolRetiresAGroupAFewNodesAtATime(t *testing.T) {
	w := newWorld(t)
	w.pool.Max = 6
	r := w.retireFullGroup()
	w.always = func() { require.LessOrEqual(t, len(w.cloud.Machines()), 6) }
	w.runUntil(30 * minute)

	assert.LessOrEqual(t, r.mostPending, 3*podsPerNode)
	assert.Zero(t, r.pending)
	assert.Equal(t, [3]int{0, 6, 0}, w.sizes())
}

func TestARetiredGroupKeepsItsPodsWhileTheOtherIsSoldOut(t *testing.T) {
	w := newWorld(t)
	r := w.retireFullGroup()
	w.b.SellOut(w.start, w.at(hour))
	w.runUntil(hour)
	require.Equal(t, [3]int{6, 0, 0}, w.sizes())
	assert.Contains(t, w.report.Of(scaler.Keep)[0].Detail, "sold out")

	w.runUntil(2 * hour)
	assert.Zero(t, r.mostPending)
	assert.Equal(t, [3]int{0, 6, 0}, w.sizes())
}

func TestRetiringAGroupKeepsTheWantedNumberRunning(t *testing.T) {
	for name, c := range map[string]struct {
		prepare func(w *world)
		fewest  int
	}{
		"as a rule":              {func(*world) {}, 6},
		"through a stockout":     {func(w *world) { w.b.SellOut(w.start, w.at(20*minute)) }, 6},
		"with room for one more": {func(w *world) { w.pool.Max = 7 }, 6},
		"but for a few, if full": {func(w *world) { w.pool.Max = 6 }, 3},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.a.Add(6)
			w.use(w.a, w.b)
			w.want(6)
			w.pool.Groups[0].Max = new(0)
			c.prepare(w)
			w.always = func() {
				require.GreaterOrEqual(t, w.running(), c.fewest)
				require.LessOrEqual(t, len(w.cloud.Machines()), w.pool.Max)
			}
			w.runUntil(hour)
			assert.Equal(t, [3]int{0, 6, 0}, w.sizes())
			assert.Len(t, w.cloud.History(), 12)
		})
	}
}

func TestJobsThatFinishOnARetiredGroupNeedNoReplacement(t *testing.T) {
	for _, drainer := range []bool{true, false} {
		w := newWorld(t)
		w.a.Add(6)
		w.ci.submit(6, 20*minute)
		w.pool.Groups[0].Max = new(0)
		if !drainer {
			w.pool.Workload = scaler.WorkloadFunc(w.ci.Observe)
		}
		w.runUntil(22 * minute)

		assert.Equal(t, 6, w.ci.finished)
		assert.Empty(t, w.cloud.Machines())
		assert.Len(t, w.cloud.History(), 6)
	}
}

func TestAPoolsOnlyGroupCanBeRetired(t *testing.T) {
	w := newWorld(t)
	r := w.retireFullGroup()
	w.pool.Groups = w.pool.Groups[:1]
	w.update()
	w.runUntil(30 * minute)
	assert.Zero(t, w.a.Size())
	assert.LessOrEqual(t, r.mostDrained, 3)
}

func TestRoomForOneReplacementIsEnoughToEvictNothingEarly(t *testing.T) {
	w := newWorld(t)
	w.pool.Max = 7
	r := w.retireFullGroup()
	w.runUntil(30 * minute)
	assert.Zero(t, r.mostPending)
}

// Somebody else reopens a node that was on its way out, and it fills up with pods that have no other room.
func TestPodsThatLandOnAReopenedNodeAreNotEvictedWithoutRoom(t *testing.T) {
	for name, c := range map[string]struct {
		leave func(p *scaler.Pool)
		after scaler.Kind
	}{
		"moving back":      {func(p *scaler.Pool) { p.MoveBack = 1 }, scaler.Close},
		"retiring a group": {func(p *scaler.Pool) { p.Groups[1].Max = new(0) }, scaler.Drain},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.a.SetTemplate(provider.Template{Capacity: slots(podsPerNode)})
			w.b.SetTemplate(provider.Template{Capacity: slots(podsPerNode)})
			stays, leaves := w.a.Add(1)[0], w.b.Add(1)[0]
			r := &replicas{w: w, on: map[string]int{stays: podsPerNode - 1, leaves: 1}, closed: map[string]bool{}}
			w.use(w.a, w.b)
			w.pool.Workload = r
			c.leave(w.pool)
			for w.now() < hour && !slices.ContainsFunc(w.log, func(d logged) bool { return d.Kind == c.after }) {
				w.pass()
			}
			require.True(t, r.closed[leaves])

			r.closed[leaves], r.on[leaves] = false, podsPerNode
			w.runFor(30 * minute)
			assert.Zero(t, r.mostPending, "pods with nowhere to run")
			assert.Equal(t, [3]int{2, 0, 0}, w.sizes())
		})
	}
}
