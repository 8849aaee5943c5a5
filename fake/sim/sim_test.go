package sim_test

import (
	"context"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/fake/sim"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/scaler"
	"github.com/nodescale/nodescale/schedule"
)

const (
	minute = time.Minute
	hour   = time.Hour
	day    = 24 * hour
	join   = sim.DefaultJoinTime
)

func run(t *testing.T, s *sim.Sim, pool scaler.Pool) sim.Result {
	t.Helper()
	pool.Name = "ci"
	result, err := s.Run(t.Context(), scaler.Config{Pools: []scaler.Pool{pool}, Interval: minute})
	require.NoError(t, err)
	return result
}

func only(g provider.NodeGroup) []scaler.Group { return []scaler.Group{{Nodes: g}} }

func TestABadWeekFinishesEveryJobAndRepeatsExactly(t *testing.T) {
	random := rand.New(rand.NewPCG(25, 0))
	var week []sim.Job
	for range 800 {
		week = append(week, sim.Job{Submit: time.Duration(random.Int64N(int64(7 * day))), Duration: time.Duration(1+random.IntN(40)) * minute})
	}
	rehearse := func(seed uint64, fallback bool) sim.Result {
		s := sim.New(sim.Options{Seed: seed})
		cheap, spare := s.Cloud().Group("cheap"), s.Cloud().Group("spare")
		cheap.SellOut(s.At(2*day), s.At(2*day+3*hour))
		cheap.SetFailedBoots(0.05)
		groups := []scaler.Group{{Nodes: cheap, Priority: 1}}
		if fallback {
			groups = append(groups, scaler.Group{Nodes: spare})
		}
		return run(t, s, scaler.Pool{Max: 20, Workload: s.Workload(week...), Groups: groups, IdleTimeout: 2 * minute})
	}

	alone, withFallback := rehearse(1, false), rehearse(1, true)
	assert.Greater(t, alone.WaitWorst, hour)
	assert.Less(t, withFallback.WaitWorst, 10*minute)
	for _, r := range []sim.Result{alone, withFallback} {
		assert.Equal(t, [3]int{800, 0, 0}, [3]int{r.Finished, r.Killed, r.Leaked})
		assert.Greater(t, r.NodeHours, 250.0, "the jobs alone take about 270")
		assert.Greater(t, r.APICalls, 7*24*60)
	}
	assert.Equal(t, withFallback, rehearse(1, true), "it repeats exactly")
	assert.NotEqual(t, withFallback, rehearse(2, true))
}

func TestTheFiguresOfARunThatCanBeWorkedOut(t *testing.T) {
	s := sim.New(sim.Options{})
	g := s.Cloud().Group("a")
	g.SetTemplate(provider.Template{Price: 2, BillingPeriod: hour})
	// One node boots for a minute, joins in 30 seconds, runs 20 jobs of 4 minutes in turn, and is
	// kept until five minutes before the end of its second hour.
	r := run(t, s, scaler.Pool{Max: 1, Workload: s.Workload(sim.Job{Duration: 4 * minute, Count: 20}), Groups: only(g)})

	life := 115*minute + time.Second
	assert.Equal(t, sim.Result{
		Jobs: 20, Finished: 20, WaitMean: 39*minute + join, WaitMedian: 37*minute + join, WaitP95: 73*minute + join, WaitWorst: 77*minute + join,
		Machines: 1, Peak: 1, NodeHours: life.Hours(), Cost: 4, APICalls: len(s.Cloud().Calls()), Elapsed: life,
	}, r)
}

func TestTheTimelineHasEachJobAndMachine(t *testing.T) {
	s := sim.New(sim.Options{})
	g := s.Cloud().Group("a")
	g.SetTemplate(provider.Template{Price: 2, BillingPeriod: hour})
	slot, gpu := provider.Resources{provider.Slots: 1}, provider.Resources{provider.GPU: 1}
	assert.Zero(t, s.Timeline())
	run(t, s, scaler.Pool{Max: 1, Groups: only(g), Workload: s.Workload(sim.Job{Submit: hour, Duration: 4 * minute, Count: 2}, sim.Job{Submit: 2 * hour, Resources: gpu})})

	assert.Equal(t, sim.Timeline{
		Jobs: []sim.JobSpan{
			{Pool: "ci", Resources: slot, Submit: hour, Wait: minute + join, End: 65*minute + join},
			{Pool: "ci", Resources: slot, Submit: hour, Wait: 5*minute + join, End: 69*minute + join},
			{Pool: "ci", Resources: gpu, Submit: 2 * hour, Wait: day + time.Second, End: 26*hour + time.Second},
		},
		Machines: []sim.MachineSpan{{Group: "a", Created: hour, Up: 61 * minute, Gone: 115*minute + time.Second, Cost: 2}},
	}, s.Timeline())
}

