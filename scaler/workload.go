package scaler

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nodescale/nodescale/internal/plan/draft"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/scaler/topology"
)

// A Workload tells a pool what waits and what runs. [Want], [Gauge] and [Queue]
// cover the simple cases. If it has a method OnGone of the same type as [Pool.OnGone], that is the pool's default.
type Workload interface {
	// Observe returns the demand, given the pool's instances. When in doubt it
	// returns an error: an empty answer means that nothing is needed.
	//
	// Pools are observed side by side. A pool may be observed again within a pass,
	// just before the removal of a node that is not closed.
	Observe(ctx context.Context, f Fleet) (Demand, error)
}

// WorkloadFunc adapts a function to a [Workload].
type WorkloadFunc func(ctx context.Context, f Fleet) (Demand, error)

// Observe calls w.
func (w WorkloadFunc) Observe(ctx context.Context, f Fleet) (Demand, error) { return w(ctx, f) }

// A Drainer keeps a [Workload]'s work off a node, which is what makes
// removal safe against work that lands at the last moment. Its methods are
// idempotent, do not wait for work to end, and succeed for a node that has not
// joined.
//
// A pool's calls come one at a time. If several pools share a drainer, one pool's
// calls may overlap another's, and that pool's [Workload.Observe].
type Drainer interface {
	// Close keeps new work off the node. The scaler goes no further until
	// [NodeStatus.Closed] confirms it.
	Close(ctx context.Context, n Node) error
	// Drain asks what runs on a closed node to leave; letting it finish is fine.
	// It is called on every pass until the node is empty, and once more then. An
	// error keeps the node. Report work that it evicts as waiting, or as running, until
	// that has a new node, or its room is taken to be free.
	Drain(ctx context.Context, n Node) error
	// Reopen undoes Close.
	Reopen(ctx context.Context, n Node) error
}

// A Follower is a [Workload] that learns from what the scaler has decided.
type Follower interface {
	// Follow is given each report, once however many pools the workload serves, before it is logged.
	// It returns any decisions of its own that belong in the report. The next pass waits for it.
	Follow(ctx context.Context, r Report) []Decision
}

// A Fleet is what a pool's groups hold. Groups that could not be read are left out.
type Fleet struct {
	Pool      string
	Nodes     []Node
	Templates map[string]provider.Template // by group name
}

// A Node is an instance and the name of its group.
type Node struct {
	provider.Instance
	Group string
}

// Demand is a workload's answer. The scaler does not modify it. It reads it until the pass ends, and
// the maps in its requests and rooms until the pool's next answer is in, so leave those as they are.
type Demand struct {
	// Waiting is the work that has no node yet.
	Waiting []Request
	// MinNodes is a number of nodes that is wanted whatever runs on them.
	MinNodes int
	// Nodes has a status by instance ID. A node with none has not joined. A spent node
	// may be reported even if the fleet no longer has it, so that its end counts as no failure.
	Nodes map[string]NodeStatus
	// Room is what an empty node offers to work, by group name, where that
	// differs from [provider.Template.Allocatable].
	Room map[string]provider.Resources
	// WorkFinishes says that a drain lets running work finish, where by default it is taken to
	// evict it. A node above its group's maximum then waits for no replacement. [Queue] sets it.
	WorkFinishes bool
	// SingleUse says that each node takes one job in its life, so no work is planned on a node
	// that has been seen with some. Give Room for just one request. [Queue] does.
	//
	// A node that then drops out of the workload may have finished, or the workload may be broken.
	// It goes at once if it is reported as spent or has powered off, and otherwise after JobTimeout.
	SingleUse bool
	// JobTimeout is, with SingleUse, the longest that the workload lets a job run. With
	// the default, 0, a node that just drops out is treated as any lost node, and the brake applies.
	JobTimeout time.Duration
}

// A Request is Count pieces of work of one shape.
type Request struct {
	// Name appears in reports. It is optional.
	Name string
	// ID is optional too, and comes back in [Decision.Work]. Waiting requests of several
	// pools that have the same ID are the same work, and get nodes once: where there is
	// room, or else from the first pool that can supply them.
	ID        string
	Resources provider.Resources // of one piece
	Count     int
	// Labels are those that a group's template must have.
	Labels map[string]string
	// AvoidGroups names the groups that it cannot use for any other reason, such
	// as a taint.
	AvoidGroups []string
	// AvoidNodes holds the IDs of instances that it cannot use, although their group suits it.
	AvoidNodes map[string]bool
	// Hold, if it is not empty, says why the work is not to be planned onto any node. Waiting
	// work is then only reported, and running work is not moved to save a node,
	// nor for a roll that has no ForceAfter.
	Hold string
	// Tags and Rules say where the work may run, given where other work does. Give them for running work
	// too: that is what the rules count, and what may have to be moved.
	Tags  []string
	Rules []topology.Rule
}

