package fake

import (
	"slices"
	"sync"
	"time"

	"github.com/nodescale/nodescale/provider"
)

// Unlimited lifts a stock or a quota.
const Unlimited = -1

// Servers is the quota that every machine draws on.
const Servers = "servers"

// A Cloud is one account. Make one with [NewCloud]; the zero value is one with no name.
type Cloud struct {
	clock          *Clock // nil for time.Now
	project        string
	seed           uint64
	duplicateNames bool

	mu         sync.Mutex
	listingLag time.Duration
	deleteTime time.Duration
	quotas     map[string]int
	stocks     map[stockKey]*stock
	coming     []stockChange // in order of time
	groups     map[groupKey]*groupData
	listed     []*machine // those that exist, or that a lagging listing still shows
	firstGone  time.Time  // the earliest that a listed machine is due to leave; zero if none is
	queue      []*machine // those that wait for room
	history    []*machine
	faults     []*activeFault
	log        callLog
	changes    changes
}

// An Option sets up a [Cloud].
type Option func(*Cloud)

// WithClock runs the cloud on virtual time.
func WithClock(clock *Clock) Option { return func(c *Cloud) { c.clock = clock } }

// WithSeed seeds the cloud's chance events. The default is 0.
func WithSeed(seed uint64) Option { return func(c *Cloud) { c.seed = seed } }

// WithProject names the account; the default is "default". Give each cloud in a
// test its own name, or a failure of one account is taken to cover the other.
func WithProject(name string) Option { return func(c *Cloud) { c.project = name } }

// WithDuplicateNames takes away the uniqueness guard, as on OpenStack. A repeated
// order must then wait out the listing lag before it can create anything.
func WithDuplicateNames() Option { return func(c *Cloud) { c.duplicateNames = true } }

// NewCloud returns a well-behaved cloud with endless stock, on which machines
// boot in a minute.
func NewCloud(options ...Option) *Cloud {
	c := &Cloud{project: "default"}
	for _, apply := range options {
		apply(c)
	}
	return c
}

// Now returns the time on the cloud's clock.
func (c *Cloud) Now() time.Time {
	if c.clock != nil {
		return c.clock.Now()
	}
	return time.Now()
}

// Project returns the account's name.
func (c *Cloud) Project() string { return c.project }

// SetQuota caps the machines that draw on the named limit: [Servers], or a name
// in their [provider.Template.Limits]. Failed and deleting machines count.
func (c *Cloud) SetQuota(name string, machines int) {
	c.do(func(time.Time) { c.quotas[name] = machines })
}

// SetListingLag makes listings show the cloud as it was d ago.
func (c *Cloud) SetListingLag(d time.Duration) { c.do(func(time.Time) { c.listingLag = d }) }

// ListingLag returns what was given to [Cloud.SetListingLag].
func (c *Cloud) ListingLag() (d time.Duration) {
	c.read(func(time.Time) { d = c.listingLag })
	return d
}

// SetDeleteTime makes a removed machine linger for d, holding its stock and quota.
func (c *Cloud) SetDeleteTime(d time.Duration) { c.do(func(time.Time) { c.deleteTime = d }) }

// Preempt makes machines vanish now, without notice.
func (c *Cloud) Preempt(ids ...string) { c.each(ids, c.end) }

// Interrupt announces now that machines will vanish after the given time, as they then do.
func (c *Cloud) Interrupt(after time.Duration, ids ...string) {
	c.each(ids, func(m *machine, now time.Time) {
		if at := now.Add(after); !reached(m.gone, at) {
			m.warned, m.interruptAt = now, at
			c.end(m, at)
		}
	})
}

// Stop powers machines off, as a cloud does to a spot machine that it takes back.
// They show as [provider.StateStopped], and keep their stock and quota. One that
// is still pending stops as soon as it is up.
func (c *Cloud) Stop(ids ...string) {
	c.each(ids, func(m *machine, now time.Time) {
		if !m.stopped(now) {
			m.stops = append(m.stops, span{from: now})
		}
	})
}

