package ec2_test

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/expander"
	"github.com/nodescale/nodescale/fake/ec2api"
	"github.com/nodescale/nodescale/provider/ec2"
	"github.com/nodescale/nodescale/scaler"
)

// A fleet is the real scaler over groups that are preferred in the order given.
type fleet struct {
	*world
	configs []ec2.GroupConfig
	change  func(*scaler.Pool) // may be nil
	want    atomic.Int64

	store     scaler.MemoryStore
	starts    uint64
	scaler    *scaler.Scaler
	decisions []scaler.Decision
}

const poolMax = 12

// start begins a new process, which has only the store.
func (f *fleet) start() {
	a := f.account()
	pool := scaler.Pool{Name: "workers", Max: poolMax, IdleTimeout: time.Minute, Workload: scaler.Gauge(func(context.Context) (float64, error) {
		return float64(f.want.Load()), nil
	})}
	for i, c := range f.configs {
		pool.Groups = append(pool.Groups, scaler.Group{Nodes: f.groupIn(a, c), Priority: -i})
	}
	if f.change != nil {
		f.change(&pool)
	}
	f.starts++
	var err error
	f.scaler, err = scaler.New(scaler.Config{
		Pools: []scaler.Pool{pool}, Store: &f.store, Logger: slog.New(slog.DiscardHandler), Rand: rand.NewPCG(f.starts, 0),
		Backoff:  expander.BackoffPolicy{Max: 2 * time.Minute},
		OnReport: func(r scaler.Report) { f.decisions = append(f.decisions, r.Decisions...) },
	})
	require.NoError(f.t, err)
}

func (f *fleet) run(d time.Duration) {
	if f.scaler == nil {
		f.start()
	}
	ctx, stop := context.WithTimeout(f.t.Context(), d)
	defer stop()
	require.NoError(f.t, f.scaler.Run(ctx))
}

func spotThenOnDemand() []ec2.GroupConfig {
	return []ec2.GroupConfig{shaped("spot", "m5.large", "subnet-0a", true), workers()}
}

func TestTheScalerNeitherPassesItsMaximumNorLeaksUnderFaults(t *testing.T) {
	inChaos(t, 10, func(t *testing.T, c *chaos) {
		c.cloud.SetListingLag(c.upTo(settle))
		f := &fleet{world: c.world}
		for _, config := range spotThenOnDemand() {
			f.configs = append(f.configs, c.anyUserData(config))
		}
		for range 30 {
			c.strike()
			oneOf(c, f.start, c.strike, func() { f.want.Store(oneOf[int64](c, 0, 5, poolMax, poolMax)) })()
			f.run(time.Second + c.upTo(time.Minute))
			require.LessOrEqual(t, len(c.ours()), poolMax)
		}
		c.calm()
		f.want.Store(7)
		f.run(8 * time.Minute) // past the longest backoff
		require.Len(t, c.ours(), 7)
		f.want.Store(0)
		f.run(5 * time.Minute)
		c.requireOnlyTheOtherFleet()
	})
}

func TestTheScalerFallsBackFromAStockoutInOnePass(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.cloud.Group("m5.large-us-east-1a-spot").SetStock(3)
		f := &fleet{world: w, configs: spotThenOnDemand()}
		f.want.Store(10)
		f.run(time.Second)
		assert.Equal(t, 7, w.stock.Size())
		f.run(15 * time.Minute)
		assert.Len(t, w.cloud.History(), 10)
		assert.Len(t, w.sent(launches), 3)
	})
}

func TestTheScalerReplacesASpotInstanceBeforeItIsTaken(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		f := &fleet{world: w, configs: spotThenOnDemand()}
		f.want.Store(3)
		f.run(10 * time.Minute)
		doomed := w.alive()[0]
		w.cloud.Interrupt(2*time.Minute, w.machine(doomed))
		f.run(11 * time.Second)
		assert.Len(t, w.cloud.History(), 4)
		f.run(10 * time.Minute)
		assert.Len(t, w.alive(), 3)
		assert.NotContains(t, w.alive(), doomed)
		assert.True(t, slices.ContainsFunc(f.decisions, func(d scaler.Decision) bool { return d.Reason == scaler.ReasonInterrupted }))
	})
}

func TestTheScalerRollsANewVersionOnce(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		f := &fleet{world: w, configs: []ec2.GroupConfig{workers()}, change: func(p *scaler.Pool) { p.Replace.Outdated = true }}
		f.want.Store(3)
		f.run(10 * time.Minute)
		w.revise(ec2api.TemplateVersion{UserData: "new"})
		f.run(40 * time.Minute)
		assert.Len(t, w.cloud.History(), 6)
		require.Len(t, w.alive(), 3)
		for _, in := range w.api.Servers() {
			assert.Equal(t, "new", in.UserData)
		}
	})
}

func TestTheScalerBuysABurstWithTwoLaunchesAndThenOnlyReads(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		f := &fleet{world: w, configs: spotThenOnDemand(), change: func(p *scaler.Pool) { p.Max = 200 }}
		f.want.Store(200)
		f.run(70 * time.Second)
		assert.Len(t, w.alive(), 200)
		assert.Len(t, w.sent(launches), 2)
		elapse(10 * time.Second)
		assert.Equal(t, map[string]int{listings: 6, noticeReads: 6}, w.cost(func() { f.run(55 * time.Second) }))
	})
}
