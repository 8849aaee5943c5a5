package scaler

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/nodescale/nodescale/provider"
)

// readGroup makes the group's nodes from its listing and its orders.
func (pl *poolPlan) readGroup(g *groupPlan) {
	if err := g.blindness(); err != nil {
		g.saved.BlindSince = cmp.Or(g.saved.BlindSince, pl.seenAt)
		pl.stand(Decision{Kind: Fail, Reason: ReasonUnobserved, Group: g.name, Class: provider.ClassOf(err), Detail: err.Error()})
	} else {
		g.saved.BlindSince = time.Time{}
	}
	if g.saved.Nodes == nil {
		g.saved.Nodes = map[string]nodeRecord{}
	}
	if g.listErr == nil {
		pl.readListing(g)
	} else {
		pl.recallListing(g)
	}
	pl.blameGroup(g)
	pl.addUnlisted(g)
}

func (pl *poolPlan) readListing(g *groupPlan) {
	saved := g.saved
	saved.Listed = true
	members := saved.members()

	nodes := make([]node, len(g.instances))
	g.nodes = make([]*node, len(nodes))
	records := make(map[string]nodeRecord, len(nodes))
	for i := range g.instances {
		in := &g.instances[i]
		record, known := saved.Nodes[in.ID]
		if !known {
			record = pl.firstRecord(saved, in, members)
		} else if saved.order(in.OrderID) != nil {
			record.Order = in.OrderID // the order may have been merged in since
		}
		n := &nodes[i]
		*n = node{group: g, id: in.ID, instance: in, status: pl.demand.Nodes[in.ID], record: record, acted: pl.in.seen.acted[nodeKey{g.name, in.ID}]}
		if pl.judge(n); n.phase == ready && !record.Ordered.IsZero() {
			pl.credit(n, record.Ordered)
		}
		g.nodes[i], records[in.ID] = n, n.record
	}
	for id, r := range saved.Nodes {
		switch _, listed := records[id]; {
		case listed:
		case saved.order(r.Order) == nil:
			if !r.Ordered.IsZero() && !r.Blamed {
				g.vanished++
			}
		case !r.RemovedAt.IsZero():
			records[id] = r // or its order would seem to lack a member
		}
	}
	saved.Nodes = records
	pl.forgetSettled(g)
	slices.SortFunc(g.nodes, func(a, b *node) int { return cmp.Compare(a.id, b.id) }) // listings come in any order
}

// forgetSettled drops the orders that the listing can be trusted about. A member that it
// does not show by now, and that never joined, has vanished.
func (pl *poolPlan) forgetSettled(g *groupPlan) {
	saved, members := g.saved, g.saved.members()
	saved.Orders = slices.DeleteFunc(saved.Orders, func(o order) bool {
		if !o.RepeatAt.IsZero() || !pl.settled(o) {
			return false
		}
		g.vanished += max(o.Accepted-members[o.ID]-o.Joined, 0)
		return true
	})
	for _, n := range g.nodes {
		if n.record.Order != "" && saved.order(n.record.Order) == nil {
			n.record.Order = ""
		}
	}
}

// firstRecord is for an instance that has not been seen before. Where the cloud cannot
// name its order, it goes to the oldest that lacks a member.
func (pl *poolPlan) firstRecord(saved *groupState, in *provider.Instance, members map[string]int) nodeRecord {
	for _, o := range saved.Orders {
		if in.OrderID == o.ID || in.OrderID == "" && members[o.ID] < o.expected() {
			members[o.ID]++
			return nodeRecord{Order: o.ID, Ordered: o.Placed}
		}
	}
	if in.State == provider.StatePending || pl.seenAt.Sub(in.Created) < pl.JoinTimeout {
		return nodeRecord{Ordered: pl.seenAt}
	}
	return nodeRecord{Unproven: true}
}

// recallListing stands in for a listing that failed, with the last that worked.
func (pl *poolPlan) recallListing(g *groupPlan) {
	// "No such group" is an answer, where any other error is the lack of one.
	class, blindFor := provider.ClassOf(g.listErr), pl.seenAt.Sub(g.saved.BlindSince)
	answered := class == provider.ClassNotFound || class == provider.ClassInvalidConfig
	for _, id := range slices.Sorted(maps.Keys(g.saved.Nodes)) {
		n := &node{group: g, id: id, record: g.saved.Nodes[id]}
		switch {
		case !n.record.RemovedAt.IsZero():
			n.phase = deleting
		case n.record.Blamed, class == provider.ClassNotFound && blindFor >= pl.policy.listingLag:
			n.phase = doubtful
		case n.newborn() && pl.inTime(n.record):
			n.phase = booting
		}
		g.nodes = append(g.nodes, n)
	}
	// It could be full. But work cannot wait for ever on what nobody can find out.
	if !g.saved.Listed && !answered && blindFor < pl.ProvisionTimeout {
		g.assumed = min(g.max, pl.Max)
	}
}

