package serverset

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nodescale/nodescale/internal/memo"
	"github.com/nodescale/nodescale/provider"
)

const (
	// shareFor is how long a listing serves the groups that have not read it yet.
	shareFor = 5 * time.Second
	// deleteShowsWithin is how long a removed server is taken to be deleting whatever the
	// listing says. One that shows otherwise after that has survived.
	deleteShowsWithin = 5 * time.Minute
)

// An Account is the servers of one owner. Set its exported fields before use.
type Account struct {
	API API
	Now func() time.Time
	// Settle is how long a create may take to show in a listing.
	Settle time.Duration
	// UniqueNames says that the cloud refuses a second server of the same name.
	UniqueNames bool

	listing memo.Lock // held while the cloud is listed

	mu      sync.Mutex
	servers map[string]*entry
	last    listing
}

type listing struct {
	number int // counts from 1
	at     time.Time
	err    error
	whole  bool // this or an earlier one worked
}

// An entry is what is known of one of the owner's servers.
type entry struct {
	Server
	// expected is set for a server that we made, until it has been seen delivered. It is
	// shown even when the cloud does not show it.
	expected bool
	made     time.Time // when we made it, until a listing has had it
	vanished bool
	removed  time.Time
}

// refresh makes sure that there is a listing newer than number seen, and returns its number.
// Each group reads a listing once, so a pass costs one however many groups there are, and
// the next pass gets a new one however soon it comes.
func (a *Account) refresh(ctx context.Context, seen int) (int, error) {
	if err := a.listing.Acquire(ctx); err != nil {
		return seen, notSent(err)
	}
	defer a.listing.Release()
	last, now := a.lastListing(), a.Now()
	if last.number > seen && now.Sub(last.at).Abs() < shareFor {
		return last.number, last.err
	}

	err := a.list(ctx, now)
	if errors.Is(ctx.Err(), context.Canceled) { // that is no news for other callers
		return seen, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.last = listing{number: last.number + 1, at: now, err: err, whole: last.whole || err == nil}
	return a.last.number, err
}

func (a *Account) lastListing() listing {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.last
}

// Expire makes the next reader list afresh, as when the listing has to cover more.
func (a *Account) Expire() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.last.at = time.Time{}
}

func (a *Account) list(ctx context.Context, began time.Time) error {
	servers, err := a.API.List(ctx)
	if err != nil {
		return err
	}
	found := map[string]Server{}
	for _, s := range servers {
		if s.Group != "" {
			found[s.ID] = s
		}
	}
	// A listing can skip a server, as when pages shift. So one that drops out is asked for.
	gone := map[string]bool{}
	for _, id := range a.unaccountedFor(found, began) {
		s, exists, err := a.API.Get(ctx, id)
		if err != nil {
			return err
		}
		if exists && s.Group != "" {
			found[id] = s
		} else {
			gone[id] = true
		}
	}

	a.mu.Lock()
	defer a.mu.Unlock()
	for id, e := range a.servers {
		switch _, listed := found[id]; {
		case listed:
		case e.State == provider.StateDeleting || !e.removed.IsZero():
			if e.made.IsZero() || began.Sub(e.made) >= a.Settle { // or a late listing would bring it back
				delete(a.servers, id)
			}
		case gone[id] && e.expected:
			e.vanished = true
			e.fail()
		case gone[id]:
			delete(a.servers, id)
		}
	}
	for id, s := range found {
		e := a.entry(id)
		if e.expected && e.removed.IsZero() && s.State == provider.StateDeleting { // by another hand
			e.fail()
			continue
		}
		e.Server, e.made, e.vanished = s, time.Time{}, false
		e.expected = e.expected && (s.State == provider.StatePending || s.State == provider.StateFailed)
		if began.Sub(e.removed) >= deleteShowsWithin {
			e.removed = time.Time{}
		}
	}
	return nil
}

// unaccountedFor lists the servers that a listing should have had, and did not.
func (a *Account) unaccountedFor(found map[string]Server, began time.Time) (ids []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for id, e := range a.servers {
		_, listed := found[id]
		lagging := !e.made.IsZero() && began.Sub(e.made) < a.Settle
		if !listed && !lagging && !e.vanished && e.removed.IsZero() && e.State != provider.StateDeleting {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}

func (e *entry) fail() {
	if e.State != provider.StateFailed {
		e.State, e.Err = provider.StateFailed, &provider.Error{
			Class: provider.ClassTransient, Scope: provider.ScopeInstance, Message: "the server vanished before it was delivered",
		}
	}
}

// Fail gives the cause for a server that we made, and that no listing may ever show.
func (a *Account) Fail(id string, cause error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if e := a.servers[id]; e != nil && e.expected {
		e.State, e.Err = provider.StateFailed, cause
	}
}

func (a *Account) entry(id string) *entry {
	if a.servers == nil {
		a.servers = map[string]*entry{}
	}
	if a.servers[id] == nil {
		a.servers[id] = &entry{}
	}
	return a.servers[id]
}

func (a *Account) noteMade(s Server) {
	a.mu.Lock()
	defer a.mu.Unlock()
	e := a.entry(s.ID)
	if e.ID == "" { // a listing that ran meanwhile may know better
		e.Server, e.made = s, a.Now()
	}
	e.expected = e.State == provider.StatePending || e.State == provider.StateFailed
}

func (a *Account) noteRemoved(s Server) {
	a.mu.Lock()
	defer a.mu.Unlock()
	e := a.entry(s.ID)
	if e.ID == "" {
		e.Server = s
	}
	if e.removed = a.Now(); e.vanished {
		delete(a.servers, s.ID)
	}
}

// instances returns what is known of a group, oldest first.
func (a *Account) instances(group string) (all []provider.Instance) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for e := range maps.Values(a.servers) {
		if in := e.Instance; e.Group == group {
			if !e.removed.IsZero() {
				in.State, in.Err = provider.StateDeleting, nil
			}
			all = append(all, in)
		}
	}
	slices.SortFunc(all, func(a, b provider.Instance) int { return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID)) })
	return all
}

func (a *Account) known(id string) (Server, bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if e := a.servers[id]; e != nil {
		return e.Server, true
	}
	return Server{}, false
}
