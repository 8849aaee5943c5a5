// Package config reads a scaling policy from one YAML or JSON file, which runs on real clouds
// or, for a rehearsal, on fakes.
//
// [Load] reports every fault at once, with file, line and remedy. [Policy.Build] takes the
// providers from the caller, so importing this package pulls in no cloud's SDK. Each package
// beneath this one has one provider or one source of demand, and a [Loader] puts them together
// for a program that runs and reloads a file. Secrets are named in the file, and read only when
// a provider asks. Editors can check a policy against schema.json in this package's directory.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/nodescale/nodescale/expander"
	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/scaler"
	"github.com/nodescale/nodescale/schedule"
)

// A Policy is a file that has been checked. It is immutable.
type Policy struct {
	file
	name      string
	source    []byte
	lines     map[string]int
	expanders []expander.Filter    // by pool
	windows   [][]*schedule.Window // by pool
	patterns  map[string][]string  // of each priority ConfigMap, by its pool's name
}

// Load reads and checks a policy. Unless the file cannot be read, its error is an [*Error].
func Load(path string) (*Policy, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the policy: %w", err)
	}
	return Parse(path, data)
}

// Parse is [Load] for a policy in memory. Faults carry the name, and files that the policy
// names are found from the name's directory.
func Parse(name string, data []byte) (*Policy, error) {
	p := &Policy{name: name, source: slices.Clone(data), lines: map[string]int{}, patterns: map[string][]string{}}
	r := p.newReport()
	switch roots, ok := r.documents(data); {
	case !ok:
	case len(roots) == 0:
		r.at(0, "", "it is empty: start with \"version: 1\", and add clouds and pools")
	case len(roots) > 1:
		r.at(roots[1].Line, "", "a second document starts here: a policy is one, so remove the \"---\"")
	case roots[0].Kind != yaml.MappingNode:
		r.at(roots[0].Line, "", "it is not a policy: start with \"version: 1\", and add clouds and pools")
	case r.refuseRunOns(roots[0]) && r.knowsVersion(roots[0]):
		r.decode(roots[0], reflect.ValueOf(&p.file).Elem(), "")
		p.check(r)
	}
	if err := r.err(); err != nil {
		return nil, err
	}
	return p, nil
}

func (p *Policy) newReport() *report { return &report{file: p.name, lines: p.lines} }

// knowsVersion comes first, since the keys of a newer file would all look like mistakes.
func (r *report) knowsVersion(root *yaml.Node) bool {
	for _, e := range r.entries(root, "", fold) {
		if n, err := strconv.Atoi(e.value.Value); fold(e.key.Value) == "version" && err == nil && n != version {
			r.at(e.key.Line, "version", "it is %d, and this release reads version %d: upgrade nodescale if the file is newer, or else write %[2]d", n, version)
			return false
		}
	}
	return true
}

// path finds a file that the policy names.
func (p *Policy) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(filepath.Dir(p.name), name)
}

// check adds the faults that are not of form. The scaler's own checks see stand-ins for the groups.
func (p *Policy) check(r *report) {
	for name, c := range p.Clouds {
		checkSecrets(r, fmt.Sprintf("clouds[%.60q]", name), c.Secrets)
	}
	for i := range p.Pools {
		pl, path := &p.Pools[i], fmt.Sprintf("pools[%d]", i)
		if p.expanders = append(p.expanders, p.expanderOf(r, pl, path)); pl.Workload != nil {
			checkSecrets(r, path+".workload", pl.Workload.Secrets)
		}
		p.windows = append(p.windows, pl.Replace.windows(r, path+".replace"))
		for j := range pl.Groups {
			p.completeGroup(r, &pl.Groups[j], fmt.Sprintf("%s.groups[%d]", path, j))
		}
	}
	p.expandGroups(r)

	standIns := fake.NewCloud()
	_, err := scaler.New(p.config(func(_ int, g group, _ string) provider.NodeGroup { return standIns.Group(g.Name) }))
	p.locate(r, err)
}

func (c replace) windows(r *report, path string) (windows []*schedule.Window) {
	if c.Windows != nil && len(c.Windows) == 0 {
		r.fault(path+".windows", "it is empty, which could mean never or always: give a window, or leave the key out")
	}
	for i, w := range c.Windows {
		path := fmt.Sprintf("%s.windows[%d]", path, i)
		switch window, err := schedule.NewWindow(w.Cron, w.Length, w.Zone); {
		case err == nil:
			windows = append(windows, window)
		case !slices.ContainsFunc([]string{".cron", ".length", ".zone"}, func(key string) bool { return r.explains(path + key) }):
			r.fault(path, "%s", strings.ReplaceAll(err.Error(), "\n", "; "))
		}
	}
	return windows
}

