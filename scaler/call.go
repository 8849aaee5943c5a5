package scaler

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nodescale/nodescale/internal/lockstep"
	"github.com/nodescale/nodescale/provider"
)

// windUpTime is how long a call gets, once its context has ended, to say how far it got.
const windUpTime = 200 * time.Millisecond

var errExited = errors.New("the call ended its goroutine")

// A callee is something of the user's that the scaler calls, such as one group's Grow.
type callee struct{ role, name string }

// A caller makes every call to a cloud, a workload or the store. It turns a panic into an
// error, and leaves behind a call that ignores the end of its context. Until that call
// returns, its callee gets no other, so goroutines cannot pile up.
type caller struct {
	mu         sync.Mutex
	leftBehind map[callee]int
}

type answer[T any] struct {
	value T
	err   error
	ended bool
}

// call runs f under the timeout.
func call[T any](ctx context.Context, c *caller, timeout time.Duration, to callee, f func(context.Context) (T, error)) (T, error) {
	a := callEach(ctx, c, timeout, []callee{to}, func(ctx context.Context, _ int) (T, error) { return f(ctx) })[0]
	return a.value, a.err
}

// callEach runs f for all callees side by side, under one timeout.
func callEach[T any](ctx context.Context, c *caller, timeout time.Duration, to []callee, f func(ctx context.Context, i int) (T, error)) []answer[T] {
	if lockstep.Of(ctx) != nil {
		answers := make([]answer[T], len(to))
		for i := range answers {
			answers[i].value, answers[i].err = f(ctx, i)
		}
		return answers
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	answers, done, givenUp := make([]answer[T], len(to)), make(chan struct{}), false
	stuck := c.stuckAmong(to)
	one := func(i int) {
		a := answer[T]{ended: true, err: errExited}
		defer func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			if givenUp {
				c.leftBehind[to[i]]--
			} else {
				answers[i] = a
			}
		}()
		if slices.Contains(stuck, i) {
			a.err = &provider.Error{Class: provider.ClassTransient, Refused: true, Message: "not sent, as an earlier call has still not returned"}
			return
		}
		a.err = protect(func() (err error) {
			a.value, err = f(ctx, i)
			return err
		})
	}
	go func() {
		defer close(done)
		inParallel(len(to), one)
	}()
	select {
	case <-done:
		return answers
	case <-ctx.Done():
	}
	select {
	case <-done:
	case <-time.After(windUpTime):
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	givenUp = true
	for i := range answers {
		if !answers[i].ended {
			c.leftBehind[to[i]]++
			answers[i].err = fmt.Errorf("the call ignores its context, and is left behind: %w", ctx.Err())
		}
	}
	return answers
}

// stuckAmong returns the indexes of the callees that have a call left behind.
func (c *caller) stuckAmong(callees []callee) (stuck []int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.leftBehind, func(_ callee, calls int) bool { return calls == 0 })
	for i, to := range callees {
		if c.leftBehind[to] > 0 {
			stuck = append(stuck, i)
		}
	}
	return stuck
}

// protect turns a panic into an error that says where it came from.
func protect(f func() error) (err error) {
	defer func() {
		value := recover()
		if value == nil {
			return
		}
		callers := make([]uintptr, 32)
		frames := runtime.CallersFrames(callers[:runtime.Callers(2, callers)])
		frame, more := frames.Next()
		for more && strings.HasPrefix(frame.Function, "runtime.") {
			frame, more = frames.Next()
		}
		err = fmt.Errorf("panic at %s:%d: %v", path.Base(frame.File), frame.Line, value)
	}()
	if err = f(); err != nil {
		_ = err.Error() // a nil pointer in an error panics here, and not later
	}
	return err
}
