package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/nodescale/nodescale/internal/plan/draft"
	"github.com/nodescale/nodescale/internal/plan/why"
	"github.com/nodescale/nodescale/provider"
)

// discard marks the nodes that will never be of use. No minimum protects them.
//
// A broken workload says of busy nodes just what a sound one says of dead ones. So where only
// its word speaks against running machines, a brake applies. If closedFor is not 0, a node
// that has been closed for that long can have no work, whatever the workload hides.
func discard(fleet *draft.Pool, sweeps map[string]time.Time, t Timeouts, closedFor time.Duration) {
	var neverJoined, lost []*draft.Node
	for _, n := range fleet.Unusual() {
		switch reason := useless(n); {
		case n.Instance == nil:
		case !n.Record.RemovingAt.IsZero() && !n.Busy() && !n.Pinned():
			// It may be on its way out already, so work must not be let onto it again.
			n.Leave(cmp.Or(reason, n.ClosedFor(), why.Idle))
		case reason == "":
			explainDoubt(fleet, n, t)
		case n.Life == draft.Lost && n.Instance.State != provider.StateStopped:
			lost = append(lost, n)
		case n.Life == draft.NeverJoined && n.Instance.State != provider.StateStopped && !n.Pinned():
			neverJoined = append(neverJoined, n)
		default:
			writeOff(fleet, n, reason)
		}
	}
	if len(neverJoined)+len(lost) == 0 {
		return
	}
	// A spent node that has signed off does not show that the workload can still see nodes.
	joined := fleet.Count(func(n *draft.Node) bool {
		return n.Life == draft.Ready && (!n.Status.Spent || n.Status.Joined || n.Busy())
	})
	discardNeverJoined(fleet, neverJoined, joined, sweeps, t.Join)
	discardLost(fleet, lost, joined, closedFor)
}

func useless(n *draft.Node) why.Reason {
	switch {
	case n.Life == draft.Ready && n.Status.Spent:
		return why.Spent
	case n.Life == draft.Failed:
		return why.Failed
	case n.Life == draft.Late:
		return why.Late
	case n.Life == draft.NeverJoined, n.Life == draft.Lost:
		return why.NotJoined
	default:
		return ""
	}
}

// writeOff marks a useless node to go. One that is pinned stays, but counts towards no minimum.
func writeOff(fleet *draft.Pool, n *draft.Node, reason why.Reason) {
	if !n.Pinned() {
		n.Leave(reason)
		return
	}
	n.GiveUpOn()
	fleet.Keep(n, pinned(n))
}

func pinned(n *draft.Node) why.Decision {
	return why.Decision{Reason: why.Pinned, Detail: n.Status.Pinned}
}

// explainDoubt reports a listed node that can be neither used nor removed.
func explainDoubt(fleet *draft.Pool, n *draft.Node, t Timeouts) {
	keep := func(reason why.Reason, until time.Time, detail string) {
		fleet.Keep(n, why.Decision{Reason: reason, Until: until, Detail: detail})
	}
	switch cloud := n.Instance.State; {
	case n.Life == draft.Deleting:
		if cloud == provider.StateDeleting && fleet.SeenAt.Sub(n.Record.RemovedAt) >= t.Provision {
			keep(why.Stuck, time.Time{}, "the cloud has not finished deleting it: it may still be billed, so look there")
		}
	case cloud == provider.StateUnknown && n.Life != draft.Booting:
		keep(why.Unobserved, time.Time{}, "the cloud's state for it is unknown")
	case n.Life == draft.Stopped:
		keep(why.Stopped, t.deadline(*n.Record), "the cloud has stopped it: it counts towards no minimum, and goes unless it starts again")
	case n.Life == draft.Missing:
		keep(why.NotJoined, t.deadline(*n.Record), "the workload has no sign of it: it is replaced unless it comes back")
	case n.Cordoned() && n.Busy() && n.InterruptAt().IsZero():
		keep(why.Cordoned, time.Time{}, "someone else has closed it to new work, so its work is left where it is")
	case n.Life == draft.Doubtful && n.Busy():
		keep(why.Busy, time.Time{}, fmt.Sprintf("the cloud says that it is %v, but the workload has work on it", cloud))
	}
}

// discardNeverJoined marks nodes that never joined. If none has, nothing shows that the workload can see
// a node at all. Then a third go in each period, to make room for replacements, and the rest once one joins.
func discardNeverJoined(fleet *draft.Pool, nodes []*draft.Node, joined int, sweeps map[string]time.Time, period time.Duration) {
	allowed := len(nodes)
	if joined == 0 && len(nodes) > 0 {
		allowed = 0
		if fleet.SeenAt.Sub(sweeps[fleet.Pool]) >= period && !fleet.StoreDown {
			allowed, sweeps[fleet.Pool] = max(len(nodes)/3, 1), fleet.SeenAt
		}
	}
	for _, n := range nodes {
		switch {
		case n.Closed():
			n.Leave(why.NotJoined)
		case allowed > 0:
			n.Leave(why.NotJoined)
			allowed--
		case fleet.StoreDown:
			fleet.Keep(n, why.Decision{Reason: why.Store})
		default:
			fleet.Keep(n, why.Decision{Reason: why.Brake, Until: sweeps[fleet.Pool].Add(period), Detail: "no node of the pool has joined, so only a third go at a time"})
		}
	}
}

// discardLost marks nodes that dropped out of the workload, unless they outnumber those that
// it still knows. Replacements are then bought on trial, twice as many each time, until
// enough have joined to show that the workload can be believed.
func discardLost(fleet *draft.Pool, nodes []*draft.Node, joined int, closedFor time.Duration) {
	if len(nodes) == 0 {
		return
	}
	absent := len(nodes) + fleet.Count(func(n *draft.Node) bool { return n.Life == draft.Missing && n.Instance.State == provider.StateRunning })
	// A full pool has no room for a trial, so it gives up one node that was never seen to work.
	makeRoom := fleet.Room() <= 0 && !slices.ContainsFunc(fleet.Nodes(), func(n *draft.Node) bool { return n.IsNew() || n.ID == "" })
	for i, n := range nodes {
		if absent <= joined || makeRoom && n.Record.Unproven && !n.Pinned() {
			writeOff(fleet, n, why.NotJoined)
			makeRoom = false
			continue
		}
		if i <= 2*joined {
			n.GiveUpOn()
		}
		if closedFor > 0 && !n.Pinned() && !n.Record.Used {
			outwait(fleet, n, closedFor)
			continue
		}
		cause := why.Decision{Reason: why.Brake, Detail: fmt.Sprintf("the workload has no sign of %s and knows only %d: check it, or remove them by hand", why.Nodes(absent), joined)}
		if n.Record.Used {
			cause.Detail += "; if they have finished their one job, have it report them as spent, or give it a job timeout"
		}
		if n.Pinned() {
			cause = pinned(n)
		}
		fleet.Keep(n, cause)
	}
}
