package draft

import (
	"slices"
	"time"

	"github.com/nodescale/nodescale/internal/moment"
	"github.com/nodescale/nodescale/internal/plan/why"
	"github.com/nodescale/nodescale/internal/state"
	"github.com/nodescale/nodescale/provider"
)

// Life is where a node is in its life, going by the cloud, the workload and its record together.
type Life int

// The states of a node's life.
const (
	Unknown     Life = iota // it cannot be judged, so it counts and stays, but offers no room
	Booting                 // on its way and in time: listed, ordered or only planned
	Ready                   // it has joined the workload
	Missing                 // it has dropped out of the workload, but only lately
	Stopped                 // powered off and empty, but only lately
	Lost                    // missing or stopped past the join timeout
	NeverJoined             // it has run for the join timeout, and has never joined
	Late                    // pending past the provisioning timeout
	Failed                  // the cloud says so
	Doubtful                // it may exist, so it stays and counts towards a maximum, but is not relied on
	Deleting                // the cloud has accepted its removal
)

// A Node is a machine that exists, may exist or is planned.
type Node struct {
	Group    *Group
	ID       string             // empty until it has been listed
	Instance *provider.Instance // nil unless it is in the latest listing
	Status   *Status            // never nil
	Life     Life
	Acted    why.Kind // the last thing that was done to it since the listing
	// InDoubt marks a booting node that may never come, or a spot node that may soon be taken back.
	// It meets a minimum, or while it boots gets work, only if no trusted group can supply another.
	InDoubt bool

	load
	leave     why.Reason
	awaits    *why.Decision
	staysOpen bool
	keptFor   why.Reason

	// Record has its timers, which are saved. Few change in any one plan, so it is shared with
	// Recorded until [Node.Edit] is called. Change it in no other way.
	Record *state.Node
	// Recorded is its record as the plan found it; nil if it had none.
	Recorded *state.Node
}

// Edit returns the node's record for changing.
func (n *Node) Edit() *state.Node {
	if n.Record == n.Recorded {
		n.Record = new(*n.Record)
	}
	return n.Record
}

// A Status is what the workload says of a node, as in scaler.NodeStatus.
type Status struct {
	Running                                    []Request
	Room                                       provider.Resources
	Pinned                                     string
	InterruptAt                                time.Time
	Joined, Closed, Spent, Cordoned, Underused bool
}

// A load is the work that the plan puts on a node.
type load struct {
	claims    []claim
	neededFor why.Reason
	// moved and lingers are set by [Node.MoveWork].
	moved, lingers bool
	// contingent marks a planned node that is of use only if other planned nodes can be had.
	contingent bool
}

// A claim is some pieces of a request.
type claim struct {
	request *Request
	count   int
}

// Leave marks the node to go. With an empty reason it takes the mark off.
func (n *Node) Leave(reason why.Reason) { n.leave = reason }

// LeavesFor is why the node is to go; empty if it is not.
func (n *Node) LeavesFor() why.Reason { return n.leave }

// HoldBack keeps a node that is to go from being drained yet, and if it stays open from being closed.
func (n *Node) HoldBack(cause why.Decision, staysOpen bool) {
	n.awaits, n.staysOpen = &cause, staysOpen
}

// HeldBack returns what [Node.HoldBack] was given. The cause is nil if it was not called.
func (n *Node) HeldBack() (cause *why.Decision, staysOpen bool) { return n.awaits, n.staysOpen }

// GiveUpOn makes a [Lost] node [Doubtful]: it stays, but another is bought in its place.
func (n *Node) GiveUpOn() {
	if n.Life == Lost {
		n.Life = Doubtful
	}
}

// Reserve makes the node needed, though no work is placed on it.
func (n *Node) Reserve(reason why.Reason) { n.neededFor = reason }

// NeededFor is why the plan needs the node; empty if it does not.
func (n *Node) NeededFor() why.Reason { return n.neededFor }

// Placed is the work that the plan puts on the node.
func (n *Node) Placed(yield func(r *Request, count int) bool) {
	for _, c := range n.claims {
		if !yield(c.request, c.count) {
			return
		}
	}
}

// AllWork is what would need room elsewhere if the node went: what runs on it, held or not, and what is placed on it.
func (n *Node) AllWork() []Request {
	all := slices.Clone(n.Status.Running)
	for r, count := range n.Placed {
		all = append(all, *r)
		all[len(all)-1].Count = count
	}
	for i := range all {
		all[i].Hold = ""
	}
	return all
}

// MoveWork tells the rules that [Node.AllWork] is being placed elsewhere, so that it no longer counts here. A node that
// lingers stays a domain: it will be removed only if its work has found other nodes while it is still there.
func (n *Node) MoveWork(lingers bool) { n.moved, n.lingers = true, lingers }

func (n *Node) isUsual() bool {
	s, r := n.Status, n.Record
	return n.Life == Ready && n.Instance != nil && n.Instance.State == provider.StateRunning && n.Instance.InterruptAt.IsZero() &&
		!s.Spent && !s.Cordoned && !s.Underused && s.InterruptAt.IsZero() && r.ClosedAt.IsZero() && r.ClosedFor == "" && r.RemovingAt.IsZero()
}

