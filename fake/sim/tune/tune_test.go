package tune_test

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/fake/sim"
	"github.com/nodescale/nodescale/fake/sim/tune"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/scaler"
	"github.com/nodescale/nodescale/schedule"
)

const day = 24 * time.Hour

func slot() provider.Resources { return provider.Resources{provider.Slots: 1} }

func quick() tune.Options { return tune.Options{Limits: sim.Limits{WaitP95: new(30 * time.Second)}} }

// randomJobs arrive over two hours, from ten minutes in.
func randomJobs(seed uint64) (jobs []sim.Job) {
	random := rand.New(rand.NewPCG(seed, 0))
	for range 40 {
		jobs = append(jobs, sim.Job{Submit: time.Duration(600+random.IntN(7200)) * time.Second, Duration: time.Duration(60+random.IntN(600)) * time.Second})
	}
	return append(jobs, sim.Job{Submit: 135 * time.Minute, Duration: time.Minute})
}

// mornings has a burst at 09:30 on each day.
func mornings(days int) (jobs []sim.Job) {
	for d := range time.Duration(days) {
		jobs = append(jobs, sim.Job{Submit: d*day + 9*time.Hour + 30*time.Minute, Duration: 10 * time.Minute, Count: 3})
	}
	return jobs
}

func setup(pool scaler.Pool, interval time.Duration, jobs []sim.Job) tune.Setup {
	return func(context.Context) (*sim.Sim, scaler.Config, error) {
		s, p := sim.New(sim.Options{Seed: 1}), pool
		g := s.Cloud().Group("runners")
		g.SetTemplate(provider.Template{Capacity: slot(), Price: 1})
		g.SetBootTime(time.Minute)
		p.Name, p.Max, p.Workload, p.Groups = "ci", 30, s.Workload(jobs...), []scaler.Group{{Nodes: g}}
		return s, scaler.Config{Interval: interval, Pools: []scaler.Pool{p}}, nil
	}
}

func search(t *testing.T, setup tune.Setup, o tune.Options) tune.Report {
	t.Helper()
	report, err := tune.Search(t.Context(), setup, o)
	require.NoError(t, err)
	return report
}

func replay(t *testing.T, setup tune.Setup, settings ...tune.Settings) sim.Result {
	t.Helper()
	s, c, err := setup(t.Context())
	require.NoError(t, err)
	result, err := s.Run(t.Context(), tune.Apply(c, settings...))
	require.NoError(t, err)
	return result
}

func TestTheChoiceCostsNoMoreThanTheBestOfAGrid(t *testing.T) {
	world := setup(scaler.Pool{}, time.Minute, randomJobs(1))
	cheapest := math.Inf(1)
	for _, seconds := range []time.Duration{0, 30, 60, 120, 300, 600, 1200, 1800, 3600} {
		for _, count := range []int{0, 1, 2, 3, 5, 7} {
			s := tune.Settings{Pool: "ci", IdleTimeout: max(seconds*time.Second, scaler.Immediately)}
			if count > 0 {
				s.Headroom = scaler.Headroom{Resources: slot(), Count: count}
			}
			if r := replay(t, world, s); quick().Limits.Check(r) == nil {
				cheapest = min(cheapest, r.Cost)
			}
		}
	}
	report := search(t, world, quick())

	require.False(t, math.IsInf(cheapest, 1))
	require.NoError(t, quick().Limits.Check(report.Best.Result))
	assert.InDelta(t, cheapest, report.Grid.Result.Cost, 1e-9)
	assert.LessOrEqual(t, report.Best.Result.Cost, cheapest)
	assert.Equal(t, replay(t, world, report.Best.Settings...), report.Best.Result)
	assert.Equal(t, replay(t, world), report.Given.Result)
	assert.InDelta(t, report.Best.Result.Cost, report.Best.First.Cost+report.Best.Last.Cost, 1e-9)
	assert.Equal(t, report.Best.Result.Jobs, report.Best.First.Jobs+report.Best.Last.Jobs)
}

func TestTheReportIsTheSameOnAnyNumberOfCores(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	world := setup(scaler.Pool{}, time.Minute, randomJobs(2))
	alone := search(t, world, quick())
	runtime.GOMAXPROCS(8)
	assert.Equal(t, alone, search(t, world, quick()))
}

func TestTheCheckKnowsNothingOfTheLastThird(t *testing.T) {
	jobs := randomJobs(3)
	calm := search(t, setup(scaler.Pool{}, time.Minute, jobs), quick())
	rush := sim.Job{Submit: calm.Split + 10*time.Minute, Duration: 5 * time.Minute, Count: 15}
	surprised := search(t, setup(scaler.Pool{}, time.Minute, append(jobs, rush)), quick())

	assert.Equal(t, 90*time.Minute, calm.Split)
	assert.Equal(t, calm.Check.Settings, surprised.Check.Settings)
	assert.Equal(t, calm.Check.First, surprised.Check.First)
	assert.Greater(t, surprised.Check.Last.WaitP95, 30*time.Second)
	assert.NoError(t, quick().Limits.Check(surprised.Best.Result))
}

