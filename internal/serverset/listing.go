package serverset

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nodescale/nodescale/internal/providerkit"
	"github.com/nodescale/nodescale/provider"
)

// refresh makes sure that there is a listing newer than number seen, begun no earlier than
// notBefore, and returns its number. Each group reads a listing once, so a pass costs one
// however many groups there are, and the next pass gets a new one however soon it comes,
// unless listings have used up their allowance.
func (a *Account) refresh(ctx context.Context, seen int, notBefore time.Time) (int, error) {
	if err := a.listing.Acquire(ctx); err != nil {
		return seen, providerkit.NotSent(err)
	}
	defer a.listing.Release()
	last, now, s := a.lastListing(), a.Now(), &a.scanner
	if s.allowance == nil {
		s.allowance = allowanceOf(a.Budget)
	}
	age, expired := now.Sub(last.at).Abs(), a.expired.Swap(false)
	shared := last.number > seen || !s.affordsListing() && age < s.allowance.refill
	if expired {
		s.scan, s.pages = nil, 0
	} else if shared && age < shareFor && !last.at.Before(notBefore) {
		return last.number, last.err
	}

	err := a.look(ctx, now)
	if errors.Is(ctx.Err(), context.Canceled) { // that is no news for other callers
		if expired {
			a.Expire()
		}
		return seen, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.last = listing{number: last.number + 1, at: now, err: err, whole: last.whole || err == nil}
	return a.last.number, err
}

// ListSince takes a new listing, which begins no earlier than the given time, for an order.
func (a *Account) ListSince(ctx context.Context, notBefore time.Time) error {
	if _, err := a.refresh(ctx, a.lastListing().number, notBefore); err != nil {
		return providerkit.NotSent(err)
	}
	return nil
}

// HasListed reports whether any listing has worked.
func (a *Account) HasListed() bool { return a.lastListing().whole }

func (a *Account) lastListing() listing {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.last
}

// Expire makes the next reader list afresh, as when the listing has to cover more.
func (a *Account) Expire() { a.expired.Store(true) }

// conclude deals with the servers that a whole listing lacks, and those that it should lack.
func (a *Account) conclude(ctx context.Context, found map[string]Server, began time.Time) error {
	// A listing can skip a server, as when pages shift. So one that drops out is asked for.
	gone, missing := map[string]bool{}, a.unaccountedFor(found, began)
	for _, id := range missing[:min(len(missing), maxInquiries)] {
		switch s, exists, err := a.API.Get(ctx, id); {
		case err != nil:
			return err
		case !exists:
			gone[id] = true
		default:
			a.absorb([]Server{s}, found)
		}
	}
	for _, id := range missing[min(len(missing), maxInquiries):] {
		gone[id] = a.missAgain(id)
	}
	if err := a.checkRemovals(ctx, found, began); err != nil {
		return err
	}
	a.dropAbsent(found, gone, began)
	return nil
}

// checkRemovals asks after the servers that were removed long ago and are still listed as if
// they had not been. Either the listing is stale, or the server has survived.
func (a *Account) checkRemovals(ctx context.Context, found map[string]Server, began time.Time) error {
	overdue := a.overdueRemovals(found, began)
	for _, id := range overdue[:min(len(overdue), maxInquiries)] {
		s, exists, err := a.API.Get(ctx, id)
		if err != nil {
			return err
		}
		a.mu.Lock()
		if e := a.servers[id]; e != nil {
			e.removed = began // to be asked after again, if it stays listed
			if exists && s.State != provider.StateDeleting {
				e.removed = time.Time{}
			}
		}
		a.mu.Unlock()
	}
	return nil
}

// overdueRemovals lists those that have waited longest first, so that each gets its turn.
func (a *Account) overdueRemovals(found map[string]Server, began time.Time) (ids []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for id, e := range a.servers {
		s, listed := found[id]
		if listed && s.State != provider.StateDeleting && !e.Ended && !e.removed.IsZero() && began.Sub(e.removed) >= deleteShowsWithin {
			ids = append(ids, id)
		}
	}
	slices.SortFunc(ids, func(x, y string) int {
		return cmp.Or(a.servers[x].removed.Compare(a.servers[y].removed), cmp.Compare(x, y))
	})
	return ids
}

// dropAbsent ends the entries of the servers that are gone.
func (a *Account) dropAbsent(found map[string]Server, gone map[string]bool, began time.Time) {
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
}

// absorb brings the entries up to date with servers that were just read, and adds the owner's to found.
func (a *Account) absorb(servers []Server, found map[string]Server) {
	now := a.Now()
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, s := range servers {
		if s.Group == "" {
			delete(a.servers, s.ID)
			continue
		}
		found[s.ID] = s
		a.entry(s.ID).update(s, now)
	}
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
