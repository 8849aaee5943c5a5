package ratelimit

import (
	"context"
	"fmt"
	"sync"
	"time"
)

// A Limiter holds goroutines to one [Batch], first come first served. It runs
// nothing in the background. The zero Limiter allows everything.
type Limiter struct {
	batch Batch
	turn  chan struct{} // held by the one waiter that may take the next allowance
	freed chan struct{} // tells that waiter of a finished boot

	mu      sync.Mutex
	history History
	booting int
}

// NewLimiter returns a limiter for b.
func NewLimiter(b Batch) (*Limiter, error) {
	if err := b.Validate(); err != nil {
		return nil, err
	}
	return &Limiter{batch: b, turn: make(chan struct{}, 1), freed: make(chan struct{}, 1)}, nil
}

// Acquire waits until at least one create is allowed, and takes as many as it
// can, up to want. Each counts as booting until it is passed to [Limiter.Done].
func (l *Limiter) Acquire(ctx context.Context, want int) (granted int, err error) {
	if want <= 0 || l.turn == nil {
		return max(want, 0), nil
	}
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
	}
	for ctx.Err() == nil {
		granted, next := l.take(want)
		if granted > 0 {
			return granted, nil
		}
		var expired <-chan time.Time
		if !next.IsZero() {
			expired = time.After(time.Until(next))
		}
		select {
		case <-expired:
		case <-l.freed:
		case <-ctx.Done():
		}
	}
	return 0, fmt.Errorf("waiting for the batch limit: %w", ctx.Err())
}

func (l *Limiter) take(want int) (granted int, next time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	allowed := l.batch.Allow(l.history, l.booting, now)
	granted = min(want, allowed.Now)
	l.history = l.batch.Record(l.history, granted, now)
	l.booting += granted
	return granted, allowed.Next
}

// Done says that n machines have booted, or never will.
func (l *Limiter) Done(n int) {
	l.mu.Lock()
	l.booting = max(l.booting-max(n, 0), 0)
	l.mu.Unlock()
	select {
	case l.freed <- struct{}{}:
	default:
	}
}
