package scaler_test

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/expander"
	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/scaler"
	"github.com/nodescale/nodescale/scaler/topology"
)

// In these stories each group has a location of its own, and a node holds 4 pieces of one core.

func tagged(tag string, count int, rules ...topology.Rule) scaler.Request {
	return scaler.Request{Name: tag, Resources: shape(1, 1, 0), Count: count, Tags: []string{tag}, Rules: rules}
}

func spread(tag, over string) topology.Rule {
	return topology.Rule{Kind: topology.Spread, Tag: tag, Over: over}
}

func apart(tag, over string) topology.Rule {
	return topology.Rule{Kind: topology.Apart, Tag: tag, Over: over}
}

func together(tag, over string) topology.Rule {
	return topology.Rule{Kind: topology.Together, Tag: tag, Over: over}
}

func only(r scaler.Request, avoided ...string) scaler.Request {
	r.AvoidGroups = avoided
	return r
}

// runs gives a group a node that runs the work, and returns the node's ID.
func runs(d *scaler.Demand, g *fake.Group, work ...scaler.Request) string {
	id := g.Add(1)[0]
	if d.Nodes == nil {
		d.Nodes = map[string]scaler.NodeStatus{}
	}
	d.Nodes[id] = scaler.NodeStatus{Joined: true, Running: work}
	return id
}

// fullNodes makes a domain of each group's location.
func fullNodes(w *world, d *scaler.Demand) {
	for _, g := range []*fake.Group{w.a, w.b, w.c} {
		runs(d, g, tagged("filler", 4))
	}
}

func (w *world) boughtByGroup() (nodes [3]int) {
	for _, call := range w.cloud.Calls(fake.OpGrow) {
		nodes[call.Group[0]-'A'] += call.Created
	}
	return nodes
}

func TestWhatRulesBuy(t *testing.T) {
	const location, node = topology.Location, topology.Node
	web := spread("web", location)
	wide, loose, surveyed := web, web, web
	wide.MinDomains, loose.MaxSkew = 3, 4
	surveyed.Survey = &topology.Survey{Groups: map[string]string{"B": "A", "C": ""}, Elsewhere: map[string]int{"far": 7}}
	for name, c := range map[string]struct {
		stage   func(*world, *scaler.Demand)
		waiting []scaler.Request
		want    [3]int
		unmet   scaler.Reason
	}{
		"a spread fills each domain":        {fullNodes, []scaler.Request{tagged("web", 48, web)}, [3]int{4, 4, 4}, ""},
		"a location with no node is none":   {nil, []scaler.Request{tagged("web", 48, web)}, [3]int{12, 0, 0}, ""},
		"unless more domains are wanted":    {nil, []scaler.Request{tagged("web", 36, wide)}, [3]int{3, 3, 3}, ""},
		"a skew favours the preferred":      {fullNodes, []scaler.Request{tagged("web", 8, loose)}, [3]int{1, 1, 0}, ""},
		"a survey redraws and adds domains": {nil, []scaler.Request{tagged("web", 48, surveyed)}, [3]int{2, 0, 0}, scaler.ReasonUnsuitable},
		"running work counts": {
			func(w *world, d *scaler.Demand) { fullNodes(w, d); runs(d, w.a, tagged("web", 4, web)) },
			[]scaler.Request{tagged("web", 8, web)}, [3]int{0, 1, 1}, "",
		},
		"other work makes a domain": {
			nil, []scaler.Request{tagged("web", 16, web), {Resources: shape(4, 1, 0), Count: 1, AvoidGroups: []string{"A", "B"}}}, [3]int{2, 0, 3}, "",
		},
		"a sold-out domain holds the others back": {
			func(w *world, d *scaler.Demand) { fullNodes(w, d); w.c.SetStock(0) },
			[]scaler.Request{tagged("web", 48, web)}, [3]int{1, 1, 0}, scaler.ReasonBackoff,
		},
		"a sold-out location with no node does not": {
			func(w *world, _ *scaler.Demand) { w.a.SetStock(0) }, []scaler.Request{tagged("web", 48, web)}, [3]int{0, 12, 0}, "",
		},
		"a maximum is shared evenly": {
			func(w *world, d *scaler.Demand) { fullNodes(w, d); w.pool.Max = 9 },
			[]scaler.Request{tagged("web", 48, web)}, [3]int{2, 2, 2}, scaler.ReasonMaximum,
		},
		"over nodes":                {nil, []scaler.Request{tagged("web", 12, spread("web", node))}, [3]int{3, 0, 0}, ""},
		"over nodes, beside a full": {fullNodes, []scaler.Request{tagged("web", 12, spread("web", node))}, [3]int{12, 0, 0}, ""},
		"one to a location":         {nil, []scaler.Request{tagged("db", 5, apart("db", location))}, [3]int{1, 1, 1}, scaler.ReasonUnsuitable},
		"one to a node, and other work in the gaps": {
			nil, []scaler.Request{tagged("db", 3, apart("db", node)), {Resources: shape(1, 1, 0), Count: 9}}, [3]int{3, 0, 0}, "",
		},
		"beside what runs": {
			func(w *world, d *scaler.Demand) { runs(d, w.c, tagged("db", 4)) },
			[]scaler.Request{tagged("web", 8, together("db", location))}, [3]int{0, 0, 2}, "",
		},
		"beside what waits": {
			nil, []scaler.Request{only(tagged("web", 7, together("db", location)), "A"), only(tagged("db", 1), "B")}, [3]int{1, 0, 0}, scaler.ReasonUnsuitable,
		},
		"beside what is absent": {nil, []scaler.Request{tagged("web", 8, together("db", location))}, [3]int{}, scaler.ReasonUnsuitable},
		"beside its like": {
			func(w *world, _ *scaler.Demand) { w.pool.Groups[0].Max = new(2) },
			[]scaler.Request{tagged("mpi", 12, together("mpi", location))}, [3]int{2, 0, 0}, scaler.ReasonGroupMaximum,
		},
		"over a label that one group lacks": {
			func(w *world, _ *scaler.Demand) {
				w.b.SetTemplate(provider.Template{Capacity: shape(4, 16, 0), Labels: map[string]string{"rack": "7"}})
			},
			[]scaler.Request{tagged("web", 8, spread("web", "rack"))}, [3]int{0, 2, 0}, "",
		},
		"the expander sees how little a node will hold": {
			func(w *world, _ *scaler.Demand) {
				w.pool.Expander = expander.LeastWaste()
				w.b.SetTemplate(provider.Template{Capacity: shape(1, 4, 0)})
			},
			[]scaler.Request{tagged("db", 4, apart("db", node))}, [3]int{0, 4, 0}, "",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, d := newWorld(t), scaler.Demand{Waiting: c.waiting}
			if c.stage != nil {
				c.stage(w, &d)
			}
			w.waitFor(d)
			w.pass()
			assert.Equal(t, c.want, w.boughtByGroup())
			w.runUntil(9 * minute) // past a backoff
			assert.Equal(t, c.want, w.boughtByGroup(), "later")
			var reason scaler.Reason
			for _, d := range w.report.Of(scaler.Unmet) {
				reason = d.Reason
			}
			assert.Equal(t, c.unmet, reason, w.report.Decisions)
		})
	}
}

