// Package draft is a pool's fleet as one plan will leave it.
//
// What was observed is in exported fields. What the plan decides is not, and changes only through
// a few verbs, which keep the counts right: [Pool.Place] work on nodes, [Pool.Buy] nodes, mark
// one to [Node.Leave], [Pool.Keep] one with a reason, ask how much [Pool.Room] the bounds allow,
// and [Pool.Try] a change that is undone unless it works out. It knows no policy beyond bounds and caps.
package draft

import (
	"fmt"
	"slices"
	"time"

	"github.com/nodescale/nodescale/expander"
	"github.com/nodescale/nodescale/internal/plan/why"
	"github.com/nodescale/nodescale/internal/state"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/schedule"
)

// A Pool is the draft of one pool. Set its exported fields, and then [Pool.Add] its groups.
type Pool struct {
	why.Journal
	Now time.Time
	// Blind says that the workload could not be observed, so that no node is known to be idle.
	Blind bool
	// StoreDown says that the state cannot be saved, so that nothing may be removed.
	StoreDown bool
	Bounds    schedule.Bounds
	// Floor is the fewest nodes that the pool should have, and FloorFor the reason. It may be above the maximum.
	Floor    int
	FloorFor why.Reason
	Expander expander.Filter
	// Headroom is the spare room to keep.
	Headroom Request
	// Reported is the running work by node ID, for the nodes of groups that cannot be listed. Only rules go by it.
	Reported map[string][]Request
	// Peers are all the pools of the plan. Rules count the work that any of them has placed.
	Peers []*Pool

	caps          []*member
	wishing, owed bool
	groups        []*Group
	named         map[string]*Group
	nodes         []*Node // of all groups, the planned ones last
	unusual       []*Node
	size          int // towards the maximum
	inLocation    map[string]int
	tiers         []int           // by group; nil until first needed
	noStatus      Status          // that of every planned node
	noRecord      state.Node      // likewise
	kept          map[keepKey]int // indexes into Standing
	lastKept      keepKey         // nodes that stay for one cause mostly come in a row
	lastKeptAt    int
	divisions     map[ruleKey]*division
	running       map[string][]holding // by tag; nil until first needed
}

// A Group is one of a pool's groups.
type Group struct {
	Name               string
	Priority, Min, Max int
	Template           provider.Template
	HasTemplate        bool
	Room               provider.Resources // that an empty node offers to work; nil if unknown
	ReadErr            error              // why it cannot be read; nil if it can
	// Assumed is how many nodes it might have, if it has never been listed. After AssumedUntil it counts as empty.
	Assumed      int
	AssumedUntil time.Time
	Saved        *state.Group
	// Barred says why it cannot be chosen, and Waiting why it gets no order yet, though it can.
	Barred, Waiting *why.Decision
	// Overflows says that its batch limit is reached, and that the pool then prefers any other group.
	Overflows bool
	// Trust is how far demand may rely on it, and Distrust says why not fully.
	Trust    Trust
	Distrust *why.Decision
	Losses   float64 // as for expander.Option
	// Probation is until when its spot nodes may not take the place of others; zero if they may.
	Probation time.Time
	// Delay says why it is not used yet. It is in the way only once the group is wanted.
	Delay *why.Decision

	pool    *Pool
	index   int
	nodes   []*Node // without the planned ones
	unusual []*Node
	planned []*Node
	size    int           // towards its maximum, with assumed and planned nodes
	passed  *why.Decision // why it was not chosen
	wanted  bool
	// delivering says that some of its nodes are on their way.
	delivering bool
}

// Expect spares [Pool.Add] some copying. It takes the number of groups, and memory for two lists of nodes.
func (p *Pool) Expect(groups int, nodes, unusual []*Node) {
	p.groups, p.nodes, p.unusual = make([]*Group, 0, groups), nodes[:0], unusual[:0]
}

