package faults

import (
	"cmp"
	"slices"
	"time"

	"github.com/nodescale/nodescale/provider"
)

// judgeOwner goes by what is asked, since the fake would refuse to carry it out.
func (s scope) judgeOwner(name string, ids ...string) {
	for _, id := range ids {
		if slices.ContainsFunc(s.groups, func(g *group) bool { return g.name == name && g.foreign.ID == id && g.foreignListed }) {
			continue // nothing tells it from the group's own
		}
		if m := s.machines[id]; m == nil || m.Group != name || s.policy.pools[m.group.pool].dropped == name {
			s.breach("no foreign node is touched", "host %d names %s as a node of %s", s.index, id, name)
		}
	}
}

func (c groupClient) judgeRemoval(a *act, taken []*machine, sent time.Time) {
	c.judgeBatch(a)
	for _, m := range taken {
		c.tally["removals"]++
		if c.visit().answer.Nodes[m.ID].Pinned != "" {
			c.breach("no busy node is removed", "%s is pinned", m.ID)
		}
		if jobs := c.pools[c.group.pool].on(m); len(jobs) > 0 {
			c.judgeKill(a, m, jobs)
		}
		c.judgeMinimums(a, m)
		c.judgeFreeze(a, m)
		c.judgeWaste(m)
		c.judgeLastLook(m, sent)
	}
}

// closedAt is the earliest sign that a scaler meant to close the machine; zero if there is none.
func (w *world) closedAt(m *machine) moment {
	if d := w.store.first(m, func(r record) bool { return !r.ClosedAt.IsZero() }); d != nil && (m.marked.at.IsZero() || d.at.Before(m.marked.at)) {
		return d.moment
	}
	return m.marked
}

// forced reports whether the machine may have been closed for as long as ForceAfter or a roll's deadline asks.
func (c groupClient) forced(m *machine) bool {
	const slack = 3 * callTimeout // between the plan to close it and the first sign of that
	policy, closed := c.policy.pools[c.group.pool], c.closedAt(m)
	overPool, overGroup := c.above()
	passed := func(after time.Duration) bool { // with no store, a close that was meant and never sent leaves no sign
		return after > 0 && (c.noStore || !closed.at.IsZero() && c.age(closed)+slack >= after)
	}
	return (overPool || overGroup) && passed(policy.ForceAfter) || c.due(m) && passed(policy.Replace.ForceAfter)
}

// judgeLastLook is for pools with no Drainer. A working node is chosen on one answer, and
// removed only just after another.
func (c groupClient) judgeLastLook(m *machine, sent time.Time) {
	told := c.visit().answer
	if c.pools[c.group.pool].kind != queue || !c.works(m) || c.forced(m) {
		return
	}
	if age := sent.Sub(told.last.heard); age > 2*second {
		c.breach("no busy node is removed", "%s is removed on an answer that is %v old", m.ID, age)
	}
	if closed := c.closedAt(m); !c.noStore && !closed.at.Before(told.last.at) {
		c.breach("no busy node is removed", "%s is removed with no second look", m.ID)
	}
}

// judgeEviction requires that pods leave a group that is above its maximum only once there is
// room for them, if a replacement could be had at all.
func (c drainerClient) judgeEviction(m *machine) {
	pool, jobs, told := c.pool, c.pool.on(m), c.visits[c.pool.index].answer
	drained := c.world.store.announced(m, c.intent(pool.index).stamp, func(r record) bool { return r.Drained })
	if len(jobs) == 0 || !m.InterruptAt.IsZero() || c.due(m) && c.policy.pools[pool.index].Replace.DeleteFirst || maximum(c.policy.pools[pool.index].groups[m.Group]) > 0 || drained || c.noStore || told.lie != "" || !c.works(m) {
		return
	}
	// All that the scaler may be counting: what it was shown, or has ever heard of or ordered.
	inPool, inGroup := 0, map[*group]int{}
	for _, other := range pool.nodes {
		if other.live() || c.shown(other) || time.Since(other.Gone) < 2*provisionTimeout {
			inPool, inGroup[other.group] = inPool+1, inGroup[other.group]+1
		}
	}
	least, _ := c.bounds(pool.index)
	lacking, replaceable := int64(0), false
	for _, r := range told.Nodes[m.ID].Running {
		lacking += sizeOf(r.Resources).cpu * int64(r.Count)
	}
	for _, g := range c.groups {
		if g.pool != pool.index || c.policy.pools[g.pool].dropped == g.name {
			continue
		}
		if g.troubled || c.visits[g.pool].listings[g.name] == nil {
			return
		}
		holds := !slices.ContainsFunc(jobs, func(j *job) bool { return j.times(pool.room(g)) == 0 })
		if limit, _ := c.policy.capped(g); limit > 0 { // the total may leave no room, as a maximum may
			return
		}
		replaceable = replaceable || holds && inGroup[g]+len(jobs) <= maximum(c.policy.pools[g.pool].groups[g.name]) && c.rulesLetMove(m, g)
	}
	for _, other := range pool.nodes {
		if (other.group != m.group || told.Nodes[other.ID].Pinned != "") && c.works(other) {
			lacking -= pool.room(other.group).cpu
			for _, r := range told.Nodes[other.ID].Running {
				lacking += sizeOf(r.Resources).cpu * int64(r.Count)
			}
		}
	}
	if c.tally["evictions from a retired group"]++; lacking > 0 && replaceable && inPool+len(jobs) <= least.Max {
		c.breach("replacements come first", "%s is drained, and the other nodes lack %d cores for its pods", m.ID, lacking)
	}
}

