package providertest_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/provider/providertest"
)

type (
	ctx       = context.Context
	instances = []provider.Instance
)

// A mutant is the fake with some methods replaced.
type mutant struct {
	*fake.Group
	cloud    *fake.Cloud
	open     func(c *fake.Cloud, owner, name string) *fake.Group
	grow     func(ctx, mutant, provider.Order) (int, error)
	list     func(mutant, instances, error) (instances, error)
	remove   func(ctx, mutant, []string) error
	withdraw func(ctx, mutant, []string) ([]string, error)
	template func(provider.Template) provider.Template
	shortage fake.Shortage
	// protected is shared by all values of one subject.
	protected map[string]bool
}

func (m mutant) Template(ctx ctx) (provider.Template, error) {
	t, err := m.Group.Template(ctx)
	if m.template != nil {
		t = m.template(t)
	}
	return t, err
}

func (m mutant) Grow(ctx ctx, o provider.Order) (int, error) {
	if m.grow != nil {
		return m.grow(ctx, m, o)
	}
	return m.Group.Grow(ctx, o)
}

func (m mutant) Instances(ctx ctx) (instances, error) {
	all, err := m.Group.Instances(ctx)
	if m.list != nil {
		return m.list(m, all, err)
	}
	return all, err
}

func (m mutant) Remove(ctx ctx, ids ...string) error {
	if m.remove != nil {
		return m.remove(ctx, m, ids)
	}
	if i := slices.IndexFunc(ids, func(id string) bool { return m.protected[id] }); i >= 0 {
		refusal := &provider.RemoveError{Failed: map[string]error{ids[i]: provider.ClassConflict}}
		return errors.Join(refusal, m.Group.Remove(ctx, slices.Concat(ids[:i], ids[i+1:])...))
	}
	return m.Group.Remove(ctx, ids...)
}

func (m mutant) Withdraw(ctx ctx, ids ...string) ([]string, error) {
	if m.withdraw != nil {
		return m.withdraw(ctx, m, ids)
	}
	return m.Group.Withdraw(ctx, ids...)
}

func (m mutant) subject() providertest.Subject {
	clock := fake.NewClock(time.Unix(1e9, 0))
	m.cloud = fake.NewCloud(fake.WithClock(clock), fake.WithDuplicateNames())
	m.cloud.SetListingLag(30 * time.Second)
	m.protected = map[string]bool{}
	if m.open == nil {
		m.open = (*fake.Cloud).OwnedGroup
	}
	return providertest.Subject{
		Open: func(owner, name string) (provider.NodeGroup, error) {
			g := m
			g.Group = m.open(m.cloud, owner, name)
			g.SetShortage(m.shortage, time.Second)
			return g, nil
		},
		Now: clock.Now, Sleep: clock.Advance, Settle: 30 * time.Second,
		LoseReply:    func(provider.NodeGroup) { m.cloud.Inject(fake.Fault{Op: fake.OpGrow, Times: 1, LoseReply: true}) },
		BreakListing: func(provider.NodeGroup) { m.cloud.Inject(fake.Fault{Op: fake.OpList, Times: 1}) },
		LimitStock:   func(g provider.NodeGroup, n int) { g.(mutant).SetStock(n) },
		Vanish:       func(id string) { m.cloud.Preempt(id) },
		Interrupt:    func(id string) { m.cloud.Interrupt(2*time.Minute, id) },
		Protect:      func(id string, protected bool) { m.protected[id] = protected },
		Revise:       func(g provider.NodeGroup) { g.(mutant).SetTemplate(provider.Template{Revision: "2"}) },
		Leftovers:    m.cloud.Inventory,
		Secrets:      []string{"hunter2"},
	}
}

// withOrder breaks a provider by changing the orders that it places.
func withOrder(change func(*provider.Order)) mutant {
	return mutant{grow: func(ctx ctx, m mutant, o provider.Order) (int, error) {
		change(&o)
		return m.Group.Grow(ctx, o)
	}}
}

// withAnswer breaks a provider by changing the answer to an order that failed.
func withAnswer(change func(accepted int, e provider.Error) (int, error)) mutant {
	return mutant{grow: func(ctx ctx, m mutant, o provider.Order) (int, error) {
		accepted, err := m.Group.Grow(ctx, o)
		if err == nil {
			return accepted, nil
		}
		return change(accepted, provider.Describe(err))
	}}
}

func hiding(state provider.State) mutant {
	return mutant{list: func(_ mutant, all instances, err error) (instances, error) {
		return slices.DeleteFunc(all, func(in provider.Instance) bool { return in.State == state }), err
	}}
}

func TestTheUnbrokenMutantPasses(t *testing.T) {
	require.NoError(t, providertest.Check(t.Context(), mutant{}.subject))
}

