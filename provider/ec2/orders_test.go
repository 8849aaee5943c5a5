package ec2_test

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/fake/ec2api"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/provider/ec2"
)

// lose places an order whose first reply is lost, and returns it as it is to be repeated.
func (w *world) lose(g provider.NodeGroup, count int) provider.Order {
	w.t.Helper()
	w.loseReply()
	accepted, e := w.refusal(g, provider.Order{ID: "o", Count: count})
	require.Zero(w.t, accepted)
	require.False(w.t, e.Refused)
	return provider.Order{ID: "o", Count: count, UnsureSince: time.Now()}
}

// finish repeats an order as the scaler does until it is full, and returns how long that took.
func (w *world) finish(g provider.NodeGroup, o provider.Order) time.Duration {
	w.t.Helper()
	for began := time.Now(); ; {
		accepted, err := g.Grow(w.t.Context(), o)
		if err == nil {
			require.Equal(w.t, o.Count, accepted)
			return time.Since(began)
		}
		e := provider.Describe(err)
		require.ErrorIs(w.t, err, provider.ClassConflict)
		require.Positive(w.t, e.RetryAfter)
		require.Less(w.t, time.Since(began), 10*time.Minute)
		if !e.Refused {
			o.UnsureSince = time.Now()
		}
		elapse(e.RetryAfter)
	}
}

func eachKindOfUserData() map[string]ec2.GroupConfig {
	return map[string]ec2.GroupConfig{
		"the template's user data": workers(), "shared user data": withJoinTokens(workers(), true), "own user data": withJoinTokens(workers(), false),
	}
}

func TestAStockoutIsRefusedAfterOneRequest(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.stock.SetStock(0)
		sdk := w.sdk()
		sdk.RetryMaxAttempts = 10
		accepted, e := w.refusal(w.groupIn(w.accountWith(ec2.Config{Owner: "fleet"}, sdk), workers()), provider.Order{ID: "o", Count: 5})
		assert.Equal(t, []any{0, provider.ClassCapacity, provider.ScopeTypeLocation, true}, []any{accepted, e.Class, e.Scope, e.Refused})
		assert.Len(t, w.sent(launches), 1)
	})
}

func TestAShortLaunchComesWithItsCause(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.stock.SetStock(3)
		accepted, e := w.refusal(w.group(workers()), provider.Order{ID: "o", Count: 5})
		assert.Equal(t, []any{3, provider.ClassCapacity, true}, []any{accepted, e.Class, e.Refused})
		assert.Len(t, w.sent(launches), 2)
	})
}

func TestALostReplyIsRecoveredAtOnceHoweverTheListingLags(t *testing.T) {
	inEachWorld(t, eachKindOfUserData(), func(t *testing.T, w *world, c ec2.GroupConfig) {
		w.cloud.SetListingLag(time.Hour)
		w.stock.SetStock(2)
		g := w.group(c)
		o := w.lose(g, 4)
		w.stock.SetStock(fake.Unlimited)
		w.revise(ec2api.TemplateVersion{})
		assert.Zero(t, w.finish(g, o))
		assert.Len(t, w.alive(), 4)
		assert.ElementsMatch(t, w.alive(), idsOf(w.list(g)))
	})
}

func TestARefusalOfARepeatDoesNotShowThatTheFirstLaunchFailed(t *testing.T) {
	inEachWorld(t, map[string]provider.Class{"throttling": provider.ClassRateLimited, "a quota": provider.ClassQuota}, func(t *testing.T, w *world, class provider.Class) {
		w.cloud.SetListingLag(4 * time.Minute)
		g := w.group(workers())
		o := w.lose(g, 3)
		w.cloud.Inject(fake.Fault{Op: fake.OpGrow, Times: 1, Err: &provider.Error{Class: class}})
		_, e := w.refusal(g, o)
		require.Equal(t, class, e.Class)
		elapse(settle)
		w.finish(g, o)
		assert.Len(t, w.alive(), 3)
	})
}

