package scaler

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/nodescale/nodescale/internal/plan"
)

// The loop plans in one goroutine, and does all else for a pool in an errand: a look at its groups
// and its workload, or a round of its actions. A pool has one errand at a time.
//
// As a rule all errands end together, and the pools are planned together. A pool whose errand is slow
// falls behind. The others are planned without it, and the pass ends without it once they are
// due again. A later pass then takes up its result.
//
// All times in this file are on the monotonic clock.

const (
	// slowMemory is how long a pool is known as slow after an errand that was.
	slowMemory = time.Hour
	// maxWasted results in a row may be of no use. After that a pass waits for the pool, or
	// a caller who updates the policy each time would never see it served.
	maxWasted = 2
)

// A track is a pool's progress from pass to pass.
type track struct {
	errand *errand // nil if none is out
	look   *look   // the latest; nil if there is none that fits the pool
	// usable says that the pool may still be planned on the look.
	usable bool
	// spare is the look before the latest, whose memory the next may use; nil if there is none.
	spare *look

	lookTook, roundTook time.Duration // the last time
	slowSince, slowAt   time.Time     // when the first and the last slow errand began
	// hadIDs says that it has had requests with IDs, and hadNone that it had none when another pool did.
	hadIDs, hadNone bool
	wasted          int

	// telling is no errand, as the pool is planned while it is out.
	telling     *telling // nil if none is out
	tellingTook time.Duration
}

type errand struct {
	pass     *pass // that began it
	began    time.Time
	expected time.Time // when it ends, if it takes as long as the last of its kind
	ctx      context.Context
	cancel   context.CancelFunc
	round    *round // nil for a look
	// superseded says that the state it was begun on has been replaced.
	superseded bool

	ended     atomic.Bool // it guards the fields below
	endedAt   time.Time
	cancelled bool
	look      *look
}

// slowBefore reports whether the pool was known to be slow before the given time.
func (t *track) slowBefore(at time.Time) bool {
	return !t.slowSince.IsZero() && t.slowSince.Before(at) && at.Sub(t.slowAt) < slowMemory
}

func (t *track) noteSlow(at time.Time) {
	if !t.slowBefore(at) {
		t.slowSince = at
	}
	t.slowAt = at
}

// mayShare reports whether the pool may have waiting work in common with another.
func (t *track) mayShare() bool { return t.hadIDs || !t.hadNone }

// begin makes an errand for the pool. That of a slow pool has the pass's deadline, but
// outlasts its context, which a caller may cancel as soon as the pass is over.
func (p *pass) begin(ctx context.Context, t *track, took time.Duration) *errand {
	now := time.Now()
	e := &errand{pass: p, began: now, expected: now.Add(took)}
	deadline, limited := ctx.Deadline()
	if t.slowBefore(e.began.Add(1)) {
		ctx = context.WithoutCancel(ctx)
	}
	switch {
	case p.world != nil: // it is over before the pass goes on
		e.ctx, e.cancel = ctx, func() {}
	case limited:
		e.ctx, e.cancel = context.WithDeadline(ctx, deadline)
	default:
		e.ctx, e.cancel = context.WithCancel(ctx)
	}
	t.errand = e
	return e
}

func (s *Scaler) end(e *errand) {
	e.endedAt, e.cancelled = time.Now(), isCancelled(e.ctx)
	e.cancel()
	e.ended.Store(true)
	nudge(s.errandEnded)
}

// sendLooks starts a look at each pool that has neither a usable one nor an errand.
func (p *pass) sendLooks(ctx context.Context) {
	for _, pl := range p.policy.pools {
		if t := p.tracks[pl.Name]; t.errand == nil && !t.usable && ctx.Err() == nil {
			lookAt := p.prepareLook(pl, t)
			e := p.begin(ctx, t, t.lookTook)
			start(ctx, func() {
				defer p.end(e)
				e.look = lookAt(e.ctx)
			})
		}
	}
}

// sendRounds starts the actions. Accounts run side by side, each with its calls in one lane.
func (p *pass) sendRounds(ctx context.Context, actions []plan.Action) {
	byPool := map[string][]result{}
	for _, a := range actions {
		byPool[a.Pool] = append(byPool[a.Pool], result{Result: plan.Result{Action: a}})
	}
	tasks := make(map[string][]task, len(byPool))
	for name, results := range byPool {
		t := p.tracks[name]
		l := t.look
		r := &round{
			scaler: p.Scaler, policy: p.policy, planned: p.last.At, plannedAt: p.plannedAt, results: results,
			looking: make(chan struct{}, 1), pool: l.pool, fleet: l.fleet, demand: l.demand, answered: l.Answered, answeredAt: l.answeredAt,
		}
		e := p.begin(ctx, t, t.roundTook)
		e.round = r
		r.pending.Add(len(results))
		for i := range results {
			tasks[name] = append(tasks[name], task{e.ctx, r, &results[i]})
		}
	}
	lanes := map[account][]task{}
	for _, a := range actions {
		t := tasks[a.Pool][0]
		tasks[a.Pool], lanes[t.account()] = tasks[a.Pool][1:], append(lanes[t.account()], t)
	}
	for _, queue := range lanes {
		// A group that has held up its lane goes last, or it could keep the others out for ever.
		slices.SortStableFunc(queue, func(a, b task) int { return p.heldUp[a.Group].Compare(p.heldUp[b.Group]) })
		start(ctx, func() { runLane(queue, p.policy.CallTimeout/10) })
	}
	for name := range byPool {
		e := p.tracks[name].errand
		start(ctx, func() {
			defer p.end(e)
			e.round.pending.Wait()
		})
	}
}

func nudge(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