func TestBrokenOrdersAreCaught(t *testing.T) {
	var serial atomic.Int64
	requireCaught(t, map[string]mutant{
		"repeated order: once all had settled: want 3": withOrder(func(o *provider.Order) { o.ID = fmt.Sprint(serial.Add(1)) }),
		"repeat after restart: once all had settled":   withOrder(func(o *provider.Order) { o.UnsureSince = time.Time{} }),
		"life cycle: straight after Grow":              hiding(provider.StatePending),
		"vanished member: waited":                      hiding(provider.StateFailed),
		"stockout: accepted 1 of 3, with no error":     withAnswer(func(n int, _ provider.Error) (int, error) { return n, nil }),
		"stockout: with 0 accepted":                    withAnswer(func(_ int, e provider.Error) (int, error) { return 0, &e }),
		"stockout: want a refused capacity error":      withAnswer(func(n int, e provider.Error) (int, error) { return n, errors.New(e.Message) }),
		"lost reply: a create that took effect":        withAnswer(func(n int, e provider.Error) (int, error) { e.Refused = true; return n, &e }),
		"lost reply: a conflict must say when":         withAnswer(func(n int, e provider.Error) (int, error) { e.RetryAfter = 0; return n, &e }),
		"stockout: an error shows Secrets[0]":          withAnswer(func(n int, e provider.Error) (int, error) { e.Message += " hunter2"; return n, &e }),
		"ended context: with an ended context, Grow mu": {grow: func(ctx ctx, m mutant, o provider.Order) (int, error) {
			return m.Group.Grow(context.WithoutCancel(ctx), o)
		}},
		"lost reply to a short order: once the repeat had settled: want 3": {grow: func(ctx ctx, m mutant, o provider.Order) (int, error) {
			if n := m.Size(); !o.UnsureSince.IsZero() && n > 0 && n < o.Count { // it takes any member for all or nothing
				o.ID, o.UnsureSince = "again", time.Time{}
			}
			return m.Group.Grow(ctx, o)
		}},
		"broken listing: want all 3 instances": {list: func(_ mutant, all instances, _ error) (instances, error) { return all, nil }},
		"failed for lack of stock, with class unknown": {shortage: fake.FailLate, list: func(_ mutant, all instances, err error) (instances, error) {
			for i := range all {
				if all[i].Err != nil {
					all[i].Err = errors.New("ERROR")
				}
			}
			return all, err
		}},
	})
}

func TestARevisionThatNewMachinesLackIsCaught(t *testing.T) {
	stale := func(t provider.Template) provider.Template { t.Revision = "1"; return t }
	requireCaught(t, map[string]mutant{
		"revision: after the group was revised": {template: stale},
		"revision: once it ran": {template: stale, list: func(_ mutant, all instances, err error) (instances, error) {
			for i := range all {
				all[i].Revision = all[i].Name
			}
			return all, err
		}},
	})
}

func TestAMissingOrWrongNoticeIsCaught(t *testing.T) {
	withNotice := func(change func(time.Time) time.Time) mutant {
		return mutant{list: func(_ mutant, all instances, err error) (instances, error) {
			for i := range all {
				all[i].InterruptAt = change(all[i].InterruptAt)
			}
			return all, err
		}}
	}
	requireCaught(t, map[string]mutant{
		"interruption notice: waited": withNotice(func(time.Time) time.Time { return time.Time{} }),
		"workers-1 has the time":      withNotice(func(at time.Time) time.Time { return at.Add(-2 * time.Minute) }),
		"workers-2 has the time":      withNotice(func(time.Time) time.Time { return time.Unix(2e9, 0) }),
	})
}

func TestBrokenRemovalsAreCaught(t *testing.T) {
	requireCaught(t, map[string]mutant{
		"ownership: once all had settled": {open: func(c *fake.Cloud, owner, name string) *fake.Group { // by name prefix
			return c.OwnedGroup(strings.TrimSuffix(owner, "-other"), strings.TrimSuffix(name, "-2"))
		}},
		"ownership: want a RemoveError": {remove: func(ctx ctx, m mutant, ids []string) error {
			err := m.Group.Remove(ctx, ids...)
			m.cloud.Preempt(ids...)
			if errors.As(err, new(*provider.RemoveError)) {
				return nil
			}
			return err
		}},
		"named victims: instance providertest.workers-2 was removed, and is still listed": {remove: func(ctx ctx, m mutant, ids []string) error {
			if all := m.Machines(); len(ids) == 1 && len(all) == 3 {
				return m.Group.Remove(ctx, all[2].ID)
			} else if len(ids) == 1 {
				return nil
			}
			return m.Group.Remove(ctx, ids...)
		}},
		"named victims: remove": {remove: func(ctx ctx, m mutant, ids []string) error {
			if len(ids) == 1 && !slices.Contains(m.cloud.Inventory(), "server/"+ids[0]) {
				return provider.ClassNotFound
			}
			return m.Group.Remove(ctx, ids...)
		}},
		"the cloud still holds": {remove: func(ctx ctx, m mutant, ids []string) error {
			m.cloud.AddForeign("a forgotten port")
			return m.Group.Remove(ctx, ids...)
		}},
		"protected machine: want a RemoveError for exactly": {remove: func(ctx ctx, m mutant, ids []string) error {
			if slices.ContainsFunc(ids, func(id string) bool { return m.protected[id] }) { // one fails the whole call
				return provider.ClassConflict
			}
			return m.Group.Remove(ctx, ids...)
		}},
		"withdraw: withdraw: conflict": {withdraw: func(ctx, mutant, []string) ([]string, error) { // for longer than the listing lags
			return nil, &provider.Error{Class: provider.ClassConflict, RetryAfter: time.Second}
		}},
		"withdraw: of [": {withdraw: func(ctx ctx, m mutant, ids []string) ([]string, error) { return ids, m.Group.Remove(ctx, ids...) }},
	})
}

// requireCaught wants each mutant's key in what the suite says about it.
func requireCaught(t *testing.T, mutants map[string]mutant) {
	t.Helper()
	for want, m := range mutants {
		t.Run(want, func(t *testing.T) {
			err := providertest.Check(t.Context(), m.subject)
			require.ErrorContains(t, err, want)
			require.NotContains(t, err.Error(), "hunter2")
		})
	}
}
