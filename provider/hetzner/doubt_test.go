package hetzner_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/provider"
)

// rewrite changes the API's replies to requests whose path has the suffix.
func (w *world) rewrite(suffix string, change func(body string) string) {
	w.before(func(rw http.ResponseWriter, r *http.Request) bool {
		if r.Method != http.MethodGet || !strings.HasSuffix(r.URL.Path, suffix) {
			return false
		}
		recorder := httptest.NewRecorder()
		w.api.ServeHTTP(recorder, r)
		rw.Header().Set("Content-Type", "application/json")
		_, _ = rw.Write([]byte(change(recorder.Body.String())))
		return true
	})
}

func TestAServerThatIsNoLongerOursIsLeftAlone(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		g := w.group(workers())
		w.grow(g, "o", 1)
		id := w.list(g)[0].ID
		w.rewrite("", strings.NewReplacer(`"fleet"`, `"another"`).Replace)
		require.ErrorContains(t, g.Remove(t.Context(), id), "does not own it")
		assert.Empty(t, w.list(g))
		assert.Len(t, w.api.Servers(), 1)
	})
}

func TestAnEmptySuccessIsNoNewsOfServers(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		g := w.group(workers())
		w.grow(g, "o", 1)
		id := w.list(g)[0].ID
		w.answer(http.MethodGet, http.StatusOK, "{}")
		_, err := g.Instances(t.Context())
		require.ErrorIs(t, err, provider.ClassTransient)
		require.ErrorIs(t, g.Remove(t.Context(), id), provider.ClassTransient)
	})
}

func TestManyServersDeletedFromOutsideCostFewRequests(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		g := w.group(workers())
		w.grow(g, "o", 120)
		elapse(time.Minute)
		require.Len(t, w.list(g), 120)
		for _, s := range w.api.Servers() {
			w.cloud.Preempt(s.Machine)
		}
		before := len(w.api.Requests())
		w.list(g)
		assert.Empty(t, w.list(g))
		assert.LessOrEqual(t, len(w.api.Requests())-before, 22)
	})
}

func TestActionsThatHetznerDoesNotKnowBlindNoGroup(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		g := w.group(workers())
		w.api.FailNext("start_server")
		w.grow(g, "o", 2)
		elapse(time.Minute)
		w.before(func(rw http.ResponseWriter, r *http.Request) bool {
			if r.URL.Path == "/v1/actions" {
				http.NotFound(rw, r)
			}
			return r.URL.Path == "/v1/actions"
		})
		w.list(g)
		all := w.list(g)
		assert.Equal(t, []provider.State{provider.StateFailed, provider.StateRunning}, []provider.State{all[0].State, all[1].State})
	})
}

func TestAFailedStartThatWasMendedIsNoFailure(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.api.FailNext("start_server")
		w.grow(w.group(workers()), "o", 1)
		elapse(90 * 24 * time.Hour)
		w.rewrite("/servers", strings.NewReplacer(`"status":"off"`, `"status":"running"`).Replace)
		c := workers()
		c.Networks = []string{"added-since"}
		assert.Equal(t, provider.StateRunning, w.list(w.group(c))[0].State)
	})
}

func TestAGroupThatAdoptsDoesNotShareAListingFromBeforeIt(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		_, err := w.createByHand("old", map[string]string{"hcloud/node-group": "pool1"})
		require.NoError(t, err)
		a, c := w.account(), workers()
		first, err := a.Group(c)
		require.NoError(t, err)
		var second provider.NodeGroup
		w.before(func(http.ResponseWriter, *http.Request) bool {
			w.before(nil)
			c.Name, c.Adopt = "adopter", "pool1"
			second, err = a.Group(c)
			return false
		})
		w.list(first)
		require.NoError(t, err)
		assert.Len(t, w.list(second), 1)
	})
}

func TestALookUpThatHasGoneStaleIsMadeAgain(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c, labels := workers(), map[string]string{"os": "talos"}
		c.Image, c.ImageSelector = "", "os=talos"
		w.api.AddSnapshot("x86", labels)
		g := w.group(c)
		w.grow(g, "first", 1)

		replacement := w.api.AddSnapshot("x86", labels)
		w.before(func(rw http.ResponseWriter, _ *http.Request) bool {
			w.before(nil)
			rw.Header().Set("Content-Type", "application/json")
			rw.WriteHeader(http.StatusUnprocessableEntity)
			_, _ = rw.Write([]byte(`{"error": {"code": "invalid_input", "message": "image not found"}}`))
			return true
		})
		w.grow(g, "second", 1)
		assert.Equal(t, replacement, w.api.Servers()[1].ImageID)
	})
}
