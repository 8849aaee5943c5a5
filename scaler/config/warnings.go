package config

import (
	"fmt"
	"maps"
	"slices"
)

// Warnings returns what the policy probably does not mean, in the order of its lines: keys that
// have no effect when it runs, and cron expressions from another dialect. None keeps it from running.
func (p *Policy) Warnings() []Fault { return p.warnings(poolReview.whenRunning) }

// WarningsOnFakes is [Policy.Warnings] for a rehearsal. There any pool may be given jobs,
// and no cloud supplies what the policy leaves out.
func (p *Policy) WarningsOnFakes() []Fault { return p.warnings(poolReview.onFakes) }

func (p *Policy) warnings(particular func(poolReview)) []Fault {
	r := review{p.newReport(), p}
	r.unused()
	r.totals()
	for i, pl := range p.Pools {
		v := poolReview{r, pl, i, fmt.Sprintf("pools[%d].", i)}
		v.choosing()
		v.replacing()
		v.bounds()
		v.rules()
		v.counting()
		v.revisions()
		particular(v)
	}
	return r.sorted()
}

// A review collects warnings, which have the form of faults.
type review struct {
	*report
	policy *Policy
}

// moot warns of those of the keys that the file has, if they have no effect.
func (r review) moot(when bool, because string, paths ...string) {
	for _, path := range paths {
		if when && r.policy.gives(path) {
			r.fault(path, "it has no effect, as %s", because)
		}
	}
}

func (r review) totals() {
	for _, name := range slices.Sorted(maps.Keys(r.policy.Totals)) {
		minimums := 0
		for _, pl := range r.policy.Pools {
			if slices.Contains(pl.Totals, name) {
				minimums += max(pl.Min, pl.groupMinimums())
			}
		}
		if most := r.policy.Totals[name].Nodes; most > 0 && minimums > most {
			r.fault(fmt.Sprintf("totals[%.60q].nodes", name), "the minimums of its pools come to %d nodes, so they cannot all be met: raise it, or lower them", minimums)
		}
	}
}

func (r review) unused() {
	creates, removals, clouds := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, pl := range r.policy.Pools {
		creates[pl.Pacing], removals[pl.RemovalPacing] = true, true
		for _, g := range pl.Groups {
			creates[g.Pacing], removals[g.RemovalPacing], clouds[g.Cloud] = true, true, true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.policy.Pacing)) {
		path := fmt.Sprintf("pacing[%.60q]", name)
		r.moot(!creates[name] && !removals[name], "no pool or group names it: set that name as a pool's pacing, or remove it", path)
		r.moot(r.policy.Pacing[name] == batch{}, "it limits nothing: give it size and delay, or maxBooting", path)
		r.moot(!creates[name] && removals[name], "the limit is only for removals: also name it under pacing, or remove the key", path+".maxBooting")
	}
	for _, name := range slices.Sorted(maps.Keys(r.policy.Clouds)) {
		r.moot(!clouds[name], "no group is in it: set a group's cloud to it, or remove it", fmt.Sprintf("clouds[%.60q]", name))
	}
}
