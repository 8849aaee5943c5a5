package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/nodescale/nodescale/internal/moment"
	"github.com/nodescale/nodescale/internal/plan/draft"
	"github.com/nodescale/nodescale/internal/plan/why"
)

// delay holds back each group that demand has not yet waited for as long as it asks.
func delay(fleet *draft.Pool, p *Pool) {
	for i, g := range fleet.Groups() {
		if after := p.Groups[i].UseAfter; after > 0 {
			if until := waitingSince(fleet, g).Add(after); until.After(fleet.Now) {
				g.Delay = &why.Decision{Reason: why.UseAfter, Until: until, Detail: fmt.Sprintf("%s is used only once demand has waited for %v", g.Name, after)}
			}
		}
	}
}

// waitingSince is when the wait for the group began, or would if it were wanted now. Time spent on
// machines that never came is part of it.
func waitingSince(fleet *draft.Pool, g *draft.Group) time.Time {
	since := cmp.Or(g.Saved.WantedSince, fleet.Now)
	for _, n := range fleet.Nodes() {
		if n.IsNew() && n.OrderedFor() != why.Probe && (!n.IsBooting() || isOverdue(n)) {
			since = moment.Earlier(since, n.Record.Ordered)
		}
	}
	return since
}

// timeDelays starts the wait for a group when it is first wanted. The wait ends when the demand
// does, or a node joins: a new try at a sold-out group does not end it.
func timeDelays(fleet *draft.Pool, found []evidence, p *Pool) {
	for i, g := range fleet.Groups() {
		switch {
		case p.Groups[i].UseAfter == 0:
			g.Saved.WantedSince = time.Time{}
		case g.Wanted() || len(g.Planned()) > 0:
			g.Saved.WantedSince = waitingSince(fleet, g)
		case fleet.Blind || g.IsAsked() || slices.ContainsFunc(fleet.Groups(), func(g *draft.Group) bool { return g.Trust == draft.Unsteady }):
		case len(awaited(fleet)) == 0 || slices.ContainsFunc(found, func(e evidence) bool { return e.joined > 0 }):
			g.Saved.WantedSince = time.Time{}
		}
	}
}