func TestASpreadAsksEachDomainForOneNodeFirst(t *testing.T) {
	w, d := newWorld(t), scaler.Demand{Waiting: []scaler.Request{tagged("web", 48, spread("web", ""))}}
	fullNodes(w, &d)
	w.waitFor(d)
	w.pass()
	for _, g := range []*fake.Group{w.a, w.b, w.c} {
		assert.Equal(t, []int{1, 3}, w.orderSizes(g))
	}
}

func TestWorkThatARuleKeepsOutSaysWhich(t *testing.T) {
	w, d := newWorld(t), scaler.Demand{Waiting: []scaler.Request{tagged("web", 6, spread("web", "")), tagged("app", 1, together("db", "zone"))}}
	fullNodes(w, &d)
	w.c.SetStock(0)
	w.waitFor(d)
	w.pass()
	assert.Contains(t, w.first(scaler.Unmet, scaler.ReasonBackoff).Detail, "which has to spread web over location: capacity in C")
	assert.Equal(t, "its rule to share a zone with db lets it run on no new node of any group", w.first(scaler.Unmet, scaler.ReasonUnsuitable).Cause)
}

func TestAGroupThatARuleHoldsBackSaysWhich(t *testing.T) {
	w, d := newWorld(t), scaler.Demand{Waiting: []scaler.Request{tagged("web", 1, spread("web", ""))}}
	fullNodes(w, &d)
	runs(&d, w.a, tagged("web", 4))
	w.waitFor(d)
	w.pass()
	skip := w.first(scaler.Skip, scaler.ReasonUnsuitable)
	assert.Equal(t, "A", skip.Group)
	assert.Equal(t, "the work's rule to spread web over location keeps it off a new node of this group", skip.Detail)
}

