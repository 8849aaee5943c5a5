package ec2api

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"golang.org/x/time/rate"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/internal/fakeapi"
	"github.com/nodescale/nodescale/provider"
)

const (
	// AccessKeyID is the only access key that the API accepts.
	AccessKeyID = "fake-access-key"
	// Region is where the API's zones are.
	Region = "us-east-1"

	maxRequestBytes = 1 << 20
)

// An API is one account in one region, and an [http.Handler]. Make one with [New].
type API struct {
	backend fakeapi.Backend

	mu        sync.Mutex
	behavior  Behavior
	denied    []string
	buckets   map[string]*rate.Limiter
	lastID    uint32
	subnets   []*subnet
	templates []*launchTemplate
	quotas    map[quota]int
	launches  map[zonalToken]*launch
	underWay  map[*launch]int // how many instances each has set quota and addresses aside for
	instances []*instance     // oldest first
}

// A Behavior chooses among the things that EC2 may do. The zero value is the usual choice.
type Behavior struct {
	_ [0]func() // not comparable, so that it may gain maps and slices

	// ReplayRefusals answers the repeat of a launch that met a stockout or a quota with the same
	// refusal. Otherwise an identical repeat is tried afresh. Either way the token is used up for
	// other parameters.
	ReplayRefusals bool
	// ReturnTerminated answers the repeat of a launch with its instances even if some are
	// terminated. Otherwise that repeat fails with IdempotentInstanceTerminated.
	ReturnTerminated bool
	// RefuseWholeLaunch refuses a launch whose MaxCount is more than the vCPU quota or the subnet
	// has room for. Otherwise the launch is short.
	RefuseWholeLaunch bool
	// SparsePages puts one item on the first page of a paged listing, and none on the second.
	SparsePages bool
	// Unthrottled lifts the rate limits, for a test whose clock stands still.
	Unthrottled bool
}

// New returns the API of an account whose instances are machines of the cloud. It sets the
// templates of their groups. With nil it makes a cloud of its own.
func New(cloud *fake.Cloud) *API {
	cloud = cmp.Or(cloud, fake.NewCloud())
	a := &API{
		backend: fakeapi.Backend{Cloud: cloud}, buckets: map[string]*rate.Limiter{},
		quotas: map[quota]int{}, launches: map[zonalToken]*launch{}, underWay: map[*launch]int{},
	}
	for _, zone := range zones() {
		a.subnets = append(a.subnets, &subnet{id: "subnet-0" + strings.TrimPrefix(zone, Region), zone: zone, addresses: 4091})
		for _, t := range instanceTypes() {
			cloud.Group(groupName(t.name, zone, true)).SetTemplate(provider.Template{Spot: true})
		}
	}
	a.AddTemplateVersion("workers", TemplateVersion{})
	return a
}

func groupName(instanceType, zone string, spot bool) string {
	if spot {
		return instanceType + "-" + zone + "-spot"
	}
	return instanceType + "-" + zone
}

// SetBehavior changes how the API answers from now on.
func (a *API) SetBehavior(b Behavior) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.behavior = b
}

// SetDenied makes the named actions, and no others, fail with UnauthorizedOperation. Denying
// CreateTags refuses each launch that has tags.
func (a *API) SetDenied(actions ...string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.denied = slices.Clone(actions)
}

// SetFailingPage makes one page of every listing of instances answer 503, until it is called
// with 0. Pages count from 1.
func (a *API) SetFailingPage(page int) { a.backend.SetFailingPage(page) }

// Requests returns the action of every request so far, such as "RunInstances".
func (a *API) Requests() []string { return a.backend.Requests() }

// ServeHTTP answers one request.
func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, maxRequestBytes)
	malformed := r.ParseForm()
	q := query{r.Form}
	a.backend.RecordAs(q.action())
	if malformed != nil {
		writeError(w, badRequest("MalformedQueryString", "The request is not a form of at most 1 MiB."))
		return
	}
	if !strings.Contains(r.Header.Get("Authorization"), "Credential="+AccessKeyID+"/") || a.backend.Cloud.IsRevoked() {
		writeError(w, authFailure())
		return
	}
	reply, err := a.answer(r.Context(), q)
	if err != nil {
		writeError(w, err)
		return
	}
	writeXML(w, http.StatusOK, q.action()+"Response", reply)
}

func (a *API) answer(ctx context.Context, q query) (object, error) {
	handle := a.handler(q.action())
	if handle == nil {
		return nil, badRequest("InvalidAction", "The action %s is not valid for this web service.", q.action())
	}
	if err := a.admit(q); err != nil {
		return nil, err
	}
	return handle(ctx, q)
}

type handler func(context.Context, query) (object, error)

func (a *API) handler(action string) handler {
	switch action {
	case "RunInstances":
		return a.runInstances
	case "TerminateInstances":
		return a.terminateInstances
	case "DescribeInstances":
		return a.describeInstances
	case "DescribeInstanceTypes":
		return a.lookup(a.describeInstanceTypes)
	case "DescribeInstanceTypeOfferings":
		return a.lookup(a.describeOfferings)
	case "DescribeSubnets":
		return a.lookup(a.describeSubnets)
	case "DescribeLaunchTemplateVersions":
		return a.lookup(a.describeTemplateVersions)
	case "DescribeSpotInstanceRequests":
		return a.lookup(a.describeSpotRequests)
	case "DescribeSpotPriceHistory":
		return a.lookup(a.describeSpotPrices)
	default:
		return nil
	}
}

// lookup runs an action that calls no group of the cloud. It holds the lock meanwhile.
func (a *API) lookup(describe func(query) (object, error)) handler {
	return func(ctx context.Context, q query) (object, error) {
		if err := a.backend.CheckCloud(ctx); err != nil {
			return nil, err
		}
		a.mu.Lock()
		defer a.mu.Unlock()
		a.refresh()
		return describe(q)
	}
}

// admit applies the rate limits and the permissions.
func (a *API) admit(q query) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	tagging := q.action() == "RunInstances" && len(q.members("TagSpecification")) > 0
	switch {
	case !a.behavior.Unthrottled && !a.takeTokens(q):
		return throttled()
	case slices.Contains(a.denied, q.action()), tagging && slices.Contains(a.denied, "CreateTags"):
		return unauthorized()
	case q.Get("DryRun") == "true":
		return &refusal{http.StatusPreconditionFailed, "DryRunOperation", "The request would have succeeded, but it was a dry run."}
	default:
		return nil
	}
}

// nextID needs the lock.
func (a *API) nextID(prefix string) string {
	a.lastID++
	return fmt.Sprintf("%s-0%08x%08x", prefix, a.backend.Salt(), a.lastID)
}

func (a *API) accountID() string { return fmt.Sprintf("%012d", a.backend.Salt()) }
