package faults

import (
	"fmt"
	"slices"
)

const evictionsByChoice = "evictions by choice of pods with rules"

// noteWayOut is for a node that is about to be closed. The scaler sees a move through, whatever changes after that.
func (s scope) noteWayOut(m *machine) {
	if m != nil && s.apps != nil {
		m.hadWayOut = m.hadWayOut || s.wayOut(m)
	}
}

// judgeChoice requires that pods which could have stayed are evicted only if they have somewhere to go.
func (c drainerClient) judgeChoice(m *machine) {
	if !slices.ContainsFunc(c.pool.on(m), (*job).hasRules) || c.mustGo(m) {
		return
	}
	if c.tally[evictionsByChoice]++; !m.hadWayOut && !c.wayOut(m) {
		c.breach("evicted pods have somewhere to go", "%s is drained by choice, and no other nodes could take its pods", m.ID)
	}
}

// mustGo reports whether the scaler may have a reason to drain the node that is not its own choice.
func (s scope) mustGo(m *machine) bool {
	overPool, overGroup := groupClient{scope: s, group: m.group}.above()
	limit, _ := s.policy.capped(m.group)
	return overPool || overGroup || limit > 0 || !m.InterruptAt.IsZero() || s.due(m) || !s.works(m) || m.removalSent
}

// wayOut reports whether the node's pods could all start on other nodes, going by the pool's latest look.
func (s scope) wayOut(m *machine) bool {
	told := s.visits[m.group.pool].answer
	return told.lie != "" || told.at.IsZero() || s.newMove(m, false).possible() || s.newMove(m, true).possible()
}

// rulesLetMove reports whether rules leave the node's pods room on new nodes of the group.
func (s scope) rulesLetMove(m *machine, g *group) bool {
	if s.apps == nil {
		return true
	}
	v := s.newMove(m, false)
	v.open, v.optional = nil, nil
	for i := range v.needed {
		v.open = append(v.open, site{g, fmt.Sprint("new ", i)})
	}
	return v.possible()
}

// A move is a search for places for a node's pods, in any order that a scheduler might take them.
type move struct {
	cluster
	room   func(*group) size
	open   []site
	needed []int // the node's pods
	// optional pods wait or are being moved too. They may go first, and so make a rule allow more.
	optional []int
	tried    map[string]bool
}

// newMove starts from the pool's latest look. With othersGo, the nodes that are closed or bound to go count as gone.
func (s scope) newMove(m *machine, othersGo bool) *move {
	pool := m.group.pool
	told, v := s.visits[pool].answer, &move{room: s.pools[pool].room, tried: map[string]bool{}}
	unseen, goes := map[string]bool{}, map[string]bool{}
	for _, at := range told.cluster.sites {
		other, status := s.machines[at.id], told.Nodes[at.id]
		own := at.group.pool == pool && at.group.name != s.policy.pools[pool].dropped
		switch {
		case other == m:
		case own && !s.canCount(other):
			unseen[at.id] = true
		case own && !s.shown(other):
			v.sites = append(v.sites, at)
		case own && othersGo && (status.Closed || s.mustGo(other)):
			goes[at.id] = true
		case own && !status.Cordoned, at.group.pool != pool:
			v.open = append(v.open, at)
			fallthrough
		default:
			v.sites = append(v.sites, at)
		}
	}
	for _, p := range told.cluster.pods {
		switch {
		case unseen[p.id]:
			continue
		case p.id == m.ID:
			v.needed, p.site = append(v.needed, len(v.pods)), site{}
		case p.group == nil || goes[p.id]:
			v.optional, p.site = append(v.optional, len(v.pods)), site{}
		}
		v.pods = append(v.pods, p)
	}
	return v
}

func (v *move) possible() bool {
	if !slices.ContainsFunc(v.needed, func(i int) bool { return v.pods[i].group == nil }) {
		return true
	}
	key := v.key()
	if v.tried[key] {
		return false
	}
	v.tried[key] = true
	for _, i := range slices.Concat(v.needed, v.optional) {
		p := &v.pods[i]
		for _, at := range v.open {
			if p.group != nil || p.pool != at.group.pool || p.times(v.free(at)) <= 0 || !v.lets(p.job, at) {
				continue
			}
			if p.site = at; v.possible() {
				return true
			}
			p.site = site{}
		}
	}
	return false
}

func (v *move) free(at site) size {
	free := v.room(at.group)
	for _, p := range v.pods {
		if p.site == at {
			free = free.less(p.size)
		}
	}
	return free
}

// key is the same for all ways to put pods that are alike in the same places.
func (v *move) key() string {
	var placed []string
	for _, i := range slices.Concat(v.needed, v.optional) {
		p := v.pods[i]
		placed = append(placed, fmt.Sprintf("%s %v %p %t", p.id, p.size, p.app, slices.Contains(v.needed, i)))
	}
	slices.Sort(placed)
	return fmt.Sprint(placed)
}

// canCount reports whether the process can tell in which domains the node's pods are. Unless
// a survey says so, it needs the group's template, and the node in the last listing that worked.
func (p *process) canCount(m *machine) bool {
	recalled := p.visits[m.group.pool].listings[m.Group] == nil && overlap(&p.knows, &m.listedTo)
	_, listed := p.listed(m)
	return p.pools[m.group.pool].surveys() && !listed || slices.Contains(p.templates, m.group) && (p.shown(m) || recalled)
}
