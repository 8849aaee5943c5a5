package plan

import (
	"hash/crc32"
	"time"

	"github.com/nodescale/nodescale/internal/plan/draft"
	"github.com/nodescale/nodescale/internal/plan/why"
)

// outdated is the rule for nodes that were made from another revision than their group's, or before a forced roll.
func outdated(fleet *draft.Pool, p *Pool) rule {
	forced := !p.CreatedBefore.IsZero() && !p.CreatedBefore.After(fleet.Now)
	fleet.WakeAt(p.CreatedBefore)
	return roll(fleet, p, why.Outdated, p.Outdated || forced, func(n *draft.Node) bool {
		in, current := n.Instance, n.Group.Template.Revision
		return p.Outdated && in.Revision != "" && current != "" && in.Revision != current ||
			forced && !in.Created.IsZero() && in.Created.Before(p.CreatedBefore)
	})
}

// aged is the rule for nodes that have reached the pool's maximum age. Each is due at its own point
// in the last tenth of that, so nodes that were bought together drift apart.
func aged(fleet *draft.Pool, p *Pool) rule {
	return roll(fleet, p, why.MaxAge, p.MaxAge > 0, func(n *draft.Node) bool {
		const steps = 1 << 16
		early := p.MaxAge / 10 / steps * time.Duration(crc32.ChecksumIEEE([]byte(n.ID))%steps)
		return !n.Instance.Created.IsZero() && fleet.Now.Sub(n.Instance.Created) >= p.MaxAge-early
	})
}

// rolls reports whether nodes go for the reason in a roll.
func rolls(reason why.Reason) bool { return reason == why.Outdated || reason == why.MaxAge }

// roll makes a rule that swaps the nodes that are due for new ones, from any group that makes working machines.
func roll(fleet *draft.Pool, p *Pool, reason why.Reason, on bool, due func(*draft.Node) bool) rule {
	if !on {
		return rule{reason: reason}
	}
	onTrial := map[*draft.Group]bool{}
	return rule{
		reason: reason, atOnce: draft.MaxCount, firm: true, movesHeldWork: p.ForceRollAfter > 0, wants: due,
		stopped: func(n *draft.Node) *why.Decision {
			if g := n.Group; makesDuds(g) && !onTrial[g] && !g.Saved.DudAt.Add(dudPause).After(fleet.Now) {
				onTrial[g] = true
				return nil
			}
			return fault(n.Group, fleet.Now)
		},
		groups: func(n *draft.Node) []*draft.Group {
			if makesDuds(n.Group) { // only its own group can show that the fault is over
				return []*draft.Group{n.Group}
			}
			// A pool that may delete first would rather do that than move to a less preferred group.
			return draft.Those(fleet.Groups(), func(g *draft.Group) bool { return !makesDuds(g) && (!p.DeleteFirst || g.Tier() <= n.Group.Tier()) })
		},
		goesFirst: func(n *draft.Node) bool {
			g := n.Group
			if !p.DeleteFirst || makesDuds(g) || g.ReadErr != nil {
				return false
			}
			return g.Barred == nil && fleet.RoomIn(g) <= 0 || soldOut(g)
		},
	}
}

// keepRolling marks the nodes that a roll has closed, so that waiting work does not reopen them: under steady load
// they would never go. A minimum still does. Outside the window no work is evicted or killed, so only those
// stay closed whose work can finish.
func keepRolling(fleet *draft.Pool, p *Pool, d drains) {
	if !p.Rolls() || fleet.Blind || fleet.Frozen() != nil {
		return
	}
	noteDuds(fleet)
	shut, spare := outsideWindows(fleet, p.Windows), fleet.Count((*draft.Node).StaysReady)-fleet.Floor
	for _, r := range []rule{outdated(fleet, p), aged(fleet, p)} {
		for _, n := range fleet.Nodes() {
			if r.atOnce == 0 || n.ClosedFor() != r.reason || !n.Sound() || n.Pinned() || !r.wants(n) || shut != nil && d.evict && n.Busy() {
				continue
			}
			counted := draft.Count([]*draft.Node{n}, (*draft.Node).StaysReady)
			if !p.DeleteFirst && !n.Cordoned() && (spare < counted || n.Group.Min > 0 && n.Group.Count((*draft.Node).StaysReady)-counted < n.Group.Min) {
				continue
			}
			spare -= counted
			if n.Leave(r.reason); shut != nil && n.Busy() {
				n.HoldBack(*shut, false)
			}
		}
	}
}
