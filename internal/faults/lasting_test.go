package faults

import (
	"cmp"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"

	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/scaler"
	"github.com/nodescale/nodescale/schedule"
)

// lastingHistories add what a fleet meets over the years: rolls, interruptions, a total and freezes.
func lastingHistories(base *rapid.Generator[history]) *rapid.Generator[history] {
	return rapid.Custom(func(t *rapid.T) history {
		h := base.Draw(t, "")
		for i := range h.groups {
			h.groups[i].template.Revision = "0"
		}
		for i := range h.policy.pools {
			drawReplacing(t, &h.policy.pools[i])
		}
		switch n := oneOf(t, 3, 5, 8); oneOf(t, "none", "nodes", "cores", "cost", "none") {
		case "nodes":
			h.policy.total.Nodes = n
		case "cores":
			h.policy.total.Resources = provider.Resources{provider.CPU: int64(n) * 4 * provider.Core}
		case "cost":
			h.policy.total.HourlyCost = 2 * float64(n)
			for i := range h.groups {
				if price := &h.groups[i].template.Price; !rarely(t) { // a group with no price may stop all growth
					*price = max(*price, 1)
				}
			}
		}
		kinds := h.lastingEvents()
		for _, s := range rapid.SliceOfN(rapid.Custom(func(t *rapid.T) step { return drawStep(t, kinds) }), 2, 10).Draw(t, "") {
			h.steps = slices.Insert(h.steps, upTo(t, len(h.steps)), s)
		}
		return h
	})
}

func drawReplacing(t *rapid.T, p *poolPolicy) {
	p.Max, p.MaxAge = oneOf(t, 9, p.Max), seconds(t, 0, 0, 300)
	budget := oneOf(t, scaler.Budget{Nodes: 1}, scaler.Budget{Share: 0.5}, scaler.Budget{Nodes: 2}, scaler.Budget{Nodes: 2, Share: 0.4}, scaler.Budget{})
	p.Replace = scaler.Replace{Outdated: true, Budget: budget, DeleteFirst: rarely(t), ForceAfter: seconds(t, 0, 0, 0, 40)}
	if rarely(t) {
		window, err := schedule.NewWindow("*/6 * * * *", 3*minute, "UTC")
		if err != nil {
			t.Fatal(err)
		}
		p.Replace.Windows = []*schedule.Window{window}
	}
	if p.Headroom.Resources != nil {
		p.Headroom.Share = oneOf(t, 0, 0.5)
	}
}

func (l layout) lastingEvents() []eventKind {
	revise := eventKind{name: "new revision", draw: func(t *rapid.T) event {
		revision := fmt.Sprint(oneOf(t, 1, 2, 0))
		return l.onGroup(t, func(g *group) { g.revise(revision) }, "its revision becomes %s", revision)
	}}
	interrupt := eventKind{name: "interruption", draw: func(t *rapid.T) event {
		pool, nth, notice := l.drawPoolIndex(t), upTo(t, 3), seconds(t, 120, 10, 400)
		return happens(func(w *world, _ *host) {
			if nodes := w.pools[pool].work(); len(nodes) > 0 {
				m := nodes[nth%len(nodes)]
				w.tell("  it is %s", m.ID)
				w.clouds[m.group.cloud].Interrupt(notice, m.ID)
			}
		}, "a node of pool %d will be taken in %v", pool, notice)
	}}
	freeze := eventKind{name: "freeze", draw: func(t *rapid.T) event {
		pool, how := l.drawPoolIndex(t), oneOf(t, "not frozen", "kept from shrinking", "paused")
		return happens(func(w *world, _ *host) {
			w.update(func(p *policy) {
				p.pools[pool].NoShrink, p.pools[pool].Paused = how == "kept from shrinking", how == "paused"
			})
		}, "update: pool %d is %s", pool, how)
	}}
	force := eventKind{name: "forced roll", draw: func(t *rapid.T) event {
		pool, in := l.drawPoolIndex(t), seconds(t, 0, 90, -120)
		return happens(func(w *world, _ *host) {
			w.update(func(p *policy) { p.pools[pool].Replace.CreatedBefore = time.Now().Add(in) })
		}, "update: the nodes of pool %d are outdated if they are created before %v from now", pool, in)
	}}
	return []eventKind{revise, {name: "demand", draw: l.drawDemand}, interrupt, force, revise, freeze}
}

func (g *group) revise(revision string) {
	t := g.template
	t.Labels, t.Revision, g.revision = g.labels(), revision, revision
	g.SetTemplate(t)
}

func TestLastingFleets(t *testing.T) {
	played, total := playAll(t, lastingHistories(histories()), quickSet)
	if played < quickSet {
		return
	}
	for _, what := range []string{rolledNodes, interruptedNodes, ordersThatFillTheTotal, fullBudgets} {
		assert.Greater(t, total[what], played/20, "too few %s", what)
	}
}

const (
	rolledNodes            = "removals of outdated nodes"
	interruptedNodes       = "removals of interrupted nodes"
	ordersThatFillTheTotal = "orders that fill the total"
	fullBudgets            = "closings that use up the budget"
)

