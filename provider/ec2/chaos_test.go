package ec2_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/fake/ec2api"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/provider/ec2"
)

//nolint:gochecknoglobals // a flag must be declared before the tests run
var moreHistories = flag.Int("histories", 1, "how many times the usual number of random histories to try")

// A chaos is a world in which things go wrong by a seed, beside the instances of another fleet.
type chaos struct {
	*world
	*rand.Rand
	stocks  []*fake.Group
	foreign []string
	orderOf map[string]string // of each instance of ours that has ever been alive, by ID
}

func inChaos(t *testing.T, histories int, test func(t *testing.T, c *chaos)) {
	for seed := range uint64(histories * *moreHistories) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				c := &chaos{world: w, Rand: rand.New(rand.NewPCG(seed, 0)), orderOf: map[string]string{}}
				c.stocks = []*fake.Group{w.stock, w.cloud.Group("m5.large-us-east-1a-spot")}
				c.foreign = w.boot(w.groupIn(w.accountWith(ec2.Config{Owner: "fleet-2"}, w.sdk()), shaped("workers", "m7g.large", "subnet-0b", false)), 2)
				elapse(5 * time.Minute) // so that no lag hides them
				w.api.SetBehavior(ec2api.Behavior{ReplayRefusals: c.coin(), ReturnTerminated: c.coin(), RefuseWholeLaunch: c.coin(), SparsePages: c.coin()})
				test(t, c)
			})
		})
	}
}

func (c *chaos) coin() bool { return c.IntN(2) == 0 }

func (c *chaos) upTo(d time.Duration) time.Duration {
	return time.Duration(c.Int64N(int64(d/time.Second)+1)) * time.Second
}

func oneOf[T any](c *chaos, choices ...T) T { return choices[c.IntN(len(choices))] }

func (c *chaos) anyUserData(config ec2.GroupConfig) ec2.GroupConfig {
	return oneOf(c, config, withJoinTokens(config, true), withJoinTokens(config, false))
}

// ours returns the fleet's live instances, and notes their orders.
func (c *chaos) ours() (ids []string) {
	for _, in := range c.api.Servers() {
		if in.Tags["nodescale-owner"] == "fleet" {
			ids, c.orderOf[in.ID] = append(ids, in.ID), in.Tags["nodescale-order"]
		}
	}
	return ids
}

// launched counts all that an order has ever got.
func (c *chaos) launched(order string) (n int) {
	c.ours()
	for _, of := range c.orderOf {
		if of == order {
			n++
		}
	}
	return n
}

// strike makes one thing go wrong, or right again.
func (c *chaos) strike() {
	stock, op := oneOf(c, c.stocks...), oneOf(c, fake.OpGrow, fake.OpGrow, fake.OpList, fake.OpRemove)
	onOne := func(f func(id string)) func() {
		return func() {
			if ids := c.ours(); len(ids) > 0 {
				f(oneOf(c, ids...))
			}
		}
	}
	oneOf(c,
		c.loseReply, c.loseReply, c.loseReply,
		func() { c.cloud.Inject(fake.Fault{Op: fake.OpRemove, Times: 1, LoseReply: true}) },
		func() { c.cloud.Inject(fake.Fault{Op: op, Times: 1 + c.IntN(3)}) },
		func() { c.cloud.Inject(fake.Fault{Op: op, Times: 1, Hang: true}) },
		func() {
			c.cloud.Inject(fake.Fault{Op: op, Times: 1, LoseReply: c.coin(), Err: &provider.Error{Code: "InternalError"}})
		},
		func() { c.cloud.Inject(fake.Throttle(op, 0)) },
		func() { stock.SetStock(stock.Size() + c.IntN(4)) },
		func() { stock.SetStock(fake.Unlimited) },
		func() { stock.SetShortage(oneOf(c, fake.Refuse, fake.Refuse, fake.FailLate), 10*time.Second) },
		func() {
			c.api.SetVCPUQuota("standard", c.coin(), oneOf(c, fake.Unlimited, 2*(len(c.ours())+c.IntN(5))))
		},
		func() { c.revise(ec2api.TemplateVersion{NetworkInterface: c.coin()}) },
		onOne(func(id string) { c.cloud.Preempt(c.machine(id)) }),
		onOne(func(id string) { c.cloud.Interrupt(2*time.Minute, c.machine(id)) }),
		onOne(func(id string) { c.api.Protect(id, true) }),
	)()
}

// calm ends all faults and shortages.
func (c *chaos) calm() {
	c.cloud.ClearFaults()
	for i, stock := range c.stocks {
		stock.SetStock(fake.Unlimited)
		c.api.SetVCPUQuota("standard", i == 1, fake.Unlimited)
	}
	for _, id := range c.ours() {
		c.api.Protect(id, false)
	}
}

func (c *chaos) requireOnlyTheOtherFleet() {
	c.t.Helper()
	require.Equal(c.t, c.foreign, c.alive())
}
