package main

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	container "google.golang.org/api/container/v1"
	"google.golang.org/api/option"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/fake/gcpapi"
	"github.com/nodescale/nodescale/fake/hetznerapi"
	"github.com/nodescale/nodescale/fake/openstackapi"
	"github.com/nodescale/nodescale/scaler"
)

func serve(t *testing.T, h http.Handler) string {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server.URL
}

// A project is the program on a fake Hetzner.
type project struct {
	*program
	cloud *fake.Cloud
	api   *hetznerapi.API
	url   string
}

func newProject(t *testing.T) project {
	t.Parallel()
	cloud := fake.NewCloud()
	api := hetznerapi.New(cloud)
	cloud.Group("ccx23-nbg1").SetBootTime(0)
	cloud.Group("ccx23-fsn1").SetBootTime(0)
	return project{newProgram(t, "TOKEN="+hetznerapi.Token), cloud, api, serve(t, api)}
}

// policy has one pool, with further keys.
func (p project) policy(keys string) {
	p.write("policy.yaml", `version: 1
interval: 100ms
clouds:
  eu: {provider: hetzner, settings: {owner: test, endpoint: "%s/v1", budget: {requests: 1000, per: 1s}}, secrets: {token: {env: TOKEN}}}
pools:
  - {name: ci, max: 9, idleTimeout: 0s, billingMargin: 1h, %s, groups: [
      {name: nbg, machineType: ccx23, location: nbg1, priority: 1, settings: {image: ubuntu-24.04}},
      {name: fsn, machineType: ccx23, location: fsn1, settings: {image: ubuntu-24.04}}]}
`, p.url, keys)
}

func (p project) awaitServers(n int) {
	p.t.Helper()
	p.await("the servers", func() bool { return len(p.cloud.Machines()) == n })
}

func TestItFallsBackReloadsAndRestarts(t *testing.T) {
	p := newProject(t)
	p.cloud.Group("ccx23-nbg1").SetStock(1)
	p.policy("schedule: [{name: always, cron: 0 0 * * *, length: 2d, zone: UTC, min: 3}]")
	p.start()
	p.await("three ready", func() bool { s := p.status(); return len(s.Pools) > 0 && s.Pools[0].Groups[1].Ready == 2 })
	assert.NotEmpty(t, p.status().Pools[0].Groups[0].BackoffCause)
	_, metrics := p.request(http.MethodGet, "/metrics")
	assert.Contains(t, metrics, `nodescale_failures_total{class="capacity",group="nbg",pool="ci",reason="call_failed"} 1`)
	for _, path := range []string{"/metrics", "/healthz", "/status"} {
		read, _ := p.request(http.MethodGet, path)
		written, _ := p.request(http.MethodPost, path)
		assert.Equal(t, []int{http.StatusOK, http.StatusMethodNotAllowed}, []int{read, written}, path)
	}

	for keys, want := range map[string]string{"mn: 0": `policy.yaml:6: pools[0].mn: there is no such key`, "workload: {source: kubernetes}": "restart to add"} {
		p.policy(keys)
		p.reload()
		p.await(want, func() bool { return strings.Contains(p.status().ReloadError, want) })
		p.awaitPass()
		assert.Equal(t, 3, p.status().Pools[0].Min, "the old policy stays")
	}
	p.policy("min: 4")
	p.reload()
	p.awaitServers(4)
	assert.Empty(t, p.status().ReloadError)
	p.stop()
	state, err := os.ReadFile(filepath.Join(p.dir, "nodescale-state.json"))
	require.NoError(t, err)
	assert.NotContains(t, p.said()+string(state)+metrics, hetznerapi.Token)

	p.start()
	p.awaitPass()
	assert.NotEmpty(t, p.status().Pools[0].Groups[0].BackoffCause, "the stockout is remembered")
	assert.Len(t, p.cloud.History(), 4)
}

func TestADryRunChangesNothing(t *testing.T) {
	p := newProject(t)
	p.policy("min: 2")
	p.start("-dry-run")
	p.awaitLog(`msg=grow .*count=2 .*dry_run=true`)
	p.reload()
	p.awaitLog("reloaded")
	p.awaitPass()
	p.stop()
	assert.Empty(t, p.cloud.History())
	assert.NoFileExists(t, filepath.Join(p.dir, "nodescale-state.json"))
}

// A queue is the user's endpoint. It closes nodes as told, and answers with what it is given.
type queue struct {
	mu     sync.Mutex
	reply  string
	closed []string
}

func (q *queue) say(reply string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.reply = reply
}

