package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/nodescale/nodescale/internal/plan/draft"
	"github.com/nodescale/nodescale/internal/plan/why"
)

// maxTries bounds how many nodes a rule tries in vain in one plan, as each try looks at every node.
const maxTries = 100

// Drains says what draining a node means in a pool.
type drains struct {
	evict   bool // its work starts again elsewhere
	timeout time.Duration
	wanted  int // nodes that the workload wants for their own sake, and that may do work which it does not report
}

// Progress is how far a node's replacement has come.
type progress int

const (
	vetoed progress = iota // by its rule, or by its group's minimum
	noRoom
	roomComing
	roomReady
)

// An engine carries out one rule.
type engine struct {
	rule
	drains
	rules   []rule // all of the pool's
	fleet   *draft.Pool
	budget  *budget
	taken   map[*draft.Node]bool // by any rule
	minimum int                  // of the pool, that has to hold throughout
	spare   int                  // how many ready nodes can go before it no longer does
	// changing says that nodes are coming or going, so that room may turn up.
	changing bool
}

// replace swaps working nodes, replacement first. Each plan picks the same nodes again, and finds
// their replacements further along.
func replace(fleet *draft.Pool, rules []rule, d drains, b *budget, nonce uint64) {
	taken := map[*draft.Node]bool{}
	for _, r := range rules {
		// While the store is down no node can go, so none gets a replacement bought.
		if r.atOnce == 0 || fleet.Blind || fleet.StoreDown && !r.gapsOnly {
			continue
		}
		e := &engine{rule: r, rules: rules, drains: d, fleet: fleet, budget: b, taken: taken}
		if nodes := e.candidates(nonce); len(nodes) > 0 && r.urgent {
			e.vacate(nodes)
		} else if len(nodes) > 0 {
			e.swap(nodes)
		}
	}
	for _, n := range fleet.Nodes() {
		r, moving := n.Record, len(taken) > 0 && taken[n]
		if r.Moving != moving && n.Instance != nil && !fleet.Blind && !fleet.StoreDown {
			n.Edit().Moving = moving
		}
		if !moving && !r.UnderusedSince.IsZero() {
			n.Edit().UnderusedSince = time.Time{}
		}
		if !r.StayUntil.IsZero() && !r.StayUntil.After(fleet.Now) {
			n.Edit().StayUntil = time.Time{}
		}
	}
}

// candidates lists the nodes that the rule wants: those under way first, then the emptiest of the least preferred.
func (e *engine) candidates(nonce uint64) (nodes []*draft.Node) {
	loads, among := map[*draft.Node]float64{}, e.fleet.Nodes()
	if e.onlyUnusual {
		among = e.fleet.Unusual()
	}
	for _, n := range among {
		if e.firm && n.LeavesFor() == e.reason {
			e.follow(n)
		}
		if !e.urgent && !n.StaysReady() || !e.wants(n) || e.taken[n] || !e.urgent && e.begunByAnother(n) {
			continue
		}
		if !e.urgent && e.mustStay(n) {
			e.giveUp(n)
		} else if e.urgent || !n.Record.StayUntil.After(e.fleet.Now) {
			nodes, loads[n] = append(nodes, n), utilisation(n)
		}
	}
	slices.SortStableFunc(nodes, func(a, b *draft.Node) int {
		return cmp.Or(
			trueFirst(e.begun(a), e.begun(b)), trueFirst(a.Closed(), b.Closed()), trueFirst(a.Record.Moving, b.Record.Moving),
			cmp.Compare(b.Group.Tier(), a.Group.Tier()), cmp.Compare(loads[a], loads[b]),
		)
	})
	// Too many to try take turns for half of the tries, or those that fit nowhere would keep out the rest.
	if fresh := nodes[draft.Count(nodes, func(n *draft.Node) bool { return n.Closed() || n.Record.Moving }):]; len(fresh) > maxTries {
		rest := fresh[maxTries/2:]
		turn := nonce % uint64(len(rest))
		copy(rest, slices.Concat(rest[turn:], rest[:turn]))
	}
	return nodes
}

