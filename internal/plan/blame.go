package plan

import (
	"cmp"
	"fmt"
	"time"

	"github.com/nodescale/nodescale/expander"
	"github.com/nodescale/nodescale/internal/plan/draft"
	"github.com/nodescale/nodescale/internal/plan/why"
	"github.com/nodescale/nodescale/internal/state"
	"github.com/nodescale/nodescale/provider"
)

const (
	// maxStrikes against single machines make a failure of their group. A failed boot is one
	// strike. A machine that came up and never joined wastes more time, and is slowStrikes.
	maxStrikes  = 3
	slowStrikes = 2
	// retryDelay is the wait after a failed call, unless the cloud names a longer one.
	retryDelay = 5 * time.Second
)

// Blame books failures into a state, whether they came as the answer to a call or showed up later in a listing.
type blame struct {
	policy expander.BackoffPolicy
	state  *state.State
	now    time.Time
}

// asksToWait reports whether the remedy for the error is patience, and not another group.
func asksToWait(e provider.Error) bool {
	return e.Class == provider.ClassRateLimited || e.Class == provider.ClassConflict
}

// blamesGroup reports whether one such failure is enough to avoid the group.
func blamesGroup(e provider.Error) bool {
	lasting := e.Class == provider.ClassCapacity || e.Class == provider.ClassQuota || e.Class.Misconfigured()
	return lasting && e.Scope != provider.ScopeInstance
}

func groupFailure(class provider.Class, message string) error {
	if asksToWait(provider.Error{Class: class}) {
		class = provider.ClassTransient // which backoff does not ignore
	}
	return &provider.Error{Class: class, Message: message}
}

// backOff avoids the group and all that err covers, and says until when.
func (b blame) backOff(group string, t provider.Template, err error) time.Time {
	b.state.Backoff = b.state.Backoff.Fail(b.policy, group, t, err, b.now)
	f, _ := b.state.Backoff.Blocked(group, t, b.now)
	if f.Group == group && (f.Scope != provider.ScopeGroup || f.Limit != "") {
		saved := b.state.Group(group)
		saved.BarredOthers = b.now
		if f.Count > 1 && f.Scope > provider.ScopeTypeLocation { // the others' turn may pass while no node is wanted
			saved.Tried = b.now
		}
	}
	return f.Until
}

// backOffSlow is for a failure that took time. That can outlast a backoff, so untried groups then come first.
func (b blame) backOffSlow(group string, t provider.Template, err error) time.Time {
	saved := b.state.Group(group)
	saved.Tried = b.now
	suspect(saved, b.now, provider.Describe(err).Message)
	return b.backOff(group, t, err)
}

// backOffFor is backOffSlow for the failure of a node, which dates the group's trouble.
func (b blame) backOffFor(n *draft.Node, err error) time.Time {
	suspect(n.Group.Saved, cmp.Or(n.Record.Ordered, b.now), provider.Describe(err).Message)
	return b.backOffSlow(n.Group.Name, n.Group.Template, err)
}

// wait holds orders to the group and all that err covers, and says until when.
func (b blame) wait(group string, t provider.Template, err error) time.Time {
	saved := b.state.Group(group)
	wasForUserData := lacksUserData(saved)
	saved.Wait = new(expander.NewFailure(group, t, err))
	if lacksUserData(saved) != wasForUserData {
		saved.WaitSince = time.Time{}
	}
	if saved.Wait.Scope == provider.ScopeInstance {
		saved.Wait.Scope = provider.ScopeGroup
	}
	saved.Wait.Until = b.now.Add(cmp.Or(max(provider.Describe(err).RetryAfter, 0), retryDelay))
	saved.WaitSince = cmp.Or(saved.WaitSince, b.now)
	return saved.Wait.Until
}

// bookFailures books what the look has shown for and against each group, each failure once.
func bookFailures(fleet *draft.Pool, found []evidence, t Timeouts, b blame) {
	for i, g := range fleet.Groups() {
		e := found[i]
		if e.joined > 0 {
			b.forgetDisprovedFailures(fleet, g, e.proven)
		}
		if class := provider.ClassOf(e.templateErr); class.Misconfigured() {
			if _, blocked := b.state.Backoff.Blocked(g.Name, g.Template, b.now); !blocked {
				until := b.backOff(g.Name, g.Template, groupFailure(class, provider.Describe(e.templateErr).Message))
				fleet.Fail(g.Name, "", why.Decision{Reason: why.CallFailed, Class: class, Until: until, Detail: "reading its template: " + e.templateErr.Error()})
			}
		}
		b.endLongWait(fleet, g, t.Provision)
		b.endLongOrder(fleet, g, t.Provision)
		b.countStrikes(fleet, g, e, t)
	}
}

// forgetDisprovedFailures is for a group that has delivered a node, ordered at the given time.
func (b blame) forgetDisprovedFailures(fleet *draft.Pool, g *draft.Group, ordered time.Time) {
	b.state.Backoff = b.state.Backoff.Succeed(g.Name, g.Template, ordered)
	for _, other := range fleet.Groups() {
		if !other.Saved.Tried.After(ordered) {
			other.Saved.Tried = time.Time{}
		}
	}
}

