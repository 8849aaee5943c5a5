package scaler_test

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/scaler"
)

// runners is a CI system whose nodes run one job each. It goes by the machines that
// really exist, and counts the jobs that lose theirs.
type runners struct {
	w      *world
	queue  []time.Duration
	ends   map[string]time.Time // of each busy node's job
	closed map[string]bool

	silent  map[string]bool // nodes that do not register
	spent   map[string]bool
	pinned  map[string]string
	oneShot bool // a node is spent by its first job

	observeErr, closeErr, drainErr error
	amnesia                        bool   // it answers as if it had no nodes
	afterObserve                   func() // what happens while the scaler decides

	drained          []string
	finished, killed int
}

func newRunners(w *world) *runners {
	return &runners{w: w, ends: map[string]time.Time{}, closed: map[string]bool{}, silent: map[string]bool{}, spent: map[string]bool{}, pinned: map[string]string{}}
}

func (r *runners) submit(n int, length time.Duration) {
	r.queue = append(r.queue, slices.Repeat([]time.Duration{length}, n)...)
}

func (r *runners) online() (ids []string) {
	for _, m := range r.w.cloud.Machines() {
		if m.State == provider.StateRunning && m.Group != "" && !m.Dud && !r.silent[m.ID] {
			ids = append(ids, m.ID)
		}
	}
	return ids
}

// work ends the jobs that are due, and starts those that have a node.
func (r *runners) work() {
	now := r.w.clock.Now()
	r.finished += len(r.ends)
	maps.DeleteFunc(r.ends, func(_ string, end time.Time) bool { return !end.After(now) })
	r.finished -= len(r.ends)
	for _, id := range r.online() {
		if _, busy := r.ends[id]; !busy && !r.closed[id] && !r.spent[id] && len(r.queue) > 0 {
			r.ends[id], r.queue, r.spent[id] = now.Add(r.queue[0]), r.queue[1:], r.oneShot
		}
	}
}

func (r *runners) countKilled() {
	if len(r.ends) == 0 {
		return
	}
	for _, m := range r.w.cloud.History() {
		if _, busy := r.ends[m.ID]; busy && !m.Removed.IsZero() {
			delete(r.ends, m.ID)
			r.killed++
		}
	}
}

func (r *runners) Observe(ctx context.Context, f scaler.Fleet) (scaler.Demand, error) {
	jobs := scaler.Jobs{Queued: len(r.queue), Running: map[string]int{}, Joined: map[string]bool{}, Closed: r.closed}
	for _, id := range r.online() {
		jobs.Joined[id] = true
	}
	for id := range r.ends {
		jobs.Running[id] = 1
	}
	d, err := scaler.Queue(0, func(context.Context) (scaler.Jobs, error) { return jobs, r.observeErr }).Observe(ctx, f)
	for id, status := range d.Nodes {
		status.Spent, status.Pinned = r.spent[id], r.pinned[id]
		d.Nodes[id] = status
	}
	if r.amnesia {
		d.Nodes = nil
	}
	if r.afterObserve != nil {
		r.afterObserve()
	}
	return d, err
}

func (r *runners) Close(_ context.Context, n scaler.Node) error {
	if r.closeErr == nil {
		r.closed[n.ID] = true
	}
	return r.closeErr
}

func (r *runners) Drain(_ context.Context, n scaler.Node) error {
	r.drained = append(r.drained, n.ID)
	return r.drainErr
}

func (r *runners) Reopen(_ context.Context, n scaler.Node) error {
	delete(r.closed, n.ID)
	return nil
}
