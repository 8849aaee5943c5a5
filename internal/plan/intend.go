package plan

import (
	"cmp"
	"time"

	"github.com/nodescale/nodescale/internal/plan/why"
	"github.com/nodescale/nodescale/internal/state"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/ratelimit"
)

// An Action is a decision, with what it takes to carry it out and to settle it.
type Action struct {
	why.Decision
	Serial int // its place in the plan
	// Planned is the time of its plan, and EndsBy the latest at which its call can reach a cloud.
	Planned, EndsBy time.Time
	Template        provider.Template
	Limit           string // the batch limit that it counts against
	Nodes           []*provider.Instance
	Exposed         bool           // work can still land on some of the nodes that it removes
	Request         provider.Order // of a Grow
	Before          state.Order    // as saved, if this is a repeat
	firstNode       map[string]int // of a Grow: for each ID in Work, the index of the first node that has some of it
	sitsOut         bool           // its pool takes no action in this plan
}

// Intend returns the state to save before a plan is carried out. It assumes the worst, since a
// crash may come at any point: that each order was placed and its answer lost, and that each
// node was closed, drained or removed.
func Intend(policy *Policy, p Plan) *state.State {
	s := p.State.Clone()
	for _, a := range p.Actions {
		g := s.Group(a.Group)
		if policy.Pacing[a.Limit].Size > 0 {
			s.Batches[a.Limit] = append(s.Batches[a.Limit], ratelimit.Event{At: a.EndsBy, Count: a.Count})
		}
		if a.Kind == why.Grow {
			if g.Order(a.Order) == nil {
				g.Orders = append(g.Orders, state.Order{ID: a.Order, Count: a.Request.Count, Placed: p.At, For: string(a.Reason)})
			}
			g.Order(a.Order).Send(a.EndsBy)
		}
		g.Update(a.Instances, func(_ string, r *state.Node) {
			if a.Kind == why.Remove {
				r.RemovingAt = cmp.Or(r.RemovingAt, p.At)
			}
			switch o := g.Order(r.Order); {
			case a.Kind == why.Close: // if it was drained before, someone has reopened it since
				r.ClosedAt, r.Drained = cmp.Or(r.ClosedAt, p.At), false
			case a.Kind == why.Reopen:
				r.ClosedFor, r.Drained = "", false
			case a.Kind == why.Drain:
				r.Drained = true
			case o != nil: // a removal or a withdrawal
				o.Lapse() // a repeat would replace the member
			}
		})
	}
	return s
}
