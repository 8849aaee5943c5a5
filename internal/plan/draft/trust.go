package draft

import (
	"cmp"
	"slices"
)

// Trust is how far demand may rely on a group. Nodes are bought from the groups of one level
// only for what those of the levels before it cannot supply.
type Trust int

// The levels of trust.
const (
	Trusted  Trust = iota
	Untested       // it may share the trouble that others are in
	Unsteady       // it delivers, but the cloud soon takes its machines back
	Suspect        // it has failed slowly, and has delivered nothing since
)

// byTrust buys from the groups level by level. Nodes in doubt are a worse hope than a trusted
// group and a cheaper one than any other, so they are used after the first level.
func byTrust(groups []*Group, buy func([]*Group), useDoubted func()) {
	if !slices.ContainsFunc(groups, func(g *Group) bool { return g.Trust != Trusted }) {
		buy(groups)
		return
	}
	for _, g := range groups {
		g.passed = cmp.Or(g.Barred, g.Distrust, g.passed)
	}
	for level := range Suspect + 1 {
		buy(Those(groups, func(g *Group) bool { return g.Trust == level }))
		if level == Trusted {
			useDoubted()
		}
	}
}

// IsAsked reports whether any node of the group is planned or on its way.
func (g *Group) IsAsked() bool {
	return len(g.planned) > 0 || g.delivering
}

func (g *Group) awaitsTest() bool { return g.Trust == Untested && !g.IsAsked() }