// capped returns the total's limit, and what a node of the group takes of it. The limit is 0 if there is none.
func (p *policy) capped(g *group) (limit, each int) {
	if cores := p.total.Resources[provider.CPU]; cores > 0 {
		return int(cores / provider.Core), int(sizeOf(g.template.Capacity).cpu)
	}
	if cost := int(p.total.HourlyCost); cost > 0 {
		return cost, cmp.Or(int(g.template.Price), cost+1) // a node with no price leaves room for none
	}
	return p.total.Nodes, 1
}

func (c groupClient) judgeTotal(a *act) {
	limit, _ := c.policy.capped(c.group)
	if limit == 0 {
		return
	}
	taken, excused := 0, 0
	for _, m := range c.machines {
		if !m.live() || m.group.name == c.policy.pools[m.group.pool].dropped {
			continue
		}
		_, each := c.policy.capped(m.group)
		// An order that overtook this one may have had another policy.
		overtook := m.made != nil && m.made.by != a.by && m.made.policy != a.policy && m.made.knewOf(a)
		// No pool waits for another's look, so a machine that only a look still under way has shown is not known yet.
		unseen := m.group.pool != c.group.pool && !overlap(&a.knew, &m.listedTo) && (m.overdue || !a.meets(m.made))
		if taken += each; overtook || unseen || !a.answersFor(m) {
			excused, c.shaken = excused+each, c.shaken || overtook || m.made == nil
		}
	}
	if c.hold("totals hold", taken, excused, limit, "of the total taken"); taken == limit {
		c.tally[ordersThatFillTheTotal]++
	}
}

// judgeFreeze is for each machine that is removed.
func (c groupClient) judgeFreeze(a *act, m *machine) {
	in, _ := c.listed(m)
	if least, _ := c.bounds(c.group.pool); least.NoShrink && c.works(m) && in.InterruptAt.IsZero() && !c.doomed(a, m) {
		c.breach("a freeze holds", "%s works, and is removed", m.ID)
	}
	if !in.InterruptAt.IsZero() {
		c.tally[interruptedNodes]++
	} else if c.due(m) {
		c.tally[rolledNodes]++
	}
}

// due reports whether a roll may want the machine, going by the clock and by any revision that its group has had.
func (s scope) due(m *machine) bool {
	p := s.policy.pools[m.group.pool]
	before := p.Replace.CreatedBefore
	forced := m.Created.Before(before) && slices.ContainsFunc(s.visits[m.group.pool].readings, func(now time.Time) bool { return !now.Before(before) })
	return forced || p.Replace.Outdated && m.group.revision != "" || p.MaxAge > 0 && time.Since(m.Created)+s.gained >= p.MaxAge*9/10
}

func (p poolPolicy) rolls() bool {
	return p.Replace.Outdated || p.MaxAge > 0 || !p.Replace.CreatedBefore.IsZero()
}

// budget is the most nodes that the pool may replace at a time; 0 if it does not roll.
func (s scope) budget(pool int) int {
	p := s.policy.pools[pool]
	if !p.rolls() {
		return 0
	}
	nodes := count(s.pools[pool].nodes, func(m *machine) bool { return m.live() || s.shown(m) || time.Since(m.Created) < provisionTimeout })
	// Nodes that were deleted first still count, and so do those of orders with no clear outcome.
	if p.Replace.DeleteFirst || slices.ContainsFunc(s.groups, func(g *group) bool { return g.pool == pool && g.troubled }) {
		nodes = max(nodes, p.Max)
	}
	b := cmp.Or(p.Replace.Budget, scaler.Budget{Share: 0.1})
	return max(b.Nodes, int(b.Share*float64(nodes)), 1)
}

// judgeBudget is for the nodes that a pass has closed. Only its report can say which went by choice.
func (s scope) judgeBudget(d scaler.Decision) {
	byChoice := slices.Contains([]scaler.Reason{scaler.ReasonOutdated, scaler.ReasonMaxAge, scaler.ReasonMoveBack, scaler.ReasonUnderused}, d.Reason)
	for _, id := range d.Instances {
		m := s.machines[id]
		if m == nil || s.dry {
			continue
		}
		isNew := byChoice && !m.closedByChoice
		m.closedByChoice = byChoice && m.closed
		// The count is in the state, and a scaler that restarts, has a rival or sees its clock set back may lose a result.
		sure := !s.shaken && s.setBackBy == 0 && s.hosts[0].lives+s.hosts[1].lives == 1 && !s.behind(m.group.pool)
		if most := s.budget(m.group.pool); isNew && sure && most > 0 {
			closed := count(s.pools[m.group.pool].nodes, func(m *machine) bool { return m.closedByChoice && !m.removalSent && s.works(m) })
			if s.hold("budgets hold", closed, 0, most, "nodes closed by choice"); closed == most {
				s.tally[fullBudgets]++
			}
		}
	}
}

// unrolled returns a machine that is outdated although the scaler gives no reason for that; nil if there is none.
func (w *workload) unrolled() *machine {
	for _, m := range w.work() {
		stalled := slices.ContainsFunc(w.decisions(), func(d scaler.Decision) bool {
			return d.Reason == scaler.ReasonStalled && slices.Contains(d.Instances, m.ID)
		})
		r := w.policy.pools[w.index].Replace
		if outdated := r.Outdated && m.group.revision != "" && m.Revision != m.group.revision || m.Created.Before(r.CreatedBefore); outdated && !stalled {
			return m
		}
	}
	return nil
}
