package scaler_test

import (
	"bytes"
	"context"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/scaler"
)

const (
	// atFirst is the default CallTimeout plus the default Interval.
	atFirst = 40 * second
	// onceKnown is the default Interval, and a second for pools to be planned together.
	onceKnown = 11 * second
)

func TestChangesThatHangInTwentyGroupsHoldUpAPoolOfTheSameAccountOnlyBriefly(t *testing.T) {
	for _, name := range []string{"Grow", "Withdraw", "Remove", "Close"} {
		t.Run(name, func(t *testing.T) {
			playEveryWay(t, func(s *stage) {
				troubles()[name](s, 20, hang)
				other := s.addBystander(s.cloud)
				s.start()
				assert.LessOrEqual(s.t, other.longestWait(6), atFirst)
			})
		})
	}
}

func TestAPoolThatSharesNothingDoesNotWaitForCallsThatAreKnownToHang(t *testing.T) {
	for name, trouble := range troubles() {
		t.Run(name, func(t *testing.T) {
			playEveryWay(t, func(s *stage) {
				trouble(s, 4, hang)
				other := s.addBystander(s.elsewhere)
				s.start()
				assert.LessOrEqual(s.t, other.longestWait(3), atFirst)
				assert.LessOrEqual(s.t, other.longestWait(6), onceKnown)
				assert.True(s.t, s.troubleReported(), "the hang is reported")
			})
		})
	}
}

func TestACallThatIgnoresItsContextIsLeftBehindOnce(t *testing.T) {
	for name, trouble := range troubles() {
		t.Run(name, func(t *testing.T) {
			playEveryWay(t, func(s *stage) {
				var calls atomic.Int32
				trouble(s, 1, func(ctx context.Context) error {
					calls.Add(1)
					return s.ignoreContext(ctx)
				})
				other := s.addBystander(s.cloud)
				s.start()
				assert.LessOrEqual(s.t, other.longestWait(3), atFirst)
				assert.LessOrEqual(s.t, other.longestWait(6), onceKnown)
				assert.EqualValues(s.t, 1, calls.Load())
				assert.True(s.t, s.troubleReported())

				began := time.Now()
				s.stop()
				assert.Less(s.t, time.Since(began), second, "a shutdown does not wait for it")
			})
		})
	}
}

func TestAShutdownDoesNotWaitForACallThatIgnoresItsContext(t *testing.T) {
	for name, trouble := range troubles() {
		t.Run(name, func(t *testing.T) {
			play(t, underRun(), func(s *stage) {
				trouble(s, 3, s.ignoreContext)
				s.start()
				elapse(15 * second)
				began := time.Now()
				s.stop()
				assert.Less(s.t, time.Since(began), second)
			})
		})
	}
}

func TestAPoolIsServedAgainOnceItsAbandonedCallReturns(t *testing.T) {
	playEveryWay(t, func(s *stage) {
		g, back := s.cloud.Group("A"), time.Now().Add(5*minute)
		s.addPool("stuck", meddledWorkload(func(context.Context) error {
			time.Sleep(time.Until(back))
			return nil
		}, scaler.Want(2)), g)
		s.start()
		elapse(5*minute - second)
		require.Zero(s.t, g.Size())
		elapse(onceKnown)
		assert.Equal(s.t, 2, g.Size())
	})
}

func TestAnAbandonedOrderThatLandsLateIsNotDoubled(t *testing.T) {
	playEveryWay(t, func(s *stage) {
		g := s.cloud.Group("A")
		s.addPool("late", scaler.Want(3), heedless{g, 50 * second})
		s.addBystander(s.cloud)
		s.start()
		elapse(20 * minute)
		assert.Len(s.t, s.cloud.History(), 3)
	})
}

// heedless creates machines after a delay, whatever has become of the context.
type heedless struct {
	*fake.Group
	delay time.Duration
}

func (g heedless) Grow(ctx context.Context, o provider.Order) (int, error) {
	time.Sleep(g.delay)
	return g.Group.Grow(context.WithoutCancel(ctx), o)
}

