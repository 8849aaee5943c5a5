package plan

import (
	"cmp"
	"slices"

	"github.com/nodescale/nodescale/internal/plan/draft"
	"github.com/nodescale/nodescale/internal/plan/why"
)

// enforceMaximums marks the nodes that are above a maximum, as after an update or under
// a schedule. They go without waiting to be idle, but their work still finishes.
func enforceMaximums(fleet *draft.Pool) {
	if !slices.ContainsFunc(fleet.Groups(), isOverFull) && fleet.Size() <= fleet.Bounds.Max {
		return
	}
	left, excess, over := make([]int, len(fleet.Groups())), -fleet.Bounds.Max, false
	for i, g := range fleet.Groups() {
		left[i] = g.Count((*draft.Node).Sound)
		excess, over = excess+left[i], over || left[i] > g.Max
	}
	if fleet.Blind || !over && excess <= 0 {
		return
	}
	victims := draft.Those(fleet.Nodes(), func(n *draft.Node) bool { return n.Sound() && !n.Pinned() })
	slices.SortStableFunc(victims, func(a, b *draft.Node) int {
		return cmp.Or(
			trueFirst(!a.Busy(), !b.Busy()), trueFirst(a.Closed(), b.Closed()), trueFirst(a.Cordoned(), b.Cordoned()),
			trueFirst(a.IsBooting(), b.IsBooting()), cmp.Compare(b.Group.Tier(), a.Group.Tier()),
		)
	})
	mark := func(reason why.Reason, due func(n *draft.Node, left int) bool) {
		for _, n := range victims {
			if i := n.Group.Index(); n.LeavesFor() == "" && due(n, left[i]) {
				letGo(fleet, n, reason)
				left[i], excess = left[i]-1, excess-1
			}
		}
	}
	mark(why.GroupMaximum, func(n *draft.Node, left int) bool { return left > n.Group.Max })
	mark(why.Maximum, func(n *draft.Node, left int) bool { return excess > 0 && (left > n.Group.Min || n.Cordoned()) })
	mark(why.Maximum, func(*draft.Node, int) bool { return excess > 0 })
	for _, n := range fleet.Nodes() {
		if n.Sound() && n.Pinned() && (excess > 0 || left[n.Group.Index()] > n.Group.Max) {
			fleet.Keep(n, pinned(n))
		}
	}
}

func isOverFull(g *draft.Group) bool { return g.OwnRoom() < 0 }

// loweredMaximum is the rule for the nodes that are above their group's maximum. Those above
// the pool's have no rule, as nothing may replace them.
func loweredMaximum(fleet *draft.Pool, p *Pool) rule {
	if !slices.ContainsFunc(fleet.Groups(), isOverFull) {
		return rule{reason: why.GroupMaximum, urgent: true}
	}
	return rule{
		reason: why.GroupMaximum, atOnce: max(p.MaxDraining/3, 1), urgent: true,
		wants:  func(n *draft.Node) bool { return n.LeavesFor() == why.GroupMaximum && n.Life == draft.Ready },
		groups: func(*draft.Node) []*draft.Group { return fleet.Groups() },
	}
}
