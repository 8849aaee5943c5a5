package gce

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	compute "google.golang.org/api/compute/v1"

	"github.com/nodescale/nodescale/internal/gcp"
	"github.com/nodescale/nodescale/internal/moment"
	"github.com/nodescale/nodescale/internal/providerkit"
	"github.com/nodescale/nodescale/provider"
)

// This file has a member's age and its announced end. A group's listing has neither creation
// times nor host maintenance, so the VMs themselves are read now and then.

const (
	// vmsAge is how long a reading holds, and vmsRetry how long while a VM's age is unknown.
	vmsAge   = 10 * time.Minute
	vmsRetry = time.Minute
	// longestNotice is how far ahead an end is passed on. Google may tell of it days before.
	longestNotice = time.Hour
)

// A vm is the machine that a member has, or last had.
type vm struct {
	id     uint64 // 0 until it has had one
	exists bool
	// endsAt is when its run time is up, and maintenanceAt when its host will stop it.
	endsAt, maintenanceAt time.Time
}

// followVM takes what the group's listing says. Appeared is when a new VM came, or zero if that is unknown.
func (m *member) followVM(listed *compute.ManagedInstance, appeared time.Time) {
	if listed.Id != 0 && listed.Id != m.vm.id {
		if m.vm.id != 0 || m.Created.IsZero() { // Google has made it again, or we did not order it
			m.Created = appeared
		}
		m.vm = vm{id: listed.Id}
	}
	if m.vm.exists = listed.Id != 0; !m.vm.exists {
		m.vm.maintenanceAt = time.Time{}
	}
	ends := gcp.OrZero(listed.Scheduling)
	m.vm.endsAt = moment.Sooner(parseTime(ends.GracefulShutdownTimestamp), parseTime(ends.TerminationTimestamp))
}

// readVMs reads the members' VMs if that is due. It cannot fail, since a role may not allow it,
// and the group scales without it. The caller holds g.busy.
func (g *Group) readVMs(ctx context.Context) {
	byZone, maxAge := map[string][]string{}, vmsAge
	for name, m := range g.roster.members {
		if !m.vm.exists || m.url == "" || m.standby || m.leaving() {
			continue
		}
		zone := gcp.Segment(m.url, "zones")
		if byZone[zone] = append(byZone[zone], name); m.Created.IsZero() && !g.vmsDenied {
			maxAge = vmsRetry
		}
	}
	now := g.manager.now()
	if len(byZone) == 0 || !g.vmsReadAt.IsZero() && now.Sub(g.vmsReadAt).Abs() < maxAge {
		return
	}
	g.vmsReadAt = now
	ctx, cancel := providerkit.Aside(ctx)
	defer cancel()
	for _, zone := range slices.Sorted(maps.Keys(byZone)) {
		vms, err := g.manager.listVMs(ctx, zone, commonPrefix(byZone[zone]))
		if g.vmsDenied = errors.Is(err, provider.ClassAuth); g.vmsDenied {
			return
		}
		for _, found := range vms { // after another error, those of the pages that were read
			if m := g.roster.members[gcp.OrZero(found).Name]; m != nil && m.vm.id == found.Id {
				m.noteVM(found)
			}
		}
	}
}

func (m *member) noteVM(found *compute.Instance) {
	if created := parseTime(found.CreationTimestamp); !created.IsZero() {
		m.Created = created
	}
	m.vm.maintenanceAt = time.Time{}
	if gcp.OrZero(found.Scheduling).OnHostMaintenance == "TERMINATE" { // others are moved while they run
		m.vm.maintenanceAt = parseTime(gcp.OrZero(gcp.OrZero(found.ResourceStatus).UpcomingMaintenance).WindowStartTime)
	}
}

// giveNotice sets InterruptAt on the members whose end is near. A VM with a limited run time
// knows its end from birth, and to pass that on would have each replacement replaced at once.
// So the notice is at most the last quarter of a VM's life.
func (r *roster) giveNotice(now time.Time) {
	for _, m := range r.members {
		end := moment.Sooner(m.vm.endsAt, m.vm.maintenanceAt)
		notice := longestNotice
		if !m.Created.IsZero() {
			notice = min(notice, end.Sub(m.Created)/4)
		}
		if given := m.InterruptAt.Equal(end); !given && end.Sub(now) > notice {
			end = time.Time{}
		}
		m.InterruptAt = end
	}
}

// parseTime returns zero for what is no time.
func parseTime(text string) time.Time {
	t, _ := time.Parse(time.RFC3339, text)
	return t
}

func commonPrefix(names []string) string {
	prefix := slices.Min(names)
	for last := slices.Max(names); !strings.HasPrefix(last, prefix); {
		prefix = prefix[:len(prefix)-1]
	}
	return prefix
}
