package scaler_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/scaler"
	"github.com/nodescale/nodescale/scaler/topology"
)

func underused(d *scaler.Demand, id string) {
	status := d.Nodes[id]
	status.Underused = true
	d.Nodes[id] = status
}

func TestWorkIsNotEvictedToWhereOtherWorkHasYetToLeave(t *testing.T) {
	w, s := newWorld(t), &standing{}
	web := tagged("web", 1, apart("web", topology.Node))
	underused(&s.Demand, runs(&s.Demand, w.a, web))
	runs(&s.Demand, w.b, web) // it waits for a new node of A
	w.pool.Workload, w.pool.MoveBack, w.pool.IdleTimeout = s, 1, scaler.Immediately
	w.runUntil(minute)
	assert.Equal(t, [3]int{1, 0, 0}, w.boughtByGroup())
	assert.Empty(t, s.closed)
}

func TestWorkIsNotEvictedToJoinWorkThatHasNoNodeYet(t *testing.T) {
	w, s := newWorld(t), &standing{}
	underused(&s.Demand, runs(&s.Demand, w.a, tagged("web", 1, together("db", ""))))
	runs(&s.Demand, w.b, tagged("filler", 3))
	db := only(tagged("db", 1), "A", "C")
	db.Resources = shape(4, 1, 0)
	s.Waiting, w.pool.Workload, w.pool.IdleTimeout = []scaler.Request{db}, s, scaler.Immediately
	w.runUntil(minute)
	assert.Equal(t, [3]int{0, 1, 0}, w.boughtByGroup())
	assert.Empty(t, s.closed)
}

func TestWorkIsNotEvictedWhileItIsUnknownWhereItsLikeRuns(t *testing.T) {
	w, s := newWorld(t), &standing{}
	for _, g := range []*fake.Group{w.b, w.c} {
		g.SetTemplate(provider.Template{Capacity: shape(4, 16, 0), Location: "south"})
	}
	db := tagged("db", 1, apart("db", ""))
	underused(&s.Demand, runs(&s.Demand, w.a, db))
	runs(&s.Demand, w.b, tagged("filler", 3))
	runs(&s.Demand, w.c, db)
	w.c.Inject(fake.Fault{Op: fake.OpTemplate})
	w.pool.Workload = s
	w.runUntil(hour)
	assert.Empty(t, s.closed)
}

func TestARollBuysNoStandInForANodeWhoseWorkCannotMove(t *testing.T) {
	w, s := newWorld(t), &standing{}
	runs(&s.Demand, w.a, tagged("web", 1, together("db", "")))
	w.pool.Workload, w.pool.Groups[0].Min, w.pool.MaxAge = s, 1, hour
	w.runUntil(2 * hour)
	assert.Equal(t, [3]int{}, w.boughtByGroup())
	assert.Contains(t, w.first(scaler.Keep, scaler.ReasonStalled).Instances, "A-1")
}

func TestPoolsThatUseOneTagDoNotHoldEachOtherUp(t *testing.T) {
	w := newWorld(t)
	w.config.Pools = nil
	for _, g := range []*fake.Group{w.a, w.b} {
		s := &standing{Demand: scaler.Demand{Waiting: []scaler.Request{tagged("web", 1, spread("web", ""))}}}
		runs(&s.Demand, g, tagged("web", 4, spread("web", "")))
		w.config.Pools = append(w.config.Pools, scaler.Pool{Name: g.Name(), Max: 9, Workload: s, Groups: []scaler.Group{{Nodes: g}}})
	}
	w.pass()
	assert.Equal(t, [3]int{1, 1, 0}, w.boughtByGroup())
}

// The work can run only once C delivers, and C is sold out for good.
func TestNodesAreNotBoughtAgainForWorkThatWaitsOnASoldOutGroup(t *testing.T) {
	db := only(tagged("db", 1), "A", "B")
	for name, c := range map[string]struct {
		waiting  []scaler.Request
		shortage fake.Shortage
		want     int
	}{
		"a spread, and C stays silent":  {[]scaler.Request{tagged("web", 8, spread("web", ""))}, fake.StaySilent, 1},
		"beside db, and C stays silent": {[]scaler.Request{db, only(tagged("web", 4, together("db", "rack")), "C")}, fake.StaySilent, 1},
		"beside db, and C refuses":      {[]scaler.Request{db, only(tagged("web", 4, together("db", "rack")), "C")}, fake.Refuse, 0},
	} {
		w, d := newWorld(t), scaler.Demand{Waiting: c.waiting}
		for _, g := range []*fake.Group{w.a, w.c} {
			g.SetTemplate(provider.Template{Capacity: shape(4, 16, 0), Location: g.Name(), Labels: map[string]string{"rack": "7"}})
		}
		runs(&d, w.a, tagged("web", 1), tagged("filler", 3))
		runs(&d, w.c, tagged("filler", 4))
		w.use(w.a, w.c)
		w.c.SetStock(0)
		w.c.SetShortage(c.shortage, 0)
		w.waitFor(d)
		w.runUntil(4 * hour)
		assert.Equal(t, c.want, w.boughtByGroup()[0], name)
		assert.Greater(t, len(w.orderTimes(w.c)), 3, name)
	}
}

