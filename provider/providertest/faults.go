package providertest

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nodescale/nodescale/provider"
)

// checkStockout accepts each way of running out: at once, late, or in silence.
func checkStockout(ctx context.Context, t *trial, g provider.NodeGroup) error {
	if t.LimitStock == nil {
		return notStaged("Subject.LimitStock")
	}
	const stock, wanted = 1, 3
	t.LimitStock(g, stock)
	accepted, err := g.Grow(ctx, newOrder(wanted))
	switch e := provider.Describe(err); {
	case t.screen(err) == nil && accepted != wanted:
		return fmt.Errorf("accepted %d of %d, with no error to say why", accepted, wanted)
	case err != nil && (e.Class != provider.ClassCapacity || !e.Refused || e.Scope == provider.ScopeInstance):
		return fmt.Errorf("want a refused capacity error that covers the group, got %v at %v scope (refused: %t)", e.Class.String(), e.Scope, e.Refused)
	}
	if _, err := t.expect(ctx, g, accepted, fmt.Sprint("with ", accepted, " accepted")); err != nil {
		return err
	}
	l, err := t.await(ctx, g, "the stock to run and the rest to fail", func(l listing) bool {
		return len(l.ids(provider.StateRunning)) == stock && (t.Silent || len(l.ids(provider.StateFailed)) == accepted-stock)
	})
	if err != nil {
		return err
	}
	for _, in := range l {
		if in.Err != nil && !errors.Is(in.Err, provider.ClassCapacity) {
			return fmt.Errorf("instance %s failed for lack of stock, with class %v", in.ID, provider.ClassOf(in.Err).String())
		}
	}

	// What was taken back must not turn up once there is stock again.
	if err := t.remove(ctx, g, l.ids(provider.StatePending, provider.StateFailed)...); err != nil {
		return err
	}
	t.LimitStock(g, wanted)
	_, err = t.awaitRunning(ctx, g, stock)
	return err
}

func checkVanishedMember(ctx context.Context, t *trial, g provider.NodeGroup) error {
	if t.Vanish == nil {
		return notStaged("Subject.Vanish")
	}
	if err := t.grow(ctx, g, newOrder(1)); err != nil {
		return err
	}
	l, err := t.expect(ctx, g, 1, "straight after Grow")
	if err != nil {
		return err
	}
	t.Vanish(l[0].ID)
	if _, err := t.await(ctx, g, "the vanished member to show as failed", func(l listing) bool { return len(l.ids(provider.StateFailed)) == 1 }); err != nil {
		return err
	}
	if _, err := t.expect(ctx, g, 1, "until the failed member is removed"); err != nil {
		return err
	}
	if err := t.remove(ctx, g, l[0].ID); err != nil {
		return err
	}
	_, err = t.expect(ctx, g, 0, "once the failed member is removed")
	return err
}

func checkInterruptionNotice(ctx context.Context, t *trial, g provider.NodeGroup) error {
	if t.Interrupt == nil {
		return notStaged("Subject.Interrupt")
	}
	both, err := t.boot(ctx, g, 2)
	if err != nil {
		return err
	}
	doomed, announced := both[0].ID, t.Now()
	t.Interrupt(doomed)
	if g, err = t.open(owner, groupName); err != nil { // a notice must not depend on memory
		return err
	}
	hasNotice := func(in provider.Instance) bool { return !in.InterruptAt.IsZero() }
	l, err := t.await(ctx, g, "a notice in InterruptAt", func(l listing) bool { return slices.ContainsFunc(l, hasNotice) })
	if err != nil {
		return err
	}
	for _, in := range l {
		if hasNotice(in) && (in.ID != doomed || !in.InterruptAt.After(announced)) {
			return fmt.Errorf("at %v the cloud said that it would take %s later, but %s has the time %v", announced, doomed, in.ID, in.InterruptAt)
		}
	}
	return nil
}

func checkBrokenListing(ctx context.Context, t *trial, g provider.NodeGroup) error {
	if t.BreakListing == nil {
		return notStaged("Subject.BreakListing")
	}
	const n = 3
	if _, err := t.boot(ctx, g, n); err != nil {
		return err
	}
	g, err := t.open(owner, groupName) // with no cache to answer from
	if err != nil {
		return err
	}
	t.BreakListing(g)
	if all, err := g.Instances(ctx); t.screen(err) == nil && len(all) != n {
		return fmt.Errorf("want all %d instances or an error, got %v", n, listing(all))
	}
	return nil
}
