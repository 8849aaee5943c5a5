package faults

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/scaler"
	"github.com/nodescale/nodescale/schedule"
)

const (
	// quiet is longer than any wait that a policy has.
	quiet = 8 * minute
	// patience is how long a pool may take to come to rest, beyond what its clock was set back.
	patience = 3 * time.Hour
)

// calm ends the faults. The pools must then come to rest, and stay there.
func (w *world) calm() {
	if w.broken != "" {
		return
	}
	w.endFaults()
	deadline := time.Now().Add(patience - min(w.hosts[0].offset, 0))
	for w.changed = time.Now(); w.broken == ""; {
		w.sleep(minute, 0)
		var promise, problem string
		for _, pool := range w.pools {
			if pool.work(); promise == "" {
				promise, problem = pool.unrest()
			}
		}
		if promise == "" && time.Since(w.changed) >= quiet {
			break
		}
		if time.Now().After(deadline) && (promise != "" || w.changed.After(deadline)) {
			if time.Since(w.changed) < quiet {
				promise, problem = "nothing flaps", "the scaler is still making changes"
			}
			w.breach(promise, "%s; the last pass said %v", problem, w.decisions())
		}
	}
	w.judgeRemains()
}

func (w *world) judgeRemains() {
	for _, cloud := range w.clouds {
		for _, m := range cloud.History() {
			if w.machines[m.ID] == nil && !m.Removed.IsZero() {
				w.breach("no foreign node is touched", "%s was removed", m.ID)
			}
		}
	}
	for _, g := range w.groups {
		for _, id := range slices.Sorted(maps.Keys(w.store.current.records(g.name))) {
			if m := w.machines[id]; m != nil && !m.Gone.IsZero() && time.Since(m.Gone) > quiet {
				w.breach("the state stays small", "it still has a record of %s", id)
			}
		}
	}
}

func (w *world) decisions() []scaler.Decision {
	if p := w.hosts[0].process; p != nil {
		return p.report.Decisions
	}
	return nil
}

// endPassingFaults leaves the faults that have no end of their own.
func (w *world) endPassingFaults() {
	w.traps = nil
	for _, cloud := range w.clouds {
		cloud.ClearFaults()
	}
	for _, g := range w.groups {
		for _, kind := range slices.Sorted(maps.Keys(g.lasting)) {
			g.suffer(kind, true, g.lasting[kind]...)
		}
		g.garbled.set(nil, 0)
		g.listsForeign.set(false, 0)
		g.part = part{}
	}
	for _, pool := range w.pools {
		pool.lie.set("", 0)
		pool.part, pool.hook = part{}, part{}
		pool.hookFails.set(false, 0)
	}
	w.hosts[0].latency, w.hosts[0].stall = 0, 0
	w.hosts[0].store.set("", 0)
	w.hosts[1].running.set(false, 0)
}

func (w *world) endFaults() {
	w.tell("the faults stop")
	for _, cloud := range w.clouds {
		cloud.ClearFaults()
		cloud.SetQuota(fake.Servers, fake.Unlimited)
		cloud.SetQuota(cores, fake.Unlimited)
	}
	for _, g := range w.groups {
		g.SetStock(fake.Unlimited)
		g.SetFailedBoots(0)
		g.SetLateError(nil)
		g.SetDuds(0)
		g.SetPreemption(0)
		g.SetBootTime(g.boot)
	}
	for _, m := range w.machines {
		m.pinned, m.cordoned = false, false
	}
	if w.store.current.damaged {
		w.store.current = &document{}
	}
	// An update gives misconfigured groups a new chance, so there is none without need.
	ends := func(r schedule.Rule) bool { return r.Length < allDay }
	neverRests := func(p poolPolicy) bool {
		return slices.ContainsFunc(p.Schedule, ends) || p.dropped != "" || p.MaxAge > 0 || p.Replace.Windows != nil || p.Paused || p.NoShrink || p.Headroom.Share > 0
	}
	if w.policy.dryRun || w.policy.total.Resources != nil || w.policy.total.HourlyCost > 0 || slices.ContainsFunc(w.policy.pools, neverRests) {
		w.update(func(p *policy) {
			for i := range p.pools {
				pool := &p.pools[i]
				if err := pool.setSchedule(slices.DeleteFunc(slices.Clone(pool.Schedule), ends)); err != nil {
					w.breach("valid config", "%v", err)
				}
				pool.dropped, pool.MaxAge, pool.Replace.Windows, pool.Paused, pool.NoShrink, pool.Headroom.Share = "", 0, nil, false, false, 0
			}
			p.dryRun, p.total.Resources, p.total.HourlyCost = false, nil, 0
		})
	}
}

// A census is a pool's machines, counted by group.
type census struct {
	poolPolicy
	size, floor int
	sizes, idle map[string]int
}

