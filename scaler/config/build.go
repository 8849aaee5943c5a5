package config

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/nodescale/nodescale/expander"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/ratelimit"
	"github.com/nodescale/nodescale/scaler"
	"github.com/nodescale/nodescale/schedule"
)

// Factories make what a policy only names.
type Factories struct {
	// Providers are by a cloud's "provider". Each is called once for each such cloud that a group uses.
	Providers map[string]ProviderFactory
	// Workloads are by a workload's "source".
	Workloads map[string]WorkloadFactory
}

// A ProviderFactory sets up one cloud. It should call nothing, so that a cloud which is down
// keeps no policy from loading.
type ProviderFactory func(ctx context.Context, cloud Section) (GroupFactory, error)

// A WorkloadFactory makes one pool's workload.
type WorkloadFactory func(ctx context.Context, workload Section) (scaler.Workload, error)

// A GroupFactory makes a cloud's groups. Each must have the name that the policy gives it.
type GroupFactory func(ctx context.Context, g Group) (provider.NodeGroup, error)

// A Group is what a policy says of a node group. What it leaves out is empty.
type Group struct {
	Section
	MachineType, Location string
	// Node has the price, and what is said under "node".
	Node provider.Traits
	// Spot is what "node" says, for a provider that chooses the market itself.
	Spot bool
}

func (g group) traits() provider.Traits {
	n := provider.Traits{Capacity: maps.Clone(g.Node.Resources), Labels: maps.Clone(g.Node.Labels), Price: g.Price}
	for _, taint := range g.Node.Taints {
		n.Taints = append(n.Taints, provider.Taint(taint))
	}
	return n
}

// Build returns the scaler's config, to which the caller may add a store and a logger. Its
// error is an [*Error], which puts each factory's error at the line that it concerns.
// A program that reloads its policy should use a [Loader].
func (p *Policy) Build(ctx context.Context, f Factories) (scaler.Config, error) {
	return (&Loader{Factories: f}).build(ctx, p, func(*Section) {})
}

// build tells reached of each section before its factory runs.
func (l *Loader) build(ctx context.Context, p *Policy, reached func(*Section)) (scaler.Config, error) {
	r, clouds := p.newReport(), map[string]GroupFactory{}
	section := func(name, path string, settings yaml.Node, secrets map[string]secret) Section {
		s := Section{Name: name, policy: p, path: path, settings: settings, secrets: secrets, checkOnly: l.CheckOnly}
		reached(new(s))
		return s
	}
	c := p.config(func(_ int, g group, path string) provider.NodeGroup {
		if _, tried := clouds[g.Cloud]; !tried {
			named := p.Clouds[g.Cloud]
			s := section(g.Cloud, fmt.Sprintf("clouds[%.60q]", g.Cloud), named.Settings, named.Secrets)
			s.meter = l.meter(g.Cloud)
			clouds[g.Cloud] = build(ctx, r, s, "provider", named.Provider, l.Factories.Providers)
		}
		if clouds[g.Cloud] == nil {
			return nil
		}
		nodes, err := clouds[g.Cloud](ctx, Group{section(g.Name, path, g.Settings, nil), g.MachineType, g.Location, g.traits(), g.Node.Spot})
		if err == nil && nodes != nil && nodes.Name() != g.Name {
			err = fmt.Errorf("its provider called it %q: have the factory pass the group's name on", nodes.Name())
		}
		r.absorb(path, err)
		return nodes
	})
	for i, pl := range p.Pools {
		if w := pl.Workload; w != nil {
			s := section(pl.Name, fmt.Sprintf("pools[%d].workload", i), w.Settings, w.Secrets)
			c.Pools[i].Workload = build(ctx, r, s, "source", w.Source, l.Factories.Workloads)
		}
	}
	if err := r.err(); err != nil {
		return scaler.Config{}, err
	}
	return c, nil
}

func build[T any, F ~func(context.Context, Section) (T, error)](ctx context.Context, r *report, s Section, key, kind string, factories map[string]F) (none T) {
	if factories[kind] == nil && factories[fold(kind)] != nil {
		kind = fold(kind)
	}
	if factories[kind] == nil {
		r.fault(s.path+"."+key, "this program has no %s %.60q: %s", key, kind, suggest(kind, slices.Collect(maps.Keys(factories))))
		return none
	}
	made, err := factories[kind](ctx, s)
	if r.absorb(s.path, err); err != nil {
		return none
	}
	return made
}

