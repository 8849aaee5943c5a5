package plan

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/nodescale/nodescale/internal/plan/draft"
)

func (s *scene) assess() {
	s.fleet, s.evidence = assess(s.Pool, s.view, s.state, Input{Policy: s.policy, Now: now(), Memory: &Memory{}})
}

func (s *scene) lives() (names []string) {
	for _, n := range s.fleet.Nodes() {
		names = append(names, lives()[n.Life])
	}
	return names
}

// The cloud calls these nodes running, unless a row says otherwise.
func TestTheLifeOfANode(t *testing.T) {
	rows := []row{
		{"a pending node is booting", "a: State=pending unrecorded", "Booting"},
		{"a pending node has its whole timeout", "a: State=pending Ordered=-14m AbsentSince=-14m", "Booting"},
		{"a node that stays pending is late", "a: State=pending Ordered=-15m AbsentSince=-15m", "Late"},
		{"coming up starts the join timeout afresh", "a: Ordered=-14m AbsentSince=-14m", "Booting"},
		{"a new node that stays absent never joined", "a: Ordered=-12m AbsentSince=-10m Up", "NeverJoined"},
		{"a node that joins is ready, however late", "a: Joined Ordered=-1h AbsentSince=-1h Up", "Ready"},
		{"the workload's word beats a pending listing", "a: State=pending Joined", "Ready"},
		{"a node with work has joined", "a: busy", "Ready"},
		{"a spent node has joined", "a: Spent Ordered=-1m", "Ready"},
		{"a node that drops out is missing", "a: AbsentSince=-9m Up", "Missing"},
		{"a node that stays missing is lost", "a: AbsentSince=-10m Up", "Lost"},
		{"a young stranger is booting", "a: unrecorded Created=-1m", "Booting"},
		{"an old stranger is missing", "a: unrecorded Created=-1h", "Missing"},
		{"an empty node that is powered off is stopped", "a: State=stopped Joined", "Stopped"},
		{"a node that stays stopped is lost", "a: State=stopped AbsentSince=-10m Up", "Lost"},
		{"the cloud's word fails an empty node", "a: State=failed Joined", "Failed"},
		{"a failed node with work is doubtful", "a: State=failed busy", "Doubtful"},
		{"a joined node in an unknown state is not judged", "a: State=unknown Joined", "Unknown"},
		{"an overdue node in an unknown state is doubtful", "a: State=unknown Ordered=-1h AbsentSince=-1h", "Doubtful"},
		{"the cloud's word makes a node deleting", "a: State=deleting Joined", "Deleting"},
		{"a removed node is deleting though listed as running", "a: Joined RemovedAt=-14m", "Deleting"},
		{"a node that outlives its removal is judged anew", "a: Joined RemovedAt=-15m", "Ready"},
		{"a node that others deleted may be made anew", "a: Joined RemovedAt=-2m ByOthers", "Ready"},
		{"no node is lost while the workload is unseen", "pool Blind | a: AbsentSince=-1h Up", "Unknown"},
		{"no node fails to join while the workload is unseen", "pool Blind | a: Ordered=-1h AbsentSince=-1h Up", "Unknown"},
		{"a node can be late while the workload is unseen", "pool Blind | a: State=pending Ordered=-1h AbsentSince=-1h", "Late"},
		{"a failed node may have work while the workload is unseen", "pool Blind | a: State=failed", "Doubtful"},
		{"an unlisted group keeps its last known nodes", "a ReadErr=transient: Ready, Booting AbsentSince=-1m, RemovedAt=-1m, Blamed", "Unknown; Booting; Deleting; Doubtful"},
		{"a group that does not exist is believed at first", "a ReadErr=not_found BlindSince=-1m: Ready", "Unknown"},
		{"a group that does not exist is doubted after the listing lag", "a ReadErr=not_found BlindSince=-2m: Ready", "Doubtful"},
	}
	check(t, func(s *scene) []string { s.assess(); return s.lives() }, rows)
	for life := range draft.Deleting + 1 {
		reached := slices.ContainsFunc(rows, func(r row) bool { return slices.Contains(strings.Split(r.want, "; "), lives()[life]) })
		assert.True(t, reached, "no row reaches life %d", life)
	}
}

func TestAssessCountsOrdersAndFindsEvidence(t *testing.T) {
	check(t, func(s *scene) []string {
		s.assess()
		lines, e := slices.Concat(s.lives(), tellOrders(s.state.Groups["a"]), s.outcome()), s.evidence[0]
		return append(lines, fields(struct{ Proven, Vanished, Survivors, Assumed any }{
			ifSet(e.proven), ifSet(e.vanished), ifSet(strings.Join(e.survivors, " ")), ifSet(s.fleet.Assumed()),
		}, "Proven", "Vanished", "Survivors", "Assumed"))
	}, []row{
		{"accepted nodes count before they are listed", "a: order Count=3 Accepted=2", "Booting; Booting; Final 2/3"},
		{"a listed member is not counted twice", "a: order Count=2 Accepted=2, Joined OrderID=o unrecorded", "Ready; Booting; Final 2/2; Proven=-1m"},
		{"an order with no answer counts in full", "a: order Count=2 UnsureSince=-1m", "Booting; Booting; Unsure 0/2; unmet a x2 unsure until 1m"},
		{"an order that is to be repeated counts in full", "a: order Count=1 RepeatAt=5s", "Booting; Open 0/1; unmet a x1 retry_later until 5s"},
		{"a nameless machine fills an order that lacks one", "a: order Count=1 UnsureSince=-1m, State=pending unrecorded", "Booting; Final 1/1"},
		{"a nameless machine is no member of an order that was refused", "a: order Count=1 RepeatAt=5s, State=pending unrecorded", "Booting; Booting; Open 0/1; unmet a x1 retry_later until 5s"},
		{"an unsure order is forgotten after the listing lag", "a: order Count=2 UnsureSince=-2m Reached=-2m", ""},
		{"accepted nodes that never show have vanished", "a: order Count=2 Accepted=2 Reached=-2m", "Vanished=2"},
		{"an order is remembered while its group is unseen", "a ReadErr=transient: order Count=1 Accepted=1 Reached=-1h", "Unknown; Final 1/1; fail a unobserved"},
		{"a new node that disappears has vanished", "a: Booting unlisted", "Vanished=1"},
		{"a node that had joined has not vanished", "a: Ready unlisted", ""},
		{"a node that outlives its removal is noted", "a: Joined RemovedAt=-15m", "Ready; Survivors=a1"},
		{"an unseen workload is reported", "pool Blind | a", "fail unobserved"},
		{"a group that was never listed may be full", "a Max=4 Listed=false ReadErr=transient", "fail a unobserved; Assumed=4"},
		{"a group that is never listed counts as empty in the end", "a Listed=false ReadErr=transient BlindSince=-15m", "fail a unobserved"},
		{"a group that does not exist is not full", "a Listed=false ReadErr=not_found", "fail a unobserved"},
	})
}

func ifSet[T comparable](v T) any {
	if v == *new(T) {
		return nil
	}
	return v
}

func TestTheFloorIsTheHighestMinimum(t *testing.T) {
	check(t, func(s *scene) []string {
		s.assess()
		return []string{fmt.Sprint(s.fleet.Floor, " ", s.fleet.FloorFor)}
	}, []row{
		{"the pool's", "pool Min=3 MinNodes=2 | a Min=2", "3 minimum"},
		{"the sum of the groups'", "pool Min=3 | a Min=2 | b Min=2", "4 group_minimum"},
		{"the workload's", "pool Min=3 MinNodes=5 | a Min=4", "5 wanted"},
	})
}