func TestNoCallOutlivesRun(t *testing.T) {
	for name, trouble := range troubles() {
		for _, after := range []time.Duration{5 * second, 45 * second, 100 * second} {
			t.Run(name+" "+after.String(), func(t *testing.T) {
				// Not through play, which gives goroutines time to end.
				synctest.Test(t, func(t *testing.T) {
					s := &stage{t: t, drive: underRun(), cloud: fake.NewCloud(), config: scaler.Config{Logger: slog.New(slog.DiscardHandler)}}
					var out atomic.Int32
					trouble(s, 3, func(ctx context.Context) error {
						out.Add(1)
						defer out.Add(-1)
						return hang(ctx)
					})
					s.addBystander(s.cloud)
					s.start()
					elapse(after)
					began := time.Now()
					s.stop()
					assert.Zero(t, out.Load())
					assert.Zero(t, time.Since(began))
				})
			})
		}
	}
}

func TestAPassWithADeadlineServesTheOthersAndNamesTheCloudThatHangs(t *testing.T) {
	play(t, nil, func(s *stage) {
		var log bytes.Buffer
		s.config.Logger = slog.New(slog.NewTextHandler(&log, nil))
		s.cloud.Inject(fake.Fault{Hang: true})
		s.addPool("troubled", scaler.Want(1), s.cloud.Group("hung"))
		other := s.addBystander(s.elsewhere)
		other.wanted.set(2)
		s.build()

		ctx, cancel := context.WithTimeout(s.t.Context(), 20*second)
		defer cancel()
		report, err := s.scaler.Reconcile(ctx)
		require.ErrorContains(s.t, err, "hung")
		assert.Equal(s.t, 2, other.group.Size())
		assert.LessOrEqual(s.t, report.Duration, 20*second)
		assert.Len(s.t, report.Pools, 2)
		assert.Len(s.t, report.Of(scaler.Grow), 1)
		assert.Contains(s.t, log.String(), "group=hung")
		assert.Contains(s.t, log.String(), "group=bystander")
	})
}

func TestAGroupThatHangsLeavesTimeBeforeTheDeadlineForThePreferredOne(t *testing.T) {
	play(t, nil, func(s *stage) {
		d := &dial{group: s.elsewhere.Group("B")}
		s.addPool("both", d.workload(), s.cloud.Group("A"), d.group).Groups[1].Priority = 1
		s.build()
		_, err := s.scaler.Reconcile(s.t.Context())
		require.NoError(s.t, err)

		s.cloud.Inject(fake.Fault{Hang: true})
		d.wanted.set(2)
		ctx, cancel := context.WithTimeout(s.t.Context(), 20*second)
		defer cancel()
		_, err = s.scaler.Reconcile(ctx)
		require.ErrorContains(s.t, err, "group A")
		assert.Equal(s.t, 2, d.group.Size())
	})
}

func TestASlowPoolStillGrowsAndShrinks(t *testing.T) {
	for name, slow := range map[string]struct{ observe, list, change time.Duration }{
		"its workload": {observe: 15 * second},
		"its listing":  {list: 15 * second},
		"its changes":  {change: 15 * second},
		"all of them":  {4 * second, 4 * second, 11 * second},
	} {
		t.Run(name, func(t *testing.T) {
			playEveryWay(t, func(s *stage) {
				d := &dial{group: s.cloud.Group("slow")}
				g := meddledGroup{d.group, map[fake.Op]meddler{fake.OpList: taking(slow.list), fake.OpGrow: taking(slow.change), fake.OpRemove: taking(slow.change)}}
				s.addPool("slow", slowly(slow.observe, d.workload()), g).IdleTimeout = minute
				other := s.addBystander(s.elsewhere)
				s.start()

				d.wanted.set(3)
				elapse(minute)
				assert.Equal(s.t, 3, d.group.Size())
				assert.LessOrEqual(s.t, other.longestWait(4), onceKnown)
				d.wanted.set(1)
				elapse(5 * minute)
				assert.Equal(s.t, 1, d.group.Size())
				assert.Len(s.t, s.cloud.History(), 3)
			})
		})
	}
}

