package plan

import (
	"cmp"

	"github.com/nodescale/nodescale/internal/moment"
	"github.com/nodescale/nodescale/internal/plan/draft"
	"github.com/nodescale/nodescale/internal/plan/why"
)

// consolidate is the rule for underused nodes whose work has fitted on other busy nodes for as
// long as an idle node would wait.
func consolidate(fleet *draft.Pool, p *Pool) rule {
	r := rule{
		reason: why.Underused, atOnce: maxTries, gapsOnly: true, onlyUnusual: true,
		wants: func(n *draft.Node) bool {
			return (n.ClosedFor() == why.Underused || n.Status.Underused && n.Busy() && !n.Closed()) && n.Group.ReadErr == nil
		},
		groups: func(n *draft.Node) []*draft.Group {
			if n.NeededFor() != "" || n.Busy() && (fleet.Count(staysInUse) <= fleet.Floor || n.Group.Count(staysInUse) <= n.Group.Min) {
				return nil
			}
			if n.Busy() && fleet.Headroom.Count > 0 && !headroomOutlasts(fleet, fleet.Headroom, n) {
				fleet.Keep(n, why.Decision{Reason: why.Busy, Detail: "it is underused, but its work would take up the headroom"})
				return nil
			}
			return fleet.Groups()
		},
		waitsFor: func(n *draft.Node) (why.Decision, bool) {
			n.Edit().UnderusedSince = cmp.Or(n.Record.UnderusedSince, fleet.SeenAt)
			cause := why.Decision{Reason: why.IdleTimeout, Until: moment.Later(n.Record.UnderusedSince.Add(p.Idle), fleet.SeenAt), Detail: "its work fits on other nodes"}
			if wait := n.PaidFor(cause.Until) - p.BillingMargin; wait > 0 {
				cause.Reason, cause.Until = why.PaidFor, cause.Until.Add(wait)
			}
			return cause, !n.Closed() && cause.Until.After(fleet.SeenAt)
		},
	}
	if !p.HasDrainer {
		r.atOnce = 0
	} else if fleet.Headroom.Count > 0 {
		r.atOnce = 1
	}
	return r
}

// staysInUse leaves out the unneeded nodes, which cost no eviction and so go first.
func staysInUse(n *draft.Node) bool { return n.StaysReady() && !n.Unneeded() }

// headroomOutlasts reports whether the headroom stays whole wherever the node's work lands.
// The workload does not know where the plan keeps it, and to lose it would buy the node again.
func headroomOutlasts(fleet *draft.Pool, headroom draft.Request, n *draft.Node) bool {
	headroom.Count = 0 // becomes the most that the work can displace
	for _, r := range n.Status.Running {
		most := int64(0)
		for name, each := range headroom.Resources {
			if amount := r.Resources[name]; each > 0 && amount > 0 {
				most = max(most, (amount-1)/each+1)
			}
		}
		headroom.Count = min(headroom.Count+int(min(most, draft.MaxCount))*r.Count, draft.MaxCount)
	}
	return fleet.Could(func() bool {
		w := draft.NewWork(why.Headroom, []draft.Request{headroom})
		fleet.Fill(w, fleet.Groups(), func(other *draft.Node) bool { return other != n && staysInUse(other) && !other.Closed() })
		return w.Done()
	})
}