func TestADailyRushGetsARuleOfItsOwn(t *testing.T) {
	weekend := schedule.Rule{Name: "weekend", Cron: "0 0 * * SAT", Length: 2 * day, Zone: "Asia/Tokyo", NoShrink: true}
	earlier := schedule.Rule{Name: "tuned-01-02", Cron: "0 1 * * *", Length: time.Hour, Zone: "Asia/Tokyo", Min: new(9)}
	report := search(t, setup(scaler.Pool{Schedule: []schedule.Rule{weekend, earlier}}, time.Hour, mornings(3)), quick())

	require.NoError(t, quick().Limits.Check(report.Best.Result))
	rules := report.Best.Settings[0].Schedule
	require.Len(t, rules, 2)
	assert.Equal(t, weekend, rules[0])
	assert.Equal(t, []string{"tuned-18-19", "0 18 * * *", "Asia/Tokyo"}, []string{rules[1].Name, rules[1].Cron, rules[1].Zone})
	assert.Less(t, report.Best.Result.NodeHours, 3*3*2.0, "three machines for under two hours on each day")
}

func TestThePoolsOwnRulesKeepTheirEffect(t *testing.T) {
	night := schedule.Rule{Name: "night", Cron: "0 0 * * *", Length: 6 * time.Hour, Zone: "UTC", Headroom: new(0), Max: new(1)}
	report := search(t, setup(scaler.Pool{Schedule: []schedule.Rule{night}}, time.Hour, mornings(3)), quick())

	for _, trial := range report.Trials[1:] {
		s := trial.Settings[0]
		rules, err := schedule.New(s.Schedule...)
		require.NoError(t, err)
		bounds := rules.At(time.Date(2027, 1, 5, 3, 0, 0, 0, time.UTC), schedule.Bounds{Min: s.Min, Max: 30, Headroom: s.Headroom.Count})
		assert.Equal(t, 0, bounds.Headroom)
		assert.Equal(t, 1, bounds.Max)
		assert.Zero(t, s.Headroom.Share)
	}
}

func TestNoMinimumIsRaisedAtTheCostOfAnotherPoolsUnderTheSameTotal(t *testing.T) {
	rush := sim.Job{Submit: 10 * time.Minute, Duration: 10 * time.Minute, Count: 3}
	ci := setup(scaler.Pool{Totals: []string{"all"}}, 5*time.Minute, []sim.Job{rush})
	for name, c := range map[string]struct{ pool, group, rule int }{"the pool's": {pool: 4}, "a group's": {group: 4}, "a rule's": {rule: 4}} {
		report := search(t, func(ctx context.Context) (*sim.Sim, scaler.Config, error) {
			s, config, err := ci(ctx)
			dear := s.Cloud().Group("dear")
			dear.SetTemplate(provider.Template{Capacity: slot(), Price: 10})
			config.Totals = map[string]scaler.Total{"all": {Nodes: 6}}
			config.Pools = append(config.Pools, scaler.Pool{
				Name: "service", Min: c.pool, Max: 4, Totals: []string{"all"}, Workload: scaler.Want(0), Groups: []scaler.Group{{Nodes: dear, Min: c.group}},
				Schedule: []schedule.Rule{{Name: "night", Cron: "0 0 * * *", Length: 6 * time.Hour, Zone: "UTC", Min: new(max(c.pool, c.rule))}},
			})
			return s, config, err
		}, quick())
		for _, trial := range report.Trials[1:] {
			require.LessOrEqual(t, trial.Settings[0].Min, 2, "%s minimum of 4 leaves no more", name)
		}
	}
}

func TestLimitsThatCannotBeMetGiveTheCheapestOfTheNearest(t *testing.T) {
	// The first job arrives before any machine can be up.
	jobs := []sim.Job{{Duration: time.Minute}, {Submit: time.Hour, Duration: time.Minute, Count: 5}}
	o := tune.Options{Limits: sim.Limits{WaitWorst: new(10 * time.Second)}}
	report := search(t, setup(scaler.Pool{Min: 10}, time.Minute, jobs), o)

	require.ErrorIs(t, o.Limits.Check(report.Best.Result), sim.OverWaitWorst)
	assert.Equal(t, time.Minute+sim.DefaultJoinTime, report.Best.Result.WaitWorst)
	assert.Less(t, report.Best.Result.Cost, report.Given.Result.Cost/4)
}

func TestAnInterruptedSearchKeepsItsBest(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	world, o := setup(scaler.Pool{}, time.Minute, randomJobs(1)), quick()
	var shown []float64
	o.OnProgress = func(done float64, best tune.Trial) {
		if shown = append(shown, done); o.Limits.Check(best.Result) == nil {
			cancel()
		}
	}
	report, err := tune.Search(ctx, world, o)

	require.ErrorIs(t, err, context.Canceled)
	require.NoError(t, o.Limits.Check(report.Best.Result))
	assert.Equal(t, replay(t, world, report.Best.Settings...), report.Best.Result)
	assert.Nil(t, report.Check)
	assert.True(t, slices.IsSorted(shown))
}

func TestASearchThatCannotWorkSaysWhy(t *testing.T) {
	broken := func(context.Context) (*sim.Sim, scaler.Config, error) {
		return nil, scaler.Config{}, errors.New("no trace")
	}
	for want, c := range map[string]struct {
		setup   tune.Setup
		options tune.Options
	}{
		"nothing to tune":           {nil, quick()},
		"no limit on waiting":       {broken, tune.Options{}},
		"is negative":               {broken, tune.Options{Limits: sim.Limits{WaitWorst: new(-time.Second)}}},
		"set up a replay: no trace": {broken, quick()},
		"no jobs to tune for":       {setup(scaler.Pool{}, 0, nil), quick()},
		"Pools[0].Min":              {setup(scaler.Pool{Min: -1}, 0, mornings(1)), quick()},
	} {
		_, err := tune.Search(t.Context(), c.setup, c.options)
		assert.ErrorContains(t, err, want)
	}
}
