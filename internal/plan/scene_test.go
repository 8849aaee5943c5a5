package plan

import (
	"cmp"
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/expander"
	"github.com/nodescale/nodescale/internal/plan/draft"
	"github.com/nodescale/nodescale/internal/plan/why"
	"github.com/nodescale/nodescale/internal/state"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/ratelimit"
)

// A row is one case of a step: what must hold, a fleet, and what the step makes of it. The fleet
//
//	pool Min=1 work=6 | a Max=2: Ready busy=3, Booting | b: order Count=2
//
// is a pool with a minimum of 1 and six waiting jobs. Its group a has the nodes a1 and a2, and its less
// preferred group b has the order "o". A node has 4 CPUs, and a job takes one. A word with a capital is
// a node's life, or sets the field of that name; the few others are in the scene's read methods.
// Times count from now, so -5m is five minutes ago. The default policy is in newScene.
type row struct{ name, fleet, want string }

// check runs a step on each row's fleet, and compares what it returns.
func check(t *testing.T, step func(*scene) []string, rows []row) {
	t.Helper()
	for _, r := range rows {
		t.Run(r.name, func(t *testing.T) {
			got := slices.DeleteFunc(step(newScene(t, r.fleet)), func(s string) bool { return s == "" })
			assert.Equal(t, r.want, strings.Join(got, "; "), r.fleet)
		})
	}
}

func now() time.Time { return time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC) }

// A scene is one pool, both as the input of assess and as the draft that later steps take.
type scene struct {
	*pool
	t      *testing.T
	policy *Policy
}

func newScene(t *testing.T, text string) *scene {
	t.Helper()
	p := &Pool{
		Name: "p", Max: 10, MaxDraining: 10, Expander: expander.Priority(), HasDrainer: true, KnowsWork: true,
		Timeouts: Timeouts{Provision: 15 * time.Minute, Join: 10 * time.Minute, Idle: 10 * time.Minute, Drain: 20 * time.Minute, BillingMargin: 5 * time.Minute},
	}
	s := &scene{
		t: t,
		policy: &Policy{
			Pools: []*Pool{p}, Interval: time.Hour, CallTimeout: 30 * time.Second, ListingLag: 2 * time.Minute,
			Pacing: map[string]ratelimit.Batch{"three": {Size: 3, Delay: time.Minute}, "twoBooting": {MaxBooting: 2}},
		},
		pool: &pool{
			Pool: p, state: state.New(), view: &View{At: now(), Answered: now(), Waiting: draft.NewWork(why.WaitingWork, nil), Acted: map[string]why.Kind{}},
			fleet: &draft.Pool{Journal: why.Journal{Pool: "p", SeenAt: now(), Wake: now().Add(time.Hour)}, Now: now(), Expander: p.Expander},
		},
	}
	for part := range strings.SplitSeq(text, "|") {
		head, members, _ := strings.Cut(part, ":")
		if words := strings.Fields(head); words[0] == "pool" {
			s.readPool(words[1:])
		} else {
			s.readGroup(words[0], words[1:], members)
		}
	}
	s.fleet.Bounds, s.fleet.Floor, s.fleet.FloorFor, s.fleet.Headroom = p.baseBounds(), p.Min, why.Minimum, p.Headroom
	s.evidence, s.repeats = make([]evidence, len(p.Groups)), make([]*state.Order, len(p.Groups))
	return s
}

func jobs(count int, cpus int64) draft.Request {
	return draft.Request{Count: count, Resources: provider.Resources{"cpu": cpus}}
}

func (s *scene) readPool(words []string) {
	work := jobs(0, 1)
	for _, word := range words {
		switch key, value, _ := strings.Cut(word, "="); key {
		case "work":
			work.Count = s.number(value)
		case "cpus": // of each waiting job
			work.Resources["cpu"] = int64(s.number(value))
		case "headroom":
			s.Headroom = jobs(s.number(value), 1)
		case "held":
			s.view.Held = []draft.Request{{Count: s.number(value), Hold: "by hand"}}
		case "swept":
			s.state.Sweeps[s.Name] = now().Add(s.duration(value))
		case "used": // of the limit "three", ten seconds ago
			s.state.Batches["three"] = ratelimit.History{{At: now().Add(-10 * time.Second), Count: s.number(value)}}
		default:
			s.set(word, &work, s.Pool, s.fleet, s.view, s.policy, s.state, &s.lack)
		}
	}
	if s.view.Waiting = draft.NewWork(why.WaitingWork, []draft.Request{work}); s.fleet.Blind {
		s.view.Err = provider.ClassTransient
	}
}