// Add gives the pool a group, with the nodes that it has or may have.
func (p *Pool) Add(g *Group, nodes []*Node) {
	if p.named == nil {
		p.named, p.inLocation, p.kept = map[string]*Group{}, map[string]int{}, map[keepKey]int{}
	}
	g.pool, g.index, g.nodes, g.size = p, len(p.groups), nodes, g.Assumed
	forMinimums, before := 0, len(p.unusual)
	for _, n := range nodes {
		if n.CountsForMax() {
			g.size++
		}
		if n.CountsForMin() {
			forMinimums++
		}
		if !n.isUsual() {
			p.unusual, g.delivering = append(p.unusual, n), g.delivering || n.IsBooting()
		}
	}
	g.unusual = slices.Clip(p.unusual[before:])
	p.groups, p.named[g.Name], p.nodes, p.size = append(p.groups, g), g, append(p.nodes, nodes...), p.size+g.size
	p.inLocation[g.Template.Location] += forMinimums
	if !g.delivering {
		g.Saved.Sequence = 0 // it is set anew when nodes are next bought from it
	}
}

// Groups returns the pool's groups in the policy's order. Callers do not change this slice, nor those of nodes.
func (p *Pool) Groups() []*Group { return p.groups }

// Nodes returns the nodes of all groups, the planned ones last.
func (p *Pool) Nodes() []*Node { return p.nodes }

// Unusual returns the nodes that were found to be anything but ready, open and left alone by all. Most of a
// fleet is just that, so a step that looks for trouble, or for a change under way, can pass over the rest.
func (p *Pool) Unusual() []*Node { return p.unusual }

// AnyBooting reports whether a node is on its way or planned.
func (p *Pool) AnyBooting() bool {
	return slices.ContainsFunc(p.groups, (*Group).IsAsked)
}

// Count is how many of the pool's nodes are so.
func (p *Pool) Count(so func(*Node) bool) int { return Count(p.nodes, so) }

// InLocation is how many nodes the pool has, or plans, in a location.
func (p *Pool) InLocation(location string) int { return p.inLocation[location] }

// Room is how many more nodes the pool's maximum and its caps allow, of the lightest kind. It is negative above the maximum.
func (p *Pool) Room() int {
	if len(p.caps) == 0 {
		return p.Bounds.Max - p.size
	}
	most := 0
	for _, g := range p.groups {
		room, _ := p.capRoom(g)
		most = max(most, room)
	}
	return min(p.Bounds.Max-p.size, most)
}

// Size is how many nodes count towards the pool's maximum.
func (p *Pool) Size() int { return p.size }

// OwnRoom is how many more nodes the group's own maximum allows.
func (g *Group) OwnRoom() int { return g.Max - g.size }

// RoomIn is how many more nodes both maximums and the caps allow the group.
func (p *Pool) RoomIn(g *Group) int {
	room, _ := p.capRoom(g)
	return min(g.OwnRoom(), p.Bounds.Max-p.size, room)
}

// Index is the group's place in its pool.
func (g *Group) Index() int { return g.index }

// Nodes returns the group's nodes, without the planned ones.
func (g *Group) Nodes() []*Node { return g.nodes }

// Unusual returns the group's part of [Pool.Unusual].
func (g *Group) Unusual() []*Node { return g.unusual }

// Count is how many of the group's nodes are so, without the planned ones.
func (g *Group) Count(so func(*Node) bool) int { return Count(g.nodes, so) }

// Planned returns the nodes that the plan would buy from the group.
func (g *Group) Planned() []*Node { return g.planned }

// ToOrder returns the planned nodes that are to be ordered now. The others have work that a rule lets run only
// if some other node can be had, so they wait until its order is accepted.
func (g *Group) ToOrder() []*Node {
	if !slices.ContainsFunc(g.planned, func(n *Node) bool { return n.contingent }) {
		return g.planned
	}
	return Those(g.planned, func(n *Node) bool { return !n.contingent })
}

// PassedOver says why the group was last not chosen; nil if it never came up.
func (g *Group) PassedOver() *why.Decision { return g.passed }

// Want notes that demand which the group suits is waiting.
func (g *Group) Want() { g.wanted = true }

// Wanted reports whether demand that the group suits has found no better one.
func (g *Group) Wanted() bool { return g.wanted }

// Obstacle says what keeps demand from the group for the time being; nil if nothing does.
func (g *Group) Obstacle() *why.Decision {
	if g.Barred == nil && g.wanted {
		return g.Delay
	}
	return g.Barred
}

// Assumed is how many nodes the groups that were never listed might have.
func (p *Pool) Assumed() (n int) {
	for _, g := range p.groups {
		n += g.Assumed
	}
	return n
}

type keepKey struct {
	group  *Group
	reason why.Reason
	detail string
}

