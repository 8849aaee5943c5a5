package scaler

import (
	"context"
	"slices"
	"time"

	"github.com/nodescale/nodescale/internal/plan/why"
	"github.com/nodescale/nodescale/provider"
)

// A task is one action in the queue of its account.
type task struct {
	ctx   context.Context // its pool's
	round *round
	*result
}

func (t task) toCloud() bool {
	return t.Kind == why.Grow || t.Kind == why.Withdraw || t.Kind == why.Remove
}

func (t task) account() account {
	if t.toCloud() {
		return accountOf(t.Template)
	}
	return account{pool: t.Pool}
}

// follows reports whether t must wait for the other: a group takes one change at a time, and so does a drainer.
func (t task) follows(other task) bool { return t.Group == other.Group || !t.toCloud() }

// runLane carries out the tasks of one account in order. They go one at a time, so that no cloud
// is flooded. But slow calls must not keep other groups waiting, so each time that widenAfter
// passes, twice as many may run at once.
func runLane(queue []task, widenAfter time.Duration) {
	var running []task
	ended, width := make(chan task, len(queue)), 1
	var widen <-chan time.Time
	if len(queue) > 1 {
		widen = time.Tick(widenAfter)
	}
	for len(queue)+len(running) > 0 {
		next := slices.IndexFunc(queue, func(t task) bool { return len(running) < width && !slices.ContainsFunc(running, t.follows) })
		if next >= 0 {
			t := queue[next]
			queue, running = slices.Delete(queue, next, next+1), append(running, t)
			start(t.ctx, func() {
				t.round.carryOut(t.ctx, t.result)
				ended <- t
			})
			continue
		}
		select {
		case <-widen:
			width = min(2*width, len(queue)+len(running))
		case t := <-ended:
			running = slices.DeleteFunc(running, func(other task) bool { return other.result == t.result })
			finished := []task{t}
			if reachesOthers(t.Err) { // the next round decides the rest with that in mind
				finished, queue = append(finished, queue...), nil
			}
			for _, t := range finished {
				t.round.pending.Done()
			}
		}
	}
}

func reachesOthers(err error) bool {
	e := provider.Describe(err)
	return e.Limit != "" || e.Scope != provider.ScopeGroup && e.Scope != provider.ScopeInstance
}
