package plan

import (
	"cmp"
	"time"

	"github.com/nodescale/nodescale/internal/plan/draft"
	"github.com/nodescale/nodescale/internal/plan/why"
	"github.com/nodescale/nodescale/provider"
)

// secondLook is how soon a node that was just closed is observed again.
const secondLook = time.Second

// A move is what to do with one node now.
type move struct {
	*draft.Node
	kind why.Kind
}

// retire takes each node that should go one step further: close, observe again, drain, remove.
// It reopens any other node that is closed.
func retire(fleet *draft.Pool, p *Pool, dryRun bool) (moves []move) {
	// Busy nodes share the pool's budget. Empty ones have their group's, so that one
	// whose removals fail holds up no other.
	closed := map[*draft.Group]int{}
	budget := func(n *draft.Node) *draft.Group {
		if n.Busy() {
			return nil
		}
		return n.Group
	}
	for _, n := range fleet.Unusual() {
		if n.LeavesFor() != "" && n.Closed() {
			closed[budget(n)]++
		}
	}
	for _, n := range fleet.Nodes() {
		// Without the workload nothing is marked to go, so only nodes that were closed for idleness, which is now in doubt, are reopened.
		reopens := n.Closed() && (!fleet.Blind || n.ClosedFor() == why.Idle || n.ClosedFor() == "")
		if n.Instance == nil || n.Life == draft.Deleting || n.LeavesFor() == "" && !reopens {
			continue
		}
		switch kind, cause := nextMove(fleet, p, n, dryRun); {
		case kind == "":
			fleet.Keep(n, cause)
		case kind != why.Close || n.Closed():
			moves = append(moves, move{n, kind})
		case closed[budget(n)] < p.MaxDraining || n.LeavesFor() == why.Interrupted || rolls(n.LeavesFor()): // a roll has its own budget
			closed[budget(n)]++
			moves = append(moves, move{n, kind})
		default:
			fleet.Keep(n, why.Decision{Reason: why.DrainBudget})
		}
	}
	return moves
}

// nextMove returns what to do with the node now, or else why nothing.
func nextMove(fleet *draft.Pool, p *Pool, n *draft.Node, dryRun bool) (kind why.Kind, cause why.Decision) {
	r, reason, cloud := n.Record, n.LeavesFor(), n.Instance.State
	// The workload knows no node that has not joined, and a dry run has closed none.
	confirmed := n.Status.Closed || !p.HasDrainer || n.Life != draft.Ready || dryRun
	switch heldBack, staysOpen := n.HeldBack(); {
	case n.Acted == why.Close && r.ClosedAt.Before(fleet.SeenAt) && !confirmed:
		return "", why.Decision{Reason: why.Unconfirmed, Detail: "the workload does not report it as closed: a Drainer must set NodeStatus.Closed or Jobs.Closed"}
	case n.Acted == why.Close:
		fleet.WakeAt(fleet.Now.Add(secondLook))
		return "", cause
	case n.Acted != "" && n.Acted != why.Drain:
		return "", cause
	case reason == "":
		return why.Reopen, cause
	case fleet.Bounds.Paused:
		return "", *fleet.Frozen()
	case !r.RetryAt.IsZero():
		return "", why.Decision{Reason: why.RetryLater, Until: r.RetryAt}
	case fleet.StoreDown:
		return "", why.Decision{Reason: why.Store}
	case p.Groups[n.Group.Index()].Withdraws && n.IsNew() && (cloud == provider.StateFailed || cloud == provider.StatePending):
		return why.Withdraw, cause
	case fleet.Blind:
		return "", why.Decision{Reason: why.Unobserved}
	case outOfTime(fleet, p, n):
		n.Leave(why.Forced)
		return why.Remove, cause
	case !staysOpen && reason != why.Spent && (r.ClosedFor == "" || !confirmed):
		return why.Close, cause
	case heldBack != nil:
		return "", *heldBack
	case p.HasDrainer && n.Acted != why.Drain && (reason != why.Spent || !n.Busy()):
		return why.Drain, cause
	case n.Busy():
		return "", why.Decision{Reason: why.Busy, Detail: "it waits for " + cmp.Or(n.Status.Running[0].Name, "its work") + " to end"}
	default:
		return why.Remove, cause
	}
}

// outOfTime reports whether the node has been closed for as long as the user lets its work take.
func outOfTime(fleet *draft.Pool, p *Pool, n *draft.Node) bool {
	var deadline time.Duration
	if heldBack, _ := n.HeldBack(); rolls(n.LeavesFor()) && n.ClosedFor() == n.LeavesFor() && heldBack == nil && n.Busy() {
		deadline = p.ForceRollAfter
	} else if n.LeavesFor() == why.Maximum || n.LeavesFor() == why.GroupMaximum {
		deadline = p.ForceAfter
	}
	return deadline > 0 && n.Closed() && fleet.Now.Sub(n.Record.ClosedAt) >= deadline
}

func (m move) removes() bool { return m.kind == why.Remove || m.kind == why.Withdraw }

// explain gives the reason for the move.
func (m move) explain(fleet *draft.Pool) (reason why.Reason, detail string) {
	switch reason = m.LeavesFor(); {
	case m.kind == why.Reopen && m.Busy():
		reason = cmp.Or(m.NeededFor(), why.Busy)
	case m.kind == why.Reopen:
		reason = cmp.Or(m.NeededFor(), why.Needed)
	case reason == why.Interrupted:
		detail = "it will be taken at " + m.InterruptAt().UTC().Format(time.RFC3339)
	case reason == why.Maximum:
		detail = fleet.MaximumDetail()
	case reason == why.Idle && fleet.Bounds.MinRule != "" && fleet.FloorFor == why.Minimum:
		detail = fleet.FloorDetail()
	}
	return reason, detail
}

// exposed reports whether work could land on the node, or be found on it, before it is gone.
func (m move) exposed(p *Pool) bool {
	closed := p.HasDrainer && m.Status.Closed
	killsWork := m.LeavesFor() == why.Forced && m.Busy()
	return m.kind == why.Remove && p.KnowsWork && !closed && !m.Status.Spent && m.Life != draft.Failed && !killsWork
}
