package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/nodescale/nodescale/internal/moment"
	"github.com/nodescale/nodescale/internal/plan/draft"
	"github.com/nodescale/nodescale/internal/plan/why"
	"github.com/nodescale/nodescale/provider"
)

// shrink marks the unneeded nodes whose time has come, down to the minimums. The first roomToMake
// of them go without waiting.
func shrink(fleet *draft.Pool, t Timeouts, roomToMake int, lastPass time.Time, memory *Memory) {
	trackIdleness(fleet, moment.Earlier(lastPass, fleet.SeenAt))
	if fleet.Blind {
		return
	}
	// Ready nodes go only while enough others are ready. Pending ones are then
	// withdrawn while enough are ready or coming.
	markSpares(fleet, spares(fleet, t, memory, fleet.Nodes(), isReady), (*draft.Node).StaysReady, roomToMake)
	markSpares(fleet, spares(fleet, t, memory, fleet.Unusual(), func(n *draft.Node) bool { return isPending(n) && !n.InDoubt }), (*draft.Node).Stays, 0)
}

func isPending(n *draft.Node) bool {
	return n.IsBooting() && n.Instance != nil && n.Instance.State == provider.StatePending
}

// trackIdleness runs the clock of each node that has no work and none planned. For one that is
// out of sight, only the time up to the last good look counts.
func trackIdleness(fleet *draft.Pool, lastLook time.Time) {
	for _, n := range fleet.Nodes() {
		switch running := !n.Record.IdleSince.IsZero(); {
		case fleet.Blind || n.Instance == nil || n.Group.ReadErr != nil:
			if running {
				r := n.Edit()
				r.IdleSince, r.IdleBefore = time.Time{}, r.IdleBefore+max(lastLook.Sub(r.IdleSince), 0)
			}
		case n.Unneeded():
			if !running {
				n.Edit().IdleSince = fleet.SeenAt
			}
		case running || n.Record.IdleBefore != 0:
			r := n.Edit()
			r.IdleSince, r.IdleBefore = time.Time{}, 0
		}
	}
}

// A spare is an unneeded node, with how long it must still stay and what it waits for until then.
type spare struct {
	*draft.Node
	wait  time.Duration
	waits why.Reason
	depth int // how many nodes its location has, once the spares before it are gone
	// These spare the sorting some work.
	group            *draft.Group
	place            int
	cordoned, closed bool
}

// spares lists the unneeded nodes.
func spares(fleet *draft.Pool, t Timeouts, memory *Memory, among []*draft.Node, eligible func(*draft.Node) bool) []*spare {
	nodes := memory.lists.take(len(among))[:0]
	for _, n := range among {
		if n.Unneeded() && n.Sound() && eligible(n) {
			nodes = append(nodes, n)
		}
	}
	values, spares, lookAge := memory.spares.take(len(nodes)), memory.order.take(len(nodes))[:0], fleet.Now.Sub(fleet.SeenAt)
	for _, n := range nodes {
		s := &values[len(spares)]
		*s = spare{Node: n}
		// A second order that has lost the race goes at once, unless its first period may be paid for already.
		lostRace := n.OrderedFor() == why.Hedge && n.Group.Template.BillingPeriod == 0
		if wait := t.Idle - n.IdleTime(); wait > 0 && !lostRace {
			s.wait, s.waits = max(wait-lookAge, 0), why.IdleTimeout
		}
		if n.Group.Template.BillingPeriod > 0 && n.Life == draft.Ready {
			if wait := n.PaidFor(fleet.Now.Add(s.wait)) - t.BillingMargin; wait > 0 {
				s.wait, s.waits = s.wait+wait, cmp.Or(s.waits, why.PaidFor)
			}
		}
		spares = append(spares, s)
	}
	return spares
}

// sortSpares puts them in the order in which they should go.
func sortSpares(fleet *draft.Pool, spares []*spare) {
	for i, s := range spares {
		s.group, s.place, s.cordoned, s.closed = s.Group, i, s.Cordoned(), s.Closed()
	}
	slices.SortFunc(spares, (*spare).compare)
	if !slices.ContainsFunc(spares, func(s *spare) bool { return s.group != spares[0].group }) {
		return
	}
	taken := map[string]int{}
	for i, s := range spares {
		location := s.Group.Template.Location
		s.place, s.depth = i, fleet.InLocation(location)-taken[location]
		taken[location]++
	}
	slices.SortFunc(spares, (*spare).compare)
}

