package fake

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/nodescale/nodescale/internal/lockstep"
	"github.com/nodescale/nodescale/provider"
)

// Name returns the group's name.
func (g *Group) Name() string { return g.name }

// Template returns the group's template. It is a call to the cloud only until it
// has succeeded once, as a real provider caches it.
func (g *Group) Template(ctx context.Context) (t provider.Template, err error) {
	cached := false
	g.cloud.read(func(time.Time) { t, cached = g.template, g.hasTemplate })
	if cached {
		return t, nil
	}
	err = g.call(ctx, &Call{Op: OpTemplate}, func(heard bool) error {
		g.hasTemplate = heard
		return nil
	})
	if err != nil {
		return provider.Template{}, err
	}
	return t, nil
}

// Instances lists the group, as late as the cloud's listing lag makes it.
func (g *Group) Instances(ctx context.Context) (instances []provider.Instance, err error) {
	call := Call{Op: OpList}
	err = g.call(ctx, &call, func(bool) error {
		if lockstep.Of(ctx) == nil {
			instances = g.list(call.Time)
			return nil
		}
		if mark := g.cloud.markChanges(call.Time); mark != g.listedAt {
			g.listing, g.listedAt = g.list(call.Time), mark
		}
		instances = g.listing
		return nil
	})
	if err != nil {
		return nil, err
	}
	return instances, nil
}

func (g *Group) list(now time.Time) (instances []provider.Instance) {
	view := now.Add(-g.cloud.listingLag)
	instances = slices.Grow(instances, len(g.listed))
	for _, m := range g.listed {
		if !m.created.After(view) {
			in := m.instance(view)
			switch {
			case m.stale != nil && view.Before(m.stale.until):
				if reached(m.removed, view) {
					in = m.stale.Instance
				}
			case !m.removed.IsZero() && g.removed[m]:
				in.State, in.Err = provider.StateDeleting, nil
			}
			instances = append(instances, in)
		}
	}
	g.accepted = slices.DeleteFunc(g.accepted, func(m *machine) bool { return !m.removed.IsZero() && !m.exists(view) || m.delivered(view) })
	for _, m := range g.accepted {
		in := m.instance(m.created.Add(-1))
		switch {
		case !m.exists(view):
			in.State, in.Err = provider.StateFailed, instanceError("vanished", "the machine vanished before it was delivered")
		case !m.created.After(view):
			continue
		}
		instances = append(instances, in)
	}
	return instances
}

// Grow makes the members that the order lacks, one at a time, until something
// runs out.
func (g *Group) Grow(ctx context.Context, o provider.Order) (accepted int, err error) {
	call := Call{Op: OpGrow, Order: o}
	err = g.call(ctx, &call, func(heard bool) error {
		members, err := g.fill(&call)
		if heard {
			accepted = len(members)
			g.remember(members)
		}
		return err
	})
	return accepted, err
}

func (g *Group) fill(call *Call) (members []*machine, err error) {
	c, o, now := g.cloud, call.Order, call.Time
	if o.ID == "" || o.Count < 0 {
		return nil, &provider.Error{Class: provider.ClassInvalidConfig, Refused: true, Message: "an order needs an ID and a count of 0 or more"}
	}
	for _, m := range g.listed {
		if m.order != o.ID || !m.exists(now) {
			continue
		}
		// With unique names, a second create fails and so reveals the first.
		if !c.duplicateNames || !m.created.After(now.Add(-c.listingLag)) || slices.Contains(g.accepted, m) {
			members = append(members, m)
		}
	}
	if wait := o.UnsureSince.Add(c.listingLag).Sub(now); c.duplicateNames && wait > 0 && len(members) < o.Count {
		return members, &provider.Error{Class: provider.ClassConflict, Refused: true, RetryAfter: wait, Message: "an earlier attempt may not be listed yet"}
	}
	if len(members) < o.Count && now.Before(g.busyUntil) {
		return members, busyError()
	}
	for used := c.newCensus(now); len(members) < o.Count; {
		m, err := c.deliver(g.groupData, o.ID, used)
		if err != nil {
			return members, err
		}
		members = append(members, m)
		call.Created++
		g.startCooldown(now)
	}
	return members, nil
}

func (g *groupData) startCooldown(now time.Time) {
	if g.cooldown > 0 {
		g.busyUntil = now.Add(g.cooldown)
	}
}

func busyError() error {
	return &provider.Error{Class: provider.ClassConflict, Refused: true, Code: "busy", Message: "an earlier change to the group has not finished"}
}

func (g *Group) remember(members []*machine) {
	known := setOf(g.accepted)
	for _, m := range members {
		if !g.removed[m] && !known[m] {
			g.accepted = append(g.accepted, m)
		}
	}
}

// Remove deletes the group's machines with the given IDs.
func (g *Group) Remove(ctx context.Context, ids ...string) error {
	_, err := g.remove(ctx, OpRemove, ids)
	return err
}

// Withdraw deletes those of the machines that have not come up.
func (g *Group) Withdraw(ctx context.Context, ids ...string) (withdrawn []string, err error) {
	return g.remove(ctx, OpWithdraw, ids)
}

func (g *Group) remove(ctx context.Context, op Op, ids []string) (gone []string, err error) {
	call := Call{Op: op, IDs: slices.Clone(ids)}
	err = g.call(ctx, &call, func(heard bool) error {
		failed, machines := map[string]error{}, g.cloud.find(ids)
		spared := func(m *machine) bool { return op == OpWithdraw && m.removable(call.Time) && m.delivered(call.Time) }
		changes := func(id string) bool {
			m := machines[id]
			return m != nil && m.group == g.groupData && m.removable(call.Time) && !spared(m)
		}
		if slices.ContainsFunc(ids, changes) {
			if call.Time.Before(g.busyUntil) {
				return busyError()
			}
			g.startCooldown(call.Time)
		}
		for _, id := range ids {
			m := machines[id]
			switch {
			case m == nil:
			case m.group != g.groupData:
				failed[id] = &provider.Error{
					Class: provider.ClassInvalidConfig, Scope: provider.ScopeInstance, Refused: true,
					Message: fmt.Sprintf("group %s does not own it", g.name),
				}
				continue
			case spared(m):
				continue
			default:
				g.cloud.remove(m, call.Time)
				g.removed[m] = g.removed[m] || heard
			}
			if heard {
				gone = append(gone, id)
			}
		}
		forgotten := setOf(gone)
		g.accepted = slices.DeleteFunc(g.accepted, func(m *machine) bool { return forgotten[m.id] })
		if len(failed) > 0 {
			return &provider.RemoveError{Failed: failed}
		}
		return nil
	})
	return gone, err
}

// find returns the listed machines that have the IDs.
func (c *Cloud) find(ids []string) map[string]*machine {
	wanted, found := setOf(ids), map[string]*machine{}
	for _, m := range c.listed {
		if wanted[m.id] && found[m.id] == nil {
			found[m.id] = m
		}
	}
	return found
}

func setOf[T comparable](items []T) map[T]bool {
	set := make(map[T]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}
