//go:build breaks

package faults

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// A mutation breaks the scaler on purpose, in a way that a change to it might.
type mutation struct {
	name, file, from, to string
	promise              string // that the simulation must find broken
}

func mutations() []mutation {
	const limits, busy = "maximums hold|no order is doubled|batch limits hold", "no busy node is removed"
	const afterClose = "	case n.Acted == why.Close:\n"
	removeAtOnce := func(when string) string {
		return "	case n.Acted == why.Close && !n.Busy() && !fleet.StoreDown && " + when + ":\n		return why.Remove, cause\n" + afterClose
	}
	return []mutation{
		{"failed machines do not count", "internal/plan/draft/node.go",
			"CountsForMax() bool { return n.Life != Deleting }", "CountsForMax() bool { return n.Life != Deleting && n.Life != Failed }", "maximums hold"},
		{"orders are forgotten before listings show them", "internal/plan/orders.go",
			"a.fleet.SeenAt.Sub(o.Reached) >= a.listingLag", "a.fleet.SeenAt.After(o.Reached)", limits},
		{"an order with no answer counts as refused", "internal/state/order.go",
			"	if o.Stage() == Final {", "	if o.Stage() != Open {", limits},
		{"a repeat does not say that it is one", "internal/plan/pace.go",
			"Count: o.Count, UnsureSince: o.UnsureSince}", "Count: o.Count}", "no order is doubled"},
		{"a second order is itself ordered again", "internal/plan/doubt.go",
			"n.InDoubt = g.Trust != draft.Trusted && (", "n.InDoubt = n.OrderedFor() == why.Hedge || g.Trust != draft.Trusted && (", "hedging is bounded"},
		{"removals ignore the creates of the same plan", "internal/plan/pace.go",
			"	removals := l.share(", "	clear(l.used)\n	removals := l.share(", "batch limits hold"},
		{"with a Drainer there is no second look", "internal/plan/retire.go",
			afterClose, removeAtOnce("p.HasDrainer"), busy},
		{"with no Drainer there is no second look", "internal/plan/retire.go",
			afterClose, removeAtOnce("!p.HasDrainer"), busy},
		{"a removal goes by an old answer", "scaler/lastlook.go",
			"freshFor = 2 * time.Second", "freshFor = time.Hour", busy},
		{"ForceAfter is not waited for", "internal/plan/retire.go",
			" && fleet.Now.Sub(n.Record.ClosedAt) >= deadline", "", busy},
		{"booting nodes stand in for the minimum", "internal/plan/shrink.go",
			"(*draft.Node).StaysReady, roomToMake)", "(*draft.Node).Stays, roomToMake)", "minimums hold"},
		{"a deleted machine that is still listed counts as healthy", "internal/plan/life.go",
			"	if r.ByOthers {", "	if r.ByOthers = true; r.ByOthers {", "minimums hold"},
		{"pods are evicted before their replacement is ready", "internal/plan/retire.go",
			"	case heldBack != nil:", "	case heldBack != nil && staysOpen:", "replacements come first"},
		{"a node that is needed again stays closed", "internal/plan/retire.go",
			"reopens := n.Closed() && ", `reopens := n.Closed() && n.NeededFor() == "" && `, "demand is met|demand is met during faults|nothing leaks"},
		{"machines that never join are kept", "internal/plan/discard.go",
			"	case n.Life == draft.NeverJoined, n.Life == draft.Lost:", "	case n.Life == draft.Lost:", "nothing leaks|demand is met during faults"},
		{"node records are kept for ever", "internal/plan/listing.go",
			"	case a.group.Saved.Order(r.Order) == nil:\n", "	case a.group.Saved.Order(r.Order) == nil && r.RemovedAt.IsZero():\n", "the state stays small"},
		{"headroom counts as idle", "internal/plan/draft/node.go",
			`!n.Busy() && n.neededFor == ""`, `!n.Busy() && (n.neededFor == "" || n.neededFor == why.Headroom)`, "nothing flaps"},
		{"a group that bars others is always tried first", "internal/plan/turns.go",
			"f.Count > 1 && !f.Until", "false && !f.Until", "demand is met during faults"},
		{"a node is gone as soon as one listing lacks it", "internal/plan/gone.go",
			"at.Sub(e.UnlistedSince) >= listingLag", "true", "no live node is told"},
		{"a failed call of the hook is not repeated", "internal/plan/gone.go",
			"		case err != nil:", "		case err != nil && false:", "every gone node is told"},
		{"a one-job runner that drops out counts as finished", "internal/plan/singleuse.go",
			"r.Used && (r.Done || ", "r.Used && (true || ", busy},
		{"a total counts only one pool", "internal/plan/draft/cap.go",
			"		used := other.used()\n", "		used := other.used()\n		if other != m {\n			continue\n		}\n", "totals hold"},
		{"a paused pool removes its dead nodes", "internal/plan/retire.go",
			"	case fleet.Bounds.Paused:", "	case fleet.Bounds.Paused && n.Life == draft.Ready:", "a freeze holds"},
		{"a stalled roll is silent", "internal/plan/swap.go",
			"	e.fleet.Keep(n, e.wouldGo(cause))\n	return noRoom", "	return noRoom", "a roll ends, or says why not"},
		{"a total takes every node to cost the same", "internal/plan/totals.go",
			"				return price, nil\n", "				return 1, nil\n", "totals hold"},
		{"a rule cannot pause a pool", "internal/plan/assess.go",
			"	if fleet.Blind {\n", "	if fleet.Bounds.Paused = p.Paused; fleet.Blind {\n", "a freeze holds"},
		{"a rule's headroom is ignored", "internal/plan/headroom.go",
			"	h.Count = fleet.Bounds.Headroom\n", "", "demand is met|nothing leaks"},
		{"a forced roll never begins", "internal/plan/rule_roll.go",
			"forced := !p.CreatedBefore.IsZero() &&", "forced := false &&", "a roll ends, or says why not"},
		{"a budget's share is taken for the whole pool", "internal/plan/budget.go",
			"int(p.BudgetShare*float64(nodes)+1e-9)", "nodes*min(int(p.BudgetShare*100), 1)", "budgets hold|no order is doubled|hedging is bounded"},
		{"a budget forgets the nodes that are closed", "internal/plan/budget.go",
			"return voluntary(n.ClosedFor()) && ", "return false && ", "budgets hold"},
		{"a call that ignores its context is waited for", "scaler/call.go",
			"windUpTime = 200 * time.Millisecond", "windUpTime = time.Hour", "no pool waits for another|" + busy}, // the wait also ages the last look,
	}
}

