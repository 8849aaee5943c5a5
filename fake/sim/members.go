package sim

import (
	"maps"
	"slices"
	"time"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/internal/moment"
	"github.com/nodescale/nodescale/provider"
)

// This file says which machines are a workload's workers. It goes by the machines that really
// exist, not by what the scaler was told, so it notices when a busy one is removed.

// A joiner is a machine that runs, and has yet to join.
type joiner struct {
	id, group string
	at        time.Time
}

// follow takes in how a machine stands now.
func (w *workload) follow(m *fake.Machine) {
	if _, ours := w.templates[m.Group]; !ours {
		return
	}
	runs := m.State == provider.StateRunning && !m.Dud
	if n := w.byID[m.ID]; n != nil {
		n.present, n.removed, w.losing = runs, !m.Removed.IsZero(), w.losing || !runs
		return
	}
	switch i := slices.IndexFunc(w.joining, func(j joiner) bool { return j.id == m.ID }); {
	case runs && i < 0:
		j := joiner{m.ID, m.Group, m.Up.Add(w.joinTime)}
		w.joining, w.nextJoin = append(w.joining, j), moment.Sooner(w.nextJoin, j.at)
	case !runs && i >= 0:
		w.joining, w.nextJoin = slices.Delete(w.joining, i, i+1), w.now
	}
}

// admit lets the machines join that have run for long enough.
func (w *workload) admit(now time.Time) {
	w.nextJoin = time.Time{}
	w.joining = slices.DeleteFunc(w.joining, func(j joiner) bool {
		if j.at.After(now) {
			w.nextJoin = moment.Sooner(w.nextJoin, j.at)
			return false
		}
		n := &worker{id: j.id, template: w.templates[j.group], free: provider.Resources{}, lastUsed: now, present: true}
		maps.Copy(n.free, w.room(n.template))
		n.refresh(w.least)
		w.workers, w.byID[n.id], w.changed = append(w.workers, n), n, true
		return true
	})
}

// dismiss drops the workers whose machines no longer run, once no job can land on them.
func (w *workload) dismiss(now time.Time) {
	w.stopping, w.observed = w.stopping[:0], false
	w.workers = slices.DeleteFunc(w.workers, func(n *worker) bool {
		if n.present {
			return false
		}
		if delete(w.statuses, n.id); !w.lose(n, now) {
			w.stopping = append(w.stopping, n)
			return false
		}
		delete(w.byID, n.id)
		n.tasks = nil
		return true
	})
	w.losing = len(w.stopping) > 0
}

// lose accounts for the jobs of a worker whose machine no longer runs. It reports false while jobs can still land on it.
func (w *workload) lose(n *worker, now time.Time) bool {
	exposed := !n.spent && !w.isClosed(n.id)
	if n.stops.IsZero() && (exposed || len(n.tasks) > 0) && n.removed {
		if n.stops = now; exposed {
			n.stops = now.Add(stopTime)
		}
	}
	switch {
	case n.stops.After(now):
		return false
	case !n.stops.IsZero():
		for _, t := range n.tasks {
			t.ends = now
		}
		w.killed += len(n.tasks)
	case len(n.tasks) > 0:
		for _, t := range n.tasks {
			t.queued = now
		}
		w.interrupted += len(n.tasks)
		w.queue, w.changed = append(n.tasks, w.queue...), true
	}
	delete(w.closes, n.id)
	return true
}
