package scaler_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/ratelimit"
	"github.com/nodescale/nodescale/scaler"
)

// A scarceWorld hedges. Its groups are called A, B, C and so on, and say nothing when they run out.
type scarceWorld struct {
	*world
	groups []*fake.Group
}

func newScarceWorld(t *testing.T, groups int) scarceWorld {
	t.Helper()
	w := scarceWorld{world: newWorld(t)}
	var nodes []provider.NodeGroup
	for i := range groups {
		g := w.cloud.Group(string(rune('A' + i)))
		w.groups, nodes = append(w.groups, g), append(nodes, g)
	}
	w.use(nodes...)
	w.runOutBy(fake.StaySilent)
	w.pool.Hedge, w.pool.IdleTimeout = true, minute
	return w
}

func (w scarceWorld) runOutBy(s fake.Shortage) {
	for _, g := range w.groups {
		g.SetShortage(s, 45*second)
	}
}

func (w scarceWorld) bootIn(d time.Duration) {
	for _, g := range w.groups {
		g.SetBootTime(d)
	}
}

func (w scarceWorld) billByTheHour() {
	for _, g := range w.groups {
		g.SetTemplate(provider.Template{BillingPeriod: hour})
	}
}

func (w scarceWorld) hideWithdraw() {
	for i, g := range w.groups {
		w.pool.Groups[i].Nodes = withoutWithdraw{g}
	}
}

// sellOut leaves the n most preferred groups with no stock.
func (w scarceWorld) sellOut(n int) {
	for _, g := range w.groups[:n] {
		g.SetStock(0)
	}
}

func (w scarceWorld) restock() {
	for _, g := range w.groups {
		g.SetStock(fake.Unlimited)
	}
}

// burst submits jobs of 5 minutes, and returns how long the last of them waits.
func (w scarceWorld) burst(jobs int) (wait time.Duration) {
	w.t.Helper()
	began := w.now()
	for w.ci.submit(jobs, 5*minute); len(w.ci.queue) > 0; w.pass() {
		wait = w.now() - began
		require.Less(w.t, wait, hour, "jobs still wait after %v", w.deals())
	}
	return wait
}

// rest runs until no machine is left. The story goes on two hours later, at time 0 and with an empty log.
func (w scarceWorld) rest() {
	w.t.Helper()
	for began := w.now(); len(w.cloud.Machines()) > 0; w.pass() {
		require.Less(w.t, w.now()-began, 2*hour, "machines are left after %v", w.deals())
	}
	w.clock.Advance(2 * hour)
	w.start, w.log = w.clock.Now(), nil
}

// warmUp lets the scaler see how long A takes to boot.
func (w scarceWorld) warmUp() {
	w.t.Helper()
	w.burst(1)
	w.rest()
}

// deals returns the orders, withdrawals and removals so far, or those of the given kinds, as "1m15s grow B×5 hedge".
func (w *world) deals(kinds ...scaler.Kind) (lines []string) {
	if len(kinds) == 0 {
		kinds = []scaler.Kind{scaler.Grow, scaler.Withdraw, scaler.Remove}
	}
	for _, d := range w.log {
		if slices.Contains(kinds, d.Kind) {
			lines = append(lines, fmt.Sprintf("%v %s %s×%d %s", d.at, d.Kind, d.Group, d.Count, d.Reason))
		}
	}
	return lines
}

// bought returns how many machines each group has made since time 0.
func (w *world) bought() map[string]int {
	made := map[string]int{}
	for _, m := range w.cloud.History() {
		if !m.Created.Before(w.start) {
			made[m.Group]++
		}
	}
	return made
}

// reportOn returns what the last pass said of the group.
func (w *world) reportOn(g *fake.Group) scaler.GroupReport {
	groups := w.report.Pools[0].Groups
	return groups[slices.IndexFunc(groups, func(r scaler.GroupReport) bool { return r.Name == g.Name() })]
}

