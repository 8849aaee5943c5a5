package ec2_test

import (
	"bytes"
	"context"
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/smithy-go/logging"
	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/fake/ec2api"
	"github.com/nodescale/nodescale/internal/pipenet"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/provider/ec2"
)

const (
	settle       = 90 * time.Second // as in the provider
	secretKey    = "made-up-secret-key"
	sessionToken = "made-up-session-token"
	joinToken    = "join-7f3a91c2e5"

	launches     = "RunInstances"
	listings     = "DescribeInstances"
	terminations = "TerminateInstances"
	noticeReads  = "DescribeSpotInstanceRequests"
)

// An intercept sees each request before the fake does, and may answer it.
type intercept = func(w http.ResponseWriter, form url.Values) (answered bool)

// A world is the fake API behind a real HTTP server, on virtual time.
type world struct {
	t         *testing.T
	cloud     *fake.Cloud
	stock     *fake.Group // of workers()
	api       *ec2api.API
	transport http.RoundTripper

	mu        sync.Mutex
	intercept intercept
	forms     []url.Values
	log       []string
}

func newWorld(t *testing.T, options ...fake.Option) *world {
	w := &world{t: t, cloud: fake.NewCloud(options...)}
	w.api, w.stock = ec2api.New(w.cloud), w.cloud.Group("m5.large-us-east-1a")
	w.transport = pipenet.Serve(t, w)
	return w
}

func inWorld(t *testing.T, test func(t *testing.T, w *world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, newWorld(t)) })
}

// inEachWorld runs the test for each case, by name.
func inEachWorld[C any](t *testing.T, cases map[string]C, test func(t *testing.T, w *world, c C)) {
	t.Helper()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) { inWorld(t, func(t *testing.T, w *world) { test(t, w, c) }) })
	}
}

func (w *world) ServeHTTP(rw http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // the fake refuses a request that is cut short
	form, _ := url.ParseQuery(string(body))
	r.Body = io.NopCloser(bytes.NewReader(body))
	w.mu.Lock()
	w.forms = append(w.forms, form)
	intercept := w.intercept
	w.mu.Unlock()
	if intercept == nil || !intercept(rw, form) {
		w.api.ServeHTTP(rw, r)
	}
}

func (w *world) before(f intercept) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.intercept = f
}

// answer gives a fixed reply to each request of the action.
func (w *world) answer(action string, status int, body string) {
	w.before(func(rw http.ResponseWriter, form url.Values) bool {
		if form.Get("Action") != action {
			return false
		}
		rw.WriteHeader(status)
		_, _ = io.WriteString(rw, body)
		return true
	})
}

func escaped(text string) string {
	var b bytes.Buffer
	_ = xml.EscapeText(&b, []byte(text)) // a buffer takes everything
	return b.String()
}

func errorBody(code, message string) string {
	return fmt.Sprintf("<Response><Errors><Error><Code>%s</Code><Message>%s</Message></Error></Errors></Response>", code, escaped(message))
}

// sent returns the requests of one action.
func (w *world) sent(action string) []url.Values {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(w.forms), func(form url.Values) bool { return form.Get("Action") != action })
}

// cost returns how many requests of each action f makes.
func (w *world) cost(f func()) map[string]int {
	w.mu.Lock()
	before := len(w.forms)
	w.mu.Unlock()
	f()
	w.mu.Lock()
	defer w.mu.Unlock()
	counts := map[string]int{}
	for _, form := range w.forms[before:] {
		counts[form.Get("Action")]++
	}
	return counts
}

// sdk retries as the SDK does by default, but with no jitter, so that a run repeats.
func (w *world) sdk() aws.Config {
	return aws.Config{
		Region: ec2api.Region, BaseEndpoint: new("http://127.0.0.1"), HTTPClient: &http.Client{Transport: w.transport},
		Credentials: credentials.NewStaticCredentialsProvider(ec2api.AccessKeyID, secretKey, sessionToken),
		Retryer: func() aws.Retryer {
			return retry.NewStandard(func(o *retry.StandardOptions) {
				o.Backoff = retry.BackoffDelayerFunc(func(int, error) (time.Duration, error) { return time.Millisecond, nil })
			})
		},
		Logger: logging.LoggerFunc(func(_ logging.Classification, format string, args ...any) {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.log = append(w.log, fmt.Sprintf(format, args...))
		}),
	}
}