func TestASlowPoolAndAQuickOneStayWithinTheirSharedBatchLimit(t *testing.T) {
	playEveryWay(t, func(s *stage) {
		slow, quick := s.cloud.Group("slow"), s.cloud.Group("quick")
		s.config.Pacing = pacing(4, 30*second)
		s.addPool("slow", slowly(3*second, scaler.Want(12)), meddle(slow, fake.OpGrow, taking(15*second))).Pacing = "api"
		s.addPool("quick", scaler.Want(12), quick).Pacing = "api"
		s.start()
		elapse(10 * minute)

		assert.Equal(s.t, [2]int{12, 12}, [2]int{slow.Size(), quick.Size()})
		assert.LessOrEqual(s.t, (&world{cloud: s.cloud}).mostCreates(30*second), 4)
	})
}

func TestWorkThatASlowPoolSharesGetsNodesOnce(t *testing.T) {
	for name, slow := range map[string]struct {
		observe, grow time.Duration
		last          bool
	}{
		"its workload is slow":                 {observe: 18 * second},
		"its workload is slow, and it is last": {observe: 18 * second, last: true},
		"its workload is a little slow":        {observe: 5 * second},
		"its creates are slow":                 {grow: 18 * second},
		"both are slow":                        {observe: 6 * second, grow: 12 * second},
	} {
		t.Run(name, func(t *testing.T) {
			playEveryWay(t, func(s *stage) {
				var waiting guarded[[]scaler.Request]
				shared := scaler.WorkloadFunc(func(ctx context.Context, f scaler.Fleet) (scaler.Demand, error) {
					d, err := scaler.Want(0).Observe(ctx, f)
					d.Waiting = waiting.get()
					return d, err
				})
				s.addPool("slow", slowly(slow.observe, shared), meddle(s.cloud.Group("slow"), fake.OpGrow, taking(slow.grow)))
				s.addPool("quick", shared, s.cloud.Group("quick"))
				if slow.last {
					slices.Reverse(s.config.Pools)
				}
				s.start()
				for i, id := range []string{"a", "b", "c", "d", "e"} {
					waiting.set(append(slices.Clone(waiting.get()), scaler.Request{ID: id, Resources: slots(1), Count: 1}))
					elapse(67 * second)
					require.Len(s.t, s.cloud.History(), i+1)
				}
			})
		})
	}
}

func TestWakeIsHeardWhileAnotherPoolIsSlow(t *testing.T) {
	play(t, underRun(), func(s *stage) {
		s.config.Interval = 5 * minute
		troubles()["Observe"](s, 1, hang)
		other := s.addBystander(s.elsewhere)
		s.start()
		elapse(minute)
		for range 8 {
			other.wanted.set(other.wanted.get() + 1)
			s.scaler.Wake()
			elapse(2 * second)
			require.Equal(s.t, other.wanted.get(), other.group.Size())
			elapse(5 * second)
		}
	})
}

func TestUpdateTakesEffectWhileAnotherPoolIsSlow(t *testing.T) {
	playEveryWay(t, func(s *stage) {
		troubles()["Remove"](s, 3, hang)
		other := s.addBystander(s.elsewhere)
		s.start()
		elapse(50 * second)

		s.config.Pools[1].Min = 2
		require.NoError(s.t, s.scaler.Update(s.config))
		elapse(onceKnown)
		assert.Equal(s.t, 2, other.group.Size())

		s.config.Pools = s.config.Pools[1:]
		s.config.Pools[0].Min = 3
		require.NoError(s.t, s.scaler.Update(s.config))
		elapse(onceKnown)
		assert.Equal(s.t, 3, other.group.Size(), "the slow pool has left the config")
	})
}

func TestAnUpdateDuringASlowOrderDoesNotDoubleIt(t *testing.T) {
	for name, change := range map[string]func(pool *scaler.Pool){
		"of nothing":         func(*scaler.Pool) {},
		"of the pool's name": func(pool *scaler.Pool) { pool.Name = "renamed" },
	} {
		t.Run(name, func(t *testing.T) {
			play(t, underRun(), func(s *stage) {
				d := &dial{group: s.cloud.Group("slow")}
				s.addPool("slow", d.workload(), meddle(d.group, fake.OpGrow, taking(25*second)))
				s.addBystander(s.elsewhere)
				s.start()
				require.LessOrEqual(s.t, d.waitForOneMore(), atFirst)

				d.wanted.set(4)
				elapse(15 * second)
				require.Equal(s.t, 1, d.group.Size(), "the order is under way")
				change(&s.config.Pools[0])
				require.NoError(s.t, s.scaler.Update(s.config))
				elapse(10 * minute)
				assert.Len(s.t, s.cloud.History(), 4)
			})
		})
	}
}