func (q *queue) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	q.mu.Lock()
	defer q.mu.Unlock()
	var told struct{ Action, Name string }
	switch {
	case r.Header.Get("Authorization") != "Bearer queue-s3cr3t":
		w.WriteHeader(http.StatusUnauthorized)
	case q.reply == "":
		http.Error(w, r.Header.Get("Authorization"), http.StatusBadGateway)
	case json.NewDecoder(r.Body).Decode(&told) == nil && told.Action == "close":
		q.closed = append(q.closed, told.Name)
	default:
		closed, _ := json.Marshal(q.closed)
		_, _ = strings.NewReplacer("CLOSED", string(closed)).WriteString(w, q.reply)
	}
}

func TestDemandFromAnEndpoint(t *testing.T) {
	p, q := newProject(t), &queue{reply: `{"queued": 5, "running": {}}`}
	p.write("token", "queue-s3cr3t\n")
	p.policy(`workload: {source: http, settings: {url: "` + serve(t, q) + `?key=s3cr3t", perNode: 2, closes: true}, secrets: {token: {file: token}}}`)
	p.start()
	p.awaitServers(3)

	for _, reply := range []string{"", "{}", "null", "<html>", `{"queued": 0}`, `{"queued": 0, "busy": {}}`, `{"nodes": -1}`,
		`{"nodes": 0} {"nodes": 3}`, `{"nodes": 0}<b>Fatal error</b>`, `{"queued": 0, "running": {"x": null}}`, `{"nodes": 0, "running": {}}`, strings.Repeat(" ", 8<<20) + `{"nodes": 0}`} {
		q.say(reply)
		p.awaitPass()
		assert.Equal(t, scaler.ReasonUnobserved, p.status().Decisions[0].Reason, "%.40s", reply)
	}
	require.Len(t, p.cloud.Machines(), 3)

	busy := p.api.Servers()[0].Name
	q.say(`{"queued": 0, "running": {"` + busy + `": 1}, "closed": CLOSED}`)
	p.awaitServers(1)
	assert.Equal(t, busy, p.api.Servers()[0].Name)
	q.say(`{"nodes": 1.5}`)
	p.awaitServers(2)
	p.stop()
	assert.Len(t, q.closed, 2)
	assert.NotContains(t, p.said(), "s3cr3t")
}

func TestOpenStackAndGoogleInOnePolicy(t *testing.T) {
	t.Parallel()
	nova, google := fake.NewCloud(), fake.NewCloud(fake.WithProject("my-project"))
	api := gcpapi.New(google)
	require.NoError(t, api.AddInstanceGroup("europe-west1-b", "runners", "n2-standard-4"))
	url := serve(t, api)
	gke, err := container.NewService(t.Context(), option.WithHTTPClient(http.DefaultClient), option.WithEndpoint(url+"/"))
	require.NoError(t, err)
	_, err = gke.Projects.Locations.Clusters.Create("projects/my-project/locations/us-central1-c", &container.CreateClusterRequest{
		Cluster: &container.Cluster{Name: "prod", NodePools: []*container.NodePool{{Name: "batch"}}},
	}).Do()
	require.NoError(t, err)

	p := newProgram(t, "TOKEN=any", "OS_AUTH_URL="+serve(t, openstackapi.New(nova))+"/v3", "OS_USERID=demo", "OS_PASSWORD="+openstackapi.Password)
	p.write("join.yaml", "#cloud-config")
	p.write("policy.yaml", `version: 1
clouds:
  lab: {provider: openstack, settings: {owner: test}}
  gce: {provider: gce, settings: {project: my-project, endpoint: "%[1]s/compute/v1/"}, secrets: &login {token: {env: TOKEN}}}
  gke: {provider: gke, settings: {project: my-project, location: us-central1-c, cluster: prod, endpoint: "%[1]s/", computeEndpoint: "%[1]s/compute/v1/"}, secrets: *login}
pools:
  - name: all
    max: 9
    groups:
      - {name: nova, cloud: lab, min: 1, machineType: small, location: az-big, settings: {image: dummy, networks: net-main, userDataFile: join.yaml}}
      - {name: runners, cloud: gce, min: 2, location: europe-west1-b}
      - {name: batch, cloud: gke, min: 3, location: us-central1-c, settings: {pool: batch}}
`, url)
	p.start()
	p.await("the first pass", func() bool { return len(p.status().Pools) > 0 })
	p.stop()
	assert.Equal(t, []int{1, 5}, []int{len(nova.Machines()), len(google.Machines())})
	assert.NotContains(t, p.said(), "msg=fail")
}

