package scaler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/nodescale/nodescale/provider"
)

// Want is a workload that wants n nodes. It knows of no work, so to it every
// running machine has joined and is idle.
func Want(n int) Workload {
	return want{func(context.Context) (float64, error) { return float64(n), nil }}
}

type want struct{ gauge }

// Constant marks it as a [lockstep.Constant].
func (want) Constant() {}

// Gauge is [Want] for a number that changes, such as a metric. The number is
// rounded up. One that is negative, infinite or not a number counts as an error.
func Gauge(read func(ctx context.Context) (nodes float64, err error)) Workload {
	if read == nil {
		return nil
	}
	return gauge(read)
}

type gauge func(ctx context.Context) (nodes float64, err error)

func knowsNoWork(w Workload) bool {
	switch w.(type) {
	case gauge, want:
		return true
	default:
		return false
	}
}

func (read gauge) Observe(ctx context.Context, f Fleet) (Demand, error) {
	n, err := read(ctx)
	if err != nil {
		return Demand{}, err
	}
	if math.IsNaN(n) || n < 0 || n > maxCount {
		return Demand{}, fmt.Errorf("%v is not a number of nodes: give 0 to %d", n, maxCount)
	}
	d := Demand{MinNodes: int(math.Ceil(n)), Nodes: make(map[string]NodeStatus, len(f.Nodes))}
	for _, node := range f.Nodes {
		d.Nodes[node.ID] = NodeStatus{Joined: node.State == provider.StateRunning}
	}
	return d, nil
}

// Jobs is the state of a job queue. A node may be named by its instance's ID,
// name or provider ID.
type Jobs struct {
	Queued int
	// Running is the number of jobs on each of this pool's nodes that has any. While it
	// has a name that the pool does not know, any node might be that one, so none is removed.
	Running map[string]int
	// Joined holds the nodes that have registered. If it is nil, every running
	// machine counts as joined, and one that never registers goes unnoticed.
	Joined map[string]bool
	// Closed holds the nodes that the [Drainer] has closed, and no others: the scaler
	// reopens those that it needs, and would undo an operator's pause.
	Closed map[string]bool
	// Spent holds the nodes that can never take a job again, whether or not they are still registered.
	// They skip closing, [Pool.Min] and [Pool.MaxDraining], so it is no way to roll nodes: see
	// [NodeStatus.Spent]. Keep a node in it until [Pool.OnGone] is told of it.
	Spent map[string]bool
	// Pinned holds the nodes that must stay, each with a reason for the report. While it has
	// a name that the pool does not know, any node might be that one, so all of them stay.
	Pinned map[string]string
	// InterruptAt says when nodes will be taken away, as in [NodeStatus.InterruptAt].
	InterruptAt map[string]time.Time

	// SingleUse says that each node takes one job in its life, and JobTimeout is then
	// the longest that a job may run. See [Demand.SingleUse].
	SingleUse  bool
	JobTimeout time.Duration
}

// Queue is a workload of like jobs that each take one of [provider.Slots]. A node
// holds perNode of them; if that is 0, as many as its template has slots, or one.
//
// To close nodes before they go, set [Pool.Drainer], and report them in [Jobs.Closed].
func Queue(perNode int, read func(ctx context.Context) (Jobs, error)) Workload {
	if read == nil {
		return nil
	}
	return WorkloadFunc(func(ctx context.Context, f Fleet) (Demand, error) {
		if perNode < 0 {
			return Demand{}, errors.New("a negative number of jobs per node: give Queue 1 or more, or 0 to go by the templates")
		}
		jobs, err := read(ctx)
		if err != nil {
			return Demand{}, err
		}
		if jobs.SingleUse && perNode > 1 {
			return Demand{}, fmt.Errorf("a node for a single use cannot hold %d jobs: give 1 job per node, or turn single use off", perNode)
		}
		return jobs.demand(f, int64(perNode)), nil
	})
}

func (j Jobs) demand(f Fleet, perNode int64) Demand {
	slot := provider.Resources{provider.Slots: 1}
	d := Demand{
		Waiting: []Request{{Name: "jobs", Resources: slot, Count: j.Queued}},
		Nodes:   make(map[string]NodeStatus, len(f.Nodes)),
		Room:    make(map[string]provider.Resources, len(f.Templates)),

		WorkFinishes: true, SingleUse: j.SingleUse, JobTimeout: j.JobTimeout,
	}
	if j.SingleUse {
		perNode = 1
	}
	for group, t := range f.Templates {
		slots := perNode
		if slots == 0 {
			slots = max(t.Capacity[provider.Slots], 1)
		}
		d.Room[group] = provider.Resources{provider.Slots: slots}
	}
	pins := make(map[string]string, len(j.Pinned))
	for name, reason := range j.Pinned {
		pins[name] = cmp.Or(reason, "the workload gives no reason")
	}
	// Any node might be the one that is meant by a name which none has.
	const remedy = "which is no node of this pool: name nodes by instance ID, name or provider ID"
	var pinIdle, pinAll string
	if names := strangers(j.Running, f.Nodes); len(names) > 0 {
		pinIdle = fmt.Sprintf("jobs run on %q, %s", names[0], remedy)
	}
	if names := strangers(pins, f.Nodes); len(names) > 0 {
		pinAll = fmt.Sprintf("the workload pins %q, %s, and unpin those that are gone", names[0], remedy)
	}
	for _, name := range strangers(j.Spent, f.Nodes) {
		d.Nodes[name] = NodeStatus{Spent: true} // it may have deleted itself
	}
	for _, n := range f.Nodes {
		up := n.State == provider.StateRunning
		status := NodeStatus{
			Joined: j.Joined == nil && up || lookUp(j.Joined, n), Closed: lookUp(j.Closed, n), Spent: lookUp(j.Spent, n),
			Pinned: cmp.Or(lookUp(pins, n), pinAll), InterruptAt: lookUp(j.InterruptAt, n),
		}
		if running := lookUp(j.Running, n); running != 0 {
			status.Running = []Request{{Name: "jobs", Resources: slot, Count: running}}
		}
		if up && status.Running == nil {
			status.Pinned = cmp.Or(status.Pinned, pinIdle)
		}
		d.Nodes[n.ID] = status
	}
	return d
}

// strangers returns, in order, the names that have a value and belong to no node.
func strangers[V comparable](byName map[string]V, nodes []Node) []string {
	if len(byName) == 0 {
		return nil
	}
	var none V
	unknown := maps.Clone(byName)
	for _, n := range nodes {
		for _, name := range []string{n.ID, n.Name, n.ProviderID} {
			if name != "" {
				delete(unknown, name)
			}
		}
	}
	maps.DeleteFunc(unknown, func(_ string, v V) bool { return v == none })
	return slices.Sorted(maps.Keys(unknown))
}

func lookUp[V comparable](byName map[string]V, n Node) (none V) {
	for _, name := range []string{n.ID, n.Name, n.ProviderID} {
		if v := byName[name]; name != "" && v != none {
			return v
		}
	}
	return none
}
