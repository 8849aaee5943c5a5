package hetzner_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/fake/hetznerapi"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/provider/hetzner"
	"github.com/nodescale/nodescale/provider/providertest"
	"github.com/nodescale/nodescale/ratelimit"
)

func TestContract(t *testing.T) {
	for _, lag := range []time.Duration{0, 30 * time.Second} {
		t.Run(fmt.Sprint("lag=", lag), func(t *testing.T) {
			providertest.Run(t, func(t *testing.T) providertest.Subject {
				clock := fake.NewClock(time.Now())
				w := newWorld(t, fake.WithClock(clock))
				w.cloud.SetListingLag(lag)
				machines := w.cloud.Group("ccx23-nbg1")
				addImage := func() { w.api.AddSnapshot("x86", map[string]string{"os": "talos"}) }
				addImage()
				return providertest.Subject{
					Open: func(owner, name string) (provider.NodeGroup, error) {
						c := talos()
						c.Name = name
						a, err := hetzner.NewAccount(
							hetzner.Config{Owner: owner, Transport: w.transport, Now: clock.Now, Budget: ratelimit.Budget{Requests: 1e6, Per: time.Second}},
							hcloud.WithEndpoint(endpoint), hcloud.WithToken(hetznerapi.Token))
						require.NoError(t, err)
						return a.Group(c)
					},
					Now: clock.Now, Sleep: clock.Advance, Settle: lag,
					LoseReply:    func(provider.NodeGroup) { machines.Inject(fake.Fault{Op: fake.OpGrow, Times: 1, LoseReply: true}) },
					LimitStock:   func(_ provider.NodeGroup, n int) { machines.SetStock(n) },
					BreakListing: func(provider.NodeGroup) { w.cloud.Inject(fake.Throttle(fake.OpList, 0)) },
					Vanish:       func(string) { w.cloud.Preempt(w.api.Servers()[0].Machine) },
					Protect: func(id string, protected bool) {
						number, err := strconv.ParseInt(id, 10, 64)
						require.NoError(t, err)
						w.api.Protect(number, protected)
					},
					Revise:    func(provider.NodeGroup) { addImage() },
					Leftovers: w.cloud.Inventory,
					Secrets:   []string{hetznerapi.Token[:32], hetznerapi.RootPassword},
				}
			})
		})
	}
}

