package ec2

// This file keeps an order from being doubled. EC2 has no unique names, and its listings lag, so
// there are three guards:
//
//  1. A launch that went unanswered is sent again unchanged, before anything else. Its client
//     token makes EC2 answer with the same instances.
//  2. Where that cannot be done, as after a restart, nothing is launched until listings have
//     settled. The order's members are then counted by their tags.
//  3. If a listing lags for longer than that, the count is too low. The token comes from the count,
//     so the next launch repeats the one that made the missing members. EC2 then answers with them,
//     or says that the token is used, which starts a longer wait.
//
// The third guard has two gaps. A listing may show only a part of a launch, and the count then
// gives a new token. And a new process first repeats a token that EC2 had refused, which may now work.

import (
	"cmp"
	"context"
	"time"

	"github.com/nodescale/nodescale/internal/providerkit"
	"github.com/nodescale/nodescale/internal/serverset"
	"github.com/nodescale/nodescale/provider"
)

// An attempt is one call of Grow.
type attempt struct {
	*order
	group *Group
	asked provider.Order
	began time.Time // no listing that it relies on is older

	size     launchSize
	template *launchTemplate // of its last launch
}

func (g *Group) fill(ctx context.Context, o provider.Order) (accepted int, err error) {
	now := g.account.servers.Now()
	a := &attempt{order: g.order(o.ID, now), group: g, asked: o, began: now, size: newLaunchSize(g.config)}
	if err = a.repeatOpen(ctx); err == nil {
		err = a.awaitListing(ctx)
	}
	if err == nil {
		err = a.launchRest(ctx)
	}
	if a.lacks() <= 0 {
		a.open = nil
		return o.Count, nil
	}
	return len(a.members), err
}

func (a *attempt) lacks() int { return a.asked.Count - len(a.members) }

// repeatOpen is the first guard: it sends an unanswered launch again. An old one is dropped,
// as its user data may have expired.
func (a *attempt) repeatOpen(ctx context.Context) error {
	a.adoptListed()
	l := a.open
	if l == nil || a.lacks() <= 0 || a.began.Sub(l.sent) >= settle {
		a.open = nil
		return nil
	}
	switch _, err := a.send(ctx, l); {
	case err == nil:
		// It was the only launch in doubt, since no launch is made until earlier doubts are cleared up.
		a.doubt, a.accounted = time.Time{}, a.asked.UnsureSince
	case !a.claimed[l.token]: // a used token is left to the other guards
		return err
	}
	return nil
}

// awaitListing is the second guard: it fails until listings have had time to show all members.
func (a *attempt) awaitListing(ctx context.Context) error {
	account := a.group.account
	if a.lacks() <= 0 {
		return nil
	}
	if a.asked.UnsureSince.After(a.accounted) {
		a.doubtUntil(a.asked.UnsureSince)
		if a.accounted.IsZero() { // another process may have gone on with it until this one began
			a.doubtUntil(account.opened)
		}
	}
	if !a.doubt.IsZero() || len(a.claimed) > 0 || !account.servers.HasListed() {
		if err := account.servers.ListSince(ctx, a.began); err != nil {
			return err
		}
		a.adoptListed()
	}
	if wait := a.doubt.Add(settle).Sub(a.began); wait > 0 {
		return serverset.Unsettled(wait)
	}
	a.waitedOut = cmp.Or(a.doubt, a.waitedOut)
	a.doubt, a.accounted = time.Time{}, a.asked.UnsureSince
	return nil
}

// adoptListed takes in the members that only a listing has shown. It may have shown only a part of their launch.
func (a *attempt) adoptListed() {
	for _, s := range a.group.set.Members(a.asked.ID) {
		if a.adopt(s) {
			// The wait for the rest runs from the launch. It runs from now if EC2's clock is ahead of
			// ours, or if a used token has shown that the listing lags for longer than the wait.
			since := s.Created
			if since.After(a.began) || len(a.claimed) > 0 {
				since = a.began
			}
			a.doubtUntil(since)
		}
	}
}

func (a *attempt) adopt(s serverset.Server) (isNew bool) {
	if _, known := a.members[s.ID]; known {
		return false
	}
	a.members[s.ID] = s.Name
	a.group.account.servers.Accept(s)
	return true
}

