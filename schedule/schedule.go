package schedule

import (
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/nodescale/nodescale/internal/moment"
)

// Bounds are the fewest and the most nodes that a pool may have, and what else rules can set.
type Bounds struct {
	Min int `json:"min"`
	Max int `json:"max"`
	// MinRule and MaxRule name the rules that won; they are empty where the base
	// applies.
	MinRule string `json:"minRule,omitempty"`
	MaxRule string `json:"maxRule,omitempty"`

	// Headroom is how many requests spare room is kept for.
	Headroom     int    `json:"headroom,omitempty"`
	HeadroomRule string `json:"headroomRule,omitempty"`
	// Paused means that no node is added or removed, and NoShrink that no working node is removed.
	Paused     bool   `json:"paused,omitempty"`
	NoShrink   bool   `json:"noShrink,omitempty"`
	FreezeRule string `json:"freezeRule,omitempty"` // the rule that sets one of those two
}

// A Change is the moment at which new bounds take effect.
type Change struct {
	At time.Time `json:"at"`
	Bounds
}

// A Schedule is a set of rules. It is immutable; nil has no rules.
type Schedule struct {
	rules []rule
}

// New checks and parses rules. Its error joins a [*RuleError] for every fault.
func New(rules ...Rule) (*Schedule, error) {
	s := &Schedule{}
	var faults []error
	first := map[string]int{}
	for i, r := range rules {
		compiled, errs := r.compile(i)
		faults = append(faults, errs...)
		s.rules = append(s.rules, compiled)
		if j, taken := first[r.Name]; !taken {
			first[r.Name] = i
		} else if r.Name != "" {
			faults = append(faults, &RuleError{i, r.Name, "Name", fmt.Errorf("rule %d has the same name: rename one", j)})
		}
	}
	if err := errors.Join(faults...); err != nil {
		return nil, err
	}
	return s, nil
}

// At returns the bounds at t, for a pool whose own bounds are base.
//
// Among the active rules the highest minimum wins and replaces base.Min, so a
// weekend rule of 0 means 0. The lowest maximum wins, but is never below the
// minimum. Base.Max caps both; use math.MaxInt for no cap. Of equal rules the
// first wins. Headroom goes as the minimum does, and a pause wins over NoShrink.
func (s *Schedule) At(t time.Time, base Bounds) Bounds {
	return s.winners(t).bounds(base)
}

// winners has, for each setting, the best of the active rules and the best of those within their lead.
type winners struct{ active, early [settings]*rule }

func (s *Schedule) winners(t time.Time) (w winners) {
	if s == nil {
		return w
	}
	for i := range s.rules {
		switch r := &s.rules[i]; {
		case r.window.Active(t):
			r.compete(&w.active)
		case r.early != nil && r.early.Active(t.Add(r.lead)):
			r.compete(&w.early)
		}
	}
	return w
}

func (r *rule) compete(best *[settings]*rule) {
	for s := range settings {
		if r.values[s] != unset && (best[s] == nil || s.beats(r.values[s], best[s].values[s])) {
			best[s] = r
		}
	}
}

func (w winners) bounds(base Bounds) Bounds {
	b := Bounds{Max: base.Max, Paused: base.Paused, NoShrink: base.NoShrink}
	b.Min, b.MinRule = w.replace(minimum, base.Min)
	b.Headroom, b.HeadroomRule = w.replace(headroom, base.Headroom)
	if r := w.active[maximum]; r != nil && r.values[maximum] < b.Max {
		b.Max, b.MaxRule = r.values[maximum], r.name
	}
	if r := w.active[freeze]; r != nil && r.values[freeze] > freezeLevel(b.Paused, b.NoShrink) {
		b.Paused, b.NoShrink, b.FreezeRule = r.values[freeze] == paused, r.values[freeze] == noShrink, r.name
	}
	b.Min = min(b.Min, base.Max)
	b.Max = max(b.Max, b.Min)
	return b
}

// replace returns the value of a setting that an active rule replaces, and that a lead may raise.
func (w winners) replace(s setting, value int) (_ int, rule string) {
	if r := w.active[s]; r != nil {
		value, rule = r.values[s], r.name
	}
	if r := w.early[s]; r != nil && r.values[s] > value {
		value, rule = r.values[s], r.name
	}
	return value, rule
}

// NextChange returns the first change after t in the bounds or in the rules that
// set them. It reports false if none is coming.
func (s *Schedule) NextChange(t time.Time, base Bounds) (Change, bool) {
	last := t
	if s != nil {
		for _, r := range s.rules {
			if horizon := r.window.horizon(t); horizon.After(last) {
				last = horizon
			}
		}
	}
	for change := range s.Preview(t, last, base) {
		return change, true
	}
	return Change{}, false
}

// Preview yields the changes after from, up to and including until, in order.
func (s *Schedule) Preview(from, until time.Time, base Bounds) iter.Seq[Change] {
	return func(yield func(Change) bool) {
		if s == nil {
			return
		}
		t, w := from, s.winners(from)
		current := w.bounds(base)
		edges := make([]edge, len(s.rules))
		for {
			var next time.Time
			for i := range s.rules {
				r, e := &s.rules[i], &edges[i]
				if !r.couldChange(w, base) {
					continue
				}
				if !e.known || !e.at.IsZero() && !e.at.After(t) {
					*e = edge{known: true, at: r.nextEdge(t, until)}
				}
				next = moment.Sooner(next, e.at)
			}
			if next.IsZero() {
				return
			}
			t, w = next, s.winners(next)
			if b := w.bounds(base); b != current {
				if current = b; !yield(Change{At: t, Bounds: b}) {
					return
				}
			}
		}
	}
}

// An edge caches when a rule next opens or closes; at is zero if it does not.
type edge struct {
	known bool
	at    time.Time
}

// couldChange spares Preview the edges of the rules that are outranked, which
// may open and close every minute for years to no effect.
func (r *rule) couldChange(w winners, base Bounds) bool {
	for s := range settings {
		value, winner := r.values[s], w.active[s]
		if value == unset || s == maximum && value >= base.Max {
			continue
		}
		if winner == nil || s.beats(value, winner.values[s]) || value == winner.values[s] && r.index <= winner.index {
			return true
		}
	}
	return false
}

func (r *rule) nextEdge(t, until time.Time) time.Time {
	at, _ := r.window.changeBy(t, until)
	if r.early != nil {
		if early, ok := r.early.changeBy(t.Add(r.lead), until.Add(r.lead)); ok {
			at = moment.Sooner(at, early.Add(-r.lead))
		}
	}
	return at
}