func TestRulesCountWhatOtherPoolsPlan(t *testing.T) {
	wide := spread("web", "")
	wide.MinDomains = 3
	for name, c := range map[string]struct {
		work      scaler.Request
		locations string
		want      [3]int
	}{
		"a pool for each location":  {tagged("web", 24, wide), "xyz", [3]int{2, 2, 2}},
		"two pools in one location": {tagged("db", 3, apart("db", "")), "xxz", [3]int{1, 0, 1}},
	} {
		w := newWorld(t)
		c.work.ID = "shared"
		w.waitFor(scaler.Demand{Waiting: []scaler.Request{c.work}})
		workload := w.pool.Workload
		w.config.Pools = nil
		for i, g := range []*fake.Group{w.a, w.b, w.c} {
			g.SetTemplate(provider.Template{Capacity: shape(4, 16, 0), Location: c.locations[i : i+1]})
			w.config.Pools = append(w.config.Pools, scaler.Pool{Name: g.Name(), Max: 20, Workload: workload, Groups: []scaler.Group{{Nodes: g}}})
		}
		w.runUntil(5 * minute)
		assert.Equal(t, c.want, w.boughtByGroup(), name)
	}
}

func TestASpareNodeMakesRoomForWorkThatARuleSendsElsewhere(t *testing.T) {
	w, d := newWorld(t), scaler.Demand{Waiting: []scaler.Request{tagged("web", 1, together("db", ""))}}
	runs(&d, w.a)
	runs(&d, w.c, tagged("db", 4))
	w.pool.Max = 2
	w.waitFor(d)
	w.runUntil(minute)
	assert.Equal(t, [3]int{0, 0, 2}, w.sizes())
}

// standing is a fixed demand with a drainer that only takes note.
type standing struct {
	scaler.Demand
	closed []string
}

func (s *standing) Observe(context.Context, scaler.Fleet) (scaler.Demand, error) {
	return s.Demand, nil
}
func (s *standing) Drain(context.Context, scaler.Node) error  { return nil }
func (s *standing) Reopen(context.Context, scaler.Node) error { return nil }

func (s *standing) Close(_ context.Context, n scaler.Node) error {
	status := s.Nodes[n.ID]
	status.Closed = true
	s.Nodes[n.ID], s.closed = status, append(s.closed, n.ID)
	return nil
}

// The last node of C is underused, and has one piece. Each group has another with two, and a gap if it is named.
func TestWorkIsConsolidatedOnlyWhereItsRulesHold(t *testing.T) {
	for name, c := range map[string]struct {
		rule  topology.Rule
		gaps  string
		piece int // how many of the work C's other node has
		moves bool
	}{
		"within its location":            {spread("web", ""), "C", 1, true},
		"not to a fuller one":            {spread("web", ""), "AB", 1, false},
		"to one that is no fuller":       {spread("web", ""), "AB", 2, true},
		"not while its node is a domain": {spread("web", topology.Node), "ABC", 1, false},
		"where only it was in the way":   {apart("web", ""), "ABC", 0, true},
		"not beside its like":            {apart("web", ""), "ABC", 1, false},
	} {
		w, s := newWorld(t), &standing{}
		for _, g := range []*fake.Group{w.a, w.b, w.c} {
			own, size := 2, 4
			if g == w.c {
				own = c.piece
			}
			for _, name := range c.gaps {
				if string(name) == g.Name() {
					size = 3
				}
			}
			work := []scaler.Request{tagged("filler", size-own), tagged("web", own, c.rule)}
			runs(&s.Demand, g, work[:1+min(own, 1)]...)
		}
		last := runs(&s.Demand, w.c)
		s.Nodes[last] = scaler.NodeStatus{Joined: true, Underused: true, Running: []scaler.Request{tagged("web", 1, c.rule)}}
		w.pool.Workload = s
		w.runUntil(11 * minute)
		if assert.Equal(t, c.moves, len(s.closed) > 0, name); !c.moves {
			assert.Contains(t, w.first(scaler.Keep, scaler.ReasonBusy).Detail, "no room to spare", name)
		}
		assert.Equal(t, [3]int{}, w.boughtByGroup(), name)
	}
}

func TestAReplacementIsBoughtWhereTheRulesLetTheWorkGo(t *testing.T) {
	for over, want := range map[string][3]int{topology.Location: {0, 0, 1}, topology.Node: {1, 0, 0}} {
		w, s := newWorld(t), &standing{}
		var last string
		for _, g := range []*fake.Group{w.a, w.b, w.c} {
			last = runs(&s.Demand, g, tagged("web", 4, spread("web", over)))
		}
		runs(&s.Demand, w.c, tagged("web", 4, spread("web", over)))
		runs(&s.Demand, w.a, tagged("web", 4, spread("web", over)))
		runs(&s.Demand, w.b, tagged("web", 4, spread("web", over)))
		status := s.Nodes[last]
		status.InterruptAt = w.at(hour)
		s.Nodes[last], w.pool.Workload = status, s
		w.runUntil(5 * minute)
		assert.Equal(t, want, w.boughtByGroup(), over)
	}
}

