package sim

import (
	"time"

	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/scaler"
)

// A Placement says which node gets a job that several have room for.
type Placement int

const (
	// Pack takes the fullest node, and of equals the oldest. That leaves the others idle, so it is the cheapest.
	Pack Placement = iota
	// Spread takes the emptiest node, and of equals the one that has gone longest with no job starting or ending.
	Spread
)

// prefers reports whether a job goes to the node a rather than to b, which joined before it.
func (p Placement) prefers(a, b *worker) bool {
	if p == Pack {
		return a.spare < b.spare
	}
	return a.spare > b.spare || a.spare == b.spare && a.lastUsed.Before(b.lastUsed)
}

// A worker is a machine that has joined.
type worker struct {
	id       string
	template provider.Template
	free     provider.Resources
	tasks    []*task
	spent    bool
	lastUsed time.Time // when it joined, or a job last started or ended
	stops    time.Time // when its removal takes effect; zero until it is removed
	present  bool      // its machine still runs
	removed  bool      // its machine has been asked to go
	// reported says that the workload's status for it is up to date, but for closed, which is what that says.
	reported, closed bool

	// These follow from the tasks, and are kept as they are asked for far more often than they change.
	running []scaler.Request
	spare   int
	full    bool // no job of the workload fits
}

func (n *worker) accepts(r *scaler.Request) bool {
	return !n.spent && hasLabels(n.template, r.Labels) && r.Resources.Fits(n.free)
}

// refresh follows a change of its tasks. Least is what every job asks for.
func (n *worker) refresh(least provider.Resources) {
	n.reported = false
	n.spare, n.full = 0, n.spent || !least.Fits(n.free)
	if len(n.tasks) == 1 {
		n.running = n.tasks[0].alone
	} else {
		n.running = requests(n.tasks)
	}
	// The free shares of its resources are summed in millionths, so that the order of a map cannot change the sum.
	for name, capacity := range n.template.Capacity {
		if capacity > 0 {
			n.spare += int(1e6 * float64(n.free[name]) / float64(capacity))
		}
	}
}
