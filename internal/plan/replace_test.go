package plan

import (
	"fmt"
	"testing"

	"github.com/nodescale/nodescale/internal/plan/draft"
)

// replaceBy runs the engine with one rule.
func (s *scene) replaceBy(r rule) []string {
	replace(s.fleet, []rule{r}, s.drains(), newBudget(s.fleet, s.Pool), 0)
	lines := s.outcome()
	for _, n := range s.fleet.Nodes() {
		if !n.Record.StayUntil.IsZero() {
			lines = append(lines, n.ID+" stays until "+short(n.Record.StayUntil))
		}
	}
	return lines
}

// The made-up rule moves the nodes of the first group to the second, one at a time.
func TestReplace(t *testing.T) {
	check(t, func(s *scene) []string {
		return s.replaceBy(rule{
			reason: "old", atOnce: 1,
			wants:  func(n *draft.Node) bool { return n.Group.Index() == 0 },
			groups: func(*draft.Node) []*draft.Group { return s.fleet.Groups()[1:] },
		})
	}, []row{
		{"the replacement is bought first", "a: Ready busy | b", "buy b old; keep a1 replacing"},
		{"a booting replacement is waited for", "a: Ready busy | b: Booting", "keep a1 replacing"},
		{"the node goes once its replacement is ready", "a: Ready busy | b: Ready", "a1 leaves old"},
		{"the emptiest goes first, and one at a time", "a: Ready busy=2, Ready busy=1 | b: Ready", "a2 leaves old"},
		{"a move under way comes before an emptier node", "a: Ready busy=1, Ready busy=2 Moving | b: Ready", "a2 leaves old"},
		{"nothing is bought unless all of the work has room", "a: Ready busy=4 | b cpus=2 Max=1", "keep a1 busy"},
		{"the pool's maximum must leave room for both", "pool Max=1 | a: Ready busy | b", "keep a1 busy"},
		{"a node with no group to go to stays", "a: Ready busy", ""},
		{"a group's minimum keeps a node", "a Min=1: Ready busy | b: Ready", "keep a1 group_minimum"},
		{"a node of the pool's minimum is replaced first", "pool Min=1 | a: Ready | b", "buy b old; keep a1 replacing"},
		{"a pinned node stays", "a: Ready busy Pinned=x | b: Ready", "keep a1 pinned"},
		{"held work stays", "a: Ready busy held | b: Ready", "keep a1 held"},
		{"a node that waiting work needs stays", "a: Ready busy needed=waiting_work | b: Ready", ""},
		{"nothing more is bought once the drain has begun", "a: Ready busy closed=old | b", "a1 leaves old"},
		{"a drain that takes too long is given up for as long", "a: Ready busy closed=old ClosedAt=-20m | b: Ready", "a1 stays until 20m"},
		{"a node that was given up is left alone", "a: Ready busy StayUntil=1m | b: Ready", "a1 stays until 1m"},
		{"a node that was given up is tried again later", "a: Ready busy StayUntil=0s | b: Ready", "a1 leaves old"},
		{"nothing moves while the workload is unseen", "pool Blind | a: Ready busy | b: Ready", ""},
		{"nothing is bought while the store is down", "pool StoreDown | a: Ready busy | b", ""},
	})
}

func TestRoll(t *testing.T) {
	const group = "a Revision=new"
	check(t, func(s *scene) []string {
		s.Outdated = true
		keepRolling(s.fleet, s.Pool, s.drains())
		return s.replaceBy(outdated(s.fleet, s.Pool))
	}, []row{
		{"the replacement is bought first", group + ": Ready busy Revision=old", "buy a outdated; keep a1 replacing"},
		{"an unknown revision is left alone", group + ": Ready busy", ""},
		{"an empty node needs no replacement", group + ": Ready Revision=old, Ready Revision=new", "a1 leaves outdated"},
		{"but it is left to fall idle until a new one works", group + ": Ready Revision=old", ""},
		{"nor does it take the work of another", group + ": Ready busy Revision=old, Ready Revision=old", "buy a outdated; keep a1 replacing"},
		{"an empty node that its group's minimum needs is replaced", group + " Min=1: Ready Revision=old", "buy a outdated; keep a1 replacing"},
		{"a closed node uses up the budget", "pool BudgetNodes=1 | " + group + ": Ready busy Revision=old closed=outdated, Ready Revision=old", "a1 leaves outdated; keep a2 budget"},
		{"so does one that another rule has closed", "pool BudgetNodes=1 | " + group + ": Ready busy closed=move_back, Ready Revision=old", "keep a2 budget"},
		{"a hole keeps the next node from going first", "pool BudgetNodes=1 Max=2 DeleteFirst | " + group + " ReadyBefore=2: Ready busy Revision=old, Failed Revision=old", "keep a1 stalled"},
		{"but not from being replaced", "pool BudgetNodes=1 | " + group + " ReadyBefore=2: Ready busy Revision=old", "buy a outdated; keep a1 replacing"},
		{"a slow drain is not given up", group + ": Ready busy Revision=old closed=outdated ClosedAt=-9h", "a1 leaves outdated"},
		{"a closed node stays if the minimum has lost its replacement", "pool Min=1 | " + group + ": Ready Revision=old closed=outdated", "buy a outdated; keep a1 replacing"},
		{"so does one that is in doubt", "pool Min=1 | " + group + ": Ready Revision=old closed=outdated InDoubt", ""},
		{"held work stays", group + ": Ready busy held Revision=old, Ready", "keep a1 held"},
		{"a deadline moves held work", "pool ForceRollAfter=1h | " + group + ": Ready busy held Revision=old, Ready", "a1 leaves outdated"},
		{"a full pool stalls", "pool Max=1 | " + group + ": Ready busy Revision=old", "keep a1 stalled"},
		{"a full pool may delete first", "pool Max=1 DeleteFirst | " + group + ": Ready busy Revision=old", "a1 leaves outdated"},
		{"a machine that never joined stops the roll", group + ": Ready busy Revision=old, NeverJoined Revision=new | b", "keep a1 stalled until 1h"},
		{"it does not if its like has joined since", group + " Delivered=0s: Ready Revision=old, NeverJoined Revision=new, Ready Revision=new", "a1 leaves outdated"},
		{
			"one node is tried later, and none is deleted first", "pool DeleteFirst | " + group + " DudAt=-1h DudRevision=new: Ready busy=4 Revision=old, Ready busy=4 Revision=old",
			"buy a outdated; keep a1 replacing; keep a2 stalled",
		},
	})
}

