package sim

import (
	"context"
	"slices"

	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/scaler"
)

// Queue is [Sim.Workload] for a system that only counts its jobs, as [scaler.Queue] does. Each job
// takes one of a node's slots, whatever resources and labels it names.
//
// Unless it closes nodes it is no [scaler.Drainer], so a job that lands on a node just as that is removed is killed.
func (s *Sim) Queue(closes bool, jobs ...Job) scaler.Workload {
	jobs = slices.Clone(jobs)
	for i := range jobs {
		jobs[i].Resources, jobs[i].Labels = nil, nil
	}
	w := s.addWorkload(jobs)
	w.onlyCounts = true
	if closes {
		return closingWorkload{w}
	}
	return w
}

// room is what an empty node offers to the workload's jobs.
func (w *workload) room(t provider.Template) provider.Resources {
	if w.onlyCounts {
		return provider.Resources{provider.Slots: max(t.Capacity[provider.Slots], 1)}
	}
	return t.Allocatable()
}

// A closingWorkload can keep jobs off a node.
type closingWorkload struct{ *workload }

func (w closingWorkload) Close(_ context.Context, n scaler.Node) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if _, asked := w.closes[n.ID]; !asked {
		w.closes[n.ID], w.observed = w.now.Add(closeTime), false
	}
	return nil
}

func (w closingWorkload) Reopen(_ context.Context, n scaler.Node) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.closes, n.ID)
	w.changed = true
	return nil
}

func (closingWorkload) Drain(context.Context, scaler.Node) error { return nil }
