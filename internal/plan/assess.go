package plan

import (
	"time"

	"github.com/nodescale/nodescale/internal/moment"
	"github.com/nodescale/nodescale/internal/plan/draft"
	"github.com/nodescale/nodescale/internal/plan/why"
	"github.com/nodescale/nodescale/internal/state"
	"github.com/nodescale/nodescale/provider"
)

// Evidence is what a look has newly shown about a group, beyond the lives of its nodes.
type evidence struct {
	templateErr error
	joined      int           // new nodes that have just joined
	proven      time.Time     // when the latest of those was ordered
	took        time.Duration // the longest that one of those took, if the scaler ordered it
	cameLate    bool          // one of those was overdue
	lost        int           // working nodes that have just ended, and not by the scaler's doing
	vanished    int           // new nodes that have just disappeared
	survivors   []string      // nodes that are still there long after their removal
	// removed has the records of members that are no longer listed, or their order would seem to lack them.
	removed state.Records
}

// spareNodes is room in a draft for a few nodes that are not listed yet, or planned.
const spareNodes = 32

// assess makes the draft of a pool: its bounds, and each group's nodes from its listing and its orders.
func assess(p *Pool, view *View, s *state.State, in Input) (*draft.Pool, []evidence) {
	base := p.baseBounds()
	fleet := &in.Memory.pools.take(1)[0]
	*fleet = draft.Pool{
		Journal: why.Journal{Pool: p.Name, SeenAt: view.At, Wake: in.Now.Add(in.Policy.Interval)},
		Now:     in.Now, Blind: view.Err != nil, StoreDown: in.StoreDown, Bounds: p.Schedule.At(in.Now, base), Expander: p.Expander, Reported: view.Reported,
	}
	if fleet.Blind {
		fleet.Say(why.Decision{Kind: why.Fail, Reason: why.Unobserved, Class: provider.ClassOf(view.Err), Detail: "the workload: " + view.Err.Error()})
	}
	for change := range p.Schedule.Preview(in.Now, fleet.Wake, base) {
		fleet.WakeAt(change.At)
		break
	}
	fleet.WakeAt(moment.Later(view.Answered.Add(in.Policy.Interval), in.Now.Add(1)))

	groups, found, groupMinimums := in.Memory.groups.take(len(p.Groups)), make([]evidence, len(p.Groups)), 0
	fleet.Expect(len(p.Groups), in.Memory.lists.take(view.Size()+spareNodes), in.Memory.lists.take(spareNodes))
	for i, config := range p.Groups {
		seen, g := &view.Groups[i], &groups[i]
		*g = draft.Group{
			Name: config.Name, Priority: config.Priority, Min: config.Min, Max: config.Max, Saved: s.Groups[config.Name],
			Template: seen.Template, HasTemplate: seen.HasTemplate, Room: seen.Room, ReadErr: seen.ReadErr(),
		}
		if g.Room == nil {
			g.Room = g.Template.Allocatable()
		}
		found[i].templateErr = seen.TemplateErr
		a := assessor{fleet, p, view, in.Policy.ListingLag, in.Memory, g, &found[i]}
		fleet.Add(g, a.nodes(seen, view.Acted))
		groupMinimums += g.Min
	}

	if view.Part < Behind {
		trackGone(fleet, p, view, s, in.Policy.ListingLag)
	}

	fleet.Floor, fleet.FloorFor = fleet.Bounds.Min, why.Minimum
	if groupMinimums > fleet.Floor {
		fleet.Floor, fleet.FloorFor = groupMinimums, why.GroupMinimum
	}
	if view.MinNodes > fleet.Floor {
		fleet.Floor, fleet.FloorFor = view.MinNodes, why.Wanted
	}
	return fleet, found
}
