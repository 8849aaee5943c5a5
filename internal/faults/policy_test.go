package faults

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"pgregory.net/rapid"

	"github.com/nodescale/nodescale/expander"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/ratelimit"
	"github.com/nodescale/nodescale/scaler"
	"github.com/nodescale/nodescale/schedule"
)

// Timeouts are short, so that few passes reach the end of each.
const (
	interval         = minute
	callTimeout      = 5 * second
	listingLag       = 30 * second
	provisionTimeout = 2 * minute
	joinTimeout      = minute
	drainTimeout     = 2 * minute
)

// A policy is a config without its connections. It is never modified once in use.
type policy struct {
	pools  []poolPolicy
	pacing map[string]ratelimit.Batch
	dryRun bool
	total  scaler.Total // over all pools; it is zero if there is none
}

type poolPolicy struct {
	scaler.Pool
	expander string
	rules    *schedule.Schedule
	groups   map[string]scaler.Group
	dropped  string // a group that is left out of the config
}

func drawPolicy(t *rapid.T, l layout) *policy {
	p := &policy{pacing: map[string]ratelimit.Batch{"api": drawBatch(t, "api"), "slow": drawBatch(t, "slow")}}
	for i := range l.kinds {
		p.pools = append(p.pools, drawPool(t, l, i))
	}
	return p
}

// drawBatch keeps each limit's delay, as a longer one cannot reach what has been forgotten.
func drawBatch(t *rapid.T, name string) ratelimit.Batch {
	every := map[string]time.Duration{"api": 20 * second, "slow": 70 * second}[name]
	return ratelimit.Batch{Size: oneOf(t, 2, 1, 4), Delay: every, MaxBooting: oneOf(t, 0, 2, 3)}
}

func drawPool(t *rapid.T, l layout, index int) poolPolicy {
	p := poolPolicy{groups: map[string]scaler.Group{}, expander: oneOf(t, "default", "default", "cheapest", "least waste", "balance", "fewest losses")}
	p.Pool = scaler.Pool{
		Name: fmt.Sprint("pool ", index), Max: oneOf(t, 4, 2, 6, 1, 9), Overflow: maybe(t), MoveBack: oneOf(t, 0, 0, 1, 2),
		ProvisionTimeout: provisionTimeout, JoinTimeout: joinTimeout, DrainTimeout: drainTimeout, BillingMargin: minute,
		IdleTimeout: oneOf(t, scaler.Immediately, 30*second, 90*second), MaxDraining: oneOf(t, 0, 1, 2), ForceAfter: seconds(t, 0, 0, 0, 40),
		Hedge: maybe(t), Probation: seconds(t, 0, 0, 90),
	}
	p.Min = min(oneOf(t, 0, 1, 0, 3), p.Max)
	if n := oneOf(t, 0, 0, 0, 1, 2); n > 0 {
		p.Headroom = drawHeadroom(t, n)
	}
	for i := range oneOf(t, 0, 0, 0, 1, 2) {
		p.Schedule = append(p.Schedule, p.drawRule(t, fmt.Sprint("rule ", i)))
	}
	if err := p.setSchedule(p.Schedule); err != nil {
		t.Fatal(err)
	}
	room := p.Max
	for _, layout := range l.groups {
		if layout.pool != index {
			continue
		}
		g := scaler.Group{Priority: upTo(t, 2), Pacing: oneOf(t, "", "api", "slow"), RemovalPacing: oneOf(t, "", "", "api", "slow")}
		g.UseAfter = seconds(t, 0, 0, 0, 0, 45)
		if maybe(t) {
			g.Max = new(oneOf(t, 2, 1, 3, 0))
		}
		g.Min = min(oneOf(t, 0, 0, 0, 1, 2), room, maximum(g))
		p.groups[layout.name], room = g, room-g.Min
	}
	return p
}

// allDay is the length of a rule that never ends.
const allDay = 24 * time.Hour

// drawRule gives the pool a shape for its headroom, if the rule needs one.
func (p *poolPolicy) drawRule(t *rapid.T, name string) schedule.Rule {
	rule := schedule.Rule{Name: name, Cron: oneOf(t, "*/10 * * * *", "2-59/6 * * * *"), Length: 5 * minute, Zone: "UTC"}
	switch n := min(upTo(t, 4), p.Max); oneOf(t, "min", "max", "min", "max", "headroom", "no shrink", "paused") {
	case "min":
		rule.Min, rule.Lead = &n, seconds(t, 0, 60)
	case "max":
		rule.Max = &n
	case "headroom":
		rule.Headroom, rule.Lead = &n, seconds(t, 0, 60)
		if p.Headroom.Resources == nil {
			p.Headroom = drawHeadroom(t, 0)
		}
		if maybe(t) {
			rule.Cron, rule.Length = "0 */12 * * *", allDay
		}
	case "no shrink":
		rule.NoShrink = true
	default:
		rule.Paused = true
	}
	return rule
}

