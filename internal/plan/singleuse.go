package plan

import (
	"time"

	"github.com/nodescale/nodescale/internal/plan/draft"
	"github.com/nodescale/nodescale/internal/plan/why"
	"github.com/nodescale/nodescale/provider"
)

// A runner that has finished its one job drops out of the workload, and so does a busy one when the workload
// is broken. Absence alone therefore never makes a node spent. This file has the evidence that does.

// trackUse remembers that a node takes no more work, and adds that to what the workload says of it.
func (a *assessor) trackUse(n *draft.Node) {
	switch r, singleUse := n.Edit(), a.view.SingleUse; {
	case a.fleet.Blind:
	case n.Status.Spent:
		r.Used, r.Done = true, !n.Busy()
	case singleUse && n.Busy():
		r.Used, r.Done = true, false
		amend(n).Spent = true
	case singleUse && r.Used && n.Status.Joined:
		// One answer that leaves out its job must not be enough, so it goes as an idle node does.
		amend(n).Cordoned = true
	case n.Status.Joined || n.Busy():
		r.Used, r.Done = false, false
	case r.Used && (r.Done || a.jobTimedOut(n)):
		r.Done = true
		amend(n).Spent = true
	case r.Used && n.Instance.State == provider.StateStopped:
		amend(n).Spent = true
	}
	if n.Record.Used && n.Busy() {
		n.Edit().AbsentSince = time.Time{} // the job's timeout runs from its next absence
	}
}

// jobTimedOut reports whether the job that a node had when it dropped out must have ended.
func (a *assessor) jobTimedOut(n *draft.Node) bool {
	since := n.Record.AbsentSince
	return a.view.JobTimeout > 0 && !since.IsZero() && a.fleet.SeenAt.Sub(since) >= a.view.JobTimeout
}

// discountUsed keeps a node that has had its job, and has dropped out, from standing in for a minimum.
// It is no more removable for that: only a ready node goes for being spent.
func (a *assessor) discountUsed(n *draft.Node) {
	if a.view.SingleUse && n.Record.Used && (n.Life == draft.Missing || n.Life == draft.Lost) {
		amend(n).Spent = true
	}
}

// amend returns the node's status for changing. It makes a copy, as the status is part of the planner's input.
func amend(n *draft.Node) *draft.Status {
	n.Status = new(*n.Status)
	return n.Status
}

// calledSpent reports whether the workload says that a node which is no longer listed was spent.
func (a *assessor) calledSpent(id string) bool {
	spent, e := a.view.Spent, a.group.Saved.Roster[id]
	return spent[id] || e.Name != "" && spent[e.Name] || e.ProviderID != "" && spent[e.ProviderID]
}

// emptyAfter is how long after its closing a node is sure to be empty; 0 if there is no such time.
func (p *pool) emptyAfter() time.Duration {
	if !p.HasDrainer {
		return 0
	}
	return p.view.JobTimeout
}

// outwait is for a lost node that was never seen with its job, and so might yet get it. The node is
// closed, and goes once any job that it got before that must have ended.
func outwait(fleet *draft.Pool, n *draft.Node, jobTimeout time.Duration) {
	n.Leave(why.NotJoined)
	if until := n.Record.ClosedAt.Add(jobTimeout); n.ClosedFor() == "" || fleet.SeenAt.Before(until) {
		n.HoldBack(why.Decision{Reason: why.NotJoined, Until: until, Detail: "the workload has no sign of it: it goes once any job on it must have ended"}, false)
	}
}
