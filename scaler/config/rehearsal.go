package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/fake/sim"
	"github.com/nodescale/nodescale/internal/settings"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/scaler"
)

// This file makes a policy rehearse as it runs, so it knows the built-in sources and providers by their names.

const (
	httpSource, kubernetesSource                          = "http", "kubernetes"
	hetznerProvider, gceProvider, gkeProvider             = "hetzner", "gce", "gke"
	gardenerProvider, clusterAPIProvider, rancherProvider = "gardener", "clusterapi", "rancher"
)

// podsPerNode is the kubelet's default.
const podsPerNode = 110

// OnFakes is [Policy.Build] for a rehearsal, and also returns the groups by name, to stage faults
// on. NewCloud is called for each cloud: give a simulation's AddCloud, or [fake.NewCloud]. It reads
// no secret, and every pool's workload is scaler.Want(0), for the caller to replace with [Policy.Workload].
func (p *Policy) OnFakes(newCloud func(...fake.Option) *fake.Cloud) (scaler.Config, map[string]*fake.Group, error) {
	if newCloud == nil {
		return scaler.Config{}, nil, errors.New("nothing makes the fake clouds: give a simulation's AddCloud, or fake.NewCloud")
	}
	r, clouds, groups := p.newReport(), map[string]*fake.Cloud{}, map[string]*fake.Group{}
	c := p.config(func(pool int, g group, path string) provider.NodeGroup {
		if clouds[g.Cloud] == nil {
			clouds[g.Cloud] = newCloud(fake.WithProject(g.Cloud))
		}
		if g.Node.Resources.Fits(nil) {
			r.fault(path+".node.resources", "a rehearsal asks no cloud what a node offers: say so here, as in {cpu: 4, memory: 16Gi, slots: 2}")
		}
		nodes := clouds[g.Cloud].Group(g.Name)
		nodes.SetTemplate(p.template(pool, g, path))
		nodes.SetBootTime(*cmp.Or(g.Node.BootTime, new(time.Minute)))
		groups[g.Name] = nodes
		return nodes
	})
	for i, pl := range p.Pools {
		capsCost := slices.IndexFunc(pl.Totals, func(name string) bool { return p.Totals[name].HourlyCost > 0 })
		for _, g := range pl.Groups {
			if capsCost >= 0 && g.Price == 0 {
				r.fault(fmt.Sprintf("pools[%d].groups[%d].price", i, g.entry), "the total %.60q caps the cost, and a rehearsal asks no cloud for a price: give one here", pl.Totals[capsCost])
			}
		}
	}
	if err := r.err(); err != nil {
		return scaler.Config{}, nil, err
	}
	return c, groups, nil
}

// template is what the group's cloud and its pool's workload would make of one of its nodes.
func (p *Policy) template(pool int, g group, path string) provider.Template {
	n := g.traits()
	t := provider.Template{
		Capacity: provider.Resources{}, Labels: n.Labels, Taints: n.Taints, Price: n.Price,
		Location: g.Location, MachineType: g.MachineType, Spot: g.Node.Spot, BillingPeriod: p.billingPeriod(g, path),
	}
	maps.Copy(t.Capacity, n.Capacity)
	switch p.Pools[pool].source() {
	case httpSource:
		c, _ := workloadSettings[settings.HTTP](p, pool) // its faults are warnings
		t.Capacity[provider.Slots] = cmp.Or(int64(max(c.PerNode, 0)), t.Capacity[provider.Slots], 1)
	case kubernetesSource:
		c, _ := workloadSettings[settings.Kubernetes](p, pool)
		t.Capacity[provider.Slots], t.Reserved = cmp.Or(t.Capacity[provider.Slots], podsPerNode), c.Reserved
	}
	return t
}

func (p *Policy) billingPeriod(g group, path string) time.Duration {
	if fold(p.Clouds[g.Cloud].Provider) == hetznerProvider && !p.gives(path+".node.billingPeriod") {
		return time.Hour
	}
	return g.Node.BillingPeriod
}

// Workload returns a simulated workload for the named pool, which treats the jobs as the pool's
// source would. An HTTP source counts jobs, and closes nodes only with "closes". A pod takes a slot
// beside its resources. For any other source, or none, it is [sim.Sim.Workload].
// With no simulation it is nil.
func (p *Policy) Workload(s *sim.Sim, poolName string, jobs ...sim.Job) scaler.Workload {
	if s == nil {
		return nil
	}
	i := slices.IndexFunc(p.Pools, func(pl pool) bool { return pl.Name == poolName })
	if i < 0 {
		return s.Workload(jobs...)
	}
	switch p.Pools[i].source() {
	case httpSource:
		c, _ := workloadSettings[settings.HTTP](p, i)
		return s.Queue(c.Closes, jobs...)
	case kubernetesSource:
		jobs = slices.Clone(jobs)
		for j, job := range jobs {
			jobs[j].Resources = provider.Resources{provider.Slots: 1}
			maps.Copy(jobs[j].Resources, job.Resources)
		}
	}
	return s.Workload(jobs...)
}

// source is empty for a pool with no workload.
func (pl pool) source() string {
	if pl.Workload == nil {
		return ""
	}
	return fold(pl.Workload.Source)
}

// workloadSettings returns as much as it could read, also with an error.
func workloadSettings[T any](p *Policy, pool int) (T, error) {
	return Settings[T](Section{policy: p, path: fmt.Sprintf("pools[%d].workload", pool), settings: p.Pools[pool].Workload.Settings})
}

// gives reports whether the file has the key, if only with its default value.
func (p *Policy) gives(path string) bool { return p.lines[strings.ToLower(path)] > 0 }
