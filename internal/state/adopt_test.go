package state

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/nodescale/nodescale/expander"
	"github.com/nodescale/nodescale/ratelimit"
)

func saved(writes, lastPass int, g Group) *State {
	s := New()
	s.Writes, s.LastPass, s.Groups["a"] = writes, minute(lastPass), &g
	return s
}

func TestDiscover(t *testing.T) {
	known, changed := saved(5, 10, Group{}), saved(5, 10, Group{Facts: Facts{Strikes: 1}})
	for _, c := range []struct {
		name                 string
		memory, known, found *State
		want                 Discovery
	}{
		{"the first to be loaded is a successor", New(), nil, saved(1, 0, Group{}), Successor},
		{"one that loads after work was done is a rival", changed, nil, saved(6, 11, Group{}), Rival},
		{"a later write is a successor if all was saved", known, known, saved(6, 11, Group{}), Successor},
		{"a pass that changed nothing has nothing to add", saved(5, 12, Group{}), known, saved(6, 11, Group{}), Successor},
		{"a later write is a rival of unsaved changes", changed, known, saved(6, 11, Group{}), Rival},
		{"no more writes give away an older copy", known, known, saved(5, 11, Group{}), OlderCopy},
		{"its time gives away a copy from before a deletion", known, known, saved(99, 9, Group{}), OlderCopy},
		{"a deleted state is an older copy", changed, known, New(), OlderCopy},
	} {
		t.Run(c.name, func(t *testing.T) { assert.Equal(t, c.want, Discover(c.memory, c.known, c.found, known.Writes)) })
	}
}

func TestAdopt(t *testing.T) {
	nodes := func(id string, n Node) Group { return Group{Nodes: Records{{id, &n}}} }
	orders := func(o ...Order) Group { return Group{Orders: o} }
	waits := func(until int) Group { return Group{Facts: Facts{Wait: &expander.Failure{Until: minute(until)}}} }
	lost := func(at int, times float64) Group {
		return Group{Facts: Facts{Losses: Losses{At: minute(at), Days: times}}}
	}
	booting, suspect := Node{Ordered: minute(1)}, Group{Facts: Facts{SuspectSince: minute(2), SuspectFor: "late"}}
	for _, c := range []struct {
		name               string
		discovery          Discovery
		ours, theirs, want Group
	}{
		{"a successor replaces memory", Successor, nodes("x", booting), nodes("y", Node{}), nodes("y", Node{})},
		{"a rival's nodes are added", Rival, nodes("x", Node{}), nodes("y", booting), Group{Nodes: Records{{"x", &Node{}}, {"y", &booting}}}},
		{"the absence of an older copy's new node is no news", OlderCopy, Group{}, nodes("y", booting), nodes("y", Node{Ordered: minute(1), Blamed: true})},
		{"the absence of an older copy's working node is no loss", OlderCopy, Group{}, nodes("y", Node{}), nodes("y", Node{Ending: true})},
		{"a later failure outweighs a delivery", Rival, Group{Facts: Facts{Delivered: minute(1)}}, suspect, suspect},
		{"a later delivery outweighs a failure", Rival, suspect, Group{Facts: Facts{Delivered: minute(3)}}, Group{Facts: Facts{Delivered: minute(3)}}},
		{"the later count of losses holds", Rival, lost(2, 1), lost(1, 3), lost(2, 1)},
		{"a node has joined if either saw it join", Rival, nodes("x", booting), nodes("x", Node{}), nodes("x", Node{})},
		{"a node is no longer surely closed", Rival, nodes("x", Node{ClosedAt: minute(1), ClosedFor: "idle"}), nodes("x", Node{}), nodes("x", Node{ClosedAt: minute(1)})},
		{"their longer wait holds", Rival, waits(11), waits(12), waits(12)},
		{"our longer wait holds", Rival, waits(12), waits(11), waits(12)},
		{
			"their order counts, but is not repeated", Rival,
			Group{}, orders(Order{ID: "o", Count: 2, UnsureSince: minute(1), RepeatAt: minute(2)}),
			orders(Order{ID: "o", Count: 2, Joined: 2, UnsureSince: minute(1)}),
		},
		{
			"an order that both know has the most that either knows", Rival,
			orders(Order{ID: "o", Count: 3, Accepted: 1, Reached: minute(2)}), orders(Order{ID: "o", Count: 3, Accepted: 2, Reached: minute(1)}),
			orders(Order{ID: "o", Count: 3, Accepted: 2, Joined: 3, Reached: minute(2)}),
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			memory, found := saved(1, 10, c.ours), saved(2, 10, c.theirs)
			memoryBefore, foundBefore := memory.Clone(), found.Clone()
			got := c.discovery.Adopt(memory, found, minute(10))
			assert.True(t, got.Equal(saved(0, 0, c.want)), "got %+v", got.Groups["a"])
			assert.True(t, memory.Equal(memoryBefore) && found.Equal(foundBefore), "an input was changed")
		})
	}
}

func TestAdoptCountsOnceWhatBothKnow(t *testing.T) {
	memory, found := saved(1, 10, Group{}), saved(2, 10, Group{})
	both, theirs := ratelimit.Event{At: minute(8), Count: 1}, ratelimit.Event{At: minute(9), Count: 2}
	memory.Batches["l"], found.Batches["l"] = ratelimit.History{both}, ratelimit.History{both, theirs}
	memory.Backoff = expander.Backoff{{Group: "a", Count: 2, Until: minute(11)}}
	found.Backoff = expander.Backoff{{Group: "a", Count: 1, Until: minute(12)}, {Group: "b"}}
	got := Rival.Adopt(memory, found, minute(10))
	assert.Equal(t, ratelimit.History{both, theirs}, got.Batches["l"])
	assert.Equal(t, expander.Backoff{{Group: "a", Count: 2, Until: minute(12)}, {Group: "b"}}, got.Backoff)
}

func TestAWaitFromAClockThatIsAheadKeepsItsLength(t *testing.T) {
	found := saved(2, 40, Group{Nodes: Records{{"x", &Node{RetryAt: minute(42)}}}})
	got := Rival.Adopt(saved(1, 10, Group{}), found, minute(10))
	assert.Equal(t, minute(12), got.Groups["a"].Nodes.Get("x").RetryAt)
}
