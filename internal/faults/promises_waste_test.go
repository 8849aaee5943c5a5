package faults

import (
	"slices"

	"github.com/nodescale/nodescale/scaler"
)

// mostInVain is how many orders in a row a working group may get for pods that never run on them.
// A stockout elsewhere has to show first, and there may be one in each other group.
const mostInVain = 3

const (
	ordersInVain = "orders for waiting pods that none ran on"
	secondOrders = "second orders"
)

// heldByRules reports whether a pod with rules waits while some group has a lasting fault.
func (w *workload) heldByRules() bool {
	return slices.ContainsFunc(w.on(nil), (*job).hasRules) &&
		slices.ContainsFunc(w.groups, func(g *group) bool { return g.pool == w.index && len(g.lasting) > 0 })
}

func (p *process) noteOrders(report scaler.Report) {
	for _, d := range report.Of(scaler.Grow) {
		if d.Reason == scaler.ReasonHedge {
			p.tally[secondOrders]++
		}
		for _, m := range p.machines {
			if m.OrderID == d.Order && d.Reason == scaler.ReasonWaitingWork && !p.visits[m.group.pool].answer.lie.inventsWork() {
				m.forWork = true
			}
		}
	}
}

// judgeWaste is for each machine that is removed. Once all faults have stopped, "nothing flaps" takes its place.
func (c groupClient) judgeWaste(m *machine) {
	pool := c.pools[m.group.pool]
	if overPool, _ := c.above(); overPool && c.oneCluster && m.forWork && !m.used {
		// The other pool's pods may have needed a pod here, and the policy has taken its machine away.
		c.pools[1-pool.index].inVain = nil
	}
	if !c.lingering || !m.forWork || m.used || !m.joinedOnce || len(m.group.lasting) > 0 || !pool.heldByRules() || c.mustGo(m) || slices.Contains(pool.inVain, m.made) {
		return
	}
	c.tally[ordersInVain]++
	if pool.inVain = append(pool.inVain, m.made); len(pool.inVain) > mostInVain {
		c.breach("nothing is bought in vain", "the nodes of %d orders have come and gone since a pod started, the last being %s", len(pool.inVain), m.ID)
	}
}