func (w *world) logged() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.log)
}

func (w *world) account() *ec2.Account { return w.accountWith(ec2.Config{Owner: "fleet"}, w.sdk()) }

func (w *world) accountWith(c ec2.Config, sdk aws.Config) *ec2.Account {
	w.t.Helper()
	c.Now = w.cloud.Now
	a, err := ec2.NewAccount(c, sdk)
	require.NoError(w.t, err)
	return a
}

func workers() ec2.GroupConfig {
	return ec2.GroupConfig{Name: "workers", LaunchTemplate: "workers", InstanceType: "m5.large", Subnet: "subnet-0a"}
}

func spotWorkers() ec2.GroupConfig {
	c := workers()
	c.Spot = true
	return c
}

// withJoinTokens gives the group user data that is never the same twice.
func withJoinTokens(c ec2.GroupConfig, shared bool) ec2.GroupConfig {
	var serial atomic.Int64
	c.SharedUserData = shared
	c.UserData = func(_ context.Context, name string) (string, error) {
		return fmt.Sprintf("%s-%d for %s", joinToken, serial.Add(1), name), nil
	}
	return c
}

// group opens a group on an account of its own, as after a restart.
func (w *world) group(c ec2.GroupConfig) *ec2.Group { return w.groupIn(w.account(), c) }

func (w *world) groupIn(a *ec2.Account, c ec2.GroupConfig) *ec2.Group {
	w.t.Helper()
	g, err := a.Group(c)
	require.NoError(w.t, err)
	return g
}

func (w *world) grow(g provider.NodeGroup, order string, count int) {
	w.t.Helper()
	accepted, err := g.Grow(w.t.Context(), provider.Order{ID: order, Count: count})
	require.NoError(w.t, err)
	require.Equal(w.t, count, accepted)
}

// refusal places an order that must fall short, and returns how.
func (w *world) refusal(g provider.NodeGroup, o provider.Order) (accepted int, e provider.Error) {
	w.t.Helper()
	accepted, err := g.Grow(w.t.Context(), o)
	require.Error(w.t, err)
	return accepted, provider.Describe(err)
}

// boot returns the IDs of the group's instances, once count more are running.
func (w *world) boot(g provider.NodeGroup, count int) []string {
	w.t.Helper()
	w.grow(g, fmt.Sprint("boot", len(w.sent(launches))), count)
	elapse(2 * time.Minute)
	return idsOf(w.list(g))
}

func (w *world) list(g provider.NodeGroup) []provider.Instance {
	w.t.Helper()
	all, err := g.Instances(w.t.Context())
	require.NoError(w.t, err)
	return all
}

func (w *world) template(g provider.NodeGroup) provider.Template {
	w.t.Helper()
	t, err := g.Template(w.t.Context())
	require.NoError(w.t, err)
	return t
}

func idsOf(all []provider.Instance) (ids []string) {
	for _, in := range all {
		ids = append(ids, in.ID)
	}
	return ids
}

// alive returns the IDs of the instances that EC2 has not terminated, whatever listings say.
func (w *world) alive() (ids []string) {
	for _, in := range w.api.Servers() {
		ids = append(ids, in.ID)
	}
	return ids
}

// machine returns an instance's ID in the fake cloud.
func (w *world) machine(id string) string {
	all := w.api.Servers()
	return all[slices.IndexFunc(all, func(in ec2api.Server) bool { return in.ID == id })].Machine
}

func (w *world) loseReply() { w.cloud.Inject(fake.Fault{Op: fake.OpGrow, Times: 1, LoseReply: true}) }

// revise makes a new default version of the launch template.
func (w *world) revise(v ec2api.TemplateVersion) {
	w.t.Helper()
	require.NoError(w.t, w.api.SetDefaultVersion("workers", w.api.AddTemplateVersion("workers", v)))
}

// elapse moves the virtual clock.
func elapse(d time.Duration) { <-time.After(d) }

// failLaterPages fails the next requests for any page but the first.
func (w *world) failLaterPages(times int64) {
	var failed atomic.Int64
	w.before(func(rw http.ResponseWriter, form url.Values) bool {
		if !form.Has("NextToken") || failed.Add(1) > times {
			return false
		}
		rw.WriteHeader(http.StatusServiceUnavailable)
		return true
	})
}
