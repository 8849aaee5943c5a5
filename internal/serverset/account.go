package serverset

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nodescale/nodescale/internal/memo"
	"github.com/nodescale/nodescale/internal/providerkit"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/ratelimit"
)

const (
	// shareFor is how long a listing serves the groups that have not read it yet.
	shareFor = 5 * time.Second
	// deleteShowsWithin is how long a removed server is taken to be deleting whatever the
	// listing says. One that shows otherwise after that is asked after, as it may have survived.
	deleteShowsWithin = 5 * time.Minute
	// maxInquiries is how many missing servers one listing asks after. The rest are gone
	// once a second listing lacks them too.
	maxInquiries = 10
	// failureIsNewsFor is how old a server may be that has failed and ended when it is first seen,
	// and still be shown. An older one was most likely dealt with before a restart.
	failureIsNewsFor = 5 * time.Minute
)

// An Account is the servers of one owner. Set its exported fields before use.
type Account struct {
	API API
	Now func() time.Time
	// Settle is how long a create may take to show in a listing.
	Settle time.Duration
	// UniqueNames says that the cloud refuses a second server of the same name.
	UniqueNames bool
	// Budget is that of all the API's calls. Whole listings keep to a part of it. Zero is no limit.
	Budget ratelimit.Budget

	listing memo.Lock // held while the cloud is listed
	scanner scanner   // guarded by listing
	expired atomic.Bool

	// growing is held while a group fills an order. It is kept here, since a group may be opened more than once.
	growing memo.Table[string, memo.Lock]
	images  memo.Table[string, memo.Latest[string]] // by the key of their query

	mu      sync.Mutex
	servers map[string]*entry
	last    listing
	unfound map[string]unfound // by ID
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
	missed   bool      // the last listing lacked it, and it was not asked after
	ran      bool      // it has been seen delivered
	vanished bool
	removed  time.Time
}

// missAgain notes that a listing lacked the server, and reports whether the last one did too.
func (a *Account) missAgain(id string) (again bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if e := a.servers[id]; e != nil {
		again, e.missed = e.missed, true
	}
	return again
}

func (e *entry) fail() {
	if e.State != provider.StateFailed {
		e.State, e.Err = provider.StateFailed, cmp.Or(e.Err, providerkit.Vanished())
	}
}

// update takes in what the cloud says of the server now.
func (e *entry) update(s Server, now time.Time) {
	switch {
	case e.Ended: // a stale reply cannot bring it back
	case e.expected && e.removed.IsZero() && s.State == provider.StateDeleting: // by another hand
		if e.Ended = s.Ended; e.State != provider.StateFailed {
			e.Err = s.Err
		}
		e.fail()
	default:
		if e.ID == "" && s.Ended && now.Sub(s.Created) > failureIsNewsFor {
			s.State = provider.StateDeleting
		}
		e.Server, e.made, e.missed, e.vanished = s, time.Time{}, false, false
		e.expected = e.expected && s.undelivered()
		e.ran = e.ran || s.State == provider.StateRunning || s.State == provider.StateStopped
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

// Accept notes a server that an order has got. It is shown from now on, whatever listings say.
func (a *Account) Accept(s Server) {
	a.mu.Lock()
	defer a.mu.Unlock()
	e := a.entry(s.ID)
	if e.ID == "" { // a listing that ran meanwhile may know better
		e.Server, e.made = s, a.Now()
	}
	if e.State == provider.StateDeleting && e.Err != nil && !e.ran && e.removed.IsZero() {
		e.fail()
	}
	e.expected = e.undelivered()
}

// noteRemoved needs no more than the ID of a server that was absent.
func (a *Account) noteRemoved(s Server) {
	a.mu.Lock()
	defer a.mu.Unlock()
	e := a.entry(s.ID)
	if e.ID == "" {
		e.Server = s
	}
	if e.removed = a.Now(); e.vanished || e.Group == "" {
		delete(a.servers, s.ID)
	}
}

// instances returns what is known of a group, oldest first.
func (a *Account) instances(group string) (all []provider.Instance) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for e := range maps.Values(a.servers) {
		in := e.Instance
		going := !e.removed.IsZero() || in.State == provider.StateDeleting
		if going {
			in.State, in.Err = provider.StateDeleting, nil
		}
		if e.Group == group && (!going || !e.Ended) {
			all = append(all, in)
		}
	}
	slices.SortFunc(all, func(a, b provider.Instance) int { return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID)) })
	return all
}

// Members returns all that is known of an order's servers, including those that have ended.
func (g *Group) Members(order string) (members []Server) {
	a := g.Account
	a.mu.Lock()
	defer a.mu.Unlock()
	for e := range maps.Values(a.servers) {
		if e.Group == g.Name && e.OrderID == order {
			members = append(members, e.Server)
		}
	}
	return members
}
