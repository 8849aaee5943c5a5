package ec2_test

import (
	"context"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/fake/ec2api"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/provider/ec2"
)

func failedIn(t *testing.T, err error) map[string]error {
	t.Helper()
	var failure *provider.RemoveError
	require.ErrorAs(t, err, &failure)
	return failure.Failed
}

// denyTerminating refuses each termination that has one of the IDs, and does not say which.
func (w *world) denyTerminating(ids ...string) {
	w.before(func(rw http.ResponseWriter, form url.Values) bool {
		denied := form.Get("Action") == terminations && slices.ContainsFunc(ids, func(id string) bool { return strings.Contains(form.Encode(), id) })
		if denied {
			http.Error(rw, errorBody("UnauthorizedOperation", "You are not authorized."), http.StatusForbidden)
		}
		return denied
	})
}

func TestWrongAndProtectedIDsKeepNoOtherInstanceAlive(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		other := workers()
		other.Name = "other"
		foreign := w.boot(w.group(other), 1)[0]
		g := w.group(workers())
		ids := w.boot(g, 200)
		w.api.Protect(ids[77], true)

		var err error
		cost := w.cost(func() {
			err = g.Remove(t.Context(), append(ids, foreign, ids[3], "i-0000000000000dead", "nonsense", "")...)
		})
		failed := failedIn(t, err)
		assert.Equal(t, []string{foreign, ids[77]}, slices.Sorted(maps.Keys(failed)))
		assert.Equal(t, []string{foreign, ids[77]}, w.alive())
		require.ErrorContains(t, failed[foreign], "does not own it")
		require.ErrorContains(t, failed[ids[77]], "disableApiTermination")
		assert.Equal(t, 10*time.Minute, provider.Describe(failed[ids[77]]).RetryAfter)
		assert.Equal(t, map[string]int{listings: 2, terminations: 2}, cost)
	})
}

func TestARefusalThatNamesNoInstanceIsNarrowedDown(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		g := w.group(workers())
		ids := w.boot(g, 64)
		w.denyTerminating(ids[40])
		assert.Len(t, failedIn(t, g.Remove(t.Context(), ids...)), 1)
		assert.Equal(t, ids[40:41], w.alive())
		assert.Len(t, w.sent(terminations), 14, "all, one alone, and two halves six times")
	})
}

func TestATerminationThatIsDeniedAsAWholeIsGivenUpAfterFiveCalls(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		g := w.group(workers())
		ids := w.boot(g, 500)
		w.api.SetDenied(terminations)
		failed := failedIn(t, g.Remove(t.Context(), ids...))
		assert.Len(t, w.sent(terminations), 5)
		for _, id := range ids {
			require.ErrorIs(t, failed[id], provider.ClassAuth)
		}
	})
}

func TestDeniedInstancesThatWereAllTheSamplesKeepNoOtherAliveNextTime(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		g := w.group(workers())
		ids := w.boot(g, 40)
		w.denyTerminating(ids...)
		require.Error(t, g.Remove(t.Context(), ids...))
		var sampled []string
		for _, form := range w.sent(terminations)[1:] {
			sampled = append(sampled, form.Get("InstanceId.1"))
		}
		w.denyTerminating(sampled...)
		assert.Len(t, failedIn(t, g.Remove(t.Context(), ids...)), 4)
		assert.ElementsMatch(t, sampled, w.alive())
	})
}

func TestThrottlingStopsARemovalWithoutMoreCalls(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		g := w.group(workers())
		ids := w.boot(g, 600)
		w.answer(terminations, http.StatusServiceUnavailable, errorBody("RequestLimitExceeded", "Request limit exceeded."))
		assert.Len(t, failedIn(t, g.Remove(t.Context(), ids...)), 600)
		assert.Len(t, w.sent(terminations), 1)
		assert.Equal(t, provider.StateRunning, w.list(g)[0].State)
	})
}

func TestARemovalWhoseReplyIsLostIsNotCalledRefused(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		g := w.group(workers())
		ids := w.boot(g, 2)
		w.cloud.Inject(fake.Fault{Op: fake.OpRemove, Times: 1, LoseReply: true})
		w.cloud.Inject(fake.Fault{Op: fake.OpRemove, Err: &provider.Error{Class: provider.ClassRateLimited}}) // as a retry would be
		assert.False(t, provider.Describe(failedIn(t, g.Remove(t.Context(), ids...))[ids[0]]).Refused)
		require.NoError(t, g.Remove(t.Context(), ids...))
		assert.Empty(t, w.alive())
	})
}

