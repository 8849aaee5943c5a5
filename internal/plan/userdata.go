package plan

import (
	"slices"
	"time"

	"github.com/nodescale/nodescale/internal/plan/draft"
	"github.com/nodescale/nodescale/internal/plan/why"
	"github.com/nodescale/nodescale/internal/state"
	"github.com/nodescale/nodescale/provider"
)

// This file has what follows when the user's own function for user data fails. That says nothing
// about the cloud, so no group is backed off, and orders go on as soon as the function works.

const (
	// userDataDelay is the wait before a group's function is called again.
	userDataDelay = 10 * time.Second
	// userDataGrace is how long demand waits for that group, so that a short outage buys nothing dearer.
	userDataGrace = 30 * time.Second
)

// lacksUserData reports whether the group's last wait was for its user data.
func lacksUserData(g *state.Group) bool {
	return g.Wait != nil && g.Wait.Class == provider.ClassTransient
}

// waitForUserData holds orders to the group alone, and says until when.
func (b blame) waitForUserData(r *Result, e provider.Error) time.Time {
	until := b.wait(r.Group, r.Template, &provider.Error{Class: provider.ClassTransient, Message: e.Message, RetryAfter: max(e.RetryAfter, userDataDelay)})
	// Calls that outlast the wait would let two groups take turns for ever, and a third never be tried.
	if g := b.state.Group(r.Group); b.now.Sub(r.Planned) >= userDataDelay && b.now.Sub(g.WaitSince) >= userDataGrace {
		g.Tried = b.now
	}
	return until
}

// screenUserData makes demand wait for the group at first. Later it lets other groups be tried
// between the calls, as their functions may work.
func screenUserData(g *draft.Group, now time.Time) {
	w := g.Saved.Wait
	if !lacksUserData(g.Saved) || !w.Until.After(now) || g.Barred != nil {
		return
	}
	d := &why.Decision{Reason: why.UserData, Class: w.Class, Until: w.Until, Detail: w.Message}
	if w.Until.Sub(g.Saved.WaitSince) > userDataGrace {
		g.Barred = d
	} else {
		g.Waiting = d
	}
}

// awaitsItsTurn reports whether the group lacks user data, and nodes are on their way from another in its place.
// Its failure is remembered for that long, or it would count as a group that works.
func awaitsItsTurn(fleet *draft.Pool, g *draft.Group) bool {
	return lacksUserData(g.Saved) && slices.ContainsFunc(fleet.Groups(), func(other *draft.Group) bool {
		return len(other.Planned()) > 0 || !g.Saved.WaitSince.IsZero() && other.Count((*draft.Node).IsBooting) > 0
	})
}