func TestOnlyTheFirstBurstOfAStockoutWaitsLongerThanABoot(t *testing.T) {
	for _, tc := range []struct {
		shortage    fake.Shortage
		out         int
		boot, first time.Duration
	}{
		{fake.StaySilent, 1, minute, 2*minute + 15*second},
		{fake.StaySilent, 3, minute, 4*minute + 30*second},
		{fake.StaySilent, 6, minute, 4*minute + 30*second},
		{fake.StaySilent, 1, 4 * minute, 9*minute + 10*second},
		{fake.StaySilent, 6, 4 * minute, 18*minute + 20*second},
		{fake.FailLate, 1, minute, minute + 50*second},
		{fake.FailLate, 3, minute, 3*minute + 30*second},
		{fake.FailLate, 6, minute, 3*minute + 30*second},
		{fake.FailAndRetry, 3, 4 * minute, 6*minute + 30*second},
	} {
		how := map[fake.Shortage]string{fake.StaySilent: "say nothing", fake.FailLate: "fail late", fake.FailAndRetry: "fail and retry"}[tc.shortage]
		t.Run(fmt.Sprintf("%d %s, and a boot takes %v", tc.out, how, tc.boot), func(t *testing.T) {
			w := newScarceWorld(t, 8)
			w.runOutBy(tc.shortage)
			w.bootIn(tc.boot)
			w.warmUp()

			w.sellOut(tc.out)
			assert.InDelta(t, tc.first.Seconds(), w.burst(10).Seconds(), 10, "the first burst, to within a pass")
			w.rest()

			// The work goes to a group that has delivered, and each that has failed gets one probe.
			var want []string
			for _, g := range w.groups[:tc.out] {
				want = append(want, "0s grow "+g.Name()+"×1 probe")
			}
			want = append(want, "0s grow "+w.groups[tc.out].Name()+"×10 waiting_work")
			assert.Equal(t, tc.boot, w.burst(10))
			assert.Equal(t, want, w.deals(scaler.Grow)[:len(want)])
			w.rest()

			w.restock()
			assert.Equal(t, tc.boot, w.burst(10))
			assert.Equal(t, want, w.deals(scaler.Grow))
			w.rest()

			assert.Equal(t, tc.boot, w.burst(10))
			assert.Equal(t, []string{"0s grow A×10 waiting_work"}, w.deals(scaler.Grow), "the probe has shown that A is back")
			assert.Zero(t, w.ci.killed)
		})
	}
}

func TestEveryKindOfDemandIsHedged(t *testing.T) {
	for reason, demand := range map[scaler.Reason]func(w *world){
		scaler.ReasonWaitingWork: func(w *world) { w.ci.submit(5, hour) },
		scaler.ReasonWanted:      func(w *world) { w.want(5) },
		scaler.ReasonMinimum:     func(w *world) { w.pool.Min = 5 },
		scaler.ReasonHeadroom:    func(w *world) { w.pool.Headroom = scaler.Headroom{Resources: slots(1), Count: 5} },
	} {
		start := func(t *testing.T, shortage fake.Shortage, out int) scarceWorld {
			t.Helper()
			w := newScarceWorld(t, 8)
			w.runOutBy(shortage)
			w.warmUp()
			w.sellOut(out)
			demand(w.world)
			w.update()
			return w
		}
		t.Run(string(reason), func(t *testing.T) {
			w := start(t, fake.StaySilent, 1)
			w.runUntil(20 * minute)
			assert.Equal(t, []string{
				"0s grow A×5 " + string(reason),
				"1m15s grow B×5 hedge",
				"2m15s withdraw A×4 overdue", // the fifth stays as a probe
				"15m10s withdraw A×1 late",
			}, w.deals())

			for _, shortage := range []fake.Shortage{fake.StaySilent, fake.FailLate} {
				for _, out := range []int{3, 6} {
					w = start(t, shortage, out)
					w.runUntil(5 * minute)
					assert.Equal(t, 5, w.running(), "%d are out: %v", out, w.deals())
				}
			}
		})
	}
}

func TestTwoSilentGroupsWidenTheSearchToOneMachineFromEachOther(t *testing.T) {
	w := newScarceWorld(t, 5)
	w.warmUp()
	w.sellOut(3)
	w.burst(10)
	assert.Equal(t, []string{
		"0s grow A×10 waiting_work",
		"1m15s grow B×10 hedge",
		"2m30s grow C×1 probe", "2m30s grow D×1 probe", "2m30s grow E×1 probe",
		"3m30s grow D×8 hedge",
	}, w.deals(scaler.Grow))
}

