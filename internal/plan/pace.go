package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nodescale/nodescale/internal/plan/draft"
	"github.com/nodescale/nodescale/internal/plan/why"
	"github.com/nodescale/nodescale/internal/state"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/ratelimit"
)

// Limits turn what all pools would like into the actions that the batch limits allow.
type limits struct {
	policy  *Policy
	state   *state.State
	now     time.Time
	pools   []*pool
	booting map[string]int // by limit
	used    map[string]int // by limit, in this plan
	// reserved has the limits that are left for the next plan, in which a drained node that is in the way asks for its turn.
	reserved map[string]bool
	actions  []Action
	shared   map[actionKey]int // indexes into actions
}

// A claimant is a group, with what it wants of the limits.
type claimant struct {
	*draft.Group
	pool     *pool
	config   *Group
	removals []move
	// inTheWay says that demand waits for the room that its removals would free.
	inTheWay bool
}

type actionKey struct {
	group  *draft.Group
	kind   why.Kind
	reason why.Reason
	detail string
}

func newLimits(policy *Policy, s *state.State, pools []*pool, now time.Time) *limits {
	l := &limits{policy: policy, state: s, now: now, pools: pools, booting: map[string]int{}, used: map[string]int{}, reserved: map[string]bool{}, shared: map[actionKey]int{}}
	for _, p := range pools {
		for i, g := range p.fleet.Groups() {
			if limit := p.Groups[i].Pacing; policy.Pacing[limit].MaxBooting > 0 {
				l.booting[limit] += g.Count((*draft.Node).IsBooting)
			}
		}
	}
	return l
}

// creates is what the named limit allows, before any action of this plan.
func (l *limits) creates(limit string) ratelimit.Allowance {
	return l.policy.Pacing[limit].Allow(l.state.Batches[limit], l.booting[limit], l.now)
}

// calls is creates without the cap on booting nodes.
func (l *limits) calls(limit string) ratelimit.Allowance {
	batch := l.policy.Pacing[limit]
	batch.MaxBooting = 0
	return batch.Allow(l.state.Batches[limit], 0, l.now)
}

func (l *limits) markOverflow(fleet *draft.Pool, p *Pool) {
	for i, g := range fleet.Groups() {
		g.Overflows = p.Overflow && l.creates(p.Groups[i].Pacing).Now == 0
	}
}

// bootingCaps returns, for each cap on booting nodes, the pool's groups that share it and how many more it allows.
func (l *limits) bootingCaps(fleet *draft.Pool, p *Pool) (caps []bootingCap) {
	index := map[string]int{}
	for i, g := range fleet.Groups() {
		name := p.Groups[i].Pacing
		if most := l.policy.Pacing[name].MaxBooting; most > 0 && p.Hedge {
			if _, ok := index[name]; !ok {
				index[name], caps = len(caps), append(caps, bootingCap{room: most - l.booting[name]})
			}
			caps[index[name]].groups = append(caps[index[name]].groups, g)
		}
	}
	return caps
}

