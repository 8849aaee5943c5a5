package scaler_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/scaler"
)

func TestAClockSetBackAtAnyPointOfAPassBuysNothingTwice(t *testing.T) {
	for name, afterPass := range map[string]func(*flakyStore){
		"state kept":    func(*flakyStore) {},
		"state deleted": func(s *flakyStore) { s.Store = &scaler.MemoryStore{} },
	} {
		for reading := range 30 {
			t.Run(fmt.Sprint(name, ", at reading ", reading), func(t *testing.T) {
				w := newWorld(t)
				store, left := &flakyStore{Store: w.config.Store}, reading
				w.config.Store, w.always = store, func() { afterPass(store) }
				w.config.Pacing, w.pool.Pacing = pacing(2, minute), "api"
				w.use(w.a)
				w.want(3)
				w.config.Now = func() time.Time {
					if left--; left < 0 {
						return w.clock.Now().Add(-hour)
					}
					return w.clock.Now()
				}
				w.runUntil(5 * minute)
				assert.Equal(t, []int{2, 1}, w.orderSizes(w.a))
				assert.Equal(t, 2, w.mostCreates(minute))
			})
		}
	}
}

func TestAClockThatJumpsAheadAndBackInOnePassStretchesNoWait(t *testing.T) {
	w := newWorld(t)
	var ahead time.Duration
	w.config.Now = func() time.Time { return w.clock.Now().Add(ahead) }
	w.config.Pacing, w.pool.Pacing = pacing(1, minute), "api"
	w.use(w.a)
	w.pool.Workload = scaler.Gauge(func(context.Context) (float64, error) {
		if w.now() == 0 {
			ahead = hour
		}
		return 2, nil
	})
	w.always = func() { ahead = 0 }
	w.runUntil(5 * minute)
	assert.Equal(t, []int{1, 1}, w.orderSizes(w.a))
	assert.Equal(t, 1, w.mostCreates(minute))
}

func TestARunningScalerOutlivesAnOlderCopyOfItsState(t *testing.T) {
	for copied := range 4 { // the first is no state at all
		t.Run(fmt.Sprint("from save ", copied), func(t *testing.T) {
			w := newWorld(t)
			store := &flakyStore{Store: w.config.Store}
			copies := [][]byte{nil}
			store.afterSave = func() {
				data, _, err := store.Load(t.Context())
				require.NoError(t, err)
				copies = append(copies, data)
			}
			w.config.Store, w.config.Pacing, w.pool.Pacing = store, pacing(4, 5*minute), "api"
			w.cloud.SetListingLag(minute)
			w.use(w.a)
			w.want(1)
			w.runUntil(20 * second)
			earlier := len(copies)
			w.a.Inject(fake.Fault{Op: fake.OpGrow, LoseReply: true})
			w.wanted = 3
			w.pass()
			require.Less(t, copied, earlier)

			w.cloud.ClearFaults()
			store.Store = &scaler.MemoryStore{}
			if copied > 0 {
				_, err := store.Store.Save(t.Context(), copies[copied], "")
				require.NoError(t, err)
			}
			w.runUntil(3 * minute)
			assert.Equal(t, 3, w.a.Size(), "the order with no answer still counts")
			w.wanted = 9
			w.runUntil(15 * minute)
			assert.Equal(t, 4, w.mostCreates(5*minute))
		})
	}
}

// slowGroup takes a while to get each changing call to the cloud.
type slowGroup struct {
	provider.NodeGroup
	w *world
}

func (g slowGroup) Grow(ctx context.Context, o provider.Order) (int, error) {
	g.w.clock.Advance(25 * second)
	return g.NodeGroup.Grow(ctx, o)
}

func (g slowGroup) Remove(ctx context.Context, ids ...string) error {
	g.w.clock.Advance(25 * second)
	return g.NodeGroup.Remove(ctx, ids...)
}

