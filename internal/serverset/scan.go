package serverset

import (
	"context"
	"slices"
	"time"

	"github.com/nodescale/nodescale/provider"
)

// A scanner keeps an account's entries up to date within its budget. While the allowance covers a
// whole listing, each look is one. Otherwise a look reads as many pages of a slow listing as the
// allowance has, and then the newest servers, so that no order is ever judged by a stale listing.
type scanner struct {
	allowance *allowance
	scan      *scan     // the listing that is under way, if any
	pages     int       // of the last whole listing; 0 while there is none to rely on
	lookedAt  time.Time // when the last look began that read the newest servers
}

// A scan is a listing that may be spread over many looks.
type scan struct {
	began time.Time
	next  Pager // nil after the last page
	pages int
	found map[string]Server
	// cutShort says that the last look ran out of time or budget. To start again might never finish.
	cutShort bool
}

func (s *scanner) affordsListing() bool { return s.allowance.left() >= max(s.pages, 1) }

// look needs the lock for listing.
func (a *Account) look(ctx context.Context, now time.Time) error {
	s := &a.scanner
	sorted, sorts := a.API.(Sorter)
	mustFinish := s.pages <= 1 || !sorts // there is nothing to fall back on, or nothing cheaper
	fresh := s.scan == nil || !sorts || !s.scan.cutShort && (mustFinish || s.affordsListing())
	if fresh {
		s.scan = &scan{began: now, next: a.API.List(), found: map[string]Server{}}
	}
	var err error
	inTime := InFirstThird(ctx) // while orders use the budget up, each request waits for its turn
	for err == nil && s.scan.next != nil && (mustFinish || s.allowance.left() > 0 && inTime()) {
		err = a.readPage(ctx)
	}
	finished, late := s.scan.next == nil, !inTime()
	if err == nil && (!fresh || !finished) {
		err = a.readNewest(ctx, sorted.Newest(), now)
	}
	if err == nil && finished {
		err = a.conclude(ctx, s.scan.found, s.scan.began)
	}
	switch class := provider.ClassOf(err); {
	case err == nil && finished:
		s.pages, s.scan = s.scan.pages, nil
	case class == provider.ClassInvalidConfig: // the cloud may no longer know the page
		s.scan = nil
	default:
		s.scan.cutShort = class == provider.ClassRateLimited || err == nil && late
	}
	return err
}

// InFirstThird returns a check for whether most of the time is left that ctx has now. Work that
// can wait for the next pass stops when it fails.
func InFirstThird(ctx context.Context) func() bool {
	deadline, limited := ctx.Deadline()
	end := time.Now().Add(time.Until(deadline) / 3)
	return func() bool { return !limited || !time.Now().After(end) }
}

func (a *Account) readPage(ctx context.Context) error {
	s := &a.scanner
	s.allowance.spend()
	servers, next, err := s.scan.next(ctx)
	if err != nil {
		return err
	}
	a.absorb(servers, s.scan.found)
	s.scan.next, s.scan.pages = next, s.scan.pages+1
	if next == nil && s.scan.began.After(s.lookedAt) {
		s.lookedAt = s.scan.began
	}
	return nil
}

// readNewest reads back to the servers that an earlier look must have shown.
func (a *Account) readNewest(ctx context.Context, read Pager, now time.Time) error {
	s := &a.scanner
	if s.lookedAt.IsZero() { // the first listing, which has all that is older, is still under way
		s.lookedAt = s.scan.began
	}
	shownBefore := func(server Server) bool { return server.Created.Before(s.lookedAt.Add(-a.Settle)) }
	for read != nil {
		servers, next, err := read(ctx)
		if err != nil {
			return err
		}
		// The cloud's clock may be behind ours, so a page of strangers is not the last either.
		reached := slices.ContainsFunc(servers, func(server Server) bool {
			return shownBefore(server) && (s.pages == 0 || server.Group == "" || a.wasListed(server.ID))
		})
		a.absorb(servers, s.scan.found)
		if read = next; reached {
			break
		}
	}
	s.lookedAt = now
	return nil
}

func (a *Account) wasListed(id string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	e := a.servers[id]
	return e != nil && e.made.IsZero()
}
