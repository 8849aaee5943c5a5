package scaler

import (
	"maps"
	"slices"
	"time"

	"github.com/nodescale/nodescale/internal/moment"
	"github.com/nodescale/nodescale/internal/plan"
)

// This file takes in what errands bring back, in this pass or from an earlier one.

// resume brings what the last pass left into line with the policy, the state and the clock.
func (p *pass) resume() {
	if p.adoptions != p.keeper.adoptions || p.began.Before(p.lastReached) {
		p.supersede()
	}
	for _, t := range p.tracks {
		if e := t.errand; e == nil || e.pass.policy != p.policy {
			if t.usable = false; e != nil && e.round != nil {
				e.round.halted.Store(true)
			}
		}
	}
	p.takeUp()
	p.takeUpTellings()
	if p.tracked == p.policy {
		return
	}
	p.tracked = p.policy
	pools := map[string]bool{}
	for _, pl := range p.policy.pools {
		if pools[pl.Name] = true; p.tracks[pl.Name] == nil {
			p.tracks[pl.Name] = &track{}
		}
		if t := p.tracks[pl.Name]; t.look != nil && !slices.EqualFunc(t.look.pool.Groups, pl.Groups, func(a, b plan.Group) bool { return a.Name == b.Name }) {
			t.look = nil
		}
	}
	maps.DeleteFunc(p.tracks, func(name string, t *track) bool { return !pools[name] && t.errand == nil && t.telling == nil })
	maps.DeleteFunc(p.templates, func(name string, _ plan.TemplateView) bool { return p.policy.groups[name] == nil })
	maps.DeleteFunc(p.heldUp, func(name string, _ time.Time) bool { return p.policy.groups[name] == nil })
	maps.DeleteFunc(p.denials, func(_ callee, d denial) bool { return p.policy.groups[d.name] == nil && !pools[d.account.pool] })
}

// supersede gives up on the errands that are out, as the state that they were begun on no longer
// holds. What their calls may have done stays in the state as an intent, as it would after a crash.
func (p *pass) supersede() {
	p.adoptions = p.keeper.adoptions
	for _, t := range p.tracks {
		if e := t.errand; e != nil {
			if e.superseded = true; e.round != nil {
				e.round.halted.Store(true)
			}
		}
	}
}

// poolsWhere returns the names of the pools whose track is so, in a fixed order.
func (p *pass) poolsWhere(so func(*track) bool) (names []string) {
	for name, t := range p.tracks {
		if so(t) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// takeUp takes in the results of the errands that have ended.
func (p *pass) takeUp() {
	var results []*plan.Result
	for _, name := range p.poolsWhere(func(t *track) bool { return t.errand != nil && t.errand.ended.Load() }) {
		t := p.tracks[name]
		e, took := t.errand, t.errand.endedAt.Sub(t.errand.began)
		if took >= p.policy.slow() {
			t.noteSlow(e.began)
		}
		current := e.pass.policy == p.policy && !e.superseded && time.Since(e.endedAt) <= p.policy.CallTimeout
		if t.errand, t.wasted = nil, t.wasted+1; current {
			t.wasted = 0
		}
		if e.round != nil {
			t.roundTook, t.usable = took, t.usable && current
			results = append(results, p.takeUpRound(t, e)...)
		} else if !e.cancelled { // or else every read failed, which says nothing about the groups
			if t.lookTook, t.usable = took, current; current {
				p.takeUpLook(t, e.look)
			}
		}
	}
	if len(results) > 0 {
		// In the order of the plan, whichever pool was quicker.
		slices.SortStableFunc(results, func(a, b *plan.Result) int { return a.Serial - b.Serial })
		p.keeper.current = p.settle(p.keeper.current, results)
	}
}

func (p *pass) takeUpLook(t *track, l *look) {
	t.spare, t.look, p.reached = t.look, l, moment.Later(p.reached, l.At)
	t.hadIDs, t.hadNone = t.hadIDs || l.hasIDs(), p.sawIDs
	p.sawIDs = p.sawIDs || t.hadIDs
	for i, g := range l.pool.Groups {
		p.templates[g.Name] = l.Groups[i].TemplateView
	}
	for _, r := range l.asked {
		p.denials.note(r, p.reached)
	}
}

// takeUpRound returns the results that are to be settled.
func (p *pass) takeUpRound(t *track, e *errand) (results []*plan.Result) {
	for i := range e.round.results {
		r := &e.round.results[i]
		if t.look != nil {
			r.Note(t.look.Acted)
		}
		if e.superseded {
			p.events = append(p.events, r.Worked()...)
			continue
		}
		p.reached = moment.Later(p.reached, r.EndedAt)
		if r.timedOut {
			p.heldUp[r.Group] = time.Now()
		}
		results = append(results, &r.Result)
	}
	return results
}
