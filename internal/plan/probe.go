package plan

import (
	"cmp"
	"slices"

	"github.com/nodescale/nodescale/internal/plan/draft"
	"github.com/nodescale/nodescale/internal/plan/why"
)

// A probe is one machine, ordered to find out whether a group delivers.

// maxProbes is how many of a pool's groups are tested at a time.
const maxProbes = 8

// probe orders one machine from each group that is worth testing, and says for how many untested ones the pool is too full.
func (h hedger) probe() (withoutRoom int) {
	groups := slices.SortedStableFunc(slices.Values(h.fleet.Groups()), func(a, b *draft.Group) int {
		return cmp.Or(cmp.Compare(a.Trust, b.Trust), cmp.Compare(a.Tier(), b.Tier()))
	})
	underWay := h.fleet.Count(func(n *draft.Node) bool {
		return n.NeededFor() == why.Probe || n.InDoubt && n.OrderedFor() == why.Probe && !n.Record.Overdue
	})
	for _, g := range groups {
		most := maxProbes
		if g.Template.BillingPeriod > 0 { // each costs a whole period, so there should be work for it
			most = min(most, len(h.awaited))
		}
		switch {
		case underWay >= most || !h.worthProbing(g):
		case h.fleet.BuyEmpty(1, why.Probe, []*draft.Group{g}) == 0:
			underWay++
		case g.Trust == draft.Untested && canSupply(g):
			underWay, withoutRoom = underWay+1, withoutRoom+1
		}
	}
	return withoutRoom
}

// placesForProbes is how many places a full pool may keep from its demand, to find out whether better groups are back.
func placesForProbes(fleet *draft.Pool) int {
	const readyForEach = 4
	return min(fleet.Count(isReady)/readyForEach, maxProbes)
}

// probeFirst orders the probes for which demand would leave no room. Otherwise a pool that stays
// full would give each place that comes free to a worse group, and never go back to its best.
func probeFirst(fleet *draft.Pool, p *Pool, waiting *draft.Work) {
	if !p.Hedge || fleet.Blind || waiting.Done() {
		return
	}
	better := draft.Those(fleet.Groups(), func(g *draft.Group) bool {
		return g.Trust == draft.Suspect && slices.ContainsFunc(waiting.Requests, func(r draft.Request) bool { return g.MayHold(r) }) &&
			!slices.ContainsFunc(fleet.Groups(), func(other *draft.Group) bool { return other.Trust == draft.Trusted && other.Tier() <= g.Tier() })
	})
	// While the last probes are out, or their groups are backed off, it is the turn of demand.
	if len(better) == 0 || slices.ContainsFunc(better, func(g *draft.Group) bool { return g.IsAsked() || g.Barred != nil }) {
		return
	}
	slices.SortStableFunc(better, func(a, b *draft.Group) int { return a.Saved.Tried.Compare(b.Saved.Tried) })
	for _, g := range better[:min(len(better), placesForProbes(fleet))] {
		if !fleet.Could(func() bool {
			fleet.House(waiting.Clone(), fleet.Groups())
			return len(g.Planned()) > 0 || fleet.RoomIn(g) > 0
		}) {
			fleet.BuyEmpty(1, why.Probe, []*draft.Group{g})
		}
	}
}

// worthProbing reports whether some demand that the group suits is waiting for a worse group, or for a doubtful one.
func (h hedger) worthProbing(g *draft.Group) bool {
	return (g.Trust == draft.Untested || g.Trust == draft.Suspect) && !g.IsAsked() && slices.ContainsFunc(h.awaited, func(n *draft.Node) bool {
		return n.NeededFor() != why.MoveBack && (g.Tier() <= n.Group.Tier() || n.Group.Trust != draft.Trusted) && g.MayHold(n.AllWork()...)
	})
}

// onlyProbes reports whether the planned nodes are a probe that no work waits for.
func onlyProbes(planned []*draft.Node) bool {
	return len(planned) == 1 && planned[0].NeededFor() == why.Probe && len(planned[0].AllWork()) == 0
}