func TestASlowPoolIsServedAlthoughThePolicyIsUpdatedBeforeEveryPass(t *testing.T) {
	play(t, nil, func(s *stage) {
		d := &dial{group: s.cloud.Group("slow")}
		s.addPool("slow", slowly(20*second, d.workload()), d.group)
		s.addBystander(s.elsewhere)
		s.drive = updating(s)
		s.start()
		assert.LessOrEqual(s.t, d.longestWait(3), 2*minute)
	})
}

func TestAHungPoolHoldsUpOthersOnlyBrieflyIfThePolicyIsUpdatedBeforeEveryPass(t *testing.T) {
	for name, trouble := range troubles() {
		t.Run(name, func(t *testing.T) {
			play(t, nil, func(s *stage) {
				trouble(s, 3, hang)
				other := s.addBystander(s.elsewhere)
				s.drive = updating(s)
				s.start()
				elapse(minute)
				assert.LessOrEqual(s.t, other.longestWait(8), atFirst)
			})
		})
	}
}

// updating is a controller that applies its config before every pass.
func updating(s *stage) driver {
	return underReconcile(func(ctx context.Context) (context.Context, context.CancelFunc) {
		if err := s.scaler.Update(s.config); err != nil {
			s.t.Error(err)
		}
		return context.WithCancel(ctx)
	})
}

func TestAReportSaysWhichPoolIsBehindAndKeepsItsLastCounts(t *testing.T) {
	play(t, underRun(), func(s *stage) {
		g := s.cloud.Group("slow")
		g.Add(2)
		s.addPool("slow", slowly(25*second, scaler.Want(2)), g)
		s.addBystander(s.elsewhere)
		s.start()
		elapse(3 * minute)

		behind := 0
		for _, r := range s.reports.get() {
			require.Len(s.t, r.Pools, 2)
			assert.False(s.t, r.Pools[1].Behind)
			assert.Equal(s.t, 2, r.Pools[0].Groups[0].Ready)
			explained := slices.ContainsFunc(r.Of(scaler.Skip), func(d scaler.Decision) bool { return d.Reason == scaler.ReasonSlow && d.Pool == "slow" })
			assert.Equal(s.t, r.Pools[0].Behind, explained)
			if r.Pools[0].Behind {
				behind++
			}
		}
		assert.Greater(s.t, behind, 5)
	})
}

func TestAGroupThatTheFirstPassWentWithoutIsNotTakenToBeEmpty(t *testing.T) {
	play(t, underRun(), func(s *stage) {
		full := s.cloud.Group("full")
		full.Add(2)
		full.Inject(fake.Fault{Op: fake.OpList, Hang: true})
		s.addPool("slow", slowly(25*second, scaler.Want(2)), full, s.cloud.Group("spare")).Max = 2
		s.addBystander(s.elsewhere)
		s.start()
		elapse(5 * minute)
		require.True(s.t, s.reports.get()[0].Pools[0].Behind)
		assert.Len(s.t, s.cloud.Machines(), 2)
	})
}

func TestATotalCountsWhatAnotherScalerSawSinceASlowPoolWasListed(t *testing.T) {
	play(t, underRun(), func(s *stage) {
		g := s.cloud.Group("slow")
		s.addPool("slow", slowly(25*second, scaler.Want(0)), g)
		other := s.addBystander(s.elsewhere)
		s.config.Totals = map[string]scaler.Total{"account": {Nodes: 2}}
		s.config.Pools[0].Totals, s.config.Pools[1].Totals = []string{"account"}, []string{"account"}
		s.start()
		elapse(40 * second)

		g.Add(2)
		config := s.config
		config.Pools, config.Rand = slices.Clone(config.Pools), rand.NewPCG(2, 2)
		config.Pools[0].Workload = scaler.Want(2)
		rival, err := scaler.New(config)
		require.NoError(s.t, err)
		_, err = rival.Reconcile(s.t.Context())
		require.NoError(s.t, err)

		other.wanted.set(1)
		elapse(onceKnown)
		assert.Zero(s.t, other.group.Size())
		require.NotEmpty(s.t, s.said(scaler.Unmet))
		assert.Equal(s.t, scaler.ReasonTotal, s.said(scaler.Unmet)[0].Reason)
	})
}

