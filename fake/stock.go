package fake

import (
	"fmt"
	"slices"
	"time"

	"github.com/nodescale/nodescale/provider"
)

// A Shortage is how a group reacts when stock or quota runs out.
type Shortage int

// The ways in which clouds run out.
const (
	// Refuse fails the order at once, as Hetzner does.
	Refuse Shortage = iota
	// FailLate accepts, and fails the machine for good later, as OpenStack does.
	FailLate
	// FailAndRetry is FailLate, but delivers the machine after all once there
	// is room, as a managed instance group does.
	FailAndRetry
	// StaySilent accepts, and leaves the machine pending until there is room, as
	// Gardener may.
	StaySilent
)

// Groups of one machine type in one location share a stock.
type stockKey struct {
	location, machineType string
	spot                  bool
}

type stock struct {
	machines int
	soldOut  []span
}

// A span is the time from one moment up to another. A zero end is open.
type span struct{ from, until time.Time }

func (s span) holds(t time.Time) bool { return !t.Before(s.from) && !reached(s.until, t) }

func (c *Cloud) stockOf(t provider.Template) *stock {
	key := stockKey{t.Location, t.MachineType, t.Spot}
	if c.stocks[key] == nil {
		c.stocks[key] = &stock{machines: Unlimited}
	}
	return c.stocks[key]
}

// shortage says why the group cannot have one more machine, or nil if it can. A
// queued machine is given as self, since it is already counted.
func (c *Cloud) shortage(g *groupData, self *machine, now time.Time) *provider.Error {
	used := func(counts func(*machine) bool) (n int) {
		for _, m := range c.listed {
			if m != self && m.exists(now) && counts(m) {
				n++
			}
		}
		return n
	}
	for _, name := range slices.Concat([]string{Servers}, g.template.Limits) {
		quota, capped := c.quotas[name]
		if capped && quota >= 0 && used(func(m *machine) bool {
			return !m.queued && (name == Servers || slices.Contains(m.group.template.Limits, name))
		}) >= quota {
			return &provider.Error{
				Class: provider.ClassQuota, Scope: provider.ScopeProject, Limit: name,
				Code: "quota_exceeded", Message: fmt.Sprintf("the limit of %d %s is reached", quota, name),
			}
		}
	}
	soldOut := slices.ContainsFunc(g.stock.soldOut, func(s span) bool { return s.holds(now) })
	if soldOut || g.stock.machines >= 0 && used(func(m *machine) bool { return m.group.stock == g.stock && !m.placed.IsZero() }) >= g.stock.machines {
		return &provider.Error{
			Class: provider.ClassCapacity, Scope: provider.ScopeTypeLocation,
			Code: "out_of_stock", Message: g.template.MachineType + " is sold out",
		}
	}
	return nil
}

// deliver makes one machine for an order, or says why it cannot.
func (c *Cloud) deliver(g *groupData, order string, now time.Time) (*machine, error) {
	short := c.shortage(g, nil, now)
	if short != nil && g.shortage == Refuse {
		short.Refused = true
		return nil, short
	}
	m := c.create(g, order, now)
	if short == nil {
		m.place(now)
		return m, nil
	}
	m.queued = g.shortage != FailLate
	if g.shortage != StaySilent {
		m.shortage, m.shortageSeen = short, now.Add(g.shortageDelay)
	}
	return m, nil
}
