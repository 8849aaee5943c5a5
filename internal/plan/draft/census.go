package draft

import (
	"cmp"
	"slices"

	"github.com/nodescale/nodescale/internal/tally"
	"github.com/nodescale/nodescale/scaler/topology"
)

// A division is how the rules with one tag, over one thing, divide a pool's nodes into domains.
type division struct {
	topology.Survey
	surveyed, perNode bool
	ofGroup           []string
}

type ruleKey struct{ tag, over string }

func keyOf(r *topology.Rule) ruleKey { return ruleKey{r.Tag, cmp.Or(r.Over, topology.Location)} }

// divide returns the rule's division. The pool keeps it, so that other pools can count what this one plans.
func (p *Pool) divide(r *topology.Rule) *division {
	key := keyOf(r)
	if p.divisions == nil {
		p.divisions = map[ruleKey]*division{}
	}
	if p.divisions[key] == nil {
		p.divisions[key] = p.newDivision(key, r.Survey)
	}
	return p.divisions[key]
}

// newDivision goes by the groups' templates where the survey is nil or silent.
func (p *Pool) newDivision(key ruleKey, survey *topology.Survey) *division {
	d := &division{Survey: *cmp.Or(survey, &topology.Survey{}), surveyed: survey != nil, perNode: key.over == topology.Node, ofGroup: make([]string, len(p.groups))}
	for i, g := range p.groups {
		switch surveyed, ok := d.Groups[g.Name]; {
		case ok:
			d.ofGroup[i] = surveyed
		case d.perNode:
			d.ofGroup[i] = topology.Node
		case key.over == topology.Location:
			d.ofGroup[i] = g.Template.Location
		default:
			d.ofGroup[i] = g.Template.Labels[key.over]
		}
	}
	return d
}

// nameOf returns the name of the node's domain; empty if it is in none.
func (d *division) nameOf(n *Node) string {
	if len(d.Nodes) > 0 {
		if name, ok := d.Nodes[n.ID]; ok {
			return name
		}
	}
	return d.ofGroup[n.Group.index]
}

// A census counts the pieces with one tag, domain by domain, as the draft stands. It is taken afresh
// for each piece of planning, so there is nothing to undo.
type census struct {
	tally.Tally
	*division
	tag     string
	spreads bool // some rule needs to know the domains that have no pieces
	named   map[string]*domain
	ofGroup []*domain // the same, to spare most nodes the look-up
	ofNode  map[*Node]*domain
	failed  *Group // one that has unlikely pieces; nil if none has
}

type domain struct {
	pieces int
	// hoped of them are on planned nodes of groups that have accepted no order yet, and may be sold out.
	hoped int
	// unlikely of them are on coming nodes of groups that have failed slowly, and delivered nothing since.
	unlikely int
}

// takeCensus counts the running and the planned work for each rule, in this pool and in its peers.
func (p *Pool) takeCensus(rules []*topology.Rule) (all map[ruleKey]*census, byTag map[string][]*census) {
	all, byTag = map[ruleKey]*census{}, map[string][]*census{}
	for _, r := range rules {
		if all[keyOf(r)] == nil {
			c := &census{division: p.divide(r), tag: r.Tag, named: map[string]*domain{}, ofGroup: make([]*domain, len(p.groups)), ofNode: map[*Node]*domain{}}
			all[keyOf(r)], byTag[r.Tag] = c, append(byTag[r.Tag], c)
		}
		if r.Kind == topology.Spread {
			all[keyOf(r)].spreads = true
		}
	}
	claimed := p.claimsByTag(byTag)
	for key, c := range all {
		for name, pieces := range c.Elsewhere {
			c.named[name] = &domain{pieces: max(pieces, 0)}
		}
		c.count(p.runningWith(c.tag))
		c.count(claimed[c.tag])
		if !c.surveyed {
			c.count(p.outOfSightWith(c.tag))
		}
		for _, peer := range p.Peers {
			if peer != p {
				c.countPeer(peer, key)
			}
		}
		c.sum(p)
	}
	return all, byTag
}

// A holding is some pieces on a node.
type holding struct {
	node   *Node
	pieces int
}

func (p *Pool) runningWith(tag string) []holding {
	if p.running == nil {
		p.running = map[string][]holding{}
		for _, n := range p.nodes {
			for i := range n.Status.Running {
				r := &n.Status.Running[i]
				for _, tag := range r.Tags {
					p.running[tag] = append(p.running[tag], holding{n, r.Count})
				}
			}
		}
	}
	return p.running[tag]
}

// outOfSightWith is the work with the tag that the workload reports on nodes that are out of sight.
func (p *Pool) outOfSightWith(tag string) (found []holding) {
	for _, n := range Those(p.unusual, (*Node).outOfSight) {
		for _, r := range p.Reported[n.ID] {
			if slices.Contains(r.Tags, tag) {
				found = append(found, holding{n, r.Count})
			}
		}
	}
	return found
}

// outOfSight reports whether the node is known only from an earlier listing, as its group cannot be listed now.
func (n *Node) outOfSight() bool { return n.ID != "" && n.Instance == nil }

// reports says whether the workload has a node that is out of sight.
func (p *Pool) reports(n *Node) bool {
	_, has := p.Reported[n.ID]
	return has
}

