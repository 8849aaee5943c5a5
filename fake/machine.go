package fake

import (
	"slices"
	"strconv"
	"time"

	"github.com/nodescale/nodescale/provider"
)

// A Machine is the truth about one instance. Times that have not come are zero.
type Machine struct {
	provider.Instance
	Owner, Group string
	// Dud marks a machine that runs but would never join its workload.
	Dud bool
	// Up is when it began to run, Removed when it was asked to go, and Gone when
	// it ceased to exist. One that is gone without being removed was pre-empted.
	Up, Removed, Gone time.Time
	// Placed says that the cloud has found hardware for it, whether or not it then came up.
	Placed bool
}

// scheme begins every provider ID.
const scheme = "fake://"

// A machine is a timeline, so that its state can be read for any past moment.
type machine struct {
	id, providerID, order, revision string
	group                           *groupData

	// noted says that the cloud's journal is up to date with it until due, or for good if that is zero.
	noted bool
	due   time.Time

	created, placed, up, removed, gone time.Time
	warned, interruptAt                time.Time // when its end was announced, and for when

	queued       bool // it is placed as soon as there is room
	shortage     error
	shortageSeen time.Time
	bootErr      error // what it fails with when it should have come up
	dud          bool
	lifetime     time.Duration // until pre-emption; 0 for none
	stops        []span        // when it was powered off
	stale        *staleEntry   // nil unless it was removed with a delete lag
}

// A staleEntry is what listings go on saying about a machine that was removed.
type staleEntry struct {
	provider.Instance
	until time.Time
}

func (c *Cloud) create(g *groupData, order string, now time.Time) *machine {
	g.serial++
	bootFails := g.random.Float64() < g.failedBoots
	m := &machine{
		id: g.prefix + strconv.Itoa(g.serial), order: order, revision: g.template.Revision, group: g, created: now, bootErr: g.lateError,
		dud:      g.random.Float64() < g.duds,
		lifetime: time.Duration(g.random.ExpFloat64() * float64(g.meanLifetime)),
	}
	if bootFails && m.bootErr == nil {
		m.bootErr = instanceError("boot_failed", "the machine did not start")
	}
	m.providerID = scheme + m.id
	g.listed, c.listed, c.history = append(g.listed, m), append(c.listed, m), append(c.history, m)
	return m
}

func (c *Cloud) place(m *machine, now time.Time) {
	m.queued, m.placed, m.up = false, now, now.Add(m.group.bootTime)
	c.touch(m)
	if m.lifetime > 0 && m.bootErr == nil {
		c.end(m, m.up.Add(m.lifetime))
		if notice := min(m.group.notice, m.lifetime); notice > 0 {
			m.warned, m.interruptAt = m.gone.Add(-notice), m.gone
		}
	}
}

func (c *Cloud) remove(m *machine, now time.Time) {
	if !m.removable(now) {
		return
	}
	if lag := m.group.deleteLag; lag > 0 {
		m.stale = &staleEntry{Instance: m.instance(now), until: now.Add(lag)}
	}
	m.removed = now
	c.end(m, now.Add(c.deleteTime))
}

// end sets when the machine ceases to exist.
func (c *Cloud) end(m *machine, at time.Time) {
	m.gone = at
	c.touch(m)
	c.expectGone(m)
}

func (c *Cloud) expectGone(m *machine) {
	if last := m.listedUntil(); !reached(c.firstGone, last) {
		c.firstGone = last
	}
}

// listedUntil returns when the machine leaves a listing that does not lag, or zero if it has no end yet.
func (m *machine) listedUntil() time.Time {
	if m.stale != nil && m.stale.until.After(m.gone) {
		return m.stale.until
	}
	return m.gone
}

func (m *machine) removable(now time.Time) bool { return m.exists(now) && m.removed.IsZero() }

func (m *machine) stopped(t time.Time) bool {
	return slices.ContainsFunc(m.stops, func(s span) bool { return s.holds(t) })
}

func (m *machine) exists(t time.Time) bool { return !reached(m.gone, t) }

// delivered reports whether the machine has run by the time t.
func (m *machine) delivered(t time.Time) bool {
	return reached(m.up, t) && m.bootErr == nil && !reached(m.removed, m.up.Add(-1)) && m.exists(m.up.Add(-1))
}

func (m *machine) instance(t time.Time) provider.Instance {
	in := provider.Instance{ID: m.id, Name: m.id, ProviderID: m.providerID, OrderID: m.order, Created: m.created, State: provider.StatePending, Revision: m.revision}
	if reached(m.warned, t) {
		in.InterruptAt = m.interruptAt
	}
	switch {
	case reached(m.removed, t) || !m.exists(t):
		in.State = provider.StateDeleting
	case reached(m.up, t) && m.bootErr != nil:
		in.State, in.Err = provider.StateFailed, m.bootErr
	case len(m.stops) > 0 && reached(m.up, t) && m.stopped(t):
		in.State = provider.StateStopped
	case reached(m.up, t):
		in.State = provider.StateRunning
	case reached(m.shortageSeen, t) && !reached(m.placed, t):
		in.State, in.Err = provider.StateFailed, m.shortage
	}
	return in
}

func (m *machine) snapshot(now time.Time) Machine {
	s := Machine{Instance: m.instance(now), Owner: m.group.owner, Group: m.group.name, Dud: m.dud, Removed: m.removed, Placed: reached(m.placed, now)}
	if m.delivered(now) {
		s.Up = m.up
	}
	if !m.exists(now) {
		s.Gone = m.gone
	}
	return s
}

func instanceError(code, message string) error {
	return &provider.Error{Class: provider.ClassTransient, Scope: provider.ScopeInstance, Code: code, Message: message}
}

// reached reports whether moment is set, and has come by the time t.
func reached(moment, t time.Time) bool { return !moment.IsZero() && !moment.After(t) }