// inProcess hands requests straight to the world, and calls after as each reply comes back.
type inProcess struct {
	*world
	after func()
}

func (c inProcess) Do(r *http.Request) (*http.Response, error) {
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	reply := httptest.NewRecorder()
	c.ServeHTTP(reply, r)
	c.after()
	return reply.Result(), nil
}

func TestAnUnknownIDDoesNotPassOthersOffAsGoneWhenTheContextEnds(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		sdk := w.sdk()
		sdk.HTTPClient = inProcess{w, func() {
			if len(w.sent(terminations)) > 0 {
				cancel()
			}
		}}
		g := w.groupIn(w.accountWith(ec2.Config{Owner: "fleet"}, sdk), workers())
		old := w.boot(g, 1)[0]
		elapse(time.Hour)
		w.cloud.SetListingLag(time.Minute)
		w.grow(g, "o", 1)

		failed := failedIn(t, g.Remove(ctx, w.alive()...))
		require.Contains(t, w.alive(), old)
		require.Contains(t, failed, old)
		assert.NotErrorIs(t, failed[old], provider.ClassNotFound)
	})
}

func TestUnknownIDsThatEC2DoesNotNamePassNoOtherOffAsGone(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		g := w.group(workers())
		ids := w.boot(g, 10)
		elapse(time.Hour)
		w.answer(terminations, http.StatusBadRequest, errorBody("InvalidInstanceID.NotFound", "The instance does not exist"))
		failed := failedIn(t, g.Remove(t.Context(), ids...))
		assert.Len(t, failed, 6, "only the four that were tried alone are known to be gone")
		for _, err := range failed {
			assert.NotErrorIs(t, err, provider.ClassNotFound)
		}
	})
}

func TestAWildcardRemovesNothing(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		g := w.group(workers())
		ids := w.boot(g, 2)
		assert.Empty(t, w.cost(func() { require.NoError(t, g.Remove(t.Context(), "*", "i-*", ids[0][:len(ids[0])-1]+"?")) }))
		assert.Equal(t, ids, idsOf(w.list(g)))
	})
}

func TestAnInstanceThatHasLostItsMarkIsNotTerminated(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		g := w.group(workers())
		id := w.boot(g, 1)[0]
		w.answer(listings, http.StatusOK, listingOf(ec2api.Server{ID: id}, "running"))
		require.ErrorContains(t, g.Remove(t.Context(), id), "does not own it")
		assert.Empty(t, w.sent(terminations))
	})
}

func TestANewInstanceThatEC2CannotFindIsNotTakenForGone(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		g := w.group(workers())
		old := w.boot(g, 1)[0]
		w.cloud.SetListingLag(time.Minute)
		w.grow(g, "o", 2)
		ids := w.alive()

		failed := failedIn(t, g.Remove(t.Context(), ids...))
		assert.Equal(t, ids[1:], slices.Sorted(maps.Keys(failed)))
		assert.NotContains(t, w.alive(), old)
		require.ErrorIs(t, failed[ids[1]], provider.ClassConflict)
		assert.Equal(t, provider.StatePending, w.list(g)[2].State)

		elapse(time.Minute)
		require.NoError(t, g.Remove(t.Context(), ids...))
		assert.Empty(t, w.alive())
	})
}

func TestAnInstanceThatEC2NeverShowsCanBeRemovedAfterFiveMinutes(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.cloud.SetListingLag(time.Hour)
		g := w.group(workers())
		ids := w.boot(g, 1)
		require.ErrorContains(t, w.list(g)[0].Err, "vanished")
		require.Error(t, g.Remove(t.Context(), ids...))
		elapse(3 * time.Minute)
		require.NoError(t, g.Remove(t.Context(), ids...))
		assert.Empty(t, w.list(g))
		elapse(time.Hour)
		assert.Equal(t, ids, idsOf(w.list(g)), "should it turn up after all, it is counted again")
	})
}

func TestARemovalStraightAfterARestartIsFinishedOnceTheInstanceShows(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.cloud.SetListingLag(time.Minute)
		other := workers()
		other.Name = "other"
		w.grow(w.group(other), "o", 1)
		w.grow(w.group(workers()), "o", 1)
		ids, a := w.alive(), w.account()
		g := w.groupIn(a, workers())
		require.NoError(t, g.Remove(t.Context(), ids...))
		elapse(time.Minute)
		assert.Equal(t, provider.StateDeleting, w.list(g)[0].State)
		assert.Len(t, w.list(w.groupIn(a, other)), 1)
		assert.Equal(t, ids[:1], w.alive())
	})
}
