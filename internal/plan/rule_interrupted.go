package plan

import (
	"time"

	"github.com/nodescale/nodescale/internal/plan/draft"
	"github.com/nodescale/nodescale/internal/plan/why"
)

// lastCall is how long before its interruption a node is drained, even if its replacement is not ready.
const lastCall = 2 * time.Minute

// markInterrupted marks the nodes that are about to be taken away, so that nothing counts on them.
func markInterrupted(fleet *draft.Pool) {
	for _, n := range fleet.Unusual() {
		if !n.Sound() || n.InterruptAt().IsZero() || fleet.Blind {
			continue
		}
		if n.Leave(why.Interrupted); n.Pinned() {
			n.HoldBack(pinned(n), true)
		}
	}
}

// interrupted is the rule for those nodes.
func interrupted(fleet *draft.Pool) rule {
	return rule{
		reason: why.Interrupted, atOnce: draft.MaxCount, urgent: true, onlyUnusual: true,
		wants:   func(n *draft.Node) bool { return n.LeavesFor() == why.Interrupted && n.Life == draft.Ready },
		groups:  func(*draft.Node) []*draft.Group { return fleet.Groups() },
		drainBy: func(n *draft.Node) time.Time { return n.InterruptAt().Add(-lastCall) },
	}
}