// Locate turns a [*scaler.ConfigError] about a config that was built from the policy into an
// [*Error] with its lines. It returns any other error as it is.
func (p *Policy) Locate(err error) error {
	r := p.newReport()
	p.locate(r, err)
	return cmp.Or(r.err(), err)
}

func (p *Policy) locate(r *report, err error) {
	invalid, ok := errors.AsType[*scaler.ConfigError](err)
	if !ok {
		return
	}
	known := report{faults: slices.Clone(r.faults)}
	for _, f := range invalid.Faults {
		if path := p.pathInFile(f.Path); !known.explains(path) {
			r.fault(path, "%s", regexp.MustCompile(`Pools\[\d+\][\w.\[\]]*`).ReplaceAllStringFunc(f.Problem, p.pathInFile))
		}
	}
}

// pathInFile makes pools[0].groups[1].name of Pools[0].Groups[1].Nodes.
func (p *Policy) pathInFile(path string) string {
	if strings.HasPrefix(path, "Pools[") {
		path = strings.Replace(p.withEntry(path), ".Nodes", ".Name", 1)
	}
	return regexp.MustCompile(`"(\\.|[^"])*"|\b[A-Z]`).ReplaceAllStringFunc(path, func(s string) string {
		if s[0] == '"' { // the user's own name
			return s
		}
		return strings.ToLower(s)
	})
}

func (p *Policy) completeGroup(r *report, g *group, path string) {
	if g.Spec != "" {
		g.applySpec(r, path)
	}
	for i, t := range g.Node.Taints {
		effects, path := []string{"NoSchedule", "PreferNoSchedule", "NoExecute"}, fmt.Sprintf("%s.node.taints[%d].effect", path, i)
		if !slices.Contains(effects, t.Effect) && !r.explains(path) {
			r.fault(path, "there is no effect %.60q: %s", t.Effect, suggest(t.Effect, effects))
		}
	}
	clouds := slices.Collect(maps.Keys(p.Clouds))
	switch {
	case r.explains("clouds") || r.explains(path):
	case g.Cloud == "" && len(clouds) == 1:
		g.Cloud = clouds[0]
	case g.Cloud == "":
		r.fault(path+".cloud", "it is missing: %s", suggest("", clouds))
	case !slices.Contains(clouds, g.Cloud):
		r.fault(path+".cloud", "there is no cloud %.60q: %s", g.Cloud, suggest(g.Cloud, clouds))
	}
}

func (p *Policy) expanderOf(r *report, pl *pool, path string) expander.Filter {
	filters := map[string]expander.Filter{
		"priority": expander.Priority(), "least-waste": expander.LeastWaste(), "cheapest": expander.Cheapest(),
		"balance": expander.Balance(), "fewest-losses": expander.FewestLosses(),
	}
	names, choices := pl.Expander, slices.Collect(maps.Keys(filters))
	if pl.PriorityConfigMap != "" {
		filters["priority"] = p.priorityTable(r, pl, path)
	}
	if names == nil {
		names = []string{"priority", "least-waste"}
	}
	var chain []expander.Filter
	usesPriority, understood := false, true
	for i, list := range names {
		for name := range strings.SplitSeq(list, ",") { // as in Cluster Autoscaler's flag
			j := slices.IndexFunc(choices, func(choice string) bool { return fold(choice) == fold(name) })
			if j < 0 {
				r.fault(fmt.Sprintf("%s.expander[%d]", path, i), "there is no expander %.60q: %s", name, suggest(name, choices))
				understood = false
				continue
			}
			chain, usesPriority = append(chain, filters[choices[j]]), usesPriority || choices[j] == "priority"
		}
	}
	ranked := pl.PriorityConfigMap != "" || slices.ContainsFunc(pl.Groups, func(g group) bool { return g.Priority != 0 })
	if ranked && !usesPriority && understood {
		r.fault(path+".expander", "it lacks priority, so the groups' priorities would be ignored: add it, or remove those")
	}
	return expander.Chain(chain...)
}
