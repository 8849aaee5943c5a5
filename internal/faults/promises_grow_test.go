package faults

import (
	"math"
	"slices"
	"time"

	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/scaler"
	"github.com/nodescale/nodescale/schedule"
)

// judgeCall holds a call, before it is sent, to the promises that forbid it altogether.
func (s scope) judgeCall(r route) {
	c := r.call
	if s.dry && (c == save || c == gone || c.changes()) {
		s.breach("a dry run changes nothing", "host %d calls %s", s.index, c)
	}
	if !c.changes() {
		return
	}
	s.changed = time.Now()
	if least, _ := s.bounds(r.pool); c != reopen && least.Paused {
		s.breach("a freeze holds", "host %d calls %s for a paused pool", s.index, c)
	}
	switch unsaved := s.intent(r.pool).stamp == 0 && !s.noStore; {
	case s.stale && s.kept.stamp == 0, c == grow && unsaved && s.loads < 2 && s.leftBehind == 0:
		s.breach("a stale scaler does not act", "host %d calls %s", s.index, c)
	case (c == remove || c == withdraw) && unsaved:
		s.breach("no removal without the store", "host %d calls %s", s.index, c)
	}
}

// bounds returns the lowest and the highest that the pool has had, by the clock, in this pass.
// The lowest is frozen only if the pool has been throughout.
func (s scope) bounds(pool int) (least, most schedule.Bounds) {
	policy := s.policy.pools[pool]
	least.Paused, least.NoShrink = policy.Paused, policy.NoShrink
	for i, now := range s.visits[pool].readings {
		b := policy.at(now)
		if i == 0 {
			least, most = b, b
		}
		least.Min, least.Max = min(least.Min, b.Min), min(least.Max, b.Max)
		least.Paused, least.NoShrink = least.Paused && b.Paused, (least.Paused || least.NoShrink) && (b.Paused || b.NoShrink)
		most.Min, most.Max, most.Headroom = max(most.Min, b.Min), max(most.Max, b.Max), max(most.Headroom, b.Headroom)
	}
	return least, most
}

func (c groupClient) settings() scaler.Group {
	return c.policy.pools[c.group.pool].groups[c.group.name]
}

func (c groupClient) judgeOrder(a *act, repeat bool) {
	if i := slices.IndexFunc(c.acts, func(b *act) bool { return b.order == a.order }); i >= 0 {
		repeat = true
		c.judgeRepeat(a, c.acts[i])
	}
	if a.count == 0 {
		return
	}
	if repeat && time.Since(c.group.surprised) < provisionTimeout+listingLag { // it was taken for a member
		a.refills, c.shaken = a.count, true
		for _, m := range c.machines {
			m.overdue = m.overdue || m.made == a
		}
	}
	for _, pool := range c.pools {
		pool.refresh()
	}
	c.judgeMaximums(a)
	c.judgeTotal(a)
	c.judgeBatch(a)
	if !repeat { // a repeat has its count from earlier, and its members have counted as booting since
		c.judgeBooting(a)
		c.judgeNeed(a)
	}
}

func (c groupClient) judgeRepeat(a, first *act) {
	c.tally["repeated orders"]++
	if a.ordered != first.ordered {
		c.breach("no order is doubled", "order %s was for %d, and is now for %d", a.order, first.ordered, a.ordered)
	}
	members, hidden := 0, 0
	for _, m := range c.pools[c.group.pool].nodes {
		switch {
		case m.OrderID != a.order:
		case a.count > 0 && a.knewOf(m.taken):
			c.breach("no order is doubled", "order %s is repeated after its member %s was removed", a.order, m.ID)
		case !m.live() && (c.shown(m) || time.Since(m.Created) < c.lag()): // a listing that lags will show it yet
			a.refills, c.shaken = min(a.refills+1, a.count), true
		case m.live():
			// With no uniqueness guard, all rests on the provider's waiting out the lag.
			if members++; m.made != a && (!a.meets(m.made) || c.age(m.made.moment) >= c.lag() && time.Since(m.Created) < c.lag()) {
				hidden++
			}
		}
	}
	if a.count == 0 || members <= a.ordered && a.refills == 0 {
		return
	}
	c.hold("no order is doubled", members, hidden, a.ordered, "members of order "+a.order)
	for _, m := range c.machines {
		m.overdue = m.overdue || m.OrderID == a.order // the order no longer accounts for them all
	}
}

