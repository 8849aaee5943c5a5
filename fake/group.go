package fake

import (
	"cmp"
	"hash/fnv"
	"math/rand/v2"
	"time"

	"github.com/nodescale/nodescale/provider"
)

// A Group is a [provider.NodeGroup] and a [provider.Withdrawer] on a [Cloud], with
// methods to script it. Get one from [Cloud.Group].
//
// Like a real provider it remembers what it created and removed, which covers up
// a lagging listing. Asking the cloud for the same group again returns a value
// with none of that memory, as after a restart.
type Group struct {
	cloud *Cloud
	*groupData

	// Guarded by cloud.mu.
	accepted    []*machine
	removed     map[*machine]bool
	hasTemplate bool
	// listing is shared by the passes of a simulation, until the cloud's mark of changes is no longer listedAt.
	listing  []provider.Instance
	listedAt int
}

type groupKey struct{ owner, name string }

// groupData is the cloud's side of a group.
type groupData struct {
	groupKey
	prefix   string // of its machines' IDs
	serial   int
	random   *rand.Rand
	template provider.Template
	stock    *stock
	listed   []*machine // its part of the cloud's

	bootTime, shortageDelay, meanLifetime time.Duration
	shortage                              Shortage
	failedBoots, duds                     float64
	lateError                             error
	deleteLag, cooldown, notice           time.Duration
	busyUntil                             time.Time // when the last change's cooldown ends
}

// Group returns the named group, and makes it if need be. A new group's nodes
// have 4 cores, 16 GiB and one slot, and a machine type and location of their own.
func (c *Cloud) Group(name string) *Group { return c.OwnedGroup("", name) }

// OwnedGroup is [Cloud.Group] for one of several fleets that share the account.
func (c *Cloud) OwnedGroup(owner, name string) *Group {
	g := &Group{cloud: c, removed: map[*machine]bool{}}
	c.do(func(time.Time) {
		key := groupKey{owner, name}
		if c.groups[key] == nil {
			c.groups[key] = c.newGroupData(key)
		}
		g.groupData = c.groups[key]
	})
	return g
}

func (c *Cloud) newGroupData(key groupKey) *groupData {
	prefix := key.name + "-"
	if key.owner != "" {
		prefix = key.owner + "." + prefix
	}
	// Each group has its own stream, so the order of calls to others is no matter.
	stream := fnv.New64a()
	_, _ = stream.Write([]byte(prefix)) // a hash never fails to write
	template := c.defaultTemplate(key.name)
	return &groupData{
		groupKey: key, prefix: prefix, random: rand.New(rand.NewPCG(c.seed, stream.Sum64())),
		template: template, stock: c.stockOf(template), bootTime: time.Minute,
	}
}

// SetTemplate sets the group's template. An empty capacity, cloud, project,
// location or machine type keeps its default. Stock belongs to the type, variant
// and location, so call this before [Group.SetStock], [Group.SetStockAt] and [Group.SellOut].
// Machines keep the revision that the template had when they were made.
func (g *Group) SetTemplate(t provider.Template) {
	base := g.cloud.defaultTemplate(g.name)
	if t.Capacity == nil {
		t.Capacity = base.Capacity
	}
	t.Cloud, t.Project = cmp.Or(t.Cloud, base.Cloud), cmp.Or(t.Project, base.Project)
	t.Location, t.MachineType = cmp.Or(t.Location, base.Location), cmp.Or(t.MachineType, base.MachineType)
	g.cloud.do(func(time.Time) { g.template, g.stock = t, g.cloud.stockOf(t) })
}

// SetStock caps the machines of the group's type and location that can exist at
// once. Those that already exist stay.
func (g *Group) SetStock(machines int) { g.cloud.do(func(time.Time) { g.stock.machines = machines }) }

// SellOut leaves the group's type and location with no stock between two times.
func (g *Group) SellOut(from, until time.Time) {
	g.cloud.do(func(time.Time) { g.stock.soldOut = append(g.stock.soldOut, span{from, until}) })
}

// SetShortage sets how the group runs out, and how long a late failure takes to show.
func (g *Group) SetShortage(s Shortage, after time.Duration) {
	g.cloud.do(func(time.Time) { g.shortage, g.shortageDelay = s, after })
}

// SetBootTime sets how long new machines stay pending.
func (g *Group) SetBootTime(d time.Duration) { g.cloud.do(func(time.Time) { g.bootTime = d }) }

// SetFailedBoots makes a share of new machines, from 0 to 1, fail when they
// should have come up.
func (g *Group) SetFailedBoots(share float64) { g.cloud.do(func(time.Time) { g.failedBoots = share }) }

// SetLateError makes the group accept new machines, which then fail with err when
// they should have come up. Nil turns it off.
func (g *Group) SetLateError(err error) { g.cloud.do(func(time.Time) { g.lateError = err }) }

// SetDeleteLag keeps a machine that is removed from now on listed as it was, such
// as running, for d after its first removal. The cloud's listing lag adds to d.
//
// Every Group value lists it so, even once it is gone, which goes beyond what
// [provider.NodeGroup] allows. [Group.Machines] and [Group.Size] tell the truth.
func (g *Group) SetDeleteLag(d time.Duration) { g.cloud.do(func(time.Time) { g.deleteLag = d }) }

// SetCooldown makes the group busy for d after each call that creates or removes
// a machine. Meanwhile it refuses any further change with [provider.ClassConflict],
// and does not say for how long. A call that would change nothing still succeeds.
func (g *Group) SetCooldown(d time.Duration) { g.cloud.do(func(time.Time) { g.cooldown = d }) }

// SetDuds makes a share of new machines, from 0 to 1, a [Machine.Dud].
func (g *Group) SetDuds(share float64) { g.cloud.do(func(time.Time) { g.duds = share }) }

// SetPreemption makes new machines vanish at random, after running for the given
// time on average. Zero turns it off.
func (g *Group) SetPreemption(meanLifetime time.Duration) {
	g.cloud.do(func(time.Time) { g.meanLifetime = meanLifetime })
}

// SetNotice makes the cloud announce each random pre-emption of a new machine d ahead, in [provider.Instance.InterruptAt].
func (g *Group) SetNotice(d time.Duration) { g.cloud.do(func(time.Time) { g.notice = d }) }

// Add puts n running machines into the group, whatever the stock, and returns
// their IDs.
func (g *Group) Add(n int) (ids []string) {
	g.cloud.do(func(now time.Time) {
		for range n {
			m := g.cloud.create(g.groupData, "", now)
			m.placed, m.up, m.bootErr, m.dud = now, now, nil, false
			ids = append(ids, m.id)
		}
	})
	return ids
}

// AddForeign makes a running machine with no ownership mark, as a person would by
// hand. Its name is also its ID.
func (c *Cloud) AddForeign(name string) {
	c.do(func(now time.Time) {
		m := c.create(c.newGroupData(groupKey{}), "", now)
		m.id, m.providerID, m.placed, m.up = name, scheme+name, now, now
	})
}

// Machines returns the group's machines that exist now, whatever listings say.
func (g *Group) Machines() []Machine { return g.cloud.machinesOf(&g.listed) }

// Size returns the number of the group's machines that exist and have not been removed.
func (g *Group) Size() (n int) {
	for _, m := range g.Machines() {
		if m.Removed.IsZero() {
			n++
		}
	}
	return n
}
