package serverset

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/nodescale/nodescale/internal/memo"
	"github.com/nodescale/nodescale/internal/providerkit"
	"github.com/nodescale/nodescale/provider"
)

// LookUpAge is how long what was looked up holds, and so how soon a new image is used.
const LookUpAge = 10 * time.Minute

// A Group is all of a node group but its template. Set its exported fields before use.
type Group struct {
	Account *Account
	Name    string
	// Prepare looks up what the group's servers refer to, and returns how to make one.
	Prepare func(ctx context.Context) (Maker, error)
	// Image says how to find the image, and Settings has all else that shapes a server.
	Image    func(ctx context.Context) (ImageQuery, error)
	Settings providerkit.Settings
	UserData providerkit.UserData // may be nil
	// Fill takes the place of Prepare, Image and UserData on a cloud that makes many servers in a
	// call. It is Grow for an order that is valid, and the group has one call of it at a time.
	Fill func(ctx context.Context, o provider.Order) (accepted int, err error)

	seen     atomic.Int64 // the last listing that it read
	maker    memo.Value[Maker]
	userData providerkit.UserDataCaller
}

// Usable fails for the nil Group that is in a provider's zero value.
func (g *Group) Usable() error {
	if g == nil {
		return providerkit.Misconfigured("this Group is a zero value: make one with Account.Group")
	}
	return nil
}

// Instances lists the group.
func (g *Group) Instances(ctx context.Context) ([]provider.Instance, error) {
	if err := g.Usable(); err != nil {
		return nil, err
	}
	number, err := g.Account.refresh(ctx, int(g.seen.Load()), time.Time{})
	if g.seen.Store(int64(number)); err != nil {
		return nil, err
	}
	g.removeLatecomers(ctx)
	return g.Account.instances(g.Name), nil
}

// Grow makes the members that the order lacks.
func (g *Group) Grow(ctx context.Context, o provider.Order) (accepted int, err error) {
	if err := cmp.Or(g.Usable(), providerkit.CheckOrder(o)); err != nil {
		return 0, err
	}
	lock := g.Account.growing.At(g.Name)
	if err := lock.Acquire(ctx); err != nil {
		return 0, providerkit.NotSent(err)
	}
	defer lock.Release()
	if g.Fill != nil {
		return g.Fill(ctx, o)
	}
	return g.fillSingly(ctx, o)
}

func (g *Group) fillSingly(ctx context.Context, o provider.Order) (accepted int, err error) {
	a := g.Account
	now := a.Now() // whether the order has settled is judged by this, so the listing may be no older
	unsettled := o.UnsureSince.Add(a.Settle).Sub(now)
	if !o.UnsureSince.IsZero() || !a.HasListed() {
		if err := a.ListSince(ctx, now); err != nil {
			return len(g.members(o)), err
		}
	}
	members := g.members(o)
	if len(members) >= o.Count {
		return o.Count, nil
	}
	if unsettled > 0 && !a.UniqueNames {
		return len(members), Unsettled(unsettled)
	}

	accepted = len(members)
	var pace Pace
	for member := 1; accepted < o.Count; member++ {
		name := HostName(g.Name, o.ID, member)
		if members[name] {
			continue
		}
		if err := pace.Create(ctx, func() error { return g.make(ctx, Draft{Name: name, Order: o.ID}) }); err != nil {
			return accepted, err
		}
		accepted++
	}
	return accepted, nil
}

// Unsettled asks for an order to be repeated after d, when listings will show what it has.
func Unsettled(d time.Duration) error {
	return providerkit.Wait(d, "an earlier attempt at the order may not be listed yet")
}

// A Pace times the creates of one call. The zero value is ready to use.
type Pace struct{ slowest time.Duration }

// Create calls create, unless the deadline is near. A create that the deadline cuts off has an
// unknown outcome, which costs far more than stopping here.
func (p *Pace) Create(ctx context.Context, create func() error) error {
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) < 3*p.slowest {
		return providerkit.Wait(time.Second, "the deadline leaves no time for another create")
	}
	began := time.Now()
	err := create()
	p.slowest = max(p.slowest, time.Since(began))
	return err
}

// members returns the names of an order's servers.
func (g *Group) members(o provider.Order) map[string]bool {
	names := map[string]bool{}
	for _, in := range g.Account.instances(g.Name) {
		if in.OrderID != o.ID {
			continue
		}
		if names[in.Name] { // someone renamed it, and it still counts
			in.Name = "#" + in.ID
		}
		names[in.Name] = true
	}
	return names
}

func (g *Group) make(ctx context.Context, d Draft) error {
	lookedUp := false
	create, err := g.maker.Get(ctx, g.Account.Now(), LookUpAge, func(ctx context.Context) (Maker, error) {
		lookedUp = true
		return g.Prepare(ctx)
	})
	if err != nil {
		return providerkit.NotSent(err)
	}
	if d.Image, err = g.imageID(ctx, LookUpAge); err != nil {
		return providerkit.NotSent(err)
	}
	d.Revision = g.RevisionWith(d.Image)
	if d.UserData, err = g.userData.Call(ctx, g.UserData, d.Name); err != nil {
		return err
	}
	s, err := create(ctx, d)
	if e := provider.Describe(err); e.Class == provider.ClassInvalidConfig && e.Refused {
		// The image or a network, say, may have been replaced since it was looked up.
		if image, imageErr := g.imageID(ctx, 0); !lookedUp || imageErr == nil && image != d.Image {
			g.maker.Forget()
			return g.make(ctx, d)
		}
	}
	if err == nil {
		g.Account.Accept(s)
	}
	return err
}
