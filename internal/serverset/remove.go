package serverset

import (
	"context"
	"maps"
	"slices"

	"github.com/nodescale/nodescale/internal/providerkit"
	"github.com/nodescale/nodescale/provider"
)

// Remove deletes the group's servers with the given IDs.
func (g *Group) Remove(ctx context.Context, ids ...string) error {
	_, err := g.remove(ctx, ids, false)
	return err
}

// Withdraw reads the servers again, and deletes those that are pending or failed.
func (g *Group) Withdraw(ctx context.Context, ids ...string) (withdrawn []string, err error) {
	return g.remove(ctx, ids, true)
}

// A removal is one call of Remove or Withdraw. It reads each server first, since its mark may
// have changed since any listing.
type removal struct {
	*Group
	undeliveredOnly bool

	gone   []string
	failed map[string]error
}

func (g *Group) remove(ctx context.Context, ids []string, undeliveredOnly bool) (gone []string, err error) {
	if err := g.Usable(); err != nil {
		return nil, err
	}
	r := &removal{Group: g, undeliveredOnly: undeliveredOnly, failed: map[string]error{}}
	switch api := g.Account.API.(type) {
	case BatchDeleter:
		r.together(ctx, api, ids)
	case Deleter:
		r.singly(ctx, api, ids)
	default:
		return nil, providerkit.Misconfigured("a %T cannot delete servers: make it a Deleter or a BatchDeleter", api)
	}
	return r.gone, providerkit.RemoveError(r.failed)
}

// Halts reports whether the remaining calls of a removal would only meet the error again.
func Halts(ctx context.Context, err error) bool {
	return provider.ScopeOf(err) == provider.ScopeProject || ctx.Err() != nil
}

func (r *removal) singly(ctx context.Context, api Deleter, ids []string) {
	var halt error
	for _, id := range ids {
		err := halt
		if halt == nil {
			err = r.one(ctx, api, id)
		}
		if err != nil {
			r.failed[id] = err
		}
		if Halts(ctx, err) {
			halt = err
		}
	}
}

func (r *removal) one(ctx context.Context, api Deleter, id string) error {
	s, exists, err := r.Account.API.Get(ctx, id)
	if err != nil || !r.needsDelete(id, s, exists) {
		return err
	}
	if err := api.Delete(ctx, id); err != nil {
		return err
	}
	r.done(s)
	return nil
}

func (r *removal) together(ctx context.Context, api BatchDeleter, ids []string) {
	ids = slices.Compact(slices.Sorted(slices.Values(ids)))
	read, err := api.GetAll(ctx, ids)
	if err != nil {
		for _, id := range ids {
			r.failed[id] = providerkit.NotSent(err)
		}
		return
	}
	// A server that the read lacks may be too new for it, so what was last known of it counts.
	servers := r.Account.known(ids)
	for _, s := range read {
		servers[s.ID] = s
	}
	var victims []Server
	for _, id := range ids {
		s, exists := servers[id]
		if r.needsDelete(id, s, exists) {
			victims = append(victims, s)
		} else if !exists && !r.undeliveredOnly {
			r.Account.noteUnfound(id, r.Name)
		}
	}
	maps.Copy(r.failed, api.DeleteAll(ctx, victims))
	for _, s := range victims {
		if r.failed[s.ID] == nil {
			r.done(s)
		}
	}
}

// needsDelete reports whether the server is to be deleted. If not, it notes what became of it.
func (r *removal) needsDelete(id string, s Server, exists bool) bool {
	switch {
	case !exists:
		s.ID = id
		r.done(s)
	case s.Group != r.Name:
		r.failed[id] = providerkit.NotOwned(r.Name)
	case s.State == provider.StateDeleting || s.Ended:
		r.done(s)
	default:
		return !r.undeliveredOnly || s.undelivered()
	}
	return false
}

func (r *removal) done(s Server) {
	r.Account.noteRemoved(s)
	r.gone = append(r.gone, s.ID)
}

func (a *Account) known(ids []string) map[string]Server {
	a.mu.Lock()
	defer a.mu.Unlock()
	servers := map[string]Server{}
	for _, id := range ids {
		if e := a.servers[id]; e != nil {
			servers[id] = e.Server
		}
	}
	return servers
}
