package scaler_test

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/ratelimit"
	"github.com/nodescale/nodescale/scaler"
)

//nolint:gochecknoglobals // flags are registered before the tests start
var (
	soakDays  = flag.Int("soak-days", 4, "how many virtual days the test of memory runs; at least 3")
	soakNodes = flag.Int("soak-nodes", 100, "how many nodes its fleet has at the daily peak")
)

// soakInterval is the time between passes. It is long, so that a month of a large fleet takes only minutes.
const soakInterval = 10 * minute

// A forgetfulGroup keeps nothing of a machine that is gone. The fake cloud keeps a history, which would hide a leak.
type forgetfulGroup struct {
	template provider.Template
	machines []provider.Instance
	made     int
	silent   bool // it delivers nothing
}

func (g *forgetfulGroup) Name() string { return g.template.Location }

func (g *forgetfulGroup) Template(context.Context) (provider.Template, error) { return g.template, nil }

func (g *forgetfulGroup) Instances(context.Context) ([]provider.Instance, error) {
	return slices.Clone(g.machines), nil
}

func (g *forgetfulGroup) Grow(_ context.Context, o provider.Order) (int, error) {
	for range o.Count { // no call fails, so no order is repeated
		g.made++
		id := fmt.Sprintf("%s-%07d", g.Name(), g.made)
		g.machines = append(g.machines, provider.Instance{ID: id, Name: id, OrderID: o.ID, State: provider.StatePending, Created: time.Now(), Revision: g.template.Revision})
	}
	return o.Count, nil
}

func (g *forgetfulGroup) Remove(_ context.Context, ids ...string) error {
	g.machines = slices.DeleteFunc(g.machines, func(m provider.Instance) bool { return slices.Contains(ids, m.ID) })
	return nil
}

// step boots machines, and takes back about a tenth of the spot ones each hour.
func (g *forgetfulGroup) step(random *rand.Rand) {
	now := time.Now()
	for i := range g.machines {
		switch m := &g.machines[i]; {
		case m.State == provider.StatePending && !g.silent:
			m.State = provider.StateRunning
		case m.State == provider.StateRunning && g.template.Spot && m.InterruptAt.IsZero() && random.Float64() < soakInterval.Hours()/10:
			m.InterruptAt = now.Add(2 * soakInterval)
		}
	}
	g.machines = slices.DeleteFunc(g.machines, func(m provider.Instance) bool { return !m.InterruptAt.IsZero() && !m.InterruptAt.After(now) })
}

// A soakQueue always has work for a number of nodes. It forgets a node only when the scaler tells it to.
type soakQueue struct {
	scaler.Jobs
	groups  []*forgetfulGroup
	longest time.Duration // of its jobs
	ends    map[string]time.Time
}

func (q *soakQueue) step(random *rand.Rand, wanted int) {
	now, running := time.Now(), map[string]int{}
	var free []string
	for _, g := range q.groups {
		g.step(random)
		for _, m := range g.machines {
			end, used := q.ends[m.ID]
			switch {
			case m.State != provider.StateRunning:
				continue
			case end.After(now):
				running[m.ID] = 1
			case used && q.SingleUse:
				q.Spent[m.ID] = true
			case !q.Closed[m.ID]:
				free = append(free, m.ID)
			}
			q.Joined[m.ID] = true
		}
	}
	for _, id := range free[:min(len(free), max(wanted-len(running), 0))] {
		running[id], q.ends[id] = 1, now.Add(time.Duration(random.Int64N(int64(q.longest))))
	}
	q.Running, q.Queued = running, max(wanted-len(running), 0)
}

func (q *soakQueue) Observe(ctx context.Context, f scaler.Fleet) (scaler.Demand, error) {
	return scaler.Queue(1, func(context.Context) (scaler.Jobs, error) { return q.Jobs, nil }).Observe(ctx, f)
}

func (q *soakQueue) Close(_ context.Context, n scaler.Node) error {
	q.Closed[n.ID] = true
	return nil
}

func (q *soakQueue) Drain(context.Context, scaler.Node) error { return nil }

func (q *soakQueue) Reopen(_ context.Context, n scaler.Node) error {
	delete(q.Closed, n.ID)
	return nil
}

func (q *soakQueue) OnGone(_ context.Context, n scaler.Node) error {
	delete(q.Joined, n.ID)
	delete(q.Closed, n.ID)
	delete(q.Spent, n.ID)
	delete(q.ends, n.ID)
	return nil
}

// A soak is a fleet whose demand rises and falls each day. Half of it is rolled, three tenths are spot, and a fifth take one job.
type soak struct {
	config scaler.Config
	queues []*soakQueue
	random *rand.Rand
}

