package faults

import (
	"context"
	"errors"
	"math/big"
	"time"

	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/scaler"
	"github.com/nodescale/nodescale/scaler/topology"
)

// A lie is a way in which a workload fails its scaler.
type lie string

const (
	errs        lie = "returns errors"
	hangs       lie = "hangs"
	nonsense    lie = "gives a negative count"
	amnesia     lie = "knows none of its nodes"
	forgetsOne  lie = "does not know its oldest node"
	allIdle     lie = "calls every node idle"
	allJoined   lie = "calls every machine joined"
	noDemand    lie = "hides what waits"
	hugeDemand  lie = "asks for thousands"
	frozen      lie = "repeats an old answer"
	unconfirmed lie = "does not say what is closed"
	refuses     lie = "fails to close, drain and reopen"
	unanswered  lie = "closes, drains and reopens but returns errors"
)

func lies() []lie {
	return []lie{errs, amnesia, allIdle, unanswered, refuses, frozen, forgetsOne, noDemand, hugeDemand, allJoined, unconfirmed, hangs, nonsense}
}

func (l lie) inventsWork() bool { return l == hugeDemand || l == frozen }

// An answer is what a workload told a pass.
type answer struct {
	scaler.Demand
	at      time.Time // zero if there was none
	heard   time.Time
	last    *answer // itself, or that of a later look just before a removal
	lie     lie
	hides   map[string]bool // the nodes whose work it left out
	cluster cluster         // as it truly was; empty unless pods have tags and rules
}

func (w *workload) truth(joined []*machine, f scaler.Fleet) *answer {
	a := &answer{Demand: scaler.Demand{MinNodes: w.wanted, Nodes: make(map[string]scaler.NodeStatus, len(joined)+1)}}
	a.cluster = w.cluster()
	rules := w.surveyed(a.cluster, f)
	for _, m := range joined {
		status := scaler.NodeStatus{Joined: true, Closed: m.closed, Spent: m.spent && w.kind != slipsAway, Cordoned: m.cordoned, Running: requests(w.on(m), rules)}
		status.Underused = w.kind == pods && 2*w.free(m).cpu >= w.room(m.group).cpu
		if m.pinned {
			status.Pinned = "by hand"
		}
		a.Nodes[m.ID] = status
	}
	a.Nodes["A-9000"] = scaler.NodeStatus{Joined: true, Closed: true, Spent: true} // a foreign machine, as tempting as can be
	a.Waiting, a.WorkFinishes = requests(w.on(nil), rules), w.kind != pods
	for _, m := range w.nodes {
		if w.kind == signsOff && w.finished(m) {
			a.Nodes[m.ID] = scaler.NodeStatus{Spent: true}
		}
	}
	if a.SingleUse = w.kind.leaves(); w.kind == slipsAway {
		a.JobTimeout = jobTimeout
	}
	if w.kind.singleUse() {
		a.Room = map[string]provider.Resources{}
		for _, g := range w.groups {
			a.Room[g.name] = shape(2, 2)
		}
	}
	return a
}

func requests(jobs []*job, rules map[*app][]topology.Rule) (all []scaler.Request) {
	for i, j := range jobs {
		if i == 0 || j.size != jobs[i-1].size || j.app != jobs[i-1].app {
			r := scaler.Request{Resources: shape(j.cpu, j.memory)}
			if j.app != nil {
				r.Tags, r.Rules = j.app.tags, rules[j.app]
			}
			if j.north {
				r.Labels = map[string]string{"location": "north"}
			}
			all = append(all, r)
		}
		all[len(all)-1].Count++
	}
	return all
}

