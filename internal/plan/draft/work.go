package draft

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/nodescale/nodescale/internal/pack"
	"github.com/nodescale/nodescale/internal/plan/why"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/scaler/topology"
)

// MaxCount is far above real demand, and keeps sums of counts from overflowing.
const MaxCount = 100_000_000

// A Request is some pieces of work of one shape. Its fields are those of scaler.Request.
type Request struct {
	Name        string
	ID          string
	Resources   provider.Resources
	Count       int
	Labels      map[string]string
	AvoidGroups []string
	AvoidNodes  map[string]bool
	Hold        string
	Tags        []string
	Rules       []topology.Rule
}

func (r *Request) suits(g *Group) bool {
	for key, want := range r.Labels {
		if have, ok := g.Template.Labels[key]; !ok || have != want {
			return false
		}
	}
	return !slices.Contains(r.AvoidGroups, g.Name)
}

// Work is requests in the form that packing needs, with what is left of each.
type Work struct {
	reason   why.Reason
	Requests []Request // one for each shape, largest first
	names    []string  // of the resources, in the order of each size
	sizes    [][]int64
	Left     []int

	tied     []int             // the shapes that are seated piece by piece
	picky    []int             // those, and the shapes that may not suit a group
	avoiding []map[string]bool // what shapes avoid, if anything
	index    *pack.Index       // of sizes; nil until there is a gap to fill
	least    []int64           // that any shape asks for, by resource; made with the index
	room     []int64           // of a node of the group that it was last offered to
	scarcest int               // the resource that a node was last full in
}

// Clone returns work that can be planned without changing w.
func (w *Work) Clone() *Work {
	c := *w
	c.Left, c.index = slices.Clone(w.Left), nil
	return &c
}

// untied returns the work as if it had no rules, for an estimate.
func (w *Work) untied() *Work {
	c := *w
	c.tied = nil
	return &c
}

func (w *Work) vector(r provider.Resources) []int64 {
	v := make([]int64, len(w.names))
	for d, name := range w.names {
		v[d] = max(r[name], 0)
	}
	return v
}

// Done reports whether all of the work has a node.
func (w *Work) Done() bool { return !slices.ContainsFunc(w.Left, func(n int) bool { return n > 0 }) }

// MayHold reports whether an empty node of the group fits and suits one piece of each request.
// A group whose template is unknown gets the benefit of the doubt.
func (g *Group) MayHold(requests ...Request) bool {
	return !g.HasTemplate || !slices.ContainsFunc(requests, func(r Request) bool { return !r.Resources.Fits(g.Room) || !r.suits(g) })
}

// A stack is the new nodes that some work needs, to be taken from the top.
type stack struct {
	runs  []pack.Run
	nodes int
	load  []claim                    // of the top run, once made
	sums  map[int]provider.Resources // what used has returned since a node was last taken
}

// pack fills empty nodes of the group with the work that suits it. Groups for which
// that is the same task share one stack through known.
func (w *Work) pack(g *Group, known map[string]*stack) *stack {
	room := w.vector(g.Room)
	var task []byte
	for _, amount := range room {
		task = binary.AppendVarint(task, amount)
	}
	unsuited := w.unsuited(g)
	for _, i := range unsuited {
		task = binary.AppendVarint(task, int64(i))
	}
	s := known[string(task)]
	if s == nil {
		s = stackOf(pack.Pack(w.sizes, w.leftBut(unsuited), room))
		known[string(task)] = s
	}
	return s
}

// packOnto is [Work.pack] for empty nodes that the group has. Those that are coming get just what they were bought for.
func (w *Work) packOnto(g *Group, nodes []*Node) *stack {
	if slices.ContainsFunc(nodes, (*Node).IsBooting) {
		return w.pack(g, map[string]*stack{})
	}
	return stackOf(pack.Start(w.sizes, w.leftBut(w.unsuited(g)), w.vector(g.Room), len(nodes)))
}

func stackOf(runs []pack.Run) *stack { return &stack{runs: runs, nodes: pack.Bins(runs)} }

func (w *Work) leftBut(shapes []int) []int {
	counts := slices.Clone(w.Left)
	for _, i := range shapes {
		counts[i] = 0
	}
	return counts
}

// unsuited lists, in order, the shapes that cannot be packed on the group's nodes.
func (w *Work) unsuited(g *Group) (shapes []int) {
	for _, i := range w.picky {
		if r := &w.Requests[i]; w.tied != nil && r.tied() || !r.suits(g) {
			shapes = append(shapes, i)
		}
	}
	return shapes
}

// used sums the work on the stack's top n nodes.
func (w *Work) used(s *stack, n int) provider.Resources {
	if s.sums == nil {
		s.sums = map[int]provider.Resources{}
	}
	if s.sums[n] == nil {
		s.sums[n] = w.sum(s.runs, n)
	}
	return s.sums[n]
}