func TestWorkThatSharesANodeGetsAReplacementThatHoldsItAll(t *testing.T) {
	w, s := newWorld(t), &standing{}
	w.a.SetTemplate(provider.Template{Capacity: shape(1, 16, 0)})
	runs(&s.Demand, w.c, tagged("web", 2, together("web", topology.Node)))
	w.pool.Workload, w.pool.Groups[2].Max = s, new(0)
	w.pass()
	assert.Equal(t, [3]int{0, 1, 0}, w.boughtByGroup(), "A is preferred, and holds only one piece")
}

// The first piece may start anywhere only while no other has the tag.
func TestARuleCountsWhatAPoolWithoutThatRulePlans(t *testing.T) {
	w, rule := newWorld(t), together("web", topology.Node)
	rule.Survey = &topology.Survey{}
	pool := func(g *fake.Group, work scaler.Request) scaler.Pool {
		workload := &standing{Demand: scaler.Demand{Waiting: []scaler.Request{work}}}
		return scaler.Pool{Name: g.Name(), Max: 9, Workload: workload, Groups: []scaler.Group{{Nodes: g}}}
	}
	w.config.Pools = []scaler.Pool{pool(w.a, tagged("web", 1)), pool(w.b, tagged("web", 1, rule))}
	w.pass()
	assert.Equal(t, [3]int{1, 0, 0}, w.boughtByGroup())
}

// With too few domains, the spread allows one piece in each. The other pool's piece may never start.
func TestARetiredNodeWaitsWhileOnlyPlannedWorkKeepsItsOwnFromMoving(t *testing.T) {
	w, s, rule := newWorld(t), &standing{}, spread("web", "")
	rule.MinDomains, rule.Survey = 2, &topology.Survey{}
	for _, g := range []*fake.Group{w.a, w.b, w.c} {
		g.SetTemplate(provider.Template{Capacity: shape(4, 16, 0), Location: "x"})
	}
	runs(&s.Demand, w.a, tagged("web", 1, rule))
	other := &standing{Demand: scaler.Demand{Waiting: []scaler.Request{tagged("web", 1)}}}
	w.config.Pools = []scaler.Pool{
		{Name: "retiring", Max: 9, Workload: s, Groups: []scaler.Group{{Nodes: w.a, Max: new(0)}, {Nodes: w.b}}},
		{Name: "other", Max: 9, Workload: other, Groups: []scaler.Group{{Nodes: w.c}}},
	}
	w.runUntil(30 * second)
	assert.Equal(t, [3]int{0, 0, 1}, w.boughtByGroup())
	assert.Empty(t, w.said(scaler.Drain, scaler.ReasonGroupMaximum))
	assert.Equal(t, "A", w.first(scaler.Keep, scaler.ReasonReplacing).Group)
}

func TestARuleThatMakesNoSenseIsRefused(t *testing.T) {
	for want, r := range map[string]scaler.Request{
		"has no tag":        tagged("web", 1, topology.Rule{}),
		"kind 7 is unknown": tagged("web", 1, topology.Rule{Kind: 7, Tag: "web"}),
		"MaxSkew of -1":     tagged("web", 1, topology.Rule{Tag: "web", MaxSkew: -1}),
		"only to spread":    tagged("web", 1, topology.Rule{Kind: topology.Apart, Tag: "web", MinDomains: 2}),
		"at most 100000":    tagged("web", 100_001),
		"empty or repeated": {Resources: shape(1, 1, 0), Count: 1, Tags: []string{"web", "web"}},
	} {
		w := newWorld(t)
		w.waitFor(scaler.Demand{Waiting: []scaler.Request{r}})
		w.pass()
		require.ErrorContains(t, w.err, want)
		assert.Empty(t, w.cloud.History())
	}
}