func TestHeadroom(t *testing.T) {
	check(t, func(s *scene) []string { return []string{fmt.Sprint(headroom(s.fleet, s.Pool).Count)} }, []row{
		{"a share is rounded up", "pool headroom=0 HeadroomShare=0.5 | a: Ready busy=3", "2"},
		{"the count is the least", "pool headroom=3 HeadroomShare=0.5 | a: Ready busy=3", "3"},
		{"with no work a share keeps none", "pool headroom=0 HeadroomShare=0.5 | a: Ready", "0"},
	})
}

func TestMoveBack(t *testing.T) {
	check(t, func(s *scene) []string { return s.replaceBy(moveBack(s.fleet, s.Pool, false)) }, []row{
		{"it is off by default", "a | b: Ready busy", ""},
		{"a preferred node is bought first", "pool MoveBack=1 | a | b: Ready busy", "buy a move_back; keep b1 replacing"},
		{"as many move at a time as the pool says", "pool MoveBack=2 | a: Ready | b: Ready busy, Ready busy, Ready busy", "b1 leaves move_back; b2 leaves move_back"},
		{"the least preferred moves first", "pool MoveBack=1 | a: Ready | b: Ready busy | c: Ready busy=2", "c1 leaves move_back"},
		{"nothing moves between equal groups", "pool MoveBack=1 | a: Ready | b Priority=0: Ready busy", ""},
		{"nothing moves to a group that the work does not fit, and it says so", "pool MoveBack=1 | a cpus=0 | b: Ready busy", "keep b1 busy"},
		{"an empty node is left to shrinking", "pool MoveBack=1 | a | b: Ready", ""},
		{"no move starts early in a paid period", "pool MoveBack=1 | a: Ready | b BillingPeriod=1h: Ready busy Created=-44m", ""},
		{"a move starts near the end of a paid period", "pool MoveBack=1 | a: Ready | b BillingPeriod=1h: Ready busy Created=-45m", "b1 leaves move_back"},
		{"a slow replacement is waited for into the next period", "pool MoveBack=1 | a: Booting | b BillingPeriod=1h: Ready busy Moving Created=-61m", "keep b1 replacing"},
	})
	// The work of c1 might land on b1, which has the headroom, and not on a1.
	const besideHeadroom = "a Max=1: Ready | b cpus=8: Ready busy Pinned=x | c cpus=1 Priority=-1: Ready busy"
	check(t, func(s *scene) []string {
		provision([]*pool{s.pool})
		return s.replaceBy(moveBack(s.fleet, s.Pool, s.lack.unmet))
	}, []row{
		{"no move begins while demand is unmet", "pool MoveBack=1 | a: Ready | b: Ready busy | c Min=1 Barred=backoff", "unmet c x1 backoff"},
		{"a move goes on while demand is unmet", "pool MoveBack=1 | a: Ready | b: Ready busy closed=move_back | c Min=1 Barred=backoff", "b1 leaves move_back; unmet c x1 backoff"},
		{"a move begins if the headroom could follow", "pool MoveBack=1 headroom=4 | " + besideHeadroom, "c1 leaves move_back; keep b1 pinned"},
		{"no move begins if the headroom could not follow", "pool MoveBack=1 headroom=5 | " + besideHeadroom, "keep b1 pinned"},
	})
}