func drawHeadroom(t *rapid.T, count int) scaler.Headroom {
	return scaler.Headroom{Resources: shape(oneOf[int64](t, 2, 1, 3), 2), Count: count, WhileBusy: maybe(t)}
}

func (p *poolPolicy) setSchedule(rules []schedule.Rule) (err error) {
	p.Schedule = rules
	p.rules, err = schedule.New(rules...)
	return err
}

// at returns the pool's bounds when a scaler's clock shows the time.
func (p poolPolicy) at(now time.Time) schedule.Bounds {
	return p.rules.At(now, schedule.Bounds{Min: p.Min, Max: p.Max, Headroom: p.Headroom.Count, Paused: p.Paused, NoShrink: p.NoShrink})
}

func maximum(g scaler.Group) int {
	if g.Max == nil {
		return math.MaxInt32
	}
	return *g.Max
}

// with returns a changed copy.
func (p *policy) with(change func(*policy)) *policy {
	c := &policy{pools: slices.Clone(p.pools), pacing: maps.Clone(p.pacing), dryRun: p.dryRun, total: p.total}
	change(c)
	return c
}

func (p *policy) config(l layout, groups map[string]provider.NodeGroup, workloads []scaler.Workload) scaler.Config {
	c := scaler.Config{
		Pacing: p.pacing, Interval: interval, CallTimeout: callTimeout, ListingLag: listingLag,
		Backoff: expander.BackoffPolicy{Initial: 30 * second, Max: 2 * minute, Misconfigured: 3 * minute},
	}
	if p.total.Nodes > 0 || p.total.Resources != nil || p.total.HourlyCost > 0 {
		c.Totals = map[string]scaler.Total{"all": p.total}
	}
	for i, pool := range p.pools {
		pool.Totals = slices.Collect(maps.Keys(c.Totals))
		pool.Workload = workloads[i]
		keepsRoom := func(r schedule.Rule) bool { return r.Headroom != nil && *r.Headroom > 0 }
		if h := pool.Headroom; h.Count == 0 && h.Share == 0 && !slices.ContainsFunc(pool.Schedule, keepsRoom) {
			pool.Headroom = scaler.Headroom{} // a shape alone is refused
		}
		pool.Expander = map[string]expander.Filter{
			"cheapest": expander.Cheapest(), "least waste": expander.LeastWaste(), "balance": expander.Balance(), "fewest losses": expander.FewestLosses(),
		}[pool.expander]
		for _, layout := range l.groups {
			if g, ok := pool.groups[layout.name]; ok && layout.name != pool.dropped {
				g.Nodes = groups[layout.name]
				pool.Groups = append(pool.Groups, g)
			}
		}
		c.Pools = append(c.Pools, pool.Pool)
	}
	return c
}

func (p poolPolicy) groupMinimums() (sum int) {
	for name, g := range p.groups {
		if name != p.dropped {
			sum += g.Min
		}
	}
	return sum
}

func (p *policy) String() string {
	lines := []string{fmt.Sprintf("limits: %+v, total: %+v", p.pacing, p.total)}
	for _, pool := range p.pools {
		lines = append(lines, pool.String())
	}
	return strings.Join(lines, "\n")
}

func (p poolPolicy) String() string {
	var text strings.Builder
	note := func(set bool, format string, args ...any) {
		if set {
			fmt.Fprintf(&text, format, args...)
		}
	}
	note(true, "%s: %d to %d, %s expander", p.Name, p.Min, p.Max, p.expander)
	note(p.IdleTimeout != scaler.Immediately, ", idle for %v", p.IdleTimeout)
	note(p.Overflow, ", overflows")
	note(p.Hedge, ", hedges")
	note(p.Probation > 0, ", probation of %v", p.Probation)
	note(p.MoveBack > 0, ", moves back %d", p.MoveBack)
	note(p.MaxAge > 0, ", ages at %v", p.MaxAge)
	note(p.Replace.Outdated, ", rolls %+v at a time (deletes first: %t, deadline: %v, windows: %d)", p.Replace.Budget, p.Replace.DeleteFirst, p.Replace.ForceAfter, len(p.Replace.Windows))
	note(p.MaxDraining > 0, ", drains %d", p.MaxDraining)
	note(p.ForceAfter > 0, ", forces after %v", p.ForceAfter)
	note(p.Headroom.Resources != nil, ", headroom %+v", p.Headroom)
	for _, rule := range p.Schedule {
		data, _ := rule.MarshalJSON() // it is plain data
		note(true, ", %s", data)
	}
	for _, name := range slices.Sorted(maps.Keys(p.groups)) {
		g := p.groups[name]
		note(true, "; %s priority %d", name, g.Priority)
		note(g.Min > 0, ", min %d", g.Min)
		note(g.Max != nil, ", max %d", maximum(g))
		note(g.UseAfter > 0, ", after %v", g.UseAfter)
		note(g.Pacing != "", ", creates by %s", g.Pacing)
		note(g.RemovalPacing != "", ", removals by %s", g.RemovalPacing)
	}
	return text.String()
}
