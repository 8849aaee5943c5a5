package ec2api

import (
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/provider"
)

// listedAfterEnd is how long a terminated instance stays listed.
const listedAfterEnd = time.Hour

type instance struct {
	*launch
	id, spotRequestID string
	index             int // in its launch
	address           netip.Addr
	machine           fake.Machine // as of the last refresh
	started           time.Time    // its latest start
	failure           error        // why it never ran
	protected         bool
}

// A Server is an instance, and what it was launched with.
type Server struct {
	ID, InstanceType, Subnet string
	Spot                     bool
	ClientToken, UserData    string
	SecurityGroups           []string
	Tags                     map[string]string
	// Machine is its ID in the cloud, as for [fake.Cloud.Interrupt].
	Machine string
}

// Servers returns the instances that are not terminated, oldest first.
func (a *API) Servers() (servers []Server) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.refresh()
	for _, in := range a.instances {
		if in.machine.Gone.IsZero() {
			servers = append(servers, Server{
				ID: in.id, InstanceType: in.instanceType.name, Subnet: in.subnet.id, Spot: in.spot, ClientToken: in.token, UserData: in.userData,
				SecurityGroups: slices.Clone(in.securityGroups), Tags: maps.Clone(in.tags[instanceResource]), Machine: in.machine.ID,
			})
		}
	}
	return servers
}

// Protect sets whether an instance refuses to be terminated.
func (a *API) Protect(id string, protected bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, in := range a.instances {
		if in.id == id {
			in.protected = protected
		}
	}
}

// addInstance needs the lock.
func (a *API) addInstance(l *launch, m fake.Machine) {
	in := &instance{launch: l, id: a.nextID("i"), index: len(l.members), machine: m, started: m.Created}
	in.address = netip.AddrFrom4([4]byte{10, byte(a.lastID >> 16), byte(a.lastID >> 8), byte(a.lastID)})
	if l.spot {
		in.spotRequestID = a.nextID("sir")
	}
	l.members, a.instances = append(l.members, in), append(a.instances, in)
}

func (in *instance) key() string { return in.id }

// refresh reads the machines again, and needs the lock. It also does what EC2 does by itself:
// it terminates the instances that failed, and forgets those that ended an hour ago.
func (a *API) refresh() {
	cloud := a.backend.Cloud
	now, existing := cloud.Now(), map[string]fake.Machine{}
	for _, m := range cloud.Machines() {
		existing[m.ID] = m
	}
	for _, in := range a.instances {
		if !in.machine.Gone.IsZero() {
			continue
		}
		m, exists := existing[in.machine.ID]
		if m.State == provider.StateFailed {
			in.failure, exists = m.Err, false
			cloud.Preempt(m.ID)
		}
		if !exists {
			m, _ = cloud.Machine(in.machine.ID) // the cloud forgets no machine
		}
		if in.machine.State == provider.StateStopped && m.State == provider.StateRunning {
			in.started = now
		}
		in.machine = m
	}
	forgotten := now.Add(-listedAfterEnd - cloud.ListingLag())
	a.instances = slices.DeleteFunc(a.instances, func(in *instance) bool {
		return !in.machine.Gone.IsZero() && !in.machine.Gone.After(forgotten)
	})
}

// known returns the instances that the listing lag no longer hides. It needs the lock.
func (a *API) known() []*instance {
	seen := a.backend.Cloud.Now().Add(-a.backend.Cloud.ListingLag())
	return slices.DeleteFunc(slices.Clone(a.instances), func(in *instance) bool { return in.machine.Created.After(seen) })
}

// knownByID returns the known instances that the request names, or all if it names none.
func (a *API) knownByID(q query) ([]*instance, error) {
	ids := q.list("InstanceId")
	for _, id := range ids {
		if !strings.HasPrefix(id, "i-") {
			return nil, badRequest("InvalidInstanceID.Malformed", "Invalid id: %q", id)
		}
	}
	found, missing := named(ids, a.known(), (*instance).key)
	if len(missing) > 0 {
		return nil, notFound("InvalidInstanceID.NotFound", "instance", missing...)
	}
	return found, nil
}