func TestAServerGetsAllThatItsGroupNames(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.api.AddSSHKey("deploy")
		network, firewall, placement := w.api.AddNetwork("cluster", "eu-central"), w.api.AddFirewall("nodes"), w.api.AddPlacementGroup("spread")
		labels := map[string]string{"os": "talos"}
		w.api.AddSnapshot("arm", labels)
		newest := w.api.AddSnapshot("arm", labels)
		w.api.AddSnapshot("x86", labels)
		g := w.group(hetzner.GroupConfig{
			Name: "Big_Arm.Workers.With.A.Very.Long.Name.40", ServerType: "CAX21", Location: "HEL1", ImageSelector: "os=talos",
			SSHKeys: []string{"deploy"}, Networks: []string{fmt.Sprint(network)}, Firewalls: []string{"nodes"}, PlacementGroup: "spread",
			NoPublicIPv4: true, Labels: map[string]string{"example.com/team": "ci"},
			Node:     provider.Traits{Labels: map[string]string{"pool": "ci"}, Capacity: provider.Resources{provider.Slots: 110}},
			UserData: func(_ context.Context, name string) (string, error) { return "join as " + name, nil },
		})
		order := strings.Repeat("a", 24)
		w.grow(g, order, 1)
		elapse(time.Minute)

		made := w.api.Servers()[0]
		assert.Equal(t, "big-arm-workers-with-a-very-long-nam-"+order+"-1", made.Name)
		assert.Equal(t, "join as "+made.Name, made.UserData)
		assert.Equal(t, newest, made.ImageID)
		revision := w.list(g)[0].Revision
		require.NotEmpty(t, revision)
		assert.Equal(t, map[string]string{
			"example.com/team": "ci", "nodescale-owner": "fleet", "nodescale-group": g.Name(), "nodescale-order": order, "nodescale-revision": revision,
		}, made.Labels)
		s, _, err := w.sdk().Server.GetByID(t.Context(), made.ID)
		require.NoError(t, err)
		assert.Equal(t, []int64{network, firewall, placement}, []int64{s.PrivateNet[0].Network.ID, s.PublicNet.Firewalls[0].Firewall.ID, s.PlacementGroup.ID})
		assert.Equal(t, [2]bool{true, false}, [2]bool{s.PublicNet.IPv4.IsUnspecified(), s.PublicNet.IPv6.IsUnspecified()})
		assert.Equal(t, fmt.Sprint("hcloud://", made.ID), w.list(g)[0].ProviderID)

		template, err := g.Template(t.Context())
		require.NoError(t, err)
		assert.Equal(t, provider.Template{
			Capacity: provider.Resources{provider.CPU: 4 * provider.Core, provider.Memory: 8 * provider.GiB, provider.Slots: 110},
			Labels:   map[string]string{"kubernetes.io/arch": "arm64", "node.kubernetes.io/instance-type": "cax21", "topology.kubernetes.io/region": "hel1", "csi.hetzner.cloud/location": "hel1", "pool": "ci"},
			Cloud:    "hetzner", Project: "default", Region: "eu-central", Location: "hel1", MachineType: "cax21", Revision: revision,
			Price: 0.01, BillingPeriod: time.Hour, Limits: []string{"shared_core_limit", "primary_ip_limit", "placement_group/spread"},
		}, template)
	})
}

func TestWhatOnlyHetznerCanTellIsAnInvalidConfigWithARemedy(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.api.AddNetwork("europe", "eu-central")
		x86 := w.api.AddSnapshot("x86", nil)
		for want, change := range map[string]func(*hetzner.GroupConfig){
			"use one of [cx22 cx23":                    func(c *hetzner.GroupConfig) { c.ServerType = "cx11" },
			"or no longer":                             func(c *hetzner.GroupConfig) { c.ServerType = "cx22" },
			"locations [fsn1 nbg1 hel1]":               func(c *hetzner.GroupConfig) { c.ServerType, c.Location = "cax21", "ash" }, // though it has a price there
			"has images of its own":                    func(c *hetzner.GroupConfig) { c.ServerType, c.Image = "cax21", fmt.Sprint(x86) },
			`no image "os=plan9"`:                      func(c *hetzner.GroupConfig) { c.Image, c.ImageSelector = "", "os=plan9" },
			"invalid label_selector":                   func(c *hetzner.GroupConfig) { c.Image, c.ImageSelector = "", "os=" },
			`no SSH key "a&name=b"`:                    func(c *hetzner.GroupConfig) { c.SSHKeys = []string{"a&name=b"} },
			"has no subnet in us-east":                 func(c *hetzner.GroupConfig) { c.Location, c.Networks = "ash", []string{"europe"} },
			`no placement group "spread"`:              func(c *hetzner.GroupConfig) { c.PlacementGroup = "spread" },
			"has the subnet 10.0.9.0/24 in eu-central": func(c *hetzner.GroupConfig) { c.Networks, c.Subnet = []string{"europe"}, "10.0.9.0/24" },
			"Hetzner takes 32768": func(c *hetzner.GroupConfig) {
				c.UserData = func(context.Context, string) (string, error) { return strings.Repeat("x", 32769), nil }
			},
		} {
			c := workers()
			change(&c)
			_, err := w.group(c).Grow(t.Context(), provider.Order{ID: "o", Count: 1})
			require.ErrorContains(t, err, want)
			assert.Equal(t, "invalid_config group", verdict(err))
			assert.True(t, provider.Describe(err).Refused)
		}
		assert.Zero(t, w.creates())
	})
}

