package ec2api

import (
	"context"
	"maps"
	"slices"
)

const maxTerminations = 1000

// A termination is what one request will do.
type termination struct {
	before   []view
	machines map[string][]string // by group
	refusal  *refusal            // for a protected instance; the machines are terminated all the same
}

func (a *API) terminateInstances(ctx context.Context, q query) (object, error) {
	t, err := a.planTermination(q)
	if err != nil {
		return nil, err
	}
	for _, group := range slices.Sorted(maps.Keys(t.machines)) {
		if err := a.backend.Cloud.Group(group).Remove(ctx, t.machines[group]...); err != nil {
			return nil, err
		}
	}
	if t.refusal != nil {
		return nil, t.refusal
	}
	return object{"instancesSet": objects(t.before, func(v view) object {
		after := shuttingDown
		if v.state == terminated {
			after = terminated
		}
		return object{"instanceId": v.id, "previousState": v.state.object(), "currentState": after.object()}
	})}, nil
}

func (a *API) planTermination(q query) (termination, error) {
	t := termination{machines: map[string][]string{}}
	if count := len(q.list("InstanceId")); count == 0 || count > maxTerminations {
		return t, invalidValue("A request must name from 1 to %d instances.", maxTerminations)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.refresh()
	instances, err := a.knownByID(q)
	if err != nil {
		return t, err
	}
	sparedZones := map[string]bool{}
	for _, in := range instances {
		if in.protected && in.machine.Gone.IsZero() {
			sparedZones[in.subnet.zone] = true
			t.refusal = badRequest("OperationNotPermitted", "The instance '%s' may not be terminated. Modify its 'disableApiTermination' instance attribute and try again.", in.id)
		}
	}
	for _, in := range instances {
		if !sparedZones[in.subnet.zone] {
			t.before, t.machines[in.group()] = append(t.before, in.now()), append(t.machines[in.group()], in.machine.ID)
		}
	}
	return t, nil
}