func TestARefusalLongAfterALostReplyDoublesNothing(t *testing.T) {
	for name, restart := range map[string]bool{"same process": false, "after a restart": true} {
		t.Run(name, func(t *testing.T) {
			inEachWorld(t, eachKindOfUserData(), func(t *testing.T, w *world, c ec2.GroupConfig) {
				w.cloud.SetListingLag(4 * time.Minute)
				g := w.group(c)
				o := w.lose(g, 3)
				if restart {
					g = w.group(c)
				}
				elapse(settle) // the lost launch is now too old to be sent again unchanged
				w.cloud.Inject(fake.Fault{Op: fake.OpGrow, Times: 1, Err: &provider.Error{Class: provider.ClassQuota}})
				_, err := g.Grow(t.Context(), o)
				w.finish(g, o)
				assert.Len(t, w.alive(), 3)
				assert.ErrorIs(t, err, provider.ClassQuota)
			})
		})
	}
}

func TestARestartDoublesNoShortLaunch(t *testing.T) {
	for _, lag := range []time.Duration{0, settle, 5 * time.Minute} {
		t.Run(lag.String(), func(t *testing.T) {
			inEachWorld(t, eachKindOfUserData(), func(t *testing.T, w *world, c ec2.GroupConfig) {
				w.cloud.SetListingLag(lag)
				w.stock.SetStock(2)
				o := w.lose(w.group(c), 4)
				w.stock.SetStock(fake.Unlimited)
				g := w.group(c)
				assert.GreaterOrEqual(t, w.finish(g, o), settle)
				assert.Len(t, w.alive(), 4)
				assert.ElementsMatch(t, w.alive(), idsOf(w.list(g)))
			})
		})
	}
}

func TestANewVersionAcrossARestartDoublesNothing(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.cloud.SetListingLag(4 * time.Minute)
		o := w.lose(w.group(workers()), 3)
		w.revise(ec2api.TemplateVersion{})
		w.finish(w.group(workers()), o)
		assert.Len(t, w.alive(), 3)
		assert.Len(t, w.sent(launches), 2, "the second was told that its token is used")
	})
}

func TestARepeatThatDoesNotSayThatItIsUnsureDoublesNothing(t *testing.T) {
	inEachWorld(t, eachKindOfUserData(), func(t *testing.T, w *world, c ec2.GroupConfig) {
		w.cloud.SetListingLag(time.Minute)
		w.grow(w.group(c), "o", 3)
		w.finish(w.group(c), provider.Order{ID: "o", Count: 3})
		assert.Len(t, w.alive(), 3)
	})
}

func TestALaunchThatIsOnlyPartlyListedIsNotToppedUp(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.grow(w.group(workers()), "o", 3)
		w.answer(listings, http.StatusOK, listingOf(w.api.Servers()[0], "pending"))
		g, o := w.group(workers()), provider.Order{ID: "o", Count: 3}
		accepted, e := w.refusal(g, o)
		assert.Equal(t, []any{1, provider.ClassConflict}, []any{accepted, e.Class})
		w.before(nil)
		w.finish(g, o)
		assert.Len(t, w.alive(), 3)
	})
}

func TestALaunchThatIsListedLateAndInPartIsNotToppedUp(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.cloud.SetListingLag(4 * time.Minute)
		c := withJoinTokens(workers(), true)
		o := w.lose(w.group(c), 3)
		part := listingOf(w.api.Servers()[0], "running")
		g := w.group(c)
		elapse(settle)
		_, e := w.refusal(g, o)
		require.Equal(t, "IdempotentParameterMismatch", e.Code)

		elapse(4*time.Minute - settle)
		w.answer(listings, http.StatusOK, part)
		accepted, _ := g.Grow(t.Context(), o)
		assert.Equal(t, 1, accepted)
		w.before(nil)
		w.finish(g, o)
		assert.Len(t, w.alive(), 3)
	})
}

func TestAnOrderGoesOnAfterARefusalHasUsedUpItsToken(t *testing.T) {
	for name, behavior := range map[string]ec2api.Behavior{"EC2 tries again": {}, "EC2 replays the refusal": {ReplayRefusals: true}} {
		t.Run(name, func(t *testing.T) {
			inEachWorld(t, eachKindOfUserData(), func(t *testing.T, w *world, c ec2.GroupConfig) {
				w.api.SetBehavior(behavior)
				w.stock.SetStock(1)
				g, o := w.group(c), provider.Order{ID: "o", Count: 3}
				w.refusal(g, o)
				w.stock.SetStock(fake.Unlimited)
				assert.Zero(t, w.finish(g, o))
				assert.Len(t, w.alive(), 3)
			})
		})
	}
}

