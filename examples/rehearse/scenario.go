package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/nodescale/nodescale/fake/sim"
)

// Values of -trace that name no file.
const generatedTrace, noTrace = "generated", "none"

// A scenario is all that the policies have in common: the demand, the calendar and the faults.
type scenario struct {
	trace       string
	jobs        []sim.Job // in order of arrival
	pools       []string  // those that take jobs; nil for all
	singleUse   bool
	placement   placement
	joinTime    time.Duration
	seed        uint64
	start       time.Time
	duration    time.Duration // the least
	horizon     time.Duration // when it would be over if no job waited
	stockouts   []stockout
	stock       *recording // nil with no -stock
	stockFacts  []fact
	failedBoots float64
	changes     []change // in order of time
	warnings    []string // about any of the input
}

// warn notes each warning once, as a policy may be named twice.
func (s *scenario) warn(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(s.warnings, text) {
		s.warnings = append(s.warnings, text)
	}
}

func (s *scenario) warnOf(file string, warnings []string) {
	for _, warning := range warnings {
		s.warn("%s: %s", file, warning)
	}
}

func newScenario(o options, policies []*policy) (*scenario, error) {
	s := &scenario{trace: o.trace, pools: o.pools, singleUse: o.singleUse, seed: o.seed}
	s.placement, s.joinTime = valueOr(o.placement, placement{}), valueOr(o.joinTime, sim.DefaultJoinTime)
	if s.trace == "" {
		s.trace = generatedTrace
		if o.stock != "" || slices.ContainsFunc(policies, func(p *policy) bool { return p.scheduled }) {
			s.trace = noTrace
		}
	}
	if err := s.loadJobs(); err != nil {
		return nil, err
	}
	if s.singleUse && len(s.jobs) == 0 {
		return nil, errors.New("-single-use has no jobs to apply to: give -trace a CSV file, or \"generated\"")
	}
	if o.stock != "" {
		if err := s.addRecording(o.stock, policies); err != nil {
			return nil, err
		}
	}
	if s.start = valueOr(o.start, s.start); s.start.IsZero() {
		s.start = time.Date(2027, time.January, 4, 0, 0, 0, 0, time.UTC)
	}
	s.duration = valueOr(o.duration, s.duration)
	s.horizon = s.duration
	for _, job := range s.jobs {
		s.horizon = max(s.horizon, job.Submit+job.Duration)
	}
	if s.stock != nil && s.horizon == 0 {
		return nil, errors.New("the run would take no time: give -stock a recording with a later row, or set -duration")
	}

	s.changes = slices.SortedStableFunc(slices.Values(o.changes), func(a, b change) int { return cmp.Compare(a.at, b.at) })
	if n := len(s.changes); n > 0 && s.changes[n-1].at >= s.horizon {
		return nil, fmt.Errorf("the run ends after %s, before the last -new-image or -interrupt: give an earlier time, or a longer -duration", formatDuration(s.horizon))
	}

	// Only the built-in policy has faults that nobody asked for.
	if len(o.policies) == 0 {
		s.failedBoots = 0.05
		if o.stockouts == nil && s.stock == nil && len(s.jobs) > 0 {
			o.stockouts = []string{"*-east,busiest"}
		}
	}
	s.failedBoots = valueOr(o.failedBoots, s.failedBoots)
	return s, s.addStockouts(o.stockouts, policies)
}

func valueOr[T any](given *T, otherwise T) T {
	if given != nil {
		return *given
	}
	return otherwise
}

