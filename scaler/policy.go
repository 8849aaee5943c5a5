package scaler

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/nodescale/nodescale/expander"
	"github.com/nodescale/nodescale/internal/plan"
	"github.com/nodescale/nodescale/internal/plan/draft"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/schedule"
)

// A policy is a Config that has been checked, given its defaults and copied. The planner
// gets its settings, and the loop keeps its connections.
type policy struct {
	plan.Policy
	pools     []*pool
	groups    map[string]provider.NodeGroup // of all pools, by name
	followers []*pool
}

type pool struct {
	*plan.Pool
	workload Workload
	drainer  Drainer // nil if it has none
	onGone   func(context.Context, Node) error
	groups   []provider.NodeGroup
	expander *guardedExpander
}

func newPolicy(c Config) (*policy, error) {
	schedules, err := validate(c)
	if err != nil {
		return nil, err
	}
	p := &policy{groups: map[string]provider.NodeGroup{}, Policy: plan.Policy{
		Pacing: maps.Clone(c.Pacing), Backoff: c.Backoff, DryRun: c.DryRun,
		Interval:    cmp.Or(c.Interval, 10*time.Second),
		CallTimeout: cmp.Or(c.CallTimeout, 30*time.Second),
		ListingLag:  cmp.Or(c.ListingLag, 2*time.Minute),
	}}
	p.Totals = make(map[string]plan.Total, len(c.Totals))
	for name, t := range c.Totals {
		t.Resources = maps.Clone(t.Resources)
		p.Totals[name] = plan.Total(t)
	}
	for i, config := range c.Pools {
		pl := newPool(config, schedules[i])
		p.pools, p.Pools = append(p.pools, pl), append(p.Pools, pl.Pool)
		for j, g := range pl.Groups {
			p.groups[g.Name] = pl.groups[j]
		}
	}
	p.followers = followers(p.pools)
	return p, nil
}

func newPool(c Pool, rules *schedule.Schedule) *pool {
	p := &pool{workload: c.Workload, drainer: c.Drainer, onGone: c.OnGone, expander: &guardedExpander{filter: c.Expander}}
	if c.Expander == nil {
		p.expander.filter = expander.Chain(expander.Priority(), expander.LeastWaste())
	}
	if c.Drainer == nil {
		p.drainer, _ = c.Workload.(Drainer)
	}
	if w, ok := c.Workload.(goneWatcher); ok && c.OnGone == nil {
		p.onGone = w.OnGone
	}
	p.Pool = &plan.Pool{
		Name: c.Name, Min: c.Min, Max: c.Max, Schedule: rules, Expander: p.expander,
		MoveBack: c.MoveBack, MaxDraining: cmp.Or(c.MaxDraining, 10), Overflow: c.Overflow, Hedge: c.Hedge,
		HasDrainer: p.drainer != nil, KnowsWork: !knowsNoWork(c.Workload), TellsGone: p.onGone != nil,

		Headroom:          draft.Request{Name: "headroom", Resources: maps.Clone(c.Headroom.Resources), Count: c.Headroom.Count},
		HeadroomWhileBusy: c.Headroom.WhileBusy, HeadroomShare: c.Headroom.Share,
		Totals: slices.Compact(slices.Sorted(slices.Values(c.Totals))), Paused: c.Paused, NoShrink: c.NoShrink,
		Replace: c.Replace.planned(c.MaxAge),
		Timeouts: plan.Timeouts{
			Provision:     cmp.Or(c.ProvisionTimeout, 15*time.Minute),
			Join:          cmp.Or(c.JoinTimeout, 10*time.Minute),
			Idle:          cmp.Or(c.IdleTimeout, 10*time.Minute),
			Drain:         cmp.Or(c.DrainTimeout, time.Hour),
			BillingMargin: cmp.Or(c.BillingMargin, 5*time.Minute),
			ForceAfter:    c.ForceAfter,
			Probation:     c.Probation,
		},
	}
	if c.IdleTimeout == Immediately {
		p.Idle = 0
	}
	for _, g := range c.Groups {
		_, withdraws := g.Nodes.(provider.Withdrawer)
		p.groups, p.Groups = append(p.groups, g.Nodes), append(p.Groups, plan.Group{
			Name: g.Nodes.Name(), Priority: g.Priority, Min: g.Min, Max: *cmp.Or(g.Max, new(math.MaxInt)), Withdraws: withdraws, UseAfter: g.UseAfter,
			Pacing: cmp.Or(g.Pacing, c.Pacing), RemovalPacing: cmp.Or(g.RemovalPacing, c.RemovalPacing),
		})
	}
	return p
}

func (r Replace) planned(maxAge time.Duration) plan.Replace {
	p := plan.Replace{
		MaxAge: maxAge, Outdated: r.Outdated, CreatedBefore: r.CreatedBefore, DeleteFirst: r.DeleteFirst, ForceRollAfter: r.ForceAfter,
		BudgetNodes: r.Budget.Nodes, BudgetShare: r.Budget.Share, Windows: slices.Clone(r.Windows),
	}
	if p.Rolls() && r.Budget == (Budget{}) {
		p.BudgetShare = 0.1
	}
	return p
}

// A guardedExpander chooses nothing where the user's would panic. Only the goroutine of a pass uses it.
type guardedExpander struct {
	filter   expander.Filter
	panicked error // since the last report
}

func (g *guardedExpander) Filter(options []expander.Option) (best []expander.Option) {
	g.panicked = cmp.Or(protect(func() error {
		best = g.filter.Filter(options)
		return nil
	}), g.panicked)
	return best
}

// patience is how long pools wait for each other in order to be planned together.
func (p *policy) patience() time.Duration { return min(time.Second, p.Interval/4) }

// slow is how long an errand takes that marks its pool as slow.
func (p *policy) slow() time.Duration { return max(min(p.Interval, p.CallTimeout/3), p.patience()) }
