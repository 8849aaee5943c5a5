package plan

import (
	"cmp"
	"slices"

	"github.com/nodescale/nodescale/internal/plan/draft"
	"github.com/nodescale/nodescale/internal/plan/why"
)

// A bootingCap is a limit on booting nodes, with those of a pool's groups that are under it.
type bootingCap struct {
	groups []*draft.Group
	room   int // before this plan's orders
}

// A hedger looks after the nodes that a pool has on order beyond its needs.
type hedger struct {
	fleet   *draft.Pool
	awaited []*draft.Node
	doubted []*draft.Node // listed and still to stay, the most dispensable first
}

// hedge sends a probe to each group that demand would like to rely on and cannot, and gives back
// the machines in doubt that can no longer win, or that are in the way of better hopes.
func hedge(fleet *draft.Pool, p *Pool, unmet bool, caps []bootingCap) {
	if !p.Hedge || fleet.Blind {
		return
	}
	h := hedger{fleet, awaited(fleet), draft.Those(fleet.Nodes(), func(n *draft.Node) bool { return n.InDoubt && n.IsBooting() && n.Sound() })}
	slices.SortStableFunc(h.doubted, func(a, b *draft.Node) int {
		return cmp.Or(trueFirst(a.NeededFor() == "", b.NeededFor() == ""), b.Record.Ordered.Compare(a.Record.Ordered))
	})
	h.noteWhoKeepsRoom()
	h.nameSecondOrders()
	probesWithoutRoom := h.probe()
	h.giveBack()
	if fleet.Room() <= 0 {
		h.makeRoomInPool(unmet, probesWithoutRoom)
	}
	for _, c := range caps {
		h.makeRoomUnder(c)
	}
}

// awaited lists the nodes that are planned or booting, and that some need is waiting for.
func awaited(fleet *draft.Pool) []*draft.Node {
	if !fleet.AnyBooting() {
		return nil
	}
	short := fleet.Floor - fleet.Count(func(n *draft.Node) bool { return n.CountsForMin() && (!n.IsBooting() || n.NeededFor() != "") })
	return draft.Those(fleet.Nodes(), func(n *draft.Node) bool {
		if !n.IsBooting() || n.LeavesFor() != "" || n.NeededFor() != "" {
			return n.IsBooting() && n.LeavesFor() == "" && n.NeededFor() != why.Probe
		}
		if n.InDoubt {
			return false
		}
		short--
		return short >= 0
	})
}

// nameSecondOrders gives the planned nodes their true reason where they stand in for overdue ones, or test a group.
func (h hedger) nameSecondOrders() {
	covered := h.fleet.Count(func(n *draft.Node) bool { return n.IsBooting() && n.OrderedFor() == why.Hedge && !n.InDoubt })
	uncovered := draft.Count(h.doubted, func(n *draft.Node) bool { return n.NeededFor() == "" && n.OrderedFor() != why.Probe }) - covered
	for _, g := range h.fleet.Groups() {
		for _, n := range g.Planned() {
			if g.Trust == draft.Untested && len(g.Planned()) == 1 && g.Count((*draft.Node).IsBooting) == 0 {
				n.Reserve(why.Probe)
			} else if uncovered > 0 && g.Trust == draft.Trusted {
				n.Reserve(why.Hedge)
				uncovered--
			}
		}
	}
}

// canSupply reports whether it is worth making room for a node of the group. One that lacks user data is
// let in every few seconds, so it would take the place of each machine that needs longer to boot.
func canSupply(g *draft.Group) bool {
	return g.Barred == nil && g.Delay == nil && g.OwnRoom() > 0 && !lacksUserData(g.Saved)
}

// giveBack lets go of the unneeded nodes in doubt. The oldest stay while they can still win the race,
// one for each node that is awaited, and each group keeps one as its probe.
func (h hedger) giveBack() {
	inRace, probed := len(h.awaited), map[*draft.Group]bool{}
	for _, n := range slices.Backward(h.doubted) {
		switch {
		case n.NeededFor() != "":
		case !probed[n.Group]:
			n.Edit().For = string(why.Probe)
			h.fleet.Keep(n, why.Decision{Reason: why.Probe, Detail: "it will show when the group delivers again"})
		case inRace > 0:
			inRace--
			h.fleet.Keep(n, why.Decision{Reason: why.Hedge, Detail: "it is overdue, but may still come before those ordered in its place"})
		default:
			n.Leave(why.Overdue)
		}
		probed[n.Group] = true
	}
}