// Keep reports that a node stays, unless the cause is empty. Nodes of a group that stay for one
// cause share a decision, which has the earliest end.
func (p *Pool) Keep(n *Node, cause why.Decision) {
	if cause.Reason == "" || cause.Reason == n.keptFor {
		return
	}
	n.keptFor = cause.Reason
	if last := &p.lastKept; last.group != n.Group || last.reason != cause.Reason || last.detail != cause.Detail {
		key := keepKey{n.Group, cause.Reason, cause.Detail}
		if _, ok := p.kept[key]; !ok {
			p.kept[key] = len(p.Standing)
			const usual = 64 // nodes that stay for one cause
			cause.Kind, cause.Group, cause.Instances = why.Keep, n.Group.Name, make([]string, 0, min(len(n.Group.nodes), usual))
			p.Say(cause)
		}
		p.lastKept, p.lastKeptAt = key, p.kept[key]
	}
	d := &p.Standing[p.lastKeptAt]
	d.Instances, d.Count = append(d.Instances, n.ID), d.Count+1
	if cause.Until.Before(d.Until) {
		d.Until = cause.Until
		p.WakeAt(d.Until)
	}
}

// Try makes a change, and takes back the work that it placed and the nodes that it bought unless it reports success.
func (p *Pool) Try(change func() (worked bool)) (worked bool) {
	undo := p.snapshot()
	if worked = change(); !worked {
		undo()
	}
	return worked
}

// Could is [Pool.Try] for a question: it always takes the change back, and leaves no trace in the report.
func (p *Pool) Could(change func() (worked bool)) bool {
	for _, g := range p.groups {
		defer func(passed *why.Decision, sequence int) { g.passed, g.Saved.Sequence = passed, sequence }(g.passed, g.Saved.Sequence)
	}
	defer p.snapshot()()
	return change()
}

func (p *Pool) snapshot() (undo func()) {
	loads := make([]load, len(p.nodes))
	for i, n := range p.nodes {
		loads[i] = n.load
	}
	return func() {
		p.unplan(len(loads))
		for i, n := range p.nodes {
			n.load = loads[i]
		}
	}
}

// unplan takes back the nodes from an index on.
func (p *Pool) unplan(from int) {
	for _, n := range p.nodes[from:] {
		g := n.Group
		g.planned, g.size, p.size = g.planned[:len(g.planned)-1], g.size-1, p.size-1
		p.inLocation[g.Template.Location]--
	}
	p.nodes = p.nodes[:from]
}

// FloorDetail says in words what sets the floor.
func (p *Pool) FloorDetail() string {
	if p.FloorFor == why.Minimum && p.Bounds.MinRule != "" {
		return fmt.Sprintf("rule %s sets a minimum of %d", p.Bounds.MinRule, p.Floor)
	}
	return "the pool needs " + why.Nodes(p.Floor)
}

// MaximumDetail says in words what sets the maximum.
func (p *Pool) MaximumDetail() string {
	if p.Bounds.MaxRule != "" {
		return fmt.Sprintf("rule %s sets a maximum of %d", p.Bounds.MaxRule, p.Bounds.Max)
	}
	return fmt.Sprintf("the pool's maximum is %d", p.Bounds.Max)
}

// Frozen says why no working node may be removed by choice; nil if one may.
func (p *Pool) Frozen() *why.Decision {
	if !p.Bounds.Paused && !p.Bounds.NoShrink {
		return nil
	}
	cause := &why.Decision{Reason: why.NoShrink, Detail: "the pool is kept from shrinking"}
	if p.Bounds.Paused {
		cause = &why.Decision{Reason: why.Paused, Detail: "the pool is paused"}
	}
	if p.Bounds.FreezeRule != "" {
		cause.Detail += " by rule " + p.Bounds.FreezeRule
	}
	return cause
}

// WhyFull says why the pool has no room for a node of the group.
func (p *Pool) WhyFull(g *Group) why.Decision {
	if room, tightest := p.capRoom(g); room <= 0 && p.size < p.Bounds.Max && p.Assumed() == 0 {
		return tightest.whyFull()
	}
	for _, g := range p.groups {
		if g.Assumed > 0 {
			return why.Decision{Reason: why.Unobserved, Until: g.AssumedUntil, Detail: fmt.Sprintf("%s has never been listed, and may hold %s", g.Name, why.Nodes(g.Assumed))}
		}
	}
	return why.Decision{Reason: why.Maximum, Detail: p.MaximumDetail()}
}