func TestBadConfigsAreRefusedAtOnceAndInFull(t *testing.T) {
	_, err := hetzner.NewAccount(hetzner.Config{Owner: "a,nodescale-owner!=b", Budget: ratelimit.Budget{Requests: 5}})
	require.ErrorContains(t, err, "owner")
	require.ErrorContains(t, err, "budget")

	a, err := hetzner.NewAccount(hetzner.Config{Owner: "fleet"})
	require.NoError(t, err)
	_, err = a.Group(hetzner.GroupConfig{Name: "a b", Subnet: "10.0.2.1/24", NoPublicIPv4: true, NoPublicIPv6: true, Firewalls: make([]string, 6), Labels: map[string]string{"nodescale-owner": "x", "k": "a b"}})
	for _, want := range []string{`name "a b"`, "ServerType is empty", "Location is empty", "exactly one of Image", "6 firewalls", "is empty: give its name", "could not be reached", "reserved prefix", `label "k"`, "give its IP range", "no Networks"} {
		require.ErrorContains(t, err, want)
	}
	_, err = a.Groups(workers(), nil, []string{"nbg1"})
	require.ErrorContains(t, err, "at least one server type")
	_, err = new(hetzner.Account).Group(workers())
	require.ErrorContains(t, err, "NewAccount")
}

func TestAStockoutOrAQuotaFallsBackToWhatItDoesNotCover(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		groups, err := w.account().Groups(workers(), []string{"ccx23", "ccx33", "cx23"}, []string{"nbg1", "fsn1"})
		require.NoError(t, err)
		assert.Equal(t, "workers-ccx23-fsn1", groups[1].Name())
		w.cloud.Group("ccx23-nbg1").SetStock(2)
		w.cloud.SetQuota("dedicated_core_limit", 5)

		_, err = w.scaler(9, groups...).Reconcile(t.Context())
		require.NoError(t, err)
		var sizes []int
		for _, g := range groups {
			sizes = append(sizes, len(w.list(g)))
		}
		assert.Equal(t, []int{2, 3, 0, 0, 4, 0}, sizes)
		assert.Equal(t, 9+2, w.creates(), "ccx33 draws on the same limit, and is not tried")
	})
}

func TestAFullPlacementGroupCoversAllThatShareIt(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.api.AddPlacementGroup("spread")
		c, a := workers(), w.account()
		c.PlacementGroup = "spread"
		groups, err := a.Groups(c, []string{"ccx23"}, []string{"nbg1", "fsn1"})
		require.NoError(t, err)
		loose, err := a.Group(workers())
		require.NoError(t, err)
		_, err = w.scaler(12, append(groups, loose)...).Reconcile(t.Context())
		require.NoError(t, err)
		assert.Len(t, w.list(loose), 2)
		assert.Equal(t, 12+1, w.creates())
	})
}

func TestAServerWhoseBuildFailedIsRemoved(t *testing.T) {
	for _, step := range []string{"create_server", "start_server", "attach_to_network"} {
		for _, restart := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s restart=%t", step, restart), func(t *testing.T) {
				inWorld(t, func(t *testing.T, w *world) {
					w.api.AddNetwork("cluster", "eu-central")
					c := workers()
					c.Networks = []string{"cluster"}
					g := w.group(c)
					w.api.FailNext(step)
					w.grow(g, "first", 2)
					broken := w.api.Servers()[0].ID
					elapse(time.Minute)
					if restart {
						g = w.group(c)
					}
					if first := w.list(g)[0]; !restart || step != "create_server" { // Hetzner has removed that one
						require.ErrorContains(t, first.Err, step+": Unknown Error")
						assert.Equal(t, "transient instance", verdict(first.Err))
					}

					w.run(w.scaler(2, g), 2*time.Minute)
					servers := w.api.Servers()
					require.Len(t, servers, 2)
					assert.NotEqual(t, broken, servers[0].ID)
					for _, in := range w.list(g) {
						assert.Equal(t, provider.StateRunning, in.State)
					}
				})
			})
		}
	}
}

