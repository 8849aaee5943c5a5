package plan

import (
	"cmp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/nodescale/nodescale/internal/plan/why"
	"github.com/nodescale/nodescale/internal/state"
	"github.com/nodescale/nodescale/provider"
)

// intend plans one action against the limit "three": the order "o" for two nodes, or a step for a1.
func (s *scene) intend(kind why.Kind) (Action, *state.State) {
	a := Action{Decision: why.Decision{Kind: kind, Reason: why.Idle, Group: "a", Count: 1, Instances: []string{"a1"}}, Planned: now(), EndsBy: now().Add(time.Minute)}
	if kind == why.Grow || kind == why.Remove || kind == why.Withdraw {
		a.Limit = "three"
	}
	if kind == why.Grow {
		a.Decision, a.Request = why.Decision{Kind: kind, Reason: why.Minimum, Group: "a", Count: 2, Order: "o"}, provider.Order{ID: "o", Count: 2}
		if o := s.state.Groups["a"].Order("o"); o != nil {
			a.Before = *o
		}
	}
	before := s.state.Clone()
	intent := Intend(s.policy, Plan{At: now(), State: s.state, Actions: []Action{a}})
	assert.True(s.t, before.Equal(s.state), "Intend changed its input")
	return a, intent
}

func tellSaved(s *state.State) []string {
	record := fields(*cmp.Or(s.Groups["a"].Nodes.Get("a1"), &state.Node{}), "ClosedAt", "ClosedFor", "Drained", "RemovingAt", "RemovedAt", "RetryAt")
	return slices.Concat([]string{record}, tellOrders(s.Groups["a"]), tellBackoff(s), tellBatch(s))
}

func TestIntendAssumesTheWorst(t *testing.T) {
	for _, c := range []struct {
		kind why.Kind
		row
	}{
		{why.Grow, row{"an order was placed and its answer lost", "a", "Open 0/2; used 2 at 1m"}},
		{why.Grow, row{"a repeat is the same order", "a: order Count=2 Accepted=1 RepeatAt=0s", "Open 1/2; used 2 at 1m"}},
		{why.Close, row{"a node may be closed", "a: Ready", "ClosedAt=0s"}},
		{why.Close, row{"closing again keeps the first time", "a: Ready ClosedAt=-5m", "ClosedAt=-5m"}},
		{why.Drain, row{"a node may be drained", "a: Ready closed=idle", "ClosedAt=-1m ClosedFor=idle Drained"}},
		{why.Reopen, row{"a node may be open or closed", "a: Ready closed=idle Drained", "ClosedAt=-1m"}},
		{why.Remove, row{"a node may be removed", "a: Ready", "RemovingAt=0s; used 1 at 1m"}},
		{why.Withdraw, row{"no repeat may replace a member that goes", "a: Late Order=o, order Count=2 UnsureSince=-1m RepeatAt=5s", "Unsure 0/2; used 1 at 1m"}},
	} {
		check(t, func(s *scene) []string { _, intent := s.intend(c.kind); return tellSaved(intent) }, []row{c.row})
	}
}

// settle ends the action's call after a second. The answer sets fields of the result, and for a node is
// "done", "spared" or its error.
func (s *scene) settle(kind why.Kind, answer string) []string {
	a, intent := s.intend(kind)
	r := &Result{Action: a, Sent: true, EndedAt: now().Add(time.Second)}
	for word := range strings.FieldsSeq(answer) {
		switch word {
		case "done":
			r.Done = a.Instances
		case "spared":
			r.Spared = a.Instances
		default:
			s.set(word, r)
		}
	}
	if kind != why.Grow && r.Err != nil {
		r.Failed, r.Err = map[string]error{"a1": r.Err}, nil
	}
	before := intent.Clone()
	settled, events := Settle(s.policy, intent, []*Result{r})
	assert.True(s.t, before.Equal(intent), "Settle changed its input")
	return append(tell(events...), tellSaved(settled)...)
}