func TestAPoolOnItsOwnIsNeverBehind(t *testing.T) {
	play(t, underRun(), func(s *stage) {
		s.addPool("slow", slowly(25*second, scaler.Want(2)), meddle(s.cloud.Group("slow"), fake.OpGrow, taking(25*second)))
		s.start()
		elapse(3 * minute)
		assert.Len(s.t, s.reports.get()[0].Of(scaler.Grow), 1)
		for _, r := range s.reports.get() {
			assert.False(s.t, r.Pools[0].Behind)
		}
	})
}

func TestAWorkloadMayReuseItsMapBetweenPasses(t *testing.T) {
	play(t, underRun(), func(s *stage) {
		g, nodes := s.cloud.Group("slow"), map[string]scaler.NodeStatus{}
		g.Add(2)
		s.addPool("slow", scaler.WorkloadFunc(func(ctx context.Context, f scaler.Fleet) (scaler.Demand, error) {
			clear(nodes)
			err := pause(ctx, 25*second)
			for _, n := range f.Nodes {
				nodes[n.ID] = scaler.NodeStatus{Joined: true}
			}
			return scaler.Demand{MinNodes: 2, Nodes: nodes}, err
		}), g)
		s.addBystander(s.elsewhere)
		s.start()
		elapse(3 * minute)
		for _, r := range s.reports.get() {
			require.Equal(s.t, 2, r.Pools[0].Groups[0].Ready, "the planner read the map while Observe was writing it")
		}
	})
}

func TestOnePassAndExitServesASlowPool(t *testing.T) {
	play(t, nil, func(s *stage) {
		g := s.cloud.Group("slow")
		s.addPool("slow", slowly(12*second, scaler.Want(2)), meddle(g, fake.OpGrow, taking(2*second)))
		s.addBystander(s.elsewhere)
		s.build()
		report, err := s.scaler.Reconcile(s.t.Context())
		require.NoError(s.t, err)
		assert.Equal(s.t, 2, g.Size(), "after %v", report.Duration)
	})
}

func TestListingsThatFitTheDeadlineAreNotCutShort(t *testing.T) {
	play(t, underDeadline(20*second), func(s *stage) {
		a := s.cloud.Group("A")
		s.addPool("slow", scaler.Want(2), meddle(a, fake.OpList, taking(15*second)), meddle(s.cloud.Group("B"), fake.OpList, taking(15*second)))
		s.start()
		elapse(10 * minute)
		assert.Len(s.t, s.cloud.Machines(), 2)
	})
}

func TestRequestIDsThatAreNotSharedCauseNoWait(t *testing.T) {
	play(t, underRun(), func(s *stage) {
		s.addPool("slow", slowly(14*second, scaler.Want(0)), s.cloud.Group("slow"))
		d := &dial{group: s.elsewhere.Group("quick")}
		s.addPool("quick", scaler.WorkloadFunc(func(ctx context.Context, f scaler.Fleet) (scaler.Demand, error) {
			demand, err := scaler.Want(0).Observe(ctx, f)
			demand.Waiting = []scaler.Request{{ID: "own", Resources: slots(1), Count: d.wanted.get()}}
			return demand, err
		}), d.group)
		s.start()
		elapse(5 * minute)
		assert.LessOrEqual(s.t, d.longestWait(8), onceKnown)
	})
}

func TestARarelyReconciledSlowPoolIsServedEachTime(t *testing.T) {
	play(t, nil, func(s *stage) {
		d := &dial{group: s.cloud.Group("slow")}
		s.addPool("slow", slowly(12*second, d.workload()), d.group)
		s.addBystander(s.elsewhere)
		s.build()
		var sizes []int
		for i := range 7 {
			d.wanted.set(i + 1)
			_, _ = s.scaler.Reconcile(s.t.Context())
			elapse(minute)
			sizes = append(sizes, d.group.Size())
		}
		assert.Equal(s.t, []int{1, 2, 3, 4, 5, 6, 7}, sizes)
	})
}
