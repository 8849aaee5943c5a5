package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/nodescale/nodescale/internal/moment"
	"github.com/nodescale/nodescale/internal/plan/draft"
	"github.com/nodescale/nodescale/internal/plan/why"
	"github.com/nodescale/nodescale/internal/state"
	"github.com/nodescale/nodescale/schedule"
)

// A Plan is what to do next, and why nothing more.
type Plan struct {
	At, Wake time.Time
	State    *state.State // brought up to date with the views, not yet with the actions
	Actions  []Action
	Pools    []Census
	Totals   map[string]Total // how much of each is taken
	// Failures are newly noticed. Standing is what is kept, unmet or out of sight.
	Failures, Skips, Standing []why.Decision
}

// A Census is what a report says of a pool and its groups.
type Census struct {
	Bounds  schedule.Bounds
	Groups  []GroupCensus
	Awaited []why.Decision
}

// A GroupCensus has the fields of a scaler.GroupReport that the planner works out.
type GroupCensus struct {
	Size, Ready, Booting, Closed, Deleting, Overdue int

	Health, Cause string
	Since         time.Time
	BootTime      time.Duration
}

// report adds a pool to the plan, and writes its nodes' records back.
func (p *Plan) report(fleet *draft.Pool, found []evidence, policy *Pool, part Part, memory *Memory) {
	census := Census{Bounds: fleet.Bounds, Groups: make([]GroupCensus, len(fleet.Groups())), Awaited: explainAwaited(fleet, policy.Provision)}
	for i, g := range fleet.Groups() {
		saveRecords(g, found[i].removed, memory)
		c := countNodes(g.Nodes())
		c.Health, c.Since, c.Cause = health(g)
		c.BootTime = g.Saved.Boot
		census.Groups[i] = c
		if cause := g.PassedOver(); cause != nil && len(g.Planned()) == 0 && part < Behind {
			d := *cause
			d.Kind, d.Pool, d.Group = why.Skip, fleet.Pool, g.Name
			p.Skips = append(p.Skips, d)
		}
	}
	p.Pools = append(p.Pools, census)
	if part < Unread {
		p.Standing = append(p.Standing, fleet.Standing...)
	}
	if part < Behind {
		p.Failures, p.Wake = append(p.Failures, fleet.Failures...), moment.Earlier(p.Wake, fleet.Wake)
	}
}

func health(g *draft.Group) (health string, since time.Time, cause string) {
	switch saved := g.Saved; {
	case g.Barred != nil:
		return "barred", saved.BarredSince, g.Barred.Detail
	case !saved.SuspectSince.IsZero():
		return "suspect", saved.SuspectSince, saved.SuspectFor
	case g.Trust == draft.Unsteady:
		return "suspect", saved.Losses.At, g.Distrust.Detail
	default:
		return "good", since, ""
	}
}

// explainAwaited says, group by group, which ordered nodes demand is waiting for.
func explainAwaited(fleet *draft.Pool, timeout time.Duration) (decisions []why.Decision) {
	all := awaited(fleet)
	for _, g := range fleet.Groups() {
		for _, overdue := range []bool{false, true} {
			nodes := draft.Those(all, func(n *draft.Node) bool { return n.Group == g && isOverdue(n) == overdue && !n.IsPlanned() })
			if len(nodes) == 0 {
				continue
			}
			d := why.Decision{Kind: why.Await, Reason: why.Booting, Pool: fleet.Pool, Group: g.Name, Count: len(nodes), Work: workOn(nodes)}
			switch boot, ordered := g.Saved.Boot, lastOrdered(nodes); {
			case overdue:
				d.Reason, d.Until, d.Detail = why.Overdue, ordered.Add(timeout), nodes[0].Noted("the cloud accepted the order, and has neither delivered nor refused it")
			case boot > 0 && ordered.Add(boot).After(fleet.Now):
				d.Until, d.Detail = ordered.Add(boot), fmt.Sprintf("its machines take about %v", boot.Round(time.Second))
			case !slices.ContainsFunc(nodes, func(n *draft.Node) bool { return !n.Record.Up }):
				d.Detail = "the machines are running, and have not joined yet"
			}
			decisions = append(decisions, d)
		}
	}
	return decisions
}

func lastOrdered(nodes []*draft.Node) (last time.Time) {
	for _, n := range nodes {
		if o := n.Group.Saved.Order(n.Record.Order); o != nil {
			last = moment.Later(last, o.Placed)
		}
		last = moment.Later(last, cmp.Or(n.Record.Ordered, n.Record.AbsentSince))
	}
	return last
}

func countNodes(nodes []*draft.Node) (c GroupCensus) {
	for _, n := range nodes {
		switch {
		case !n.CountsForMax():
			c.Deleting++
		case n.Closed():
			c.Closed++
		case n.Life == draft.Ready:
			c.Ready++
		case n.Life == draft.Booting:
			c.Booting++
		}
		if isOverdue(n) {
			c.Overdue++
		}
	}
	c.Size = len(nodes) - c.Deleting
	return c
}

// saveRecords replaces the saved records, unless they are still right. Those that have not changed are shared.
func saveRecords(g *draft.Group, removed state.Records, memory *Memory) {
	listed, changed := 0, false
	for _, n := range g.Nodes() {
		if n.ID == "" {
			continue
		}
		if listed++; n.Recorded == nil || n.Record != n.Recorded && *n.Record != *n.Recorded {
			n.Recorded, changed = memory.share(n.Record), true
		}
	}
	if !changed && listed+len(removed) == len(g.Saved.Nodes) {
		return
	}
	records := make(state.Records, listed, listed+len(removed))
	for i, n := range g.Nodes()[:listed] {
		records[i] = state.Record{ID: n.ID, Node: n.Recorded}
	}
	if records = append(records, removed...); len(removed) > 0 {
		slices.SortFunc(records, func(a, b state.Record) int { return cmp.Compare(a.ID, b.ID) })
	}
	g.Saved.Nodes = records
}
