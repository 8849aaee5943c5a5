package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/nodescale/nodescale/internal/moment"
	"github.com/nodescale/nodescale/internal/plan/draft"
	"github.com/nodescale/nodescale/internal/plan/why"
	"github.com/nodescale/nodescale/internal/state"
	"github.com/nodescale/nodescale/provider"
)

// An assessor reads one group.
type assessor struct {
	fleet      *draft.Pool
	policy     *Pool
	view       *View
	listingLag time.Duration
	memory     *Memory
	group      *draft.Group
	*evidence
}

func (a *assessor) nodes(seen *GroupView, acted map[string]why.Kind) (nodes []*draft.Node) {
	g, saved := a.group, a.group.Saved
	if g.ReadErr != nil {
		saved.BlindSince = cmp.Or(saved.BlindSince, a.fleet.SeenAt)
		a.fleet.Say(why.Decision{Kind: why.Fail, Reason: why.Unobserved, Group: g.Name, Class: provider.ClassOf(g.ReadErr), Detail: g.ReadErr.Error()})
	} else {
		saved.BlindSince = time.Time{}
	}
	members := saved.Members()
	if seen.ListErr == nil {
		nodes = a.readListing(seen, acted, members)
		a.recount(members, nodes)
		a.forgetSettledOrders(nodes, members)
	} else {
		nodes = a.recallListing(provider.ClassOf(seen.ListErr))
	}
	return a.addUnlisted(nodes, members)
}

func (a *assessor) readListing(seen *GroupView, acted map[string]why.Kind, members map[string]int) []*draft.Node {
	saved := a.group.Saved
	saved.Listed = true
	values := a.memory.nodes.take(len(seen.Instances))
	nodes, unlisted := a.pairWithRecords(seen, values)
	for _, r := range unlisted {
		if members[r.Order] > 0 && r.RemovedAt.IsZero() { // its order lacks a member again, and is first in line for a new one
			members[r.Order]--
		}
	}
	markActed(nodes, acted)
	for i := range values {
		n := &values[i]
		if n.Record = n.Recorded; n.Record == nil {
			n.Record = new(a.firstRecord(n.Instance, members))
		}
		if len(saved.Orders) > 0 && n.Record.Order != n.Instance.OrderID && saved.Order(n.Instance.OrderID) != nil {
			n.Edit().Order = n.Instance.OrderID // the order may have been merged in since
		}
		if n.Life = draft.Ready; !a.isAsItWas(n) {
			a.trackUse(n)
			n.Life = a.judge(n)
			a.discountUsed(n)
		}
	}
	for _, r := range unlisted {
		if a.view.Part == Behind && r.RemovedAt.IsZero() { // another scaler may have seen it since this listing
			nodes = append(nodes, &draft.Node{Group: a.group, Status: &draft.Status{}, Life: draft.Unknown, Record: &state.Node{Order: r.Order}})
		} else {
			a.readAbsence(r.ID, *r.Node)
		}
	}
	return nodes
}

// pairWithRecords sets each of the values to the node of one instance. It returns the nodes in order of ID,
// and the records that have no instance.
func (a *assessor) pairWithRecords(seen *GroupView, values []draft.Node) (nodes []*draft.Node, unlisted state.Records) {
	nodes = a.memory.lists.take(len(seen.Instances))
	records, next := a.group.Saved.Nodes, 0 // they are in order of ID too
	for place, i := range seen.ByID {
		n, in := &values[i], &seen.Instances[i]
		*n = draft.Node{}
		nodes[place], n.Group, n.ID, n.Instance, n.Status = n, a.group, in.ID, in, &seen.Statuses[i]
		for ; next < len(records) && n.Recorded == nil; next++ {
			if r := &records[next]; r.ID == in.ID {
				n.Recorded = r.Node
			} else if r.ID < in.ID {
				unlisted = append(unlisted, *r)
			} else {
				break
			}
		}
	}
	return nodes, append(unlisted, records[next:]...)
}

