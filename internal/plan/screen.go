package plan

import (
	"cmp"
	"fmt"
	"time"

	"github.com/nodescale/nodescale/expander"
	"github.com/nodescale/nodescale/internal/plan/draft"
	"github.com/nodescale/nodescale/internal/plan/why"
	"github.com/nodescale/nodescale/provider"
)

// blindGrace is how long demand waits for a group that cannot be read before
// it falls back, so that one failed listing buys nothing dearer.
const blindGrace = 30 * time.Second

// Waits are the causes for a group to wait that reach across pools.
type waits struct {
	asked []*expander.Failure // by clouds, and not over
	// othersTurn has the groups that wait until others have been tried.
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
	w.othersTurn = othersTurns(all, backoff, now)
	return w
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
