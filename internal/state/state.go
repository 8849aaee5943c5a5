// Package state is the document that the scaler saves between passes: its types, its JSON, and
// how two copies become one. It decides nothing.
//
// The JSON is a stored format. Fields may be added, but none may change its meaning, and each
// must be safe to lose.
package state

import (
	"maps"
	"slices"
	"time"

	"github.com/nodescale/nodescale/expander"
	"github.com/nodescale/nodescale/ratelimit"
)

// A State is all that the scaler remembers. Make one with [New], [Decode] or [State.Clone].
type State struct {
	Format   int                          `json:"format"`
	LastPass time.Time                    `json:"lastPass,omitzero"` // the time of the latest plan
	Writes   int                          `json:"writes,omitempty"`  // grows with each save, so that an older copy can be told
	Serial   int                          `json:"serial,omitempty"`  // the last Turn that a group was given
	Backoff  expander.Backoff             `json:"backoff,omitempty"`
	Batches  map[string]ratelimit.History `json:"batches,omitempty"` // by limit
	// Sweeps has, for each pool in which no node has joined, when some of its machines were last removed.
	Sweeps map[string]time.Time `json:"sweeps,omitempty"`
	Groups map[string]*Group    `json:"groups,omitempty"`
	// Gone has, for each pool, the nodes that its hook has yet to be told of, oldest first.
	// Clones share the slices, so they are replaced and never modified.
	Gone map[string][]Gone `json:"gone,omitempty"`
}

// A Group is what is remembered of a node group.
type Group struct {
	Facts
	Orders []Order `json:"orders,omitempty"`
	// Nodes are as last listed.
	Nodes Records `json:"nodes,omitempty"`
	// Roster has the names of the nodes that may still exist, by instance ID, if the pool needs
	// them once a node is no longer listed. Clones share it, so it is replaced and never modified.
	Roster map[string]Entry `json:"roster,omitempty"`
}

// Facts are the part of a [Group] that can be compared.
type Facts struct {
	// Listed says that Nodes is complete: the group has been listed, or was added empty.
	Listed bool `json:"listed,omitempty"`
	// BlindSince is since when the group could not be read.
	BlindSince time.Time `json:"blindSince,omitzero"`
	// Wait is the last rate limit, conflict or, with the class transient, failure to make user data.
	// WaitSince is the first in a row. Clones share Wait, so it is replaced and never modified.
	Wait      *expander.Failure `json:"wait,omitzero"`
	WaitSince time.Time         `json:"waitSince,omitzero"`
	// Tried is when the group last failed slowly. Until the demand is met, other groups are tried first.
	Tried time.Time `json:"tried,omitzero"`
	// BarredOthers is when a failure of the group last reached beyond it.
	BarredOthers time.Time `json:"barredOthers,omitzero"`
	// Strikes counts failures of single machines since one last joined.
	Strikes int `json:"strikes,omitempty"`
	// Turn orders groups by when a batch limit last served them.
	Turn int `json:"turn,omitempty"`
	// Sequence orders a pool's groups by when their booting nodes were chosen.
	Sequence int `json:"sequence,omitempty"`

	// Boot is how long its slower machines have lately taken from their order until they joined,
	// and Delivered is when a new one last did.
	Boot      time.Duration `json:"boot,omitempty"`
	Delivered time.Time     `json:"delivered,omitzero"`
	// SuspectSince is when the first machine was ordered that it has failed to deliver since, and SuspectFor how it failed.
	SuspectSince time.Time `json:"suspectSince,omitzero"`
	SuspectFor   string    `json:"suspectFor,omitempty"`
	// Cramped says that its overdue machines have since then left no room to order as many elsewhere.
	Cramped bool `json:"cramped,omitempty"`
	// KeepsRoom says that it was then ordered from again, though a better group seemed able to supply the need.
	KeepsRoom bool `json:"keepsRoom,omitempty"`
	// BarredSince is only for reports.
	BarredSince time.Time `json:"barredSince,omitzero"`
	// WantedSince is since when demand has waited for a group that is used only after a wait.
	WantedSince time.Time `json:"wantedSince,omitzero"`
	// RunningSince is when a spot group last got a working node while it had none.
	RunningSince time.Time `json:"runningSince,omitzero"`
	Losses       Losses    `json:"losses,omitzero"`

	// DudAt is when a machine last failed to join while none of its revision had, and DudRevision is that revision.
	DudAt       time.Time `json:"dudAt,omitzero"`
	DudRevision string    `json:"dudRevision,omitempty"`
	// ReadyBefore is how many ready nodes it had before the pool removed some ahead of their replacements.
	ReadyBefore int `json:"readyBefore,omitempty"`
}

// Losses say how many times over a group has lost its working nodes, as of the last loss. Older
// losses count for less: they fade from Hours within hours, and from Days within days.
type Losses struct {
	At    time.Time `json:"at"`
	Hours float64   `json:"hours"`
	Days  float64   `json:"days"`
	// Heavy is when it last lost a large share of its nodes at once.
	Heavy time.Time `json:"heavy,omitzero"`
}