func TestKilledJobsAreCounted(t *testing.T) {
	s := sim.New(sim.Options{})
	r := run(t, s, scaler.Pool{
		Max: 5, Workload: s.Workload(sim.Job{Duration: 5 * hour, Count: 3}), Groups: only(s.Cloud().Group("a")), ForceAfter: minute,
		Schedule: []schedule.Rule{{Name: "curfew", Cron: "0 1 * * *", Length: hour, Zone: "UTC", Max: new(1)}},
	})
	assert.Equal(t, [2]int{1, 2}, [2]int{r.Finished, r.Killed})
	ended := map[time.Duration]int{}
	for _, job := range s.Timeline().Jobs {
		ended[job.End.Truncate(hour)]++
	}
	assert.Equal(t, map[time.Duration]int{hour: 2, 5 * hour: 1}, ended, "a killed job ends when it is killed")
}

// sticky says that it removed its machines, and does not.
type sticky struct{ provider.NodeGroup }

func (sticky) Remove(context.Context, ...string) error { return nil }

func TestLeaksAreCountedAndMinimumsAreNot(t *testing.T) {
	for _, leaks := range []int{0, 3} {
		s := sim.New(sim.Options{Duration: day})
		s.Cloud().AddForeign("hand-made")
		var g provider.NodeGroup = s.Cloud().Group("a")
		if leaks > 0 {
			g = sticky{g}
		}
		r := run(t, s, scaler.Pool{Min: 2, Max: 5, Workload: scaler.Want(3), Groups: only(g)})
		assert.Equal(t, leaks, r.Leaked)
		assert.Greater(t, r.NodeHours, 72.0)
	}
}

func TestNodesThatAFreezeKeptHaveNotLeaked(t *testing.T) {
	for name, pool := range map[string]scaler.Pool{"NoShrink": {NoShrink: true}, "Paused": {Paused: true}} {
		s := sim.New(sim.Options{Duration: hour})
		g := s.Cloud().Group("a")
		g.Add(2)
		pool.Max, pool.Workload, pool.Groups = 5, scaler.Want(0), only(g)
		r := run(t, s, pool)
		assert.Zero(t, r.Leaked, name)
		assert.InDelta(t, 2, r.NodeHours, 0.5, "%s keeps both for the hour, and no longer", name)
		assert.GreaterOrEqual(t, r.NodeHours, 2.0, name)
	}
}

// deaf is a drainer that no workload confirms.
type deaf struct{}

func (deaf) Close(context.Context, scaler.Node) error  { return nil }
func (deaf) Drain(context.Context, scaler.Node) error  { return nil }
func (deaf) Reopen(context.Context, scaler.Node) error { return nil }

func TestAWorkloadOfOnesOwnIsLiftedWithItsDrainer(t *testing.T) {
	s := &sim.Sim{}
	idle := scaler.Queue(1, func(context.Context) (scaler.Jobs, error) { return scaler.Jobs{}, nil })
	result := run(t, s, scaler.Pool{Min: 2, Max: 2, Workload: idle, Drainer: deaf{}, Groups: only(s.Cloud().Group("a"))})
	assert.Equal(t, 2, result.Machines)
	assert.Zero(t, result.Leaked)
}

func TestARehearsalLeavesProductionsStoreAndDrainerAlone(t *testing.T) {
	s := &sim.Sim{}
	pool := scaler.Pool{Name: "ci", Max: 2, Workload: s.Workload(sim.Job{Duration: hour}), Groups: only(s.Cloud().Group("a"))}
	pool.Drainer = struct{ scaler.Drainer }{} // any call panics
	result, err := s.Run(t.Context(), scaler.Config{Pools: []scaler.Pool{pool}, Store: struct{ scaler.Store }{}})
	require.NoError(t, err)
	assert.Equal(t, 1, result.Finished)
	assert.Zero(t, result.Leaked)
}

