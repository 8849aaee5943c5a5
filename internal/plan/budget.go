package plan

import (
	"fmt"
	"slices"

	"github.com/nodescale/nodescale/internal/moment"
	"github.com/nodescale/nodescale/internal/plan/draft"
	"github.com/nodescale/nodescale/internal/plan/why"
	"github.com/nodescale/nodescale/schedule"
)

// A budget is how many more nodes may begin to be replaced by choice, over all of a pool's rules.
type budget struct {
	left  int
	spent why.Decision // what to say when none is left
	holes int          // so many of those that are left may not go first
	// closing says that the window will end before a new machine could be ready.
	closing bool
	shut    *why.Decision // why nothing may be replaced now, begun or not; nil if it may
}

// voluntary reports whether nodes that go for the reason count against the budget.
func voluntary(reason why.Reason) bool {
	return rolls(reason) || reason == why.MoveBack || reason == why.Underused
}

func newBudget(fleet *draft.Pool, p *Pool) *budget {
	b := &budget{left: draft.MaxCount, shut: fleet.Frozen()}
	if b.shut == nil {
		b.shut = outsideWindows(fleet, p.Windows)
	}
	b.closing = b.shut == nil && len(p.Windows) > 0 && !slices.ContainsFunc(p.Windows, func(w *schedule.Window) bool { return w.Active(fleet.Now.Add(slowestBoot(fleet))) })
	if p.BudgetNodes == 0 && p.BudgetShare == 0 {
		return b
	}
	// A node and its replacement count as one, or a share would grow as it is used.
	b.holes = countHoles(fleet)
	nodes := b.holes + fleet.Count(func(n *draft.Node) bool { return n.CountsForMin() && !n.Closed() && !n.Record.Moving })
	size := max(p.BudgetNodes, int(p.BudgetShare*float64(nodes)+1e-9), 1)
	b.left = size - fleet.Count(func(n *draft.Node) bool { return voluntary(n.ClosedFor()) && n.Life == draft.Ready })
	b.spent = why.Decision{Reason: why.Budget, Detail: fmt.Sprintf("the pool replaces %s at a time", why.Nodes(size))}
	return b
}

// refusal says why a node's replacement may not begin, or go on; nil if it may.
func (b *budget) refusal(n *draft.Node, begun bool) *why.Decision {
	switch {
	case b.shut != nil || begun:
		return b.shut
	case b.closing && !n.Record.Moving:
		return &why.Decision{Reason: why.Window, Detail: "the window ends before a new machine could be ready"}
	case b.left <= 0:
		return &b.spent
	default:
		return nil
	}
}

// outsideWindows says that none of the windows is open, and until when. It returns nil if one is, or if there is none.
func outsideWindows(fleet *draft.Pool, windows []*schedule.Window) *why.Decision {
	if len(windows) == 0 || slices.ContainsFunc(windows, func(w *schedule.Window) bool { return w.Active(fleet.Now) }) {
		return nil
	}
	cause := &why.Decision{Reason: why.Window, Detail: "none of the pool's windows is open"}
	for _, w := range windows {
		if at, opens := w.NextChange(fleet.Now); opens {
			cause.Until = moment.Sooner(cause.Until, at)
		}
	}
	return cause
}
