package scaler_test

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/internal/state"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/scaler"
)

var recordAs = flag.String("record-as", "", "first write this release's samples to testdata/upgrade/`name`") //nolint:gochecknoglobals // flags are registered before the tests start

// A handover is what a release left behind when it was stopped: its state, and what it had done to the world.
type handover struct {
	Stopped time.Time       `json:"stopped"`
	Changes []cloudChange   `json:"changes"`
	Closed  []string        `json:"closed,omitempty"`
	State   json.RawMessage `json:"state"`
}

// A cloudChange is an order, or else a removal.
type cloudChange struct {
	At      time.Time `json:"at"`
	Group   string    `json:"group"`
	Order   string    `json:"order,omitempty"`
	Count   int       `json:"count,omitempty"`
	Removed []string  `json:"removed,omitempty"`
}

// An incident is a story in the middle of which one release stops and a later one takes over.
// Released samples depend on its stage, so add a new incident rather than change that.
type incident struct {
	stage func(w *world)
	// stop is when the first scaler is stopped. With 0 it dies while its first order is on the way.
	stop time.Duration
	// carryOn runs the second scaler, and checks what it needs the state for.
	carryOn func(t assert.TestingT, w *world)
}

func fiveJobsOnASlowListing(w *world) {
	w.cloud.SetListingLag(90 * second)
	w.ci.submit(5, hour)
}

func boughtOnlyFive(t assert.TestingT, w *world) {
	w.runUntil(30 * minute)
	assert.Len(t, w.cloud.History(), 5)
	assert.Len(t, w.ci.ends, 5, "all the jobs run")
}

func removedAt(w *world, id string) time.Duration {
	all := w.cloud.History()
	return all[slices.IndexFunc(all, func(m fake.Machine) bool { return m.ID == id })].Removed.Sub(w.start)
}

func incidents() map[string]incident {
	return map[string]incident{
		"order-unanswered": {stage: fiveJobsOnASlowListing, carryOn: boughtOnlyFive},
		"order-unlisted":   {stage: fiveJobsOnASlowListing, stop: 20 * second, carryOn: boughtOnlyFive},
		"order-reply-lost": {
			stage: func(w *world) {
				fiveJobsOnASlowListing(w)
				w.a.Inject(fake.Fault{Op: fake.OpGrow, Times: 1, LoseReply: true})
			},
			stop: 1, carryOn: boughtOnlyFive,
		},
		"backoff": {
			stage: func(w *world) {
				w.use(w.a)
				w.a.SellOut(w.start, w.at(3*minute))
				w.ci.submit(5, hour)
			},
			stop: 3 * minute,
			carryOn: func(t assert.TestingT, w *world) {
				boughtOnlyFive(t, w)
				assert.Equal(t, []time.Duration{0, 2 * minute, 6 * minute}, w.orderTimes(w.a), "the second backoff runs its 4 minutes")
			},
		},
		"drain": {
			stage: func(w *world) {
				w.pool.MoveBack = 2
				w.b.Add(2)
				w.ci.submit(1, 40*minute)
				w.ci.submit(1, 70*minute)
				w.pool.Min = 2
			},
			stop: 30 * minute,
			carryOn: func(t assert.TestingT, w *world) {
				w.runUntil(55 * minute)
				assert.InDelta(t, 40*minute, removedAt(w, "B-1"), float64(minute), "it goes when its job ends")
				assert.True(t, w.ci.closed["B-2"])
				w.runUntil(65 * minute)
				assert.False(t, w.ci.closed["B-2"], "DrainTimeout counts from the first scaler's close")
				assert.Len(t, w.cloud.History(), 4)
				w.runUntil(90 * minute)
				assert.Len(t, w.cloud.Machines(), 2)
			},
		},
		"roll": {
			stage: func(w *world) {
				w.pool.Min, w.pool.Replace = 2, scaler.Replace{Outdated: true, ForceAfter: hour}
				w.a.SetTemplate(provider.Template{Revision: "old"})
				w.a.Add(2)
				w.a.SetTemplate(provider.Template{Revision: "new"})
				w.ci.submit(2, 5*hour)
			},
			stop: 30 * minute,
			carryOn: func(t assert.TestingT, w *world) {
				w.runUntil(130 * minute)
				assert.InDelta(t, 61*minute, removedAt(w, "A-1"), float64(minute), "the deadline counts from the first scaler's close")
				assert.Len(t, w.cloud.History(), 4)
				assert.Len(t, w.cloud.Machines(), 2)
				assert.Equal(t, 2, w.ci.killed, "by the deadline")
				w.ci.killed = 0
			},
		},
		"hedge": {
			stage: func(w *world) {
				w.pool.Hedge = true
				w.a.SetShortage(fake.StaySilent, 0)
				w.a.SetStock(1)
				w.ci.submit(5, hour)
			},
			stop: 2 * minute,
			carryOn: func(t assert.TestingT, w *world) {
				w.runUntil(5 * minute)
				assert.Len(t, w.ci.ends, 5, "all the jobs run")
				assert.Equal(t, [3]int{2, 4, 0}, w.sizes(), "A keeps the node that came, and one order as a probe")
				assert.Len(t, w.cloud.History(), 9)
			},
		},
		"gone-untold": {
			stage: func(w *world) {
				w.pool.IdleTimeout = minute
				w.a.Add(1)
				w.pool.OnGone = func(context.Context, scaler.Node) error { return assert.AnError }
			},
			stop: 10 * minute,
			carryOn: func(t assert.TestingT, w *world) {
				told := make(chan string, 1)
				w.pool.OnGone = func(_ context.Context, n scaler.Node) error {
					told <- n.ID
					return nil
				}
				w.runUntil(hour)
				assert.Len(t, told, 1)
			},
		},
	}
}

