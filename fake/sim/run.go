package sim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/internal/lockstep"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/scaler"
)

// A run is a simulation under way.
type run struct {
	*Sim
	scaler   *scaler.Scaler
	nextPass time.Time
	report   scaler.Report
	machines map[machineKey]bool // that exist in the policy's groups, as of the last step
	marks    []int               // of each cloud's changes
	changed  bool                // some cloud has, since the last pass began
	peak     int
	minimums minimums

	world *lockstep.World // nil unless the simulation has made all that the scaler calls

	passes, passLimit, ordered int

	templates map[string]provider.Template // of the policy's groups
}

type machineKey struct {
	cloud int
	id    string
}

// ownsAll reports whether a pass can call nothing but fakes and simulated workloads.
func ownsAll(c scaler.Config) bool {
	for _, p := range c.Pools {
		switch p.Workload.(type) {
		case *workload, closingWorkload, lockstep.Constant:
		default:
			return false
		}
		for _, g := range p.Groups {
			if _, isFake := g.Nodes.(*fake.Group); !isFake {
				return false
			}
		}
	}
	return true
}

// step moves on to the next pass, or to a job's arrival or end or a change of stock if that comes first.
func (r *run) step(ctx context.Context) error {
	now := r.nextPass
	for _, w := range r.workloads {
		now = w.nextEvent(now)
	}
	for _, cloud := range r.clouds {
		if at := cloud.NextStockChange(); !at.IsZero() && at.Before(now) {
			now = at
		}
	}
	r.clock.Advance(now.Sub(r.clock.Now()))
	r.look(now)
	if now.Before(r.nextPass) {
		return nil
	}
	if r.world != nil {
		r.world.Unchanged = !r.changed && !slices.ContainsFunc(r.workloads, func(w *workload) bool { return !w.observed })
		r.changed = false
	}
	r.report, _ = r.scaler.Reconcile(ctx) // what it could not see was a fault of the script
	if err := ctx.Err(); err != nil {
		return fmt.Errorf("simulation stopped %v in: %w", now.Sub(r.options.Start), err)
	}
	r.nextPass = now.Add(r.report.RequeueAfter)
	r.learnTemplates()
	r.minimums.follow(now, r.report.Pools)
	if slices.ContainsFunc(r.report.Decisions, changesNodes) {
		r.look(now)
	}
	r.passes++
	for _, d := range r.report.Decisions {
		if d.Kind == scaler.Grow {
			r.ordered += d.Count
		}
	}
	return r.withinLimits()
}

func changesNodes(d scaler.Decision) bool {
	return d.Kind != scaler.Skip && d.Kind != scaler.Keep && d.Kind != scaler.Unmet
}

func (r *run) learnTemplates() {
	known := len(r.templates)
	for _, pool := range r.report.Pools {
		for i := range pool.Groups {
			r.templates[pool.Groups[i].Name] = pool.Groups[i].Template
		}
	}
	if len(r.templates) > known {
		clear(r.marks) // a group that is newly known may have machines
	}
}

// look brings the workloads up to date with what really exists.
func (r *run) look(now time.Time) {
	for _, w := range r.workloads {
		if w.learned {
			w.learned = false
			clear(r.marks)
		}
	}
	for i, cloud := range r.clouds {
		changed, mark := cloud.Changes(r.marks[i])
		r.marks[i], r.changed = mark, r.changed || mark != r.marks[i]
		for j := range changed {
			r.follow(i, &changed[j])
		}
	}
	r.peak = max(r.peak, len(r.machines))
	for _, w := range r.workloads {
		w.advance(now)
	}
}

func (r *run) follow(cloud int, m *fake.Machine) {
	if _, ours := r.templates[m.Group]; !ours {
		return
	}
	if key := (machineKey{cloud, m.ID}); m.Gone.IsZero() {
		r.machines[key] = true
	} else {
		delete(r.machines, key)
	}
	for _, w := range r.workloads {
		w.follow(m)
	}
}

func (r *run) until(ctx context.Context, done func(now time.Time) bool) error {
	for !done(r.clock.Now()) {
		if err := r.step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// checkWiring catches set-ups that would otherwise show as jobs that wait for ever.
func (r *run) checkWiring() error {
	called := map[string]bool{}
	for _, cloud := range r.clouds {
		for _, call := range cloud.Calls() {
			called[call.Group] = true
		}
	}
	for _, pool := range r.report.Pools {
		for _, g := range pool.Groups {
			if !called[g.Name] {
				return fmt.Errorf("group %s is not on this simulation's clock: take it from Sim.Cloud or Sim.AddCloud", g.Name)
			}
		}
	}
	for _, w := range r.workloads {
		if len(w.pools) != 1 {
			return errors.New("a workload from Sim.Workload serves no pool, or several: give each to exactly one")
		}
		if w.lacksSlots() {
			return errors.New("a job takes a slot, as one with no resources does, and no group of its pool has any: give the nodes slots, or the job resources")
		}
	}
	return nil
}

func (r *run) served(now time.Time) bool {
	return !now.Before(r.At(r.options.Duration)) && !slices.ContainsFunc(r.workloads, func(w *workload) bool { return !w.over(now) })
}

// windDown takes away every reason to hold a node, and waits for the fleet to go.
func (r *run) windDown(ctx context.Context, c scaler.Config) error {
	for _, w := range r.workloads {
		w.abandon(r.clock.Now())
	}
	r.minimums.lift(r.clock.Now())
	deadline := r.clock.Now().Add(patience)
	c.Pools = slices.Clone(c.Pools)
	for i := range c.Pools {
		p := &c.Pools[i]
		p.Min, p.Schedule, p.Headroom, p.Groups = 0, nil, scaler.Headroom{}, slices.Clone(p.Groups)
		p.Paused, p.NoShrink = false, false
		for j := range p.Groups {
			p.Groups[j].Min = 0
		}
		if !slices.ContainsFunc(r.workloads, func(w *workload) bool { return w.pools[p.Name] }) {
			p.Workload, p.Drainer = scaler.Want(0), nil
		}
		deadline = deadline.Add(p.IdleTimeout)
	}
	if err := r.scaler.Update(c); err != nil {
		return err
	}
	return r.until(ctx, func(now time.Time) bool { return len(r.machines) == 0 || !now.Before(deadline) })
}
