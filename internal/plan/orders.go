package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/nodescale/nodescale/internal/plan/draft"
	"github.com/nodescale/nodescale/internal/plan/why"
	"github.com/nodescale/nodescale/internal/state"
)

// ShortestWait is the least time between passes, unless the interval is shorter.
const ShortestWait = 250 * time.Millisecond

// settled reports whether the order can make no more members, and listings must show them all by now.
// The listing of a pool that is behind may be older than the order, though a clock that was set back says otherwise.
func (a *assessor) settled(o state.Order) bool {
	return a.view.Part < Behind && o.Stage() != state.Open && a.fleet.SeenAt.Sub(o.Reached) >= a.listingLag
}

// forgetSettledOrders drops the orders that the listing can be trusted about. A member that it
// does not show by now, and that never joined, has vanished.
func (a *assessor) forgetSettledOrders(nodes []*draft.Node, members map[string]int) {
	saved := a.group.Saved
	saved.Orders = slices.DeleteFunc(saved.Orders, func(o state.Order) bool {
		if a.settled(o) {
			a.vanished += max(o.Accepted-members[o.ID]-o.Joined, 0)
		}
		return a.settled(o)
	})
	for _, n := range nodes {
		if n.Record.Order != "" && saved.Order(n.Record.Order) == nil {
			n.Edit().Order = ""
		}
	}
}

// addUnlisted adds a node for each member that an order has, or may have, and that the
// listing does not show yet. That is what keeps a lost reply from doubling a machine.
func (a *assessor) addUnlisted(nodes []*draft.Node, members map[string]int) []*draft.Node {
	for i := range a.group.Saved.Orders {
		o := &a.group.Saved.Orders[i]
		if members[o.ID] >= o.Count {
			o.Fill()
		}
		for member, status := members[o.ID], new(draft.Status); member < o.Expected(); member++ {
			life := draft.Doubtful
			if !a.settled(*o) { // or else it is only kept since the group is out of sight
				life = draft.Booting
			} else if member < o.Accepted {
				life = draft.Unknown
			}
			nodes = append(nodes, &draft.Node{Group: a.group, Status: status, Life: life, Record: &state.Node{Order: o.ID, For: o.For}})
		}
		if open := o.Expected() - max(members[o.ID], o.Accepted); open > 0 {
			d := why.Decision{Reason: why.Unsure, Detail: "an order has no clear outcome, and is counted until that is known"}
			if o.UnsureSince.IsZero() {
				d = why.Decision{Reason: why.RetryLater, Detail: "an order is to be repeated"}
			}
			d.Kind, d.Group, d.Order, d.Count, d.Until = why.Unmet, a.group.Name, o.ID, open, cmp.Or(o.RepeatAt, o.Reached.Add(a.listingLag))
			a.fleet.Say(d)
		}
	}
	return nodes
}

// chooseRepeats returns, for each group, the open order that is due to be sent again, if any is.
// It lets those lapse that are no longer wanted or possible.
func chooseRepeats(fleet *draft.Pool, p *Pool, policy *Policy) []*state.Order {
	repeats := make([]*state.Order, len(p.Groups))
	for i, g := range fleet.Groups() {
		for j := range g.Saved.Orders {
			switch o := &g.Saved.Orders[j]; {
			case o.Stage() != state.Open:
			case fleet.Now.Sub(o.Placed) >= p.Provision+policy.ListingLag || !worthRepeating(fleet, g, o, policy.Pacing[p.Groups[i].Pacing].Size):
				o.Lapse()
				fleet.WakeAt(fleet.Now.Add(ShortestWait)) // what it held back is free again
			case g.Waiting != nil:
			case o.RepeatAt.After(fleet.Now):
				g.Waiting = &why.Decision{Reason: why.RetryLater, Until: o.RepeatAt, Detail: "an earlier order is to be repeated first"}
			default:
				repeats[i], g.Waiting = o, &why.Decision{Reason: why.RetryLater, Detail: "an earlier order is being repeated"}
			}
		}
	}
	return repeats
}

func worthRepeating(fleet *draft.Pool, g *draft.Group, o *state.Order, batch int) bool {
	members := draft.Those(g.Nodes(), func(n *draft.Node) bool { return n.Record.Order == o.ID })
	owed := draft.Those(members, func(n *draft.Node) bool { return n.ID == "" })
	unneeded := draft.Count(owed, func(n *draft.Node) bool { return n.NeededFor() == "" })
	stays := func(n *draft.Node) bool { return n.CountsForMin() && !n.Record.Moving }
	surplus := min(unneeded, fleet.Count(stays)-fleet.Floor, g.Count(stays)-g.Min)
	// A repeat cannot ask for fewer. So an order that the cloud has surely not begun gives way to a smaller one.
	// It does so only once it is due, or each new order would reach a failing cloud with no pause.
	wanted := o.RepeatAt.After(fleet.Now) || surplus <= 0 || surplus < len(owed) && o.Possible() > 0
	wouldRefill := slices.ContainsFunc(members, func(n *draft.Node) bool { return n.LeavesFor() != "" || n.Life == draft.Deleting })
	return wanted && !wouldRefill && g.Barred == nil && fleet.RoomIn(g) >= 0 && (batch == 0 || len(owed) <= batch)
}