// absorb keeps the lines of faults that have their own.
func (r *report) absorb(path string, err error) {
	var (
		located *Error
		joined  interface{ Unwrap() []error }
	)
	switch {
	case err == nil:
	case errors.As(err, &located) && errors.As(err, &joined):
		for _, inner := range joined.Unwrap() {
			r.absorb(path, inner)
		}
	case located != nil:
		for _, f := range located.Faults {
			r.add(f)
		}
	default:
		r.fault(path, "%v", err)
	}
}

func (p *Policy) config(open func(pool int, g group, path string) provider.NodeGroup) scaler.Config {
	c := scaler.Config{
		Interval: p.Interval, CallTimeout: p.CallTimeout, ListingLag: p.ListingLag,
		Backoff: expander.BackoffPolicy(p.Backoff), Pacing: map[string]ratelimit.Batch{},
	}
	for name, b := range p.Pacing {
		c.Pacing[name] = ratelimit.Batch(b)
	}
	if len(p.Totals) > 0 {
		c.Totals = map[string]scaler.Total{}
	}
	for name, t := range p.Totals {
		t.Resources = maps.Clone(t.Resources)
		c.Totals[name] = scaler.Total(t)
	}
	for i, pl := range p.Pools {
		made := scaler.Pool{
			Name: pl.Name, Workload: scaler.Want(0), Expander: p.expanders[i], Min: pl.Min, Max: pl.Max,
			Headroom: scaler.Headroom{Resources: maps.Clone(pl.Headroom.Resources), Count: pl.Headroom.Count, WhileBusy: pl.Headroom.WhileBusy, Share: float64(pl.Headroom.Share)},
			Pacing:   pl.Pacing, RemovalPacing: pl.RemovalPacing, Overflow: pl.Overflow, MoveBack: pl.MoveBack, MaxDraining: pl.MaxDraining,
			ProvisionTimeout: pl.ProvisionTimeout, JoinTimeout: pl.JoinTimeout, BillingMargin: pl.BillingMargin, DrainTimeout: pl.DrainTimeout, ForceAfter: pl.ForceAfter,
			Hedge: pl.Hedge, Probation: pl.Probation, Totals: slices.Clone(pl.Totals), Paused: pl.Paused, NoShrink: pl.NoShrink, MaxAge: pl.MaxAge,
			Replace: scaler.Replace{
				Outdated: pl.Replace.Outdated, CreatedBefore: time.Time(pl.Replace.CreatedBefore), Budget: scaler.Budget(pl.Replace.Budget),
				Windows: slices.Clone(p.windows[i]), DeleteFirst: pl.Replace.DeleteFirst, ForceAfter: pl.Replace.ForceAfter,
			},
		}
		if pl.IdleTimeout != nil {
			made.IdleTimeout = cmp.Or(*pl.IdleTimeout, scaler.Immediately)
		}
		for _, r := range pl.Schedule {
			made.Schedule = append(made.Schedule, schedule.Rule{
				Name: r.Name, Cron: r.Cron, Length: r.Length, Zone: r.Zone, Min: copyOf(r.Min), Max: copyOf(r.Max), Lead: r.Lead, Skip: slices.Clone(r.Skip),
				Headroom: copyOf(r.Headroom), Paused: r.Paused, NoShrink: r.NoShrink,
			})
		}
		for _, g := range pl.Groups {
			made.Groups = append(made.Groups, scaler.Group{
				Nodes: open(i, g, fmt.Sprintf("pools[%d].groups[%d]", i, g.entry)), Priority: g.Priority, Min: g.Min, Max: copyOf(g.Max),
				UseAfter: g.UseAfter, Pacing: g.Pacing, RemovalPacing: g.RemovalPacing,
			})
		}
		c.Pools = append(c.Pools, made)
	}
	return c
}

func copyOf(n *int) *int {
	if n == nil {
		return nil
	}
	return new(*n)
}