func TestTheSDKsRetriesAreOffAndARepeatAdopts(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.cloud.SetListingLag(30 * time.Second)
		g, err := w.account(hcloud.WithRetryOpts(hcloud.RetryOpts{MaxRetries: 5}), hcloud.WithHTTPClient(nil)).Group(workers())
		require.NoError(t, err)
		w.before(func(rw http.ResponseWriter, r *http.Request) bool {
			if r.Method != http.MethodPost {
				return false
			}
			w.before(nil)
			w.api.ServeHTTP(discard{}, r)
			http.Error(rw, "the backend did not answer", http.StatusBadGateway)
			return true
		})
		order := provider.Order{ID: "o", Count: 1}
		_, err = g.Grow(t.Context(), order)
		require.ErrorIs(t, err, provider.ClassTransient)
		assert.Equal(t, 1, w.creates())

		order.UnsureSince = time.Now()
		_, err = g.Grow(t.Context(), order)
		require.ErrorIs(t, err, provider.ClassConflict, "the name is taken, and the listing lags")
		elapse(30 * time.Second)
		accepted, err := g.Grow(t.Context(), order)
		require.NoError(t, err)
		assert.Equal(t, 1, accepted)
		assert.Len(t, w.cloud.History(), 1)
	})
}

type discard struct{}

func (discard) Header() http.Header         { return http.Header{} }
func (discard) Write(p []byte) (int, error) { return len(p), nil }
func (discard) WriteHeader(int)             {}

func TestANameThatSomeoneElseHoldsIsNotAdopted(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		_, err := w.createByHand("workers-o-1", nil)
		require.NoError(t, err)
		g := w.group(workers())
		_, err = g.Grow(t.Context(), provider.Order{ID: "o", Count: 1})
		require.ErrorContains(t, err, "belongs to a server of someone else")
		assert.Empty(t, w.list(g))
	})
}

func TestEveryRequestIsWithinTheBudget(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		a, err := hetzner.NewAccount(hetzner.Config{Owner: "fleet", Transport: w.transport, Budget: ratelimit.Budget{Requests: 500, Per: time.Hour, Burst: 10}},
			hcloud.WithEndpoint(endpoint), hcloud.WithToken(hetznerapi.Token))
		require.NoError(t, err)
		g, err := a.Group(workers())
		require.NoError(t, err)
		w.run(w.scaler(40, g), time.Hour)
		assert.Len(t, w.api.Servers(), 40)
		assert.Len(t, w.cloud.History(), 40)
		assert.LessOrEqual(t, len(w.api.Requests()), 500)
	})
}

func TestThrift(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.api.AddSSHKey("deploy")
		w.api.AddNetwork("cluster", "eu-central")
		w.api.AddFirewall("nodes")
		c := workers()
		c.SSHKeys, c.Networks, c.Firewalls = []string{"deploy"}, []string{"cluster"}, []string{"nodes"}
		groups, err := w.account().Groups(c, []string{"ccx23", "ccx33", "cx23", "cax21"}, []string{"nbg1", "fsn1", "hel1"})
		require.NoError(t, err)
		s := w.scaler(40, groups...)

		w.run(s, 65*time.Second)
		for _, in := range w.list(groups[0]) {
			require.Equal(t, provider.StateRunning, in.State)
		}
		require.Len(t, w.api.Servers(), 40)
		t.Log("adding 40 servers took", len(w.api.Requests()), "requests")
		assert.LessOrEqual(t, len(w.api.Requests()), 100)

		elapse(10 * time.Second)
		before := len(w.api.Requests())
		for range 5 {
			_, err := s.Reconcile(t.Context()) // even with no time between them, each sees afresh
			require.NoError(t, err)
		}
		assert.Len(t, w.api.Requests()[before:], 5, "one listing a pass, for 12 groups")
	})
}

