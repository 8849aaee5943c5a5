package plan

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/nodescale/nodescale/internal/plan/why"
)

func TestReport(t *testing.T) {
	check(t, func(s *scene) []string {
		s.fleet.Buy(s.view.Waiting, s.fleet.Groups())
		var p Plan
		p.report(s.fleet, s.evidence, s.Pool, Current, &Memory{})
		return append(tell(p.Skips...), fields(p.Pools[0].Groups[0], "Size", "Ready", "Booting", "Closed", "Deleting"))
	}, []row{
		{"each node is counted once", "a: Ready, Ready closed=idle, Booting, Failed, Deleting", "Size=4 Ready=1 Booting=1 Closed=1 Deleting=1"},
		{"ordered nodes count, and planned ones do not", "pool work=1 | a: Booting owed", "Size=1 Booting=1"},
		{"no group is skipped when none is needed", "a Barred=backoff", ""},
		{"each group that was passed over says why", "pool work=1 cpus=2 | a Barred=backoff | b Max=0 | c cpus=1 | d | e", "skip a backoff; skip b group_maximum; skip c unsuitable; skip e less_preferred"},
		{"a group that was bought from is not skipped", "pool work=5 | a Max=1 | b", ""},
	})
}

func TestAPoolThatIsBehindReportsOnlyWhatStands(t *testing.T) {
	for part, want := range map[Part]row{
		Current:  {"current", "a", "fail a late; keep busy until 1m; wake in 1m"},
		Outdated: {"outdated", "a", "fail a late; keep busy until 1m; wake in 1m"},
		Behind:   {"behind", "a", "keep busy until 1m; wake in 1h"},
		Unread:   {"unread", "a", "wake in 1h"},
	} {
		check(t, func(s *scene) []string {
			s.fleet.Fail("a", "", why.Decision{Reason: why.Late})
			s.fleet.Say(why.Decision{Kind: why.Keep, Reason: why.Busy, Until: now().Add(time.Minute)})
			p := Plan{Wake: now().Add(time.Hour)}
			p.report(s.fleet, s.evidence, s.Pool, part, &Memory{})
			return append(tell(slices.Concat(p.Failures, p.Standing)...), "wake in "+short(p.Wake))
		}, []row{want})
	}
}

func TestReportSavesRecordsWithoutChangingTheMapThatClonesShare(t *testing.T) {
	s := newScene(t, "a: Ready, Ready unrecorded, Booting owed")
	before := s.state.Clone()
	s.fleet.Nodes()[0].Edit().Moving = true
	new(Plan).report(s.fleet, s.evidence, s.Pool, Current, &Memory{})
	assert.Equal(t, []string{"a1", "a2"}, slices.Sorted(maps.Keys(s.state.Groups["a"].Nodes.ByID())))
	assert.True(t, s.state.Groups["a"].Nodes.Get("a1").Moving)
	assert.False(t, before.Groups["a"].Nodes.Get("a1").Moving)
}