// ruleMutations show only where pods have rules.
func ruleMutations() []mutation {
	const wayOut, unmet = "evicted pods have somewhere to go", "demand is met|demand is met during faults"
	return []mutation{
		{"rules do not count running work", "internal/plan/draft/census.go",
			"		c.count(p.runningWith(c.tag))\n", "", wayOut + "|nothing leaks|" + unmet},
		{"a spread ignores its MaxSkew", "internal/tally/tally.go",
			"has-least <= max(r.MaxSkew, 1)", "has-least <= 1", unmet},
		{"pods are evicted on the strength of other moves", "internal/plan/swap.go",
			" || e.fleet.Settled(n) {", " || true {", wayOut},
		{"nodes are bought for work that waits on a silent group", "internal/plan/draft/seat.go",
			"x.wary && n.IsPlanned()", "false", "nothing is bought in vain"},
	}
}

// TestBreaksAreNoticed runs the simulation on each broken scaler. The sources stay as they are.
func TestBreaksAreNoticed(t *testing.T) {
	verdict := regexp.MustCompile(`failed after (\d+) tests: broken promise "([^"]+)"`)
	for _, m := range slices.Concat(mutations(), ruleMutations()) {
		t.Run(m.name, func(t *testing.T) {
			test := "^TestHistories$"
			switch first, _, _ := strings.Cut(m.promise, "|"); first {
			case "hedging is bounded":
				test = "^TestScarcity$"
			case "totals hold", "budgets hold", "a freeze holds", "a roll ends, or says why not":
				test = "^TestLastingFleets$"
			}
			if slices.Contains(ruleMutations(), m) {
				test = "^TestTopology$"
			}
			out, err := exec.CommandContext(t.Context(), "go", "test", "-overlay", m.overlay(t), "-vet=off", ".",
				"-run", test, "-rapid.checks=10000", "-rapid.shrinktime=0").CombinedOutput()
			require.Error(t, err, "it went unnoticed")
			found := verdict.FindStringSubmatch(string(out))
			require.NotNil(t, found, "it failed, but on no promise:\n%s", out)
			require.Contains(t, strings.Split(m.promise, "|"), found[2], "%s", out)
			passed, err := strconv.Atoi(found[1])
			require.NoError(t, err)
			t.Logf("history %d broke %q", passed+1, found[2])
		})
	}
}

// TestBreaksCompile is the quick check after a change to the scaler.
func TestBreaksCompile(t *testing.T) {
	for _, m := range slices.Concat(mutations(), ruleMutations()) {
		t.Run(m.name, func(t *testing.T) {
			out, err := exec.CommandContext(t.Context(), "go", "build", "-overlay", m.overlay(t), filepath.Join("..", "..", filepath.Dir(m.file))).CombinedOutput()
			require.NoError(t, err, "%s", out)
		})
	}
}

func (m mutation) overlay(t *testing.T) (path string) {
	t.Helper()
	original, err := filepath.Abs(filepath.Join("..", "..", m.file))
	require.NoError(t, err)
	source, err := os.ReadFile(original)
	require.NoError(t, err)
	require.Equal(t, 1, strings.Count(string(source), m.from), "%s must have this text once: %s", m.file, m.from)

	dir := t.TempDir()
	broken, path := filepath.Join(dir, "broken.go"), filepath.Join(dir, "overlay.json")
	require.NoError(t, os.WriteFile(broken, []byte(strings.Replace(string(source), m.from, m.to, 1)), 0o600))
	overlay, err := json.Marshal(map[string]any{"Replace": map[string]string{original: broken}})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, overlay, 0o600))
	return path
}
