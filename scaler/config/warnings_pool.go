package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/nodescale/nodescale/schedule"
)

// A poolReview is the review of one pool.
type poolReview struct {
	review
	pool
	index int
	path  string // with a dot at its end
}

// moot takes the keys from the pool down.
func (v poolReview) moot(when bool, because string, keys ...string) {
	for _, key := range keys {
		v.review.moot(when, because, v.path+key)
	}
}

func (v poolReview) anyGroup(is func(group) bool) bool { return slices.ContainsFunc(v.Groups, is) }

// inGroups returns the key in each of the groups that qualify.
func (v poolReview) inGroups(key string, is func(group) bool) (keys []string) {
	for _, g := range v.Groups {
		if is(g) {
			keys = append(keys, fmt.Sprintf("groups[%d].%s", g.entry, key))
		}
	}
	return keys
}

// choosing is for the keys that pick among groups.
func (v poolReview) choosing() {
	alone, filters := len(v.Groups) == 1, v.filters()
	priorities := map[int]bool{}
	for _, g := range v.Groups {
		priorities[g.Priority] = true
	}
	isPlain := func(filter string) bool { return filter == "priority" || filter == "leastwaste" }
	onlyPlain := !slices.ContainsFunc(filters, func(filter string) bool { return !isPlain(filter) })
	unranked := alone || len(priorities) == 1 && v.PriorityConfigMap == "" && onlyPlain
	v.moot(v.MoveBack > 0 && unranked, "no group is preferred to another: give the groups different priorities, or remove it", "moveBack")
	if !alone && len(priorities) == len(v.Groups) && !onlyPlain && filters[0] == "priority" {
		v.fault(v.path+"expander", "the filters after priority have no effect, as no two groups have the same priority: give some the same, or put another filter first")
	}
	v.moot(v.PriorityConfigMap != "" && !v.anyGroup(v.isRanked), "its patterns match no group of this pool: match the groups' names, or remove it", "priorityConfigMap")

	paced := v.Pacing != "" || v.anyGroup(func(g group) bool { return g.Pacing != "" })
	v.moot(v.Overflow && alone, "there is no other group to spill into: add one, or remove it", "overflow")
	v.moot(v.Overflow && !alone && !paced, "no group is paced: set pacing, or remove it", "overflow")
	v.moot(!v.anyGroup(func(g group) bool { return g.Pacing == "" || g.Pacing == v.Pacing }), "every group names another limit: remove it", "pacing")
}

// filters returns the expander's, folded.
func (v poolReview) filters() []string {
	return strings.FieldsFunc(fold(strings.Join(v.Expander, ",")), func(r rune) bool { return r == ',' })
}

func (v poolReview) isRanked(g group) bool {
	return slices.ContainsFunc(v.policy.patterns[v.Name], func(pattern string) bool {
		matches, err := regexp.MatchString(pattern, g.Name)
		return matches && err == nil
	})
}

func (v poolReview) replacing() {
	r := v.Replace
	rolls := v.MaxAge > 0 || r.Outdated || r.CreatedBefore != moment{}
	const noRoll = "no node is ever old or outdated: set maxAge, replace.outdated or replace.createdBefore, or remove it"
	v.moot(!rolls, noRoll, "replace.forceAfter")
	v.moot(!rolls && r.DeleteFirst, noRoll, "replace.deleteFirst")
	// Kubernetes, or a program's own source, may call nodes underused.
	counted := v.source() == "" || v.source() == httpSource
	v.moot(!rolls && v.MoveBack == 0 && counted, noRoll, "replace.budget", "replace.windows")

	const frozen = "noShrink replaces no node: remove the one or the other, or set noShrink in a schedule's rule"
	v.moot(v.NoShrink, frozen, "maxAge", "replace.createdBefore")
	v.moot(v.NoShrink && r.Outdated, frozen, "replace.outdated")
	v.moot(v.NoShrink && v.MoveBack > 0, frozen, "moveBack")
}

func (v poolReview) bounds() {
	v.moot(true, fmt.Sprintf("the pool's max is %d: raise that, or lower this", v.Max), v.inGroups("max", func(g group) bool { return g.Max != nil && *g.Max > v.Max })...)
	room := 0
	for _, g := range v.Groups {
		if g.Max == nil {
			return
		}
		room += *g.Max
	}
	if room > 0 && v.Min > room { // with no room, the pool is being emptied
		v.fault(v.path+"min", "it cannot be met, as the groups' maximums add up to %d: raise those, or lower this", room)
	}
}

func (pl pool) groupMinimums() (sum int) {
	for _, g := range pl.Groups {
		sum += g.Min
	}
	return sum
}

func (v poolReview) rules() {
	inGroups, lowest := v.groupMinimums(), v.Min
	for _, r := range v.Schedule {
		if r.Min != nil {
			lowest = min(lowest, *r.Min)
		}
	}
	for i, r := range v.Schedule {
		key := fmt.Sprintf("schedule[%d]", i)
		v.window(key, window{r.Cron, r.Length, r.Zone})
		switch {
		case r.Min == nil:
		case *r.Min > v.Max:
			v.fault(v.path+key+".min", "the pool's max caps it at %d: raise that, or lower this", v.Max)
		case *r.Min < inGroups:
			v.fault(v.path+key+".min", "the groups' own minimums still keep %d nodes: move those to the pool's min, which a rule replaces", inGroups)
		}
		v.moot(r.Max != nil && *r.Max > v.Max, fmt.Sprintf("a rule only lowers the pool's max of %d: raise that, and lower it by a rule at other times", v.Max), key+".max")
		if r.Max != nil && *r.Max < lowest {
			v.fault(v.path+key+".max", "a maximum never goes below the minimum, which is at least %d: give this rule a min too", lowest)
		}
		v.moot(r.Lead > 0 && r.Headroom == nil && r.Min != nil && *r.Min <= lowest, "a lead never lowers the minimum early: start the window sooner, or remove it", key+".lead")
	}
	for i, w := range v.Replace.Windows {
		v.window(fmt.Sprintf("replace.windows[%d]", i), w)
	}
}

func (v poolReview) window(key string, w window) {
	for _, warning := range (schedule.Rule{Cron: w.Cron, Length: w.Length, Zone: w.Zone}).Warnings() {
		v.fault(v.path+key, "%s", warning)
	}
}
