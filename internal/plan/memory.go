package plan

import (
	"github.com/nodescale/nodescale/internal/plan/draft"
	"github.com/nodescale/nodescale/internal/state"
)

// Memory is room for drafts, which one plan after another may use. They are most of what a plan
// would allocate, and no plan refers to them once it is made. The zero value is ready to use.
type Memory struct {
	pools  arena[draft.Pool]
	groups arena[draft.Group]
	nodes  arena[draft.Node]
	lists  arena[*draft.Node]
	spares arena[spare]
	order  arena[*spare]
	empty  *state.Node
}

// share returns the record to save. Saved records are never modified, so the empty ones of busy nodes are all one.
func (m *Memory) share(record *state.Node) *state.Node {
	if *record != (state.Node{}) {
		return record
	}
	if m.empty == nil {
		m.empty = &state.Node{}
	}
	return m.empty
}

func (m *Memory) reset() {
	m.pools.reset()
	m.groups.reset()
	m.nodes.reset()
	m.lists.reset()
	m.spares.reset()
	m.order.reset()
}

type arena[T any] struct {
	items  []T
	wanted int // by the plan under way
	before int // by the plan before it
}

// reset makes all of it free, and large enough for a plan like the last.
func (a *arena[T]) reset() {
	const plenty = 1000 // items that are not worth giving back
	switch {
	case a.wanted > len(a.items) || a.wanted+plenty < len(a.items)/4:
		a.items = make([]T, a.wanted+a.wanted/4)
	case a.before > a.wanted: // or each item that is left over would keep an old plan alive
		clear(a.items[a.wanted:a.before])
	}
	a.wanted, a.before = 0, a.wanted
}

// take returns n items, which are all to be set: they may hold what an earlier plan left.
func (a *arena[T]) take(n int) []T {
	if a.wanted += n; a.wanted > len(a.items) {
		return make([]T, n)
	}
	return a.items[a.wanted-n : a.wanted : a.wanted]
}