func TestOnlyTheMissingPartOfAnOrderIsHedged(t *testing.T) {
	w := newScarceWorld(t, 3)
	w.a.SetStock(3)
	assert.Equal(t, 2*minute+15*second, w.burst(5))
	assert.Equal(t, []string{"0s grow A×5 waiting_work", "1m15s grow B×2 hedge", "2m15s withdraw A×1 overdue"}, w.deals())
}

func TestWithNoBootTimeLearnedAnOrderIsOverdueAfterAQuarterOfTheTimeout(t *testing.T) {
	for timeout, want := range map[time.Duration]string{0: "3m45s grow B×5 hedge", 8 * minute: "2m0s grow B×5 hedge"} {
		w := newScarceWorld(t, 3)
		w.pool.ProvisionTimeout = timeout
		w.sellOut(1)
		w.burst(5)
		assert.Equal(t, []string{"0s grow A×5 waiting_work", want}, w.deals(scaler.Grow))
	}
}

func TestBootTimesAreLearnedFromAColdStart(t *testing.T) {
	for _, boot := range []time.Duration{minute, 4 * minute} {
		w := newScarceWorld(t, 3)
		w.bootIn(boot)
		w.burst(5)
		assert.Equal(t, [3]int{5, 0, 0}, w.sizes())
		assert.InDelta(t, boot.Seconds(), w.reportOn(w.a).BootTime.Seconds(), 10)
		assert.Equal(t, scaler.Good, w.reportOn(w.a).Health)
		assert.Zero(t, w.reportOn(w.b).BootTime)
		w.rest()

		w.restart()
		assert.Equal(t, boot, w.burst(5))
		assert.Equal(t, []string{"0s grow A×5 waiting_work"}, w.deals())
	}
}

func TestAGroupThatHasBecomeSlowerStillDeliversAndIsLearned(t *testing.T) {
	w := newScarceWorld(t, 3)
	w.warmUp()
	w.a.SetBootTime(4 * minute)
	for _, learned := range []time.Duration{2 * minute, 4 * minute} {
		w.burst(5)
		w.rest()
		assert.Equal(t, learned, w.reportOn(w.a).BootTime)
		assert.Equal(t, scaler.Good, w.reportOn(w.a).Health)
	}
	assert.Equal(t, 4*minute, w.burst(5))
	assert.Equal(t, []string{"0s grow A×5 waiting_work"}, w.deals())
}

func TestBootTimesThatVaryCauseFewSecondOrders(t *testing.T) {
	w := newScarceWorld(t, 3)
	w.pool.IdleTimeout = scaler.Immediately
	random := rand.New(rand.NewPCG(1, 2))
	for range 40 {
		w.a.SetBootTime(time.Duration(60+random.IntN(61)) * second)
		w.ci.submit(3, 10*second)
		w.runFor(3 * minute)
	}
	assert.Equal(t, 120, w.ci.finished)
	assert.LessOrEqual(t, len(w.said(scaler.Grow, scaler.ReasonHedge)), 4, "%v", w.deals(scaler.Grow))
}

func TestALaggingListingCausesNoSecondOrder(t *testing.T) {
	w := newScarceWorld(t, 3)
	w.cloud.SetListingLag(90 * second)
	w.warmUp()
	w.burst(5)
	assert.Equal(t, map[string]int{"A": 5}, w.bought())
}

func TestTheLoserOfTheRaceIsGivenBack(t *testing.T) {
	for name, tc := range map[string]struct {
		bootOfA   time.Duration
		withdraws bool
		want      string
	}{
		"the first order wins":                   {100 * second, true, "1m45s withdraw B×5 hedge"},
		"the first order wins, with no Withdraw": {100 * second, false, "1m46s remove B×5 hedge"},
		"the second wins":                        {hour, true, "2m15s withdraw A×4 overdue"},
		"the second wins, with no Withdraw":      {hour, false, "2m16s remove A×4 overdue"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newScarceWorld(t, 3)
			if !tc.withdraws {
				w.hideWithdraw()
			}
			w.warmUp()
			w.a.SetBootTime(tc.bootOfA)
			w.ci.submit(5, hour)
			w.runUntil(10 * minute)
			assert.Equal(t, []string{"0s grow A×5 waiting_work", "1m15s grow B×5 hedge", tc.want}, w.deals())
			assert.Equal(t, 5, w.running())
		})
	}
}

