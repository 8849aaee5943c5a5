package serverset

import (
	"context"
	"time"

	"github.com/nodescale/nodescale/internal/providerkit"
)

// unfoundFor is how long a server that was removed as absent is looked out for.
const unfoundFor = 10 * time.Minute

// An unfound is the removal of a server that a lagging read did not show, and that we did not
// know, as after a restart. The removal succeeded, but the server may only have been too new.
type unfound struct {
	group string
	at    time.Time
}

func (a *Account) noteUnfound(id, group string) {
	now := a.Now()
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.unfound == nil {
		a.unfound = map[string]unfound{}
	}
	a.unfound[id] = unfound{group, now}
}

// removeLatecomers finishes the removal of unfound servers that have turned up in the group.
func (g *Group) removeLatecomers(ctx context.Context) {
	if ids := g.Account.latecomers(g.Name); len(ids) > 0 {
		ctx, cancel := providerkit.Aside(ctx)
		defer cancel()
		_ = g.Remove(ctx, ids...) // one that fails is listed as it is, and is tried again
	}
}

func (a *Account) latecomers(group string) (ids []string) {
	now := a.Now()
	a.mu.Lock()
	defer a.mu.Unlock()
	for id, u := range a.unfound {
		switch e := a.servers[id]; {
		case now.Sub(u.at) > unfoundFor, e != nil && !e.removed.IsZero():
			delete(a.unfound, id)
		case e != nil && e.Group == group && u.group == group:
			ids = append(ids, id)
		}
	}
	return ids
}