// A NodeStatus is what the workload knows of a node.
type NodeStatus struct {
	// Joined says that the node can take work, or could if it were not closed.
	Joined bool
	// Running is the work on it. A node with any is busy.
	Running []Request
	// Closed confirms [Drainer.Close]. It is only for nodes that the scaler
	// closed, since the scaler reopens those that it finds closed and needs.
	Closed bool
	// Spent says that the node can never take work again, as after a single use. It needs no Joined.
	// The node is removed as soon as it is empty, with no closing, and whatever [Pool.Min] and
	// [Pool.MaxDraining] say. So a job that did land on it would be lost, and a whole pool could go
	// at once. To roll nodes that still work, use Pool.MaxAge or Pool.Replace.
	Spent bool
	// Cordoned says that someone other than the scaler keeps new work off the node. No work is
	// planned on it, and once it is empty it no longer counts towards a minimum.
	Cordoned bool
	// Pinned, if it is not empty, says why the node must not be closed or removed.
	Pinned string
	// InterruptAt is when the node will be taken away, if the workload has been told. The node is
	// then closed and replaced at once. [provider.Instance.InterruptAt] has the same effect.
	InterruptAt time.Time
	// Room is what the node offers to work when it is empty; nil if that is as for its group.
	Room provider.Resources
	// Underused says that the node should go if its work fits on the pool's other busy
	// nodes. It is for a [Drainer] whose work starts again elsewhere. Work that names no
	// resources, as when it is already ending, is taken to need no room.
	Underused bool
}

const (
	maxCount = draft.MaxCount
	// maxTied bounds work with tags or rules, which is planned piece by piece.
	maxTied = 100_000
)

func (r *Request) check(waiting bool) error {
	if r.Count < 0 || r.Count > maxCount {
		return fmt.Errorf("count %d is out of range: give 0 to %d", r.Count, maxCount)
	}
	if err := r.checkTies(); err != nil {
		return err
	}
	asks := asksOnlyForTheUsual(r.Resources)
	if !asks {
		for name, amount := range r.Resources {
			if asks = asks || amount > 0; amount < 0 {
				return fmt.Errorf("%s is %d: give an amount of 0 or more", name, amount)
			}
		}
	}
	if waiting && r.Count > 0 && !asks {
		return errors.New("it asks for no resources, so no number of nodes follows: give some, such as one of \"slots\"")
	}
	return nil
}

func (r *Request) checkTies() error {
	if len(r.Tags)+len(r.Rules) > 0 && r.Count > maxTied {
		return fmt.Errorf("count %d is too many for work with tags or rules: give at most %d", r.Count, maxTied)
	}
	for i, tag := range r.Tags {
		if tag == "" || slices.Contains(r.Tags[:i], tag) {
			return fmt.Errorf("the tag %q is empty or repeated: give each tag once", tag)
		}
	}
	for _, rule := range r.Rules {
		if err := rule.Check(); err != nil {
			return err
		}
	}
	return nil
}

// asksOnlyForTheUsual reports whether r has some of the usual resources and nothing else. A large
// pass checks tens of thousands of requests, and to look names up is cheaper than to range over a map.
func asksOnlyForTheUsual(r provider.Resources) bool {
	found := 0
	for _, name := range [...]string{provider.CPU, provider.Memory, provider.Slots, provider.GPU} {
		if r[name] > 0 {
			found++
		}
		if found == len(r) {
			break
		}
	}
	return found == len(r) && found > 0
}

// spent returns the names that the demand calls spent.
func (d Demand) spent() map[string]bool {
	names := map[string]bool{}
	for name, status := range d.Nodes {
		if status.Spent {
			names[name] = true
		}
	}
	return names
}

// check refuses a demand that makes no sense, such as a not-a-number turned int.
func (d Demand) check() error {
	if d.MinNodes < 0 || d.MinNodes > maxCount {
		return fmt.Errorf("MinNodes %d is out of range: give 0 to %d", d.MinNodes, maxCount)
	}
	if d.JobTimeout < 0 || d.JobTimeout > 0 && !d.SingleUse {
		return fmt.Errorf("a job timeout of %v has no meaning here: give a positive one, and only for single use", d.JobTimeout)
	}
	ids := map[string]bool{}
	for i := range d.Waiting {
		r := &d.Waiting[i]
		if err := r.check(true); err != nil {
			return fmt.Errorf("request Waiting[%d]: %w", i, err)
		}
		if r.ID == "" || r.Hold != "" {
			continue
		}
		if ids[r.ID] {
			return fmt.Errorf("request Waiting[%d]: its ID %q is taken: give each request its own, or none", i, r.ID)
		}
		ids[r.ID] = true
	}
	for id, status := range d.Nodes {
		for i := range status.Running {
			r := &status.Running[i]
			// A count that was forgotten must not make a busy node look empty.
			if err := r.check(false); err != nil || r.Count == 0 {
				return errors.Join(fmt.Errorf("Nodes[%q].Running[%d]: give running work a count of 1 or more and no negative amounts", id, i), err)
			}
		}
	}
	return nil
}
