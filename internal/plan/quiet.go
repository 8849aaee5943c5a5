package plan

import (
	"slices"
	"time"

	"github.com/nodescale/nodescale/internal/moment"
	"github.com/nodescale/nodescale/internal/plan/why"
	"github.com/nodescale/nodescale/internal/state"
)

// longestQuiet bounds how far ahead schedules and backoffs are looked at.
const longestQuiet = 15 * time.Minute

// QuietUntil returns a time up to which the same views would give the same plan again, with its wake-up
// one interval later. It is zero unless the fleet was at rest before the plan, and still is.
func QuietUntil(in Input, p Plan) time.Time {
	until := in.Now.Add(longestQuiet)
	isNews := func(d why.Decision) bool { return d.Kind != why.Keep }
	if len(p.Actions)+len(p.Failures)+len(p.Skips) > 0 || slices.ContainsFunc(p.Standing, isNews) || !atRest(p.State, until) || !atRest(in.State, until) {
		return time.Time{}
	}
	for i, pool := range in.Policy.Pools {
		if pool.Rolls() || len(pool.Windows) > 0 || pool.TellsGone {
			return time.Time{}
		}
		for change := range pool.Schedule.Preview(in.Now, until, pool.baseBounds()) {
			until = change.At
			break
		}
		for j, g := range pool.Groups {
			until = groupQuietUntil(pool, &in.Views[i].Groups[j], p.State.Groups[g.Name], in.Now, until)
		}
	}
	return moment.Later(until.Add(-in.Policy.Interval), time.Time{})
}

// atRest reports whether idle times are the only clocks of the state that run until then. It lists what is known
// not to depend on the time, so a field that is added to a group or a node ends the quiet by itself.
func atRest(s *state.State, until time.Time) bool {
	for _, g := range s.Groups {
		if len(g.Orders) > 0 || g.Facts != (state.Facts{Listed: true, Turn: g.Turn, Boot: g.Boot, Delivered: g.Delivered, BarredOthers: g.BarredOthers}) ||
			slices.ContainsFunc(g.Nodes, func(r state.Record) bool { return !r.AtMostIdle() }) {
			return false
		}
	}
	return len(s.Batches)+len(s.Sweeps) == 0 && len(s.Backoff.Forget(until)) == len(s.Backoff)
}

// groupQuietUntil is when the group's next node will have idled for long enough, or latest if that is sooner.
func groupQuietUntil(p *Pool, seen *GroupView, saved *state.Group, now, latest time.Time) time.Time {
	for i := range seen.Instances {
		if status := &seen.Statuses[i]; p.MoveBack > 0 || status.Underused || !status.InterruptAt.IsZero() || !seen.Instances[i].InterruptAt.IsZero() {
			return time.Time{}
		}
	}
	for _, r := range saved.Nodes {
		idle := !r.IdleSince.IsZero()
		if idle && seen.Template.BillingPeriod > 0 {
			return time.Time{}
		}
		if idle && r.IdleSince.Add(p.Idle).After(now) {
			latest = moment.Earlier(latest, r.IdleSince.Add(p.Idle))
		}
	}
	return latest
}