// makeRoomInPool is for a pool that is at its maximum with machines that may never come.
func (h hedger) makeRoomInPool(unmet bool, probes int) {
	places := placesForProbes(h.fleet)
	h.doubted = slices.DeleteFunc(slices.Clone(h.doubted), func(n *draft.Node) bool {
		stays := places > 0 && n.OrderedFor() == why.Probe && n.Group.Trust == draft.Suspect && n.LeavesFor() == ""
		if stays {
			places--
		}
		return stays
	})
	wanted := draft.Count(h.doubted, func(n *draft.Node) bool {
		if n.NeededFor() == "" {
			return unmet
		}
		return h.wouldMove(n, draft.Trusted)
	})
	h.displace(h.fleet.Groups(), wanted, probes)
}

// wouldMove reports whether the node's need would go to a group that is trusted at least that far, if the node made way.
func (h hedger) wouldMove(n *draft.Node, least draft.Trust) bool {
	return !n.Group.Saved.KeepsRoom && h.hasStandIn(n, least)
}

// noteWhoKeepsRoom checks hasStandIn against what provisioning has done. If a suspect group got the room
// all the same, it would again, and each of its machines would make way for the next before it could come.
func (h hedger) noteWhoKeepsRoom() {
	for _, g := range h.fleet.Groups() {
		if planned := g.Planned(); g.Trust == draft.Suspect && len(planned) > 0 {
			g.Saved.KeepsRoom = slices.ContainsFunc(planned, func(n *draft.Node) bool {
				return n.NeededFor() != why.Probe && h.hasStandIn(n, draft.Untested)
			})
		}
	}
}

// hasStandIn guesses whether a group that is trusted at least that far could meet the need that the node is for.
func (h hedger) hasStandIn(n *draft.Node, least draft.Trust) bool {
	return !needsItsOwnGroup(n) && slices.ContainsFunc(h.fleet.Groups(), func(g *draft.Group) bool {
		return g.Trust <= least && canSupply(g) && g.MayStandIn(n)
	})
}

// needsItsOwnGroup reports whether the node is for moving back, for its group's minimum, or to replace a node that meets that.
func needsItsOwnGroup(n *draft.Node) bool {
	need, g := n.NeededFor(), n.Group
	return need == why.MoveBack || need == why.GroupMinimum || rolls(need) && g.Min > 0 && g.Count((*draft.Node).StaysReady) <= g.Min
}

// makeRoomUnder is for a cap on booting nodes that such machines take up.
func (h hedger) makeRoomUnder(c bootingCap) {
	planned := map[draft.Trust]int{}
	for _, g := range c.groups {
		planned[g.Trust] += len(g.Planned())
	}
	trusted := planned[draft.Trusted] - c.room
	h.displace(c.groups, max(trusted, 0), planned[draft.Untested]+min(trusted, 0))
}

// displace has nodes in doubt make way for some nodes of trusted groups and some of untested ones. A test
// displaces only what is overdue, and no group's last hope while the boot time is a mere guess.
func (h hedger) displace(groups []*draft.Group, trusted, untested int) {
	leaving := draft.Count(h.doubted, func(n *draft.Node) bool { return n.LeavesFor() != "" && slices.Contains(groups, n.Group) })
	for _, n := range h.doubted {
		if n.LeavesFor() != "" || !slices.Contains(groups, n.Group) {
			continue
		}
		if n.NeededFor() != "" && !h.wouldMove(n, draft.Untested) { // its own group would get the room again
			continue
		}
		lastHope := slowestBoot(h.fleet) == 0 && n.Group.Count(func(n *draft.Node) bool { return n.IsBooting() && n.LeavesFor() == "" }) == 1
		if leaving < trusted || leaving < trusted+untested && n.Record.Overdue && !lastHope {
			n.Leave(why.MakeRoom)
			leaving++
			for _, g := range groups { // or the wait for a dear group would start again, and the room go back
				if g.MayHold(n.AllWork()...) {
					g.Want()
				}
			}
		}
	}
}
