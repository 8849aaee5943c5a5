package memo

import (
	"context"
	"sync"
	"time"
)

// A Latest is a [Value] that also serves callers who would rather have an old answer than an
// error. The zero value is ready to use.
type Latest[T any] struct {
	fresh  Value[T]
	trying Lock

	mu    sync.Mutex
	value T         // zero until a fetch has worked
	asked time.Time // when the last fetch began, whatever came of it
}

// Get is [Value.Get]. After a fetch has failed, it fetches again whatever the value's age.
func (l *Latest[T]) Get(ctx context.Context, now time.Time, maxAge time.Duration, fetch func(context.Context) (T, error)) (T, error) {
	return l.fresh.Get(ctx, now, maxAge, func(ctx context.Context) (T, error) {
		value, err := fetch(ctx)
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.asked = now; err != nil {
			l.fresh.Forget()
		} else {
			l.value = value
		}
		return value, err
	})
}

// Best returns the last value that was fetched, or zero if there is none. It first tries to
// fetch one if nobody has tried for maxAge.
func (l *Latest[T]) Best(ctx context.Context, now time.Time, maxAge time.Duration, fetch func(context.Context) (T, error)) T {
	if value, due := l.last(now, maxAge); !due {
		return value
	}
	// Callers queue here, so that they share a failure too.
	if l.trying.Acquire(ctx) == nil {
		if _, due := l.last(now, maxAge); due {
			_, _ = l.Get(ctx, now, maxAge, fetch) // the last value serves instead
		}
		l.trying.Release()
	}
	value, _ := l.last(now, maxAge)
	return value
}

func (l *Latest[T]) last(now time.Time, maxAge time.Duration) (value T, due bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.value, l.asked.IsZero() || now.Sub(l.asked).Abs() >= maxAge
}
