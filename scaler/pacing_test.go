package scaler_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/internal/pipenet"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/ratelimit"
	"github.com/nodescale/nodescale/scaler"
)

func TestPoolsShareABatchLimitFairlyAndStayWithinIt(t *testing.T) {
	w := newWorld(t)
	w.config.Pacing = map[string]ratelimit.Batch{"fragile": {Size: 5, Delay: 30 * second, MaxBooting: 8}}
	w.want(0)
	each := w.pool.Workload
	w.config.Pools = nil
	for _, g := range []*fake.Group{w.a, w.b, w.c} {
		w.config.Pools = append(w.config.Pools, scaler.Pool{Name: g.Name(), Max: 50, Workload: each, Pacing: "fragile", Groups: []scaler.Group{{Nodes: g}}})
	}
	w.runUntil(hour) // an idle hour earns nothing
	w.b.Inject(fake.Fault{Op: fake.OpGrow, From: w.at(hour + minute), Times: 2})
	w.always = func() {
		sizes := w.sizes()
		require.LessOrEqual(t, len(w.cloud.Machines())-w.running(), 8, "booting")
		require.LessOrEqual(t, slices.Max(sizes[:])-slices.Min(sizes[:]), 4, "a group is starved")
	}

	w.wanted = 20
	w.runFor(5 * minute)
	w.restart()
	w.runFor(10 * minute)
	assert.Equal(t, [3]int{20, 20, 20}, w.sizes())

	calls := w.cloud.Calls(fake.OpGrow)
	for _, from := range calls {
		asked := 0
		for _, call := range calls {
			if since := call.Time.Sub(from.Time); since >= 0 && since < 30*second {
				asked += call.Order.Count
			}
		}
		require.LessOrEqual(t, asked, 5, "failed attempts and their repeats count too")
	}
	assert.NotEmpty(t, w.said(scaler.Grow, scaler.ReasonRepeat))
}

func TestPacingIsFairToTheLastNode(t *testing.T) {
	w := newWorld(t)
	w.config.Pacing = map[string]ratelimit.Batch{"api": {Size: 2, Delay: minute}}
	w.pool.Pacing = "api"
	for i := range w.pool.Groups {
		w.pool.Groups[i].Min = 20
	}
	w.runUntil(3 * minute)
	assert.Equal(t, [3]int{2, 2, 2}, w.sizes())
}

func TestBeingPacedFallsBackOnlyWithOverflow(t *testing.T) {
	for overflow, want := range map[bool][3]int{false: {5, 0, 0}, true: {5, 7, 0}} {
		w := newWorld(t)
		w.config.Pacing = map[string]ratelimit.Batch{"api": {Size: 5, Delay: 25 * second}}
		w.pool.Groups[0].Pacing, w.pool.Overflow = "api", overflow
		w.want(12)
		w.pass()
		assert.Equal(t, want, w.sizes())
		if !overflow {
			assert.Equal(t, 7, w.first(scaler.Unmet, scaler.ReasonPaced).Count)
			w.runUntil(minute)
			assert.Equal(t, []time.Duration{0, 25 * second, 50 * second}, w.orderTimes(w.a), "it wakes when the next batch is due")
		}
	}
}

func TestASlowCallCountsFromItsEnd(t *testing.T) {
	w := newWorld(t)
	w.config.Pacing = map[string]ratelimit.Batch{"api": {Size: 5, Delay: 30 * second}}
	slow := 20 * second
	w.use(hooked{w.a, func(fake.Op) { w.clock.Advance(slow); slow = 0 }})
	w.pool.Pacing = "api"
	w.want(15)
	w.runUntil(3 * minute)
	assert.Equal(t, 15, w.a.Size())
	assert.Equal(t, 5, w.mostCreates(30*second))
}

func TestRemovalsCanBePaced(t *testing.T) {
	w := newWorld(t)
	w.config.Pacing = map[string]ratelimit.Batch{"deletes": {Size: 3, Delay: minute}}
	w.pool.RemovalPacing = "deletes"
	w.a.Add(4)
	w.b.Add(4)
	w.runUntil(20 * minute)
	removed := map[time.Duration]int{}
	for _, d := range w.said(scaler.Remove, scaler.ReasonIdle) {
		removed[d.at.Truncate(minute)] += d.Count
	}
	assert.Equal(t, map[time.Duration]int{10 * minute: 3, 11 * minute: 3, 12 * minute: 2}, removed)
	assert.NotEmpty(t, w.said(scaler.Keep, scaler.ReasonPaced))
}

