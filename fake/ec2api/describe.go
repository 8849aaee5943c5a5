package ec2api

import (
	"context"
	"fmt"
	"hash/crc32"
)

func (a *API) describeInstances(ctx context.Context, q query) (object, error) {
	if err := checkIDsOrPages(q, "InstanceId"); err != nil {
		return nil, err
	}
	// Instances are chosen before the cloud is listed, so that one which is launched in
	// between is not taken for one that has gone.
	a.mu.Lock()
	a.refresh()
	instances, refused := a.knownByID(q)
	a.mu.Unlock()
	listed, err := a.backend.Listed(ctx)
	if err != nil {
		return nil, err
	}
	if refused != nil {
		return nil, refused
	}

	a.mu.Lock()
	defer a.mu.Unlock()
	a.refresh()
	views := make([]view, len(instances))
	for i, in := range instances {
		views[i] = view{in, stateOf(listed[in.machine.ID].State)}
	}
	if views, err = filter(q, views, instanceFields(), func(v view) map[string]string { return v.tags[instanceResource] }); err != nil {
		return nil, err
	}
	p, err := pageOf(q, a.behavior.SparsePages, views, view.position)
	if err != nil {
		return nil, err
	}
	if err := a.backend.CheckPage(p.number); err != nil {
		return nil, err
	}
	return p.reply("reservationSet", a.reservations(p.items)), nil
}

func instanceFields() fields[view] {
	return fields[view]{
		"instance-id":         view.key,
		"instance-lifecycle":  view.lifecycle,
		"instance-state-name": func(v view) string { return string(v.state) },
		"instance-type":       func(v view) string { return v.instanceType.name },
		"availability-zone":   func(v view) string { return v.subnet.zone },
		"client-token":        func(v view) string { return v.token },
	}
}

// position keeps the instances of a launch together, and launches out of the order of their age.
func (v view) position() string {
	return fmt.Sprintf("%08x%s", crc32.ChecksumIEEE([]byte(v.launch.id)), v.id)
}

func (a *API) reservations(views []view) (reservations []object) {
	for len(views) > 0 {
		n := 1
		for n < len(views) && views[n].launch == views[0].launch {
			n++
		}
		reservations = append(reservations, a.reservation(views[0].launch, objects(views[:n], view.object)))
		views = views[n:]
	}
	return reservations
}