func TestAPoolWithOneGroupWaitsForItsOrder(t *testing.T) {
	w := newScarceWorld(t, 1)
	w.warmUp()
	w.sellOut(1)
	w.ci.submit(5, hour)
	w.runUntil(10 * minute)
	w.restock()
	w.runUntil(12 * minute)
	assert.Equal(t, []string{"0s grow A×5 waiting_work"}, w.deals())
	assert.Len(t, w.ci.ends, 5)
	assert.Equal(t, scaler.Good, w.reportOn(w.a).Health)
}

func TestWhenAllGroupsAreOutWorkGoesToWhicheverComesBack(t *testing.T) {
	for name, shortage := range map[string]fake.Shortage{"silent": fake.StaySilent, "late": fake.FailLate} {
		for back := range 3 {
			t.Run(fmt.Sprint(name, " group ", back), func(t *testing.T) {
				w := newScarceWorld(t, 3)
				w.runOutBy(shortage)
				w.warmUp()
				w.sellOut(3)
				w.ci.submit(5, hour)
				w.runUntil(7 * minute)
				w.groups[back].SetStock(fake.Unlimited)
				w.runUntil(11 * minute)
				assert.Len(t, w.ci.ends, 5, "%v", w.deals())
				w.runUntil(25 * minute)
				var want [3]int
				want[back] = 5
				assert.Equal(t, want, w.sizes())
			})
		}
	}
}

func TestSecondOrdersObeyLimits(t *testing.T) {
	for name, tc := range map[string]struct {
		limit func(w *world)
		want  []string
	}{
		"a group's maximum": {
			func(w *world) { w.pool.Groups[1].Max = new(2) },
			[]string{"0s grow A×5 waiting_work", "1m15s grow B×2 hedge", "1m15s grow C×3 hedge"},
		},
		"a group that may have no node": {
			func(w *world) { w.pool.Groups[1].Max = new(0) },
			[]string{"0s grow A×5 waiting_work", "1m15s grow C×5 hedge"},
		},
		"a batch size": {
			func(w *world) { w.config.Pacing, w.pool.Pacing = pacing(3, 30*second), "api" },
			[]string{"0s grow A×3 waiting_work", "30s grow A×2 waiting_work", "1m15s grow B×3 hedge", "1m45s grow B×2 hedge"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newScarceWorld(t, 3)
			tc.limit(w.world)
			w.warmUp()
			w.sellOut(1)
			w.burst(5)
			assert.Equal(t, tc.want, w.deals(scaler.Grow))
		})
	}
}

func TestAWideSearchStaysWithinEveryLimit(t *testing.T) {
	for name, tc := range map[string]struct {
		poolMax  int
		batch    ratelimit.Batch
		withdraw bool
	}{
		"room for the work only":    {5, ratelimit.Batch{}, true},
		"the same with no Withdraw": {5, ratelimit.Batch{}, false},
		"a little more room":        {7, ratelimit.Batch{}, true},
		"two at a time":             {150, ratelimit.Batch{Size: 2, Delay: 30 * second}, true},
		"three booting":             {150, ratelimit.Batch{MaxBooting: 3}, true},
		"one booting":               {150, ratelimit.Batch{MaxBooting: 1}, true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newScarceWorld(t, 6)
			w.pool.Max, w.pool.Pacing, w.config.Pacing = tc.poolMax, "api", map[string]ratelimit.Batch{"api": tc.batch}
			if !tc.withdraw {
				w.hideWithdraw()
			}
			w.warmUp()
			w.sellOut(4)
			w.always = func() {
				machines := len(w.cloud.Machines())
				assert.LessOrEqual(t, machines, tc.poolMax)
				if tc.batch.MaxBooting > 0 {
					assert.LessOrEqual(t, machines-w.running(), tc.batch.MaxBooting)
				}
			}
			w.ci.submit(5, hour)
			w.runUntil(12 * minute)
			assert.Len(t, w.ci.ends, 5, "%v", w.deals())
			if tc.batch.Size > 0 {
				assert.Equal(t, tc.batch.Size, w.mostCreates(tc.batch.Delay))
			}
		})
	}
}

