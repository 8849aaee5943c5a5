package providertest

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nodescale/nodescale/provider"
)

const (
	owner     = "providertest"
	groupName = "workers"
)

// A trial is one check's use of a subject.
type trial struct {
	Subject
	opened map[[2]string]provider.NodeGroup // the latest value of each group

	mu   sync.Mutex
	leak error // the first secret that showed
}

func newTrial(s Subject) *trial {
	if s.Now == nil {
		s.Now = time.Now
	}
	if s.Sleep == nil {
		s.Sleep = time.Sleep
	}
	s.Patience = cmp.Or(s.Patience, 5*time.Minute)
	return &trial{Subject: s, opened: map[[2]string]provider.NodeGroup{}}
}

func (t *trial) open(owner, name string) (provider.NodeGroup, error) {
	g, err := t.Open(owner, name)
	if err != nil {
		return nil, fmt.Errorf("open group %s of %s: %w", name, owner, t.screen(err))
	}
	t.opened[[2]string{owner, name}] = g
	return g, nil
}

// newOrder has a random ID, as a real cloud may remember those of an earlier run.
func newOrder(count int) provider.Order {
	return provider.Order{ID: strings.ToLower(rand.Text()[:24]), Count: count}
}

// screen notes an error that shows a secret, and hides it.
func (t *trial) screen(err error) error {
	for i, secret := range t.Secrets {
		if err != nil && secret != "" && strings.Contains(err.Error(), secret) {
			t.mu.Lock()
			t.leak = cmp.Or(t.leak, fmt.Errorf("an error shows Secrets[%d]", i))
			t.mu.Unlock()
			return errors.New("(an error that shows a secret)")
		}
	}
	return err
}

// A listing is the instances of a group that are not being deleted.
type listing []provider.Instance

func (l listing) ids(states ...provider.State) (ids []string) {
	for _, in := range l {
		if len(states) == 0 || slices.Contains(states, in.State) {
			ids = append(ids, in.ID)
		}
	}
	slices.Sort(ids)
	return ids
}

func (l listing) String() string {
	parts := make([]string, len(l))
	for i, in := range l {
		parts[i] = in.ID + " " + in.State.String()
	}
	return "[" + strings.Join(parts, ", ") + "]"
}

func (t *trial) list(ctx context.Context, g provider.NodeGroup) (listing, error) {
	all, err := g.Instances(ctx)
	if err != nil {
		return nil, fmt.Errorf("list: %w", t.screen(err))
	}
	var live listing
	seen := map[string]bool{}
	for _, in := range all {
		if in.ID == "" || seen[in.ID] {
			return nil, fmt.Errorf("instance ID %q is empty or listed twice", in.ID)
		}
		if (t.screen(in.Err) != nil) != (in.State == provider.StateFailed) {
			return nil, fmt.Errorf("instance %s is %v, but Err must be set for failed instances and no others", in.ID, in.State)
		}
		if seen[in.ID] = true; in.State != provider.StateDeleting {
			live = append(live, in)
		}
	}
	return live, nil
}

// expect lists the group once, and wants n instances.
func (t *trial) expect(ctx context.Context, g provider.NodeGroup, n int, when string) (listing, error) {
	l, err := t.list(ctx, g)
	if err == nil && len(l) != n {
		err = fmt.Errorf("%s: want %d instances, got %v", when, n, l)
	}
	return l, err
}

// poll calls done until it is true or patience runs out.
func (t *trial) poll(ctx context.Context, done func() bool) bool {
	for deadline := t.Now().Add(t.Patience); !done(); t.Sleep(min(t.Patience/50, time.Second)) {
		if ctx.Err() != nil || !t.Now().Before(deadline) {
			return false
		}
	}
	return true
}

func (t *trial) await(ctx context.Context, g provider.NodeGroup, what string, done func(listing) bool) (l listing, err error) {
	if !t.poll(ctx, func() bool { l, err = t.list(ctx, g); return err != nil || done(l) }) {
		err = fmt.Errorf("waited %v for %s, and have %v", t.Patience, what, l)
	}
	return l, err
}

// awaitRunning waits for n running instances, and wants no others once the
// listing has caught up.
func (t *trial) awaitRunning(ctx context.Context, g provider.NodeGroup, n int) (listing, error) {
	if _, err := t.await(ctx, g, fmt.Sprint(n, " running"), func(l listing) bool { return len(l.ids(provider.StateRunning)) >= n }); err != nil {
		return nil, err
	}
	t.Sleep(t.Settle)
	return t.expect(ctx, g, n, "once all had settled")
}

// grow places an order, waits out conflicts, and wants all of it accepted.
func (t *trial) grow(ctx context.Context, g provider.NodeGroup, o provider.Order) error {
	for deadline := t.Now().Add(t.Patience); ; {
		accepted, err := g.Grow(ctx, o)
		e := provider.Describe(err)
		switch {
		case e.Class == provider.ClassConflict && e.RetryAfter <= 0:
			return fmt.Errorf("a conflict must say when to try again: %w", t.screen(err))
		case e.Class == provider.ClassConflict && t.Now().Before(deadline):
			t.Sleep(e.RetryAfter)
		case err != nil:
			return fmt.Errorf("grow by %d: %w", o.Count, t.screen(err))
		case accepted != o.Count:
			return fmt.Errorf("grow by %d: accepted is %d, but must be the order's total so far", o.Count, accepted)
		default:
			return nil
		}
	}
}

// boot orders n instances in an empty group and waits for them.
func (t *trial) boot(ctx context.Context, g provider.NodeGroup, n int) (listing, error) {
	if err := t.grow(ctx, g, newOrder(n)); err != nil {
		return nil, err
	}
	return t.awaitRunning(ctx, g, n)
}

func (t *trial) remove(ctx context.Context, g provider.NodeGroup, ids ...string) error {
	if err := t.onceKnown(func() error { return g.Remove(ctx, ids...) }); err != nil {
		return fmt.Errorf("remove %v: %w", ids, t.screen(err))
	}
	return nil
}

// onceKnown repeats a removal that is asked to wait, for as long as the listing may lag. Until
// then, a cloud may be unable to delete a new machine.
func (t *trial) onceKnown(remove func() error) error {
	for known := t.Now().Add(t.Settle); ; {
		err := remove()
		e := provider.Describe(err)
		if t.screen(err) == nil || e.Class != provider.ClassConflict || e.RetryAfter <= 0 || !t.Now().Before(known) {
			return err
		}
		t.Sleep(min(e.RetryAfter, t.Settle))
	}
}

// cleanUp empties every group, and so also checks that they can be emptied.
func (t *trial) cleanUp(ctx context.Context) error {
	t.Sleep(t.Settle)
	var faults []error
	for _, g := range t.opened {
		var last error
		emptied := t.poll(ctx, func() bool {
			all, err := g.Instances(ctx)
			if last = t.screen(err); err == nil && len(all) > 0 {
				last = cmp.Or(t.remove(ctx, g, listing(all).ids()...), fmt.Errorf("%v remain", listing(all)))
			}
			return last == nil
		})
		if !emptied {
			faults = append(faults, fmt.Errorf("emptying group %s: %w", g.Name(), last))
		}
	}
	if t.Leftovers != nil && !t.poll(ctx, func() bool { return len(t.Leftovers()) == 0 }) {
		faults = append(faults, fmt.Errorf("with every group empty, the cloud still holds %v", t.Leftovers()))
	}
	return errors.Join(faults...)
}
