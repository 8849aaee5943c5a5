package draft

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/nodescale/nodescale/expander"
	"github.com/nodescale/nodescale/internal/pack"
	"github.com/nodescale/nodescale/internal/plan/why"
)

// A purchase is a choice among groups for the next nodes.
type purchase struct {
	*Pool
	work    *Work
	options []expander.Option
	stacks  map[string]*stack // by group
	delayed []*Group          // that would be options but for their delay
}

// Buy plans new nodes for the work.
func (p *Pool) Buy(w *Work, groups []*Group) {
	if w.tiedLeft() {
		p.buyTied(w, groups)
	} else {
		p.buyInBulk(w, groups)
	}
}

// buyInBulk packs the rest afresh after each choice, since the next group's nodes may be of another size.
func (p *Pool) buyInBulk(w *Work, groups []*Group) {
	if w.Done() {
		return
	}
	byTrust(groups, func(groups []*Group) {
		for bought := true; bought && !w.Done(); {
			known := map[string]*stack{}
			bought = newPurchase(p, w, groups, func(g *Group) *stack { return w.pack(g, known) }).make()
		}
	}, func() { p.fill(w, groups, func(n *Node) bool { return n.InDoubt }) })
}

// House places the work on the groups' nodes, and buys nodes for the rest. It reports whether all has a node.
func (p *Pool) House(w *Work, groups []*Group) (done bool) {
	p.Place(w, groups)
	p.Buy(w, groups)
	return w.Done()
}

// HouseAll is [Pool.House] for work that moves whole or not at all, so only its result says what was housed. The node that the
// expander chooses for one piece can leave a rule no place for the next. So if tied work does not fit, each group is tried alone.
func (p *Pool) HouseAll(w *Work, groups []*Group) (done bool) {
	if !w.tiedLeft() || len(groups) == 1 {
		return p.House(w, groups)
	}
	among := func(some ...*Group) bool { return p.Try(func() bool { return p.House(w.Clone(), some) }) }
	return among(groups...) || slices.ContainsFunc(byTier(groups), func(g *Group) bool { return among(g) })
}

// BuyEmpty plans n nodes for their own sake, and returns how many it could not.
func (p *Pool) BuyEmpty(n int, reason why.Reason, groups []*Group) (left int) {
	if n <= 0 {
		return 0
	}
	s := stackOf([]pack.Run{{Bins: n}})
	w := &Work{reason: reason}
	byTrust(groups, func(groups []*Group) {
		for bought := true; bought && s.nodes > 0; {
			bought = newPurchase(p, w, groups, func(*Group) *stack { return s }).make()
		}
	}, func() {
		for _, n := range p.nodes {
			if s.nodes > 0 && n.InDoubt && n.takesWork() && slices.Contains(groups, n.Group) {
				n.neededFor, s.nodes = cmp.Or(n.neededFor, reason), s.nodes-1
			}
		}
	})
	return s.nodes
}

// NodesFor returns a function that says how many new nodes of a group the rest of the work would take.
// Of tied work it counts only the next piece, as the others may have to go elsewhere.
func (p *Pool) NodesFor(w *Work) func(*Group) int {
	known, next := map[string]*stack{}, map[*Group]int{}
	for _, i := range w.tied {
		if r := w.Requests[i]; w.Left[i] > 0 {
			allowed, _ := p.Allowed(r, Those(p.groups, func(g *Group) bool { return g.HasTemplate && g.MayHold(r) }))
			for _, g := range allowed {
				next[g] = 1
			}
		}
	}
	return func(g *Group) int { return max(w.pack(g, known).nodes, next[g]) }
}

func newPurchase(pool *Pool, w *Work, groups []*Group, stackFor func(*Group) *stack) *purchase {
	p := &purchase{Pool: pool, work: w, options: make([]expander.Option, 0, len(groups)), stacks: map[string]*stack{}}
	for _, g := range groups {
		switch {
		case g.Barred != nil:
			g.passed = g.Barred
			p.WakeAt(g.Barred.Until)
		case g.size >= g.Max:
			g.passed = &why.Decision{Reason: why.GroupMaximum, Detail: fmt.Sprintf("the maximum of %s is %d", g.Name, g.Max)}
		case p.RoomIn(g) <= 0:
			g.passed = new(p.WhyFull(g))
		default:
			p.consider(g, stackFor(g))
		}
	}
	p.narrow()
	return p
}

