package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/nodescale/nodescale/expander"
	"github.com/nodescale/nodescale/internal/moment"
	"github.com/nodescale/nodescale/internal/plan/draft"
	"github.com/nodescale/nodescale/internal/plan/why"
	"github.com/nodescale/nodescale/internal/state"
)

// A hole is left by a node that is deleted ahead of its replacement. Until that is ready one node fewer may
// go first, or else a stockout would let a roll delete the whole pool.

func isReady(n *draft.Node) bool { return n.Life == draft.Ready }

func expectsHoles(fleet *draft.Pool) bool {
	return slices.ContainsFunc(fleet.Groups(), func(g *draft.Group) bool { return g.Saved.ReadyBefore > 0 })
}

// expectHoles notes the pool's size before the first such node goes.
func expectHoles(fleet *draft.Pool) {
	if !expectsHoles(fleet) {
		for _, g := range fleet.Groups() {
			g.Saved.ReadyBefore = g.Count(isReady)
		}
	}
}

// countHoles leaves out those that a lowered maximum, or a smaller part of a total, will never let be filled.
func countHoles(fleet *draft.Pool) int {
	if !expectsHoles(fleet) {
		return 0
	}
	before, room := 0, 0
	for _, g := range fleet.Groups() {
		fits := fleet.RoomIn(g)
		if fleet.Owed() || g.Barred != nil {
			fits = min(g.OwnRoom(), fleet.Bounds.Max-fleet.Size())
		}
		before, room = before+g.Saved.ReadyBefore, room+max(fits, 0)
	}
	return max(min(before, len(fleet.Nodes())+room)-fleet.Count(isReady), 0)
}

// forgetHoles does so once they are filled, or no need is left for them. A lull during a stockout does not count as that.
func forgetHoles(fleet *draft.Pool, unmet bool, backoff expander.Backoff) {
	if !expectsHoles(fleet) || fleet.Blind || slices.ContainsFunc(fleet.Nodes(), func(n *draft.Node) bool { return rolls(n.LeavesFor()) }) {
		return
	}
	failing := slices.ContainsFunc(fleet.Groups(), func(g *draft.Group) bool { return g.Saved.ReadyBefore > 0 && hasFailed(g, backoff) })
	if !unmet && !failing && !fleet.AnyBooting() || countHoles(fleet) == 0 {
		for _, g := range fleet.Groups() {
			g.Saved.ReadyBefore = 0
		}
	}
}

// awaitFreedRoom is for a full reservation, which refuses every order until the old machine is gone, and then none.
// So its backoff ends, and demand waits for it meanwhile, but no longer than for a new machine.
func awaitFreedRoom(fleet *draft.Pool, s *state.State, evicts bool, longest time.Duration) {
	for _, g := range fleet.Groups() {
		if g.Saved.ReadyBefore == 0 || g.Barred != nil && !soldOut(g) || !slices.ContainsFunc(g.Nodes(), func(n *draft.Node) bool {
			going := n.Record.RemovedByUs() || rolls(n.ClosedFor()) && (evicts || !n.Busy())
			return going && fleet.Now.Sub(cmp.Or(n.Record.RemovedAt, n.Record.ClosedAt)) < longest
		}) {
			continue
		}
		s.Backoff = slices.Clone(s.Backoff)
		for i, f := range s.Backoff {
			if f.Covers(g.Name, g.Template) && isShortage(f.Class) {
				s.Backoff[i].Until = moment.Earlier(f.Until, fleet.Now)
				g.Barred, g.Saved.Tried = nil, time.Time{}
				g.Waiting = cmp.Or(g.Waiting, &why.Decision{Reason: why.Replacing, Detail: "an old machine is about to make room"})
			}
		}
	}
}
