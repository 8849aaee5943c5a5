package plan

import (
	"time"

	"github.com/nodescale/nodescale/internal/plan/draft"
	"github.com/nodescale/nodescale/internal/plan/why"
)

// A rule says which working nodes should be replaced, where their work may go, and how urgent that is.
// The engine in replace.go does the rest: the budget, replacement first, giving up, and the reasons.
type rule struct {
	reason why.Reason
	atOnce int // how many nodes are replaced at a time; with 0 the rule is off
	wants  func(*draft.Node) bool
	// onlyUnusual says that all the nodes that it wants are among [draft.Pool.Unusual].
	onlyUnusual bool
	// groups returns those that may take the node's work. With none the node stays.
	groups func(*draft.Node) []*draft.Group
	// gapsOnly buys nothing: the work must fit on other busy nodes, also during the drain.
	gapsOnly bool
	// waitsFor says what else the node waits for once there is room for its work. It may be nil.
	waitsFor func(*draft.Node) (cause why.Decision, waits bool)
	// urgent is for nodes that are already marked to go. They are closed at once, are never given
	// up, and go without a replacement if none can be had.
	urgent bool
	// drainBy is for urgent nodes that will be gone in any case, work and all: after that time they wait for nothing.
	drainBy func(*draft.Node) time.Time

	// firm is for a roll. A node that it has closed is marked again before each plan's provisioning, and is
	// never given up. Each node that it wants and cannot take is reported. The rest is only for such a rule.
	firm          bool
	movesHeldWork bool
	// stopped says why the node is not to be replaced for now; nil if it is.
	stopped func(*draft.Node) *why.Decision
	// goesFirst reports whether the node is to go although there is no room for a replacement.
	goesFirst func(*draft.Node) bool
}

// rules lists a pool's rules. A node belongs to the first that takes it.
func rules(fleet *draft.Pool, p *Pool, l lack) []rule {
	return []rule{interrupted(fleet), loweredMaximum(fleet, p), outdated(fleet, p), aged(fleet, p), moveBack(fleet, p, l.unmet), consolidate(fleet, p)}
}
