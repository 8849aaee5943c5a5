package plan

import (
	"slices"
	"time"

	"github.com/nodescale/nodescale/expander"
	"github.com/nodescale/nodescale/internal/moment"
	"github.com/nodescale/nodescale/internal/plan/draft"
)

// A failure that seems to be the whole project's may be one group's alone, which would bar the rest anew each time that
// the backoff ends. So the groups that have not caused it come back first, and then the others in the order in which they last did.

// othersGet is how long other groups get to themselves after a backoff that one group keeps bringing on them all.
const othersGet = time.Minute

// Turns say when each group may be tried again, after failures that have covered several.
type turns struct {
	groups   []*draft.Group
	backoff  expander.Backoff
	barredAt map[string]time.Time // when each group last brought a backoff on others
	begin    map[string]time.Time
}

func othersTurns(groups []*draft.Group, backoff expander.Backoff, now time.Time) map[string]time.Time {
	if len(backoff) == 0 {
		return nil
	}
	t := turns{groups, backoff, map[string]time.Time{}, map[string]time.Time{}}
	for _, g := range groups {
		t.barredAt[g.Name] = g.Saved.BarredOthers
	}
	for i := range backoff {
		if f := &backoff[i]; f.Count > 1 && !f.Until.After(now) {
			t.queueAfter(f)
		}
	}
	return t.begin
}

// queueAfter lines up the groups that f has covered.
func (t turns) queueAfter(f *expander.Failure) {
	covered := draft.Those(t.groups, func(g *draft.Group) bool { return f.Covers(g.Name, g.Template) })
	failedAt := func(g *draft.Group) time.Time {
		if g.Name == f.Group {
			return f.Until
		}
		return g.Saved.BarredOthers
	}
	slices.SortStableFunc(covered, func(a, b *draft.Group) int { return failedAt(a).Compare(failedAt(b)) })
	turn, free := f.Until, f.Until
	for i, g := range covered {
		if i > 0 && failedAt(g).After(failedAt(covered[i-1])) {
			turn = moment.Later(turn, free).Add(othersGet)
		}
		t.begin[g.Name], free = moment.Later(t.begin[g.Name], turn), moment.Later(free, t.freeAfter(f, g))
	}
}

// freeAfter is when a group that f has covered can use its turn. That is later if another group's
// repeated failure covered it when f ended, or two groups could keep a third out between them.
func (t turns) freeAfter(f *expander.Failure, g *draft.Group) time.Time {
	last := f
	for i := range t.backoff {
		if other := &t.backoff[i]; other.Count > 1 && other.Until.After(last.Until) && other.Covers(g.Name, g.Template) {
			if began := t.barredAt[other.Group]; !began.IsZero() && !began.After(f.Until) {
				last = other
			}
		}
	}
	if last.Group == g.Name { // nobody waits for a group that is out by its own fault
		return f.Until
	}
	return last.Until
}
