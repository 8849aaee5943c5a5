package sim_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/fake/sim"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/ratelimit"
	"github.com/nodescale/nodescale/scaler"
	"github.com/nodescale/nodescale/schedule"
)

var worlds = flag.Uint64("worlds", 100, "how many random simulations to run both with and without shortcuts") //nolint:gochecknoglobals // flags are set before tests run

// A simulation takes no shortcut with a group that it did not make, so the wrapped run is the production loop in full.
func TestShortcutsChangeNoReportCallOrResult(t *testing.T) {
	passes, skipped := 0, 0
	for seed := range *worlds {
		synctest.Test(t, func(t *testing.T) {
			quick := runRandomWorld(t, seed, func(g *fake.Group) provider.NodeGroup { return g })
			full := runRandomWorld(t, seed, func(g *fake.Group) provider.NodeGroup { return struct{ *fake.Group }{g} })
			for i := range min(len(full.reports), len(quick.reports)) {
				require.Equal(t, full.reports[i], quick.reports[i], "seed %d, pass %d", seed, i)
			}
			require.Equal(t, full.result, quick.result, "seed %d", seed)
			require.Equal(t, full.timeline, quick.timeline, "seed %d", seed)
			require.Equal(t, full.calls, quick.calls, "seed %d", seed)
			require.Zero(t, full.skipped)
			passes, skipped = passes+len(quick.reports), skipped+quick.skipped
		})
	}
	t.Logf("%d of %d passes were skipped", skipped, passes)
	assert.Greater(t, skipped, passes/10)
}

type transcript struct {
	reports  []scaler.Report
	result   sim.Result
	timeline sim.Timeline
	calls    map[string][]fake.Call // by group, as the calls of two groups may come in either order
	skipped  int
}

// dice draws a world in which few things happen, so that there are quiet stretches between them.
type dice struct{ *rand.Rand }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func (d dice) upTo(most time.Duration) time.Duration {
	return time.Second + time.Duration(d.Int64N(int64(most))).Truncate(time.Second)
}

// rarely returns the value in one world of eight, and otherwise the default.
func rarely[T any](d dice, value T) (zero T) {
	if d.oneIn(8) {
		return value
	}
	return zero
}

const worldLasts = 5 * hour

func runRandomWorld(t *testing.T, seed uint64, wrap func(*fake.Group) provider.NodeGroup) (got transcript) {
	t.Helper()
	d := dice{rand.New(rand.NewPCG(seed, 7))}
	s := sim.New(sim.Options{Seed: seed, Duration: worldLasts, SingleUse: d.oneIn(8), Placement: sim.Placement(d.IntN(2))})
	c := scaler.Config{
		Interval: 20*time.Second + d.upTo(40*time.Second),
		Pacing:   map[string]ratelimit.Batch{"api": {Size: 2, Delay: d.upTo(5 * minute)}},
	}
	var groups []*fake.Group
	var clouds []*fake.Cloud
	for i := range 1 + d.IntN(2) {
		p := d.pool(t, s, fmt.Sprint("pool", i))
		cloud := d.cloud(s)
		for j := range 1 + d.IntN(3) {
			g := d.group(s, cloud, fmt.Sprint(p.Name, "-", j))
			groups = append(groups, g)
			p.Groups = append(p.Groups, scaler.Group{Nodes: wrap(g), Priority: d.IntN(2), Min: rarely(d, 1), UseAfter: rarely(d, d.upTo(10*minute))})
		}
		if p.Totals != nil {
			c.Totals = map[string]scaler.Total{"all": {Nodes: 5}}
		}
		c.Pools, clouds = append(c.Pools, p), append(clouds, cloud)
	}
	meddleAt, meddled := s.At(d.upTo(worldLasts)), d.oneIn(2)
	c.OnReport = func(r scaler.Report) {
		if n := len(got.reports); n > 0 && &got.reports[n-1].Pools[0] == &r.Pools[0] {
			got.skipped++
		}
		if got.reports = append(got.reports, r); !meddled && r.Time.After(meddleAt) {
			meddled = true
			d.meddle(clouds[0], groups[0])
		}
	}
	var err error
	got.result, err = s.Run(t.Context(), c)
	require.NoError(t, err, "seed %d", seed)
	got.timeline, got.calls = s.Timeline(), map[string][]fake.Call{}
	for _, cloud := range clouds {
		for _, call := range cloud.Calls() {
			got.calls[call.Group] = append(got.calls[call.Group], call)
		}
	}
	return got
}

