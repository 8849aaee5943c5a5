package draft

import (
	"cmp"
	"slices"

	"github.com/nodescale/nodescale/internal/pack"
	"github.com/nodescale/nodescale/scaler/topology"
)

// Work that has tags or rules is tied: where one piece goes decides where the next may. It cannot be
// packed in bulk, so it is seated piece by piece, before the rest, which fills the gaps.
//
// Each piece goes to a node that is in use if it can, and only otherwise takes up another: an empty
// one, one that is coming, or a new one.

func (r *Request) tied() bool { return len(r.Tags)+len(r.Rules) > 0 }

// A seating is one go at the tied shapes of some work.
type seating struct {
	*Pool
	work     *Work
	parties  []*party // the most constrained first
	censuses map[ruleKey]*census
	inUse    []*seat
	unused   []row // in the order in which they are taken up
	// more finds a node for a piece that none of those will take. It may be nil, or return nil.
	more func(*party) *seat
}

// A party is a tied shape.
type party struct {
	*Request
	shape     int
	suited    []bool // by group
	reach     int    // how many groups suit it
	bonds     []bond
	countedIn []*census
	wary      bool // some node may be unlikely to come
}

// A bond is a rule with its census.
type bond struct {
	*census
	rule   *topology.Rule
	tagged bool // the party counts in it
}

// A seat is a node, with what the seating knows of it.
type seat struct {
	*Node
	free []int64 // nil until it is needed
	last *party  // whose claim is the node's last, if this seating made that
}

// A row is some nodes that are alike to all of the work, so that only the first need be asked.
type row []seat

// tiedLeft reports whether any tied work has no node yet.
func (w *Work) tiedLeft() bool {
	return slices.ContainsFunc(w.tied, func(i int) bool { return w.Left[i] > 0 })
}

// newSeating offers the nodes in the given order, which begins with those that are in use.
func (p *Pool) newSeating(w *Work, nodes []*Node) *seating {
	s := &seating{Pool: p, work: w}
	var rules []*topology.Rule
	for _, i := range w.tied {
		for j := range w.Requests[i].Rules {
			rules = append(rules, &w.Requests[i].Rules[j])
		}
	}
	var byTag map[string][]*census
	s.censuses, byTag = p.takeCensus(rules)
	wary := slices.ContainsFunc(p.Peers, func(peer *Pool) bool { return slices.ContainsFunc(peer.groups, (*Group).failedSlowly) })
	for _, i := range w.tied {
		if w.Left[i] > 0 {
			s.parties = append(s.parties, s.newParty(i, byTag, wary))
		}
	}
	slices.SortStableFunc(s.parties, func(a, b *party) int { return cmp.Compare(a.reach, b.reach) })
	seats, inUse := seatsOn(nodes), 0
	for ; inUse < len(nodes) && isOpen(nodes[inUse]) && !nodes[inUse].empty(); inUse++ {
		s.inUse = append(s.inUse, &seats[inUse])
	}
	s.unused = s.inRows(seats[inUse:])
	return s
}

func seatsOn(nodes []*Node) []seat {
	seats := make([]seat, len(nodes))
	for i, n := range nodes {
		seats[i].Node = n
	}
	return seats
}

func (s *seating) inRows(seats []seat) (rows []row) {
	surveyed := func(n *Node) bool {
		for _, c := range s.censuses {
			if _, ok := c.Nodes[n.ID]; ok {
				return true
			}
		}
		return false
	}
	var last *Group // of the node before, if that was like a new one
	for i, n := range seats {
		likeNew := n.empty() && s.work.typical(n.Node) && (n.ID == "" || !surveyed(n.Node))
		if likeNew && n.Group == last {
			rows[len(rows)-1] = seats[i-len(rows[len(rows)-1]) : i+1]
			continue
		}
		if rows, last = append(rows, seats[i:i+1]), nil; likeNew {
			last = n.Group
		}
	}
	return rows
}

func (s *seating) newParty(shape int, byTag map[string][]*census, wary bool) *party {
	x := &party{Request: &s.work.Requests[shape], shape: shape, suited: make([]bool, len(s.groups)), wary: wary}
	for i, g := range s.groups {
		if x.suited[i] = x.suits(g); x.suited[i] {
			x.reach++
		}
	}
	for i := range x.Rules {
		r := &x.Rules[i]
		x.bonds = append(x.bonds, bond{s.censuses[keyOf(r)], r, slices.Contains(x.Tags, r.Tag)})
	}
	for _, tag := range x.Tags {
		x.countedIn = append(x.countedIn, byTag[tag]...)
	}
	return x
}

