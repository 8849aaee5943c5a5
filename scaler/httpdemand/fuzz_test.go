package httpdemand_test

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/scaler"
	"github.com/nodescale/nodescale/scaler/httpdemand"
)

// A cannedReply answers every request with its text.
type cannedReply string

func (c cannedReply) RoundTrip(*http.Request) (*http.Response, error) {
	reply := httptest.NewRecorder()
	_, err := reply.WriteString(string(c))
	return reply.Result(), err
}

// A reply is refused, or else no node that it calls busy or pinned looks free.
func FuzzReply(f *testing.F) {
	f.Add(`{"nodes": 2.5}`)
	f.Add(`{"queued": 9, "running": {"a": 2, "id-b": 0}, "joined": ["a", "b"], "closed": ["b"]}`)
	f.Add(`{"queued": 0, "running": {"x": 1}, "spent": ["b"], "pinned": {"fake://a": ""}, "interruptAt": {"a": "2027-01-04T12:00:00Z"}, "singleUse": true, "jobTimeoutSeconds": 1e3}`)
	f.Fuzz(func(t *testing.T, text string) {
		w, err := httpdemand.New(httpdemand.Config{URL: "http://127.0.0.1", Transport: cannedReply(text)})
		require.NoError(t, err)
		d, err := w.Observe(t.Context(), fleet())
		var said struct {
			Running map[string]int
			Pinned  map[string]string
		}
		if err != nil || json.Unmarshal([]byte(text), &said) != nil { // it may be in UTF-16
			return
		}
		for _, n := range fleet().Nodes {
			for _, name := range []string{n.ID, n.Name, n.ProviderID} {
				_, pinned := said.Pinned[name]
				require.False(t, pinned && d.Nodes[n.ID].Pinned == "", "%s is not pinned", name)
				require.False(t, said.Running[name] > 0 && len(d.Nodes[n.ID].Running) == 0, "%s looks idle", name)
			}
		}
	})
}

// A command is carried out for a node with a name, or else refused as a bad request.
func FuzzCommand(f *testing.F) {
	f.Add(`{"action": "close", "id": "42", "name": "runner-1", "providerID": "hcloud://42"}`)
	f.Add(`{"action": "gone", "id": "42", "group": "workers", "later": [1, {"a": null}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		status := http.StatusBadRequest
		act := func(_ context.Context, n scaler.Node) error {
			require.NotEmpty(t, n.ID+n.Name+n.ProviderID)
			status = http.StatusOK
			return nil
		}
		reply := httptest.NewRecorder()
		httpdemand.Handler{Close: act, Reopen: act, OnGone: act}.ServeHTTP(reply, httptest.NewRequest(http.MethodPost, "/", strings.NewReader(text)))
		require.Equal(t, status, reply.Code)
	})
}