func (n *Node) empty() bool { return !n.Busy() && len(n.claims) == 0 }

// Room is what the node offers to work when it is empty.
func (n *Node) Room() provider.Resources {
	if n.Status.Room != nil {
		return n.Status.Room
	}
	return n.Group.Room
}

// IdleTime is how long the node has gone unneeded.
func (n *Node) IdleTime() time.Duration {
	if n.Record.IdleSince.IsZero() {
		return n.Record.IdleBefore
	}
	return n.Record.IdleBefore + time.Duration(n.Group.pool.SeenAt.UnixNano()-n.Record.IdleSince.UnixNano()) // cheaper than Sub
}

// PaidFor is how much of a listed node's billing period is left at the time t.
func (n *Node) PaidFor(t time.Time) time.Duration {
	period, created := n.Group.Template.BillingPeriod, n.Instance.Created
	if period <= 0 || created.IsZero() {
		return 0
	}
	return period - max(t.Sub(created), 0)%period
}

// InterruptAt is the earliest that the cloud or the workload has said the node will be taken; zero if neither has.
func (n *Node) InterruptAt() time.Time {
	if n.Instance == nil {
		return n.Status.InterruptAt
	}
	return moment.Sooner(n.Status.InterruptAt, n.Instance.InterruptAt)
}

// Noted adds to a detail what the cloud has said about the node.
func (n *Node) Noted(detail string) string {
	if n.Instance == nil || n.Instance.Note == "" {
		return detail
	}
	return detail + ": " + n.Instance.Note
}

// Busy reports whether work runs on the node.
func (n *Node) Busy() bool { return len(n.Status.Running) > 0 }

// Pinned reports whether the workload forbids closing or removing the node.
func (n *Node) Pinned() bool { return n.Status.Pinned != "" }

// Closed reports whether the scaler may have closed the node.
func (n *Node) Closed() bool { return !n.Record.ClosedAt.IsZero() }

// ClosedFor is why the scaler closed the node; empty unless it surely has.
func (n *Node) ClosedFor() why.Reason { return why.Reason(n.Record.ClosedFor) }

// Cordoned reports whether the node is ready, but someone else keeps work off it.
func (n *Node) Cordoned() bool { return n.Status.Cordoned && n.Life == Ready }

// IsBooting reports whether the node is on its way.
func (n *Node) IsBooting() bool { return n.Life == Booting }

// IsPlanned reports whether the node has not been ordered yet.
func (n *Node) IsPlanned() bool { return n.ID == "" && n.Record.Order == "" }

// IsNew reports whether the node has been known since it was ordered, and has not joined yet.
func (n *Node) IsNew() bool { return !n.Record.Ordered.IsZero() }

// OrderedFor is why a node that has not joined was ordered; empty if that is not known.
func (n *Node) OrderedFor() why.Reason { return why.Reason(n.Record.For) }

// CountsForMax reports whether the node counts towards a maximum.
func (n *Node) CountsForMax() bool { return n.Life != Deleting }

// CountsForMin reports whether the node spares the pool from buying one for a minimum.
func (n *Node) CountsForMin() bool {
	switch n.Life {
	case Unknown, Booting, Ready, Missing, Lost:
		if n.Status.Spent || n.Cordoned() { // it takes no more work, so it counts only while it has some
			return n.Busy() && (n.leave == "" || n.leave == why.Spent)
		}
		return n.leave == "" && !n.InDoubt
	default:
		return false
	}
}

// sound is [Node.Sound] for any node, listed or not.
func (n *Node) sound() bool {
	return (n.Life == Ready || n.Life == Booting) && n.leave == "" && !n.Status.Spent
}

// takesWork reports whether work may be placed on the node.
func (n *Node) takesWork() bool { return n.sound() && !n.Cordoned() }

// Sound reports whether the node is listed, ready or booting, and not yet marked to go.
func (n *Node) Sound() bool { return n.Instance != nil && n.sound() }

// Stays reports whether the node lets another go despite a minimum. For that it must be listed, and open to work.
func (n *Node) Stays() bool { return n.Instance != nil && n.takesWork() && !n.InDoubt }

// StaysReady is [Node.Stays] for a node that has joined.
func (n *Node) StaysReady() bool { return n.Stays() && n.Life == Ready }

// Unneeded reports whether the node could work, but has none and none planned.
func (n *Node) Unneeded() bool {
	return (n.Life == Ready || n.Life == Booting) && !n.Busy() && n.neededFor == ""
}

// Count is how many of the nodes are so.
func Count(nodes []*Node, so func(*Node) bool) (total int) {
	for _, n := range nodes {
		if so(n) {
			total++
		}
	}
	return total
}

// Those returns the nodes or groups that are so, in a slice of its own.
func Those[T *Node | *Group](all []T, so func(T) bool) (found []T) {
	for _, one := range all {
		if so(one) {
			found = append(found, one)
		}
	}
	return found
}
