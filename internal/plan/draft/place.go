package draft

import (
	"cmp"
	"slices"

	"github.com/nodescale/nodescale/internal/pack"
)

// PlaceFairly is [Pool.Place] on all groups, but does not let work that could go anywhere take the only nodes
// that other work can use. Packing all together is tighter, so that is tried first.
func (p *Pool) PlaceFairly(w *Work) { p.placeFairly(w, p.groups) }

func (p *Pool) placeFairly(w *Work, groups []*Group) {
	if w.Done() || len(w.Left) == 1 || len(groups) == 1 { // no shape can take another's place
		p.Place(w, groups)
		return
	}
	all, undo := slices.Clone(w.Left), p.snapshot()
	if p.Place(w, groups); w.Done() || slices.Equal(w.Left, all) {
		return
	}
	reach := w.untied().reach(groups)
	widest := slices.Max(reach)
	stranded := func() (n int) {
		for i, left := range w.Left {
			if reach[i] > 0 && reach[i] < widest {
				n += left
			}
		}
		return n
	}
	together := stranded()
	if together == 0 {
		return
	}

	left, redo := slices.Clone(w.Left), p.snapshot()
	undo()
	if p.placeByReach(w, groups, all, reach); stranded() >= together {
		redo()
		w.Left = left
	}
}

// reach is the number of groups that each shape can use.
func (w *Work) reach(groups []*Group) []int {
	reach := make([]int, len(w.sizes))
	for _, g := range groups {
		room := w.vector(g.Room)
		for i, size := range w.sizes {
			if pack.Fits(size, room) {
				reach[i]++
			}
		}
		for _, i := range w.unsuited(g) {
			if pack.Fits(w.sizes[i], room) {
				reach[i]--
			}
		}
	}
	return reach
}

// placeByReach places the shapes that have the fewest groups to choose from first.
func (p *Pool) placeByReach(w *Work, groups []*Group, counts, reach []int) {
	for _, level := range slices.Compact(slices.Sorted(slices.Values(reach))) {
		part := *w
		part.Left = make([]int, len(counts))
		for i := range counts {
			if reach[i] == level {
				part.Left[i] = counts[i]
			}
		}
		p.Place(&part, groups)
		for i := range counts {
			if reach[i] == level {
				w.Left[i] = part.Left[i]
			}
		}
	}
}

// Place puts work on the nodes of the given groups: on ready ones, then on those that are
// coming, and last on closed ones, which reopens them. Nodes in doubt are left to [Pool.Buy].
func (p *Pool) Place(w *Work, groups []*Group) {
	if w.Done() {
		return
	}
	if w.tiedLeft() {
		p.newSeating(w, inOrderOfUse(groups)).seatAll()
	}
	// Booting nodes are filled in the order and the way in which they were chosen,
	// so the same work needs the same nodes again and nothing is bought twice.
	preferred := byTier(groups)
	asChosen := slices.Clone(preferred)
	slices.SortStableFunc(asChosen, func(a, b *Group) int { return cmp.Compare(a.Saved.Sequence, b.Saved.Sequence) })
	p.fill(w, preferred, isOpen)
	p.fill(w, asChosen, isComing)
	p.fill(w, preferred, (*Node).Closed)
}

func isOpen(n *Node) bool   { return !n.Closed() && n.Life == Ready }
func isComing(n *Node) bool { return !n.Closed() && n.Life == Booting && !n.InDoubt }

func byTier(groups []*Group) []*Group {
	groups = slices.Clone(groups)
	slices.SortStableFunc(groups, func(a, b *Group) int { return cmp.Compare(a.Tier(), b.Tier()) })
	return groups
}

// inOrderOfUse lists the nodes that [Pool.Place] offers to tied work.
func inOrderOfUse(groups []*Group) []*Node {
	groups = byTier(groups)
	// A group that has accepted no order yet may refuse it, so its planned nodes take no work from those on their way.
	coming := append(Those(groups, func(g *Group) bool { return g.delivering }), Those(groups, func(g *Group) bool { return !g.delivering })...)
	return slices.Concat(nodesOf(groups, isOpen), nodesOf(coming, isComing), nodesOf(groups, (*Node).Closed))
}

// nodesOf lists the eligible nodes that take work: first those that have some, and then the empty ones, group by group.
func nodesOf(groups []*Group, eligible func(*Node) bool) (nodes []*Node) {
	var empty []*Node
	for _, g := range groups {
		first := len(empty)
		for n := range g.withPlanned {
			switch {
			case !n.takesWork() || !eligible(n):
			case n.empty():
				empty = append(empty, n)
			default:
				nodes = append(nodes, n)
			}
		}
		longestIdleLast(empty[first:])
	}
	return append(nodes, empty...)
}

// withPlanned yields the group's nodes, and then those that are planned.
func (g *Group) withPlanned(yield func(*Node) bool) {
	for _, nodes := range [...][]*Node{g.nodes, g.planned} {
		for _, n := range nodes {
			if !yield(n) {
				return
			}
		}
	}
}

// longestIdleLast sorts empty nodes into the order in which they get work, so that it is the longest idle who go unneeded.
func longestIdleLast(nodes []*Node) {
	// Those that a headroom has kept from idling are most, and stay in their order.
	idle, fresh := make([]*Node, 0, len(nodes)), nodes[:0]
	for _, n := range nodes {
		if n.IdleTime() > 0 {
			idle = append(idle, n)
		} else {
			fresh = append(fresh, n)
		}
	}
	slices.SortStableFunc(idle, func(a, b *Node) int { return cmp.Compare(a.IdleTime(), b.IdleTime()) })
	copy(nodes[len(fresh):], idle)
}

// Fill puts work into the gaps of the eligible nodes, and then on the empty ones.
func (p *Pool) Fill(w *Work, groups []*Group, eligible func(*Node) bool) {
	if w.tiedLeft() {
		p.newSeating(w, nodesOf(groups, eligible)).seatAll()
	}
	p.fill(w, groups, eligible)
}

// fill is [Pool.Fill] for the work that is not tied.
func (p *Pool) fill(w *Work, groups []*Group, eligible func(*Node) bool) {
	if w.Done() {
		return
	}
	free := make([]int64, len(w.names))
	empty := make([][]*Node, len(groups))
	for i, g := range groups {
		offered := false
		for n := range g.withPlanned {
			switch {
			case !n.takesWork() || !eligible(n):
			case n.empty() && w.typical(n):
				if empty[i] == nil {
					empty[i] = make([]*Node, 0, len(g.nodes))
				}
				empty[i] = append(empty[i], n)
			default:
				if !offered {
					w.offer(g)
					offered = true
				}
				if w.topUp(n, free) {
					return
				}
			}
		}
	}
	for i, nodes := range empty {
		if len(nodes) == 0 || w.Done() {
			continue
		}
		longestIdleLast(nodes)
		s := w.packOnto(groups[i], nodes)
		for _, n := range nodes[:min(len(nodes), s.nodes)] {
			w.take(s, n)
		}
	}
}

// Unready is how many claims of placed work there are on nodes that cannot take it now.
func (p *Pool) Unready() (claims int) {
	for _, n := range p.nodes {
		if n.Life != Ready || n.Closed() {
			claims += len(n.claims)
		}
	}
	return claims
}