// Start makes stopped machines run again, at once.
func (c *Cloud) Start(ids ...string) {
	c.each(ids, func(m *machine, now time.Time) {
		if m.stopped(now) {
			m.stops[len(m.stops)-1].until = now
		}
	})
}

// each changes those of the machines that exist.
func (c *Cloud) each(ids []string, change func(m *machine, now time.Time)) {
	c.do(func(now time.Time) {
		for _, m := range c.listed {
			if m.exists(now) && slices.Contains(ids, m.id) {
				change(m, now)
				c.touch(m)
			}
		}
	})
}

// Machines returns what exists now, whoever owns it and whatever listings say.
func (c *Cloud) Machines() []Machine { return c.machinesOf(&c.listed) }

// History returns every machine that was ever created, oldest first.
func (c *Cloud) History() (machines []Machine) {
	c.read(func(now time.Time) {
		machines = slices.Grow(machines, len(c.history))
		for _, m := range c.history {
			machines = append(machines, m.snapshot(now))
		}
	})
	return machines
}

// Machine returns the entry of [Cloud.History] that has the ID, and reports whether there is one.
func (c *Cloud) Machine(id string) (found Machine, ok bool) {
	c.read(func(now time.Time) {
		for _, m := range slices.Backward(c.history) {
			if m.id == id {
				found, ok = m.snapshot(now), true
				return
			}
		}
	})
	return found, ok
}

// Inventory names everything that the account holds: for each machine
// "server/ID", "port/ID" and "disk/ID".
func (c *Cloud) Inventory() (names []string) {
	for _, m := range c.Machines() {
		names = append(names, "server/"+m.ID, "port/"+m.ID, "disk/"+m.ID)
	}
	return names
}

func (c *Cloud) machinesOf(listed *[]*machine) (machines []Machine) {
	c.read(func(now time.Time) {
		machines = make([]Machine, 0, len(*listed))
		for _, m := range *listed {
			if m.exists(now) {
				machines = append(machines, m.snapshot(now))
			}
		}
	})
	return machines
}

// do is [Cloud.read] for an f that may change machines.
func (c *Cloud) do(f func(now time.Time)) {
	c.read(func(now time.Time) {
		c.changes.counted = false
		f(now)
	})
}

// read runs f under the lock, with the cloud brought up to the present.
func (c *Cloud) read(f func(now time.Time)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.groups == nil {
		c.quotas, c.stocks, c.groups, c.log.listings = map[string]int{}, map[stockKey]*stock{}, map[groupKey]*groupData{}, map[string]int32{}
	}
	now := c.Now()
	c.restock(now)
	if view := now.Add(-c.listingLag); reached(c.firstGone, view) {
		c.unlist(view)
	}
	if len(c.queue) > 0 {
		c.serveQueue(now)
	}
	f(now)
}

// unlist drops the machines that were gone by the time that listings show.
func (c *Cloud) unlist(view time.Time) {
	gone := func(m *machine) bool { return reached(m.listedUntil(), view) }
	shrunk := map[*groupData]bool{}
	c.firstGone = time.Time{}
	for _, m := range c.listed {
		if gone(m) {
			shrunk[m.group] = true
			c.note(m)
			c.touch(m)
		} else if !m.gone.IsZero() {
			c.expectGone(m)
		}
	}
	c.listed = slices.DeleteFunc(c.listed, gone)
	for g := range shrunk {
		g.listed = slices.DeleteFunc(g.listed, gone)
	}
}

func (c *Cloud) defaultTemplate(name string) provider.Template {
	return provider.Template{
		Capacity: provider.Resources{provider.CPU: 4 * provider.Core, provider.Memory: 16 * provider.GiB, provider.Slots: 1},
		Cloud:    "fake", Project: c.project, Location: name, MachineType: name,
	}
}