func TestRealDemandGoesBeforeAProbe(t *testing.T) {
	for name, tc := range map[string]struct {
		limit func(w *world)
		want  []string
	}{
		"in a full pool": {func(w *world) { w.pool.Max = 5 }, []string{"0s grow B×5 waiting_work"}},
		"in a batch": {
			func(w *world) { w.config.Pacing, w.pool.Pacing = pacing(5, 30*second), "api" },
			[]string{"0s grow B×5 waiting_work", "30s grow A×1 probe"},
		},
		"under a cap on booting": {
			func(w *world) {
				w.config.Pacing, w.pool.Pacing = map[string]ratelimit.Batch{"api": {MaxBooting: 5}}, "api"
			},
			[]string{"0s grow B×5 waiting_work"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newScarceWorld(t, 3)
			w.sellOut(1)
			w.warmUp()
			tc.limit(w.world)
			w.update()
			assert.Equal(t, minute, w.burst(5))
			assert.Equal(t, tc.want, w.deals(scaler.Grow))
		})
	}
}

func TestAFullPoolGivesUpOverdueMachinesToMakeRoom(t *testing.T) {
	for size, want := range map[int][]string{
		1: {"0s grow A×1 waiting_work", "1m15s withdraw A×1 make_room", "1m15s grow B×1 probe"},
		5: {
			"0s grow A×5 waiting_work",
			"1m15s withdraw A×2 make_room", "1m15s grow B×1 probe", "1m15s grow C×1 probe",
			"2m15s withdraw A×3 make_room", "2m15s grow B×3 waiting_work", // only now is B known to be better
		},
	} {
		w := newScarceWorld(t, 3)
		w.pool.Max = size
		w.warmUp()
		w.sellOut(1)
		w.burst(size)
		assert.Equal(t, want, w.deals())
	}
}

func TestAnOrderIsGivenTwoBootTimesWhereAnHourIsPaidInFull(t *testing.T) {
	w := newScarceWorld(t, 3)
	w.billByTheHour()
	w.warmUp()
	w.sellOut(1)
	assert.Equal(t, 3*minute, w.burst(5))
	assert.Equal(t, []string{"0s grow A×5 waiting_work", "2m0s grow B×5 hedge", "3m0s withdraw A×4 overdue"}, w.deals())
}

func TestNoMoreHoursAreSpentOnProbesThanThereIsWorkFor(t *testing.T) {
	w := newScarceWorld(t, 8)
	w.billByTheHour()
	w.warmUp()
	w.sellOut(2)
	w.burst(2)
	assert.Equal(t, map[string]int{"A": 2, "B": 2, "C": 1, "D": 1}, w.bought())
}

func TestMishapsDoubleNoSecondOrderAndNoProbe(t *testing.T) {
	for name, mishap := range map[string]func(w scarceWorld){
		"none":                       func(scarceWorld) {},
		"a restart after every pass": func(w scarceWorld) { w.always = w.restart },
		"each group's first reply is lost": func(w scarceWorld) {
			for _, g := range w.groups {
				g.Inject(fake.Fault{Op: fake.OpGrow, LoseReply: true, Times: 1})
			}
		},
		"both": func(w scarceWorld) {
			w.always = w.restart
			for _, g := range w.groups {
				g.Inject(fake.Fault{Op: fake.OpGrow, LoseReply: true, Times: 1})
			}
		},
		"the replies to withdrawals are lost": func(w scarceWorld) { w.cloud.Inject(fake.Fault{Op: fake.OpWithdraw, LoseReply: true}) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newScarceWorld(t, 5)
			w.warmUp()
			w.sellOut(3)
			mishap(w)
			w.ci.submit(5, hour)
			w.runUntil(20 * minute)
			assert.Equal(t, map[string]int{"A": 5, "B": 5, "C": 1, "D": 4, "E": 1}, w.bought())
			assert.Len(t, w.cloud.Machines(), 5)
			assert.Len(t, w.ci.ends, 5)
		})
	}
}

func TestLosingTheStateDuringARaceCostsOnlyTime(t *testing.T) {
	for _, at := range []time.Duration{30 * second, 90 * second, 3 * minute} {
		t.Run(fmt.Sprint(at), func(t *testing.T) {
			w := newScarceWorld(t, 3)
			w.warmUp()
			w.sellOut(1)
			w.ci.submit(5, hour)
			w.runUntil(at)
			w.config.Store = &scaler.MemoryStore{}
			w.restart()
			w.runUntil(20 * minute)
			assert.Equal(t, map[string]int{"A": 5, "B": 5}, w.bought())
			assert.Equal(t, [3]int{0, 5, 0}, w.sizes())
			assert.Len(t, w.ci.ends, 5)
		})
	}
}