// unrest names a promise that the pool does not keep yet, if there is one.
func (w *workload) unrest() (promise, problem string) {
	w.releaseBrake()
	c := census{poolPolicy: w.policy.pools[w.index], sizes: map[string]int{}, idle: map[string]int{}}
	c.Headroom.Count = c.at(time.Now()).Headroom
	c.floor = min(max(c.Min, w.wanted, c.groupMinimums()), c.Max)
	for _, m := range w.nodes {
		switch {
		case !m.Gone.IsZero():
			continue
		case !w.joined(m) || m.closed || m.spent:
			return "nothing leaks", fmt.Sprintf("%s is %v, joined: %t, closed: %t, spent: %t", m.ID, m.State, w.joined(m), m.closed, m.spent)
		case len(w.on(m)) == 0:
			c.idle[m.Group]++
		}
		c.size++
		c.sizes[m.Group]++
	}
	if problem = w.lack(c); problem != "" {
		return "demand is met", problem
	}
	if problem = w.excess(c); problem != "" {
		return "nothing leaks", problem
	}
	if m := w.unrolled(); m != nil {
		return "a roll ends, or says why not", m.ID + " is outdated"
	}
	if m := w.untold(); m != nil {
		return "every gone node is told", m.ID + " is gone, and the hook has not been told"
	}
	return "", ""
}

// spare is how many idle nodes no minimum needs.
func (c census) spare() (n int) {
	for name, g := range c.groups {
		n += max(min(c.idle[name], c.sizes[name]-g.Min), 0)
	}
	return min(n, c.size-c.floor)
}

func (w *workload) lack(c census) string {
	if total := w.policy.total.Nodes; total > 0 {
		others := count(slices.Collect(maps.Values(w.machines)), func(m *machine) bool { return m.live() && m.group.pool != w.index })
		c.Max = min(c.Max, total-others)
	}
	// couldAdd reports whether some group has room for a node that runs the job.
	couldAdd := func(j *job) bool {
		return slices.ContainsFunc(w.groups, func(g *group) bool {
			return g.pool == w.index && c.sizes[g.name] < maximum(c.groups[g.name]) && w.newNodeRuns(j, g)
		})
	}
	for _, j := range w.jobs {
		if j.node != nil && j.length < forever || j.node == nil && couldAdd(j) && (c.size < c.Max || c.spare() > 0) {
			return fmt.Sprintf("a job of %+v%v is not done, with %v", j.size, j.app, c.sizes)
		}
	}
	if c.size >= c.Max {
		return ""
	}
	if c.size < c.floor && couldAdd(&job{size: size{cpu: 1, memory: 1}}) {
		return fmt.Sprintf("the pool has %v and needs %d", c.sizes, c.floor)
	}
	for _, g := range w.groups {
		if g.pool == w.index && c.sizes[g.name] < c.groups[g.name].Min {
			return fmt.Sprintf("group %s has %d and needs %d", g.name, c.sizes[g.name], c.groups[g.name].Min)
		}
	}
	if h := c.Headroom; h.Count > 0 && (!h.WhileBusy || len(w.on(nil)) < len(w.jobs)) && couldAdd(&job{size: sizeOf(h.Resources)}) {
		room := 0
		for _, m := range w.work() {
			room += sizeOf(h.Resources).times(w.free(m))
		}
		if room < h.Count {
			return fmt.Sprintf("there is headroom for %d of %d", room, h.Count)
		}
	}
	return ""
}

func (w *workload) excess(c census) string {
	headroom := c.Headroom.Count
	if c.Headroom.WhileBusy && len(w.jobs) == 0 {
		headroom = 0
	}
	if c.spare() > headroom || c.size > c.Max {
		return fmt.Sprintf("the pool has %v, of which %v are idle", c.sizes, c.idle)
	}
	for _, g := range w.groups {
		if g.pool == w.index && c.sizes[g.name] > maximum(c.groups[g.name]) {
			return fmt.Sprintf("group %s has %d", g.name, c.sizes[g.name])
		}
	}
	return ""
}

// releaseBrake is the operator. Machines that may once have worked, and now outnumber
// those that do, are kept and reported until a person removes them.
func (w *workload) releaseBrake() {
	if w.kind == slipsAway { // its job timeout leaves nothing for a person to do
		return
	}
	var absent []*machine
	joined := 0
	for _, m := range w.nodes {
		if w.joined(m) {
			joined++
		} else if m.live() && !m.Up.IsZero() && (m.stranger || m.joinedOnce) && !w.finished(m) {
			absent = append(absent, m)
		}
	}
	if len(absent) <= joined {
		return
	}
	for _, m := range absent {
		if slices.ContainsFunc(w.decisions(), func(d scaler.Decision) bool {
			return d.Reason == scaler.ReasonBrake && slices.Contains(d.Instances, m.ID)
		}) && time.Since(w.changed) >= 2*minute {
			w.tell("%s is held by the brake, and is removed by hand", m.ID)
			w.tally["weaker: nothing leaks"]++
			w.clouds[m.group.cloud].Preempt(m.ID)
		}
	}
}