func (s *scene) readGroup(name string, words []string, members string) {
	config := Group{Name: name, Max: 10, Priority: -len(s.Groups)}
	g := &draft.Group{Name: name, Saved: s.state.Group(name), HasTemplate: true, Room: provider.Resources{"cpu": 4}}
	g.Saved.Listed, g.Saved.Nodes, g.Template = true, state.Records{}, provider.Template{Cloud: "c", Project: "p", Capacity: g.Room}
	for _, word := range words {
		switch key, value, _ := strings.Cut(word, "="); key {
		case "cpus":
			g.Room["cpu"] = int64(s.number(value))
		case "backoff":
			f := expander.Failure{Group: name, Class: provider.ClassCapacity, Scope: provider.ScopeGroup, Cloud: "c", Project: "p", Count: 1}
			f.Until = now().Add(s.duration(value))
			s.state.Backoff = append(s.state.Backoff, f)
		case "wait":
			g.Saved.Wait = &expander.Failure{Group: name, Class: provider.ClassRateLimited, Scope: provider.ScopeGroup, Cloud: "c", Project: "p"}
			g.Saved.Wait.Until = now().Add(s.duration(value))
		case "noUserData":
			g.Saved.Wait = &expander.Failure{Group: name, Class: provider.ClassTransient, Until: now().Add(s.duration(value))}
		case "projectWide": // of the backoff or wait before it, and so many times in a row
			f := g.Saved.Wait
			if f == nil {
				f = &s.state.Backoff[len(s.state.Backoff)-1]
			}
			f.Scope, f.Count = provider.ScopeProject, s.number(value)
		default:
			s.set(word, &config, g, g.Saved, &g.Template)
		}
	}
	g.Min, g.Max, g.Priority = config.Min, config.Max, config.Priority
	seen := GroupView{ListErr: g.ReadErr, TemplateView: TemplateView{Template: g.Template, HasTemplate: g.HasTemplate}}
	var nodes []*draft.Node
	for member := range strings.SplitSeq(members, ",") {
		switch words := strings.Fields(member); {
		case len(words) == 0:
		case words[0] == "order":
			o := state.Order{ID: "o", Placed: now().Add(-time.Minute), Reached: now().Add(-time.Minute)}
			for _, word := range words[1:] {
				s.set(word, &o)
			}
			g.Saved.Orders = append(g.Saved.Orders, o)
		default:
			n := s.readNode(g, name+strconv.Itoa(len(nodes)+1), words)
			if nodes = append(nodes, n); n.Instance != nil {
				seen.Instances, seen.Statuses = append(seen.Instances, *n.Instance), append(seen.Statuses, *n.Status)
			}
		}
	}
	seen.Index()
	s.Groups, s.view.Groups = append(s.Groups, config), append(s.view.Groups, seen)
	s.fleet.Add(g, nodes)
}

func lives() map[draft.Life]string {
	return map[draft.Life]string{
		draft.Unknown: "Unknown", draft.Booting: "Booting", draft.Ready: "Ready", draft.Missing: "Missing", draft.Stopped: "Stopped", draft.Lost: "Lost",
		draft.NeverJoined: "NeverJoined", draft.Late: "Late", draft.Failed: "Failed", draft.Doubtful: "Doubtful", draft.Deleting: "Deleting",
	}
}

func (s *scene) readNode(g *draft.Group, id string, words []string) *draft.Node {
	n := &draft.Node{Group: g, ID: id, Instance: &provider.Instance{ID: id, State: provider.StateRunning}, Status: &draft.Status{}, Record: &state.Node{}}
	for life, name := range lives() {
		if words[0] == name {
			giveLife(n, life)
			words = words[1:]
			break
		}
	}
	for _, word := range words {
		switch key, value, _ := strings.Cut(word, "="); key {
		case "busy":
			n.Status.Running = []draft.Request{jobs(s.number(cmp.Or(value, "1")), 1)}
		case "held": // its work
			n.Status.Running[0].Hold = "by hand"
		case "closed": // for that reason, a minute ago
			n.Status.Closed, n.Record.ClosedFor, n.Record.ClosedAt = true, value, now().Add(-time.Minute)
		case "leaves":
			n.Leave(why.Reason(value))
		case "needed":
			n.Reserve(why.Reason(value))
		case "heldBack":
			n.HoldBack(why.Decision{Reason: why.Replacing}, value == "open")
		case "unlisted":
			n.Instance = nil
		case "owed": // by the order, and never listed
			n.ID, n.Instance, n.Record = "", nil, &state.Node{Order: "o"}
		case "unrecorded":
		default:
			s.set(word, n.Status, n.Record, n.Instance, n)
		}
	}
	if s.view.Acted[id] = n.Acted; n.ID != "" && !slices.Contains(words, "unrecorded") {
		records := g.Saved.Nodes.ByID()
		records[id] = new(*n.Record)
		g.Saved.Nodes = state.RecordsOf(records)
	}
	return n
}

// giveLife makes the node a typical one of that life.
func giveLife(n *draft.Node, life draft.Life) {
	n.Life, n.Status.Joined = life, life == draft.Ready
	if life == draft.Booting || life == draft.Late || life == draft.NeverJoined {
		n.Record.Ordered = now().Add(-time.Minute)
	}
	switch life {
	case draft.Booting, draft.Late:
		n.Instance.State = provider.StatePending
	case draft.Stopped:
		n.Instance.State = provider.StateStopped
	case draft.Failed:
		n.Instance.State = provider.StateFailed
	case draft.Deleting:
		n.Instance.State = provider.StateDeleting
	default:
	}
}