func (s *scenario) loadJobs() error {
	switch s.trace {
	case generatedTrace:
		s.jobs = generateWeek(s.seed)
	case noTrace:
		s.duration = 7 * day
	default:
		file, err := os.Open(s.trace)
		if err != nil {
			return fmt.Errorf("%w: give -trace a CSV file, %q or %q", err, generatedTrace, noTrace)
		}
		var trace sim.Trace
		trace, err = sim.ReadTrace(file)
		s.jobs, s.start = trace.Jobs, trace.Start
		if err := errors.Join(err, file.Close()); err != nil {
			return fmt.Errorf("%s: %w", s.trace, err)
		}
		s.warnOf(s.trace, trace.Warnings)
		for i := 1; i < len(s.jobs); i++ { // like jobs come in runs, and a map for each would be most of their memory
			if before := s.jobs[i-1].Resources; maps.Equal(before, s.jobs[i].Resources) {
				s.jobs[i].Resources = before
			}
		}
	}
	return nil
}

// prepareAll reports the faults of all policies at once.
func (s *scenario) prepareAll(ctx context.Context, policies []*policy) (all []*rehearsal, _ error) {
	for _, name := range s.pools {
		if !slices.ContainsFunc(policies, func(p *policy) bool { return slices.Contains(p.pools, name) }) {
			return nil, fmt.Errorf("-pool %q: no policy has such a pool: %s has %s", name, policies[0].name, listOf(policies[0].pools))
		}
	}
	var faults []error
	for _, p := range policies {
		r, err := s.prepare(ctx, p)
		all, faults = append(all, r), append(faults, err)
	}
	return all, errors.Join(faults...)
}

// route shares the jobs out among the pools, and says in terms of the flags what to do if some fit none.
func (s *scenario) route(ctx context.Context, p *policy) (map[string][]sim.Job, error) {
	pools := p.pools
	if s.pools != nil {
		pools = s.pools
	}
	named := p.poolsNamed(pools)
	byPool, err := sim.Route(ctx, named, s.jobsFor(ctx, p, named)...)
	misfits, ok := errors.AsType[*sim.MisfitError](err)
	if !ok {
		return byPool, err
	}

	holder, remedy := "no group of "+p.name, "add a group whose node.resources cover it"
	switch {
	case s.pools != nil:
		holder, remedy = holder+" in pool "+listOf(pools), "name another pool with -pool, or "+remedy
	case p.path == "":
		holder, remedy = "no built-in machine type", "add one to a copy of examples/rehearse/policy.yaml, and pass that with -policy"
	case s.trace == generatedTrace:
		remedy = "the jobs are generated, so name your own with -trace, or use -trace none"
	}
	return nil, fmt.Errorf("the job at %s asks for %v, which %s holds (%d of %d jobs do not fit): %s",
		formatDuration(misfits.Jobs[0].Submit), misfits.Jobs[0].Resources, holder, len(misfits.Jobs), len(s.jobs), remedy)
}

// A fact is a line of a report.
type fact struct{ Label, Text string }

// facts say what was rehearsed.
func (s *scenario) facts() []fact {
	demand := plural(len(s.jobs), "job") + " from " + filepath.Base(s.trace)
	switch s.trace {
	case generatedTrace:
		demand = "a generated week of " + plural(len(s.jobs), "job")
	case noTrace:
		demand = "no jobs, only minimums and schedules for " + formatDuration(s.duration)
	}
	if s.singleUse {
		demand += ", each on a node of its own"
	}
	facts := []fact{{"demand", demand}, {"start", s.start.Format("Mon 2 Jan 2006 15:04 MST")}}
	for _, out := range s.stockouts {
		facts = append(facts, fact{"stockout", fmt.Sprintf("%s from %s for %s%v", clip(out.pattern), s.clock(out.from), formatDuration(out.until-out.from), out.shortage)})
	}
	facts = append(facts, s.stockFacts...)
	for _, c := range s.changes {
		facts = append(facts, s.describe(c))
	}
	facts = append(facts, fact{"boots", fmt.Sprintf("%.4g%% fail, with seed %d", 100*s.failedBoots, s.seed)})
	if len(s.jobs) > 0 {
		facts = append(facts, s.nodesFact())
	}
	return facts
}

// clock puts a time since the start as the wall clock shows it.
func (s *scenario) clock(at time.Duration) string { return s.start.Add(at).Format("Mon 2 Jan 15:04") }
