package plan

import (
	"slices"

	"github.com/nodescale/nodescale/internal/plan/draft"
	"github.com/nodescale/nodescale/internal/plan/why"
)

// moveBack is the rule for nodes of less preferred groups. No move begins while demand is unmet.
func moveBack(fleet *draft.Pool, p *Pool, unmet bool) rule {
	if p.MoveBack == 0 {
		return rule{reason: why.MoveBack}
	}
	return rule{
		reason: why.MoveBack, atOnce: p.MoveBack,
		// While its period is paid for, a replacement would only be paid for twice. But one that
		// is slow to come is waited for, or it would be bought and dropped in every period.
		wants: func(n *draft.Node) bool {
			return n.Group.Tier() > 0 && (n.Closed() || n.Record.Moving || n.PaidFor(fleet.Now) <= p.BillingMargin+p.Join)
		},
		groups: func(n *draft.Node) []*draft.Group {
			better := draft.Those(fleet.Groups(), func(g *draft.Group) bool { return g.Tier() < n.Group.Tier() })
			if n.ClosedFor() == why.MoveBack && n.NeededFor() == "" {
				return better
			}
			better = draft.Those(better, func(g *draft.Group) bool { return g.MayHold(n.Status.Running...) })
			if len(better) == 0 {
				fleet.Keep(n, why.Decision{Reason: why.Busy, Detail: "it would go (move_back), but its work does not fit or suit the nodes of a preferred group"})
				return nil
			}
			w := draft.NewWork(why.MoveBack, n.AllWork())
			better = draft.Those(better, func(g *draft.Group) bool {
				return g.HasTemplate && g.Trust != draft.Unsteady && g.Beats(n, w)
			})
			unsized := n.Busy() && w.Done() // its work names no resources, so nothing says what would replace it
			if len(better) == 0 || unsized || unmet || !headroomCanFollow(fleet, fleet.Headroom, n, better) {
				return nil
			}
			return better
		},
		// An empty node leaves as any idle one does.
		waitsFor: func(n *draft.Node) (why.Decision, bool) {
			if n.ClosedFor() == why.MoveBack || !n.Busy() {
				return why.Decision{}, n.ClosedFor() != why.MoveBack
			}
			count, cause := onProbation(fleet, func(other *draft.Node) bool { return other.NeededFor() == why.MoveBack })
			return cause, count > 0 && !n.Group.Template.Spot
		},
	}
}

// headroomCanFollow reports whether the better groups could take the headroom that the node's
// work might land on instead. If not, the emptied node would be reopened for it, and the work
// would be evicted back and forth for ever.
func headroomCanFollow(fleet *draft.Pool, headroom draft.Request, n *draft.Node, better []*draft.Group) bool {
	headroom.Count = 0
	for _, other := range fleet.Nodes() {
		if other.NeededFor() != why.Headroom || other.Closed() || other == n || slices.Contains(better, other.Group) || !slices.ContainsFunc(n.Status.Running, other.HasGapFor) {
			continue
		}
		for _, count := range other.Placed {
			headroom.Count += count
		}
	}
	return headroom.Count == 0 || fleet.Could(func() bool { return fleet.House(draft.NewWork(why.Headroom, []draft.Request{headroom}), better) })
}