// seatAll goes round until nothing moves, as one party may be waiting for another.
func (s *seating) seatAll() {
	var open []*seat
	for moved := true; moved; {
		moved = false
		for _, x := range s.parties {
			if before := s.work.Left[x.shape]; before > 0 {
				open = s.seatParty(x, append(open[:0], s.inUse...))
				moved = moved || s.work.Left[x.shape] < before
			}
		}
	}
}

// seatParty seats as much of one party as it can. It uses open up, and returns it for its memory.
func (s *seating) seatParty(x *party, open []*seat) []*seat {
	for left := &s.work.Left[x.shape]; *left > 0; {
		eased := x.eased()
		open = slices.DeleteFunc(open, func(n *seat) bool { return !s.put(x, n) })
		for *left > 0 && x.eased() == eased {
			n := s.takeUp(x, &s.unused)
			if n == nil && s.more != nil {
				n = s.more(x)
			}
			if n == nil {
				return open
			}
			if n.IsPlanned() && n.neededFor == "" {
				n.contingent = x.refusalWithout(hoped, n.Node) != nil
			}
			for _, c := range s.censuses {
				c.join(n.Node)
			}
			if s.inUse = append(s.inUse, n); s.put(x, n) {
				open = append(open, n)
			}
		}
	}
	return open
}

// eased changes whenever a node that has refused the party may take it after all.
func (x *party) eased() (times int) {
	for _, b := range x.bonds {
		if b.rule.Kind == topology.Spread {
			times += b.Eased()
		}
	}
	return times
}

// takeUp takes the first node that would seat a piece out of the list.
func (s *seating) takeUp(x *party, from *[]row) *seat {
	rows := *from
	i := slices.IndexFunc(rows, func(r row) bool { return x.mayUse(r[0].Node) && x.refusal(r[0].Node) == nil && s.fits(x, &r[0]) })
	if i < 0 {
		return nil
	}
	n := &rows[i][0]
	if rows[i] = rows[i][1:]; len(rows[i]) == 0 {
		*from = slices.Delete(rows, i, i+1)
	}
	return n
}

// put seats as many pieces on the node as it takes now, and reports whether it may take more later.
func (s *seating) put(x *party, n *seat) (mayTakeMore bool) {
	if s.work.Left[x.shape] == 0 || !x.mayUse(n.Node) {
		return false
	}
	for s.work.Left[x.shape] > 0 {
		if n.free != nil && !s.fits(x, n) {
			return false
		}
		if rule := x.refusal(n.Node); rule != nil {
			return rule.Kind == topology.Spread
		}
		if !s.fits(x, n) { // it is measured only now, which is slow
			return false
		}
		if n.last == nil {
			n.claims = slices.Clip(n.claims) // other nodes and snapshots may share them
		}
		if n.last != x {
			n.claims, n.last = append(n.claims, claim{request: x.Request}), x
		}
		n.claims[len(n.claims)-1].count++
		n.neededFor = cmp.Or(n.neededFor, s.work.reason)
		pack.Take(s.work.sizes[x.shape], n.free, 1)
		s.work.Left[x.shape]--
		for _, c := range x.countedIn {
			c.add(n.Node)
		}
	}
	return false
}

func (s *seating) fits(x *party, n *seat) bool {
	if n.free == nil {
		n.free = make([]int64, len(s.work.names))
		for d, name := range s.work.names {
			n.free[d] = n.gap(name, n.Room()[name])
		}
	}
	return pack.Fits(s.work.sizes[x.shape], n.free)
}

func (x *party) mayUse(n *Node) bool {
	return x.suited[n.Group.index] && (len(x.AvoidNodes) == 0 || !x.AvoidNodes[n.ID])
}

// refusal returns a rule that keeps the next piece off the node; nil if none does.
func (x *party) refusal(n *Node) *topology.Rule {
	for _, b := range x.bonds {
		if !b.Allows(b.rule, b.has(n), b.tagged) {
			return b.rule
		}
	}
	if x.wary && n.IsPlanned() {
		return x.refusalWithout(unlikely, n)
	}
	return nil
}

func (p *Pool) partyOf(r Request) *party {
	return p.newSeating(&Work{Requests: []Request{r}, Left: []int{1}, tied: []int{0}}, nil).parties[0]
}

// Allowed returns those of the groups on whose new nodes the request's rules would let its next piece
// run, and a rule that excludes one of the others.
func (p *Pool) Allowed(r Request, groups []*Group) (allowed []*Group, by *topology.Rule) {
	if len(r.Rules) == 0 {
		return groups, nil
	}
	x := p.partyOf(r)
	return Those(groups, func(g *Group) bool {
		rule := x.refusal(new(g.newNode()))
		by = cmp.Or(by, rule)
		return rule == nil
	}), by
}
