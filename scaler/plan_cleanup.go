package scaler

import (
	"fmt"

	"github.com/nodescale/nodescale/provider"
)

// cleanUp marks the nodes that are of no use. No minimum protects them.
func (pl *poolPlan) cleanUp() {
	var absent []*node
	joined, vanished := 0, 0
	for _, n := range pl.nodes {
		switch {
		case n.phase == ready:
			if joined++; n.status.Spent && !n.status.Pinned {
				n.leave = ReasonSpent
			}
		case n.phase == deleting && n.instance != nil && pl.seenAt.Sub(n.record.RemovedAt) >= pl.ProvisionTimeout:
			pl.keep(n, Decision{Reason: ReasonStuck, Detail: "the cloud has not finished deleting it: it may still be billed, so look there"})
		case n.phase == missing && n.instance.State == provider.StateRunning:
			vanished++
		case n.phase != failed && n.phase != late && n.phase != dud && n.phase != lost:
		case n.status.Pinned:
			pl.keep(n, Decision{Reason: ReasonPinned})
		case n.phase == failed:
			n.leave = ReasonFailed
		case n.phase == late:
			n.leave = ReasonLate
		case n.status.Spent:
			n.leave = ReasonSpent
		case n.instance.State == provider.StateStopped: // on the cloud's word, which needs no brake
			n.leave = ReasonNotJoined
		default:
			if absent = append(absent, n); n.phase == lost {
				vanished++
			}
		}
	}
	pl.sweep(absent, joined, vanished)
}

// sweep marks running nodes that the workload has no sign of, under a brake, because a
// broken workload says just the same of busy ones.
func (pl *poolPlan) sweep(absent []*node, joined, vanished int) {
	if len(absent) == 0 {
		return
	}
	allowed, why := len(absent), Decision{Reason: ReasonBrake}
	switch next := pl.state.Sweeps[pl.Name].Add(pl.JoinTimeout); {
	case vanished > joined:
		allowed = 0
		why.Detail = fmt.Sprintf("the workload has lost %s and knows only %d: check it, or remove them by hand", nodeCount(vanished), joined)
	case joined == 0:
		// Nothing shows that the workload can see a node at all. A few go, to make
		// room for replacements; once one of those joins, the rest can.
		why.Detail = "no node of the pool has joined, so only a third go at a time"
		if allowed = 0; !pl.seenAt.Before(next) && !pl.in.storeDown {
			allowed, pl.state.Sweeps[pl.Name] = max(len(absent)/3, 1), pl.seenAt
		}
		why.Until = pl.state.Sweeps[pl.Name].Add(pl.JoinTimeout)
	}
	for _, n := range absent {
		switch underway := n.closed() && vanished <= joined; {
		case underway:
			n.leave = ReasonNotJoined
		case allowed > 0:
			n.leave = ReasonNotJoined
			allowed--
		default:
			pl.keep(n, why)
		}
	}
}