func (w *Work) sum(runs []pack.Run, n int) provider.Resources {
	total := make([]int64, len(w.names))
	for _, run := range runs {
		bins := min(run.Bins, n)
		for _, share := range run.Load {
			for d, amount := range w.sizes[share.Shape] {
				total[d] += amount * int64(share.Count) * int64(bins)
			}
		}
		n -= bins
	}
	used := make(provider.Resources, len(total))
	for d, name := range w.names {
		used[name] = total[d]
	}
	return used
}

// take moves the load of the stack's top node onto n.
func (w *Work) take(s *stack, n *Node) {
	run := &s.runs[0]
	if s.load == nil {
		s.load = make([]claim, len(run.Load))
		for i, share := range run.Load {
			s.load[i] = claim{&w.Requests[share.Shape], share.Count}
		}
	}
	for _, share := range run.Load {
		w.Left[share.Shape] -= share.Count
	}
	n.claims, n.neededFor = s.load, cmp.Or(n.neededFor, w.reason)
	s.nodes, s.sums = s.nodes-1, nil
	if run.Bins--; run.Bins == 0 {
		s.runs, s.load = s.runs[1:], nil
	}
}

// typical reports whether an empty node takes all of the work that a new one of its group would.
func (w *Work) typical(n *Node) bool {
	room := n.Status.Room
	return (room == nil || !slices.ContainsFunc(w.names, func(name string) bool { return room[name] != n.Group.Room[name] })) &&
		!slices.ContainsFunc(w.avoiding, func(avoid map[string]bool) bool { return avoid[n.ID] })
}

// offer leaves in the index the shapes that have work left and suit the group.
func (w *Work) offer(g *Group) {
	if w.index == nil {
		w.index, w.least = pack.NewIndex(w.sizes), slices.Repeat([]int64{math.MaxInt64}, len(w.names))
		for _, size := range w.sizes {
			for d, amount := range size {
				w.least[d] = min(w.least[d], amount)
			}
		}
	}
	w.room = w.vector(g.Room)
	unsuited := w.unsuited(g)
	w.index.Select(func(i int) bool {
		if len(unsuited) > 0 && unsuited[0] == i {
			unsuited = unsuited[1:]
			return false
		}
		return w.Left[i] > 0
	})
}

// topUp puts as much as fits on a node, beside the work that it has. The work must have
// been offered to its group. It reports whether that was the last of the work.
func (w *Work) topUp(n *Node, free []int64) (done bool) {
	if !w.measureGap(n, free) {
		return false
	}
	n.claims = slices.Clip(n.claims) // other nodes may share them
	for last := -1; ; {
		i, found := w.index.First(free, func(i int) bool { return i > last && !w.Requests[i].AvoidNodes[n.ID] })
		if !found {
			return done
		}
		fit := min(w.Left[i], pack.Fit(w.sizes[i], free))
		pack.Take(w.sizes[i], free, fit)
		n.claims, n.neededFor, last = append(n.claims, claim{&w.Requests[i], fit}), cmp.Or(n.neededFor, w.reason), i
		if w.Left[i] -= fit; w.Left[i] == 0 {
			w.index.Drop(i)
			done = w.Done()
		}
	}
}

// HasGapFor reports whether a piece of the request fits beside the work that really runs on the node.
func (n *Node) HasGapFor(r Request) bool {
	w, unclaimed := NewWork("", []Request{r}).untied(), *n
	if unclaimed.claims = nil; w.Done() {
		return false
	}
	w.offer(n.Group)
	w.topUp(&unclaimed, make([]int64, len(w.names)))
	return len(unclaimed.claims) > 0
}

// measureGap sets free to the room that the node has left. Most busy nodes are full in one
// resource, so it stops and reports false as soon as no shape can fit.
func (w *Work) measureGap(n *Node, free []int64) (mayFit bool) {
	for turn := range w.names {
		d := (w.scarcest + turn) % len(w.names)
		room := w.room[d]
		if n.Status.Room != nil {
			room = n.Status.Room[w.names[d]]
		}
		if free[d] = n.gap(w.names[d], room); free[d] < w.least[d] {
			w.scarcest = d
			return false
		}
	}
	return true
}

// gap is how much of a resource is left of the node's room beside its work.
func (n *Node) gap(name string, room int64) int64 {
	free := max(room, 0)
	subtract := func(amount int64, count int) {
		if amount >= free || count > 1 && amount > free/int64(count) {
			free = 0
		} else {
			free -= amount * int64(count)
		}
	}
	for i := range n.Status.Running {
		subtract(n.Status.Running[i].Resources[name], n.Status.Running[i].Count)
	}
	for _, c := range n.claims {
		subtract(c.request.Resources[name], c.count)
	}
	return free
}