// compare puts first the spare that should go first.
func (s *spare) compare(other *spare) int {
	switch g, otherGroup := s.group, other.group; {
	case s.cordoned != other.cordoned:
		return trueFirst(s.cordoned, other.cordoned)
	case g != otherGroup && g.Tier() != otherGroup.Tier():
		return cmp.Compare(otherGroup.Tier(), g.Tier())
	case s.wait != other.wait:
		return cmp.Compare(s.wait, other.wait)
	case s.closed != other.closed:
		return trueFirst(s.closed, other.closed)
	case s.depth != other.depth:
		return other.depth - s.depth
	case g != otherGroup:
		return cmp.Or(cmp.Compare(otherGroup.Losses, g.Losses), cmp.Compare(otherGroup.Template.Price, g.Template.Price), s.place-other.place)
	default:
		return s.place - other.place
	}
}

// markSpares lets spares go while enough nodes that count are left for the minimums.
func markSpares(fleet *draft.Pool, spares []*spare, counts func(*draft.Node) bool, roomToMake int) {
	if len(spares) == 0 {
		return
	}
	hasMinimum := fleet.Floor > 0 || slices.ContainsFunc(fleet.Groups(), func(g *draft.Group) bool { return g.Min > 0 })
	if hasMinimum || roomToMake > 0 { // otherwise each goes in its own time, whatever the others do
		sortSpares(fleet, spares)
	}
	left, total, unproven, probation := make([]int, len(fleet.Groups())), 0, 0, why.Decision{}
	if hasMinimum {
		for i, g := range fleet.Groups() {
			left[i] = g.Count(counts)
			total += left[i]
		}
		unproven, probation = onProbation(fleet, counts)
	}
	inReserve := 0
	for _, s := range spares {
		// A node that is cordoned or in doubt counts towards no minimum.
		counted := hasMinimum && counts(s.Node)
		forGroup, forPool := counted && left[s.Group.Index()] <= s.Group.Min, counted && total <= fleet.Floor
		switch {
		case s.IsBooting() && (forGroup || forPool): // it is on its way for a minimum, which is no news
		case s.Pinned():
			fleet.Keep(s.Node, pinned(s.Node))
		case s.Group.ReadErr != nil:
			fleet.Keep(s.Node, why.Decision{Reason: why.Unobserved, Detail: "without its template, nothing says whether it is needed"})
		case forGroup:
			fleet.Keep(s.Node, why.Decision{Reason: why.GroupMinimum})
		case forPool:
			fleet.Keep(s.Node, why.Decision{Reason: fleet.FloorFor})
		case s.InDoubt && !s.Cordoned() && (inReserve < fleet.Floor || s.Group.Min > 0):
			inReserve++
			fleet.Keep(s.Node, why.Decision{Reason: why.Probation, Until: s.Group.Probation, Detail: "it will count towards the minimum again if it lasts"})
		default:
			if unproven > 0 && total-unproven <= fleet.Floor && !s.Group.Template.Spot && !s.Cordoned() && probation.Until.Sub(fleet.Now) > s.wait {
				s.wait, s.waits = probation.Until.Sub(fleet.Now), probation.Reason
			}
			if counted {
				left[s.Group.Index()]--
				total--
			}
			s.decide(fleet, roomToMake > 0)
			roomToMake--
		}
	}
}

func (s *spare) decide(fleet *draft.Pool, makeRoom bool) {
	switch {
	case s.waits == "" && s.OrderedFor() == why.Hedge:
		letGo(fleet, s.Node, why.Hedge)
	case s.waits == "":
		letGo(fleet, s.Node, why.Idle)
	case makeRoom:
		letGo(fleet, s.Node, why.MakeRoom)
	default: // it is still the one to go, so a preferred node does not go in its place
		fleet.Keep(s.Node, why.Decision{Reason: s.waits, Until: fleet.Now.Add(s.wait)})
	}
}

// letGo marks a node that could stay and work, unless the pool is frozen.
func letGo(fleet *draft.Pool, n *draft.Node, reason why.Reason) {
	if frozen := fleet.Frozen(); frozen != nil {
		fleet.Keep(n, *frozen)
	} else {
		n.Leave(reason)
	}
}

// trueFirst is a comparison for sorting.
func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	default:
		return 1
	}
}