func TestADeleteBetweenPagesHidesNoServer(t *testing.T) {
	for _, between := range []int{2, 3} {
		inWorld(t, func(t *testing.T, w *world) {
			g := w.group(workers())
			w.grow(g, "o", 60)
			elapse(time.Minute)
			require.Len(t, w.list(g), 60)
			g, pages := w.group(workers()), 0 // with no memory of them
			w.before(func(http.ResponseWriter, *http.Request) bool {
				if pages++; pages == between {
					w.before(nil)
					w.cloud.Preempt(w.api.Servers()[0].Machine)
					// And a create keeps the total the same.
					_, err := w.createByHand("new", map[string]string{"nodescale-owner": "fleet", "nodescale-group": "other"})
					assert.NoError(t, err)
				}
				return false
			})
			listed := fmt.Sprint(w.list(g))
			for _, s := range w.api.Servers()[:59] {
				assert.Contains(t, listed, s.Name+" ")
			}
		})
	}
}

func TestItAdoptsClusterAutoscalersServersOnlyWhenAsked(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		var ids []string
		for i, labels := range []map[string]string{
			{"hcloud/node-group": "pool1"},
			{"hcloud/node-group": "pool2"},
			{"hcloud/node-group": "pool1", "nodescale-owner": "another", "nodescale-group": "workers"},
			nil,
		} {
			s, err := w.createByHand(fmt.Sprint("workers-", i), labels)
			require.NoError(t, err)
			ids = append(ids, strconv.FormatInt(s.ID, 10))
		}
		c, a := workers(), w.account()
		g, err := a.Group(c)
		require.NoError(t, err)
		assert.Empty(t, w.list(g))
		require.Error(t, g.Remove(t.Context(), ids[0]))

		c.Adopt = "pool1"
		g, err = a.Group(c)
		require.NoError(t, err)
		require.Len(t, w.list(g), 1)
		var refused *provider.RemoveError
		require.ErrorAs(t, g.Remove(t.Context(), append(ids, "../servers/1", "hrobot://7")...), &refused)
		assert.Len(t, refused.Failed, 3)
		assert.Len(t, w.api.Servers(), 3)

		c.Name = "rival"
		_, err = a.Group(c)
		require.ErrorContains(t, err, "already adopts")
	})
}

func TestAProtectedServerFailsAloneAndAnOutageStopsTheRest(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		g := w.group(workers())
		w.grow(g, "o", 5)
		var ids []string
		for _, in := range w.list(g) {
			ids = append(ids, in.ID)
		}
		w.api.Protect(w.api.Servers()[0].ID, true)
		err := g.Remove(t.Context(), ids[:2]...)
		require.ErrorContains(t, err, "could not remove "+ids[0]+": conflict: server deletion is protected")
		assert.Equal(t, 10*time.Minute, provider.Describe(err).RetryAfter)
		assert.Len(t, w.api.Servers(), 4)

		w.cloud.Inject(fake.Outage(time.Now(), time.Time{}))
		before := len(w.api.Requests())
		var refused *provider.RemoveError
		require.ErrorAs(t, g.Remove(t.Context(), ids[2:]...), &refused)
		assert.Len(t, refused.Failed, 3)
		assert.Len(t, w.api.Requests(), before+1)
	})
}

func TestUserDataThatFailsStopsTheOrderCleanly(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := workers()
		c.UserData = func(_ context.Context, name string) (string, error) {
			if strings.HasSuffix(name, "-2") {
				return "", errors.New("no more join tokens")
			}
			return "", nil
		}
		accepted, err := w.group(c).Grow(t.Context(), provider.Order{ID: "o", Count: 3})
		assert.Equal(t, 1, accepted)
		require.ErrorContains(t, err, "making its user data: no more join tokens")
		assert.True(t, provider.Describe(err).Refused)
	})
}