func TestAnOverdueMachineDoesNotMakeWayForAGroupThatRulesExclude(t *testing.T) {
	w, d := newWorld(t), scaler.Demand{Waiting: []scaler.Request{tagged("web", 8, together("db", ""))}}
	runs(&d, w.a, tagged("db", 4))
	w.a.SetStock(0)
	w.a.SetShortage(fake.StaySilent, 0)
	w.pool.Hedge, w.pool.Max = true, 3
	w.waitFor(d)
	w.runUntil(hour)
	assert.NotEmpty(t, w.said(scaler.Fail, scaler.ReasonOverdue))
	assert.Empty(t, w.said(scaler.Withdraw, scaler.ReasonMakeRoom))
}

func TestWorkThatWaitsOnAGroupThatFailedSlowlySaysSo(t *testing.T) {
	w, d := newWorld(t), scaler.Demand{Waiting: []scaler.Request{tagged("web", 8, spread("web", ""))}}
	runs(&d, w.a, tagged("web", 1), tagged("filler", 3))
	runs(&d, w.c, tagged("filler", 4))
	w.use(w.a, w.c)
	w.c.SetStock(0)
	w.c.SetShortage(fake.StaySilent, 0)
	w.waitFor(d)
	w.runUntil(2 * hour)
	assert.Empty(t, w.said(scaler.Unmet, scaler.ReasonUnsuitable))
	assert.Contains(t, w.first(scaler.Unmet, scaler.ReasonSuspect).Detail, "spread web over location makes it wait for C")
}

func TestHeadroomOpensNoDomainThatWouldStopWaitingWork(t *testing.T) {
	w, d := newWorld(t), scaler.Demand{Waiting: []scaler.Request{tagged("web", 3, together("web", ""), spread("web", ""))}}
	runs(&d, w.c, tagged("web", 1))
	w.pool.Headroom = scaler.Headroom{Resources: shape(1, 1, 0), Count: 2}
	w.waitFor(d)
	w.pass()
	assert.Equal(t, [3]int{0, 0, 1}, w.boughtByGroup())
}

func TestHeadroomWaitsWhileOnlyANewDomainHasRoomForIt(t *testing.T) {
	w, s := newWorld(t), &standing{Demand: scaler.Demand{Waiting: []scaler.Request{tagged("web", 3, together("web", ""), spread("web", ""))}}}
	id := runs(&s.Demand, w.c, tagged("web", 1))
	w.pool.Workload, w.pool.Groups[2].Max, w.pool.Headroom = s, new(1), scaler.Headroom{Resources: shape(1, 1, 0), Count: 2}
	w.runUntil(hour)
	assert.Equal(t, [3]int{}, w.boughtByGroup())
	assert.Contains(t, w.first(scaler.Unmet, scaler.ReasonWaitingWork).Detail, "a new domain")

	s.Waiting, s.Nodes[id] = nil, scaler.NodeStatus{Joined: true, Running: []scaler.Request{tagged("web", 4)}}
	w.pass()
	assert.Equal(t, [3]int{1, 0, 0}, w.boughtByGroup())
}

func TestRulesCountTheWorkOfAGroupThatCannotBeListed(t *testing.T) {
	for name, c := range map[string]struct {
		over      string
		elsewhere map[string]int
	}{
		"as the workload reports it":        {},
		"once, if a survey has it too":      {topology.Location, map[string]int{"B": 4}},
		"with no empty domain for its node": {topology.Node, map[string]int{"B-1": 4}},
	} {
		w, s, rule := newWorld(t), &standing{}, spread("web", c.over)
		runs(&s.Demand, w.a, tagged("web", 4))
		runs(&s.Demand, w.b, tagged("web", 4))
		w.use(w.a, w.b)
		w.pool.Workload = s
		w.pass()
		if c.elsewhere != nil {
			rule.Survey = &topology.Survey{Elsewhere: c.elsewhere}
		}
		w.b.Inject(fake.Fault{Op: fake.OpList})
		w.runUntil(minute)
		s.Waiting = []scaler.Request{tagged("web", 5, rule)}
		w.pass()
		if c.over == topology.Node { // an empty domain would allow one piece on each new node
			assert.Equal(t, [3]int{2, 0, 0}, w.boughtByGroup(), name)
			continue
		}
		assert.Equal(t, [3]int{1, 0, 0}, w.boughtByGroup(), name)
		assert.Equal(t, 4, w.first(scaler.Unmet, scaler.ReasonUnobserved).Requests, name)
	}
}