func TestConsolidate(t *testing.T) {
	const due = "Ready busy Underused UnderusedSince=-10m"
	check(t, func(s *scene) []string { return s.replaceBy(consolidate(s.fleet, s.Pool)) }, []row{
		{"a node waits as long as an idle one", "a: Ready busy Underused, Ready busy", "keep a1 idle_timeout until 10m"},
		{"a node goes once its work has fitted for that long", "a: " + due + ", Ready busy", "a1 leaves underused"},
		{"a paid period is used up first", "a BillingPeriod=1h: " + due + " Created=-30m, Ready busy", "keep a1 paid_for until 25m"},
		{"nothing is bought, and no empty node is filled", "a: " + due + ", Ready busy=4, Ready", "keep a1 busy"},
		{"two nodes do not move onto each other", "a: " + due + ", " + due, "a1 leaves underused"},
		{"a drain ends when the work no longer fits", "a: Ready busy closed=underused, Ready busy=4", "keep a1 busy; a1 stays until 20m"},
		{"the pool's minimum holds", "pool Min=2 | a: " + due + ", Ready busy", ""},
		{"the headroom stays whole", "pool headroom=1 | a: " + due + ", Ready busy=4", "keep a1 busy"},
		{"headroom with room to spare is no obstacle", "pool headroom=1 | a: " + due + ", Ready busy", "a1 leaves underused"},
		{"it is off without a drainer", "pool HasDrainer=false | a: " + due + ", Ready busy", ""},
	})
}

func TestEnforceMaximums(t *testing.T) {
	check(t, func(s *scene) []string { enforceMaximums(s.fleet); return s.outcome() }, []row{
		{"a pool at its maximum loses nothing", "pool Max=2 | a Max=2: Ready, Ready", ""},
		{"empty nodes go first", "pool Max=1 | a: Ready busy, Ready", "a2 leaves maximum"},
		{"closed nodes go before open ones", "pool Max=1 | a: Ready busy, Ready busy closed=maximum", "a2 leaves maximum"},
		{"booting nodes go before ready ones", "pool Max=1 | a: Ready, Booting", "a2 leaves maximum"},
		{"the least preferred go first", "pool Max=1 | a: Ready | b: Ready", "b1 leaves maximum"},
		{"a group's minimum holds if it can", "pool Max=1 | a: Ready | b Min=1: Ready", "a1 leaves maximum"},
		{"a group's minimum keeps no cordoned node", "pool Max=1 | a Min=1: Ready Cordoned | b: Ready", "a1 leaves maximum"},
		{"the pool's maximum beats a group's minimum", "pool Max=0 | a Min=1: Ready", "a1 leaves maximum"},
		{"a node above its group's maximum also lowers the pool", "pool Max=1 | a Max=0: Ready busy | b: Ready", "a1 leaves group_maximum"},
		{"a pinned node counts but stays", "pool Max=1 | a: Ready Pinned=x, Ready busy", "a2 leaves maximum"},
		{"no sound node goes for one that is going anyway", "pool Max=1 | a: Ready, Failed, Deleting", ""},
		{"nothing goes while the workload is unseen", "pool Blind Max=0 | a: Ready", ""},
	})
}

func TestLoweredMaximum(t *testing.T) {
	const over = "Ready busy leaves=group_maximum"
	check(t, func(s *scene) []string { return s.replaceBy(loweredMaximum(s.fleet, s.Pool)) }, []row{
		{"an empty node needs no replacement", "a Max=0: Ready leaves=group_maximum | b", "a1 leaves group_maximum"},
		{"work that finishes needs no replacement", "pool WorkFinishes | a Max=0: " + over + " | b", "a1 leaves group_maximum"},
		{"work is not evicted before it has room", "a Max=0: " + over + " | b", "a1 leaves group_maximum but waits replacing; buy b group_maximum"},
		{"work is evicted once it has room", "a Max=0: " + over + " | b: Ready", "a1 leaves group_maximum"},
		{"a group that will be back is waited for", "a Max=0: " + over + " | b Barred=backoff", "a1 leaves group_maximum but waits replacing"},
		{"the node goes if no replacement can be had", "a Max=0: " + over, "a1 leaves group_maximum"},
		{"a wanted node stays open until it is replaced", "pool MinNodes=1 | a Max=0: Ready leaves=group_maximum | b", "a1 leaves group_maximum but stays open replacing; buy b group_maximum"},
		{"a third of the drain budget moves at a time", "pool MaxDraining=3 | a Max=0: " + over + ", " + over + " | b: Ready", "a1 leaves group_maximum; a2 leaves group_maximum but waits drain_budget"},
		{"nothing replaces a node above the pool's maximum", "a: Ready busy leaves=maximum | b", "a1 leaves maximum"},
	})
}

func TestANodeStaysWithTheRuleThatDrainedIt(t *testing.T) {
	check(t, func(s *scene) []string {
		replace(s.fleet, rules(s.fleet, s.Pool, s.lack), s.drains(), newBudget(s.fleet, s.Pool), 0)
		return s.outcome()
	}, []row{
		{"moving back does not take a consolidated node", "pool MoveBack=1 | a: Ready busy | b: Ready closed=underused", "b1 leaves underused"},
	})
}
