package fakeapi_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/gophercloud/gophercloud/v2"
	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/require"
	compute "google.golang.org/api/compute/v1"
	container "google.golang.org/api/container/v1"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/fake/ec2api"
	"github.com/nodescale/nodescale/fake/hetznerapi"
	"github.com/nodescale/nodescale/fake/openstackapi"
	"github.com/nodescale/nodescale/internal/gcptest"
	"github.com/nodescale/nodescale/internal/pipenet"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/provider/ec2"
	"github.com/nodescale/nodescale/provider/gce"
	"github.com/nodescale/nodescale/provider/gke"
	"github.com/nodescale/nodescale/provider/hetzner"
	"github.com/nodescale/nodescale/provider/openstack"
	"github.com/nodescale/nodescale/ratelimit"
)

const groupsPerAccount = 4

type group interface {
	provider.NodeGroup
	provider.Withdrawer
}

// A rig is a real provider and SDK in front of a fake API, on virtual time.
type rig struct {
	t     *testing.T
	name  string
	cloud *fake.Cloud
	// machines is where the cloud keeps those of all the groups.
	machines *fake.Group
	api      interface {
		Requests() []string
		SetFailingPage(page int)
	}
	pageSize int
	// login returns the way to open groups on a new account, as after a restart.
	login func() func(name string) (group, error)
}

// onEachCloud runs a test once for each provider.
func onEachCloud(t *testing.T, test func(t *testing.T, r rig)) {
	t.Helper()
	for name, build := range map[string]func(*testing.T) rig{"hetzner": onHetzner, "openstack": onOpenStack, "ec2": onEC2, "gce": onGCE, "gke": onGKE} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := build(t)
				r.t, r.name = t, name
				test(t, r)
			})
		})
	}
}

func ample() ratelimit.Budget { return ratelimit.Budget{Requests: 1e6, Per: time.Second} }

func groupName(i int) string { return fmt.Sprint("g", i) }

func onHetzner(t *testing.T) rig {
	cloud := fake.NewCloud()
	api := hetznerapi.New(cloud)
	config := hetzner.Config{Owner: "fleet", Budget: ample(), Transport: pipenet.Serve(t, api)}
	return rig{cloud: cloud, machines: cloud.Group("ccx23-nbg1"), api: api, pageSize: 50, login: func() func(string) (group, error) {
		a := gcptest.Must(hetzner.NewAccount(config, hcloud.WithEndpoint("http://127.0.0.1/v1"), hcloud.WithToken(hetznerapi.Token)))(t)
		return func(name string) (group, error) {
			return a.Group(hetzner.GroupConfig{Name: name, ServerType: "ccx23", Location: "nbg1", Image: "ubuntu-24.04"})
		}
	}}
}

func onOpenStack(t *testing.T) rig {
	cloud := fake.NewCloud()
	api := openstackapi.New(cloud)
	config := openstack.Config{Owner: "fleet", Budget: ample(), Transport: pipenet.Serve(t, api)}
	return rig{cloud: cloud, machines: cloud.Group("small-az-big"), api: api, pageSize: 50, login: func() func(string) (group, error) {
		a := gcptest.Must(openstack.NewAccount(config, openstack.Credentials{Auth: gophercloud.AuthOptions{
			IdentityEndpoint: "http://127.0.0.1/v3", Username: "demo", Password: openstackapi.Password, DomainName: "Default", TenantName: "demo",
		}}))(t)
		return func(name string) (group, error) {
			return a.Group(openstack.GroupConfig{Name: name, Flavor: "small", Image: "dummy", Networks: []string{"net-main"}, Zone: "az-big"})
		}
	}}
}

func onEC2(t *testing.T) rig {
	cloud := fake.NewCloud()
	api := ec2api.New(cloud)
	api.SetBehavior(ec2api.Behavior{Unthrottled: true})
	sdk := aws.Config{
		Region: ec2api.Region, BaseEndpoint: new("http://127.0.0.1"), HTTPClient: &http.Client{Transport: pipenet.Serve(t, api)},
		Credentials: credentials.NewStaticCredentialsProvider(ec2api.AccessKeyID, "made-up", ""),
	}
	return rig{cloud: cloud, machines: cloud.Group("m5.large-us-east-1a"), api: api, pageSize: 1000, login: func() func(string) (group, error) {
		a := gcptest.Must(ec2.NewAccount(ec2.Config{Owner: "fleet", Budget: ample()}, sdk))(t)
		return func(name string) (group, error) {
			return a.Group(ec2.GroupConfig{Name: name, LaunchTemplate: "workers", InstanceType: "m5.large", Subnet: "subnet-0a"})
		}
	}}
}

