package draft

import (
	"slices"

	"github.com/nodescale/nodescale/internal/tally"
	"github.com/nodescale/nodescale/scaler/topology"
)

// A rule may allow a piece only because of others, on nodes that may never come. A node that was bought for
// it would then go as idle, and be bought again at each try. So such a node is ordered only once the
// others have been, and is not even planned while those are unlikely to come.

// isHope reports whether the node is planned, from a group that has no order under way to show that it has stock.
func (n *Node) isHope() bool { return n.IsPlanned() && !n.Group.delivering }

// isUnlikely reports whether the node is to come from a group that may well accept an order and not deliver.
func (n *Node) isUnlikely() bool { return n.IsBooting() && n.Group.failedSlowly() }

func (g *Group) failedSlowly() bool { return !g.Saved.SuspectSince.IsZero() }

func hoped(d *domain) int    { return d.hoped }
func unlikely(d *domain) int { return d.unlikely }

// refusalWithout returns a rule that allows the next piece on the node only because of unsure ones; nil if none does.
func (x *party) refusalWithout(unsure func(*domain) int, n *Node) *topology.Rule {
	for _, b := range x.bonds {
		if !b.perNode && !b.allowsWithout(unsure, n) {
			return b.rule
		}
	}
	return nil
}

func (b bond) allowsWithout(unsure func(*domain) int, n *Node) bool {
	own := b.named[b.nameOf(n)]
	switch b.rule.Kind {
	case topology.Together: // a piece that has the tag can be the first itself
		return b.tagged || own != nil && own.pieces > unsure(own)
	case topology.Spread:
		least := b.Least(b.rule)
		for _, d := range b.named {
			if d != own {
				least = min(least, d.pieces-unsure(d))
			}
		}
		return tally.Within(b.rule, b.has(n), least, b.tagged)
	default:
		return true
	}
}

// WaitsOn returns a group that has failed slowly, if a rule keeps the request's next piece off
// one of the groups only until that has delivered. It returns that rule too.
func (p *Pool) WaitsOn(r Request, groups []*Group) (*Group, *topology.Rule) {
	x := p.partyOf(r)
	x.wary = false
	for _, g := range groups {
		fresh := new(g.newNode())
		for _, b := range x.bonds {
			if !b.perNode && x.refusal(fresh) == nil && !b.allowsWithout(unlikely, fresh) {
				return b.failed, b.rule
			}
		}
	}
	return nil, nil
}

// MayStandIn reports whether a new node of the group could take the place of one that has not come: it holds
// the work that is placed there, and the rules let some of that run on it.
func (g *Group) MayStandIn(n *Node) bool {
	work := n.AllWork()
	defer func(placed load) { n.load = placed }(n.load)
	n.load = load{}
	return g.MayHold(work...) && (len(work) == 0 || slices.ContainsFunc(work, func(r Request) bool {
		allowed, _ := g.pool.Allowed(r, []*Group{g})
		return len(allowed) > 0
	}))
}
