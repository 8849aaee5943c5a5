package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/nodescale/nodescale/internal/plan/draft"
	"github.com/nodescale/nodescale/internal/plan/why"
	"github.com/nodescale/nodescale/internal/state"
)

// leastPatience keeps a cloud that is as a rule very quick from being given up over a hiccup.
const leastPatience = 30 * time.Second

// learnBoots learns how long each group's machines take, and marks those that are overdue.
// A group is suspect from its first overdue machine or slow failure until it has delivered again.
func learnBoots(fleet *draft.Pool, found []evidence, p *Pool) {
	for i, g := range fleet.Groups() {
		if e := found[i]; e.joined > 0 {
			noteDelivery(g, e, expectedBoot(fleet, g, p.Provision), fleet.SeenAt)
		}
	}
	for _, g := range fleet.Groups() {
		if g.IsAsked() && slices.ContainsFunc(g.Nodes(), isPending) {
			markOverdue(fleet, g, p)
		}
	}
}

func noteDelivery(g *draft.Group, e evidence, expected time.Duration, at time.Time) {
	saved := g.Saved
	// Machines that trickle out of a stockout say little, so only the last of them counts.
	if saved.Delivered = at; slices.ContainsFunc(g.Nodes(), isOverdue) {
		return
	}
	switch {
	case e.took == 0:
	case e.took > saved.Boot:
		// It is quick to rise, since too short a time costs money. But most of a very long wait may have been a stockout.
		saved.Boot = min(e.took, 2*expected)
	default:
		saved.Boot -= (saved.Boot - e.took) / 4
	}
	if e.cameLate || e.proven.After(saved.SuspectSince) {
		saved.SuspectSince, saved.SuspectFor, saved.Cramped, saved.KeepsRoom = time.Time{}, "", false, false
	}
}

func markOverdue(fleet *draft.Pool, g *draft.Group, p *Pool) {
	wait := patience(fleet, g, p.Provision)
	for _, n := range g.Nodes() {
		if !isPending(n) || !n.IsNew() || n.Record.Overdue {
			continue
		}
		due := n.Record.Ordered.Add(wait)
		if fleet.SeenAt.Before(due) {
			if p.Hedge {
				fleet.WakeAt(due)
			}
			continue
		}
		detail := n.Noted(fmt.Sprintf("machines are still pending after %v", wait.Round(time.Second)))
		n.Edit().Overdue = true
		if suspect(g.Saved, n.Record.Ordered, detail); p.Hedge {
			fleet.Fail(g.Name, n.ID, why.Decision{Reason: why.Overdue, Detail: detail})
		}
	}
}

// patience is how long a machine of the group may be pending before it is overdue.
func patience(fleet *draft.Pool, g *draft.Group, timeout time.Duration) time.Duration {
	boot := expectedBoot(fleet, g, timeout)
	if slices.ContainsFunc(fleet.Groups(), func(g *draft.Group) bool { return g.Template.BillingPeriod > 0 }) {
		return max(2*boot, leastPatience) // a needless second order would cost whole periods
	}
	return max(boot+boot/4, leastPatience)
}

// expectedBoot is the group's boot time, or a guess until it has been learned.
func expectedBoot(fleet *draft.Pool, g *draft.Group, timeout time.Duration) time.Duration {
	return cmp.Or(g.Saved.Boot, slowestBoot(fleet), timeout/5)
}

// slowestBoot is the longest boot time in the pool; 0 if none has been learned.
func slowestBoot(fleet *draft.Pool) (slowest time.Duration) {
	for _, g := range fleet.Groups() {
		slowest = max(slowest, g.Saved.Boot)
	}
	return slowest
}

// isOverdue reports whether the node is late, and the cloud has not delivered it since.
func isOverdue(n *draft.Node) bool { return n.Record.Overdue && n.IsBooting() && !n.Record.Up }

// suspect notes a slow failure, unless the group is suspect already.
func suspect(g *state.Group, since time.Time, cause string) {
	const longest = 200 // a cloud's error can be a whole page
	if g.SuspectSince.IsZero() {
		g.SuspectSince, g.SuspectFor = since, fmt.Sprintf("%.*s", longest, cause)
	}
}
