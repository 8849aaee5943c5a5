package ratelimit_test

import (
	"context"
	"math"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/ratelimit"
)

// busiest returns the most of the sorted times that any span of the length holds.
func busiest(times []time.Time, span time.Duration) (most int) {
	first := 0
	for i, t := range times {
		for t.Sub(times[first]) >= span {
			first++
		}
		most = max(most, i-first+1)
	}
	return most
}

func TestBatchHoldsInEverySpan(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		b := ratelimit.Batch{Size: 1 + random.IntN(9), Delay: time.Duration(1+random.IntN(60)) * time.Second}
		var history ratelimit.History
		var creates []time.Time
		now := time.Unix(0, 0)
		for range 300 {
			now = now.Add(time.Duration(random.IntN(8)) * time.Second)
			allowed := b.Allow(history, 0, now)
			if allowed.Now == 0 {
				require.Zero(t, b.Allow(history, 0, allowed.Next.Add(-1)).Now)
				require.Positive(t, b.Allow(history, 0, allowed.Next).Now)
			}
			n := min(random.IntN(12), allowed.Now)
			history = b.Record(history, n, now)
			for range n {
				creates = append(creates, now)
			}
			require.LessOrEqual(t, len(history), b.Size)
		}
		require.Equal(t, b.Size, busiest(creates, b.Delay), "%+v", b)
	}
}

func TestBatchBootingCap(t *testing.T) {
	b := ratelimit.Batch{Size: 5, Delay: time.Minute, MaxBooting: 8}
	for booting, want := range map[int]int{-1: 5, 0: 5, 6: 2, 8: 0, 20: 0} {
		assert.Equal(t, want, b.Allow(nil, booting, time.Time{}).Now)
	}
	assert.Equal(t, math.MaxInt, ratelimit.Batch{}.Allow(nil, 1000, time.Time{}).Now)
}

func TestBatchValidate(t *testing.T) {
	for b, want := range map[ratelimit.Batch]string{
		{Size: 5}:            "give the time between batches",
		{Delay: time.Second}: "has no batch size",
		{Size: -1}:           "batch size -1 is negative",
		{MaxBooting: -1}:     "booting cap -1 is negative",
	} {
		_, err := ratelimit.NewLimiter(b)
		require.ErrorContains(t, err, want)
	}
	require.NoError(t, ratelimit.Batch{MaxBooting: 3}.Validate())
}

func TestLimiterHoldsGoroutinesToBothLimits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter, err := ratelimit.NewLimiter(ratelimit.Batch{Size: 5, Delay: 30 * time.Second, MaxBooting: 8})
		require.NoError(t, err)
		var mu sync.Mutex
		var creates []time.Time
		var jobs sync.WaitGroup
		for range 3 {
			jobs.Go(func() {
				for left := 20; left > 0; {
					n, err := limiter.Acquire(t.Context(), left)
					if err != nil {
						t.Error(err)
						return
					}
					left -= n
					mu.Lock()
					for range n {
						creates = append(creates, time.Now())
					}
					mu.Unlock()
					time.AfterFunc(100*time.Second, func() { limiter.Done(n) })
				}
			})
		}
		jobs.Wait()
		assert.Len(t, creates, 60)
		assert.Equal(t, 5, busiest(creates, 30*time.Second))
		assert.Equal(t, 8, busiest(creates, 100*time.Second))
	})
}

func TestLimiterGivesUpWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter, err := ratelimit.NewLimiter(ratelimit.Batch{MaxBooting: 1})
		require.NoError(t, err)
		_, err = limiter.Acquire(t.Context(), 1)
		require.NoError(t, err)

		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		_, err = limiter.Acquire(ctx, 1)
		require.ErrorIs(t, err, context.DeadlineExceeded)

		limiter.Done(1)
		n, err := limiter.Acquire(t.Context(), 4)
		require.NoError(t, err)
		assert.Equal(t, 1, n, "the waiter that gave up took nothing")
	})
}

func TestZeroLimiterAllowsEverything(t *testing.T) {
	var limiter ratelimit.Limiter
	n, err := limiter.Acquire(t.Context(), 1000)
	require.NoError(t, err)
	assert.Equal(t, 1000, n)
	limiter.Done(n)
}