// pace returns the plan's actions. Repeats have the first claim on a limit, then new orders, then probes, then removals.
// Removals that are in the way of demand take turns with new orders, or orders that keep failing would keep them out for ever.
// All removals are sent first, while what was observed is fresh, and so that they free their quota.
func (l *limits) pace(nonce uint64) []Action {
	groups := l.claimants()
	var orders []Action
	held := map[string]bool{} // limits that a repeat is waiting for
	for _, g := range groups {
		if o := g.pool.repeats[g.Index()]; o != nil {
			a, ok := l.repeat(g, *o)
			if held[a.Limit] = held[a.Limit] || !ok; ok {
				orders = append(orders, a)
			}
		}
	}
	ordersOf := func(g claimant, probes bool) (string, int) {
		if g.Waiting != nil || held[g.config.Pacing] || onlyProbes(g.Planned()) != probes {
			return "", 0
		}
		return g.config.Pacing, len(g.ToOrder())
	}
	turns := l.share(groups, l.creates, func(g claimant) (string, int) {
		if g.inTheWay && !held[g.config.RemovalPacing] {
			return g.config.RemovalPacing, len(g.removals)
		}
		return ordersOf(g, false)
	})
	probes := l.share(groups, l.creates, func(g claimant) (string, int) { return ordersOf(g, true) })
	for i, g := range groups {
		creates := turns[i] + probes[i]
		if g.inTheWay {
			groups[i].removals, creates = l.remove(g, turns[i]), 0
		} else if creates > 0 {
			orders = append(orders, g.order(creates, orderID(nonce, len(orders))))
		}
		l.reportHeld(g, g.ToOrder()[creates:])
	}
	removals := l.share(groups, l.calls, func(g claimant) (string, int) { return g.config.RemovalPacing, len(g.removals) })
	for i, g := range groups {
		for _, m := range l.remove(g, removals[i]) {
			g.pool.fleet.Keep(m.Node, l.paced(g.config.RemovalPacing))
		}
	}
	actions := slices.DeleteFunc(append(l.actions, orders...), func(a Action) bool { return a.sitsOut })
	for i := range actions {
		// A call begins within one timeout, and ends within another.
		actions[i].Serial, actions[i].Planned, actions[i].EndsBy = i, l.now, l.now.Add(2*l.policy.CallTimeout)
	}
	return actions
}

// claimants lists the groups of all pools, and takes on the moves that no limit applies to.
func (l *limits) claimants() (groups []claimant) {
	for _, p := range l.pools {
		first := len(groups)
		groups = slices.Grow(groups, len(p.Groups))
		for i, g := range p.fleet.Groups() {
			groups = append(groups, claimant{Group: g, pool: p, config: &p.Groups[i], inTheWay: p.Groups[i].RemovalPacing != "" && p.lacksRoomIn(g)})
		}
		for _, m := range p.moves {
			g := &groups[first+m.Group.Index()]
			if m.removes() {
				g.removals = append(g.removals, m)
				continue
			}
			l.act(*g, m)
			if g.inTheWay && m.kind == why.Drain && !m.Busy() && p.view.Part == Current {
				l.reserved[g.config.RemovalPacing] = true
			}
		}
	}
	return groups
}

// lacksRoomIn reports whether the group is to order nothing, and its nodes take up room that demand needs.
func (p *pool) lacksRoomIn(g *draft.Group) bool {
	passed := g.PassedOver()
	groupIsFull := passed != nil && passed.Reason == why.GroupMaximum && g.Max > 0
	return len(g.Planned()) == 0 && (groupIsFull || p.lack.unmet && p.fleet.Room() <= 0)
}

// remove plans the first n of the group's removals, and returns the rest.
func (l *limits) remove(g claimant, n int) (rest []move) {
	for _, m := range g.removals[:n] {
		l.act(g, m)
	}
	return g.removals[n:]
}

// share divides each limit's allowance among the groups that want some, one node at a
// time, starting with the group that has waited longest.
func (l *limits) share(groups []claimant, allowance func(string) ratelimit.Allowance, want func(claimant) (limit string, n int)) []int {
	granted, queues := make([]int, len(groups)), map[string][]int{}
	var names []string
	for i, g := range groups {
		switch limit, n := want(g); {
		case limit == "" || n == 0:
			granted[i] = n
		case l.reserved[limit]:
		case queues[limit] == nil:
			names, queues[limit] = append(names, limit), []int{i}
		default:
			queues[limit] = append(queues[limit], i)
		}
	}
	for _, limit := range names {
		queue := queues[limit]
		slices.SortStableFunc(queue, func(a, b int) int { return cmp.Compare(groups[a].Saved.Turn, groups[b].Saved.Turn) })
		for allowed := allowance(limit).Now; l.used[limit] < allowed && len(queue) > 0; queue = queue[1:] {
			i := queue[0]
			granted[i]++
			l.used[limit]++
			l.state.Serial++
			groups[i].Saved.Turn = l.state.Serial
			if _, n := want(groups[i]); granted[i] < n {
				queue = append(queue, i)
			}
		}
	}
	return granted
}

func (g claimant) action(d why.Decision, limit string) Action {
	d.Pool, d.Group = g.pool.Name, g.Name
	return Action{Decision: d, Template: g.Template, Limit: limit, sitsOut: g.pool.view.Part != Current}
}

