package sim

import (
	"container/heap"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nodescale/nodescale/internal/lockstep"
	"github.com/nodescale/nodescale/internal/moment"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/scaler"
)

// What the scaler asks for takes effect a little after the look that it was planned on, and jobs land meanwhile.
const (
	// closeTime is how long a node that is being closed still takes jobs.
	closeTime = time.Second
	// stopTime is how long one that is removed while it is open does. The scaler promises nothing for a younger job.
	stopTime = 5 * time.Second
)

// A workload is a small batch system.
type workload struct {
	err                   error // from its jobs
	singleUse, onlyCounts bool
	placement             Placement
	joinTime              time.Duration

	mu        sync.Mutex // for the scaler's calls; the run's never overlap them
	pools     map[string]bool
	templates map[string]provider.Template
	closes    map[string]time.Time // when each node that the scaler has closed takes its last job
	statuses  map[string]scaler.NodeStatus
	observed  bool // the scaler's last answer still holds

	all, coming, queue []*task
	least              provider.Resources // that any job asks for
	workers            []*worker          // in the order in which they joined
	byID               map[string]*worker
	stopping           []*worker // whose machines have been removed, but that still take jobs
	open               []*worker // only for its memory
	joining            []joiner
	losing             bool // some worker's machine no longer runs
	learned            bool // of a group, whose machines it has yet to follow
	ends               ends
	now                time.Time // up to which jobs have been placed
	nextJoin           time.Time // zero if no machine is up and has yet to join
	changed            bool      // something may fit that did not before
	progress           time.Time // when a job last arrived or ended

	finished, killed, interrupted int
}

func (s *Sim) addWorkload(jobs []Job) *workload {
	start := s.At(0)
	tasks, err := newTasks(start, jobs)
	w := &workload{
		err: err, singleUse: s.options.SingleUse, placement: s.options.Placement, joinTime: s.options.joinTime(),
		all: tasks, coming: tasks, least: leastOf(tasks), byID: map[string]*worker{}, progress: start,
		pools: map[string]bool{}, templates: map[string]provider.Template{}, closes: map[string]time.Time{}, statuses: map[string]scaler.NodeStatus{},
	}
	s.workloads = append(s.workloads, w)
	return w
}

func (w *workload) Observe(ctx context.Context, f scaler.Fleet) (scaler.Demand, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.pools[f.Pool] = true
	known := len(w.templates)
	if maps.Copy(w.templates, f.Templates); len(w.templates) > known {
		w.learned = true
	}
	w.updateStatuses()
	d := scaler.Demand{Waiting: requests(w.queue), Nodes: w.statuses, SingleUse: w.singleUse, WorkFinishes: w.onlyCounts}
	if lockstep.Of(ctx) == nil { // it may be wrapped by a workload that changes the answer
		d.Nodes = maps.Clone(d.Nodes)
		for id, status := range d.Nodes {
			status.Running = slices.Clone(status.Running)
			d.Nodes[id] = status
		}
	}
	if w.singleUse || w.onlyCounts {
		d.Room = make(map[string]provider.Resources, len(f.Templates))
		for group, t := range f.Templates {
			d.Room[group] = w.room(t)
		}
	}
	if w.singleUse {
		for group, room := range d.Room {
			d.Room[group] = withOneUse(room)
		}
		for i := range d.Waiting {
			d.Waiting[i].Resources = withOneUse(d.Waiting[i].Resources)
		}
	}
	return d, nil
}

func (w *workload) updateStatuses() {
	w.observed = len(w.closes) == 0 // a closing takes effect with time alone
	for _, n := range w.workers {
		if closed := len(w.closes) > 0 && w.isClosed(n.id); n.stops.IsZero() && (!n.reported || closed != n.closed) {
			w.statuses[n.id] = scaler.NodeStatus{Joined: !n.spent || len(n.tasks) > 0, Running: n.running, Closed: closed, Spent: n.spent}
			n.reported, n.closed = true, closed
		}
	}
}

// withOneUse adds a resource of which each job takes as much as a node has, so that no two are planned on one node.
func withOneUse(r provider.Resources) provider.Resources {
	with := provider.Resources{"uses": 1}
	maps.Copy(with, r)
	return with
}

func requests(tasks []*task) []scaler.Request {
	var all []scaler.Request
	for i, t := range tasks {
		if i > 0 && t.request() == tasks[i-1].request() {
			all[len(all)-1].Count++
		} else {
			all = append(all, *t.request())
		}
	}
	return all
}

func (w *workload) isClosed(id string) bool {
	at, asked := w.closes[id]
	return asked && !at.After(w.now)
}