func TestANodeThatEndsWhileItsGroupCannotBeListedIsNoLongerADomain(t *testing.T) {
	for name, c := range map[string]struct {
		status scaler.NodeStatus
		bought int
	}{
		"the workload still has it": {scaler.NodeStatus{Joined: true}, 0},
		"it has dropped out":        {scaler.NodeStatus{}, 2},
	} {
		w, s := newWorld(t), &standing{}
		runs(&s.Demand, w.a, tagged("web", 4))
		empty := runs(&s.Demand, w.b)
		w.use(w.a, w.b)
		w.pool.Workload = s
		w.pass()
		w.b.Inject(fake.Fault{Op: fake.OpList})
		w.runUntil(minute)
		s.Nodes[empty], s.Waiting = c.status, []scaler.Request{tagged("web", 5, spread("web", topology.Location))}
		w.pass()
		assert.Equal(t, [3]int{c.bought, 0, 0}, w.boughtByGroup(), name)
	}
}

// Each new try for A's minimum plans a node, which must not take the work from the one that B is booting.
func TestTaggedWorkKeepsItsBootingNodeWhileAPreferredGroupIsTriedAgain(t *testing.T) {
	w := newWorld(t)
	w.a.SetStock(0)
	w.b.SetBootTime(10 * minute)
	w.pool.Groups[0].Min, w.pool.IdleTimeout = 1, scaler.Immediately
	d := scaler.Demand{Waiting: []scaler.Request{tagged("web", 4)}}
	runs(&d, w.b, tagged("filler", 4)) // it meets the pool's minimum
	w.waitFor(d)
	w.runUntil(9 * minute)
	assert.Greater(t, len(w.orderTimes(w.a)), 1)
	assert.Equal(t, [3]int{0, 1, 0}, w.boughtByGroup())
}

// The pool has one place beside the node of C, which shows how long a boot takes. The tagged work can run only
// in A, and gets that place. B could take the other work, so A's overdue machine makes way, but to no end.
func TestMachinesStopMakingWayOnceTheirOwnGroupHasGotTheRoomAgain(t *testing.T) {
	for name, c := range map[string]struct {
		stock int
		want  [3]int
	}{
		"A is only slow":   {1, [3]int{1, 0, 1}},
		"A never delivers": {0, [3]int{0, 1, 1}},
	} {
		w, s := newWorld(t), &standing{}
		w.pool.Workload, w.pool.Max, w.pool.Hedge, w.pool.Groups[2].Min = s, 2, true, 1
		w.a.SetShortage(fake.StaySilent, 0)
		w.a.SetStock(c.stock)
		w.a.SetBootTime(3 * minute)
		w.b.SetTemplate(provider.Template{Capacity: shape(4, 16, 0), Location: "C"})
		w.runUntil(minute)
		s.Nodes = map[string]scaler.NodeStatus{"C-1": {Joined: true, Running: []scaler.Request{tagged("db", 4)}}}
		s.Waiting = []scaler.Request{tagged("web", 1, apart("db", "")), only(scaler.Request{Resources: shape(1, 1, 0), Count: 1}, "C")}
		for w.now() < 30*minute && w.running() < 2 {
			w.pass()
		}
		assert.Equal(t, 2, w.running(), name)
		assert.Equal(t, c.want, w.sizes(), name)
		assert.Len(t, w.said(scaler.Withdraw, scaler.ReasonMakeRoom), 1, name)
	}
}

// The workload counts the closed node as an empty domain for as long as it is there, so the other takes no second piece.
func TestANodeThatCannotBeRemovedStaysADomain(t *testing.T) {
	w, s := newWorld(t), &standing{}
	runs(&s.Demand, w.a, tagged("web", 1))
	runs(&s.Demand, w.b)
	w.b.Inject(fake.Fault{Op: fake.OpRemove})
	w.pool.Workload = s
	w.runUntil(15 * minute)
	s.Waiting = []scaler.Request{tagged("web", 1, spread("web", topology.Node))}
	w.pass()
	assert.Equal(t, [3]int{1, 0, 0}, w.boughtByGroup())
}
