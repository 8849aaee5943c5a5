package ec2_test

import (
	"context"
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestANoticeHasEC2sTimeAndOutlastsAFailedReading(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		g := w.group(spotWorkers())
		ids := w.boot(g, 2)
		ends := time.Now().Add(2 * time.Minute).UTC()
		w.cloud.Interrupt(2*time.Minute, w.machine(ids[1]))
		for range 3 {
			elapse(10 * time.Second)
			all := w.list(g)
			assert.Equal(t, []time.Time{{}, ends}, []time.Time{all[0].InterruptAt, all[1].InterruptAt})
			w.answer(noticeReads, http.StatusServiceUnavailable, errorBody("Unavailable", "The service is unavailable."))
		}
		assert.Len(t, w.logged(), 1)
	})
}

func TestARoleThatMayNotReadNoticesIsToldOnceAndStillLists(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.api.SetDenied(noticeReads)
		groups := w.manyGroups()[12:]
		for _, g := range groups {
			w.grow(g, "o", 1)
		}
		assert.Equal(t, 3, w.passes(groups, 6*25)[noticeReads], "one in 10 minutes")
		require.Len(t, w.logged(), 1)
		assert.Contains(t, w.logged()[0], "ec2:DescribeSpotInstanceRequests failed: auth")

		w.api.SetDenied()
		elapse(10 * time.Minute)
		w.cloud.Interrupt(time.Minute, w.machine(w.alive()[0]))
		assert.NotZero(t, w.list(groups[0])[0].InterruptAt)
	})
}

func TestAReadingOfNoticesThatHangsDoesNotFailTheListing(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		g := w.group(spotWorkers())
		w.grow(g, "o", 1)
		w.before(func(_ http.ResponseWriter, form url.Values) bool {
			if form.Get("Action") == noticeReads {
				<-t.Context().Done()
			}
			return false
		})
		ctx, cancel := context.WithTimeout(t.Context(), 9*time.Second)
		defer cancel()
		all, err := g.Instances(ctx)
		require.NoError(t, err)
		require.NoError(t, ctx.Err())
		assert.Len(t, all, 1)
	})
}
