package scaler

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nodescale/nodescale/internal/moment"
	"github.com/nodescale/nodescale/internal/plan"
	"github.com/nodescale/nodescale/internal/plan/why"
	"github.com/nodescale/nodescale/provider"
)

// A result is the planner's, with what the loop learns from it.
type result struct {
	plan.Result
	timedOut bool
}

// A round is one pool's share of a plan's actions, while they are carried out.
type round struct {
	scaler  *Scaler
	policy  *policy
	planned time.Time
	// plannedAt is planned on the monotonic clock.
	plannedAt time.Time
	results   []result
	pending   sync.WaitGroup // of the results
	halted    atomic.Bool    // its plan no longer holds, so no further call begins

	pool  *pool
	fleet Fleet
	// looking guards the workload's latest answer, and its time on both clocks.
	// It is no mutex, as to wait for one would stop the virtual time of a test.
	looking              chan struct{}
	demand               Demand
	answered, answeredAt time.Time
}

func (r *round) now() time.Time { return moment.Later(r.scaler.now(), r.planned) }

// age goes by the monotonic clock too, so that a jump back cannot hide a delay.
func (r *round) age(t, monotonic time.Time) time.Duration {
	return max(r.now().Sub(t), time.Since(monotonic))
}

// over reports whether it is too late for a call to begin. The saved intent holds only for those that begin in good time.
func (r *round) over(ctx context.Context) bool {
	return ctx.Err() != nil || r.halted.Load() || r.age(r.planned, r.plannedAt) > r.policy.CallTimeout
}

// carryOut makes the calls for one action.
func (r *round) carryOut(ctx context.Context, res *result) {
	if r.over(ctx) {
		return
	}
	began, g, request := time.Now(), r.policy.groups[res.Group], res.Request
	switch to := (callee{string(res.Kind), res.Group}); {
	case res.Kind == why.Grow:
		res.Accepted, res.Err = call(ctx, &r.scaler.caller, r.policy.CallTimeout, to, func(ctx context.Context) (int, error) { return g.Grow(ctx, request) })
	case res.Kind == why.Withdraw:
		r.withdraw(ctx, res)
	case res.Kind == why.Remove && res.Exposed:
		r.removeExposed(ctx, res)
	case res.Kind == why.Remove:
		res.sort(res.Instances, r.remove(ctx, res.Group, res.Instances))
	default:
		res.sort(res.Instances, r.tell(ctx, res.Action))
	}
	res.Sent, res.EndedAt, res.timedOut = true, r.now(), time.Since(began) >= r.policy.CallTimeout
}

func (r *round) withdraw(ctx context.Context, res *result) {
	g, _ := r.policy.groups[res.Group].(provider.Withdrawer)
	ids := slices.Clone(res.Instances)
	withdrawn, err := call(ctx, &r.scaler.caller, r.policy.CallTimeout, callee{string(Withdraw), res.Group}, func(ctx context.Context) ([]string, error) {
		return g.Withdraw(ctx, ids...)
	})
	res.sort(res.Instances, err)
	gone := make(map[string]bool, len(withdrawn))
	for _, id := range withdrawn {
		gone[id] = true
	}
	res.Done = slices.DeleteFunc(res.Done, func(id string) bool { return !gone[id] })
}

func (r *round) remove(ctx context.Context, group string, ids []string) error {
	ids = slices.Clone(ids)
	_, err := call(ctx, &r.scaler.caller, r.policy.CallTimeout, callee{string(Remove), group}, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, r.policy.groups[group].Remove(ctx, ids...)
	})
	return err
}

// tell closes, drains or reopens the nodes.
func (r *round) tell(ctx context.Context, a plan.Action) error {
	d := r.pool.drainer
	if d == nil {
		return nil
	}
	method := map[Kind]func(context.Context, Node) error{Close: d.Close, Drain: d.Drain, Reopen: d.Reopen}[Kind(a.Kind)]
	failed, err := call(ctx, &r.scaler.caller, r.policy.CallTimeout, callee{"drainer", r.pool.Name}, func(ctx context.Context) (map[string]error, error) {
		failed := map[string]error{}
		for _, n := range a.Nodes {
			if failed[n.ID] = ctx.Err(); failed[n.ID] == nil {
				failed[n.ID] = protect(func() error { return method(ctx, Node{Instance: *n, Group: a.Group}) })
			}
		}
		return failed, nil
	})
	if err != nil {
		return err
	}
	return &provider.RemoveError{Failed: failed}
}

// sort divides the instances into done and failed.
func (r *result) sort(ids []string, err error) {
	var partial *provider.RemoveError
	errors.As(err, &partial)
	if r.Failed == nil {
		r.Failed = map[string]error{}
	}
	for _, id := range ids {
		cause := err
		if partial != nil {
			cause = partial.Failed[id]
		}
		if cause != nil {
			r.Failed[id] = cause
		} else {
			r.Done = append(r.Done, id)
		}
	}
}