func onGoogle(w *gcptest.World, managers []string, login func() func(string) (group, error)) rig {
	for _, name := range managers {
		paged := &compute.InstanceGroupManager{ListManagedInstancesResults: "PAGINATED"}
		gcptest.Must(w.Compute.InstanceGroupManagers.Patch(gcptest.Project, gcptest.Zone, name, paged).Do())(w.T)
	}
	return rig{cloud: w.Cloud, machines: w.Stock(gcptest.Zone), api: w.API, pageSize: 500, login: login}
}

func onGCE(t *testing.T) rig {
	w := gcptest.New(t)
	var managers []string
	for i := range groupsPerAccount {
		managers = append(managers, groupName(i))
		require.NoError(t, w.API.AddInstanceGroup(gcptest.Zone, groupName(i), gcptest.MachineType))
	}
	return onGoogle(w, managers, func() func(string) (group, error) {
		a := w.Account()
		return func(name string) (group, error) {
			return a.Group(gce.GroupConfig{Location: gcptest.Zone, InstanceGroup: name})
		}
	})
}

func onGKE(t *testing.T) rig {
	w, spec := gcptest.New(t), &container.Cluster{Name: "prod"}
	for i := range groupsPerAccount {
		spec.NodePools = append(spec.NodePools, gcptest.Pool(groupName(i), gcptest.Zone))
	}
	gcptest.Must(w.Create(spec))(t)
	url := gcptest.Must(w.Container.Projects.Locations.Clusters.Get(gcptest.Parent + "/clusters/prod").Do())(t).NodePools[0].InstanceGroupUrls[0]
	return onGoogle(w, []string{url[strings.LastIndex(url, "/")+1:]}, func() func(string) (group, error) {
		c := w.Cluster("prod")
		return func(name string) (group, error) { return c.Group(gke.GroupConfig{Pool: name, Zone: gcptest.Zone}) }
	})
}

// open returns the first group on a new account.
func (r rig) open() group { return gcptest.Must(r.login()(groupName(0)))(r.t) }

func (r rig) grow(g group, order string, count int) {
	r.t.Helper()
	require.Equal(r.t, count, gcptest.Must(g.Grow(r.t.Context(), provider.Order{ID: order, Count: count}))(r.t))
}

// running returns a group with so many machines that have come up.
func (r rig) running(count int) (g group, ids []string) {
	r.t.Helper()
	g = r.open()
	r.grow(g, "first", count)
	elapse(2 * time.Minute)
	for _, in := range r.list(g) {
		require.Equal(r.t, provider.StateRunning, in.State)
		ids = append(ids, in.ID)
	}
	return g, ids
}

func (r rig) list(g group) []provider.Instance {
	r.t.Helper()
	return gcptest.Must(g.Instances(r.t.Context()))(r.t)
}

func (r rig) states(g group) string {
	r.t.Helper()
	var states []string
	for _, in := range r.list(g) {
		states = append(states, in.State.String())
	}
	return strings.Join(states, " ")
}

// reader returns a pass that reads all groups of one account side by side, as a scaler does.
// The pass returns an error or nil for each group.
func (r rig) reader() func() []error {
	open, groups := r.login(), make([]group, groupsPerAccount)
	for i := range groups {
		groups[i] = gcptest.Must(open(groupName(i)))(r.t)
	}
	return func() []error {
		errs := make([]error, len(groups))
		var readers sync.WaitGroup
		for i, g := range groups {
			readers.Go(func() { errs[i] = errors.Join(errorOf(g.Instances(r.t.Context())), errorOf(g.Template(r.t.Context()))) })
		}
		readers.Wait()
		return errs
	}
}

// requests returns how many the API gets while f runs.
func (r rig) requests(f func()) int {
	before := len(r.api.Requests())
	f()
	return len(r.api.Requests()) - before
}

func elapse(d time.Duration) { gcptest.Elapse(d) }
