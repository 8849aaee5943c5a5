package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/nodescale/nodescale/expander"
	"github.com/nodescale/nodescale/internal/moment"
	"github.com/nodescale/nodescale/internal/plan/draft"
	"github.com/nodescale/nodescale/internal/plan/why"
	"github.com/nodescale/nodescale/provider"
)

// blindGrace is how long demand waits for a group that cannot be read before
// it falls back, so that one failed listing buys nothing dearer.
const blindGrace = 30 * time.Second

// othersGet is how long other groups get to themselves after a backoff that one group keeps bringing on them all.
const othersGet = time.Minute

// Waits are the causes for a group to wait that reach across pools.
type waits struct {
	asked []*expander.Failure // by clouds, and not over
	// othersTurn has the groups that wait until others have been tried. A failure that seems to be the whole
	// project's may be one group's alone, which would otherwise bar the rest anew each time that the backoff ends.
	// So the groups that have not caused it go first, and then the others in the order in which they last did.
	othersTurn map[string]time.Time
}

func waitsIn(pools []*pool, backoff expander.Backoff, now time.Time) (w waits) {
	var all []*draft.Group
	for _, p := range pools {
		all = append(all, p.fleet.Groups()...)
	}
	for _, g := range all {
		if g.Saved.WaitsUntil().After(now) && !lacksUserData(g.Saved) {
			w.asked = append(w.asked, g.Saved.Wait)
		}
	}
	w.othersTurn = map[string]time.Time{}
	for _, f := range backoff {
		if f.Count < 2 || f.Until.After(now) {
			continue
		}
		if overlapping, last := outlasting(f, backoff, all); now.Sub(last) < othersGet*time.Duration(len(all)) {
			w.takeTurns(f, overlapping, all)
		}
	}
	return w
}

// outlasting returns the other groups' repeated failures that were in force when f ended, and when the last of them all ends.
func outlasting(f expander.Failure, backoff expander.Backoff, all []*draft.Group) (others expander.Backoff, last time.Time) {
	last = f.Until
	for _, other := range backoff {
		if other.Count > 1 && other.Until.After(f.Until) && slices.ContainsFunc(all, func(g *draft.Group) bool {
			return g.Name == other.Group && !g.Saved.BarredOthers.IsZero() && !g.Saved.BarredOthers.After(f.Until)
		}) {
			others, last = append(others, other), moment.Later(last, other.Until)
		}
	}
	return others, last
}

// takeTurns lets the groups that f has covered come back one after another. A turn begins only once
// no overlapping failure covers the group, or two groups could keep a third out between them.
func (w waits) takeTurns(f expander.Failure, overlapping expander.Backoff, all []*draft.Group) {
	covered := draft.Those(all, func(g *draft.Group) bool { return f.Covers(g.Name, g.Template) })
	failedAt := func(g *draft.Group) time.Time {
		if g.Name == f.Group {
			return f.Until
		}
		return g.Saved.BarredOthers
	}
	slices.SortStableFunc(covered, func(a, b *draft.Group) int { return failedAt(a).Compare(failedAt(b)) })
	turn, free := f.Until, f.Until
	for i, g := range covered {
		if i > 0 && failedAt(g).After(failedAt(covered[i-1])) {
			turn = moment.Later(turn, free).Add(othersGet)
		}
		w.othersTurn[g.Name] = moment.Later(w.othersTurn[g.Name], turn)
		if other, blocked := overlapping.Blocked(g.Name, g.Template, f.Until); blocked && other.Group != g.Name {
			free = moment.Later(free, other.Until)
		}
	}
}

// screen notes which groups cannot be chosen, and which can but must be waited for.
func screen(fleet *draft.Pool, backoff expander.Backoff, waits waits, unloadedUntil time.Time, longestWait time.Duration) {
	for _, g := range fleet.Groups() {
		if f, blocked := backoff.Blocked(g.Name, g.Template, fleet.Now); blocked {
			g.Barred = &why.Decision{Reason: why.Backoff, Class: f.Class, Until: f.Until, Detail: fmt.Sprintf("%v in %s: %s", f.Class, f.Group, f.Message)}
		} else if g.ReadErr != nil {
			screenBlind(fleet, g, longestWait)
		} else if until := waits.othersTurn[g.Name]; until.After(fleet.Now) {
			g.Barred = &why.Decision{Reason: why.Tried, Until: until, Detail: "its failures have kept other groups out, so they are tried first"}
		}
		screenUserData(g, fleet.Now)
		if fleet.Bounds.Paused {
			g.Barred = fleet.Frozen()
		}
		if g.Saved.BarredSince = cmp.Or(g.Saved.BarredSince, fleet.Now); g.Barred == nil {
			g.Saved.BarredSince = time.Time{}
		}
		if g.Waiting != nil {
			continue
		}
		for _, w := range waits.asked {
			if (g.Waiting == nil || w.Until.After(g.Waiting.Until)) && w.Covers(g.Name, g.Template) {
				g.Waiting = &why.Decision{Reason: why.RetryLater, Class: w.Class, Until: w.Until, Detail: cmp.Or(w.Message, w.Class.String())}
			}
		}
		if unloadedUntil.After(fleet.Now) {
			g.Waiting = &why.Decision{Reason: why.Store, Until: unloadedUntil, Detail: "the state has never loaded, so earlier orders get time to show"}
		}
	}
}

func screenBlind(fleet *draft.Pool, g *draft.Group, longestWait time.Duration) {
	e, grace := provider.Describe(g.ReadErr), blindGrace
	if asksToWait(e) {
		grace = longestWait
	}
	d := &why.Decision{Reason: why.Unobserved, Class: e.Class, Detail: fmt.Sprintf("%s cannot be read: %v", g.Name, g.ReadErr)}
	switch until := g.Saved.BlindSince.Add(grace); {
	case e.Class.Misconfigured() || !fleet.Now.Before(until):
		g.Barred = d
	case g.HasTemplate && g.Assumed == 0:
		g.Waiting, d.Until = d, until
	default: // with no template or size it cannot be chosen, so those that would lose to it wait instead
		g.Barred, d.Until = d, until
		for _, other := range fleet.Groups() {
			if other.Tier() > g.Tier() {
				other.Waiting = d
			}
		}
	}
}