// consider makes an option of a group that has room, given the nodes that the work would take there.
func (p *purchase) consider(g *Group, s *stack) {
	switch {
	case s.nodes == 0:
		g.passed = cmp.Or(g.passed, &why.Decision{Reason: why.Unsuitable, Detail: "the work does not fit or suit its nodes"})
	case g.Delay != nil && p.work.reason != why.GroupMinimum:
		g.passed, p.delayed = g.Delay, append(p.delayed, g)
	default:
		n := min(s.nodes, p.RoomIn(g))
		option := g.option(n, p.work.used(s, n))
		option.Losses = g.Losses
		p.options, p.stacks[g.Name] = append(p.options, option), s
		g.passed = &why.Decision{Reason: why.LessPreferred, Detail: "the expander did not choose it"}
	}
}

// narrow drops the options that the expander is not to choose while there are others.
func (p *purchase) narrow() {
	if len(p.options) < 2 {
		return
	}
	p.drop(why.Decision{Reason: why.Suspect, Detail: "each untested group is asked for one node first"}, func(g *Group) bool { return !g.awaitsTest() })
	oldest := slices.MinFunc(p.options, func(a, b expander.Option) int {
		return p.named[a.Group].Saved.Tried.Compare(p.named[b.Group].Saved.Tried)
	})
	p.drop(why.Decision{Reason: why.Tried, Detail: "it failed more recently than another group"}, func(g *Group) bool {
		return g.Saved.Tried.After(p.named[oldest.Group].Saved.Tried)
	})
	p.drop(why.Decision{Reason: why.Paced, Detail: "its batch limit is reached, and the pool overflows"}, func(g *Group) bool { return g.Overflows })
}

func (p *purchase) drop(cause why.Decision, unwanted func(*Group) bool) {
	if !slices.ContainsFunc(p.options, func(o expander.Option) bool { return !unwanted(p.named[o.Group]) }) {
		return
	}
	p.options = slices.DeleteFunc(p.options, func(o expander.Option) bool {
		g := p.named[o.Group]
		if unwanted(g) {
			g.passed = &cause
		}
		return unwanted(g)
	})
}

// make takes nodes from the winner's stack, for as long as the expander chooses groups
// that share it. It reports whether it planned any.
func (p *purchase) make() bool {
	g := p.choose()
	if g == nil {
		return false
	}
	if g.awaitsTest() {
		p.plan(g, 1)
		return true
	}
	for s := p.stacks[g.Name]; g != nil && p.stacks[g.Name] == s && s.nodes > 0 && p.RoomIn(g) > 0; g = p.pick("", 0) {
		// A group that would still win the last node is given them all.
		n := min(s.nodes, p.RoomIn(g))
		if n > 1 && p.pick(g.Template.Location, n-1) != g {
			n = 1
		}
		p.plan(g, n)
	}
	return true
}

// choose returns the winner. If there is none, the wait for the delayed groups begins.
func (p *purchase) choose() *Group {
	g := p.pick("", 0)
	if g == nil {
		for _, g := range p.delayed {
			g.Want()
		}
	}
	return g
}

// plan takes n nodes from the group's stack.
func (p *purchase) plan(g *Group, n int) {
	nodes := make([]Node, n)
	for i := range nodes {
		nodes[i] = g.newNode()
		p.work.take(p.stacks[g.Name], &nodes[i])
		p.addPlanned(&nodes[i])
	}
}

// pick asks the expander, supposing some extra nodes in a location.
func (p *purchase) pick(location string, extra int) *Group {
	for i := range p.options {
		o := &p.options[i]
		if o.InLocation = p.inLocation[o.Template.Location]; o.Template.Location == location {
			o.InLocation += extra
		}
	}
	best, ok := expander.Pick(p.Expander, p.options)
	if !ok || p.stacks[best.Group] == nil {
		return nil
	}
	return p.named[best.Group]
}

func (p *Pool) addPlanned(n *Node) {
	g := n.Group
	if g.Saved.Sequence == 0 {
		for _, other := range p.groups {
			g.Saved.Sequence = max(g.Saved.Sequence, other.Saved.Sequence)
		}
		g.Saved.Sequence++
	}
	g.planned, p.nodes = append(g.planned, n), append(p.nodes, n)
	g.size++
	p.size++
	p.inLocation[g.Template.Location]++
}

// newNode returns a node that is only planned.
func (g *Group) newNode() Node {
	return Node{Group: g, Life: Booting, Status: &g.pool.noStatus, Record: &g.pool.noRecord, Recorded: &g.pool.noRecord}
}
