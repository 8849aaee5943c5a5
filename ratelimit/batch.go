// Package ratelimit keeps a burst of demand from becoming a burst of calls.
//
// A [Batch] limits how many machines are created at a time. It is a value that
// answers from a [History] and the time; a [Limiter] wraps it for goroutines
// that would rather wait. A [Transport] sits beneath a cloud's SDK and limits
// requests of every kind, so that polls and retries count.
package ratelimit

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/nodescale/nodescale/internal/moment"
)

// A Batch allows at most Size creates in any span of Delay, and at most
// MaxBooting machines on their way up. Unlike a token bucket it saves nothing
// up: an idle hour earns no larger burst. The zero Batch allows everything.
type Batch struct {
	Size       int // 0 for no limit
	Delay      time.Duration
	MaxBooting int // 0 for no limit
}

// Validate reports everything that is wrong with b.
func (b Batch) Validate() error {
	var faults []error
	if b.Size < 0 {
		faults = append(faults, fmt.Errorf("batch size %d is negative: give the creates allowed at a time, or 0 for no limit", b.Size))
	}
	if b.MaxBooting < 0 {
		faults = append(faults, fmt.Errorf("booting cap %d is negative: give the machines that may boot at once, or 0 for no limit", b.MaxBooting))
	}
	if b.Delay < 0 || b.Delay == 0 && b.Size > 0 {
		faults = append(faults, fmt.Errorf("batch delay %v limits nothing: give the time between batches, such as 30s", b.Delay))
	}
	if b.Delay > 0 && b.Size == 0 {
		faults = append(faults, fmt.Errorf("batch delay %v has no batch size: give the creates allowed in that time", b.Delay))
	}
	return errors.Join(faults...)
}

// An Event is Count creates at one time.
type Event struct {
	At    time.Time `json:"at"`
	Count int       `json:"count"`
}

// History is the recent creates under one limit, in any order.
type History []Event

// An Allowance says how many may go now, and when more may.
type Allowance struct {
	// Now is math.MaxInt where nothing limits it.
	Now int
	// Next is when the oldest create of the history stops counting. It is zero
	// if none counts, and then only a finished boot can raise the allowance.
	Next time.Time
}

// Allow says what the limit allows at the time now, given the recent creates
// and the number of machines still booting. It changes and queues nothing.
func (b Batch) Allow(h History, booting int, now time.Time) Allowance {
	a := Allowance{Now: math.MaxInt}
	if b.Size > 0 {
		a.Now = b.Size
		for _, e := range h {
			if ends := e.At.Add(b.Delay); e.Count > 0 && ends.After(now) {
				a.Now, a.Next = max(a.Now-e.Count, 0), moment.Sooner(a.Next, ends)
			}
		}
	}
	if b.MaxBooting > 0 {
		a.Now = min(a.Now, max(b.MaxBooting-max(booting, 0), 0))
	}
	return a
}

// Record returns h with count creates added at the time now, and without the
// events that no longer count. It does not modify h.
func (b Batch) Record(h History, count int, now time.Time) History {
	if b.Size <= 0 {
		return nil
	}
	h = append(slices.Clone(h), Event{At: now, Count: count})
	return slices.DeleteFunc(h, func(e Event) bool { return e.Count <= 0 || !e.At.Add(b.Delay).After(now) })
}