// set carries out a word such as Max=3 or Blamed on the first of the structs that has that field.
func (s *scene) set(word string, structs ...any) {
	key, value, _ := strings.Cut(word, "=")
	for _, target := range structs {
		field := reflect.ValueOf(target).Elem().FieldByName(key)
		if !field.CanSet() {
			continue
		}
		switch to := field.Addr().Interface().(type) {
		case *bool:
			*to = value != "false"
		case *time.Time:
			*to = now().Add(s.duration(value))
		case *time.Duration:
			*to = s.duration(value)
		case *error:
			*to = s.failure(value)
		case **why.Decision:
			*to = &why.Decision{Reason: why.Reason(value)}
		case encoding.TextUnmarshaler:
			require.NoError(s.t, to.UnmarshalText([]byte(value)))
		default:
			_, err := fmt.Sscan(value, to)
			require.NoError(s.t, err, word)
		}
		return
	}
	require.Fail(s.t, "no such field", word)
}

// failure makes an error of the class. A final ! marks it as refused.
func (s *scene) failure(class string) error {
	e := &provider.Error{Scope: provider.ScopeGroup}
	class, e.Refused = strings.CutSuffix(class, "!")
	if e.UserData = class == "user_data"; e.UserData {
		class = "transient"
	}
	require.NoError(s.t, e.Class.UnmarshalText([]byte(class)))
	return e
}

func (s *scene) number(text string) int {
	n, err := strconv.Atoi(text)
	require.NoError(s.t, err)
	return n
}

func (s *scene) duration(text string) time.Duration {
	d, err := time.ParseDuration(text)
	require.NoError(s.t, err)
	return d
}

// outcome is all that the draft has decided: who leaves, what is bought, and what is said.
func (s *scene) outcome() (lines []string) {
	for _, n := range s.fleet.Nodes() {
		if n.LeavesFor() == "" {
			continue
		}
		line := n.ID + " leaves " + string(n.LeavesFor())
		if cause, staysOpen := n.HeldBack(); staysOpen {
			line += " but stays open " + string(cause.Reason)
		} else if cause != nil {
			line += " but waits " + string(cause.Reason)
		}
		lines = append(lines, line)
	}
	for _, g := range s.fleet.Groups() {
		for _, n := range g.Planned() {
			lines = append(lines, "buy "+g.Name+" "+string(n.NeededFor()))
		}
	}
	return slices.Concat(lines, tell(s.fleet.Failures...), tell(s.fleet.Standing...))
}

// tell writes decisions as "keep a1 a2 idle_timeout until 5m" or "unmet a x2 paced".
func tell(decisions ...why.Decision) (lines []string) {
	for _, d := range decisions {
		who := strings.Join(d.Instances, " ")
		if who = cmp.Or(who, d.Group); len(d.Instances) == 0 && d.Count+d.Requests > 0 {
			who += fmt.Sprint(" x", d.Count+d.Requests)
		}
		line := fmt.Sprint(d.Kind, " ", who, " ", d.Reason)
		if !d.Until.IsZero() {
			line += " until " + short(d.Until)
		}
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	return lines
}

// fields writes those of the named fields that are set, in the way that a row would set them.
func fields(of any, names ...string) string {
	var words []string
	for _, name := range names {
		if v := reflect.ValueOf(of).FieldByName(name); v.Kind() == reflect.Bool && v.Bool() {
			words = append(words, name)
		} else if !v.IsZero() {
			words = append(words, name+"="+short(v.Interface()))
		}
	}
	return strings.Join(words, " ")
}

func short(value any) string {
	switch v := value.(type) {
	case time.Time:
		return short(v.Sub(now()))
	case time.Duration:
		return strings.Replace(strings.Replace(v.String(), "m0s", "m", 1), "h0m", "h", 1)
	default:
		return fmt.Sprint(v)
	}
}

func tellOrders(g *state.Group) (lines []string) {
	for _, o := range g.Orders {
		stage := map[state.Stage]string{state.Open: "Open", state.Unsure: "Unsure", state.Final: "Final"}[o.Stage()]
		lines = append(lines, fmt.Sprintf("%s %d/%d", stage, o.Accepted, o.Count))
	}
	return lines
}

func tellBatch(s *state.State) (lines []string) {
	for _, e := range s.Batches["three"] {
		lines = append(lines, fmt.Sprintf("used %d at %s", e.Count, short(e.At)))
	}
	return lines
}

func tellBackoff(s *state.State) (lines []string) {
	for _, f := range s.Backoff {
		lines = append(lines, "avoid "+f.Group+" until "+short(f.Until))
	}
	return lines
}
