package state

import (
	"maps"
	"slices"
	"time"
)

// Rewind follows a clock that has been set back, so that each wait keeps its length.
func (s *State) Rewind(now time.Time) {
	back := now.Sub(s.LastPass)
	if back >= 0 {
		return
	}
	move := func(times ...*time.Time) {
		for _, t := range times {
			if !t.IsZero() {
				*t = t.Add(back)
			}
		}
	}
	move(&s.LastPass)
	for i := range s.Backoff {
		move(&s.Backoff[i].Until)
	}
	for _, history := range s.Batches {
		for i := range history {
			move(&history[i].At)
		}
	}
	for name, at := range s.Sweeps {
		s.Sweeps[name] = at.Add(back)
	}
	for name, gone := range s.Gone {
		s.Gone[name] = slices.Clone(gone)
		for i := range gone {
			move(&s.Gone[name][i].Since, &s.Gone[name][i].RetryAt)
		}
	}
	for _, g := range s.Groups {
		g.Roster = maps.Clone(g.Roster)
		for id, e := range g.Roster {
			move(&e.UnlistedSince)
			g.Roster[id] = e
		}
		move(&g.BlindSince, &g.WaitSince, &g.Tried, &g.BarredOthers, &g.Delivered, &g.SuspectSince, &g.BarredSince, &g.WantedSince, &g.RunningSince, &g.Losses.At, &g.Losses.Heavy, &g.DudAt)
		if g.Wait != nil {
			g.Wait = new(*g.Wait)
			move(&g.Wait.Until)
		}
		for i := range g.Orders {
			o := &g.Orders[i]
			move(&o.Placed, &o.Reached, &o.UnsureSince, &o.RepeatAt)
		}
		g.Update(slices.Collect(maps.Keys(g.Nodes.ByID())), func(_ string, r *Node) {
			move(&r.Ordered, &r.AbsentSince, &r.IdleSince, &r.UnderusedSince, &r.ClosedAt, &r.RemovingAt, &r.RemovedAt, &r.RetryAt, &r.StayUntil)
		})
	}
}
