package plan

import (
	"cmp"
	"time"

	"github.com/nodescale/nodescale/internal/moment"
	"github.com/nodescale/nodescale/internal/plan/draft"
	"github.com/nodescale/nodescale/internal/plan/why"
	"github.com/nodescale/nodescale/internal/state"
	"github.com/nodescale/nodescale/provider"
)

// This file has the changes in the life of a node that the cloud has listed. A life is not saved:
// each plan works it out from the cloud's word, the workload's, and the timers in the node's record.

// judge returns the life of a listed node, and moves its timers on.
func (a *assessor) judge(n *draft.Node) draft.Life {
	r, cloud, blind := n.Edit(), n.Instance.State, a.fleet.Blind
	if !r.RetryAt.IsZero() && !r.RetryAt.After(a.fleet.Now) {
		r.RetryAt = time.Time{}
	}
	down := cloud == provider.StateFailed || cloud == provider.StateStopped
	switch {
	case n.Status.Spent:
		r.Ending = true
	case down || cloud == provider.StateDeleting || !n.InterruptAt().IsZero():
		a.noteEnd(r)
	case n.Status.Joined:
		r.Ending = false
	}
	if a.isRemoved(n) {
		return draft.Deleting
	}
	if n.Status.Closed && a.policy.HasDrainer && n.Acted != why.Reopen {
		r.ClosedAt = cmp.Or(r.ClosedAt, a.fleet.SeenAt)
	}

	// The workload's word is fresher than a listing that still says "pending". A spent
	// node has joined, even if no pass saw it do so.
	present := n.Status.Joined || n.Busy()
	switch {
	case cloud == provider.StateUnknown && (present || n.Status.Spent):
		return draft.Unknown
	case present && !down, n.Status.Spent && !n.Busy():
		a.noteJoined(r)
		return draft.Ready
	case down && (n.Busy() || blind && !n.IsNew()):
		return draft.Doubtful
	case blind && !n.IsNew():
		return draft.Unknown
	case cloud == provider.StateFailed:
		return draft.Failed
	default:
		return a.judgeAbsent(n)
	}
}

// isRemoved reports whether the node is being deleted. A cloud may list it as running for
// minutes after a removal. If it counted as healthy then, another would be removed in its place.
func (a *assessor) isRemoved(n *draft.Node) bool {
	r, seenAt, showsWithin := n.Edit(), a.fleet.SeenAt, max(a.policy.Provision, a.listingLag)
	if !r.RemovingAt.IsZero() && seenAt.Sub(r.RemovingAt) >= showsWithin {
		r.RemovingAt = time.Time{}
	}
	if r.ByOthers { // a managed group may be making it anew
		showsWithin = a.listingLag
	}
	if n.Instance.State == provider.StateDeleting || !r.RemovedAt.IsZero() && seenAt.Sub(r.RemovedAt) < showsWithin {
		if n.IsNew() && !r.Blamed && !n.Status.Spent {
			a.vanished++
		}
		*r = state.Node{Order: r.Order, RemovedAt: cmp.Or(r.RemovedAt, seenAt), ByOthers: !r.RemovedByUs() && r.RemovingAt.IsZero()}
		return true
	}
	if r.RemovedByUs() {
		r.RemovingAt, a.survivors = seenAt, append(a.survivors, n.ID)
	}
	r.RemovedAt, r.ByOthers = time.Time{}, false
	return false
}

func (a *assessor) noteJoined(r *state.Node) {
	if !r.Ordered.IsZero() { // for the first time
		a.proven, r.IdleSince, r.IdleBefore = moment.Later(a.proven, r.Ordered), time.Time{}, 0
		a.joined++
		if o := a.group.Saved.Order(r.Order); o != nil {
			o.Joined++
		}
		if r.For != "" {
			a.took, a.cameLate = max(a.took, a.fleet.SeenAt.Sub(r.Ordered)), a.cameLate || r.Overdue
		}
	}
	r.Ordered, r.For, r.Overdue = time.Time{}, "", false
	r.AbsentSince, r.Up, r.Blamed, r.Unproven = time.Time{}, false, false, false
}

// noteEnd is for a node that is gone, going or down. It counts once as lost, if it was working and was meant to stay.
func (a *assessor) noteEnd(r *state.Node) {
	if !r.Ending && !r.Unproven && cmp.Or(r.Ordered, r.ClosedAt, r.RemovingAt, r.RemovedAt).IsZero() {
		r.Ending = true
		a.lost++
	}
}

// judgeAbsent is for a node that has neither joined nor failed.
func (a *assessor) judgeAbsent(n *draft.Node) draft.Life {
	r, cloud := n.Edit(), n.Instance.State
	up := cloud == provider.StateRunning || cloud == provider.StateStopped
	if r.AbsentSince.IsZero() || up && !r.Up {
		r.AbsentSince, r.Up, r.Blamed = a.fleet.SeenAt, up, false
	}
	switch inTime := a.inTime(*r); {
	case cloud == provider.StateStopped && (inTime || a.fleet.Blind):
		return draft.Stopped
	case inTime && (n.IsNew() || cloud == provider.StatePending):
		return draft.Booting
	case inTime:
		return draft.Missing
	case cloud == provider.StateUnknown:
		return draft.Doubtful
	case a.fleet.Blind && up:
		return draft.Unknown
	case !up:
		return draft.Late
	case n.IsNew():
		return draft.NeverJoined
	default:
		return draft.Lost
	}
}

// judgeUnseen is for a node whose group cannot be listed.
func (a *assessor) judgeUnseen(n *draft.Node, groupIsGone bool) draft.Life {
	switch {
	case !n.Record.RemovedAt.IsZero():
		return draft.Deleting
	case n.Record.Blamed, groupIsGone:
		return draft.Doubtful
	case n.IsNew() && a.inTime(*n.Record):
		return draft.Booting
	default:
		return draft.Unknown
	}
}

// inTime reports whether an absent node is still within its timeout.
func (a *assessor) inTime(r state.Node) bool {
	a.fleet.WakeAt(a.policy.deadline(r))
	return a.fleet.SeenAt.Before(a.policy.deadline(r))
}

// deadline is by when an absent node must be in the workload.
func (t Timeouts) deadline(r state.Node) time.Time {
	if r.Up {
		return r.AbsentSince.Add(t.Join)
	}
	return r.AbsentSince.Add(t.Provision)
}