func newSoak() *soak {
	s := &soak{random: rand.New(rand.NewPCG(5, 6)), config: scaler.Config{
		Pools: []scaler.Pool{
			{Name: "rolled", MaxAge: 14 * hour, Replace: scaler.Replace{Outdated: true}, MoveBack: 5},
			{Name: "spot", Probation: 15 * minute, MoveBack: 5},
			{Name: "runners"},
		},
		Totals: map[string]scaler.Total{"all": {Nodes: *soakNodes, HourlyCost: 3 * float64(*soakNodes)}},
		Pacing: map[string]ratelimit.Batch{"api": {Size: *soakNodes / 4, Delay: soakInterval}},
		Store:  &scaler.MemoryStore{}, Interval: soakInterval, Rand: rand.NewPCG(1, 1), Logger: slog.New(slog.DiscardHandler),
	}}
	for i := range s.config.Pools {
		p := &s.config.Pools[i]
		q := &soakQueue{longest: 2 * hour, ends: map[string]time.Time{}}
		q.Joined, q.Closed, q.Spent = map[string]bool{}, map[string]bool{}, map[string]bool{}
		if p.Name == "runners" {
			q.SingleUse, q.longest = true, hour
		}
		for j := range 3 {
			g := &forgetfulGroup{template: provider.Template{
				Capacity: provider.Resources{provider.Slots: 1}, Location: fmt.Sprint(p.Name, j), Price: float64(1 + j), Spot: p.Name == "spot" && j < 2,
			}}
			q.groups, p.Groups = append(q.groups, g), append(p.Groups, scaler.Group{Nodes: g, Priority: -j})
		}
		p.Workload, p.Max, p.Hedge, p.Totals, p.Pacing = q, *soakNodes, true, []string{"all"}, "api"
		p.ProvisionTimeout, p.JoinTimeout = 6*soakInterval, 3*soakInterval // or one pass would outlast them
		s.queues = append(s.queues, q)
	}
	return s
}

// step moves the world on. Each day has a new image at midnight, a silent stockout from 6 to 8, and too much work at noon.
func (s *soak) step(day int, since time.Duration) (nodes, made int) {
	load := 0.95 - 0.1*math.Cos(2*math.Pi*since.Hours()/24)
	for i, q := range s.queues {
		q.groups[0].silent = since >= 6*hour && since < 8*hour
		q.step(s.random, int(load*[]float64{0.5, 0.3, 0.2}[i]*float64(*soakNodes)))
		for _, g := range q.groups {
			g.template.Revision = fmt.Sprint("image-", day)
			nodes, made = nodes+len(g.machines), made+g.made
		}
	}
	return nodes, made
}

func liveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // a sync.Pool lets go at the second
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestMemoryAndStateStayFlat(t *testing.T) {
	require.GreaterOrEqual(t, *soakDays, 3)
	synctest.Test(t, func(t *testing.T) {
		before, fleet := liveHeap(), newSoak()
		s, err := scaler.New(fleet.config)
		require.NoError(t, err)

		var heaps, states, goroutines []int // each day's mean
		seen := map[scaler.Reason]bool{}
		for day := range *soakDays {
			var heap, state, nodes, peak, made int
			for since := time.Duration(0); since < 24*hour; since += soakInterval {
				nodes, made = fleet.step(day, since)
				report, err := s.Reconcile(t.Context())
				require.NoError(t, err)
				time.Sleep(soakInterval)
				for _, d := range report.Decisions {
					seen[d.Reason] = true
				}
				if peak = max(peak, nodes); since%(4*hour) == 3*hour {
					heap += (liveHeap() - before) / 6
					data, _, err := fleet.config.Store.Load(t.Context())
					require.NoError(t, err)
					state += len(data) / 6
				}
			}
			t.Logf("day %2d: heap %d KiB, state %d KiB, at most %d nodes, %d machines so far", day+1, heap>>10, state>>10, peak, made)
			assert.LessOrEqual(t, peak, *soakNodes, "the total holds")
			assert.InEpsilon(t, *soakNodes, peak, 0.05, "the fleet has its full size")
			heaps, states, goroutines = append(heaps, heap), append(states, state), append(goroutines, runtime.NumGoroutine())
		}
		runtime.KeepAlive(s)

		last := *soakDays - 1 // the first day is not compared, as the fleet starts empty
		assert.InEpsilon(t, heaps[1], heaps[last], 0.1, "heap")
		assert.InEpsilon(t, states[1], states[last], 0.1, "state")
		assert.LessOrEqual(t, goroutines[last], goroutines[1])
		assert.Subset(t, slices.Collect(maps.Keys(seen)), []scaler.Reason{
			scaler.ReasonMaxAge, scaler.ReasonOutdated, scaler.ReasonHedge, scaler.ReasonProbe, scaler.ReasonInterrupted,
			scaler.ReasonReclaimed, scaler.ReasonSpent, scaler.ReasonTotal, scaler.ReasonMoveBack, scaler.ReasonPaced, scaler.ReasonIdle,
		})
	})
}
