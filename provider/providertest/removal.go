package providertest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/nodescale/nodescale/provider"
)

func checkNamedVictims(ctx context.Context, t *trial, g provider.NodeGroup) error {
	// Separate orders give the instances an age, and the victim is neither the
	// oldest nor the newest, which is what a cloud would choose by itself.
	var ids []string
	for n := 1; n <= 3; n++ {
		if err := t.grow(ctx, g, newOrder(1)); err != nil {
			return err
		}
		l, err := t.awaitRunning(ctx, g, n)
		if err != nil {
			return err
		}
		ids = append(ids, slices.DeleteFunc(l.ids(), func(id string) bool { return slices.Contains(ids, id) })...)
	}
	victim, want := ids[1], slices.Sorted(slices.Values([]string{ids[0], ids[2]}))
	if err := errors.Join(t.remove(ctx, g), t.remove(ctx, g, victim), t.remove(ctx, g, victim)); err != nil {
		return err
	}
	absent := t.poll(ctx, func() bool {
		all, err := g.Instances(ctx)
		return err == nil && !slices.Contains(listing(all).ids(), victim)
	})
	if !absent {
		return fmt.Errorf("instance %s was removed, and is still listed after %v", victim, t.Patience)
	}
	if err := t.remove(ctx, g, victim); err != nil {
		return fmt.Errorf("removing an absent instance must succeed: %w", err)
	}
	l, err := t.awaitRunning(ctx, g, 2)
	if err == nil && !slices.Equal(l.ids(), want) {
		err = fmt.Errorf("removed %s, so want %v, got %v", victim, want, l)
	}
	return err
}

func checkOwnership(ctx context.Context, t *trial, g provider.NodeGroup) error {
	var neighbours []provider.NodeGroup
	var foreign []string
	// The same name under another owner, and a name that starts with ours.
	for _, mark := range [][2]string{{owner + "-other", groupName}, {owner, groupName + "-2"}} {
		neighbour, err := t.open(mark[0], mark[1])
		if err != nil {
			return err
		}
		l, err := t.boot(ctx, neighbour, 1)
		if err != nil {
			return err
		}
		neighbours, foreign = append(neighbours, neighbour), append(foreign, l[0].ID)
	}
	if _, err := t.expect(ctx, g, 0, "with machines only in other groups"); err != nil {
		return err
	}
	own, err := t.boot(ctx, g, 1)
	if err != nil {
		return err
	}

	err = g.Remove(ctx, foreign[0], own[0].ID, foreign[1])
	var refusal *provider.RemoveError
	slices.Sort(foreign)
	if !errors.As(err, &refusal) || !slices.Equal(slices.Sorted(maps.Keys(refusal.Failed)), foreign) {
		return errors.Join(fmt.Errorf("want a RemoveError for exactly the foreign %v", foreign), t.screen(err))
	}
	if _, err := t.expect(ctx, g, 0, "after a removal that failed only for foreign IDs"); err != nil {
		return err
	}
	t.Sleep(t.Settle)
	for _, neighbour := range neighbours {
		if _, err := t.expect(ctx, neighbour, 1, "in another group, after trying to remove its machine"); err != nil {
			return err
		}
	}
	return nil
}

func checkProtectedMachine(ctx context.Context, t *trial, g provider.NodeGroup) error {
	if t.Protect == nil {
		return notStaged("Subject.Protect")
	}
	all, err := t.boot(ctx, g, 3)
	if err != nil {
		return err
	}
	kept := all.ids()[1] // so that one comes before it, and one after
	t.Protect(kept, true)
	defer t.Protect(kept, false)
	err = g.Remove(ctx, all.ids()...)
	if refusal, ok := errors.AsType[*provider.RemoveError](err); !ok || len(refusal.Failed) != 1 || t.screen(refusal.Failed[kept]) == nil {
		return errors.Join(fmt.Errorf("want a RemoveError for exactly the protected %s", kept), t.screen(err))
	}
	left, err := t.awaitRunning(ctx, g, 1)
	if err == nil && left[0].ID != kept {
		err = fmt.Errorf("want only the protected %s to be left, got %v", kept, left)
	}
	return err
}

func checkWithdraw(ctx context.Context, t *trial, g provider.NodeGroup) error {
	w, ok := g.(provider.Withdrawer)
	if !ok {
		return notStaged("a provider.Withdrawer")
	}
	if t.LimitStock != nil {
		t.LimitStock(g, 1)
	}
	delivered, err := t.boot(ctx, g, 1)
	if err != nil {
		return err
	}
	if t.LimitStock != nil {
		_, err := g.Grow(ctx, newOrder(1)) // the stockout check judges the answer
		_ = t.screen(err)
	}
	all, err := t.list(ctx, g)
	if err != nil {
		return err
	}
	var withdrawn []string
	err = t.onceKnown(func() (err error) {
		withdrawn, err = w.Withdraw(ctx, all.ids()...)
		return err
	})
	if err != nil {
		return fmt.Errorf("withdraw: %w", t.screen(err))
	}
	if len(withdrawn) != len(all)-1 || slices.Contains(withdrawn, delivered[0].ID) {
		return fmt.Errorf("of %v, all but the running one must be withdrawn, got %v", all, withdrawn)
	}
	_, err = t.awaitRunning(ctx, g, 1)
	return err
}