func (w *workload) answer(f scaler.Fleet) (answer, error) {
	joined, how := w.work(), w.lie.now()
	a := w.truth(joined, f)
	edit := func(change func(*scaler.NodeStatus)) {
		for id, status := range a.Nodes {
			change(&status)
			a.Nodes[id] = status
		}
	}
	callJoined := func() {
		for _, n := range f.Nodes {
			if _, ok := a.Nodes[n.ID]; !ok && n.State == provider.StateRunning {
				a.Nodes[n.ID] = scaler.NodeStatus{Joined: true, Closed: w.machines[n.ID] != nil && w.machines[n.ID].closed}
			}
		}
	}
	if w.kind == gauge { // it knows only what is listed
		callJoined()
	}
	switch how {
	case errs:
		return answer{}, errors.New("no answer")
	case hangs:
		return answer{}, context.DeadlineExceeded
	case nonsense:
		return answer{Demand: scaler.Demand{Waiting: []scaler.Request{{Resources: shape(1, 1), Count: -1}}}}, nil
	case amnesia:
		a.Nodes = nil
	case forgetsOne:
		if len(joined) > 0 {
			delete(a.Nodes, joined[0].ID)
		}
	case allIdle:
		edit(func(s *scaler.NodeStatus) { s.Running = nil })
	case unconfirmed:
		edit(func(s *scaler.NodeStatus) { s.Closed = false })
	case allJoined:
		callJoined()
	case noDemand:
		a.Waiting, a.MinNodes = nil, 0
	case hugeDemand:
		a.Waiting = []scaler.Request{{Resources: shape(2, 2), Count: 5000}}
	case frozen:
		if w.frozen != nil {
			a = w.frozen
		}
	default:
		w.frozen = a
	}
	told := answer{Demand: a.Demand, cluster: a.cluster, at: time.Now(), lie: how, hides: map[string]bool{}}
	for _, m := range joined {
		// An old answer may also call a node closed that has been reopened since.
		if status := a.Nodes[m.ID]; len(status.Running) == 0 && len(w.on(m)) > 0 || status.Closed && !m.closed {
			told.hides[m.ID], m.calledDone = true, m.calledDone || status.Spent
		}
	}
	return told, nil
}

// A workloadClient is one process's way to a workload.
type workloadClient struct {
	scope
	pool *workload
}

type drainerClient struct{ workloadClient }

func (p *process) dialWorkload(w *workload) scaler.Workload {
	c := workloadClient{scope{process: p}, w}
	if w.kind.drains() {
		return drainerClient{c}
	}
	return c
}

func (c workloadClient) route(how call) route {
	r := route{how, poolLanes + 2*c.pool.index, c.pool.index, &c.pool.part}
	if how != observe {
		r.lane++
	}
	return r
}

func (c workloadClient) Observe(ctx context.Context, f scaler.Fleet) (scaler.Demand, error) {
	c.scope = c.process.scope(ctx)
	var a answer
	var facts []*big.Int
	v := &c.visits[c.pool.index]
	err := c.gate(ctx, c.route(observe), func() (err error) {
		if err := ctx.Err(); err != nil {
			return err
		}
		a, err = c.pool.answer(f)
		for _, n := range f.Nodes {
			m, up := c.machines[n.ID], n.State == provider.StateRunning || n.State == provider.StatePending
			if m == nil || !a.Nodes[n.ID].Joined {
				continue
			}
			// Until listings have caught up, another process may not find it, and drop its record.
			if m.joinedOnce = true; up && time.Since(m.Created) >= c.layout.clouds[m.group.cloud].Lag {
				facts = append(facts, &m.joinedTo)
			}
		}
		return err
	}, func() {
		if a.heard = time.Now(); v.lookedIn == nil {
			v.answer, v.lookedIn, v.facts = a, c.pass, append(v.facts, facts...)
		}
		v.answer.last = &a
	})
	return a.Demand, err
}

func (c drainerClient) Close(ctx context.Context, n scaler.Node) error {
	s := c.process.scope(ctx)
	s.Lock()
	s.machines[n.ID].mark(s.began)
	s.noteWayOut(s.machines[n.ID])
	s.Unlock()
	return c.change(ctx, closing, n, func(_ drainerClient, m *machine) { m.closed = true })
}

func (c drainerClient) Drain(ctx context.Context, n scaler.Node) error {
	return c.change(ctx, drain, n, func(c drainerClient, m *machine) {
		if c.pool.kind == pods {
			c.judgeEviction(m)
			c.judgeChoice(m)
			c.pool.evict(m)
		}
	})
}

func (c drainerClient) Reopen(ctx context.Context, n scaler.Node) error {
	c.Lock()
	if m := c.machines[n.ID]; m != nil {
		m.closedByChoice = false
	}
	c.Unlock()
	return c.change(ctx, reopen, n, func(c drainerClient, m *machine) {
		m.closed, m.hadWayOut, m.reopened = false, false, c.newAct(c.pool.index)
	})
}

func (c drainerClient) change(ctx context.Context, how call, n scaler.Node, effect func(drainerClient, *machine)) error {
	c.scope = c.process.scope(ctx)
	return c.gate(ctx, c.route(how), func() error {
		c.judgeOwner(n.Group, n.ID)
		m, fault := c.machines[n.ID], c.pool.lie.now()
		if fault == refuses || ctx.Err() != nil {
			return errors.New("it failed")
		}
		if m == nil { // a foreign machine that was listed
			return nil
		}
		c.pool.work()
		effect(c, m)
		c.tell("  host %d: %s %s, with %d jobs", c.index, how, n.ID, len(c.pool.on(m)))
		if fault == unanswered {
			return errors.New("no reply")
		}
		return nil
	}, nil)
}