// markActed goes through whichever are fewer: the nodes, which are in order of ID, or the actions.
func markActed(nodes []*draft.Node, acted map[string]why.Kind) {
	if len(nodes) <= len(acted) {
		for _, n := range nodes {
			n.Acted = acted[n.ID]
		}
		return
	}
	for id, kind := range acted {
		if i, found := slices.BinarySearchFunc(nodes, id, func(n *draft.Node, id string) int { return cmp.Compare(n.ID, id) }); found {
			nodes[i].Acted = kind
		}
	}
}

// isAsItWas reports whether the node was simply working or idle, and still is. Nearly all are, and their records need no change.
func (a *assessor) isAsItWas(n *draft.Node) bool {
	s := n.Status
	return s.Joined && !s.Spent && !s.Closed && !a.view.SingleUse && n.Instance.State == provider.StateRunning &&
		s.InterruptAt.IsZero() && n.Instance.InterruptAt.IsZero() && (n.Record == a.memory.empty || n.Record.AtMostIdle())
}

// firstRecord is for an instance that has not been seen before. Where the cloud cannot
// name its order, it goes to the oldest that lacks a member.
func (a *assessor) firstRecord(in *provider.Instance, members map[string]int) state.Node {
	for _, o := range a.group.Saved.Orders {
		if in.OrderID == o.ID || in.OrderID == "" && members[o.ID] < o.Possible() {
			members[o.ID]++
			// A repeat may have made it long after the order was placed, and it is not overdue for that.
			made := moment.Earlier(in.Created, moment.Earlier(o.Reached, a.fleet.SeenAt))
			return state.Node{Order: o.ID, Ordered: moment.Later(o.Placed, made), For: o.For}
		}
	}
	if in.State == provider.StatePending || a.fleet.SeenAt.Sub(in.Created) < a.policy.Join {
		return state.Node{Ordered: a.fleet.SeenAt}
	}
	return state.Node{Unproven: true}
}

// readAbsence accounts for a record that the listing has no instance for.
func (a *assessor) readAbsence(id string, r state.Node) {
	if a.calledSpent(id) { // it has done its job and deleted itself
		a.noteJoined(&r)
		r.Ending = true
	}
	switch a.noteEnd(&r); {
	case a.group.Saved.Order(r.Order) == nil:
		if !r.Ordered.IsZero() && !r.Blamed {
			a.vanished++
		}
	case !r.RemovedAt.IsZero():
		a.removed = append(a.removed, state.Record{ID: id, Node: new(r)})
	}
}

// recount counts the members of each order anew, now that the listing has been read.
func (a *assessor) recount(members map[string]int, nodes []*draft.Node) {
	if members == nil {
		return
	}
	clear(members)
	for _, n := range nodes {
		if n.Record.Order != "" {
			members[n.Record.Order]++
		}
	}
	for _, r := range a.removed {
		members[r.Order]++
	}
}

// recallListing stands in for a listing that failed, with the last that worked.
func (a *assessor) recallListing(failure provider.Class) (nodes []*draft.Node) {
	g, blindFor := a.group, a.fleet.SeenAt.Sub(a.group.Saved.BlindSince)
	for _, r := range g.Saved.Nodes {
		n := &draft.Node{Group: g, ID: r.ID, Status: &draft.Status{}, Record: r.Node, Recorded: r.Node}
		n.Life = a.judgeUnseen(n, failure == provider.ClassNotFound && blindFor >= a.listingLag)
		nodes = append(nodes, n)
	}
	// A group that was never listed could be full, unless the cloud says that there is no such
	// group. But work cannot wait for ever on what nobody can find out.
	if !g.Saved.Listed && failure != provider.ClassNotFound && failure != provider.ClassInvalidConfig && blindFor < a.policy.Provision {
		g.Assumed, g.AssumedUntil = min(g.Max, a.policy.Max), g.Saved.BlindSince.Add(a.policy.Provision)
	}
	return nodes
}