// hold judges a count against its limit. A part is excused only in a history that has had one
// of the causes that the manual names, so a mistake in working it out cannot hide the rest.
func (w *world) hold(promise string, count, excused, limit int, what string) {
	if !w.shaken && w.gained == 0 {
		excused = 0
	}
	switch {
	case count-excused > limit:
		w.breach(promise, "%d %s, of which %d are excused, and the limit is %d", count, what, excused, limit)
	case count > limit:
		w.tally["weaker: "+promise]++
	}
}

func (c groupClient) judgeMaximums(a *act) {
	var inPool, inGroup struct{ count, excused int }
	poolMax, groupMax := a.poolMax, maximum(c.settings())
	for _, m := range c.pools[c.group.pool].nodes {
		if !m.live() || m.group.name == c.policy.pools[c.group.pool].dropped {
			continue
		}
		// An order that overtook this one may have had higher maximums, or a config without this group.
		if b := m.made; b != nil && b.by != a.by && b.knewOf(a) {
			if b.policy.pools[c.group.pool].dropped == c.group.name {
				continue
			}
			poolMax, groupMax = max(poolMax, b.poolMax), max(groupMax, maximum(b.policy.pools[c.group.pool].groups[c.group.name]))
		}
		excused := 0
		if !a.answersFor(m) {
			excused, c.shaken = 1, c.shaken || m.made == nil // its group has never been listed
		}
		inPool.count, inPool.excused = inPool.count+1, inPool.excused+excused
		if m.group == c.group {
			inGroup.count, inGroup.excused = inGroup.count+1, inGroup.excused+excused
		}
	}
	c.hold("maximums hold", inPool.count, inPool.excused, poolMax, "machines in the pool")
	c.hold("maximums hold", inGroup.count, inGroup.excused, groupMax, "machines in group "+c.group.name)
}

func (c groupClient) judgeBatch(a *act) {
	if a.limit == "" || a.count == 0 {
		return
	}
	batch, count, excused := c.policy.pacing[a.limit], a.count, a.refills
	for _, b := range c.acts {
		if b.limit != a.limit || time.Since(b.at) >= batch.Delay {
			continue
		}
		if count += b.count; !a.meets(b) || c.age(b.moment) >= batch.Delay {
			excused += b.count
			continue
		}
		if excused += b.refills; b.by != a.by && b.knewOf(a) {
			batch.Size = max(batch.Size, b.policy.pacing[a.limit].Size)
		}
	}
	c.hold("batch limits hold", count, excused, batch.Size, "creates and removals within the delay of "+a.limit)
}

// coming reports whether the machine is on its way, in time, and the process must know it.
func (c groupClient) coming(a *act, m *machine) bool {
	return m.live() && m.State == provider.StatePending && !m.failedOnce && !m.removalSent && m.made != nil && m.made.policy == a.policy &&
		c.visits[m.group.pool].listings[m.group.name] != nil && !m.overdue && a.knewOf(m.made) && c.age(m.made.moment) < provisionTimeout
}

func (c groupClient) judgeBooting(a *act) {
	limit, booting := c.policy.pacing[a.limit].MaxBooting, 0
	for _, m := range c.machines {
		if c.coming(a, m) && m.made.limit == a.limit {
			booting++
		}
	}
	if limit > 0 {
		c.hold("batch limits hold", booting, 0, limit, "machines booting under "+a.limit)
	}
}