func TestBeneathClusterAutoscaler(t *testing.T) {
	p := newProject(t)
	for keys, want := range map[string]string{
		"min: 1, workload: {source: kubernetes}": "policy.yaml:6: pools[0].min: it cannot be followed", "min: 0": "source: kubernetes",
		"workload: {source: http, settings: {url: 'http://127.0.0.1'}}": "source: kubernetes",
	} {
		p.policy(keys)
		assert.Contains(t, p.refuses("-externalgrpc", "127.0.0.1:0"), want)
	}
	p.policy("workload: {source: kubernetes}")
	assert.Contains(t, p.refuses("-externalgrpc", "127.0.0.1:0", "-tls-cert", "cert.pem"), "TLS is mutual")
	for _, flags := range [][]string{{"-tls-cert", "cert.pem"}, {"-externalgrpc", ""}, {"-externalgrpc", "8086"}} {
		assert.Contains(t, p.refuses(flags...), "need an address")
	}
	p.start("-externalgrpc", "127.0.0.1:0")
	p.awaitPass()

	conn, err := grpc.NewClient(p.awaitLog(`Cluster Autoscaler" address=(\S+)`)[1], grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	var increase emptypb.Empty
	increase.ProtoReflect().SetUnknown([]byte("\x08\x02\x12\x03fsn")) // delta 2, id "fsn"
	require.NoError(t, conn.Invoke(t.Context(), "/clusterautoscaler.cloudprovider.v1.externalgrpc.CloudProvider/NodeGroupIncreaseSize", &increase, &emptypb.Empty{}))
	require.NoError(t, conn.Close())
	p.awaitServers(2)
	p.reload()
	p.awaitLog("reloaded")
	p.awaitPass()
	p.stop()
	assert.Equal(t, 2, p.cloud.Group("ccx23-fsn1").Size())
}

func TestBeneathClusterAutoscalerItsOwnFlagsChooseWhichPodsCount(t *testing.T) {
	p := newProject(t)
	for setting, flag := range map[string]string{
		"expendableBelow: 0": "--expendable-pods-priority-cutoff", "evictLocalStorage: true": "--skip-nodes-with-local-storage=false",
	} {
		p.policy("workload: {source: kubernetes, settings: {" + setting + "}}")
		assert.Contains(t, p.refuses("-check", "-externalgrpc", "127.0.0.1:0"), flag)
	}
}

func TestTheCheckNeedsNoSecretAndShowsTheWeek(t *testing.T) {
	var out strings.Builder
	friday := time.Date(2027, time.January, 8, 12, 0, 0, 0, time.UTC)
	require.NoError(t, check(t.Context(), newWiring(flags{policy: "policy.yaml", state: "unused", check: true}), friday, &out))
	assert.Contains(t, out.String(), `
  now                   6 ("office") to 30
  Fri 8 Jan 18:00 CET   1 to 30
  Sat 9 Jan 00:00 CET   0 ("weekend") to 30
`)

	p := newProgram(t)
	const policy = `version: 1
clouds:
  a: {provider: gce, settings: {project: my-project}}
  b: {provider: openstack, settings: {owner: me}}
  c: {provider: gardener, settings: {namespace: shoot}}
pools:
  - {name: web, max: 9, totals: [account], workload: {source: kubernetes, settings: {%s}}, groups: [
      {name: a, cloud: a, location: europe-west1-b},
      {name: b, cloud: b, machineType: small, settings: {%s: dummy, networks: main}},
      {name: c, cloud: c}]}
totals:
  account: {nodes: 8, resources: {cpu: 20}, hourlyCost: 1.5}
`
	p.write("policy.yaml", policy, "underused: 0.3", "image")
	said, err := p.command("-check").CombinedOutput()
	require.NoError(t, err, string(said))
	assert.Contains(t, string(said), "follows the cluster's pods")
	assert.Contains(t, string(said), `It counts towards the total "account": 8 nodes, cpu=20, a cost of 1.5 an hour.`)
	p.write("policy.yaml", policy, "underused: 30", "image")
	assert.Contains(t, p.refuses("-check"), "give 0 to 1")
	p.write("policy.yaml", policy, "patience: 5", "imag")
	assert.Regexp(t, `policy.yaml:7: .*has no unit.*\npolicy.yaml:9: .*did you mean "image"`, p.refuses("-check"))
}

func TestABadStartSaysWhyAndTouchesNothing(t *testing.T) {
	p := newProject(t)
	assert.Contains(t, p.refuses(), "read the policy")
	p.policy("min: 1")
	assert.Contains(t, p.refuses("-state", "configmap:state"), "configmap:NAMESPACE/NAME")
	assert.Contains(t, p.refuses("-listen", strings.TrimPrefix(p.url, "http://")), "choose another address")
	assert.Contains(t, p.refuses("stray"), "no other arguments")
	p.env = []string{}
	assert.Contains(t, p.refuses(), "put it in the variable TOKEN")
	assert.Empty(t, p.cloud.Calls())
}

func TestItIsUnhealthyUntilAPassHasEnded(t *testing.T) {
	reply := httptest.NewRecorder()
	new(watch).handler().ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/healthz", nil))
	assert.Equal(t, http.StatusServiceUnavailable, reply.Code)
}