func (d dice) pool(t *testing.T, s *sim.Sim, name string) scaler.Pool {
	t.Helper()
	var jobs []sim.Job
	for range 2 + d.IntN(12) {
		jobs = append(jobs, sim.Job{Submit: d.upTo(worldLasts), Duration: d.upTo(hour), Count: 1 + d.IntN(4)})
	}
	window, err := schedule.NewWindow(fmt.Sprint(d.IntN(60), " * * * *"), 20*minute, "UTC")
	require.NoError(t, err)
	p := scaler.Pool{
		Name: name, Min: d.IntN(3), Max: 4 + d.IntN(6), IdleTimeout: d.upTo(40 * minute), Hedge: d.oneIn(4), MoveBack: rarely(d, 1),
		MaxAge: rarely(d, hour+d.upTo(hour)), Probation: rarely(d, d.upTo(hour)), Pacing: rarely(d, "api"), Totals: rarely(d, []string{"all"}),
		Replace: scaler.Replace{Outdated: d.oneIn(8), CreatedBefore: rarely(d, s.At(d.upTo(worldLasts)))},
	}
	if p.MaxAge > 0 || p.MoveBack > 0 {
		p.Replace.Windows = rarely(d, []*schedule.Window{window})
	}
	if p.Totals != nil {
		p.Min = 0
	}
	if d.oneIn(3) {
		rule := schedule.Rule{Name: "rule", Cron: fmt.Sprint(d.IntN(60), " * * * *"), Length: time.Duration(1+d.IntN(30)) * minute, Zone: "UTC"}
		if rule.NoShrink = d.oneIn(3); !rule.NoShrink {
			rule.Min, rule.Lead = new(3), rarely(d, 5*minute)
		}
		p.Schedule = []schedule.Rule{rule}
	}
	switch kind := d.IntN(8); {
	case kind == 0:
		p.Workload = scaler.Want(d.IntN(3))
		return p
	case kind < 3:
		p.Workload = s.Queue(kind == 1, jobs...)
	default:
		p.Workload = s.Workload(jobs...)
	}
	if d.oneIn(3) {
		p.Headroom = scaler.Headroom{Resources: provider.Resources{provider.Slots: 1}, Count: 1 + d.IntN(3), Share: rarely(d, 0.5), WhileBusy: d.oneIn(2)}
	}
	return p
}

func (d dice) cloud(s *sim.Sim) *fake.Cloud {
	cloud := s.AddCloud()
	cloud.SetListingLag(rarely(d, d.upTo(90*time.Second)))
	cloud.SetDeleteTime(rarely(d, d.upTo(5*minute)))
	from := d.upTo(worldLasts)
	switch d.IntN(6) {
	case 0:
		cloud.Inject(fake.Outage(s.At(from), s.At(from+d.upTo(20*minute))))
	case 1:
		cloud.Inject(fake.Fault{Op: fake.OpGrow, From: s.At(from), Times: 2, LoseReply: true})
	}
	return cloud
}

func (d dice) group(s *sim.Sim, cloud *fake.Cloud, name string) *fake.Group {
	g, spot := cloud.Group(name), d.oneIn(8)
	g.SetTemplate(provider.Template{Capacity: provider.Resources{provider.Slots: 1 + d.Int64N(3)}, Price: 1, Spot: spot, BillingPeriod: rarely(d, hour), Revision: "old"})
	g.SetFailedBoots(rarely(d, 0.3))
	g.SetDuds(rarely(d, 0.3))
	g.SetDeleteLag(rarely(d, d.upTo(3*minute)))
	g.Add(rarely(d, 2))
	if spot {
		g.SetPreemption(2 * hour)
		g.SetNotice(rarely(d, 10*minute))
	}
	if from := d.upTo(worldLasts / 3); d.oneIn(3) {
		g.SellOut(s.At(from), s.At(from+d.upTo(hour)))
		g.SetShortage(fake.Shortage(d.IntN(4)), minute)
	}
	return g
}

// meddle changes the world from a report's hook, as between two quiet passes.
func (d dice) meddle(cloud *fake.Cloud, g *fake.Group) {
	var ids []string
	for _, m := range g.Machines() {
		ids = append(ids, m.ID)
	}
	switch d.IntN(5) {
	case 0:
		cloud.Stop(ids...)
	case 1:
		cloud.Interrupt(10*minute, ids...)
	case 2:
		cloud.Inject(fake.Fault{Op: fake.OpList, Times: 3})
	case 3:
		g.Add(1)
	default:
		g.SetTemplate(provider.Template{Capacity: provider.Resources{provider.Slots: 2}, Price: 1, Revision: "new"})
	}
}