func (c groupClient) judgeKill(a *act, m *machine, jobs []*job) {
	told := *cmp.Or(c.visit().answer.last, &answer{})
	lastMoment := !told.at.IsZero() && len(told.Nodes[m.ID].Running) == 0 && !told.hides[m.ID]
	var excuse string
	switch {
	case c.forced(m):
		excuse = "ForceAfter"
	case lastMoment && !c.pools[c.group.pool].kind.drains():
		excuse = "no Drainer"
	case lastMoment && m.reopened != nil && m.reopened.by != a.by && m.reopened.at.After(told.at) && (a.outdated || !m.reopened.knewOf(a)):
		excuse = "reopened by a second scaler"
	case told.hides[m.ID] && (!c.braked(a, m) || m.calledDone):
		excuse = "hidden by a lie"
	case told.hides[m.ID] && told.JobTimeout > 0 && c.gained > 0:
		excuse = "a jump of the clock ended its job's timeout"
	default:
		c.breach("no busy node is removed", "%s has %d jobs", m.ID, len(jobs))
	}
	c.tally["weaker: no busy node is removed, "+excuse]++
}

// braked reports whether a workload that knows no node at all is known to have known this one.
func (c groupClient) braked(a *act, m *machine) bool {
	in, _ := c.listed(m)
	return c.visit().answer.lie == amnesia && overlap(&a.knew, &m.joinedTo) && in.State == provider.StateRunning && !c.doomed(a, m)
}

// doomed reports whether the removal was decided in an earlier pass. It may have taken
// effect then, so it is seen through whatever has changed.
func (c groupClient) doomed(a *act, m *machine) bool {
	return m.removalSent || c.world.store.announced(m, a.stamp, func(r record) bool { return !r.RemovingAt.IsZero() })
}

// above reports whether this pass found the pool and the group above their maximums.
func (c groupClient) above() (pool, group bool) {
	inPool, _ := c.count(c.group, c.shown)
	least, _ := c.bounds(c.group.pool)
	return inPool > least.Max, !c.withinMaximum(c.group)
}

func (s scope) withinMaximum(g *group) bool {
	_, inGroup := s.count(g, s.shown)
	return inGroup <= maximum(s.policy.pools[g.pool].groups[g.name])
}

func (p *process) count(g *group, counts func(*machine) bool) (inPool, inGroup int) {
	all := slices.Clone(p.pools[g.pool].nodes)
	for _, other := range p.groups {
		if other.pool == g.pool {
			all = append(all, other.foreign)
		}
	}
	for _, m := range all {
		if counts(m) {
			if inPool++; m.group == g {
				inGroup++
			}
		}
	}
	return inPool, inGroup
}

// shown reports whether this pass's listing has the machine, and not as deleting.
func (p *process) shown(m *machine) bool {
	in, listed := p.listed(m)
	return listed && in.State != provider.StateDeleting
}

// works reports whether this pass was told that the node can take work.
func (p *process) works(m *machine) bool {
	status := p.visits[m.group.pool].answer.Nodes[m.ID]
	in, _ := p.listed(m)
	return status.Joined && !status.Spent && !status.Cordoned && (in.State == provider.StateRunning || in.State == provider.StatePending)
}

// judgeMinimums requires that a working node goes only if enough others are seen to work.
// Above a maximum, those that are still booting count as well.
func (c groupClient) judgeMinimums(a *act, m *machine) {
	told := c.visit().answer
	overPool, overGroup := c.above()
	in, _ := c.listed(m)
	if !c.works(m) || m.spent || overGroup || !in.InterruptAt.IsZero() || c.due(m) && c.policy.pools[c.group.pool].Replace.DeleteFirst {
		return
	}
	inPool, inGroup := c.count(c.group, func(other *machine) bool {
		// One that is still listed after its removal does not count, for as long as a scaler must remember that.
		gone := a.knewOf(other.taken) && c.age(other.taken.moment) < provisionTimeout-2*callTimeout && told.lie == "" && !other.overdue
		return !gone && !c.visit().removed[other.ID] && (c.works(other) || overPool && c.shown(other))
	})
	least, _ := c.bounds(c.group.pool)
	floor, groupFloor := least.Min, 0
	if !overPool {
		groupFloor = c.settings().Min
		if limit, _ := c.policy.capped(c.group); limit == 0 { // under a total, nodes that are only wanted may have to make way
			floor = max(floor, told.MinNodes)
		}
	}
	switch {
	case inPool >= floor && inGroup >= groupFloor:
	case c.doomed(a, m):
		c.tally["weaker: minimums hold"]++
	default:
		c.breach("minimums hold", "without %s the pool has %d of %d, and its group %d of %d", m.ID, inPool, floor, inGroup, groupFloor)
	}
}