// launchRest goes on after a short launch, since only a refusal says why it was short.
func (a *attempt) launchRest(ctx context.Context) error {
	account := a.group.account
	var pace serverset.Pace
	for a.lacks() > 0 {
		token, err := a.freeToken()
		if err != nil {
			return err
		}
		count := min(a.lacks(), a.size.next(account.waste.left(account.servers.Now())))
		err = pace.Create(ctx, func() error { return a.launch(ctx, token, count) })
		if err != nil && !a.mayAskOtherwise(ctx, provider.Describe(err), count) {
			return err
		}
	}
	return nil
}

// freeToken is the third guard: it fails while the next token is used and its instances may yet
// be listed. If none shows within longestLag, a refusal used the token up, and it is skipped.
func (a *attempt) freeToken() (string, error) {
	for {
		token := a.nextToken()
		if !a.claimed[token] {
			return token, nil
		}
		if wait := a.claimsSettleIn(); wait > 0 {
			return "", serverset.Unsettled(min(wait, settle))
		}
		a.spent[token] = true
	}
}

func (a *attempt) claimsSettleIn() time.Duration {
	return a.claimedSince.Add(longestLag).Sub(a.began)
}

func (a *attempt) launch(ctx context.Context, token string, count int) (err error) {
	g := a.group
	if a.template, err = g.launchTemplate().Get(ctx, g.account.servers.Now(), serverset.LookUpAge, g.readLaunchTemplate); err != nil {
		return providerkit.NotSent(err)
	}
	d := serverset.Draft{Name: g.config.Name, Order: a.asked.ID}
	if g.config.launchesSingly() {
		d.Name = a.nextName(g.config.Name, a.asked.ID)
	}
	l, err := g.newLaunch(ctx, a.template, d, token, count)
	if err != nil {
		return err
	}
	l.inDoubt = a.began.Sub(a.waitedOut) < longestLag // a launch that is still not listed may have had this token
	got, err := a.send(ctx, l)
	if err == nil {
		a.size.launched(got, count)
	}
	return err
}

// send makes the call, and notes what the answer says about the launch's token.
func (a *attempt) send(ctx context.Context, l *launch) (got int, err error) {
	made, err := a.group.send(ctx, l)
	now := a.group.account.servers.Now()
	a.group.account.waste.charge(now, int(*l.request.MaxCount)-len(made), err)
	a.open = nil
	switch e := provider.Describe(err); {
	case err == nil:
		a.spent[l.token], a.waitedOut = true, time.Time{}
		for _, s := range made {
			a.adopt(s)
		}
	case isUsedToken(e.Code):
		a.claimed[l.token], a.claimedSince = true, cmp.Or(a.claimedSince, now)
		e.RetryAfter, e.Message = 5*time.Second, "an earlier attempt at the order reached EC2, and what it launched may not be listed yet: "+e.Message
		return 0, &e
	case !e.Refused:
		a.open, l.sent, l.inDoubt = l, now, true
		a.doubtUntil(now)
		if !a.claimedSince.IsZero() { // EC2 may call this token used too, and its instances are new
			a.claimedSince = now
		}
	case l.inDoubt || !judgesRequest(e):
		a.open = l
	default:
		a.spent[l.token] = true // EC2 may give the same refusal for it from now on
	}
	return len(made), err
}

// judgesRequest reports whether a refusal is about the launch. Others, such as throttling, come
// before EC2 looks at the token, and so say nothing about its earlier use.
func judgesRequest(e provider.Error) bool {
	return e.Class == provider.ClassCapacity || e.Class == provider.ClassQuota || e.Class == provider.ClassInvalidConfig
}

// mayAskOtherwise reports whether a refused launch might work with the next token, if it were
// smaller, or if it were of a newer version.
func (a *attempt) mayAskOtherwise(ctx context.Context, e provider.Error, count int) bool {
	switch g := a.group; {
	case isUsedToken(e.Code):
		return a.claimsSettleIn() <= 0
	case !e.Refused, a.open != nil: // its token may have instances, so no other may be used
		return false
	case e.Class == provider.ClassQuota:
		return a.size.shrink(count)
	case e.Class == provider.ClassInvalidConfig && a.template != nil:
		t, err := g.launchTemplate().Get(ctx, g.account.servers.Now(), 0, g.readLaunchTemplate)
		return err == nil && g.revision(t) != g.revision(a.template)
	default:
		return false
	}
}
