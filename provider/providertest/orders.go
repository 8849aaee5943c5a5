package providertest

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"

	"github.com/nodescale/nodescale/provider"
)

func checkTemplate(ctx context.Context, t *trial, g provider.NodeGroup) error {
	first, err := g.Template(ctx)
	if err != nil {
		return t.screen(err)
	}
	second, err := g.Template(ctx)
	switch {
	case err != nil:
		return t.screen(err)
	case g.Name() == "":
		return errors.New("the group has no name")
	case first.Capacity.Fits(nil):
		return errors.New("a node offers nothing")
	case first.Cloud == "":
		return errors.New("it names no cloud, so no failure could reach another group")
	case !reflect.DeepEqual(first, second):
		return fmt.Errorf("it changed from %+v to %+v", first, second)
	}
	return nil
}

func checkLifeCycle(ctx context.Context, t *trial, g provider.NodeGroup) error {
	if _, err := t.expect(ctx, g, 0, "at the start"); err != nil {
		return err
	}
	order := newOrder(2)
	if err := t.grow(ctx, g, order); err != nil {
		return err
	}
	accepted, err := t.expect(ctx, g, 2, "straight after Grow, however the listing lags")
	if err != nil {
		return err
	}
	running, err := t.awaitRunning(ctx, g, 2)
	if err != nil {
		return err
	}
	if !slices.Equal(accepted.ids(), running.ids()) {
		return fmt.Errorf("IDs changed from %v to %v", accepted, running)
	}
	for _, in := range running {
		if in.OrderID != "" && in.OrderID != order.ID || in.Created.IsZero() {
			return fmt.Errorf("instance %s of order %s has order ID %q and creation time %v", in.ID, order.ID, in.OrderID, in.Created)
		}
	}
	if err := t.remove(ctx, g, running.ids()...); err != nil {
		return err
	}
	_, err = t.expect(ctx, g, 0, "straight after Remove, not counting those being deleted")
	return err
}

func checkRepeatedOrder(ctx context.Context, t *trial, g provider.NodeGroup) error {
	order := newOrder(2)
	for _, o := range []provider.Order{order, order, newOrder(1), order} {
		if err := t.grow(ctx, g, o); err != nil {
			return err
		}
	}
	_, err := t.awaitRunning(ctx, g, 3)
	return err
}

func checkRepeatAfterRestart(ctx context.Context, t *trial, g provider.NodeGroup) error {
	order := newOrder(2)
	if err := t.grow(ctx, g, order); err != nil {
		return err
	}
	order.UnsureSince = t.Now() // the caller crashed before it could note the answer
	g, err := t.open(owner, groupName)
	if err != nil {
		return err
	}
	return t.repeat(ctx, g, order)
}

func checkLostReply(ctx context.Context, t *trial, g provider.NodeGroup) error {
	if t.LoseReply == nil {
		return notStaged("Subject.LoseReply")
	}
	t.LoseReply(g)
	order := newOrder(2)
	accepted, err := g.Grow(ctx, order)
	if t.screen(err) != nil && provider.Describe(err).Refused && accepted == 0 {
		return errors.New("a create that took effect was reported as refused")
	}
	order.UnsureSince = t.Now()
	return t.repeat(ctx, g, order)
}

// checkLostShortOrder loses the one reply that says how many were made, so that neither none nor
// all is the right guess.
func checkLostShortOrder(ctx context.Context, t *trial, g provider.NodeGroup) error {
	if t.LoseReply == nil || t.LimitStock == nil {
		return notStaged("Subject.LoseReply and Subject.LimitStock")
	}
	order := newOrder(3)
	t.LimitStock(g, 1)
	t.LoseReply(g)
	_, err := g.Grow(ctx, order)
	_ = t.screen(err) // the lost reply check judges the answer
	order.UnsureSince = t.Now()
	if g, err = t.open(owner, groupName); err != nil {
		return err
	}
	t.LimitStock(g, order.Count+1) // room for one too many
	if err := t.grow(ctx, g, order); err != nil {
		return err
	}
	t.Sleep(t.Settle)
	_, err = t.expect(ctx, g, order.Count, "once the repeat had settled")
	return err
}

func (t *trial) repeat(ctx context.Context, g provider.NodeGroup, o provider.Order) error {
	if err := t.grow(ctx, g, o); err != nil {
		return err
	}
	if _, err := t.expect(ctx, g, o.Count, "straight after the repeat"); err != nil {
		return err
	}
	_, err := t.awaitRunning(ctx, g, o.Count)
	return err
}

func checkConcurrentOrders(ctx context.Context, t *trial, g provider.NodeGroup) error {
	faults := make([]error, 3)
	var callers sync.WaitGroup
	for i := range faults {
		callers.Go(func() {
			if faults[i] = t.grow(ctx, g, newOrder(1)); faults[i] == nil {
				_, faults[i] = t.list(ctx, g)
			}
		})
	}
	callers.Wait()
	if err := errors.Join(faults...); err != nil {
		return err
	}
	_, err := t.awaitRunning(ctx, g, len(faults))
	return err
}

func checkEndedContext(ctx context.Context, t *trial, g provider.NodeGroup) error {
	ended, cancel := context.WithCancel(ctx)
	cancel()
	if _, err := g.Grow(ended, newOrder(1)); !errors.Is(err, context.Canceled) {
		return errors.Join(errors.New("with an ended context, Grow must return an error that wraps the context's"), t.screen(err))
	}
	t.Sleep(t.Settle)
	_, err := t.expect(ctx, g, 0, "after Grow with an ended context")
	return err
}
