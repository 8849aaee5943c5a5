package main

import (
	"slices"
	"time"

	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/scaler"
	"github.com/nodescale/nodescale/schedule"
)

// entriesPerCause bounds the log however long the run is, and keeps what is common from
// crowding out what is rare. Stockouts get as many again, being what a reader looks for.
const entriesPerCause = 25

// A journal keeps the gist of a run's reports.
type journal struct {
	scenario *scenario

	refused, failedBoots int
	replaced             int             // old, outdated or interrupted nodes that were removed
	stalled              time.Duration   // for how long some roll could not go on
	stalledAt            *time.Duration  // the last pass, if one was stalled then
	hedges, probes       []time.Duration // when each machine was ordered
	tallies              map[cause]*tally
	entries              []entry
	standing, stood      map[matter]bool // in this pass, and in the last

	windows  map[rule][]span // when each rule was in force
	minimums []minimum
}

type cause struct {
	kind   scaler.Kind
	reason scaler.Reason
}

type tally struct {
	times, loggedInCalm, loggedInStockout int
	example                               string
}

type entry struct {
	at time.Duration
	scaler.Decision
}

// A matter is a decision that is repeated in every pass for as long as its cause lasts.
type matter struct {
	cause
	pool, group string
}

type rule struct{ pool, name string }

// A minimum is the fewest nodes that all pools together must have.
type minimum struct {
	span
	nodes int
}

func newJournal(s *scenario) *journal {
	return &journal{scenario: s, tallies: map[cause]*tally{}, standing: map[matter]bool{}, stood: map[matter]bool{}, windows: map[rule][]span{}}
}

func (j *journal) add(r scaler.Report) {
	at := r.Time.Sub(j.scenario.start)
	j.standing, j.stood = j.stood, j.standing
	clear(j.standing)
	j.stalled, j.stalledAt = j.stalled+at-valueOr(j.stalledAt, at), nil
	for _, d := range r.Decisions {
		switch {
		case d.Kind == scaler.Fail && d.Reason == scaler.ReasonCallFailed && d.Class == provider.ClassCapacity:
			j.refused++
		case d.Kind == scaler.Fail && d.Reason == scaler.ReasonFailed && d.Class != provider.ClassCapacity:
			j.failedBoots += d.Count
		case d.Kind == scaler.Remove && slices.Contains([]scaler.Reason{scaler.ReasonMaxAge, scaler.ReasonOutdated, scaler.ReasonInterrupted}, d.Reason):
			j.replaced += d.Count
		case d.Reason == scaler.ReasonStalled:
			j.stalledAt = new(at)
		case d.Kind == scaler.Grow && d.Reason == scaler.ReasonHedge:
			j.hedges = append(j.hedges, slices.Repeat([]time.Duration{at}, d.Count)...)
		case d.Kind == scaler.Grow && d.Reason == scaler.ReasonProbe:
			j.probes = append(j.probes, slices.Repeat([]time.Duration{at}, d.Count)...)
		}
		if j.isNews(d) {
			j.log(at, d)
		}
	}
	j.followBounds(at, r.Pools)
}

// isNews lets an hour of backoff count once, and not once in each pass.
func (j *journal) isNews(d scaler.Decision) bool {
	switch d.Kind {
	case scaler.Skip, scaler.Keep, scaler.Unmet, scaler.Drain:
		m := matter{cause{d.Kind, d.Reason}, d.Pool, d.Group}
		j.standing[m] = true
		return !j.stood[m]
	default:
		return true
	}
}

func (j *journal) log(at time.Duration, d scaler.Decision) {
	c := cause{d.Kind, d.Reason}
	if j.tallies[c] == nil {
		j.tallies[c] = &tally{example: d.Detail}
	}
	t := j.tallies[c]
	t.times++

	routine := d.Kind == scaler.Keep && d.Reason != scaler.ReasonStalled || d.Kind == scaler.Close || d.Kind == scaler.Drain || d.Kind == scaler.Skip && d.Reason != scaler.ReasonBackoff
	logged := &t.loggedInCalm
	if slices.ContainsFunc(j.scenario.stockouts, func(out stockout) bool { return out.holds(at) }) {
		logged = &t.loggedInStockout
	}
	if !routine && *logged < entriesPerCause {
		*logged++
		j.entries = append(j.entries, entry{at, d})
	}
}

// followBounds takes each pass's bounds to hold until the next pass is made.
func (j *journal) followBounds(at time.Duration, pools []scaler.PoolReport) {
	for key, spans := range j.windows {
		if last := &spans[len(spans)-1]; last.until == forever && !inForce(key, pools) {
			last.until = at
		}
	}
	nodes := 0
	for _, pool := range pools {
		nodes += pool.Bounds.Min
		for _, name := range winners(pool.Bounds) {
			if name == "" {
				continue
			}
			key := rule{pool.Name, name}
			if spans := j.windows[key]; spans == nil || spans[len(spans)-1].until != forever {
				j.windows[key] = append(spans, span{at, forever})
			}
		}
	}
	if n := len(j.minimums); n == 0 || j.minimums[n-1].nodes != nodes {
		if n > 0 {
			j.minimums[n-1].until = at
		}
		j.minimums = append(j.minimums, minimum{span{at, forever}, nodes})
	}
}

// forever ends a span that is still open.
const forever = 100 * maxSpan

func inForce(r rule, pools []scaler.PoolReport) bool {
	return slices.ContainsFunc(pools, func(p scaler.PoolReport) bool {
		return p.Name == r.pool && slices.Contains(winners(p.Bounds), r.name)
	})
}

// winners has a rule's name for each thing that rules can set. It is empty where none does.
func winners(b schedule.Bounds) []string {
	return []string{b.MinRule, b.MaxRule, b.HeadroomRule, b.FreezeRule}
}