// isOpen reports whether the node takes a job now. One that arrives just as it closes still lands.
func (w *workload) isOpen(id string, now time.Time) bool {
	at, asked := w.closes[id]
	return !asked || at.After(w.now) && !now.After(at)
}

func (w *workload) lacksSlots() bool {
	for _, t := range w.templates {
		if w.room(t)[provider.Slots] > 0 {
			return false
		}
	}
	return len(w.templates) > 0 && slices.ContainsFunc(w.all, func(t *task) bool { return t.request().Resources[provider.Slots] > 0 })
}

// nextEvent returns when a job next arrives, ends or is killed, or a node joins, or latest if that is sooner.
func (w *workload) nextEvent(latest time.Time) time.Time {
	if len(w.coming) > 0 && w.coming[0].queued.Before(latest) {
		latest = w.coming[0].queued
	}
	return moment.Sooner(moment.Sooner(latest, w.nextJoin), moment.Sooner(w.ends.next().at, w.nextKill()))
}

func (w *workload) nextKill() (at time.Time) {
	for _, n := range w.stopping {
		if len(n.tasks) > 0 {
			at = moment.Sooner(at, n.stops)
		}
	}
	return at
}

// over reports whether every job has ended, or none has for so long that none will.
func (w *workload) over(now time.Time) bool {
	if len(w.coming) > 0 {
		return false
	}
	if slices.ContainsFunc(w.workers, func(n *worker) bool { return len(n.tasks) > 0 }) {
		return now.Sub(w.progress) > maxSpan // pre-emption may restart a job without end
	}
	return len(w.queue) == 0 || now.Sub(w.progress) >= patience
}

// abandon gives up on the jobs that are left. Their wait still counts.
func (w *workload) abandon(now time.Time) {
	for _, t := range w.queue {
		t.waited += now.Sub(t.queued)
	}
	for _, n := range w.workers {
		n.tasks = nil
		n.refresh(w.least)
	}
	w.queue, w.observed = nil, false
}

func (w *workload) advance(now time.Time) {
	for e := w.ends.next(); e.worker != nil && !e.at.After(now); e = w.ends.next() {
		heap.Pop(&w.ends)
		w.endJobs(e.worker, now)
	}
	if !w.nextJoin.IsZero() && !w.nextJoin.After(now) {
		w.admit(now)
	}
	if w.losing {
		w.dismiss(now)
	}
	for len(w.coming) > 0 && !w.coming[0].queued.After(now) {
		w.queue, w.coming = append(w.queue, w.coming[0]), w.coming[1:]
		w.changed, w.progress = true, now
	}
	if w.changed && len(w.queue) > 0 {
		w.startJobs(now)
	}
	w.now, w.changed, w.observed = now, false, w.observed && !w.changed
}

func (w *workload) endJobs(n *worker, now time.Time) {
	n.tasks = slices.DeleteFunc(n.tasks, func(t *task) bool {
		if t.ends.After(now) {
			return false
		}
		for name, amount := range t.request().Resources {
			n.free[name] += amount
		}
		w.finished++
		return true
	})
	w.changed, w.progress, n.lastUsed = true, now, now
	n.refresh(w.least)
}

// startJobs puts each queued job on a node that has room for it, if there is one.
func (w *workload) startJobs(now time.Time) {
	w.open = w.open[:0]
	for _, n := range w.workers {
		if !n.full && w.isOpen(n.id, now) {
			w.open = append(w.open, n)
		}
	}
	var misfit *scaler.Request
	w.queue = slices.DeleteFunc(w.queue, func(t *task) bool {
		if t.request() == misfit {
			return false
		}
		var best *worker
		for _, n := range w.open {
			if !n.full && (best == nil || w.placement.prefers(n, best)) && n.accepts(t.request()) {
				best = n
			}
		}
		if best == nil {
			misfit = t.request()
			return false
		}
		w.start(t, best, now)
		return true
	})
}

func (w *workload) start(t *task, n *worker, now time.Time) {
	for name, amount := range t.request().Resources {
		n.free[name] -= amount
	}
	t.waited, t.ends = t.waited+now.Sub(t.queued), now.Add(t.duration)
	n.tasks, n.spent, n.lastUsed = append(n.tasks, t), w.singleUse, now
	heap.Push(&w.ends, end{t.ends, n})
	n.refresh(w.least)
}

// leastOf is what each of the tasks asks for, if not more.
func leastOf(tasks []*task) (least provider.Resources) {
	for i, t := range tasks {
		if i == 0 {
			least = maps.Clone(t.request().Resources)
		}
		for name, amount := range least {
			least[name] = min(amount, t.request().Resources[name])
		}
	}
	return least
}
