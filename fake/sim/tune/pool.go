package tune

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/nodescale/nodescale/fake/sim"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/scaler"
	"github.com/nodescale/nodescale/schedule"
)

const (
	defaultIdleTimeout = 10 * time.Minute // the scaler's
	// lead is how early a rule orders its machines. Most boot and join within it.
	lead = 5 * time.Minute
)

// A pool is one that gets jobs, with what may be tried in it.
type pool struct {
	given  scaler.Pool
	rules  []schedule.Rule // those that no search made
	zone   *time.Location
	shapes []provider.Resources // for one request of the headroom
	// mostCount and mostMin are the highest values worth trying.
	mostCount, mostMin int
	// The highest active rule wins, so a rule that is added could overrule one of the pool's own.
	// Where those set a value, the search adds none for it.
	ruledCount, ruledMin bool
}

// poolsWith returns the pools that get some of the jobs.
func poolsWith(c scaler.Config, jobs []sim.JobSpan) (pools []*pool) {
	for _, given := range c.Pools {
		own := slices.DeleteFunc(slices.Clone(jobs), func(job sim.JobSpan) bool { return job.Pool != given.Name })
		if len(own) > 0 {
			p := newPool(given, own)
			// Minimums share a total equally, so a higher one could take nodes from another's and pass that off as a saving.
			if slices.ContainsFunc(c.Pools, p.sharesTotalWithMinimumOf) {
				p.mostMin = given.Min
			}
			pools = append(pools, p)
		}
	}
	return pools
}

func (p *pool) sharesTotalWithMinimumOf(other scaler.Pool) bool {
	shares := other.Name != p.given.Name && slices.ContainsFunc(other.Totals, func(name string) bool { return slices.Contains(p.given.Totals, name) })
	return shares && (other.Min > 0 ||
		slices.ContainsFunc(other.Groups, func(g scaler.Group) bool { return g.Min > 0 }) ||
		slices.ContainsFunc(other.Schedule, func(r schedule.Rule) bool { return r.Min != nil && *r.Min > 0 }))
}

func newPool(given scaler.Pool, jobs []sim.JobSpan) *pool {
	p := &pool{given: given, rules: slices.DeleteFunc(slices.Clone(given.Schedule), isTuned), zone: zoneOf(given)}
	if p.shapes = []provider.Resources{given.Headroom.Resources}; len(given.Headroom.Resources) == 0 {
		p.shapes = shapesOf(jobs)
	}
	p.mostCount, p.mostMin = max(peak(jobs, p.shapes[0]), given.Headroom.Count), min(peak(jobs, nil), given.Max)
	for _, r := range p.rules {
		p.ruledCount, p.ruledMin = p.ruledCount || r.Headroom != nil, p.ruledMin || r.Min != nil
		if r.Max != nil { // a minimum would outrank it
			p.mostMin = min(p.mostMin, *r.Max)
		}
	}
	p.mostMin = max(p.mostMin, given.Min)
	return p
}

// asGiven leaves out the rules of an earlier search.
func (p *pool) asGiven() knobs {
	h := p.given.Headroom
	return knobs{idle: cmp.Or(p.given.IdleTimeout, defaultIdleTimeout), share: h.Share, count: flat(h.Count), min: flat(p.given.Min)}
}

func zoneOf(p scaler.Pool) *time.Location {
	for _, r := range p.Schedule {
		if zone, err := time.LoadLocation(r.Zone); err == nil {
			return zone
		}
	}
	return time.UTC
}

// shapesOf returns what the most jobs ask for and, if that differs, the request in whose room the most would fit.
func shapesOf(jobs []sim.JobSpan) []provider.Resources {
	const mostShapes = 200 // as each is compared with each
	counts, byName := map[string]int{}, map[string]provider.Resources{}
	for _, job := range jobs {
		name := job.Resources.String()
		counts[name], byName[name] = counts[name]+1, job.Resources
	}
	names := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) })
	names = names[:min(len(names), mostShapes)]
	holds := map[string]int{}
	for _, room := range names {
		for _, name := range names {
			if byName[name].Fits(byName[room]) {
				holds[room] += counts[name]
			}
		}
	}
	var shapes []provider.Resources
	for _, name := range slices.Compact([]string{names[0], slices.MaxFunc(names, func(a, b string) int { return holds[a] - holds[b] })}) {
		shape := maps.Clone(byName[name])
		maps.DeleteFunc(shape, func(_ string, amount int64) bool { return amount == 0 })
		shapes = append(shapes, shape)
	}
	return shapes
}

// peak is the most work that runs at once if none waits, in requests of the shape. A job is at least one.
func peak(jobs []sim.JobSpan, shape provider.Resources) (most int) {
	const mostPerJob = 1000
	changes := map[time.Duration]int{}
	for _, job := range jobs {
		size := 1
		for name, each := range shape {
			if each > 0 {
				size = max(size, int(min((job.Resources[name]-1)/each+1, mostPerJob)))
			}
		}
		changes[job.Submit] += size
		changes[max(job.End, job.Submit+time.Second)] -= size
	}
	running := 0
	for _, at := range slices.Sorted(maps.Keys(changes)) {
		running += changes[at]
		most = max(most, running)
	}
	return most
}