func TestADryRunShowsASecondOrderAndPlacesNone(t *testing.T) {
	w := newScarceWorld(t, 3)
	w.warmUp()
	w.sellOut(1)
	w.ci.submit(5, hour)
	w.runUntil(minute)
	w.config.DryRun = true
	w.restart()
	w.runUntil(80 * second)
	assert.Equal(t, []string{"0s grow A×5 waiting_work", "1m15s grow B×5 hedge"}, w.deals())
	w.runUntil(5 * minute)
	assert.Equal(t, [3]int{5, 0, 0}, w.sizes())
}

func TestWithoutHedgeNothingIsOrderedUntilAnOrderHasFailed(t *testing.T) {
	for shortage, want := range map[fake.Shortage][]string{
		fake.StaySilent: {"0s grow A×5 waiting_work", "15m10s grow B×5 waiting_work", "30m20s grow C×5 waiting_work"},
		fake.FailLate:   {"0s grow A×5 waiting_work", "50s grow B×5 waiting_work", "1m40s grow C×5 waiting_work"},
	} {
		w := newScarceWorld(t, 5)
		w.pool.Hedge = false
		w.runOutBy(shortage)
		w.warmUp()
		w.sellOut(2)
		for range 2 {
			w.burst(5)
			assert.Equal(t, want, w.deals(scaler.Grow))
			for _, d := range w.log {
				assert.NotContains(t, []scaler.Reason{scaler.ReasonHedge, scaler.ReasonProbe, scaler.ReasonOverdue, scaler.ReasonSuspect}, d.Reason)
				assert.NotEqual(t, scaler.Await, d.Kind)
			}
			w.rest()
		}
	}
}

func TestTheReportSaysWhatWorkWaitsForWhileACloudIsSilent(t *testing.T) {
	w := newScarceWorld(t, 3)
	w.pool.Hedge = false
	w.warmUp()
	w.sellOut(1)
	w.ci.submit(5, hour)
	awaits := func(group string, reason scaler.Reason, until time.Duration) {
		t.Helper()
		require.Len(t, w.report.Pools[0].Awaited, 1)
		d := w.report.Pools[0].Awaited[0]
		d.Detail = ""
		if until == 0 {
			assert.Zero(t, d.Until)
		} else {
			assert.WithinDuration(t, w.at(until), d.Until, 10*second)
		}
		assert.Equal(t, scaler.Decision{Kind: scaler.Await, Reason: reason, Pool: "workers", Group: group, Count: 5, Until: d.Until}, d)
	}

	w.runUntil(30 * second)
	awaits("A", scaler.ReasonBooting, minute)
	a := w.reportOn(w.a)
	assert.Equal(t, scaler.GroupReport{Name: "A", Template: a.Template, Listed: true, Size: 5, Booting: 5, Health: scaler.Good, BootTime: minute}, a)

	w.runUntil(2 * minute)
	awaits("A", scaler.ReasonOverdue, 15*minute)
	a.Overdue, a.Health, a.Since, a.Cause = 5, scaler.Suspect, w.at(0), "machines are still pending after 1m15s"
	assert.Equal(t, a, w.reportOn(w.a))

	w.runUntil(16 * minute)
	awaits("B", scaler.ReasonBooting, 0) // nothing is known of its boot time
	a = w.reportOn(w.a)
	assert.Equal(t, scaler.Barred, a.Health)
	assert.Equal(t, w.at(15*minute+10*second), a.Since)
	assert.Contains(t, a.Cause, "not delivered within 15m0s")

	// The end of a backoff proves nothing.
	w.runUntil(20 * minute)
	assert.Empty(t, w.report.Pools[0].Awaited)
	a = w.reportOn(w.a)
	assert.Equal(t, scaler.Suspect, a.Health)
	assert.Equal(t, w.at(0), a.Since)

	w.restock()
	w.burst(1)
	a = w.reportOn(w.a)
	assert.Equal(t, scaler.GroupReport{Name: "A", Template: a.Template, Listed: true, Size: 1, Ready: 1, Health: scaler.Good, BootTime: minute}, a)
}

