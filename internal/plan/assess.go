package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/nodescale/nodescale/internal/plan/draft"
	"github.com/nodescale/nodescale/internal/plan/why"
	"github.com/nodescale/nodescale/internal/state"
	"github.com/nodescale/nodescale/provider"
)

// Evidence is what a look has newly shown about a group, beyond the lives of its nodes.
type evidence struct {
	templateErr error
	joined      int           // new nodes that have just joined
	proven      time.Time     // when the latest of those was ordered
	took        time.Duration // the longest that one of those took, if the scaler ordered it
	cameLate    bool          // one of those was overdue
	lost        int           // working nodes that have just ended, and not by the scaler's doing
	vanished    int           // new nodes that have just disappeared
	survivors   []string      // nodes that are still there long after their removal
	// removed has the records of members that are no longer listed, or their order would seem to lack them.
	removed state.Records
}

// spareNodes is room in a draft for a few nodes that are not listed yet, or planned.
const spareNodes = 32

// assess makes the draft of a pool: its bounds, and each group's nodes from its listing and its orders.
func assess(p *Pool, view *View, s *state.State, in Input) (*draft.Pool, []evidence) {
	base := p.baseBounds()
	fleet := &in.Memory.pools.take(1)[0]
	*fleet = draft.Pool{
		Journal: why.Journal{Pool: p.Name, SeenAt: view.At, Wake: in.Now.Add(in.Policy.Interval)},
		Now:     in.Now, Blind: view.Err != nil, StoreDown: in.StoreDown, Bounds: p.Schedule.At(in.Now, base), Expander: p.Expander, Reported: view.Reported,
	}
	if fleet.Blind {
		fleet.Say(why.Decision{Kind: why.Fail, Reason: why.Unobserved, Class: provider.ClassOf(view.Err), Detail: "the workload: " + view.Err.Error()})
	}
	for change := range p.Schedule.Preview(in.Now, fleet.Wake, base) {
		fleet.WakeAt(change.At)
		break
	}
	fleet.WakeAt(state.Later(view.Answered.Add(in.Policy.Interval), in.Now.Add(1)))

	groups, found, groupMinimums := in.Memory.groups.take(len(p.Groups)), make([]evidence, len(p.Groups)), 0
	fleet.Expect(len(p.Groups), in.Memory.lists.take(view.Size()+spareNodes), in.Memory.lists.take(spareNodes))
	for i, config := range p.Groups {
		seen, g := &view.Groups[i], &groups[i]
		*g = draft.Group{
			Name: config.Name, Priority: config.Priority, Min: config.Min, Max: config.Max, Saved: s.Groups[config.Name],
			Template: seen.Template, HasTemplate: seen.HasTemplate, Room: seen.Room, ReadErr: seen.ReadErr(),
		}
		if g.Room == nil {
			g.Room = g.Template.Allocatable()
		}
		found[i].templateErr = seen.TemplateErr
		a := assessor{fleet, p, view, in.Policy.ListingLag, in.Memory, g, &found[i]}
		fleet.Add(g, a.nodes(seen, view.Acted))
		groupMinimums += g.Min
	}

	if view.Part < Behind {
		trackGone(fleet, p, view, s, in.Policy.ListingLag)
	}

	fleet.Floor, fleet.FloorFor = fleet.Bounds.Min, why.Minimum
	if groupMinimums > fleet.Floor {
		fleet.Floor, fleet.FloorFor = groupMinimums, why.GroupMinimum
	}
	if view.MinNodes > fleet.Floor {
		fleet.Floor, fleet.FloorFor = view.MinNodes, why.Wanted
	}
	return fleet, found
}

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
	values, nodes := a.memory.nodes.take(len(seen.Instances)), a.memory.lists.take(len(seen.Instances))
	records, unlisted := saved.Nodes, state.Records(nil)
	next := 0 // into records, which are in order of ID too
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
	unlisted = append(unlisted, records[next:]...)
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
			made := state.Earlier(in.Created, state.Earlier(o.Reached, a.fleet.SeenAt))
			return state.Node{Order: o.ID, Ordered: state.Later(o.Placed, made), For: o.For}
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
