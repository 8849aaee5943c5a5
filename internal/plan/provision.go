package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/nodescale/nodescale/internal/plan/draft"
	"github.com/nodescale/nodescale/internal/plan/why"
)

// A lack is what provisioning could not do for a pool.
type lack struct {
	unmet      bool // some demand that a group would suit has no nodes coming
	roomToMake int  // spare nodes that should go at once, since they keep waiting work out of a full pool
}

// A provisioner finds nodes for the needs of one pool.
type provisioner struct {
	*lack
	fleet   *draft.Pool
	waiting *draft.Work
	shared  map[string]*sharedWork // by request ID, over all pools
	hasWork bool                   // that runs here, or waits and could
}

// A sharedWork is the fate of a request that has an ID, and so may wait in several pools.
type sharedWork struct {
	served int
	// reporter says what is unmet: the first pool that suits it, or else the first that has it.
	reporter *draft.Pool
	suited   bool
}

// provision finds nodes for each need in turn: the minimums of groups, so that work uses those
// nodes; waiting work; headroom; and last the pool's minimum, which any node helps to meet.
// Pools may share waiting work, so all offer the room that they have before any buys.
func provision(pools []*pool) {
	all, shared := make([]provisioner, len(pools)), map[string]*sharedWork{}
	for i, p := range pools {
		all[i] = provisioner{lack: &p.lack, fleet: p.fleet, waiting: p.view.Waiting.Clone(), shared: shared}
		all[i].meetGroupMinimums()
		all[i].placeWaiting()
	}
	divideTotals(all, pools)
	// Work that is spread over the groups of several pools gets on only as they take turns.
	for again := true; again; {
		again = false
		for _, p := range all {
			again = p.share(func() { p.fleet.Buy(p.waiting, p.fleet.Groups()) }) || again
		}
	}
	for i, p := range all {
		p.reportWaiting(pools[i].view.Held)
		p.roomToMake = p.roomWanted()
		if h := p.fleet.Headroom; h.Count > 0 && !p.fleet.Blind && p.roomToMake == 0 && (p.hasWork || !pools[i].HeadroomWhileBusy) {
			p.keepHeadroom(h)
		}
		p.meetMinimum()
		p.forgetTries()
	}
}

func (p *provisioner) meetGroupMinimums() {
	for i, g := range p.fleet.Groups() {
		if g.Min == 0 {
			continue
		}
		only := p.fleet.Groups()[i : i+1]
		if left := p.fleet.BuyEmpty(g.Min-g.Assumed-g.Count((*draft.Node).CountsForMin), why.GroupMinimum, only); left > 0 {
			p.reportUnmet(why.Decision{Group: g.Name, Count: left, Detail: fmt.Sprintf("the group's minimum is %d", g.Min)}, only)
		}
	}
}

func (p *provisioner) placeWaiting() {
	p.hasWork = slices.ContainsFunc(p.fleet.Nodes(), (*draft.Node).Busy)
	for _, r := range p.waiting.Requests {
		if r.ID == "" && p.hasWork {
			continue
		}
		suits := slices.ContainsFunc(p.fleet.Groups(), func(g *draft.Group) bool { return g.MayHold(r) })
		if s := p.shared[r.ID]; r.ID != "" && (s == nil || suits && !s.suited) {
			p.shared[r.ID] = &sharedWork{served: cmp.Or(s, &sharedWork{}).served, reporter: p.fleet, suited: suits}
		}
		p.hasWork = p.hasWork || suits
	}
	p.share(func() { p.fleet.PlaceFairly(p.waiting) })
}

// dropServed takes out of the waiting work what any pool has found nodes for.
func (p *provisioner) dropServed() {
	for i, r := range p.waiting.Requests {
		if r.ID != "" {
			p.waiting.Left[i] = max(r.Count-p.shared[r.ID].served, 0)
		}
	}
}

// share lets serve see only what no pool has served yet, and notes what it serves.
// It reports whether that may have made a rule allow more in another pool.
func (p *provisioner) share(serve func()) (eased bool) {
	p.dropServed()
	w, before := p.waiting, slices.Clone(p.waiting.Left)
	serve()
	for i, r := range w.Requests {
		if r.ID != "" {
			p.shared[r.ID].served += before[i] - w.Left[i]
			eased = eased || len(r.Tags) > 0 && w.Left[i] < before[i] && len(p.fleet.Peers) > 1
		}
	}
	return eased
}

// reportWaiting explains the work that no pool has nodes for.
func (p *provisioner) reportWaiting(held []draft.Request) {
	p.dropServed()
	for i, left := range p.waiting.Left {
		switch r := p.waiting.Requests[i]; {
		case left == 0:
		case r.ID == "" || p.shared[r.ID].reporter == p.fleet:
			p.reportLeftOver(r, left)
		default:
			allowed, _ := p.fleet.Allowed(r, p.suitable(r))
			p.unmet = p.unmet || len(allowed) > 0
		}
	}
	for _, r := range held {
		d := leftOver(r, r.Count)
		d.Kind, d.Reason, d.Detail, d.Cause = why.Unmet, why.Held, d.Detail+": "+r.Hold, r.Hold
		p.fleet.Say(d)
	}
}