func (in incident) record(t *testing.T, path string) {
	w := newWorld(t)
	in.stage(w)
	var h handover
	save := func(fake.Op) { h.State, _, _ = w.config.Store.Load(t.Context()) }
	if in.stop == 0 {
		w.pool.Groups[0].Nodes = hooked{w.a, save}
		w.pass()
	} else {
		w.runUntil(in.stop)
		save("")
	}
	h.Stopped, h.Closed = w.clock.Now(), slices.Sorted(maps.Keys(w.ci.closed))
	for _, c := range w.cloud.Calls(fake.OpGrow, fake.OpRemove, fake.OpWithdraw) {
		h.Changes = append(h.Changes, cloudChange{c.Time, c.Group, c.Order.ID, c.Order.Count, c.IDs})
	}
	data, err := json.MarshalIndent(h, "", "  ")
	require.NoError(t, err)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o750))
	require.NoError(t, os.WriteFile(path, append(data, '\n'), 0o600))
}

// restore makes the world as the first scaler left it, but for the store.
func (in incident) restore(t *testing.T, h handover) *world {
	w := newWorld(t)
	in.stage(w)
	w.ci.work()
	for _, c := range h.Changes {
		w.clock.Advance(c.At.Sub(w.clock.Now()))
		if g := w.cloud.Group(c.Group); c.Order != "" {
			_, _ = g.Grow(t.Context(), provider.Order{ID: c.Order, Count: c.Count}) // it fails where it did before
		} else {
			require.NoError(t, g.Remove(t.Context(), c.Removed...))
		}
	}
	w.clock.Advance(h.Stopped.Sub(w.clock.Now()))
	for _, id := range h.Closed {
		w.ci.closed[id] = true
	}
	w.restart()
	w.config.Rand = rand.NewPCG(2, 2) // or its first order would have the ID of the other's
	return w
}

// complaints collects the failures of checks that are meant to fail.
type complaints []string

func (c *complaints) Errorf(format string, args ...any) {
	*c = append(*c, fmt.Sprintf(format, args...))
}

func TestAnUpgradeCarriesOnWhereEachReleaseStopped(t *testing.T) {
	if *recordAs != "" {
		for name, in := range incidents() {
			in.record(t, filepath.Join("testdata/upgrade", *recordAs, name+".json"))
		}
	}
	paths, err := filepath.Glob("testdata/upgrade/*/*.json")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		name := strings.TrimSuffix(filepath.Base(path), ".json")
		t.Run(filepath.Base(filepath.Dir(path))+"/"+name, func(t *testing.T) {
			require.Contains(t, incidents(), name)
			in, h := incidents()[name], handover{}
			data, err := os.ReadFile(path)
			require.NoError(t, err)
			require.NoError(t, json.Unmarshal(data, &h))

			loaded, err := state.Decode(h.State)
			require.NoError(t, err)
			again, err := json.Marshal(loaded)
			require.NoError(t, err)
			assert.JSONEq(t, string(h.State), string(again), "it loads whole")

			w := in.restore(t, h)
			_, err = w.config.Store.Save(t.Context(), h.State, "")
			require.NoError(t, err)
			in.carryOn(t, w)
			assert.Zero(t, w.ci.killed)
			for _, m := range w.cloud.Machines() {
				assert.False(t, w.ci.closed[m.ID], "%s is left closed", m.ID)
			}

			var withoutState complaints
			in.carryOn(&withoutState, in.restore(t, h))
			assert.NotEmpty(t, withoutState, "the checks must notice a state that is lost")
		})
	}
}
