package scaler

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/nodescale/nodescale/internal/state"
	"github.com/nodescale/nodescale/ratelimit"
	"github.com/nodescale/nodescale/schedule"
)

// A ConfigError lists everything that is wrong with a [Config].
type ConfigError struct {
	Faults []ConfigFault
}

// A ConfigFault is one thing that is wrong.
type ConfigFault struct {
	Path    string // such as "Pools[0].Groups[1].Max"
	Problem string // the cause and the remedy
}

// Error gives each fault on a line of its own.
func (e *ConfigError) Error() string {
	var text strings.Builder
	text.WriteString("invalid scaler config:")
	for _, f := range e.Faults {
		fmt.Fprintf(&text, "\n  %s: %s", f.Path, f.Problem)
	}
	return text.String()
}

type validator struct {
	faults        []ConfigFault
	schedules     []*schedule.Schedule
	pacing        map[string]ratelimit.Batch
	totals        map[string]Total
	pools, groups map[string]string // the path of each name's first use
}

// validate checks the config, and returns each pool's schedule, which that has compiled.
func validate(c Config) ([]*schedule.Schedule, error) {
	v := &validator{pacing: c.Pacing, totals: c.Totals, pools: map[string]string{}, groups: map[string]string{}}
	if len(c.Pools) == 0 {
		v.fault("Pools", "there is nothing to scale: add a pool")
	}
	for i, p := range c.Pools {
		v.pool(fmt.Sprintf("Pools[%d]", i), p)
	}
	for _, name := range slices.Sorted(maps.Keys(c.Pacing)) {
		path := fmt.Sprintf("Pacing[%q]", name)
		if name == "" {
			v.fault(path, "no group can use a limit with an empty name: name it, and set that name in Pool.Pacing")
		}
		for _, err := range split(c.Pacing[name].Validate()) {
			v.fault(path, "%v", err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Totals)) {
		v.total(name, c.Totals[name], c.Pools)
	}
	v.duration("Backoff.Initial", c.Backoff.Initial)
	v.duration("Backoff.Max", c.Backoff.Max)
	v.duration("Backoff.Misconfigured", c.Backoff.Misconfigured)
	if c.Backoff.Max > 0 && c.Backoff.Max < c.Backoff.Initial {
		v.fault("Backoff.Max", "%v is below the initial wait of %v: raise it", c.Backoff.Max, c.Backoff.Initial)
	}
	if c.Store != nil && isNil(c.Store) {
		v.fault("Store", "it is a nil %T: give a store, or leave it out to keep state in memory", c.Store)
	}
	v.duration("Interval", c.Interval)
	v.duration("CallTimeout", c.CallTimeout)
	v.duration("ListingLag", c.ListingLag)
	if len(v.faults) > 0 {
		return nil, &ConfigError{Faults: v.faults}
	}
	return v.schedules, nil
}

func (v *validator) pool(path string, p Pool) {
	v.name(path+".Name", p.Name, v.pools)
	if isNil(p.Workload) {
		v.fault(path+".Workload", "it is missing, or was made from a nil function: give one, such as scaler.Want(0) for a pool that only follows its minimum and schedule")
	}
	if p.Drainer != nil && isNil(p.Drainer) {
		v.fault(path+".Drainer", "it is a nil %T: give a drainer, or leave it out", p.Drainer)
	}
	if knowsNoWork(p.Workload) && p.Drainer != nil {
		v.fault(path+".Drainer", "Want and Gauge cannot confirm that a node is closed, so none would ever go: leave it out, or use Queue")
	}
	if p.Expander != nil && isNil(p.Expander) {
		v.fault(path+".Expander", "it is a nil %T: give a filter, or leave it out for the default", p.Expander)
	}
	v.count(path+".Min", p.Min)
	if p.Max < 1 || p.Max > state.MaxNodes {
		v.fault(path+".Max", "%d is out of range: give the most nodes to pay for, from 1 to %d (to empty a pool, set its groups' Max to 0)", p.Max, state.MaxNodes)
	} else if p.Min > p.Max {
		v.fault(path+".Min", "%d is above the pool's Max of %d: lower the one or raise the other", p.Min, p.Max)
	}
	if len(p.Groups) == 0 {
		v.fault(path+".Groups", "there is nowhere to get nodes: add a group")
	}
	minimums := 0
	for i, g := range p.Groups {
		v.group(fmt.Sprintf("%s.Groups[%d]", path, i), g)
		minimums += min(max(g.Min, 0), state.MaxNodes+1)
	}
	if p.Max > 0 && minimums > p.Max {
		v.fault(path+".Groups", "their minimums add up to %d, above the pool's Max of %d: lower them or raise it", minimums, p.Max)
	}
	rules, err := schedule.New(p.Schedule...)
	v.schedules = append(v.schedules, rules)
	for _, err := range split(err) {
		if e := (*schedule.RuleError)(nil); errors.As(err, &e) {
			v.fault(fmt.Sprintf("%s.Schedule[%d].%s", path, e.Index, e.Field), "%v", e.Err)
		}
	}
	v.headroom(path+".Headroom", p.Headroom, p.Schedule)
	v.replace(path, p)
	for i, name := range p.Totals {
		if _, ok := v.totals[name]; !ok {
			v.fault(fmt.Sprintf("%s.Totals[%d]", path, i), "there is no total called %q: add it to Totals, which has %q", name, slices.Sorted(maps.Keys(v.totals)))
		}
	}
	v.limit(path+".Pacing", p.Pacing)
	v.limit(path+".RemovalPacing", p.RemovalPacing)
	v.count(path+".MoveBack", p.MoveBack)
	v.count(path+".MaxDraining", p.MaxDraining)
	v.duration(path+".ProvisionTimeout", p.ProvisionTimeout)
	v.duration(path+".JoinTimeout", p.JoinTimeout)
	if p.IdleTimeout != Immediately {
		v.duration(path+".IdleTimeout", p.IdleTimeout)
	}
	v.duration(path+".BillingMargin", p.BillingMargin)
	v.duration(path+".DrainTimeout", p.DrainTimeout)
	v.duration(path+".ForceAfter", p.ForceAfter)
	v.duration(path+".Probation", p.Probation)
}

func (v *validator) headroom(path string, h Headroom, rules []schedule.Rule) {
	const mostShare = 10
	if !(h.Share >= 0 && h.Share <= mostShare) {
		v.fault(path+".Share", "%v is out of range: give a share of the running work from 0 to %d, such as 0.2 for 20%%", h.Share, mostShare)
	}
	if h.Count == 0 && h.Share != 0 {
		h.Count = 1
	}
	for _, r := range rules {
		if r.Headroom != nil && *r.Headroom > 0 && len(h.Resources) == 0 {
			v.fault(path, "rule %.60q keeps room for %d requests, but the pool's headroom asks for no resources: give it the resources of one request, such as 1 of \"slots\"", r.Name, *r.Headroom)
			return
		}
		if r.Headroom != nil && h.Count >= 0 {
			h.Count = max(h.Count, *r.Headroom)
		}
	}
	if h.Count == 0 && len(h.Resources) > 0 {
		v.fault(path+".Count", "it is 0, so no room is kept: say how many such requests to keep room for")
	} else if err := (&Request{Resources: h.Resources, Count: h.Count}).check(true); err != nil {
		v.fault(path, "%v", err)
	}
}

func (v *validator) replace(path string, p Pool) {
	const shortestAge = time.Minute
	if v.duration(path+".MaxAge", p.MaxAge); p.MaxAge >= time.Millisecond && p.MaxAge < shortestAge {
		v.fault(path+".MaxAge", "%v would replace nodes as fast as they boot: give a minute or more", p.MaxAge)
	}
	r, path := p.Replace, path+".Replace"
	v.count(path+".Budget", r.Budget.Nodes)
	if !(r.Budget.Share >= 0 && r.Budget.Share <= 1) {
		v.fault(path+".Budget", "a share of %v is out of range: give one from 0 to 1, such as 0.1 for 10%%", r.Budget.Share)
	}
	for i, w := range r.Windows {
		if w == nil {
			v.fault(fmt.Sprintf("%s.Windows[%d]", path, i), "it is nil: make it with schedule.NewWindow")
		}
	}
	v.duration(path+".ForceAfter", r.ForceAfter)
}

func (v *validator) total(name string, t Total, pools []Pool) {
	path := fmt.Sprintf("Totals[%q]", name)
	switch {
	case t.Nodes == 0 && t.HourlyCost == 0 && len(t.Resources) == 0:
		v.fault(path, "it caps nothing: give it nodes, resources or an hourly cost")
	case !slices.ContainsFunc(pools, func(p Pool) bool { return slices.Contains(p.Totals, name) }):
		v.fault(path, "no pool names it, so it caps nothing: add it to the totals of its pools, or remove it")
	}
	v.count(path+".Nodes", t.Nodes)
	if !(t.HourlyCost >= 0) || math.IsInf(t.HourlyCost, 0) {
		v.fault(path+".HourlyCost", "%v is not an amount of money: give the most to pay for an hour", t.HourlyCost)
	}
	for _, resource := range slices.Sorted(maps.Keys(t.Resources)) {
		if t.Resources[resource] < 0 {
			v.fault(path+".Resources", "%s is %d: give an amount of 0 or more", resource, t.Resources[resource])
		}
	}
}

func (v *validator) group(path string, g Group) {
	if isNil(g.Nodes) {
		v.fault(path+".Nodes", "it is missing: give a provider.NodeGroup")
	} else {
		v.name(path+".Nodes", g.Nodes.Name(), v.groups)
	}
	v.count(path+".Min", g.Min)
	if g.Max != nil {
		v.count(path+".Max", *g.Max)
		if *g.Max >= 0 && g.Min > *g.Max {
			v.fault(path+".Min", "%d is above the group's Max of %d: lower the one or raise the other", g.Min, *g.Max)
		}
	}
	v.duration(path+".UseAfter", g.UseAfter)
	v.limit(path+".Pacing", g.Pacing)
	v.limit(path+".RemovalPacing", g.RemovalPacing)
}

func (v *validator) name(path, name string, taken map[string]string) {
	switch first, ok := taken[name]; {
	case name == "":
		v.fault(path, "the name is empty: give one, as reports and saved state refer to it")
	case ok:
		v.fault(path, "the name %q is already used at %s: each must be unique in the whole config", name, first)
	default:
		taken[name] = path
	}
}

func (v *validator) limit(path, name string) {
	if _, ok := v.pacing[name]; name != "" && !ok {
		v.fault(path, "there is no limit called %q: add it to Pacing, which has %q", name, slices.Sorted(maps.Keys(v.pacing)))
	}
}

func (v *validator) count(path string, n int) {
	if n < 0 {
		v.fault(path, "%d is negative: give a number of nodes, 0 or more", n)
	}
}

// duration also catches "Interval: 30", which is 30 nanoseconds.
func (v *validator) duration(path string, d time.Duration) {
	const longest = 10 * 365 * 24 * time.Hour
	if d != 0 && d < time.Millisecond || d > longest {
		v.fault(path, "%v is out of range: give 1ms to 10 years with a unit, such as 10*time.Minute, or 0 for the default", d)
	}
}

func (v *validator) fault(path, format string, args ...any) {
	v.faults = append(v.faults, ConfigFault{Path: path, Problem: fmt.Sprintf(format, args...)})
}

// split undoes errors.Join.
func split(err error) []error {
	var joined interface{ Unwrap() []error }
	if errors.As(err, &joined) {
		return joined.Unwrap()
	}
	return nil
}

// isNil also sees the nil pointer that a failed constructor leaves in an interface.
func isNil[T any](value T) bool {
	v := reflect.ValueOf(value)
	return !v.IsValid() || (v.Kind() == reflect.Pointer || v.Kind() == reflect.Func) && v.IsNil()
}