// randomRules is up to 8 kinds of work, of which most have a rule about their own tag or an earlier one.
func randomRules(random *rand.Rand) (waiting []scaler.Request) {
	for i := range 1 + random.IntN(8) {
		tag := fmt.Sprint("app", i)
		r := tagged(tag, 1+random.IntN(20))
		r.Resources = provider.Resources{provider.CPU: 250 << random.IntN(4), provider.Memory: provider.GiB << random.IntN(3)}
		over, other := []string{topology.Location, topology.Node}[random.IntN(2)], fmt.Sprint("app", random.IntN(i+1))
		switch random.IntN(6) {
		case 0, 1:
			r.Rules = []topology.Rule{{Tag: tag, Over: over, MaxSkew: 1 + random.IntN(2), MinDomains: 3 * random.IntN(2)}}
		case 2:
			r.Rules = []topology.Rule{apart(tag, over)}
		case 3:
			r.Rules = []topology.Rule{together(other, topology.Location)}
		case 4:
			r.Tags = nil
		}
		if random.IntN(4) == 0 {
			r.AvoidGroups = []string{"A", "B"}[:1+random.IntN(2)]
		}
		waiting = append(waiting, r)
	}
	return waiting
}

func TestWorkWithRulesIsNotBoughtForTwice(t *testing.T) {
	var all, unused int
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 17))
		w, d := newWorld(t), scaler.Demand{Waiting: randomRules(random)}
		if random.IntN(2) == 0 {
			fullNodes(w, &d)
		}
		if random.IntN(2) == 0 {
			w.pool.Expander = expander.Balance()
		}
		w.waitFor(d)
		w.pass()
		bought := len(w.cloud.History())
		w.runUntil(50 * second)
		require.Len(t, w.cloud.History(), bought, "seed %d", seed)
		all += bought
		for _, d := range w.report.Of(scaler.Keep) {
			unused += d.Count
		}
	}
	t.Logf("%d of %d nodes have no work planned", unused, all)
	assert.Less(t, unused, all/200)
}

// BenchmarkPlanSpread times the planner alone on 10,000 pods in 100 apps, half of which are spread over three locations.
// If those have no nodes yet, it plans twice.
func BenchmarkPlanSpread(b *testing.B) {
	capacity := provider.Resources{provider.CPU: 16 * provider.Core, provider.Memory: 64 * provider.GiB, provider.Slots: 110}
	for name, domains := range map[string]map[string]int{"domains=3": {"A": 0, "B": 0, "C": 0}, "domains=0": nil} {
		var waiting []scaler.Request
		for i := range 100 {
			r := scaler.Request{Count: 100, Resources: provider.Resources{
				provider.CPU: []int64{100, 250, 500, 1000, 2000}[i%5], provider.Memory: []int64{256, 1024, 2048, 8192}[i/5%4] * provider.MiB, provider.Slots: 1,
			}}
			if tag := fmt.Sprint("app", i); i%2 == 0 {
				r.Tags, r.Rules = []string{tag}, []topology.Rule{{Tag: tag, MinDomains: 3, Survey: &topology.Survey{Elsewhere: domains}}}
			}
			waiting = append(waiting, r)
		}
		b.Run(name, func(b *testing.B) {
			plan := scaler.PlannerFor(b, capacity, waiting, "B", "C")
			b.ReportAllocs()
			for b.Loop() {
				plan()
			}
		})
	}
}

// BenchmarkPassWithRules times a pass over 3,000 underused nodes. Each runs 10 of 300 apps, which are spread
// over locations and nodes, or keep off each other's nodes. As many nodes as one plan may try are tried.
func BenchmarkPassWithRules(b *testing.B) {
	clock, s := fake.NewClock(time.Date(2027, 1, 4, 12, 0, 0, 0, time.UTC)), &standing{}
	cloud, pool := fake.NewCloud(fake.WithClock(clock)), scaler.Pool{Name: "workers", Max: 5000, Workload: s}
	for _, name := range []string{"A", "B", "C"} {
		g := cloud.Group(name)
		g.SetTemplate(provider.Template{Capacity: shape(32, 128, 0)})
		pool.Groups = append(pool.Groups, scaler.Group{Nodes: g})
		for i := range 1000 {
			var work []scaler.Request
			for j := range 10 {
				tag := fmt.Sprint("app", (10*i+j)%300)
				work = append(work, tagged(tag, 1, spread(tag, ""), []topology.Rule{apart(tag, topology.Node), spread(tag, topology.Node)}[j%2]))
			}
			id := runs(&s.Demand, g)
			s.Nodes[id] = scaler.NodeStatus{Joined: true, Underused: true, Running: work}
		}
	}
	autoscaler, err := scaler.New(scaler.Config{Pools: []scaler.Pool{pool}, Now: clock.Now, Logger: slog.New(slog.DiscardHandler)})
	require.NoError(b, err)
	b.ReportAllocs()
	for b.Loop() {
		report, err := autoscaler.Reconcile(b.Context())
		require.NoError(b, err)
		require.NotEmpty(b, report.Of(scaler.Keep))
	}
}
