package config

import (
	"fmt"
	"strings"

	"github.com/nodescale/nodescale/internal/settings"
)

// This file makes several groups of an entry that has machineTypes or locations.

// maxExpanded keeps a short file from standing for millions of groups.
const maxExpanded = 10_000

// expandGroups puts all locations of an entry's first type first, then those of the next.
func (p *Policy) expandGroups(r *report) {
	room := maxExpanded
	for i := range p.Pools {
		var groups []group
		for j, g := range p.Pools[i].Groups {
			g.entry = j
			path := fmt.Sprintf("pools[%d].groups[%d]", i, j)
			types := r.choices(path, "machineType", g.MachineType, g.MachineTypes)
			locations := r.choices(path, "location", g.Location, g.Locations)
			p.refuseSharedMachines(r, g, path, len(types), len(locations))
			if count := len(types) * len(locations); count > max(room, 1) {
				r.fault(path, "with it the lists stand for more than %d groups: name fewer types or locations", maxExpanded)
				types, locations = types[:1], locations[:1]
			} else if count > 1 {
				room -= count
			}
			for _, machineType := range types {
				for _, location := range locations {
					groups = append(groups, g.with(machineType, location))
				}
			}
		}
		p.Pools[i].Groups = groups
	}
}

// refuseSharedMachines is for the providers whose groups already exist in the cloud. They take no notice of a
// machine type, and only Google's of a location, so each group of a list would stand for the one that the settings name.
func (p *Policy) refuseSharedMachines(r *report, g group, path string, types, locations int) {
	if types*locations == 1 {
		return
	}
	var key, named string
	switch s := (Section{policy: p, path: path, settings: g.Settings}); fold(p.Clouds[g.Cloud].Provider) {
	case gceProvider:
		key, named, locations = "instanceGroup", readable[settings.GCEGroup](s).InstanceGroup, 1
	case gkeProvider:
		key, named, locations = "pool", readable[settings.GKEGroup](s).Pool, 1
	case gardenerProvider, clusterAPIProvider:
		key, named = "machineDeployment", readable[settings.DeploymentGroup](s).MachineDeployment
	case rancherProvider:
		key, named = "pool", readable[settings.RancherGroup](s).Pool
	}
	const problem = "its groups would all have the same machines, those of the %s %.60q: write an entry for each %[1]s"
	switch {
	case named == "":
	case types > 1:
		r.fault(path+".machineTypes", problem, key, named)
	case locations > 1:
		r.fault(path+".locations", problem, key, named)
	}
}

// readable returns as much of the settings as can be read, and leaves their faults to the factory.
func readable[T any](s Section) T {
	read, _ := Settings[T](s)
	return read
}

// A choice is a value for a key, and what it adds to the group's name.
type choice struct{ value, suffix string }

// choices reads a key and its plural. It returns at least one, also after a fault.
func (r *report) choices(path, key, single string, list []string) (choices []choice) {
	path += "." + key + "s"
	switch {
	case list == nil, r.explains(path):
	case single != "":
		r.fault(path, "%s is given too: remove the one or the other", key)
	case len(list) == 0:
		r.fault(path, "it is empty: list at least one, or leave the key out")
	default:
		seen := map[string]bool{}
		for i, value := range list {
			switch item := fmt.Sprintf("%s[%d]", path, i); {
			case value == "" || strings.ContainsAny(value, ", "):
				r.fault(item, "%.60q is not one name: write a list, such as [a, b]", value)
			case seen[value]:
				r.fault(item, "%.60q is listed twice: remove one", value)
			default:
				choices, seen[value] = append(choices, choice{value, "-" + value}), true
			}
		}
	}
	if len(choices) == 0 {
		return []choice{{value: single}}
	}
	return choices
}

// with names the group the same however long the lists are, so that they can grow. Saved state
// and the machines' marks have that name, so its form must never change.
func (g group) with(machineType, location choice) group {
	g.MachineType, g.Location = machineType.value, location.value
	if g.Name != "" { // a missing name stays a fault
		g.Name += machineType.suffix + location.suffix
	}
	return g
}

// withEntry turns the number of a group in a path of the scaler's into the number of its entry in the file.
func (p *Policy) withEntry(path string) string {
	const form = "Pools[%d].Groups[%d]"
	var i, j int
	if _, err := fmt.Sscanf(path, form, &i, &j); err != nil || i < 0 || i >= len(p.Pools) || j < 0 || j >= len(p.Pools[i].Groups) {
		return path
	}
	return fmt.Sprintf(form, i, p.Pools[i].Groups[j].entry) + strings.TrimPrefix(path, fmt.Sprintf(form, i, j))
}
