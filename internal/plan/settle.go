package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nodescale/nodescale/internal/moment"
	"github.com/nodescale/nodescale/internal/plan/why"
	"github.com/nodescale/nodescale/internal/state"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/ratelimit"
)

// maxOrderFailures is how often an order may fail, with no progress, before that is a failure of its group.
const maxOrderFailures = 3

// A Result is what came of an action.
type Result struct {
	Action
	Sent     bool // false if it was put off, and no call was made
	EndedAt  time.Time
	Accepted int              // by a Grow, in all
	Err      error            // of a Grow
	Done     []string         // the instances that it worked for
	Failed   map[string]error // and those that it did not
	Spared   []string         // from removal, as work had landed on them
}

// Note records what was done to each instance, for [View.Acted].
func (r *Result) Note(acted map[string]why.Kind) {
	for _, id := range r.Instances {
		if r.Failed[id] != nil {
			acted[id] = why.Fail
		} else if r.Sent {
			acted[id] = r.Kind
		}
	}
}

// Worked returns the part of the action that worked, if any did.
func (r *Result) Worked() []why.Decision {
	d := r.Decision
	d.Instances, d.Count = r.Done, len(r.Done)
	if r.Kind == why.Grow {
		d.Count = min(r.Accepted, r.Request.Count) - r.Before.Accepted
		// The next plan fills the accepted nodes as this one filled its first.
		d.Work = slices.DeleteFunc(slices.Clone(d.Work), func(id string) bool { return r.firstNode[id] >= d.Count })
	}
	if d.Count <= 0 {
		return nil
	}
	return []why.Decision{d}
}

// Settle replaces an intent with what really happened, and returns the decisions to report.
func Settle(policy *Policy, intent *state.State, results []*Result) (s *state.State, events []why.Decision) {
	s = intent.Clone()
	for _, r := range results {
		b := blame{policy.Backoff, s, moment.Later(r.EndedAt, r.Planned)}
		var used int // of its batch limit
		var failures []why.Decision
		if r.Kind == why.Grow {
			used, failures = b.settleOrder(r)
		} else {
			used, failures = b.settleNodes(r)
		}
		events = append(append(events, r.Worked()...), failures...)
		// Its share of the batch moves to when the call ended, which holds the limit at the wire.
		if history := s.Batches[r.Limit]; r.Limit != "" {
			if i := slices.IndexFunc(history, func(e ratelimit.Event) bool { return e.At.Equal(r.EndsBy) && e.Count == r.Count }); i >= 0 {
				history = slices.Delete(history, i, i+1)
			}
			s.Batches[r.Limit] = policy.Pacing[r.Limit].Record(history, used, b.now)
		}
	}
	return s, events
}

func (b blame) settleOrder(r *Result) (used int, failures []why.Decision) {
	g := b.state.Group(r.Group)
	o := g.Order(r.Order)
	switch {
	case o == nil: // its group has moved to another pool, which saw it through
		return r.Count, nil
	case !r.Sent && r.Before.ID != "":
		*o = r.Before
		return 0, nil
	case !r.Sent:
		g.Orders = slices.DeleteFunc(g.Orders, func(o state.Order) bool { return o.ID == r.Order })
		return 0, nil
	}
	err := cmp.Or(r.Err, errors.New("the provider accepted fewer than were ordered, and gave no error"))
	e := provider.Describe(err)
	progress := o.Answer(r.Before, r.Accepted, e.Refused, b.now)
	if progress > 0 {
		g.WaitSince = time.Time{}
	}
	if o.Accepted == o.Count {
		return r.Count, nil
	}

	failure := why.Decision{Kind: why.Fail, Reason: why.CallFailed, Pool: r.Pool, Group: r.Group, Order: o.ID, Count: o.Count - o.Accepted, Class: e.Class, Detail: err.Error()}
	switch {
	case e.UserData:
		failure.Reason, failure.Until = why.UserData, b.waitForUserData(r, e)
		o.Postpone(failure.Until)
	case asksToWait(e):
		failure.Until = b.wait(r.Group, r.Template, err)
		o.Postpone(failure.Until)
	case blamesGroup(e):
		failure.Until = b.backOff(r.Group, r.Template, err)
	case o.Failures+1 < maxOrderFailures:
		failure.Until = b.now.Add(max(e.RetryAfter, time.Duration(o.Failures+1)*retryDelay))
		o.Retry(b.now, failure.Until)
	default:
		failure.Until = b.backOffSlow(r.Group, r.Template, groupFailure(e.Class, fmt.Sprintf("an order failed %d times: %v", maxOrderFailures, err)))
	}
	// A plain "no" costs the cloud little, and must not make the fallback wait. An
	// attempt on a cloud in distress counts in full.
	if e.Refused && (e.UserData || blamesGroup(e) || e.Class == provider.ClassConflict) {
		return min(progress, r.Count), []why.Decision{failure}
	}
	return r.Count, []why.Decision{failure}
}

func (b blame) settleNodes(r *Result) (used int, decisions []why.Decision) {
	g := b.state.Group(r.Group)
	failure := why.Decision{Kind: why.Fail, Reason: why.CallFailed, Pool: r.Pool, Group: r.Group}
	for _, id := range r.Instances {
		if err := r.Failed[id]; err != nil {
			failure.Instances, failure.Count = append(failure.Instances, id), failure.Count+1
			failure.Class, failure.Until, failure.Detail = provider.ClassOf(err), b.retryAt(err), fmt.Sprintf("%s: %v", r.Kind, err)
		}
	}
	g.Update(r.Instances, func(id string, n *state.Node) {
		if r.Kind == why.Remove && n.RemovingAt.Equal(r.Planned) { // it was only the intent's
			n.RemovingAt = time.Time{}
		}
		if err := r.Failed[id]; err != nil {
			n.RetryAt = b.retryAt(err)
			if r.Kind == why.Remove && !provider.Describe(err).Refused {
				n.RemovingAt = b.now
			}
		}
	})
	g.Update(r.Done, func(_ string, n *state.Node) {
		switch r.Kind {
		case why.Close:
			n.ClosedFor = string(r.Reason)
		case why.Reopen:
			n.ClosedAt = time.Time{}
		case why.Withdraw, why.Remove:
			*n = state.Node{Order: n.Order, RemovedAt: b.now}
		default:
		}
	})
	if len(r.Spared) > 0 {
		decisions = append(decisions, why.Decision{
			Kind: why.Keep, Reason: why.Busy, Pool: r.Pool, Group: r.Group, Instances: r.Spared, Count: len(r.Spared),
			Detail: "a last look before its removal showed that it is in use",
		})
	}
	if failure.Count > 0 {
		decisions = append(decisions, failure)
	}
	if r.Kind == why.Withdraw && r.Sent { // it asked after each, also those that it left alone
		return r.Count, decisions
	}
	return len(r.Done) + failure.Count, decisions
}

// retryAt is when to try again a call for a node that failed with err.
func (b blame) retryAt(err error) time.Time {
	e := provider.Describe(err)
	wait := max(e.RetryAfter, retryDelay)
	if e.Class.Misconfigured() {
		wait = max(wait, time.Minute)
	}
	return b.now.Add(wait)
}