// addUnlisted adds a node for each member that an order has, or may have, and that the
// listing does not show yet. That is what keeps a lost reply from doubling a machine.
func (pl *poolPlan) addUnlisted(g *groupPlan) {
	members := g.saved.members()
	for i := range g.saved.Orders {
		o := &g.saved.Orders[i]
		if members[o.ID] >= o.Count {
			o.Accepted, o.UnsureSince, o.RepeatAt = o.Count, time.Time{}, time.Time{}
		}
		for member := members[o.ID]; member < o.expected(); member++ {
			n := &node{group: g, phase: booting, record: nodeRecord{Order: o.ID}}
			if o.RepeatAt.IsZero() && pl.settled(*o) { // and only kept since the group is out of sight
				n.phase = doubtful
				if member < o.Accepted {
					n.phase = unknown
				}
			}
			g.nodes = append(g.nodes, n)
		}
		if open := o.expected() - max(members[o.ID], o.Accepted); open > 0 {
			why := Decision{Reason: ReasonUnsure, Detail: "an order has no clear outcome, and is counted until that is known"}
			if o.UnsureSince.IsZero() {
				why = Decision{Reason: ReasonRetryLater, Detail: "an order is to be repeated"}
			}
			why.Kind, why.Group, why.Order, why.Count = Unmet, g.name, o.ID, open
			why.Until = cmp.Or(o.RepeatAt, o.Reached.Add(pl.policy.listingLag))
			pl.stand(why)
		}
	}
}

// settled reports whether listings must show all of the order's members by now.
func (pl *poolPlan) settled(o order) bool {
	return pl.seenAt.Sub(o.Reached) >= pl.policy.listingLag
}

// expected is how many members the order has, or may come to have.
func (o order) expected() int {
	if o.UnsureSince.IsZero() && o.RepeatAt.IsZero() {
		return o.Accepted
	}
	return o.Count
}

// members counts the known instances of each order.
func (g *groupState) members() map[string]int {
	if len(g.Orders) == 0 {
		return nil
	}
	members := map[string]int{}
	for _, r := range g.Nodes {
		if r.Order != "" {
			members[r.Order]++
		}
	}
	return members
}

func (g *groupState) lastKnownSize() (n int) {
	for _, r := range g.Nodes {
		if r.RemovedAt.IsZero() {
			n++
		}
	}
	members := g.members()
	for _, o := range g.Orders {
		n += max(o.expected()-members[o.ID], 0)
	}
	return n
}

// chooseRepeat finds the order of the group that is due to be tried again, and lets
// those lapse that are no longer wanted or possible.
func (pl *poolPlan) chooseRepeat(g *groupPlan) {
	for i := range g.saved.Orders {
		o := &g.saved.Orders[i]
		if o.RepeatAt.IsZero() {
			continue
		}
		members := those(g.nodes, func(n *node) bool { return n.record.Order == o.ID })
		owed := count(members, func(n *node) bool { return n.id == "" })
		wanted := count(members, func(n *node) bool { return n.id == "" && n.claimed != "" }) > 0 ||
			count(pl.nodes, (*node).serves)-owed < pl.floor || count(g.nodes, (*node).serves)-owed < g.Min
		batch := pl.policy.pacing[g.Pacing].Size
		possible := g.barred.Reason == "" && pl.size <= pl.bounds.Max && g.size <= g.max && (batch == 0 || owed <= batch) &&
			pl.now.Sub(o.Placed) < pl.ProvisionTimeout+pl.policy.listingLag &&
			count(members, func(n *node) bool { return n.leave != "" || n.phase == deleting }) == 0
		switch {
		case !wanted || !possible:
			o.RepeatAt = time.Time{}
			pl.wakeAt(pl.now.Add(shortestWait)) // what it held back is free again
		case g.waiting.Reason != "":
		case o.RepeatAt.After(pl.now):
			g.waiting = Decision{Reason: ReasonRetryLater, Until: o.RepeatAt, Detail: "an earlier order is to be repeated first"}
		default:
			g.repeat = o
			g.waiting = Decision{Reason: ReasonRetryLater, Detail: "an earlier order is being repeated"}
		}
	}
}