func TestTheReportAwaitsTheSecondOrderAndExplainsTheFirst(t *testing.T) {
	w := newScarceWorld(t, 3)
	w.warmUp()
	w.sellOut(1)
	w.ci.submit(5, hour)
	w.runUntil(2 * minute)
	require.Len(t, w.report.Pools[0].Awaited, 1)
	awaited := w.report.Pools[0].Awaited[0]
	assert.Equal(t, "await B ×5: booting", awaited.String())
	assert.Equal(t, 5, w.reportOn(w.a).Overdue)
	assert.Equal(t, []string{"1m15s fail A×5 overdue"}, w.deals(scaler.Fail))
	assert.Equal(t, 4, w.first(scaler.Keep, scaler.ReasonHedge).Count)
	assert.Equal(t, 1, w.first(scaler.Keep, scaler.ReasonProbe).Count)
	assert.Equal(t, "A", w.first(scaler.Skip, scaler.ReasonSuspect).Group)

	w.runUntil(3 * minute)
	assert.Empty(t, w.report.Pools[0].Awaited, "no work waits for the probe")
}

func TestAGroupThatRefusesAtOnceIsBarredButNeverSuspect(t *testing.T) {
	w := newScarceWorld(t, 3)
	w.runOutBy(fake.Refuse)
	w.sellOut(1)
	assert.Equal(t, minute, w.burst(5))
	assert.Equal(t, scaler.Barred, w.reportOn(w.a).Health)
	assert.Equal(t, w.at(0), w.reportOn(w.a).Since)
	w.rest()
	assert.Equal(t, scaler.Good, w.reportOn(w.a).Health)

	w.restock()
	w.burst(5)
	assert.Equal(t, map[string]int{"A": 5}, w.bought())
}

func TestTheLengthOfAStockoutIsNotLearnedAsABootTime(t *testing.T) {
	w := newScarceWorld(t, 3)
	w.sellOut(1)
	w.ci.submit(3, 15*minute)
	w.runUntil(12 * minute)
	w.restock() // the probe comes
	w.rest()
	assert.LessOrEqual(t, w.reportOn(w.a).BootTime, 5*minute)

	w.sellOut(1)
	assert.LessOrEqual(t, w.burst(3), 5*minute)
}

func TestTheScalersOwnDowntimeAtMostDoublesTheBootTime(t *testing.T) {
	w := newScarceWorld(t, 3)
	w.ci.submit(3, 5*minute)
	w.pass()
	w.restart()
	w.clock.Advance(30 * minute)
	w.rest()
	assert.Equal(t, 6*minute, w.reportOn(w.a).BootTime, "twice the first guess")
}

func TestWithNoRoomForBothOrdersASlowGroupAtMostDoublesTheWait(t *testing.T) {
	for name, arrange := range map[string]func(w scarceWorld){
		"a full pool": func(w scarceWorld) {
			w.pool.Max = 3
			w.warmUp()
		},
		"a cap on booting, from a cold start": func(w scarceWorld) {
			w.config.Pacing, w.pool.Pacing = map[string]ratelimit.Batch{"api": {MaxBooting: 3}}, "api"
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newScarceWorld(t, 3)
			arrange(w)
			w.bootIn(4 * minute)
			wait := w.burst(3)
			assert.LessOrEqual(t, wait, 8*minute, "without Hedge it is 4 minutes: %v", w.deals())
		})
	}
}

func TestAFullPoolOrdersFromTheGroupWhoseProbeCame(t *testing.T) {
	w := newScarceWorld(t, 3)
	w.pool.Max = 5
	w.warmUp()
	w.sellOut(2)
	wait := w.burst(5)
	assert.Equal(t, 3*minute+15*second, wait, "%v", w.deals())
	assert.Equal(t, map[string]int{"A": 5, "B": 1, "C": 5}, w.bought())
}

func TestAPoolThatStaysFullGoesBackToItsPreferredGroup(t *testing.T) {
	for name, limit := range map[string]func(scarceWorld){
		"at its maximum": func(w scarceWorld) { w.pool.Max = 8 },
		"at a total": func(w scarceWorld) {
			w.config.Totals, w.pool.Totals = map[string]scaler.Total{"all": {Nodes: 8}}, []string{"all"}
		},
	} {
		for _, shortage := range []fake.Shortage{fake.StaySilent, fake.FailLate} {
			w := newScarceWorld(t, 2)
			limit(w)
			w.runOutBy(shortage)
			w.warmUp()
			w.sellOut(1)
			w.ci.submit(100, 10*hour)
			// A place comes free every ten minutes, and there is always work for it.
			churn := func(until time.Duration) {
				for w.now() < until {
					w.runUntil(w.now() + 10*minute)
					if machines := w.groups[1].Machines(); len(machines) > 0 {
						w.cloud.Preempt(machines[0].ID)
					}
				}
			}
			churn(2 * hour)
			assert.GreaterOrEqual(t, w.reportOn(w.groups[1]).Ready, 6, "%s: probes take one place, and no more", name)
			assert.LessOrEqual(t, w.bought()["A"], 8+8, "%s: %v", name, w.deals())
			w.restock()
			churn(5 * hour)
			assert.Equal(t, 8, w.reportOn(w.groups[0]).Ready, "%s: %v", name, w.deals())
		}
	}
}

