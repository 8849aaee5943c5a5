package scaler

import (
	"context"
	"errors"
	"time"

	"github.com/nodescale/nodescale/internal/moment"
)

// This file says how long a pass waits for errands. All its times are on the monotonic clock.

// together is the least wait for an errand. Those that end at one instant, as on one deadline, are then
// always taken up at once, whichever goroutine runs first.
const together = 500 * time.Microsecond

// await waits until there are errands to take up, and reports whether there are. If there are
// none, those that are still out are left to a later pass.
func (p *pass) await(ctx context.Context) bool {
	var firstEnd time.Time
	if p.last.State == nil && p.anyServed() { // an earlier pass's errand has been taken up
		firstEnd = time.Now()
	}
	done, wake := ctx.Done(), p.wake
	if !p.running.Load() {
		wake = nil // only Run takes a wake-up, so one may have lain there for days
	}
	for {
		out, anyEnded, sharedWork := p.survey()
		if anyEnded && firstEnd.IsZero() {
			firstEnd = time.Now()
		}
		var until time.Time
		for _, t := range out {
			until = moment.Later(until, p.waitFor(ctx, t, firstEnd, sharedWork))
		}
		if !time.Now().Before(until) {
			return anyEnded
		}
		select {
		case <-p.errandEnded:
		case <-time.After(time.Until(until)):
		case <-wake:
			wake, p.woken = nil, true
		case <-done:
			done = nil
			for _, t := range out {
				if isCancelled(ctx) { // at a deadline, this pass's errands end by themselves
					t.errand.cancel()
				}
			}
		}
	}
}

// survey returns the pools whose errands are still out. It says whether any other has ended, and
// whether that has found requests which other pools may have too.
func (p *pass) survey() (out []*track, anyEnded, sharedWork bool) {
	for _, t := range p.tracks {
		switch e := t.errand; {
		case e == nil:
		case e.ended.Load():
			anyEnded, sharedWork = true, sharedWork || e.look != nil && e.look.hasIDs()
		default:
			out = append(out, t)
		}
	}
	return out, anyEnded, sharedWork
}

func isCancelled(ctx context.Context) bool { return errors.Is(ctx.Err(), context.Canceled) }

// waitFor says until when to wait for the pool's errand. FirstEnd is when another ended, if one has.
func (p *pass) waitFor(ctx context.Context, t *track, firstEnd time.Time, sharedWork bool) time.Time {
	// Every call has a deadline, so to wait for ever is to wait for the errand.
	e := t.errand
	ours, forever := e.pass == p, time.Now().Add(time.Hour)
	switch {
	case isCancelled(ctx), ctx.Err() != nil && ours:
		return forever
	case ctx.Err() != nil:
		return time.Time{}
	case !firstEnd.IsZero():
		return moment.Later(firstEnd.Add(together), p.holdPlan(t, firstEnd, sharedWork))
	case !p.anyServed(), p.calledLate, t.wasted >= maxWasted:
		return forever
	default:
		return moment.Later(e.began.Add(together), p.holdPass(t))
	}
}

// holdPlan says until when pools that could be planned wait for this one.
func (p *pass) holdPlan(t *track, firstEnd time.Time, sharedWork bool) time.Time {
	e, patience, longest := t.errand, p.policy.patience(), p.policy.CallTimeout/2
	switch {
	case sharedWork && t.mayShare() && e.round == nil && e.expected.Sub(e.began) < longest:
		return e.began.Add(longest) // it may have room for work that another pool would buy nodes for
	case e.pass == p && !e.expected.After(firstEnd.Add(patience)):
		return moment.Earlier(firstEnd, e.expected).Add(patience)
	default:
		return time.Time{}
	}
}

// holdPass says until when a pass that has served other pools waits for this one.
func (p *pass) holdPass(t *track) time.Time {
	e, patience := t.errand, p.policy.patience()
	until := p.plannedAt.Add(p.last.Wake.Sub(p.last.At)) // when the others are due
	switch {
	case e.pass == p && !t.slowBefore(p.beganAt):
		// A caller who runs one pass and exits would cut the call off, so it gets its whole timeout.
		until = moment.Later(until, p.beganAt.Add(p.policy.CallTimeout+windUpTime+patience))
	case p.woken || e.expected.After(until):
		until = time.Time{}
	}
	if e.expected.Sub(e.began) <= patience {
		return moment.Later(until, e.began.Add(patience))
	}
	return until
}

// anyServed reports whether some pool is done with this pass, and so will be waiting for the next.
func (p *pass) anyServed() bool {
	for _, t := range p.tracks {
		if t.usable && t.errand == nil {
			return true
		}
	}
	return false
}