// follow keeps the room that the evicted work of a closed node will need.
func (e *engine) follow(n *draft.Node) {
	if e.taken[n] = true; e.evict {
		n.MoveWork(false)
		e.fleet.Place(draft.NewWork(e.reason, n.AllWork()), e.fleet.Groups())
	}
}

// mustStay reports whether something forbids moving the node's work, or its drain has taken too long.
func (e *engine) mustStay(n *draft.Node) bool {
	held := slices.IndexFunc(n.Status.Running, func(r draft.Request) bool { return r.Hold != "" && !e.movesHeldWork })
	if n.Pinned() && (n.Busy() || e.firm) {
		e.fleet.Keep(n, pinned(n))
	} else if held >= 0 {
		e.fleet.Keep(n, why.Decision{Reason: why.Held, Detail: n.Status.Running[held].Hold})
	}
	overdue := e.begun(n) && n.Busy() && e.fleet.Now.Sub(n.Record.ClosedAt) >= e.timeout
	return n.Pinned() || held >= 0 || !e.firm && (overdue || n.NeededFor() == why.WaitingWork)
}

// utilisation is the share of its scarcest resource that the node's work takes.
func utilisation(n *draft.Node) (most float64) {
	used := map[string]float64{}
	for _, r := range n.Status.Running {
		for name, amount := range r.Resources {
			used[name] += float64(amount) * float64(r.Count)
			most = max(most, used[name]/float64(max(n.Room()[name], 1)))
		}
	}
	return most
}

// start takes stock before the first node, given the pool's minimum and how many candidates are already marked.
func (e *engine) start(minimum, marked int) {
	e.minimum, e.spare = minimum, e.fleet.Count((*draft.Node).StaysReady)+marked-minimum
	e.changing = slices.ContainsFunc(e.fleet.Nodes(), func(n *draft.Node) bool { return n.IsBooting() || n.LeavesFor() != "" && n.Closed() && !n.Busy() })
}

// vacate is for nodes that go in any case, and holds each back while a replacement can still come.
func (e *engine) vacate(nodes []*draft.Node) {
	e.start(min(e.wanted, e.fleet.Bounds.Max), len(nodes)-draft.Count(nodes, (*draft.Node).Cordoned))
	turns, doomed := e.atOnce, e.drainBy != nil
	for _, n := range nodes {
		var evicted []draft.Request
		if (e.evict || doomed) && n.Busy() {
			evicted = n.AllWork()
		}
		cause, waits, forMinimum := why.Decision{Reason: why.DrainBudget}, true, e.spare <= 0 && !n.Cordoned() && (doomed || !n.Closed())
		if evicted == nil && !forMinimum { // it needs no replacement
			waits, e.changing = false, e.changing || !n.Busy()
		} else if e.begun(n) || turns > 0 {
			cause, waits = e.awaited(n, e.findRoom(n, evicted, e.groups(n), forMinimum))
			turns, e.taken[n] = turns-1, true
		}
		if doomed {
			e.fleet.WakeAt(e.drainBy(n))
			waits = waits && e.drainBy(n).After(e.fleet.Now) && !n.Pinned() // a pinned node is held back already
		}
		staysOpen := waits && forMinimum && !doomed
		if waits {
			n.HoldBack(cause, staysOpen)
		}
		if !staysOpen && !n.Cordoned() {
			e.spare--
		}
	}
}

// begun reports whether the node's work may have been asked to leave.
func (e *engine) begun(n *draft.Node) bool {
	return e.urgent && n.Record.Drained || !e.urgent && n.ClosedFor() == e.reason
}

// seenThrough reports whether the move has begun on room that was found for all the node's work. If the
// workload shows the node as open, someone may have reopened it, and more work have landed.
func (e *engine) seenThrough(n *draft.Node) bool {
	return e.begun(n) && (!e.evict || n.Status.Closed || n.Acted != "")
}

