package ratelimit_test

import (
	"context"
	"net/http"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/internal/pipenet"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/ratelimit"
)

// api is a server that notes when requests arrive, behind a budget.
type api struct {
	client  *http.Client
	mu      sync.Mutex
	arrived []time.Time
}

func newAPI(t *testing.T, b ratelimit.Budget, reply func(n int, w http.ResponseWriter)) *api {
	t.Helper()
	a := &api{}
	transport, err := ratelimit.NewTransport(b, pipenet.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.arrived = append(a.arrived, time.Now())
		if reply != nil {
			reply(len(a.arrived), w)
		}
	})))
	require.NoError(t, err)
	a.client = &http.Client{Transport: transport}
	return a
}

func (a *api) get(ctx context.Context) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://127.0.0.1/servers", nil)
	if err != nil {
		return err
	}
	resp, err := a.client.Do(req)
	if err != nil {
		return err
	}
	return resp.Body.Close()
}

func TestBudgetHoldsInEverySpanBurstIncluded(t *testing.T) {
	for _, b := range []ratelimit.Budget{
		{Requests: 120, Per: time.Hour},
		{Requests: 20, Per: time.Second, Burst: 20},
		{Requests: 7, Per: time.Minute, Burst: 3},
		{Requests: 1, Per: time.Minute},
	} {
		synctest.Test(t, func(t *testing.T) {
			a := newAPI(t, b, nil)
			var callers sync.WaitGroup
			for range 4 {
				callers.Go(func() {
					for range b.Requests {
						assert.NoError(t, a.get(t.Context()))
					}
				})
			}
			callers.Wait()
			assert.Equal(t, b.Requests, busiest(a.arrived, b.Per), "%+v", b)
		})
	}
}

func TestHints(t *testing.T) {
	unix := func(d time.Duration) string { // on the clock of a synctest bubble
		return strconv.FormatInt(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC).Add(d).Unix(), 10)
	}
	type headers = map[string]string
	for name, tc := range map[string]struct {
		status  int
		headers headers
		want    time.Duration
	}{
		"seconds":                  {429, headers{"Retry-After": "90"}, 90 * time.Second},
		"old Nova's 413":           {413, headers{"Retry-After": "7"}, 7 * time.Second},
		"a date on a skewed clock": {503, headers{"Date": "Mon, 04 Jan 2027 12:00:00 GMT", "Retry-After": "Mon, 04 Jan 2027 12:02:00 GMT"}, 2 * time.Minute},
		"no hint":                  {429, nil, time.Second},
		"nonsense":                 {429, headers{"Retry-After": "NaN"}, time.Second},
		"a wild hint is capped":    {429, headers{"Retry-After": "1e300"}, time.Hour},
		"Hetzner refills evenly":   {200, headers{"RateLimit-Limit": "1800", "RateLimit-Remaining": "0", "RateLimit-Reset": unix(time.Hour)}, 2 * time.Second},
		"a fixed window":           {200, headers{"X-RateLimit-Limit": "60", "X-RateLimit-Remaining": "0", "X-RateLimit-Reset": unix(time.Minute)}, time.Minute},
		"a reset in seconds":       {200, headers{"RateLimit-Limit": "60", "RateLimit-Remaining": "0", "RateLimit-Reset": "30"}, 30 * time.Second},
		"allowance left":           {200, headers{"RateLimit-Remaining": "1", "RateLimit-Reset": "30"}, 0},
		"a poll hint on a success": {202, headers{"Retry-After": "30"}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				a := newAPI(t, ratelimit.Budget{Requests: 1000, Per: time.Second}, func(_ int, w http.ResponseWriter) {
					for name, value := range tc.headers {
						w.Header().Set(name, value)
					}
					w.WriteHeader(tc.status)
				})
				require.NoError(t, a.get(t.Context()))
				require.NoError(t, a.get(t.Context()))
				assert.Equal(t, tc.want, a.arrived[1].Sub(a.arrived[0]))
			})
		})
	}
}

func TestAPauseHoldsRequestsThatWereAlreadyWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newAPI(t, ratelimit.Budget{Requests: 1, Per: time.Second}, func(n int, w http.ResponseWriter) {
			if n == 2 {
				w.Header().Set("Retry-After", "90")
				w.WriteHeader(http.StatusTooManyRequests)
			}
		})
		var callers sync.WaitGroup
		for range 6 {
			callers.Go(func() { assert.NoError(t, a.get(t.Context())) })
		}
		callers.Wait()
		assert.Equal(t, 90*time.Second, a.arrived[2].Sub(a.arrived[1]))
		assert.Equal(t, 1, busiest(a.arrived, time.Second), "the end of the pause is no stampede")
	})
}

func TestAWaitPastTheDeadlineIsRefusedAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newAPI(t, ratelimit.Budget{Requests: 1, Per: time.Minute}, nil)
		require.NoError(t, a.get(t.Context()))
		start := time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
		defer cancel()
		for range 5 {
			e := provider.Describe(a.get(ctx))
			assert.Equal(t, provider.ClassRateLimited, e.Class)
			assert.True(t, e.Refused)
			assert.Equal(t, time.Minute, e.RetryAfter.Round(time.Second), "a refused request takes no token")
		}
		assert.Zero(t, time.Since(start))
		assert.Len(t, a.arrived, 1)

		ctx, cancel = context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		err := a.get(ctx)
		require.ErrorIs(t, err, context.Canceled)
		assert.True(t, provider.Describe(err).Refused)
	})
}

func TestBadBudgets(t *testing.T) {
	_, err := ratelimit.NewTransport(ratelimit.Budget{Requests: 10}, nil)
	require.ErrorContains(t, err, "make both positive")
	_, err = ratelimit.NewTransport(ratelimit.Budget{Requests: 10, Per: time.Second, Burst: 11}, nil)
	require.ErrorContains(t, err, "give 1 to 10")
}