func TestUsedTokensThatNoListingExplainsAreGivenUpAfterFiveMinutes(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c, o := withJoinTokens(workers(), true), provider.Order{ID: "o", Count: 3}
		w.stock.SetStock(0)
		first := w.group(c)
		for range 3 { // one wait serves for all of them
			w.refusal(first, o)
		}
		w.stock.SetStock(fake.Unlimited)
		assert.Equal(t, 5*time.Minute, w.finish(w.group(c), o))
		assert.Len(t, w.alive(), 3)
	})
}

func TestAMemberThatEndedBeforeTheRepeatIsAcceptedAndFailed(t *testing.T) {
	inEachWorld(t, map[string]bool{"EC2 refuses the token": false, "EC2 returns the instance": true}, func(t *testing.T, w *world, returns bool) {
		w.api.SetBehavior(ec2api.Behavior{ReturnTerminated: returns})
		w.cloud.SetListingLag(time.Minute)
		g := w.group(spotWorkers())
		o := w.lose(g, 3)
		ended := w.alive()[1]
		w.cloud.Preempt(w.machine(ended))
		w.finish(g, o)
		assert.Len(t, w.cloud.History(), 3)
		all := w.list(g)
		require.Len(t, all, 3)
		for _, in := range all {
			assert.Equal(t, in.ID == ended, in.State == provider.StateFailed)
			assert.Equal(t, in.ID == ended, provider.ClassOf(in.Err) == provider.ClassCapacity)
		}
	})
}

func TestALaunchThatNeverArrivedIsSentAgain(t *testing.T) {
	inEachWorld(t, map[string]string{
		"an empty reply": "", "a reply with no instances": "<RunInstancesResponse><instancesSet/></RunInstancesResponse>",
		"an instance with no ID": "<RunInstancesResponse><instancesSet><item/></instancesSet></RunInstancesResponse>",
	}, func(t *testing.T, w *world, body string) {
		g := w.group(withJoinTokens(workers(), true))
		w.answer(launches, http.StatusOK, body)
		accepted, e := w.refusal(g, provider.Order{ID: "o", Count: 2})
		assert.Equal(t, []any{0, provider.ClassTransient, false}, []any{accepted, e.Class, e.Refused})
		w.before(nil)
		assert.Zero(t, w.finish(g, provider.Order{ID: "o", Count: 2, UnsureSince: time.Now()}))
		assert.Equal(t, w.sent(launches)[0], w.sent(launches)[1])
		assert.Len(t, w.alive(), 2)
	})
}

func TestAQuotaIsUsedToTheLastInstance(t *testing.T) {
	type quota struct {
		whole       bool
		room, calls int
	}
	inEachWorld(t, map[string]quota{
		"short launch": {false, 60, 2}, "whole launch refused": {true, 60, 13}, "no room": {false, 0, 2},
	}, func(t *testing.T, w *world, c quota) {
		w.api.SetBehavior(ec2api.Behavior{RefuseWholeLaunch: c.whole})
		w.api.SetVCPUQuota("standard", false, 2*c.room)
		accepted, e := w.refusal(w.group(workers()), provider.Order{ID: "o", Count: 200})
		assert.Equal(t, []any{c.room, provider.ClassQuota, true}, []any{accepted, e.Class, e.Refused})
		assert.LessOrEqual(t, len(w.sent(launches)), c.calls)
	})
}

func TestNoLaunchIsBegunThatTheDeadlineWouldCutOff(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
		defer cancel()
		accepted, err := w.group(withJoinTokens(workers(), false)).Grow(ctx, provider.Order{ID: "o", Count: 200})
		require.ErrorContains(t, err, "the deadline leaves no time")
		assert.True(t, provider.Describe(err).Refused)
		assert.Len(t, w.alive(), accepted)
		assert.InDelta(t, 60, accepted, 3)
	})
}

// A new release must make the same tokens, or it could not repeat the last one's launches.
func TestClientTokensNeverChange(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.grow(w.group(workers()), "o", 1)
		assert.Equal(t, "e2a447ce77172304da3f1dec7f519aec725629e0918a9341258c8b9a1f16c38f", w.api.Servers()[0].ClientToken)
	})
}
