package ec2_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/provider/ec2"
)

// A caller uses a group in any way that the contract allows, and checks each answer against the cloud.
type caller struct {
	*chaos
	config ec2.GroupConfig
	group  *ec2.Group
	// repeatsRefused makes it repeat an order after a stockout or a quota, as the scaler does not.
	repeatsRefused bool

	orders []*placed // that may be repeated
	serial int
}

type placed struct {
	provider.Order
	tried time.Time
}

func TestNoHistoryDoublesAnOrderOrLeaksAnInstance(t *testing.T) {
	inChaos(t, 60, func(_ *testing.T, c *chaos) {
		c.cloud.SetListingLag(c.upTo(settle))
		(&caller{chaos: c, repeatsRefused: true}).live()
	})
}

func TestNorDoesOneWhoseListingLagsForLongerThanExpected(t *testing.T) {
	inChaos(t, 40, func(_ *testing.T, c *chaos) {
		c.cloud.SetListingLag(settle + c.upTo(5*time.Minute-settle))
		(&caller{chaos: c}).live()
	})
}

func (c *caller) live() {
	c.config = c.anyUserData(oneOf(c.chaos, workers(), spotWorkers()))
	c.restart()
	for range 60 {
		oneOf(c.chaos, c.strike, c.strike, c.strike, c.order, c.repeat, c.repeat, c.repeat, c.restart, c.remove, c.wait, c.wait)()
	}
	c.calm()
	for tries := 0; len(c.orders) > 0 && tries < 20; tries++ {
		for _, o := range slices.Clone(c.orders) {
			if c.send(o) {
				c.drop(o.ID)
			}
		}
		elapse(time.Minute)
	}
	require.Empty(c.t, c.orders, "each order is filled once nothing is wrong")

	elapse(6 * time.Minute)
	var running []string
	all := c.list(c.group)
	for _, in := range all {
		if in.State == provider.StateRunning {
			running = append(running, in.ID)
		}
	}
	require.Subset(c.t, running, c.ours(), "every live instance is listed")
	require.NoError(c.t, c.group.Remove(c.t.Context(), idsOf(all)...))
	c.requireOnlyTheOtherFleet()
}

func (c *caller) wait() { elapse(c.upTo(oneOf(c.chaos, 10*time.Second, 2*time.Minute))) }

func (c *caller) restart() {
	c.group = c.world.group(c.config)
	for _, o := range c.orders {
		o.UnsureSince = o.tried
	}
}

func (c *caller) order() {
	c.serial++
	o := &placed{Order: provider.Order{ID: fmt.Sprint("o", c.serial), Count: 1 + c.IntN(7)}}
	c.orders = append(c.orders, o)
	c.send(o)
}

func (c *caller) repeat() {
	if recent := c.orders[max(len(c.orders)-2, 0):]; len(recent) > 0 {
		c.send(oneOf(c.chaos, recent...))
	}
}

func (c *caller) drop(order string) {
	c.orders = slices.DeleteFunc(c.orders, func(o *placed) bool { return o.ID == order })
}

func (c *caller) send(o *placed) (full bool) {
	ctx, cancel := context.WithTimeout(c.t.Context(), 30*time.Second)
	defer cancel()
	accepted, err := c.group.Grow(ctx, o.Order)
	e, launched := provider.Describe(err), c.launched(o.ID)
	require.LessOrEqual(c.t, launched, o.Count, "order %s was doubled", o.ID)
	require.LessOrEqual(c.t, accepted, launched)
	require.Equal(c.t, accepted == o.Count, err == nil, "a shortfall has a cause")
	if o.UnsureSince.IsZero() && e.Refused {
		require.Equal(c.t, launched, accepted, "a refusal hides nothing")
	}
	if o.tried = time.Now(); err != nil && !e.Refused {
		o.UnsureSince = o.tried
	}
	if !c.repeatsRefused && (e.Class == provider.ClassCapacity || e.Class == provider.ClassQuota) {
		c.drop(o.ID)
	}
	return err == nil
}

// remove takes a few listed instances, beside one of the other fleet and one that never was.
func (c *caller) remove() {
	ctx, cancel := context.WithTimeout(c.t.Context(), 30*time.Second)
	defer cancel()
	all, err := c.group.Instances(ctx)
	if err != nil {
		return
	}
	var ids []string
	for _, in := range all {
		if c.IntN(5) == 0 {
			ids = append(ids, in.ID)
			c.drop(in.OrderID)
		}
	}
	err = c.group.Remove(ctx, append(ids, c.foreign[0], "i-0000000000000dead")...)
	failure, partly := errors.AsType[*provider.RemoveError](err)
	require.True(c.t, partly, "the other fleet's instance is refused")
	for _, id := range ids {
		if failure.Failed[id] == nil {
			require.NotContains(c.t, c.alive(), id, "it was said to be gone")
		}
	}
}
