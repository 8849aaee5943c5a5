package draft

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/expander"
	"github.com/nodescale/nodescale/internal/plan/why"
	"github.com/nodescale/nodescale/internal/state"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/schedule"
)

// newPool has a group for each list of nodes: a, then the less preferred b. A node has 4 CPUs, and a group at most 3 nodes.
func newPool(maximum int, groups ...[]*Node) *Pool {
	p := &Pool{Bounds: schedule.Bounds{Max: maximum}, Expander: expander.Priority(), Journal: why.Journal{Wake: at(60)}}
	for i, nodes := range groups {
		name := string(rune('a' + i))
		g := &Group{Name: name, Priority: -i, Max: 3, HasTemplate: true, Room: provider.Resources{"cpu": 4}, Saved: &state.Group{}}
		g.Template.Location = name
		for j, n := range nodes {
			n.Group, n.ID, n.Instance = g, fmt.Sprint(name, j+1), &provider.Instance{}
		}
		p.Add(g, nodes)
	}
	return p
}

func at(minute int) time.Time { return time.Date(2030, 1, 1, 0, minute, 0, 0, time.UTC) }

func jobs(count int) Request { return Request{Count: count, Resources: provider.Resources{"cpu": 1}} }

func work(requests ...Request) *Work { return NewWork(why.WaitingWork, requests) }

func node(life Life, running int) *Node {
	n := &Node{Life: life, Status: &Status{}, Record: &state.Node{}}
	if running > 0 {
		n.Status.Running = []Request{jobs(running)}
	}
	return n
}

func with(n *Node, change func(*Node)) *Node { change(n); return n }

func closed(n *Node) { n.Record.ClosedAt = at(0) }

// placed lists the jobs that are placed on each node, as "a1:2 +b:4". A plus marks a planned node.
func placed(p *Pool) string {
	var words []string
	for _, n := range p.Nodes() {
		name, total := n.ID, 0
		if name == "" {
			name = "+" + n.Group.Name
		}
		for _, count := range n.Placed {
			total += count
		}
		if n.NeededFor() != "" || total > 0 {
			words = append(words, fmt.Sprint(name, ":", total))
		}
	}
	return strings.Join(words, " ")
}

func TestPlace(t *testing.T) {
	for _, c := range []struct {
		name  string
		nodes []*Node
		jobs  int
		want  string
		left  int
	}{
		{"gaps come before empty nodes", []*Node{node(Ready, 0), node(Ready, 3)}, 2, "a1:1 a2:1", 0},
		{"ready nodes come before booting ones", []*Node{node(Booting, 0), node(Ready, 0)}, 5, "a1:1 a2:4", 0},
		{"closed nodes come last", []*Node{with(node(Ready, 0), closed), node(Booting, 0)}, 5, "a1:1 a2:4", 0},
		{"the longest idle stays unneeded", []*Node{with(node(Ready, 0), func(n *Node) { n.Record.IdleBefore = time.Minute }), node(Ready, 0)}, 1, "a2:1", 0},
		{"a node's own room beats its group's", []*Node{with(node(Ready, 0), func(n *Node) { n.Status.Room = provider.Resources{"cpu": 2} })}, 4, "a1:2", 2},
		{"unsound nodes take nothing", []*Node{node(Unknown, 0), node(Missing, 0), node(Failed, 0), node(Deleting, 0)}, 1, "", 1},
		{"a leaving node takes nothing", []*Node{with(node(Ready, 0), func(n *Node) { n.Leave(why.Idle) })}, 1, "", 1},
		{"a cordoned node takes nothing", []*Node{with(node(Ready, 0), func(n *Node) { n.Status.Cordoned = true })}, 1, "", 1},
	} {
		t.Run(c.name, func(t *testing.T) {
			p, w := newPool(10, c.nodes), work(jobs(c.jobs))
			p.Place(w, p.Groups())
			assert.Equal(t, c.want, placed(p))
			assert.Equal(t, []int{c.left}, w.Left)
		})
	}
}

func TestPlaceKeepsWorkOffWhatItRulesOut(t *testing.T) {
	for name, change := range map[string]func(*Request){
		"a node":  func(r *Request) { r.AvoidNodes = map[string]bool{"a1": true} },
		"a group": func(r *Request) { r.AvoidGroups = []string{"a"} },
		"a label": func(r *Request) { r.Labels = map[string]string{"disk": "fast"} },
	} {
		p, r := newPool(10, []*Node{node(Ready, 0)}, []*Node{node(Ready, 0)}), jobs(1)
		p.Groups()[1].Template.Labels = map[string]string{"disk": "fast"}
		change(&r)
		p.Place(work(r), p.Groups())
		assert.Equal(t, "b1:1", placed(p), name)
	}
}

func TestPlaceFairlyLeavesPickyWorkItsOnlyNode(t *testing.T) {
	p := newPool(10, []*Node{node(Ready, 0)}, []*Node{node(Ready, 0)})
	picky := jobs(1)
	picky.AvoidGroups = []string{"b"}
	w := work(Request{Count: 1, Resources: provider.Resources{"cpu": 4}}, picky)
	p.PlaceFairly(w)
	assert.True(t, w.Done())
	assert.Equal(t, "a1:1 b1:1", placed(p))
}

