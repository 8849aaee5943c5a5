package config

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/nodescale/nodescale/expander"
)

// This file reads what people bring along from Cluster Autoscaler.

// applySpec reads min:max:type:location:name, with or without the flag before it.
func (g *group) applySpec(r *report, path string) {
	for _, key := range []string{"min", "max", "machineType", "machineTypes", "location", "locations", "name"} {
		if r.lines[strings.ToLower(path+"."+key)] > 0 {
			r.fault(path+"."+key, "spec already gives it: remove the one or the other")
		}
	}
	parts := strings.Split(strings.TrimPrefix(g.Spec, "--nodes="), ":")
	for i := range parts {
		parts[i] = strings.TrimSpace(parts[i])
	}
	if len(parts) == 5 && !slices.Contains(parts, "") {
		low, lowErr := strconv.Atoi(parts[0])
		high, highErr := strconv.Atoi(parts[1])
		if lowErr == nil && highErr == nil {
			g.Min, g.Max, g.MachineType, g.Location, g.Name = low, &high, strings.ToLower(parts[2]), strings.ToLower(parts[3]), parts[4]
			return
		}
	}
	g.Name = path // so that its lack is no second fault
	r.fault(path+".spec", "%.80q is not min:max:type:location:name: write all five, as in 0:10:ccx23:nbg1:workers", g.Spec)
}

// priorityTable reads the ConfigMap as kubectl or a chart saves it, alone or among others.
func (p *Policy) priorityTable(r *report, pl *pool, path string) expander.Filter {
	if i := slices.IndexFunc(pl.Groups, func(g group) bool { return g.Priority != 0 }); i >= 0 {
		r.fault(fmt.Sprintf("%s.groups[%d].priority", path, i), "the ConfigMap takes its place: remove the one or the other")
	}
	saved := &report{file: p.path(pl.PriorityConfigMap), lines: map[string]int{}}
	data, err := readFile(saved.file)
	if err != nil {
		r.fault(path+".priorityConfigMap", "%v: give its path from the policy's directory", err)
		return expander.Priority()
	}
	table := saved.priorities(data)
	p.patterns[pl.Name] = slices.Concat(slices.Collect(maps.Values(table))...)
	filter, err := expander.PriorityTable(table)
	if err != nil {
		saved.fault("data.priorities", "%v", err)
	}
	for _, f := range saved.faults {
		r.add(f)
	}
	if filter == nil {
		return expander.Priority()
	}
	return filter
}

func (r *report) priorities(data []byte) map[int][]string {
	roots, ok := r.documents(data)
	var found []entry
	for _, root := range roots {
		for _, object := range append([]*yaml.Node{root}, r.child(root, "items").value.Content...) {
			if e := r.child(r.child(resolve(object), "data").value, "priorities"); e.key != nil {
				found = append(found, e)
			}
		}
	}
	if len(found) != 1 {
		if ok {
			r.at(0, "", "it holds %d ConfigMaps with the key priorities: save the one, with kubectl -n kube-system get configmap cluster-autoscaler-priority-expander -o yaml", len(found))
		}
		return nil
	}

	// The table is YAML inside a string, whose lines count from its key.
	path, inner := r.note("data.priorities", found[0].key), &report{file: r.file, lines: map[string]int{}}
	var rows map[string][]string
	if roots, _ = inner.documents([]byte(found[0].value.Value)); len(roots) == 1 {
		inner.decode(roots[0], reflect.ValueOf(&rows).Elem(), path)
	}
	for _, f := range inner.faults {
		r.at(found[0].key.Line+f.Line, f.Path, "%s", f.Problem)
	}
	table := map[int][]string{}
	for key, patterns := range rows {
		priority, err := strconv.Atoi(key)
		if err != nil {
			r.fault(path, "%.40q is no priority: give whole numbers, each with a list of patterns", key)
		}
		table[priority] = append(table[priority], patterns...)
	}
	if len(table) == 0 && len(r.faults) == 0 {
		r.fault(path, "it is empty: give whole numbers, each with a list of patterns")
	}
	return table
}

// child returns an entry of a map. If there is none, its key is nil and its value empty.
func (r *report) child(n *yaml.Node, key string) entry {
	if n.Kind == yaml.MappingNode {
		for _, e := range r.entries(n, "", strings.Clone) {
			if e.key.Value == key {
				return e
			}
		}
	}
	return entry{value: &yaml.Node{}}
}