func TestABatchOfSlowCallsStillCountsAfterACrash(t *testing.T) {
	const size, delay = 3, 5 * minute
	for op, tc := range map[fake.Op]struct{ have, want int }{fake.OpGrow: {0, 4}, fake.OpRemove: {4, 0}} {
		t.Run(string(op), func(t *testing.T) {
			w := newWorld(t)
			store := &flakyStore{Store: w.config.Store}
			w.config.Store, w.config.Pacing = store, pacing(size, delay)
			w.pool.Pacing, w.pool.RemovalPacing, w.pool.IdleTimeout = "api", "api", scaler.Immediately
			w.want(0)
			w.use(slowGroup{w.a, w}, slowGroup{w.b, w}, slowGroup{w.c, w})
			for i, g := range []*fake.Group{w.a, w.b, w.c} {
				g.Add(tc.have)
				w.pool.Groups[i].Min = tc.want
			}
			ctx, crash := context.WithCancel(t.Context())
			defer crash()
			store.onFailure = crash
			store.afterSave = func() {
				if op == fake.OpGrow || w.now() > 0 { // the first pass only closes
					store.saveErr = errors.New("killed")
				}
			}
			for len(w.cloud.Calls(op)) == 0 {
				w.passUnder(ctx)
			}

			*store = flakyStore{Store: store.Store}
			w.restart()
			for i, name := range []string{"A", "B", "C"} {
				w.pool.Groups[i].Nodes = w.cloud.Group(name)
			}
			w.runUntil(hour)
			require.Equal(t, [3]int{tc.want, tc.want, tc.want}, w.sizes())
			var times []time.Time
			for _, call := range w.cloud.Calls(op) {
				for range call.Created + len(call.IDs) {
					times = append(times, call.Time)
				}
			}
			for i := size; i < len(times); i++ {
				assert.GreaterOrEqual(t, times[i].Sub(times[i-size]), delay, "machine %d", i)
			}
		})
	}
}

// freezingStore times out once, as it does for a process that is frozen during the call.
type freezingStore struct {
	scaler.Store
	callsLeft int
	meanwhile func()
}

func (s *freezingStore) frozen() bool {
	if s.callsLeft--; s.callsLeft == -1 {
		s.meanwhile()
	}
	return s.callsLeft == -1
}

func (s *freezingStore) Load(ctx context.Context) ([]byte, string, error) {
	if s.frozen() {
		return nil, "", context.DeadlineExceeded
	}
	return s.Store.Load(ctx)
}

func (s *freezingStore) Save(ctx context.Context, data []byte, version string) (string, error) {
	if s.frozen() {
		return "", context.DeadlineExceeded
	}
	return s.Store.Save(ctx, data, version)
}

func TestAScalerThatFreezesInAStoreCallIsStillFenced(t *testing.T) {
	for callsBefore, call := range []string{"load", "save"} {
		t.Run(call, func(t *testing.T) {
			w := newWorld(t)
			w.cloud.SetListingLag(minute)
			w.use(w.a)
			w.want(0)
			config := w.config
			config.Rand, config.Pools = nil, []scaler.Pool{*w.pool}
			config.Pools[0].Groups = []scaler.Group{{Nodes: w.cloud.Group("A")}}
			successor, err := scaler.New(config)
			require.NoError(t, err)
			store := &freezingStore{Store: w.config.Store, callsLeft: -1, meanwhile: func() {
				_, err := successor.Reconcile(t.Context())
				assert.NoError(t, err)
			}}
			w.config.Store = store
			w.pass()

			w.wanted, store.callsLeft = 3, callsBefore
			w.pass()
			require.ErrorIs(t, w.err, scaler.ErrStale)
			w.runFor(5 * minute)
			assert.Equal(t, []int{3}, w.orderSizes(w.a))
		})
	}
}

func TestStatesFromEitherSideOfAJumpBackKeepTheirWaits(t *testing.T) {
	const delay = 5 * minute
	for name, theirClock := range map[string]time.Duration{"the other saves after it": -hour, "the other saves before it": hour} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			store, offset := &flakyStore{Store: w.config.Store}, time.Duration(0)
			w.config.Store, w.config.Pacing, w.pool.Pacing = store, pacing(2, delay), "api"
			w.config.Now = func() time.Time { return w.clock.Now().Add(offset) }
			w.use(w.a)
			w.want(0)
			w.pass()
			store.saveErr, w.wanted = errors.New("down"), 1
			w.pass() // its order stays unsaved
			store.saveErr, w.wanted, offset = nil, 2, theirClock

			config := w.config
			config.Rand = nil
			other, err := scaler.New(config)
			require.NoError(t, err)
			_, err = other.Reconcile(t.Context())
			require.NoError(t, err)

			w.clock.Advance(second)
			w.wanted, offset = 4, min(theirClock, 0)
			w.runUntil(delay + minute)
			assert.Equal(t, 2, w.mostCreates(delay))
			assert.Equal(t, 4, w.a.Size(), "no wait is stretched either")
		})
	}
}

func TestAJumpBackDoesNotHideThatAPlanIsOld(t *testing.T) {
	for _, back := range []time.Duration{0, 50 * second, hour} {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t)
			store, offset := &flakyStore{Store: w.config.Store}, time.Duration(0)
			w.config.Store, w.config.Now = store, func() time.Time { return time.Now().Add(offset) }
			w.want(2)
			store.afterSave = func() { // the process freezes, and a successor writes
				time.Sleep(minute)
				store.saveErr, offset = scaler.ErrStale, -back
			}
			w.pass()
			assert.Empty(t, w.cloud.Calls(fake.OpGrow), "set back by %v", back)
		})
	}
}