// reportLeftOver says why some pieces of a request get no node.
func (p *provisioner) reportLeftOver(r draft.Request, left int) {
	d := leftOver(r, left)
	groups, rule := p.fleet.Allowed(r, p.suitable(r))
	if rule != nil && len(groups) == 0 {
		d.Kind, d.Reason, d.Cause = why.Unmet, why.Unsuitable, fmt.Sprintf("its rule to %v lets it run on no new node of any group", rule)
		if g, rule := p.fleet.WaitsOn(r, p.suitable(r)); g != nil {
			d.Reason, d.Cause = why.Suspect, fmt.Sprintf("its rule to %v makes it wait for %s, which has delivered nothing since it failed: %s", rule, g.Name, g.Saved.SuspectFor)
		}
		d.Detail += ": " + d.Cause
		p.fleet.Say(d)
		return
	}
	if rule != nil {
		d.Detail += fmt.Sprintf(", which has to %v", rule)
	}
	p.reportUnmet(d, groups)
}

// leftOver describes the pieces of a request that have no node.
func leftOver(r draft.Request, left int) why.Decision {
	d := why.Decision{Requests: left, Detail: fmt.Sprintf("%s of %v", cmp.Or(r.Name, "work"), r.Resources)}
	if r.ID != "" {
		d.Work = []string{r.ID}
	}
	return d
}

func (p *provisioner) suitable(r draft.Request) []*draft.Group {
	return draft.Those(p.fleet.Groups(), func(g *draft.Group) bool { return g.MayHold(r) })
}

// roomWanted is how many nodes the rest of the waiting work would get if the pool were not full.
func (p *provisioner) roomWanted() (nodes int) {
	if p.waiting.Done() || p.fleet.Room() != 0 || p.fleet.Assumed() > 0 {
		return 0
	}
	nodesOf := p.fleet.NodesFor(p.waiting)
	for _, g := range p.fleet.Groups() {
		if n := min(nodesOf(g), g.OwnRoom()); n > 0 && g.Barred == nil && g.Delay == nil && (nodes == 0 || n < nodes) {
			nodes = n
		}
	}
	return nodes
}

func (p *provisioner) keepHeadroom(headroom draft.Request) {
	w := draft.NewWork(why.Headroom, []draft.Request{headroom})
	p.fleet.PlaceFairly(w)
	// The room may well be there already, on nodes that are out of sight.
	if slices.ContainsFunc(p.fleet.Groups(), func(g *draft.Group) bool {
		return g.ReadErr != nil && g.Assumed+g.Count((*draft.Node).CountsForMax) > 0
	}) {
		return
	}
	// Work that a new domain stops would leave room for the headroom, whose node would go as idle and be bought again.
	groups := p.fleet.Harmless(p.waiting)
	switch p.fleet.Buy(w, groups); {
	case w.Done():
	case len(groups) < len(p.fleet.Groups()):
		d := leftOver(headroom, w.Left[0])
		d.Kind, d.Reason, d.Cause = why.Unmet, why.WaitingWork, "a node in a new domain would stop waiting work that has to spread"
		d.Detail += ": " + d.Cause
		p.fleet.Say(d)
	default:
		p.reportLeftOver(headroom, w.Left[0])
	}
}

// belowFloor is how many nodes to buy for the pool's minimum. One that goes ahead of its replacement
// counts until it is gone, as only then is there room in its own group.
func (p *provisioner) belowFloor() int {
	return p.fleet.Floor - p.fleet.Count(func(n *draft.Node) bool {
		return n.CountsForMin() || n.Group.Saved.ReadyBefore > 0 && rolls(n.LeavesFor())
	})
}

func (p *provisioner) meetMinimum() {
	fleet := p.fleet
	if fleet.Floor == 0 {
		return
	}
	short, assumed := p.belowFloor(), fleet.Assumed()
	if left := fleet.BuyEmpty(short-assumed, fleet.FloorFor, fleet.Groups()) + min(max(short, 0), assumed); left > 0 {
		p.reportUnmet(why.Decision{Count: left, Detail: fleet.FloorDetail()}, fleet.Groups())
	}
}

// forgetTries lets the next demand start from the most preferred group again, once nothing is lacking or on its way.
func (p *provisioner) forgetTries() {
	if !p.unmet && !p.fleet.AnyBooting() {
		for _, g := range p.fleet.Groups() {
			g.Saved.Tried = time.Time{}
		}
	}
}

// reportUnmet says why none of the groups that would do has nodes for some demand.
func (p *provisioner) reportUnmet(d why.Decision, groups []*draft.Group) {
	cause := obstacle(p.fleet, groups)
	d.Kind, d.Reason, d.Class, d.Until, d.Detail, d.Cause = why.Unmet, cause.Reason, cause.Class, cause.Until, d.Detail+": "+cause.Detail, cause.Detail
	p.unmet = p.unmet || cause.Reason != why.Unsuitable
	p.fleet.Say(d)
	for _, g := range groups {
		g.Want()
	}
}

func obstacle(fleet *draft.Pool, groups []*draft.Group) why.Decision {
	if len(groups) == 0 {
		return why.Decision{Reason: why.Unsuitable, Detail: "no group's nodes fit or suit it"}
	}
	if fleet.Room() <= 0 || fleet.Assumed() > 0 {
		return fleet.WhyFull(groups[0])
	}
	// A group that will be back says more than one that is full.
	cause := cmp.Or(groups[0].PassedOver(), &why.Decision{})
	for _, g := range groups {
		if b := g.Obstacle(); b != nil && (cause.Until.IsZero() || !b.Until.IsZero() && b.Until.Before(cause.Until)) {
			cause = b
		}
	}
	return *cause
}