// begunByAnother keeps a rule from taking a node that another has drained. It might reopen it, and the work would come back.
func (e *engine) begunByAnother(n *draft.Node) bool {
	return n.ClosedFor() != e.reason && slices.ContainsFunc(e.rules, func(r rule) bool { return !r.urgent && r.reason == n.ClosedFor() })
}

// findRoom marks the node, and plans room for its work and, if need be, for its part in the pool's minimum.
func (e *engine) findRoom(n *draft.Node, work []draft.Request, groups []*draft.Group, forMinimum bool) progress {
	if len(groups) == 0 {
		return vetoed
	}
	w, unready := draft.NewWork(e.reason, work), e.fleet.Unready()
	moveWork := func() {
		if len(work) > 0 {
			n.MoveWork(!e.urgent && !e.firm) // waiting work would reopen it
		}
	}
	switch n.Leave(e.reason); {
	case e.seenThrough(n) && n.NeededFor() == "" && !forMinimum && !e.gapsOnly:
		// Its work may be on the replacement and here at once. So what room there is stays reserved, but no more is bought.
		moveWork()
		e.fleet.Place(w, groups)
		return roomReady
	case !e.fleet.Try(func() bool {
		moveWork()
		return e.rehouse(w, groups) && (!forMinimum || e.standIn(e.minimum-e.fleet.Count((*draft.Node).CountsForMin), groups))
	}):
		return noRoom
	case forMinimum || e.fleet.Unready() != unready:
		return roomComing
	default:
		return roomReady
	}
}

func (e *engine) rehouse(w *draft.Work, groups []*draft.Group) (done bool) {
	if !e.gapsOnly {
		return e.fleet.HouseAll(w, groups)
	}
	for _, underused := range []bool{false, true} { // nodes that are underused too come last, so that they can go as well
		e.fleet.Fill(w, groups, func(n *draft.Node) bool {
			return n.StaysReady() && n.Busy() && !n.Closed() && (underused || !n.Status.Underused)
		})
	}
	return w.Done()
}

// standIn buys one node for a minimum if that is short. Otherwise one is on its way.
func (e *engine) standIn(short int, groups []*draft.Group) (done bool) {
	if e.gapsOnly || e.fleet.BuyEmpty(min(short, 1), e.reason, groups) > 0 {
		return false
	}
	for _, n := range e.fleet.Nodes() {
		if n.IsBooting() && n.NeededFor() == "" && slices.Contains(groups, n.Group) {
			n.Reserve(e.reason) // or it would be taken for a spare
			break
		}
	}
	return true
}

// awaited says what the node still waits for, if anything.
func (e *engine) awaited(n *draft.Node, found progress) (cause why.Decision, waits bool) {
	e.changing = e.changing || found > noRoom
	switch {
	case found == roomComing:
		return why.Decision{Reason: why.Replacing, Detail: "its replacement is not ready yet"}, true
	case found == roomReady && e.waitsFor != nil:
		return e.waitsFor(n)
	case found == roomReady:
		return cause, false
	case e.changing || !e.fleet.Settled(n):
		return why.Decision{Reason: why.Replacing, Detail: "it waits for other nodes to come or go"}, true
	}
	for _, g := range e.groups(n) {
		if b := g.Obstacle(); b != nil && e.fleet.RoomIn(g) > 0 && g.MayHold(n.Status.Running...) {
			return why.Decision{Reason: why.Replacing, Class: b.Class, Until: b.Until, Detail: "no replacement can be had yet: " + b.Detail}, true
		}
	}
	if e.drainBy != nil { // its work is better off here for as long as it can stay
		return why.Decision{Reason: why.Replacing, Detail: "no replacement can be had yet: " + obstacle(e.fleet, e.groups(n)).Detail}, true
	}
	return cause, false
}
