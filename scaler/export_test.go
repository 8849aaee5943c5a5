package scaler

import (
	"testing"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/internal/plan"
	"github.com/nodescale/nodescale/internal/plan/draft"
	"github.com/nodescale/nodescale/internal/plan/why"
	"github.com/nodescale/nodescale/internal/state"
	"github.com/nodescale/nodescale/provider"
)

// PlannerFor returns a function that runs the planner alone, for work and the empty group A and
// any others, and says how many nodes it orders.
func PlannerFor(tb testing.TB, capacity provider.Resources, waiting []Request, others ...string) func() int {
	tb.Helper()
	var groups []provider.NodeGroup
	for _, name := range append([]string{"A"}, others...) {
		g := fake.NewCloud().Group(name)
		g.SetTemplate(provider.Template{Capacity: capacity, Location: name})
		groups = append(groups, g)
	}
	in := inputFor(tb, state.New(), Demand{}, groups...)
	requests := new(look).copyOf(waiting)
	return func() (nodes int) {
		in.Views[0].Waiting = draft.NewWork(why.WaitingWork, requests) // sorting the work is part of planning it
		for _, a := range plan.Make(in).Actions {
			nodes += a.Count
		}
		return nodes
	}
}
