package draft

import (
	"math"

	"github.com/nodescale/nodescale/internal/plan/why"
)

// slack keeps rounding from costing a node: three at 0.1 an hour fit under a cap of 0.3.
const slack = 1e-9

// A Cap limits the sum of something, such as cores or cost, over the nodes of several pools. It counts
// what a maximum counts, so ordered and planned nodes too. Set its exported fields, and then [Cap.Join] the pools.
type Cap struct {
	Limit float64
	// Full says in words that it is reached.
	Full string
	// Weigh returns what one node of the group adds to the sum, or else why that is not known.
	Weigh func(*Group) (amount float64, unknown *why.Decision)

	members []*member
	granted float64 // the sum of what is reserved for them
	// blocked is set if some nodes cannot be weighed. They might fill it.
	blocked *why.Decision
}

// A member is one pool's part in a cap.
type member struct {
	*Cap
	pool     *Pool
	weights  []float64 // by group
	reserved float64   // how much of the limit other pools must leave to it
}

// Join puts a pool, with all its groups, under the cap.
func (c *Cap) Join(p *Pool) {
	m := &member{Cap: c, pool: p, weights: make([]float64, len(p.groups))}
	for i, g := range p.groups {
		var unknown *why.Decision
		if m.weights[i], unknown = c.Weigh(g); unknown != nil && g.size > 0 {
			c.blocked = unknown
		}
	}
	c.members, p.caps = append(c.members, m), append(p.caps, m)
}

// Used is the sum over the nodes that exist or have been ordered, as far as they can be weighed.
func (c *Cap) Used() (sum float64) {
	for _, m := range c.members {
		for i, g := range m.pool.groups {
			sum += m.weights[i] * float64(g.size-len(g.planned)-g.Assumed)
		}
	}
	return sum
}

func (m *member) used() (sum float64) {
	for i, g := range m.pool.groups {
		sum += m.weights[i] * float64(g.size)
	}
	return sum
}

// left is how much more the pool may take: what is reserved for it, or else what is reserved for no other.
func (m *member) left() float64 {
	if m.pool.wishing {
		return m.Limit - m.used()
	}
	free, unreserved := m.Limit, m.Limit
	for _, other := range m.members {
		used := other.used()
		if free -= used; other != m {
			used = max(used, other.reserved)
		}
		unreserved -= used
	}
	return max(min(m.reserved-m.used(), free), unreserved)
}

// capRoom is how many more nodes the pool's caps allow the group, with the cap that allows the fewest.
func (p *Pool) capRoom(g *Group) (room int, tightest *Cap) {
	room = MaxCount
	for _, m := range p.caps {
		weight := m.weights[g.index]
		if weight == 0 {
			continue
		}
		fit := -1 // it may be exceeded already
		if m.blocked == nil {
			fit = int(math.Floor(max(min(m.left()/weight+slack, MaxCount), -1)))
		}
		if fit < room {
			room, tightest = fit, m.Cap
		}
	}
	return room, tightest
}

func (c *Cap) whyFull() why.Decision {
	if c.blocked != nil {
		return *c.blocked
	}
	return why.Decision{Reason: why.Total, Detail: c.Full}
}
