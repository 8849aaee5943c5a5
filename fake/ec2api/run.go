package ec2api

import (
	"context"
	"errors"
	"slices"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/provider"
)

// A zonalToken is a client token in the one zone where it holds.
type zonalToken struct{ zone, token string }

func (l *launch) key() zonalToken { return zonalToken{l.subnet.zone, l.token} }

func (a *API) runInstances(ctx context.Context, q query) (object, error) {
	a.mu.Lock()
	l, err := a.parseLaunch(q)
	a.mu.Unlock()
	if err != nil {
		return nil, err
	}
	earlier, err := a.claimToken(ctx, l)
	if err != nil {
		return nil, err
	}
	if earlier != nil {
		return a.repeat(ctx, l, earlier)
	}
	defer close(l.finished)
	count, refused := a.setAside(l)
	if refused != nil {
		return nil, refused
	}
	// The lock is free meanwhile, as a fault may hang this call.
	machines, err := a.backend.CreateMany(ctx, l.group(), count)
	return a.finish(l, machines, err)
}

// claimToken gives the token to the launch, or returns the finished launch that has it.
func (a *API) claimToken(ctx context.Context, l *launch) (*launch, error) {
	for l.token != "" {
		a.mu.Lock()
		earlier := a.launches[l.key()]
		if earlier == nil || earlier.refusal != nil && earlier.parameters == l.parameters && !a.behavior.ReplayRefusals {
			a.launches[l.key()] = l
			a.mu.Unlock()
			break
		}
		answered := earlier.refusal != nil || len(earlier.members) > 0
		a.mu.Unlock()
		if answered {
			return earlier, nil
		}
		select {
		case <-earlier.finished:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return nil, nil
}

// repeat answers a request whose token an earlier launch has used.
func (a *API) repeat(ctx context.Context, l, earlier *launch) (object, error) {
	// An order for nothing lets the group's faults reach a repeat too.
	if _, err := a.backend.CreateMany(ctx, l.group(), 0); err != nil {
		return nil, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.refresh()
	ended := func(in *instance) bool { return !in.machine.Gone.IsZero() }
	switch {
	case earlier.parameters != l.parameters:
		return nil, badRequest("IdempotentParameterMismatch", "Arguments on this idempotent request are inconsistent with arguments used in previous request(s).")
	case earlier.refusal != nil:
		return nil, earlier.refusal
	case !a.behavior.ReturnTerminated && slices.ContainsFunc(earlier.members, ended):
		return nil, badRequest("IdempotentInstanceTerminated", "The client token you have provided is associated with a terminated instance.")
	default:
		return a.reservation(earlier, objects(earlier.members, func(in *instance) object { return in.now().object() })), nil
	}
}

// setAside holds quota and addresses for the launch, so that launches side by side cannot
// both take the last of them.
func (a *API) setAside(l *launch) (int, *refusal) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.refresh()
	count, refused := a.allowedCount(l)
	if refused != nil {
		l.refusal = refused
		return 0, refused
	}
	a.underWay[l] = count
	return count, nil
}

// finish turns the machines into instances. The error may be a shortage or an injected fault.
func (a *API) finish(l *launch, machines []fake.Machine, err error) (object, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.underWay, l)
	shortage := errors.Is(err, provider.ClassCapacity) || errors.Is(err, provider.ClassQuota)
	if len(machines) < l.minCount {
		for _, m := range machines {
			a.backend.Cloud.Preempt(m.ID)
		}
		if !shortage {
			delete(a.launches, l.key())
			return nil, err
		}
		cause := provider.Describe(err)
		l.refusal = refusalFor(&cause, l.spot)
		return nil, l.refusal
	}
	l.id = a.nextID("r")
	for _, m := range machines {
		a.addInstance(l, m)
	}
	if err != nil && !shortage {
		return nil, err
	}
	return a.reservation(l, objects(l.members, func(in *instance) object { return view{in, pending}.object() })), nil
}

func (a *API) reservation(l *launch, instances []object) object {
	return object{"reservationId": l.id, "ownerId": a.accountID(), "instancesSet": instances}
}