// endLongWait makes a failure of a wait that outlasts the timeout.
func (b blame) endLongWait(fleet *draft.Pool, g *draft.Group, timeout time.Duration) {
	w, deadline := g.Saved.Wait, g.Saved.WaitSince.Add(timeout)
	if w == nil || lacksUserData(g.Saved) || g.Saved.WaitSince.IsZero() || w.Until.Before(deadline) {
		return
	}
	if fleet.WakeAt(deadline); b.now.Before(deadline) {
		return
	}
	detail := fmt.Sprintf("told to wait for over %v: %s", timeout, w.Message)
	until := b.backOffSlow(g.Name, g.Template, &provider.Error{Class: provider.ClassTransient, Scope: w.Scope, Message: detail, RetryAfter: w.Until.Sub(b.now)})
	g.Saved.WaitSince = time.Time{}
	fleet.Fail(g.Name, "", why.Decision{Reason: why.Late, Class: w.Class, Until: until, Detail: detail})
}

// endLongOrder makes a failure of an order that keeps failing. Under a tight batch limit, it can
// run out of time before it runs out of attempts. The backoff then makes it lapse.
func (b blame) endLongOrder(fleet *draft.Pool, g *draft.Group, timeout time.Duration) {
	for _, o := range g.Saved.Orders {
		if o.Stage() == state.Open && o.Failures > 0 && b.now.Sub(o.Placed) >= timeout {
			detail := fmt.Sprintf("an order was not accepted within %v", timeout)
			until := b.backOffSlow(g.Name, g.Template, groupFailure(provider.ClassTransient, detail))
			fleet.Fail(g.Name, "", why.Decision{Reason: why.Late, Order: o.ID, Until: until, Detail: detail})
		}
	}
}

// countStrikes books the failures of single machines, and backs the group off if they keep coming.
func (b blame) countStrikes(fleet *draft.Pool, g *draft.Group, e evidence, t Timeouts) {
	strikes := slowStrikes * e.vanished
	if e.vanished > 0 {
		g.Saved.Tried = b.now
		fleet.Fail(g.Name, "", why.Decision{Reason: why.Vanished, Count: e.vanished, Detail: "gone before joining, and not by our doing"})
	}
	for _, id := range e.survivors {
		fleet.Fail(g.Name, id, why.Decision{Reason: why.Stuck, Detail: "the cloud still lists it long after its removal, so it is removed again once it is empty"})
	}
	for _, n := range g.Unusual() {
		if n.Life == draft.Ready || n.Record.Blamed {
			continue
		}
		if d, more := b.blameNode(n, t); d.Reason != "" {
			n.Edit().Blamed, strikes = true, strikes+more
			fleet.Fail(g.Name, n.ID, d)
		}
	}
	g.Saved.Strikes += strikes
	if e.joined > 0 {
		g.Saved.Strikes = 0
	}
	// A few failures in a large batch say little while the rest may still come up.
	if s := g.Saved.Strikes; strikes > 0 && s >= maxStrikes && s > g.Count(func(n *draft.Node) bool { return n.IsBooting() && n.ID != "" }) {
		const detail = "its machines keep failing"
		until := b.backOffSlow(g.Name, g.Template, groupFailure(provider.ClassTransient, detail))
		fleet.Fail(g.Name, "", why.Decision{Reason: why.Backoff, Class: provider.ClassTransient, Until: until, Detail: detail})
	}
}

// blameNode books the node's failure, if it has failed, and returns it with the strikes against its group.
func (b blame) blameNode(n *draft.Node, t Timeouts) (d why.Decision, strikes int) {
	g, undelivered := n.Group, n.IsNew() && !n.Busy()
	switch {
	case n.Life == draft.Late, n.Life == draft.Doubtful && undelivered:
		d = why.Decision{Reason: why.Late, Detail: n.Noted(fmt.Sprintf("not delivered within %v", t.Provision))}
		d.Until = b.backOffFor(n, groupFailure(provider.ClassUnknown, d.Detail))
	case n.Life == draft.NeverJoined:
		d, strikes, g.Saved.Tried = why.Decision{Reason: why.NotJoined, Detail: fmt.Sprintf("did not join within %v", t.Join)}, slowStrikes, b.now
	case n.Life == draft.Stopped && undelivered:
		d, strikes, g.Saved.Tried = why.Decision{Reason: why.Stopped, Detail: "it was stopped before it joined"}, slowStrikes, b.now
	case n.Life == draft.Failed:
		err := n.Instance.Err
		e := provider.Describe(err)
		d = why.Decision{Reason: why.Failed, Class: e.Class}
		if err != nil {
			d.Detail = err.Error()
		}
		switch {
		case blamesGroup(e):
			d.Until = b.backOffFor(n, err)
		case n.IsNew() && asksToWait(e):
			d.Until, strikes = b.wait(g.Name, g.Template, err), 1
		case n.IsNew():
			strikes = 1
		}
	}
	return d, strikes
}
