package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/nodescale/nodescale/internal/plan/draft"
	"github.com/nodescale/nodescale/internal/plan/why"
)

// swap is for nodes that go only if they can be replaced, and are left as they are until then.
func (e *engine) swap(nodes []*draft.Node) {
	e.start(e.fleet.Floor, 0)
	var waiting []*draft.Node // they stay marked until the end, so that no other node's work is planned on them
	turns, tries, stuck := e.atOnce, maxTries, map[*draft.Group]*why.Decision{}
	for _, n := range nodes {
		if !e.begun(n) && (turns <= 0 || tries <= 0) {
			continue
		}
		cause := e.refusal(n)
		if cause == nil && !e.begun(n) {
			cause = stuck[n.Group]
		}
		if cause != nil {
			e.fleet.Keep(n, e.wouldGo(*cause))
			continue
		}
		found, obstacle := e.makeWay(n)
		if found == noRoom && !e.gapsOnly { // what cannot be bought for one node cannot for its like
			stuck[n.Group] = &obstacle
		}
		if found <= noRoom {
			n.Leave("")
			e.giveUp(n)
			tries--
			continue
		}
		if cause, waits := e.awaitedToSwap(n, found); waits {
			e.fleet.Keep(n, cause)
			waiting = append(waiting, n)
		}
		if !e.begun(n) {
			e.budget.left--
		}
		turns, e.spare, e.taken[n] = turns-1, e.spare-1, true
	}
	for _, n := range waiting {
		n.Leave("")
	}
}

// awaitedToSwap is awaited, but work that could as well stay is not moved on the strength of other moves.
func (e *engine) awaitedToSwap(n *draft.Node, found progress) (cause why.Decision, waits bool) {
	if cause, waits = e.awaited(n, found); waits || e.firm || e.seenThrough(n) || e.fleet.Settled(n) {
		return cause, waits
	}
	return why.Decision{Reason: why.Replacing, Detail: "it waits until the work that its rules count is known to be in place"}, true
}

// refusal says why the rule or the budget does not let the node be replaced now; nil if both do.
func (e *engine) refusal(n *draft.Node) *why.Decision {
	if e.firm && e.budget.shut == nil {
		return cmp.Or(e.stopped(n), e.budget.refusal(n, e.begun(n)))
	}
	return e.budget.refusal(n, e.begun(n))
}

// wouldGo words a cause for a node that the rule wants.
func (e *engine) wouldGo(cause why.Decision) why.Decision {
	cause.Detail = fmt.Sprintf("it would go (%s), but %s", e.reason, cause.Detail)
	return cause
}

// makeWay is findRoom for a node that is swapped. If it finds none, it reports the obstacle and returns it.
func (e *engine) makeWay(n *draft.Node) (found progress, cause why.Decision) {
	g, groups := n.Group, e.fleet.Groups()
	switch spareInGroup := g.Min == 0 || g.Count((*draft.Node).StaysReady) > g.Min; {
	case e.firm && e.spare > 0 && spareInGroup && n.Unneeded() && !n.Closed() && !n.Record.Moving && !e.hasSuccessor(g):
		// Nothing shows yet that new machines work, so it is left to go as any idle node does.
	case spareInGroup:
		groups = e.groups(n)
		found = e.findRoom(n, e.workToMove(n), groups, e.spare <= 0)
	case e.firm:
		groups = []*draft.Group{g}
		found = e.replaceInGroup(n)
	case n.Busy(): // for an empty one, shrinking says so
		e.fleet.Keep(n, why.Decision{Reason: why.GroupMinimum})
	}
	switch {
	case found != noRoom:
		return found, cause
	case !e.firm:
		cause = why.Decision{Reason: why.Busy, Detail: "there is no room to spare for its work"}
	case e.goesFirst(n) && (e.begun(n) || e.budget.left > e.budget.holes):
		expectHoles(e.fleet)
		return roomReady, cause
	default:
		cause = obstacle(e.fleet, groups)
		cause.Reason, cause.Detail = why.Stalled, "no replacement can be had: "+cause.Detail
	}
	e.fleet.Keep(n, e.wouldGo(cause))
	return noRoom, cause
}

// hasSuccessor reports whether the group has a working node that the rule does not want.
func (e *engine) hasSuccessor(g *draft.Group) bool {
	return slices.ContainsFunc(g.Nodes(), func(n *draft.Node) bool { return n.StaysReady() && !e.wants(n) })
}

// workToMove keeps a node's work off the other old nodes until a new one works, or a roll could shrink a pool without buying any.
func (e *engine) workToMove(n *draft.Node) []draft.Request {
	work := n.AllWork()
	if len(work) == 0 || !e.firm || e.hasSuccessor(n.Group) {
		return work
	}
	old := map[string]bool{}
	for _, other := range n.Group.Nodes() {
		old[other.ID] = isReady(other)
	}
	for i, r := range work {
		if work[i].AvoidNodes = old; len(r.AvoidNodes) > 0 {
			work[i].AvoidNodes = maps.Clone(old)
			for id, avoided := range r.AvoidNodes {
				work[i].AvoidNodes[id] = old[id] || avoided
			}
		}
	}
	return work
}

// replaceInGroup is for a node that its group's minimum needs. Room for its work is taken once another has its place
// there. But there must be some, or that other node would go as idle and be bought again.
func (e *engine) replaceInGroup(n *draft.Node) progress {
	g := n.Group
	n.Leave(e.reason)
	if !e.fleet.Try(func() bool {
		return e.standIn(g.Min-g.Count((*draft.Node).CountsForMin)-len(g.Planned()), []*draft.Group{g}) &&
			e.fleet.Could(func() bool {
				n.MoveWork(false)
				return e.fleet.HouseAll(draft.NewWork(e.reason, e.workToMove(n)), e.groups(n))
			})
	}) {
		return noRoom
	}
	return roomComing
}

// giveUp leaves a node alone for a while if its drain has begun, or its work would be evicted again and again.
func (e *engine) giveUp(n *draft.Node) {
	if e.begun(n) {
		n.Edit().StayUntil = e.fleet.Now.Add(e.timeout)
	}
}
