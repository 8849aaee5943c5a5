package ec2_test

import (
	"testing"
	"time"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/fake/ec2api"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/provider/ec2"
	"github.com/nodescale/nodescale/provider/providertest"
	"github.com/nodescale/nodescale/ratelimit"
)

func TestContract(t *testing.T) {
	for name, c := range map[string]contractCase{
		"spot":                        {group: spotWorkers()},
		"lagging, own user data":      {group: withJoinTokens(spotWorkers(), false), lag: 40 * time.Second},
		"lagging, shared user data":   {group: withJoinTokens(spotWorkers(), true), lag: 40 * time.Second, behavior: ec2api.Behavior{ReplayRefusals: true, ReturnTerminated: true}},
		"on-demand, fails afterwards": {group: workers(), lag: 10 * time.Second, shortage: fake.FailLate},
	} {
		t.Run(name, func(t *testing.T) { providertest.Run(t, c.subject) })
	}
}

type contractCase struct {
	group    ec2.GroupConfig
	lag      time.Duration
	behavior ec2api.Behavior
	shortage fake.Shortage
}

func (c contractCase) subject(t *testing.T) providertest.Subject {
	clock := fake.NewClock(time.Date(2026, 1, 5, 9, 0, 0, 0, time.UTC))
	w := newWorld(t, fake.WithClock(clock))
	w.cloud.SetListingLag(c.lag)
	c.behavior.Unthrottled = true
	w.api.SetBehavior(c.behavior)
	s := providertest.Subject{
		Open: func(owner, name string) (provider.NodeGroup, error) {
			group := c.group
			group.Name = name
			return w.accountWith(ec2.Config{Owner: owner, Budget: ratelimit.Budget{Requests: 1e6, Per: time.Second}}, w.sdk()).Group(group)
		},
		Now: clock.Now, Sleep: clock.Advance, Settle: c.lag,
		LoseReply:  func(provider.NodeGroup) { w.loseReply() },
		LimitStock: func(_ provider.NodeGroup, n int) { w.stock.SetStock(n) },
		Vanish:     func(id string) { w.cloud.Preempt(w.machine(id)) },
		Protect:    w.api.Protect,
		BreakListing: func(provider.NodeGroup) {
			sparse := c.behavior
			sparse.SparsePages = true
			w.api.SetBehavior(sparse)
			w.failLaterPages(3) // for each of the SDK's attempts
		},
		Revise:    func(provider.NodeGroup) { w.revise(ec2api.TemplateVersion{}) },
		Leftovers: w.cloud.Inventory,
		Secrets:   []string{secretKey, sessionToken, joinToken},
	}
	if c.group.Spot { // EC2 announces the end of no other instance
		w.stock = w.cloud.Group("m5.large-us-east-1a-spot")
		s.Interrupt = func(id string) { w.cloud.Interrupt(2*time.Minute, w.machine(id)) }
	}
	w.stock.SetShortage(c.shortage, 5*time.Second)
	return s
}
