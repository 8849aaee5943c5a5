package scaler

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nodescale/nodescale/provider"
)

// An observation is the world as one pass saw it.
type observation struct {
	// at is when the reading began. Timeouts are judged by it, not by the time of
	// a later round, for which there is no evidence.
	at     time.Time
	groups map[string]*groupView
	pools  map[string]*poolView
	// acted is the last thing that this pass did to each instance; Fail if it failed.
	acted map[nodeKey]Kind
}

type nodeKey struct{ group, id string }

type groupView struct {
	templateView
	instances []provider.Instance
	listErr   error
}

// A templateView keeps the last good template through a failure to read it.
type templateView struct {
	template    provider.Template
	hasTemplate bool
	templateErr error
}

type poolView struct {
	demand Demand
	err    error
}

func (p *pass) observe(ctx context.Context) *observation {
	seen := &observation{at: p.now(), groups: map[string]*groupView{}, pools: map[string]*poolView{}, acted: map[nodeKey]Kind{}}
	for name := range p.policy.groups {
		seen.groups[name] = &groupView{templateView: p.templates[name]}
	}
	for _, pl := range p.policy.pools {
		seen.pools[pl.Name] = &poolView{}
	}
	listing, cancel := context.WithTimeout(ctx, p.policy.callTimeout)
	defer cancel()
	inParallel(slices.Collect(maps.Values(p.policy.groups)), func(g *group) { p.observeGroup(listing, g, seen.groups[g.name], seen.at) })
	// Workloads come after all groups, so that a slow cloud cannot make "idle" old news.
	inParallel(p.policy.pools, func(pl *pool) {
		view := seen.pools[pl.Name]
		view.demand, view.err = p.observeWorkload(ctx, pl, seen)
	})
	p.templates = make(map[string]templateView, len(seen.groups))
	for name, view := range seen.groups {
		p.templates[name] = view.templateView
	}
	return seen
}

func (p *pass) observeGroup(ctx context.Context, g *group, view *groupView, now time.Time) {
	view.instances, view.listErr = g.Nodes.Instances(ctx)
	if view.listErr != nil {
		view.instances = nil
	}

	// A template that needs a person is not asked for again until its backoff ends.
	if view.templateErr != nil && provider.ClassOf(view.templateErr).Misconfigured() {
		if _, blocked := p.keeper.current.Backoff.Blocked(g.name, view.template, now); blocked {
			return
		}
	}
	t, err := g.Nodes.Template(ctx)
	if view.templateErr = err; err == nil {
		view.template, view.hasTemplate = t, true
	}
}

func (p *pass) observeWorkload(ctx context.Context, pl *pool, seen *observation) (Demand, error) {
	size := 0
	for _, g := range pl.groups {
		size += len(seen.groups[g.name].instances)
	}
	fleet := Fleet{Pool: pl.Name, Nodes: make([]Node, 0, size), Templates: make(map[string]provider.Template, len(pl.groups))}
	owners := make(map[string]*group, size)
	var clash error
	for _, g := range pl.groups {
		view := seen.groups[g.name]
		if view.hasTemplate {
			fleet.Templates[g.name] = view.template
		}
		for _, in := range view.instances {
			if other := owners[in.ID]; other != nil || in.ID == "" {
				clash = fmt.Errorf("group %s lists the instance ID %q, which is empty or already listed: give each machine one group and an ID of its own", g.name, in.ID)
				view.instances, view.listErr = nil, clash
				break
			}
			owners[in.ID] = g
			fleet.Nodes = append(fleet.Nodes, Node{Instance: in, Group: g.name})
		}
	}
	if clash != nil {
		return Demand{}, errors.New("not asked, as the instance IDs are ambiguous")
	}

	ctx, cancel := context.WithTimeout(ctx, p.policy.callTimeout)
	defer cancel()
	demand, err := pl.Workload.Observe(ctx, fleet)
	if err == nil {
		err = demand.check()
	}
	if err != nil {
		return Demand{}, err
	}
	return demand, nil
}

// blindness is the error that keeps a group from being seen, if any does.
func (v *groupView) blindness() error {
	if v.listErr == nil && !v.hasTemplate && !provider.ClassOf(v.templateErr).Misconfigured() {
		return v.templateErr
	}
	return v.listErr
}

func (o *observation) err(p *policy) error {
	var errs []error
	for _, pl := range p.pools {
		for _, g := range pl.groups {
			if err := o.groups[g.name].blindness(); err != nil {
				errs = append(errs, fmt.Errorf("read group %s: %w", g.name, err))
			}
		}
		if err := o.pools[pl.Name].err; err != nil {
			errs = append(errs, fmt.Errorf("observe the workload of pool %s: %w", pl.Name, err))
		}
	}
	return errors.Join(errs...)
}

// inParallel calls f for all items at once, and waits for every call.
func inParallel[T any](items []T, f func(T)) {
	if len(items) == 0 {
		return
	}
	var others sync.WaitGroup
	defer others.Wait()
	for _, item := range items[1:] {
		others.Go(func() { f(item) })
	}
	f(items[0])
}