// act plans a move. Nodes of a group that make the same move for the same reason share an action.
func (l *limits) act(g claimant, m move) {
	reason, detail := m.explain(g.pool.fleet)
	key, limit := actionKey{g.Group, m.kind, reason, detail}, ""
	if m.removes() {
		limit = g.config.RemovalPacing
	}
	if _, ok := l.shared[key]; !ok {
		l.shared[key], l.actions = len(l.actions), append(l.actions, g.action(why.Decision{Kind: m.kind, Reason: reason, Detail: detail}, limit))
	}
	a := &l.actions[l.shared[key]]
	a.Instances, a.Nodes, a.Count, a.Exposed = append(a.Instances, m.ID), append(a.Nodes, m.Instance), a.Count+1, a.Exposed || m.exposed(g.pool.Pool)
}

// repeat is all or nothing, as an order's count is fixed. Its members already count as booting.
func (l *limits) repeat(g claimant, o state.Order) (a Action, allowed bool) {
	owed := g.Count(func(n *draft.Node) bool { return n.ID == "" && n.Record.Order == o.ID })
	a = g.action(why.Decision{Kind: why.Grow, Reason: why.Repeat, Count: owed, Order: o.ID}, g.config.Pacing)
	a.Request, a.Before = provider.Order{ID: o.ID, Count: o.Count, UnsureSince: o.UnsureSince}, o
	if calls := l.calls(a.Limit); l.used[a.Limit]+owed > calls.Now {
		g.pool.fleet.WakeAt(calls.Next)
		return a, false
	}
	l.used[a.Limit] += owed
	return a, true
}

func orderID(nonce uint64, index int) string {
	const base, digits = 36, 10
	padded := strings.Repeat("0", digits) + strconv.FormatUint(nonce, base)
	return padded[len(padded)-digits:] + strconv.FormatInt(int64(index), base)
}

func (g claimant) order(n int, id string) Action {
	nodes, fleet := g.ToOrder()[:n], g.pool.fleet
	a := g.action(why.Decision{Kind: why.Grow, Reason: nodes[0].NeededFor(), Count: n, Order: id, Work: workOn(nodes)}, g.config.Pacing)
	if last := nodes[n-1].NeededFor(); last != a.Reason {
		a.Detail = "and for " + string(last)
	} else if a.Reason == fleet.FloorFor {
		a.Detail = fleet.FloorDetail()
	}
	a.Request, a.firstNode = provider.Order{ID: id, Count: n}, make(map[string]int, len(a.Work))
	for i, node := range slices.Backward(nodes) {
		for r := range node.Placed {
			a.firstNode[r.ID] = i
		}
	}
	return a
}

// reportHeld explains the planned nodes that get no order yet.
func (l *limits) reportHeld(g claimant, nodes []*draft.Node) {
	isOpen := func(o state.Order) bool { return o.Stage() == state.Open }
	if len(g.Planned()) == 0 && !awaitsItsTurn(g.pool.fleet, g.Group) && !slices.ContainsFunc(g.Saved.Orders, isOpen) && !g.Saved.WaitsUntil().After(l.now) {
		g.Saved.Wait, g.Saved.WaitSince = nil, time.Time{} // nothing is waiting any more
	}
	if len(nodes) > 0 && !onlyProbes(nodes) {
		d := *cmp.Or(g.Waiting, new(l.paced(g.config.Pacing)))
		d.Kind, d.Group, d.Count, d.Work = why.Unmet, g.Name, len(nodes), workOn(nodes)
		g.pool.fleet.Say(d)
	}
}

func (l *limits) paced(limit string) why.Decision {
	return why.Decision{Reason: why.Paced, Until: l.calls(limit).Next, Detail: fmt.Sprintf("the limit %q is reached", limit)}
}

// workOn returns the IDs of the requests that are placed on the nodes.
func workOn(nodes []*draft.Node) (ids []string) {
	for _, n := range nodes {
		for r := range n.Placed {
			if r.ID != "" {
				ids = append(ids, r.ID)
			}
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}
