package fake

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nodescale/nodescale/provider"
)

// A Fault makes calls go wrong.
type Fault struct {
	// Op is the kind of call that it hits; empty for all.
	Op Op
	// From and Until are when it holds. A zero time leaves that end open.
	From, Until time.Time
	// Times is how many calls it hits; 0 for no limit.
	Times int

	// Err is what the call returns. The default is a plain error, with no class
	// and an unknown outcome.
	Err error
	// LoseReply lets the call take effect before it fails.
	LoseReply bool
	// Hang holds the call until its context ends. A context's deadline is in
	// real time, so with a [Clock] the call times out at once instead.
	Hang bool
}

// Outage fails every call between two times with a transient error.
func Outage(from, until time.Time) Fault {
	return Fault{From: from, Until: until, Err: &provider.Error{
		Class: provider.ClassTransient, Scope: provider.ScopeProject, Code: "unavailable", Message: "the service is unavailable",
	}}
}

// Revoked refuses every call between two times, as if the credential were revoked.
func Revoked(from, until time.Time) Fault {
	return Fault{From: from, Until: until, Err: &provider.Error{
		Class: provider.ClassAuth, Scope: provider.ScopeProject, Refused: true, Code: revokedCode, Message: "the credential is not valid",
	}}
}

const revokedCode = "unauthorized"

// IsRevoked reports whether a [Revoked] fault refuses every call to the cloud now.
// Asking is not a call, so a fake API can check a login without using up other faults.
func (c *Cloud) IsRevoked() (revoked bool) {
	c.do(func(now time.Time) {
		revoked = slices.ContainsFunc(c.faults, func(f *activeFault) bool {
			everywhere := f.group == nil && f.Op == "" && f.Times == 0
			return everywhere && (span{f.From, f.Until}).holds(now) && provider.Describe(f.Err).Code == revokedCode
		})
	})
	return revoked
}

// Throttle refuses the next call of a kind, and tells the caller to wait.
func Throttle(op Op, retryAfter time.Duration) Fault {
	return Fault{Op: op, Times: 1, Err: &provider.Error{
		Class: provider.ClassRateLimited, Scope: provider.ScopeProject, Refused: true, RetryAfter: retryAfter,
		Code: "rate_limit_exceeded", Message: "too many requests",
	}}
}

type activeFault struct {
	Fault
	group *groupData // nil for all
	hits  int
}

func (f *activeFault) holds(op Op, at time.Time) bool {
	return (f.Op == "" || f.Op == op) && (span{f.From, f.Until}).holds(at) && (f.Times == 0 || f.hits < f.Times)
}

// Inject adds a fault to every group. Where several apply, the oldest is used.
func (c *Cloud) Inject(f Fault) { c.inject(f, nil) }

// Inject adds a fault to this group alone.
func (g *Group) Inject(f Fault) { g.cloud.inject(f, g.groupData) }

func (c *Cloud) inject(f Fault, group *groupData) {
	if f.Err == nil {
		f.Err = errors.New("connection reset by peer")
	}
	c.do(func(time.Time) { c.faults = append(c.faults, &activeFault{Fault: f, group: group}) })
}

// ClearFaults takes away every injected fault.
func (c *Cloud) ClearFaults() { c.do(func(time.Time) { c.faults = nil }) }

// call runs effect under the cloud's lock unless a fault prevents it, and records
// the call. Heard tells effect whether the caller will learn of the outcome.
func (g *Group) call(ctx context.Context, call *Call, effect func(heard bool) error) error {
	if err := ctx.Err(); err != nil {
		return &provider.Error{Class: provider.ClassTransient, Refused: true, Message: "not sent: " + err.Error(), Err: err}
	}
	c := g.cloud
	var fault Fault
	c.read(func(now time.Time) {
		c.changes.counted = c.changes.counted && call.Op == OpList
		call.Time, call.Group = now, g.name
		fault = c.hit(g.groupData, call)
		if fault.Err == nil || fault.LoseReply {
			call.Err = effect(fault.Err == nil)
		}
		if fault.Hang {
			call.Err = fmt.Errorf("no reply: %w", context.DeadlineExceeded)
		} else if fault.Err != nil {
			call.Err = fault.Err
		}
		c.log.add(call)
	})
	if fault.Hang && c.clock == nil {
		<-ctx.Done()
		return fmt.Errorf("no reply: %w", ctx.Err())
	}
	return call.Err
}

func (c *Cloud) hit(group *groupData, call *Call) Fault {
	for _, f := range c.faults {
		if (f.group == nil || f.group == group) && f.holds(call.Op, call.Time) {
			f.hits++
			return f.Fault
		}
	}
	return Fault{}
}
