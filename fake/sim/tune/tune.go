// Package tune searches for the cheapest policy that keeps waits within limits, by rehearsing many.
//
// In each pool that gets jobs it varies the idle timeout, the headroom and the minimum, the last two
// also by time of day. It changes nothing else, and the pool's own schedule rules keep their effect.
// It raises no minimum under a total in which another pool has one.
//
// A search has three stages. It finds the best of a grid over idle timeout and headroom. It then changes
// one setting at a time, and each time trims the spare capacity until the limits are only just met.
// Last, it compares several amounts of spare capacity hour by hour, and makes rules of the best.
//
// Settings that were fitted to a trace flatter themselves on it. So a second search sees only the
// first two thirds, and [Report.Check] shows how its choice fared on the rest.
package tune

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/nodescale/nodescale/fake/sim"
	"github.com/nodescale/nodescale/scaler"
)

// A Setup makes a new simulation with its jobs and faults, and the policy to run on it. It is called
// once for each replay, never twice at once, and must make the same each time.
type Setup func(ctx context.Context) (*sim.Sim, scaler.Config, error)

// Options say what to search for.
type Options struct {
	// Limits must have one on waiting. A limit on cost does not steer the search, which seeks the least anyway.
	Limits sim.Limits
	// OnProgress is called as the search goes on, never twice at once. Done runs from 0 to 1, and may skip
	// ahead at the end. Best is the best so far.
	OnProgress func(done float64, best Trial)
}

// A Report is what a search found.
type Report struct {
	// Given is the policy as it is. Best is the cheapest that meets the limits on waiting or, if none
	// does, the nearest. Judge its Result with [sim.Limits.Check].
	Given, Best Trial
	// Grid is the best once the grid was covered, to show what the later stages add. It may be Given.
	// It is nil if the search was interrupted before that.
	Grid *Trial
	// Trials has every policy that was replayed to the end, Given first.
	Trials []Trial
	// Tried counts those too that were given up on the way.
	Tried int
	// Check is the choice of a search that saw only the time before Split. It is nil if the search
	// was interrupted, or if no job arrives before Split.
	Check *Trial
	// Split is two thirds of the time from the start to the last arrival.
	Split time.Duration
}

// A Trial is one policy, replayed over the whole trace.
type Trial struct {
	// Settings has an entry for each pool that was varied. It is empty for the given policy.
	Settings []Settings
	Result   sim.Result
	// First and Last are the parts before and after [Report.Split].
	First, Last Part
}

// A Part is what was spent in some of a run's time, and how the jobs fared that arrived in it.
type Part struct {
	Jobs               int
	Cost               float64
	WaitP95, WaitWorst time.Duration
}

// Search replays the setup about 80 times for one pool, on as many cores as Go may use. The report
// depends neither on their number nor on the clock.
//
// If ctx ends, Search returns the best so far together with the error. That report has no Trials
// if even the given policy had not been replayed.
func Search(ctx context.Context, setup Setup, o Options) (Report, error) {
	if err := o.check(setup); err != nil {
		return Report{}, err
	}
	r, err := newReplayer(ctx, setup)
	if err != nil {
		return Report{}, err
	}
	meter := &meter{show: o.OnProgress}
	whole, early := newSearch(r, o.Limits, steps, meter), newSearch(r, o.Limits, splitStep, meter)
	if err := whole.begin(ctx); err != nil {
		return Report{}, err
	}
	if whole.best.cost == 0 {
		return Report{}, errors.New("the policy costs nothing, so none is cheaper: give its groups a price, and let it start machines")
	}

	// The second search starts late, to find many of its replays already made.
	var grid, check *trial
	var earlyErr error
	var second sync.WaitGroup
	if err = whole.coverGrid(ctx); err == nil {
		if grid = whole.best; len(early.pools) > 0 {
			second.Go(func() { earlyErr = inTurn(ctx, early.begin, early.coverGrid, early.improve) })
		}
		err = whole.improve(ctx)
		second.Wait()
	}
	if err == nil && earlyErr == nil && len(early.pools) > 0 {
		check, err = whole.adopt(ctx, early.best)
	}
	if err == nil {
		err = earlyErr
	}
	if err != nil {
		err = fmt.Errorf("the search stopped after %d policies: %w", len(whole.trials), err)
	}
	return whole.report(grid, check), err
}

func (o Options) check(setup Setup) error {
	switch l := o.Limits; {
	case setup == nil:
		return errors.New("there is nothing to tune: give a function that sets up a simulation")
	case l.WaitP95 == nil && l.WaitWorst == nil:
		return errors.New("with no limit on waiting, the cheapest policy keeps nothing spare: set Limits.WaitP95 or Limits.WaitWorst")
	case slices.ContainsFunc([]*time.Duration{l.WaitP95, l.WaitWorst}, func(d *time.Duration) bool { return d != nil && *d < 0 }):
		return errors.New("a limit on waiting is negative: give 0 or more")
	}
	return nil
}

func inTurn(ctx context.Context, stages ...func(context.Context) error) error {
	for _, stage := range stages {
		if err := stage(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *search) report(grid, check *trial) Report {
	r := Report{Given: s.trials[0].public(), Best: s.best.public(), Tried: len(s.trials), Split: s.replayer.timeOf(splitStep)}
	for _, t := range s.trials {
		if t.end != nil {
			r.Trials = append(r.Trials, t.public())
		}
	}
	if grid != nil {
		r.Grid = new(grid.public())
	}
	if check != nil && check.end != nil {
		r.Check = new(check.public())
	}
	return r
}

// A meter joins the progress of both searches.
type meter struct {
	show func(done float64, best Trial)

	mu            sync.Mutex
	spent, budget int // in steps
	best          *trial
}

// add takes a nil best for no change.
func (m *meter) add(spent int, best *trial) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.spent += spent; best != nil {
		m.best = best
	}
	if m.show != nil && m.best != nil {
		m.show(min(float64(m.spent)/float64(m.budget), 1), m.best.public())
	}
}
