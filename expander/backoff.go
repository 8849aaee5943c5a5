package expander

import (
	"cmp"
	"slices"
	"time"

	"github.com/nodescale/nodescale/provider"
)

// BackoffPolicy says how long failures are avoided. Zero fields take defaults.
type BackoffPolicy struct {
	// Initial is the first wait; it doubles with each failure in a row. The
	// default is 2 minutes.
	Initial time.Duration
	// Max caps the doubling. The default is 30 minutes, or Initial if longer.
	Max time.Duration
	// Misconfigured is the wait after a fault that needs a person: invalid
	// config, auth, not found. The default is 1 hour.
	Misconfigured time.Duration
}

// forgetAfter is how long past its wait a failure still lengthens the next one.
const forgetAfter = 3 * time.Hour

func (p BackoffPolicy) wait(f Failure) time.Duration {
	if f.Class.Misconfigured() {
		return cmp.Or(p.Misconfigured, time.Hour)
	}
	wait := cmp.Or(p.Initial, 2*time.Minute)
	longest := cmp.Or(p.Max, max(wait, 30*time.Minute))
	for range min(f.Count-1, 63) {
		if wait > longest/2 {
			return longest
		}
		wait *= 2
	}
	return min(wait, longest)
}

// Backoff is the failures that are remembered. It is plain data that survives
// JSON; nil is ready to use, and no method modifies its receiver.
type Backoff []Failure

// Fail returns b with err recorded against the group with template t.
//
// Rate limits, conflicts and failures of a single instance are not recorded:
// they call for waiting or a replacement, not for another group. Nor does a
// failure lengthen a wait for the same cause that is still running, so a batch
// of failed machines counts once.
func (b Backoff) Fail(p BackoffPolicy, group string, t provider.Template, err error, now time.Time) Backoff {
	f := NewFailure(group, t, err)
	if err == nil || f.Scope == provider.ScopeInstance || f.Class == provider.ClassRateLimited || f.Class == provider.ClassConflict {
		return b
	}
	var next Backoff
	for _, old := range b.Forget(now) {
		sameCause := old.Class == f.Class && old.Scope == f.Scope && old.Limit == f.Limit && old.Covers(group, t)
		switch {
		case !sameCause:
			next = append(next, old)
		case old.Until.After(now):
			return b
		default:
			f.Count = max(f.Count, old.Count)
		}
	}
	f.Count++
	f.Until = now.Add(max(p.wait(f), provider.Describe(err).RetryAfter))
	return append(next, f)
}

// Blocked returns the failure that keeps the group out the longest, if any does.
func (b Backoff) Blocked(group string, t provider.Template, now time.Time) (Failure, bool) {
	var longest Failure
	found := false
	for i := range b {
		if f := &b[i]; f.Until.After(now) && f.Until.After(longest.Until) && f.Covers(group, t) {
			longest, found = *f, true
		}
	}
	return longest, found
}

// Succeed returns b without the failures that a working node disproves. Ordered
// is when that node was ordered: one from before a wait ended proves nothing.
func (b Backoff) Succeed(group string, t provider.Template, ordered time.Time) Backoff {
	return b.without(func(f Failure) bool { return !f.Until.After(ordered) && f.Covers(group, t) })
}

// Forget returns b without the failures whose wait ended over three hours ago.
func (b Backoff) Forget(now time.Time) Backoff {
	return b.without(func(f Failure) bool { return now.Sub(f.Until) > forgetAfter })
}

func (b Backoff) without(drop func(Failure) bool) Backoff {
	if !slices.ContainsFunc(b, drop) {
		return b
	}
	return slices.DeleteFunc(slices.Clone(b), drop)
}
