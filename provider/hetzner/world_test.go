package hetzner_test

import (
	"context"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/fake/hetznerapi"
	"github.com/nodescale/nodescale/internal/pipenet"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/provider/hetzner"
	"github.com/nodescale/nodescale/scaler"
)

const endpoint = "http://127.0.0.1/v1"

// A world is the fake API behind a real HTTP server, on virtual time.
type world struct {
	t         *testing.T
	cloud     *fake.Cloud
	api       *hetznerapi.API
	transport http.RoundTripper

	mu        sync.Mutex
	intercept func(w http.ResponseWriter, r *http.Request) (answered bool)
}

func newWorld(t *testing.T, options ...fake.Option) *world {
	w := &world{t: t, cloud: fake.NewCloud(options...)}
	w.api = hetznerapi.New(w.cloud)
	w.transport = pipenet.Serve(t, http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		w.mu.Lock()
		intercept := w.intercept
		w.mu.Unlock()
		if intercept == nil || !intercept(rw, r) {
			w.api.ServeHTTP(rw, r)
		}
	}))
	return w
}

func inWorld(t *testing.T, test func(t *testing.T, w *world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, newWorld(t)) })
}

func (w *world) before(intercept func(http.ResponseWriter, *http.Request) bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.intercept = intercept
}

// answer gives a fixed reply to requests of one method on /servers.
func (w *world) answer(method string, status int, body string) {
	w.before(func(rw http.ResponseWriter, r *http.Request) bool {
		if r.Method != method || !strings.HasPrefix(r.URL.Path, "/v1/servers") {
			return false
		}
		if strings.HasPrefix(body, "{") {
			rw.Header().Set("Content-Type", "application/json")
		}
		rw.WriteHeader(status)
		_, _ = rw.Write([]byte(body))
		return true
	})
}

func (w *world) account(options ...hcloud.ClientOption) *hetzner.Account {
	w.t.Helper()
	a, err := hetzner.NewAccount(hetzner.Config{Owner: "fleet", Transport: w.transport, Now: w.cloud.Now},
		append([]hcloud.ClientOption{hcloud.WithEndpoint(endpoint), hcloud.WithToken(hetznerapi.Token)}, options...)...)
	require.NoError(w.t, err)
	return a
}

// sdk is another user of the project.
func (w *world) sdk() *hcloud.Client {
	return hcloud.NewClient(hcloud.WithEndpoint(endpoint), hcloud.WithToken(hetznerapi.Token),
		hcloud.WithHTTPClient(&http.Client{Transport: w.transport}), hcloud.WithRetryOpts(hcloud.RetryOpts{}))
}

func (w *world) createByHand(name string, labels map[string]string) (*hcloud.Server, error) {
	result, _, err := w.sdk().Server.Create(w.t.Context(), hcloud.ServerCreateOpts{
		Name: name, Labels: labels, ServerType: &hcloud.ServerType{Name: "cx23"}, Image: &hcloud.Image{Name: "ubuntu-24.04"},
	})
	return result.Server, err
}

func workers() hetzner.GroupConfig {
	return hetzner.GroupConfig{Name: "workers", ServerType: "ccx23", Location: "nbg1", Image: "ubuntu-24.04"}
}

// group opens a group on an account of its own, as after a restart.
func (w *world) group(c hetzner.GroupConfig) *hetzner.Group {
	w.t.Helper()
	g, err := w.account().Group(c)
	require.NoError(w.t, err)
	return g
}

func (w *world) grow(g provider.NodeGroup, order string, count int) {
	w.t.Helper()
	accepted, err := g.Grow(w.t.Context(), provider.Order{ID: order, Count: count})
	require.NoError(w.t, err)
	require.Equal(w.t, count, accepted)
}

func (w *world) list(g provider.NodeGroup) []provider.Instance {
	w.t.Helper()
	all, err := g.Instances(w.t.Context())
	require.NoError(w.t, err)
	return all
}

// creates returns the number of create requests so far.
func (w *world) creates() (n int) {
	for _, r := range w.api.Requests() {
		if strings.HasPrefix(r, "POST") {
			n++
		}
	}
	return n
}

func (w *world) scaler(want int, groups ...*hetzner.Group) *scaler.Scaler {
	w.t.Helper()
	pool := scaler.Pool{Name: "workers", Max: 100, Workload: scaler.Want(want)}
	for _, g := range groups {
		pool.Groups = append(pool.Groups, scaler.Group{Nodes: g})
	}
	s, err := scaler.New(scaler.Config{Pools: []scaler.Pool{pool}, Logger: slog.New(slog.DiscardHandler)})
	require.NoError(w.t, err)
	return s
}

func (w *world) run(s *scaler.Scaler, d time.Duration) {
	w.t.Helper()
	ctx, stop := context.WithTimeout(w.t.Context(), d)
	defer stop()
	require.NoError(w.t, s.Run(ctx))
}

// elapse moves the virtual clock.
func elapse(d time.Duration) { <-time.After(d) }