// A Node is the record of a machine. It is empty for a busy one, which keeps the state of a large fleet small.
//
// Fields of a kind stand together. That leaves no gaps, so two records compare in a few steps.
type Node struct {
	Order string `json:"order,omitempty"` // its ID, while that order is remembered
	// For is the reason for its order, until it joins. It is empty if the scaler knows of no order.
	For string `json:"for,omitempty"`
	// ClosedFor has the reason once the node is surely closed.
	ClosedFor string `json:"closedFor,omitempty"`

	// Ordered is set for a node that has been known since it was ordered, until it joins.
	Ordered time.Time `json:"ordered,omitzero"`
	// AbsentSince starts the provisioning timeout, or if the machine is Up the join timeout.
	AbsentSince time.Time `json:"absentSince,omitzero"`
	// Idle time is IdleBefore plus the time from IdleSince. While the node cannot be
	// observed, IdleSince is zero and IdleBefore holds it all.
	IdleSince  time.Time     `json:"idleSince,omitzero"`
	IdleBefore time.Duration `json:"idleBefore,omitempty"`
	// UnderusedSince is since when its work has fitted on other nodes.
	UnderusedSince time.Time `json:"underusedSince,omitzero"`
	// ClosedAt is set if the node may be closed.
	ClosedAt time.Time `json:"closedAt,omitzero"`
	// RemovingAt is the last removal that may or may not have taken effect, and RemovedAt one that did.
	RemovingAt time.Time `json:"removingAt,omitzero"`
	RemovedAt  time.Time `json:"removedAt,omitzero"`
	RetryAt    time.Time `json:"retryAt,omitzero"`   // after a call for it failed
	StayUntil  time.Time `json:"stayUntil,omitzero"` // after replacing it was given up

	Up bool `json:"up,omitempty"`
	// Overdue says that it has taken longer than its group's machines do.
	Overdue bool `json:"overdue,omitempty"`
	// Ending says that its end would be no news: it is spent, or its loss has been counted.
	Ending bool `json:"ending,omitempty"`
	// Used says that it takes no more work, and Done that its last work is known to have ended.
	Used bool `json:"used,omitempty"`
	Done bool `json:"done,omitempty"`
	// Blamed says that its failure has been counted against its group.
	Blamed bool `json:"blamed,omitempty"`
	// Unproven is set for a node that was already old when first seen, until it joins.
	Unproven bool `json:"unproven,omitempty"`
	// Moving is set while the node is being replaced.
	Moving bool `json:"moving,omitempty"`
	// Drained is set once its work may have been asked to leave, until it is reopened.
	Drained bool `json:"drained,omitempty"`
	// ByOthers says that RemovedAt is when the cloud was seen deleting it, unasked.
	ByOthers bool `json:"byOthers,omitempty"`
}

// AtMostIdle reports whether the record says nothing, or only since when the node has been idle.
func (n *Node) AtMostIdle() bool { return *n == Node{IdleSince: n.IdleSince} }

// RemovedByUs reports whether the cloud has accepted the scaler's removal of the node.
func (n *Node) RemovedByUs() bool { return !n.RemovedAt.IsZero() && !n.ByOthers }

// New returns an empty state.
func New() *State { return (&State{}).Clone() }

// Clone returns a copy that can be changed.
func (s *State) Clone() *State {
	c := &State{
		Format: format, LastPass: s.LastPass, Writes: s.Writes, Serial: s.Serial, Backoff: slices.Clone(s.Backoff),
		Batches: make(map[string]ratelimit.History, len(s.Batches)),
		Sweeps:  make(map[string]time.Time, len(s.Sweeps)),
		Groups:  make(map[string]*Group, len(s.Groups)),
		Gone:    make(map[string][]Gone, len(s.Gone)),
	}
	maps.Copy(c.Gone, s.Gone)
	for name, history := range s.Batches {
		c.Batches[name] = slices.Clone(history)
	}
	maps.Copy(c.Sweeps, s.Sweeps)
	groups := make([]Group, 0, len(s.Groups))
	for name, g := range s.Groups {
		groups = append(groups, *g)
		copied := &groups[len(groups)-1]
		c.Groups[name], copied.Orders = copied, slices.Clone(g.Orders)
	}
	return c
}

// Equal ignores LastPass and Writes, which alone are not worth a write.
func (s *State) Equal(other *State) bool {
	return s.Serial == other.Serial && slices.Equal(s.Backoff, other.Backoff) && maps.Equal(s.Sweeps, other.Sweeps) &&
		maps.EqualFunc(s.Batches, other.Batches, slices.Equal) && maps.EqualFunc(s.Gone, other.Gone, slices.Equal) &&
		maps.EqualFunc(s.Groups, other.Groups, func(a, b *Group) bool {
			return a.equal(b.Facts) && slices.Equal(a.Orders, b.Orders) && slices.EqualFunc(a.Nodes, b.Nodes, Record.equal) && maps.Equal(a.Roster, b.Roster)
		})
}

func (f Facts) equal(other Facts) bool {
	if f.Wait != nil && other.Wait != nil && *f.Wait == *other.Wait {
		f.Wait = other.Wait
	}
	return f == other
}

// Group returns the named group, and adds it if need be.
func (s *State) Group(name string) *Group {
	if s.Groups[name] == nil {
		s.Groups[name] = &Group{}
	}
	return s.Groups[name]
}

// WaitsUntil is the end of the wait that the cloud last asked for; zero if it asked for none.
func (g *Group) WaitsUntil() time.Time {
	if g.Wait == nil {
		return time.Time{}
	}
	return g.Wait.Until
}

// Size is how many nodes the group had, or was about to have, when it was last seen.
func (g *Group) Size() (n int) {
	for _, r := range g.Nodes {
		if r.RemovedAt.IsZero() {
			n++
		}
	}
	members := g.Members()
	for _, o := range g.Orders {
		n += max(o.Expected()-members[o.ID], 0)
	}
	return n
}
