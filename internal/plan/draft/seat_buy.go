package draft

import (
	"fmt"
	"slices"

	"github.com/nodescale/nodescale/internal/pack"
	"github.com/nodescale/nodescale/internal/plan/why"
	"github.com/nodescale/nodescale/scaler/topology"
)

const (
	// lookAhead bounds how many shapes go into the guess of what a new node will hold.
	lookAhead = 32
	// maxReplays bounds how often a purchase is corrected. Nearly all are right after one or two.
	maxReplays = 6
)

// buyTied is [Pool.Buy] for work that has tied shapes.
//
// The next plan will find all the new nodes there at once, and each may be a domain that a spread has to fill.
// So the work is placed on them afresh, just as it will be then. Nodes that it leaves empty are dropped, and
// those that it lacks are bought, until it needs just the nodes that are planned.
func (p *Pool) buyTied(w *Work, groups []*Group) {
	left, had, undo := slices.Clone(w.Left), len(p.nodes), p.snapshot()
	p.seatAndBuy(w, groups)
	for replay := 0; replay < maxReplays && len(p.nodes) > had; replay++ {
		planned := slices.Clone(p.nodes[had:])
		undo()
		copy(w.Left, left)
		for _, n := range planned {
			n.load = load{}
			p.addPlanned(n)
		}
		p.placeFairly(w, groups)
		p.seatAndBuy(w, groups)
		if lacked := len(p.nodes) > had+len(planned); !p.dropEmpty(had) && !lacked {
			return
		}
	}
}

// dropEmpty takes back the nodes from an index on that have no work, and reports whether there were any.
func (p *Pool) dropEmpty(from int) bool {
	planned := slices.Clone(p.nodes[from:])
	p.unplan(from)
	for _, n := range planned {
		if !n.empty() {
			p.addPlanned(n)
		}
	}
	return len(p.nodes) < from+len(planned)
}

func (p *Pool) seatAndBuy(w *Work, groups []*Group) {
	if w.tiedLeft() {
		s := p.newSeating(w, inOrderOfUse(groups))
		s.more = s.buyer(groups)
		s.seatAll()
		p.fill(w, groups, (*Node).IsPlanned)
	}
	p.buyInBulk(w, groups)
}

// buyer returns a function that finds a node for a piece as [Pool.Buy] does, going by trust.
func (s *seating) buyer(groups []*Group) func(*party) *seat {
	doubted := s.inRows(seatsOn(nodesOf(groups, func(n *Node) bool { return n.InDoubt && n.IsBooting() && !n.Closed() })))
	return func(x *party) (n *seat) {
		byTrust(groups, func(groups []*Group) {
			if n == nil {
				n = s.buyOne(x, groups)
			}
		}, func() {
			if n == nil {
				n = s.takeUp(x, &doubted)
			}
		})
		return n
	}
}

// spreadsWide reports whether the rule is a spread over domains of several nodes.
func (b bond) spreadsWide() bool { return b.rule.Kind == topology.Spread && !b.perNode }

// buyOne plans an empty node for the party's next piece, from the group that the expander likes best. It may return nil.
func (s *seating) buyOne(x *party, groups []*Group) *seat {
	choose := func(groups []*Group) *Group {
		return newPurchase(s.Pool, s.work, groups, func(g *Group) *stack { return s.guessLoad(x, g) }).choose()
	}
	var g *Group
	// A spread that is held back gains nothing from another domain. It is the emptiest that has to catch up.
	if slices.ContainsFunc(groups, x.heldBackIn) && slices.ContainsFunc(groups, x.wouldWiden) {
		g = choose(slices.DeleteFunc(slices.Clone(groups), x.wouldWiden))
	}
	if g == nil {
		g = choose(groups)
	}
	if g == nil {
		return nil
	}
	n := new(g.newNode())
	s.addPlanned(n)
	return &seat{Node: n}
}

func (x *party) heldBackIn(g *Group) bool {
	return slices.ContainsFunc(x.bonds, func(b bond) bool { return b.spreadsWide() && !b.Allows(b.rule, b.has(new(g.newNode())), b.tagged) })
}

func (x *party) wouldWiden(g *Group) bool {
	return slices.ContainsFunc(x.bonds, func(b bond) bool { return b.spreadsWide() && b.named[b.division.ofGroup[g.index]] == nil })
}

// guessLoad tells the expander about how full a new node of the group would get. The stack is empty if the piece cannot go there.
func (s *seating) guessLoad(x *party, g *Group) *stack {
	w, fresh := s.work, new(g.newNode())
	free := w.vector(g.Room)
	if !x.mayUse(fresh) || !pack.Fits(w.sizes[x.shape], free) {
		return &stack{}
	}
	if rule := x.refusal(fresh); rule != nil {
		if g.passed == nil {
			g.passed = &why.Decision{Reason: why.Unsuitable, Detail: fmt.Sprintf("the work's rule to %v keeps it off a new node of this group", rule)}
		}
		return &stack{}
	}
	load := make([]pack.Share, 0, 4)
	take := func(shape, most int) {
		if n := min(most, pack.Fit(w.sizes[shape], free)); n > 0 {
			pack.Take(w.sizes[shape], free, n)
			load = append(load, pack.Share{Shape: shape, Count: n})
		}
	}
	next := s.parties[slices.Index(s.parties, x):]
	for _, other := range next[:min(len(next), lookAhead)] {
		if other.mayUse(fresh) {
			take(other.shape, other.mostOnOneNode(w.Left[other.shape]))
		}
	}
	for i := range min(len(w.Requests), lookAhead) {
		if r := &w.Requests[i]; !r.tied() && r.suits(g) {
			take(i, w.Left[i])
		}
	}
	return stackOf([]pack.Run{{Load: load, Bins: 1}})
}

// mostOnOneNode is about how many of the pieces that are left the party's rules would let one new node have.
func (x *party) mostOnOneNode(left int) int {
	most := left
	for _, b := range x.bonds {
		switch domains := max(b.Domains(), b.rule.MinDomains); {
		case !b.tagged || b.rule.Kind == topology.Together:
		case b.rule.Kind == topology.Apart:
			most = min(most, 1)
		case domains == 0:
		case b.perNode:
			most = min(most, b.Least(b.rule)+max(b.rule.MaxSkew, 1))
		default:
			most = min(most, (left+domains-1)/domains)
		}
	}
	return most
}

// Harmless returns the groups whose new nodes would not stop the pieces of the work that have a node. An empty node
// does so if it is a new domain of their spread, and they may not run on it.
func (p *Pool) Harmless(w *Work) []*Group {
	if len(w.tied) == 0 {
		return p.groups
	}
	placed := w.Clone()
	for _, i := range w.tied {
		placed.Left[i] = w.Requests[i].Count - w.Left[i]
	}
	parties := p.newSeating(placed, nil).parties
	return Those(p.groups, func(g *Group) bool {
		fresh := new(g.newNode())
		return !slices.ContainsFunc(parties, func(x *party) bool {
			return x.gainsDomain(fresh) && (!g.MayHold(*x.Request) || x.refusal(fresh) != nil)
		})
	})
}

// gainsDomain reports whether a new node would be a new domain of one of the party's spreads.
func (x *party) gainsDomain(n *Node) bool {
	return slices.ContainsFunc(x.bonds, func(b bond) bool {
		name := b.nameOf(n)
		return b.rule.Kind == topology.Spread && name != "" && (b.perNode || b.named[name] == nil)
	})
}