func TestBuy(t *testing.T) {
	for _, c := range []struct {
		name          string
		maximum, jobs int
		change        func(a *Group)
		want          string
	}{
		{"the preferred group gets as few nodes as hold the work", 10, 5, func(*Group) {}, "+a:4 +a:1"},
		{"the next group takes what a full one cannot", 10, 13, func(*Group) {}, "+a:4 +a:4 +a:4 +b:1"},
		{"the pool's maximum holds", 1, 13, func(*Group) {}, "+a:4"},
		{"a barred group is passed over", 10, 1, func(a *Group) { a.Barred = &why.Decision{} }, "+b:1"},
		{"a group that was tried comes last", 10, 13, func(a *Group) { a.Saved.Tried = at(0) }, "+b:4 +b:4 +b:4 +a:1"},
		{"a group that overflows comes last", 10, 13, func(a *Group) { a.Overflows = true }, "+b:4 +b:4 +b:4 +a:1"},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := newPool(c.maximum, nil, nil)
			c.change(p.Groups()[0])
			p.Buy(work(jobs(c.jobs)), p.Groups())
			assert.Equal(t, c.want, placed(p))
		})
	}
}

func TestRoomCountsAllButDeletingNodes(t *testing.T) {
	p := newPool(5, []*Node{node(Failed, 0), node(Deleting, 0), with(node(Ready, 0), func(n *Node) { n.Leave(why.Idle) })}, nil)
	a, b := p.Groups()[0], p.Groups()[1]
	assert.Equal(t, []int{3, 1, 3}, []int{p.Room(), p.RoomIn(a), p.RoomIn(b)})
	assert.Equal(t, 1, p.BuyEmpty(2, why.Minimum, []*Group{a}), "one of two is beyond the group's maximum")
	assert.Equal(t, []int{2, 0, 2}, []int{p.Room(), p.RoomIn(a), p.RoomIn(b)})
	p.Add(&Group{Name: "c", Max: 3, Assumed: 3, Saved: &state.Group{}}, nil)
	assert.Equal(t, -1, p.Room(), "assumed nodes count")
}

func TestTryAndCouldTakeBackAllCounts(t *testing.T) {
	counts := func(p *Pool) string {
		text := fmt.Sprint(placed(p), " nodes ", len(p.Nodes()), " room ", p.Room(), " unready ", p.Unready())
		for _, g := range p.Groups() {
			text += fmt.Sprint(" | ", len(g.Planned()), g.OwnRoom(), p.InLocation(g.Name))
		}
		return text
	}
	const before = "+a:1 nodes 2 room 8 unready 1 | 1 1 2 | 0 3 0"
	const after = "a1:1 +a:4 +a:4 +b:1 nodes 4 room 6 unready 4 | 2 0 3 | 1 2 1"
	for _, c := range []struct {
		name   string
		verb   func(*Pool, func() bool) bool
		worked bool
		want   string
	}{
		{"a try that works stays", (*Pool).Try, true, after},
		{"a try that fails is undone", (*Pool).Try, false, before},
		{"what could work is undone", (*Pool).Could, true, before},
		{"what could not work is undone", (*Pool).Could, false, before},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := newPool(10, []*Node{node(Ready, 3)}, nil)
			p.Buy(work(jobs(1)), p.Groups())
			require.Equal(t, before, counts(p))
			assert.Equal(t, c.worked, c.verb(p, func() bool {
				w := work(jobs(9))
				p.Place(w, p.Groups())
				p.Buy(w, p.Groups())
				require.Equal(t, after, counts(p))
				return c.worked
			}))
			assert.Equal(t, c.want, counts(p))
		})
	}
}

func TestNodesThatAreKeptForOneCauseShareADecision(t *testing.T) {
	p := newPool(10, []*Node{node(Ready, 0), node(Ready, 0), node(Ready, 0)}, []*Node{node(Ready, 0)})
	n := p.Nodes()
	p.Keep(n[0], why.Decision{Reason: why.IdleTimeout, Until: at(9)})
	p.Keep(n[0], why.Decision{Reason: why.IdleTimeout, Until: at(9)})
	p.Keep(n[1], why.Decision{Reason: why.IdleTimeout, Until: at(5)})
	p.Keep(n[2], why.Decision{})
	p.Keep(n[2], why.Decision{Reason: why.Pinned})
	p.Keep(n[3], why.Decision{Reason: why.Pinned})
	assert.Equal(t, []why.Decision{
		{Kind: why.Keep, Reason: why.IdleTimeout, Group: "a", Instances: []string{"a1", "a2"}, Count: 2, Until: at(5)},
		{Kind: why.Keep, Reason: why.Pinned, Group: "a", Instances: []string{"a3"}, Count: 1},
		{Kind: why.Keep, Reason: why.Pinned, Group: "b", Instances: []string{"b1"}, Count: 1},
	}, p.Standing)
	assert.Equal(t, at(5), p.Wake, "a pass is due at the earliest end")
}

func TestAQuestionLeavesNoTrace(t *testing.T) {
	p := newPool(10, nil, nil)
	require.True(t, p.Could(func() bool { return p.BuyEmpty(1, why.Minimum, p.Groups()) == 0 }))
	for _, g := range p.Groups() {
		assert.Nil(t, g.PassedOver())
		assert.Zero(t, g.Saved.Sequence)
	}
}