func (p *Pool) claimsByTag(wanted map[string][]*census) map[string][]holding {
	found := map[string][]holding{}
	for _, n := range p.nodes {
		for _, c := range n.claims {
			for _, tag := range c.request.Tags {
				if wanted[tag] != nil {
					found[tag] = append(found[tag], holding{n, c.count})
				}
			}
		}
	}
	return found
}

func (c *census) count(holdings []holding) {
	for _, h := range holdings {
		if h.node.moved {
			continue
		}
		if d, _ := c.domainOf(h.node); d != nil {
			c.countIn(d, h)
		}
	}
}

func (c *census) countIn(d *domain, h holding) {
	if d.pieces += h.pieces; h.node.isHope() {
		d.hoped += h.pieces
	}
	if h.node.isUnlikely() && h.pieces > 0 {
		d.unlikely, c.failed = d.unlikely+h.pieces, h.node.Group
	}
}

// countPeer adds what another pool plans. What runs there is in the survey. With no survey the
// pools may have nothing to do with each other, so only the work that they can share counts.
func (c *census) countPeer(peer *Pool, key ruleKey) {
	theirs := peer.divisions[key]
	if theirs == nil { // it has no such rule, but may plan work with the tag
		theirs = peer.newDivision(key, nil)
	}
	for _, n := range peer.nodes {
		if len(n.claims) == 0 && !n.IsBooting() {
			continue
		}
		name := theirs.nameOf(n)
		if name == "" || n.moved || !n.makesDomain() {
			continue
		}
		h := holding{node: n}
		for _, claim := range n.claims {
			if slices.Contains(claim.request.Tags, c.tag) && (c.surveyed || claim.request.ID != "") {
				h.pieces += claim.count
			}
		}
		switch {
		case h.pieces == 0 && (!c.surveyed || !theirs.surveyed || !n.IsBooting()): // it would pass for an empty domain, whatever runs on it
		case c.perNode:
			c.ofNode[n] = &domain{pieces: h.pieces}
		default:
			d, _ := c.domainNamed(name)
			c.countIn(d, h)
		}
	}
}

// sum adds the domains that have a node and no pieces, and then tallies them all.
func (c *census) sum(p *Pool) {
	implied := 0
	for i := 0; c.spreads && i < len(p.nodes); i++ {
		switch n := p.nodes[i]; {
		case n.outOfSight() && !n.IsBooting() && (c.surveyed || !p.reports(n)): // it may have ended, and only the workload can tell
		case !c.implies(n) && n.makesDomain():
			c.domainOf(n)
		case c.implies(n) && c.nameOf(n) != "":
			implied++
		}
	}
	for _, d := range c.named {
		c.Open(1, d.pieces)
	}
	for n, d := range c.ofNode {
		if c.Open(1, d.pieces); c.implies(n) && n.Group.pool == p {
			implied--
		}
	}
	c.Open(implied, 0)
}

// implies reports whether the node is tallied as a domain without being written down, which would be slow for thousands.
func (c *census) implies(n *Node) bool {
	return c.spreads && c.perNode && n.Life == Ready && n.makesDomain()
}

// domainOf returns the node's domain, and makes it if need be. It returns nil if the node is in none.
func (c *census) domainOf(n *Node) (d *domain, isNew bool) {
	name := c.nameOf(n)
	switch i := n.Group.index; {
	case name == "":
		return nil, false
	case c.perNode:
		if c.ofNode[n] == nil {
			c.ofNode[n], isNew = &domain{}, !c.implies(n)
		}
		return c.ofNode[n], isNew
	case name != c.division.ofGroup[i]:
		return c.domainNamed(name)
	case c.ofGroup[i] == nil:
		c.ofGroup[i], isNew = c.domainNamed(name)
	}
	return c.ofGroup[n.Group.index], isNew
}

func (c *census) domainNamed(name string) (d *domain, isNew bool) {
	if isNew = c.named[name] == nil; isNew {
		c.named[name] = &domain{}
	}
	return c.named[name], isNew
}

// has is how many pieces the node's domain has, or [tally.NoDomain]. The node need not be in the draft yet.
func (c *census) has(n *Node) int {
	var d *domain
	switch name, i := c.nameOf(n), n.Group.index; {
	case name == "":
		return tally.NoDomain
	case c.perNode:
		d = c.ofNode[n]
	case c.ofGroup[i] != nil && name == c.division.ofGroup[i]:
		d = c.ofGroup[i]
	default:
		d = c.named[name]
	}
	if d == nil {
		return 0
	}
	return d.pieces
}

// join makes a domain for a node that has been taken into use, if it has none yet.
func (c *census) join(n *Node) *domain {
	d, isNew := c.domainOf(n)
	if isNew {
		c.Open(1, 0)
	}
	return d
}

// add counts one more piece on the node.
func (c *census) add(n *Node) {
	if d := c.join(n); d != nil {
		c.Add(d.pieces)
		c.countIn(d, holding{n, 1})
	}
}

// makesDomain reports whether a spread has to reckon with the node, though it has no pieces.
// One that is bound to go, or may never come, would hold up the other domains for nothing. One that has failed to go may stay for long.
func (n *Node) makesDomain() bool {
	switch n.Life {
	case Ready:
		if !n.Record.RetryAt.IsZero() || !n.Record.RemovingAt.IsZero() {
			return true
		}
	case Late, Failed, Deleting:
		return false
	case Booting, Doubtful:
		if n.InDoubt || n.Life == Doubtful && n.Instance == nil {
			return len(n.claims) > 0
		}
	default:
	}
	return n.leave == "" || n.lingers
}