// A registry is a workload that deletes the registrations of nodes that are gone.
type registry struct {
	scaler.Workload
	t *testing.T
}

func (r registry) OnGone(_ context.Context, n scaler.Node) error {
	r.t.Errorf("a rehearsal deleted the registration of %s", n.Name)
	return nil
}

func TestARehearsalDoesNotTellAWorkloadOfNodesThatAreGone(t *testing.T) {
	s := sim.New(sim.Options{Duration: hour})
	g := s.Cloud().Group("a")
	g.Add(2)
	r := run(t, s, scaler.Pool{Max: 2, Workload: registry{scaler.Want(0), t}, Groups: only(g)})
	assert.Less(t, r.NodeHours, 1.0, "they went while the workload was in use")
}

func TestPreemptedJobsStartAgainAndDudsAreReplaced(t *testing.T) {
	s := sim.New(sim.Options{Seed: 3})
	g := s.AddCloud(fake.WithDuplicateNames()).Group("spot")
	g.SetPreemption(2 * hour)
	g.SetDuds(0.2)
	r := run(t, s, scaler.Pool{Max: 20, Workload: s.Workload(sim.Job{Duration: hour, Count: 30}), Groups: only(g)})
	assert.Equal(t, [3]int{30, 0, 0}, [3]int{r.Finished, r.Killed, r.Leaked})
	assert.Positive(t, r.Interrupted)
}

func TestAJobThatFitsNowhereEndsTheRunAndCountsAsWaiting(t *testing.T) {
	s := sim.New(sim.Options{})
	jobs := s.Workload(sim.Job{Resources: provider.Resources{provider.GPU: 1}}, sim.Job{Labels: map[string]string{"os": "plan9"}}, sim.Job{})
	r := run(t, s, scaler.Pool{Max: 5, Workload: jobs, Groups: only(s.Cloud().Group("a"))})
	assert.Equal(t, [2]int{3, 1}, [2]int{r.Jobs, r.Finished})
	assert.GreaterOrEqual(t, r.WaitWorst, day)
}

func TestWrongWiringIsRefused(t *testing.T) {
	for want, wire := range map[string]func(s *sim.Sim, p *scaler.Pool){
		"not on this simulation's clock": func(_ *sim.Sim, p *scaler.Pool) { p.Groups = only(fake.NewCloud().Group("b")) },
		"give each to exactly one":       func(s *sim.Sim, _ *scaler.Pool) { s.Workload(sim.Job{}) },
		"between 0 and 400 days":         func(s *sim.Sim, p *scaler.Pool) { p.Workload = s.Workload(sim.Job{Submit: -1}) },
		"from 0 to 1000000 jobs":         func(s *sim.Sim, p *scaler.Pool) { p.Workload = s.Workload(sim.Job{Count: 1e9}) },
		"Pools[0].Max":                   func(_ *sim.Sim, p *scaler.Pool) { p.Max = 0 },
		"runs once":                      func(s *sim.Sim, p *scaler.Pool) { run(t, s, *p) },
	} {
		s := sim.New(sim.Options{})
		pool := scaler.Pool{Name: "ci", Max: 1, Workload: scaler.Want(0), Groups: only(s.Cloud().Group("a"))}
		wire(s, &pool)
		_, err := s.Run(t.Context(), scaler.Config{Pools: []scaler.Pool{pool}})
		require.ErrorContains(t, err, want)
	}
}

func TestJobsThatNeedSlotsAreRefusedWhereNodesHaveNone(t *testing.T) {
	s := sim.New(sim.Options{})
	g := s.Cloud().Group("a")
	g.SetTemplate(provider.Template{Capacity: provider.Resources{provider.CPU: provider.Core}})
	_, err := s.Run(t.Context(), scaler.Config{Pools: []scaler.Pool{{Name: "ci", Max: 1, Workload: s.Workload(sim.Job{}), Groups: []scaler.Group{{Nodes: g}}}}})
	require.ErrorContains(t, err, "give the nodes slots")
}