// A serverAPI makes one server for each request, and throttles the tenth.
type serverAPI struct {
	mu        sync.Mutex
	servers   []provider.Instance
	requests  []time.Time
	throttled time.Time
}

func (api *serverAPI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	api.mu.Lock()
	defer api.mu.Unlock()
	api.requests = append(api.requests, time.Now())
	if r.Method == http.MethodPost && len(api.servers) == 9 && api.throttled.IsZero() {
		api.throttled = time.Now()
		w.Header().Set("Retry-After", "90")
		w.WriteHeader(http.StatusTooManyRequests)
		return
	}
	if r.Method == http.MethodPost {
		api.servers = append(api.servers, provider.Instance{ID: r.FormValue("name"), OrderID: r.FormValue("order"), State: provider.StateRunning})
	}
	_ = json.NewEncoder(w).Encode(api.servers)
}

// An httpGroup is the least of a provider for serverAPI.
type httpGroup struct {
	*fake.Group
	client *http.Client
}

func (g httpGroup) do(ctx context.Context, method, query string) (servers []provider.Instance, err error) {
	req, err := http.NewRequestWithContext(ctx, method, "http://127.0.0.1/servers?"+query, nil)
	if err != nil {
		return nil, err
	}
	resp, err := g.client.Do(req)
	if err != nil {
		return nil, err
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode == http.StatusTooManyRequests {
		return nil, &provider.Error{Class: provider.ClassRateLimited, Refused: true} // the transport knows how long
	}
	return servers, json.NewDecoder(resp.Body).Decode(&servers)
}

func (g httpGroup) Instances(ctx context.Context) ([]provider.Instance, error) {
	return g.do(ctx, http.MethodGet, "")
}

func (g httpGroup) Grow(ctx context.Context, o provider.Order) (int, error) {
	for i := range o.Count {
		if _, err := g.do(ctx, http.MethodPost, fmt.Sprintf("order=%s&name=%s", o.ID, o.ID+strconv.Itoa(i))); err != nil {
			return i, err
		}
	}
	return o.Count, nil
}

func TestARequestBudgetIsKeptAndThrottlingCausesNoFallback(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api, cloud := &serverAPI{}, fake.NewCloud()
		transport, err := ratelimit.NewTransport(ratelimit.Budget{Requests: 1200, Per: hour}, pipenet.Serve(t, api))
		require.NoError(t, err)
		s, err := scaler.New(scaler.Config{
			Pools: []scaler.Pool{{Name: "workers", Max: 50, Workload: scaler.Want(40), Groups: []scaler.Group{
				{Nodes: httpGroup{cloud.Group("A"), &http.Client{Transport: transport}}, Priority: 1}, {Nodes: cloud.Group("B")},
			}}},
			Interval: second, // left alone, polling would use all 3,600
			Logger:   slog.New(slog.DiscardHandler),
			OnReport: func(r scaler.Report) { assert.Empty(t, r.Backoff, "throttling is no lack of stock") },
		})
		require.NoError(t, err)
		ctx, stop := context.WithTimeout(t.Context(), 2*hour)
		defer stop()
		require.NoError(t, s.Run(ctx))

		assert.Len(t, api.servers, 40)
		assert.Empty(t, cloud.Machines(), "nor is it a reason to fall back")
		require.Greater(t, len(api.requests), 2000)
		for i, at := range api.requests {
			require.False(t, at.After(api.throttled) && at.Sub(api.throttled) < 90*second, "a request during the pause")
			require.True(t, i < 1200 || at.Sub(api.requests[i-1200]) >= hour, "over 1,200 requests in an hour")
		}
	})
}

// A's orders fail late, and use up the limit. B works, but is full of spent nodes.
func TestOrdersThatFailDoNotKeepOutTheRemovalsThatDemandWaitsFor(t *testing.T) {
	w, s := newWorld(t), &standing{}
	spent := w.b.Add(1)[0]
	s.Waiting = []scaler.Request{{Resources: shape(1, 1, 0), Count: 1}}
	w.use(w.a, w.b)
	w.a.SetStock(0)
	w.a.SetShortage(fake.FailLate, 15*second)
	w.config.Pacing, w.config.Backoff.Max = pacing(1, 5*minute), 2*minute
	w.pool.Workload, w.pool.Groups[0].Pacing, w.pool.RemovalPacing, w.pool.Groups[1].Max = s, "api", "api", new(1)
	s.Nodes = map[string]scaler.NodeStatus{spent: {Spent: true}}
	w.runUntil(20 * minute)
	assert.Equal(t, []string{spent}, w.first(scaler.Remove, scaler.ReasonSpent).Instances)
	assert.Equal(t, 1, w.boughtByGroup()[1])
}
