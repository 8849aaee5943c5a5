package faults

import (
	"slices"
	"time"

	"github.com/nodescale/nodescale/fake"
)

// longestWait is how long waiting work may go without a node while a working group has room.
const longestWait = 15 * minute

// A watch times how long a pool goes without a look.
type watch struct {
	lookedAt time.Time // zero if it has been held up since by something that it depends on
	calls    int       // under way, its own or the store's
}

// timeCall holds the process to looking at each pool in good time, whatever the calls of other pools
// do. It returns a function for the end of the call.
func (s scope) timeCall(r route) (ended func()) {
	if r.call == gone { // a slow hook excuses no wait, not even its own pool's
		return func() {}
	}
	began, watches := time.Now(), []*watch{&s.visits[0].watch, &s.visits[1].watch}
	if r.pool != everyPool {
		watches = watches[r.pool:][:1]
	}
	if w := watches[0]; (r.call == list || r.call == observe) && !s.crashed {
		// For the rest of a pass in which the clock is set back, the scaler's time stands still.
		timed := !w.lookedAt.IsZero() && w.calls == 0 && w.lookedAt.Sub(s.setBack) > interval
		if gap := began.Sub(w.lookedAt); timed && gap > interval+callTimeout {
			s.breach("no pool waits for another", "host %d has not looked at pool %d for %v", s.index, r.pool, gap)
		}
		w.lookedAt = began
	}
	for _, w := range watches {
		w.calls++
	}
	if r.pool == everyPool {
		s.leftBehind++
	}
	return func() {
		if r.pool == everyPool {
			s.leftBehind--
		}
		for _, w := range watches {
			if w.calls--; time.Since(began) > 100*time.Millisecond {
				w.lookedAt = time.Time{}
			}
		}
	}
}

// linger lets the faults that last go on, for as long as a pool has demand that a working group could meet.
func (w *world) linger() {
	w.tell("only the lasting faults go on")
	w.endPassingFaults()
	w.lingering = true
	defer func() { w.lingering = false }()
	since, served := make([]time.Time, len(w.pools)), make([]int, len(w.pools))
	above := make([]int, len(w.pools))
	for waits, end := true, time.Now().Add(3*longestWait); waits && w.broken == "" && time.Now().Before(end); {
		waits = false
		for i, pool := range w.pools {
			progress := len(pool.work()) + pool.started
			g := pool.workingGroup()
			excess := pool.aboveMaximum(g)
			if g == nil || progress > served[i] || excess < above[i] || since[i].IsZero() {
				since[i] = time.Now()
			} else if w.policy.pools[i].at(time.Now().Add(w.hosts[0].offset)).Paused {
				since[i] = since[i].Add(minute)
			} else if waited := time.Since(since[i]); waited > longestWait+w.setBackBy {
				w.breach("demand is met during faults", "pool %d has waited %v, and group %s works; the last pass said %v", i, waited, g.name, w.decisions())
			} else if waited == 5*minute {
				w.tally["waits of 5 minutes during faults"]++
			}
			served[i], above[i], waits = progress, excess, waits || g != nil || pool.heldByRules()
		}
		w.sleep(minute-time.Millisecond, 0)
	}
}

// aboveMaximum is by how many machines the pool, or the group if there is one, exceeds its maximum.
// A limit on removals may let no scaler get rid of them within the longest wait.
func (w *workload) aboveMaximum(g *group) int {
	if g == nil {
		return 0
	}
	policy, inGroup := w.policy.pools[w.index], count(w.nodes, func(m *machine) bool { return m.live() && m.group == g })
	return max(count(w.nodes, (*machine).live)-policy.Max, inGroup-maximum(policy.groups[g.name]), 0)
}

// workingGroup returns a group that has no fault, and room for some demand that waits; nil if there is none.
func (w *workload) workingGroup() *group {
	policy, p := w.policy.pools[w.index], w.hosts[0].process
	if limit, _ := w.policy.capped(w.groups[0]); p == nil || w.policy.dryRun || policy.Paused || limit > 0 || len(p.report.Pools) == 0 {
		return nil
	}
	// Machines that never came up are the scaler's to clear away, unless their cloud does not answer.
	inPool, inGroup, joined := 0, map[string]int{}, 0
	for _, m := range w.nodes {
		if w.joined(m) {
			joined++
		}
		if m.live() && (w.joined(m) || m.pinned || m.stranger || m.joinedOnce || w.store.current.damaged) {
			inPool, inGroup[m.Group] = inPool+1, inGroup[m.Group]+1
		}
	}
	report := p.report.Pools[w.index]
	for _, r := range report.Groups {
		if i := slices.IndexFunc(w.groups, func(g *group) bool { return g.name == r.Name }); w.groups[i].lasting["answers"] != nil {
			inPool, joined = inPool+r.Size, joined+r.Size
		}
	}
	lacking := func(name string) int { return max(policy.groups[name].Min-inGroup[name], 0) }
	for _, r := range report.Groups { // a group's minimum has the first claim on the pool's room
		inPool += lacking(r.Name)
	}
	hidden := slices.ContainsFunc(w.nodes, func(m *machine) bool { return w.joined(m) && m.group.lasting["answers"] != nil && !p.canCount(m) })
	for _, g := range w.groups {
		if g.pool != w.index || g.name == policy.dropped || len(g.lasting) > 0 || inPool-lacking(g.name) >= report.Bounds.Max || inGroup[g.name] >= maximum(policy.groups[g.name]) {
			continue
		}
		if joined < w.wanted || slices.ContainsFunc(w.on(nil), func(j *job) bool { return w.newNodeRuns(j, g) && (!hidden || !j.hasRules()) }) {
			return g
		}
	}
	return nil
}

// suffer notes whether the group has a lasting fault of a kind, and injects the calls that fail with it.
func (g *group) suffer(kind string, has bool, faults ...fake.Fault) {
	if delete(g.lasting, kind); has {
		g.lasting[kind] = append([]fake.Fault{}, faults...)
	}
	for _, f := range faults {
		g.Inject(f)
	}
}