// An error with a ! is a refusal, and any other has an unknown outcome.
func TestSettle(t *testing.T) {
	const unsure = "a: order Count=2 UnsureSince=-1m RepeatAt=0s"
	for _, c := range []struct {
		kind   why.Kind
		answer string
		row
	}{
		{why.Grow, "Accepted=2", row{"a full order is final, and counts from the end of its call", "a", "grow a x2 minimum; Final 2/2; used 2 at 1s"}},
		{why.Grow, "Sent=false", row{"an order that was not sent is taken back", "a", ""}},
		{why.Grow, "Sent=false", row{"a repeat that was not sent stays open", unsure, "Open 0/2"}},
		{why.Grow, "Err=capacity!", row{"a stockout backs off, and uses none of the limit", "a", "fail a x2 call_failed until 2m1s; Final 0/2; avoid a until 2m1s"}},
		{why.Grow, "Accepted=1 Err=quota!", row{"a part that was accepted counts", "a", "grow a x1 minimum; fail a x1 call_failed until 2m1s; Final 1/2; avoid a until 2m1s; used 1 at 1s"}},
		{why.Grow, "Err=capacity!", row{"a refusal says nothing of an earlier attempt", unsure, "fail a x2 call_failed until 2m1s; Unsure 0/2; avoid a until 2m1s"}},
		{why.Grow, "Err=auth!", row{"a misconfigured group is avoided for an hour", "a", "fail a x2 call_failed until 1h1s; Final 0/2; avoid a until 1h1s"}},
		{why.Grow, "Err=rate_limited!", row{"throttling means a wait, and counts in full", "a", "fail a x2 call_failed until 6s; Final 0/2; used 2 at 1s"}},
		{why.Grow, "Err=user_data!", row{"no user data means a wait, and uses none of the limit", "a", "fail a x2 user_data until 11s; Final 0/2"}},
		{why.Grow, "Err=user_data!", row{"no user data is never the third failure", unsure + " Failures=2", "fail a x2 user_data until 11s; Open 0/2"}},
		{why.Grow, "Err=transient", row{"an unknown outcome is repeated", "a", "fail a x2 call_failed until 6s; Open 0/2; used 2 at 1s"}},
		{why.Grow, "Accepted=1", row{"a short order with no error is repeated", "a", "grow a x1 minimum; fail a x1 call_failed until 6s; Open 1/2; used 2 at 1s"}},
		{why.Grow, "Err=transient", row{"the third failure backs the group off", unsure + " Failures=2", "fail a x2 call_failed until 2m1s; Unsure 0/2; avoid a until 2m1s; used 2 at 1s"}},
		{why.Close, "done", row{"a closed node has its reason", "a: Ready", "close a1 idle; ClosedAt=0s ClosedFor=idle"}},
		{why.Close, "Err=transient", row{"a failed close may have worked", "a: Ready", "fail a1 call_failed until 6s; ClosedAt=0s RetryAt=6s"}},
		{why.Reopen, "done", row{"a reopened node is open", "a: Ready closed=idle", "reopen a1 idle"}},
		{why.Remove, "done", row{"a removed node keeps only that", "a: Ready closed=idle", "remove a1 idle; RemovedAt=1s; used 1 at 1s"}},
		{why.Remove, "Err=transient", row{"a removal with no answer may have worked", "a: Ready", "fail a1 call_failed until 6s; RemovingAt=1s RetryAt=6s; used 1 at 1s"}},
		{why.Remove, "Err=auth!", row{"a refused removal has not worked", "a: Ready", "fail a1 call_failed until 1m1s; RetryAt=1m1s; used 1 at 1s"}},
		{why.Remove, "Sent=false", row{"an earlier removal stays in doubt", "a: Ready RemovingAt=-1m", "RemovingAt=-1m"}},
		{why.Remove, "spared", row{"a spared node is kept", "a: Ready", "keep a1 busy"}},
		{why.Withdraw, "", row{"a withdrawal counts also if it left the node alone", "a: Late", "used 1 at 1s"}},
	} {
		check(t, func(s *scene) []string { return s.settle(c.kind, c.answer) }, []row{c.row})
	}
}