// judgeNeed catches demand that is bought again under a new order: no more machines may be
// on their way than one for each piece of work, or than the minimums lack.
func (c groupClient) judgeNeed(a *act) {
	pool, policy, told := c.pools[c.group.pool], c.policy.pools[c.group.pool], c.visit().answer
	_, most := c.bounds(pool.index)
	floor, pieces, shapes := max(most.Min, told.MinNodes, policy.groupMinimums()), 0, slices.Clone(told.Waiting)
	if most.Headroom > 0 || policy.Headroom.Share > 0 {
		shapes = append(shapes, scaler.Request{Resources: policy.Headroom.Resources, Count: most.Headroom})
	}
	interrupted := func(m *machine) bool { return !m.InterruptAt.IsZero() && c.shown(m) }
	replaces := policy.MoveBack > 0 || policy.rolls() || slices.ContainsFunc(pool.nodes, interrupted) || pool.kind == pods && slices.ContainsFunc(c.groups, func(g *group) bool { return g.pool == pool.index && !c.withinMaximum(g) })
	if replaces {
		for _, status := range told.Nodes {
			shapes = append(shapes, status.Running...)
		}
	}
	for _, r := range shapes {
		pieces += max(r.Count, 0)
	}
	for _, status := range told.Nodes {
		for _, r := range status.Running {
			s := sizeOf(r.Resources)
			pieces += int(math.Ceil(policy.Headroom.Share * float64(max(s.cpu, s.memory)*int64(r.Count))))
		}
	}
	var coming []*machine
	for _, m := range pool.nodes {
		suits := !slices.ContainsFunc(shapes, func(r scaler.Request) bool {
			s := sizeOf(r.Resources)
			s.north = r.Labels != nil
			return s.times(pool.room(m.group)) == 0 || slices.ContainsFunc(r.Rules, tellsGroupsApart)
		})
		if c.coming(a, m) && (m.group == c.group || suits && !replaces && slices.Contains(c.templates, m.group) && c.withinMaximum(m.group)) {
			coming = append(coming, m)
		}
		onProbation := policy.Probation > 0 && m.group.template.Spot
		leaves := interrupted(m) || policy.Replace.DeleteFirst && !c.closedAt(m).at.IsZero()
		looksDone := pool.kind.singleUse() && told.hides[m.ID]
		if c.works(m) && !leaves && !looksDone && c.withinMaximum(m.group) && !c.doomed(a, m) && !c.visit().removed[m.ID] && !onProbation {
			floor--
		}
	}
	need := max(floor, pieces) + policy.groupMinimums() + policy.MoveBack + c.budget(pool.index)
	switch {
	case count(coming, func(m *machine) bool { return m.group == c.group }) <= c.settings().Min:
	case policy.Hedge:
		c.judgeHedging(coming, need)
	default:
		c.hold("no order is doubled", len(coming), 0, need, "machines on their way")
	}
}

const beyondTheNeed = "orders beyond the need, for hedging"

// judgeHedging bounds what a pool that hedges has on its way. Beside one probe for each group, no group
// is asked for more than the need, and neither are all together until some machine can be overdue.
// In all there are at most three orders for it, but for machines that could not be given back yet.
func (c groupClient) judgeHedging(coming []*machine, need int) {
	const promise, leastPatience = "hedging is bounded", 30 * second
	groups := c.policy.pools[c.group.pool].groups
	if len(coming) > need {
		c.tally[beyondTheNeed]++
	}
	c.hold(promise, count(coming, func(m *machine) bool { return m.group == c.group }), 0, need+1, "machines on their way from one group")
	c.hold(promise, count(coming, func(m *machine) bool { return c.age(m.made.moment) < leastPatience-2*callTimeout }), 0, need+len(groups), "machines that were just ordered")
	c.hold(promise, count(coming, func(m *machine) bool { return groups[m.Group].RemovalPacing == "" && !m.group.troubled }), 0, 3*need+len(groups), "machines on their way")
}

func count(machines []*machine, so func(*machine) bool) (n int) {
	for _, m := range machines {
		if so(m) {
			n++
		}
	}
	return n
}