func TestAPoolOfOneKeepsItsOnlyOrderUntilABootTimeIsKnown(t *testing.T) {
	w := newScarceWorld(t, 3)
	w.pool.Max = 1
	w.bootIn(10 * minute)
	assert.InDelta(t, 600, w.burst(1).Seconds(), 10)
	assert.Equal(t, []string{"0s grow A×1 waiting_work"}, w.deals())
}

func TestAMachineThatRunsAndDoesNotJoinIsNotReportedAsInTime(t *testing.T) {
	w := newScarceWorld(t, 3)
	w.warmUp()
	w.a.SetDuds(1)
	w.ci.submit(3, hour)
	w.runUntil(8 * minute)
	require.Len(t, w.report.Pools[0].Awaited, 1)
	assert.Equal(t, "await A ×3: booting (the machines are running, and have not joined yet)", w.report.Pools[0].Awaited[0].String())
	assert.Zero(t, w.report.Pools[0].Awaited[0].Until)
}

func TestMachinesThatALateRepeatMadeAreNotOverdueAtOnce(t *testing.T) {
	w := newWorld(t)
	w.pool.Hedge = true
	w.a.Inject(fake.Fault{Op: fake.OpGrow, Times: 1})
	w.want(3)
	w.pass()
	w.restart()
	w.clock.Advance(10 * minute)
	w.runFor(5 * minute)
	assert.NotEmpty(t, w.said(scaler.Grow, scaler.ReasonRepeat))
	assert.Empty(t, w.said(scaler.Fail, scaler.ReasonOverdue))
	assert.Equal(t, [3]int{3, 0, 0}, w.boughtByGroup())
}

func TestAGroupWithNoUserDataDoesNotTakeThePlaceOfASlowMachine(t *testing.T) {
	w := newScarceWorld(t, 2)
	w.groups[0].SetBootTime(5 * second)
	w.groups[1].SetBootTime(3 * minute)
	w.pool.Max = 1
	w.want(1) // from which the pool learns that machines boot quickly
	w.runFor(minute)
	w.want(0)
	w.runFor(5 * minute)

	w.groups[0].Inject(fake.Fault{Op: fake.OpGrow, Err: &provider.Error{Class: provider.ClassTransient, Refused: true, UserData: true, Message: "no token"}})
	w.want(1)
	w.runFor(5 * minute)
	require.NotEmpty(t, w.said(scaler.Fail, scaler.ReasonOverdue))
	assert.Equal(t, 1, w.running())
	assert.Len(t, w.cloud.History(), 2, "the first machine of B was waited for")
}

func TestASlowReplacementForAGroupsMinimumIsWaitedFor(t *testing.T) {
	w := newScarceWorld(t, 2)
	slow, quick := w.groups[0], w.groups[1]
	slow.SetBootTime(3 * minute)
	quick.SetBootTime(5 * second)
	slow.SetTemplate(provider.Template{Revision: "1"})
	slow.Add(1)
	w.pool.Groups[0].Min, w.pool.Groups[1].Min, w.pool.Replace.Outdated = 2, 1, true
	w.config.Pacing, w.pool.Pacing = map[string]ratelimit.Batch{"api": {MaxBooting: 2}}, "api"
	w.want(3)
	w.runFor(10 * second)
	slow.SetTemplate(provider.Template{Revision: "2"})
	w.runFor(30 * minute)
	require.NotEmpty(t, w.said(scaler.Fail, scaler.ReasonOverdue))
	assert.Empty(t, w.said(scaler.Withdraw, scaler.ReasonMakeRoom))
	assert.Equal(t, 2, w.ofRevision("2"))
}
