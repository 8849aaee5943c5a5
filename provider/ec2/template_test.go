package ec2_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/expander"
	"github.com/nodescale/nodescale/fake/ec2api"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/provider/ec2"
)

func shaped(name, instanceType, subnet string, spot bool) ec2.GroupConfig {
	return ec2.GroupConfig{Name: name, LaunchTemplate: "workers", InstanceType: instanceType, Subnet: subnet, Spot: spot}
}

// launchTemplateWith makes the launch template's data the given XML.
func (w *world) launchTemplateWith(data string) {
	w.answer("DescribeLaunchTemplateVersions", http.StatusOK, `<DescribeLaunchTemplateVersionsResponse><launchTemplateVersionSet><item>
		<launchTemplateId>lt-0123456789abcdef0</launchTemplateId><versionNumber>7</versionNumber><launchTemplateData>`+data+`</launchTemplateData>
		</item></launchTemplateVersionSet></DescribeLaunchTemplateVersionsResponse>`)
}

func TestATemplateHasTheShapeThePlaceAndTheLimits(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := shaped("gpu", "g5.xlarge", "subnet-0b", true)
		c.Node = provider.Traits{Capacity: provider.Resources{provider.Slots: 8}, Labels: map[string]string{"team": "ml"}}
		got := w.template(w.groupIn(w.accountWith(ec2.Config{Owner: "fleet", Account: "prod"}, w.sdk()), c))
		assert.Positive(t, got.Price)
		assert.Equal(t, provider.Template{
			Capacity: provider.Resources{provider.CPU: 4 * provider.Core, provider.Memory: 16 * provider.GiB, provider.GPU: 1, provider.Slots: 8},
			Labels: map[string]string{
				"kubernetes.io/arch": "amd64", "node.kubernetes.io/instance-type": "g5.xlarge", "team": "ml", "topology.kubernetes.io/region": "us-east-1",
				"topology.kubernetes.io/zone": "us-east-1b", "topology.ebs.csi.aws.com/zone": "us-east-1b", "topology.k8s.aws/zone-id": "use1-az2",
			},
			Cloud: "aws", Project: "prod/us-east-1", Region: "us-east-1", Location: "us-east-1b", MachineType: "g5.xlarge", Spot: true,
			Revision: got.Revision, Price: got.Price, Limits: []string{"spot_vcpus/g_and_vt", "addresses/subnet-0b", "volumes"},
		}, got)

		arm := w.template(w.group(shaped("arm", "m7g.large", "subnet-0a", false)))
		assert.Equal(t, "arm64", arm.Labels["kubernetes.io/arch"])
		assert.Zero(t, arm.Price, "EC2 tells no on-demand price")
		assert.EqualValues(t, 1, w.template(w.group(shaped("fraction", "g6f.large", "subnet-0a", false))).Capacity[provider.GPU])
	})
}

func TestEachTypeDrawsOnTheQuotaOfItsFamily(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		for instanceType, family := range map[string]string{
			"m7i-flex.large": "standard", "i4i.large": "standard", "im4gn.large": "standard", "d3.xlarge": "standard", "h1.2xlarge": "standard", "t3.nano": "standard",
			"inf2.xlarge": "inf", "dl1.24xlarge": "dl", "trn1.2xlarge": "trn", "hpc7g.4xlarge": "hpc", "mac2.metal": "mac", "p5.48xlarge": "p", "x2idn.metal": "x",
			"gr6.4xlarge": "g_and_vt", "vt1.3xlarge": "g_and_vt", "u-6tb1.metal": "high_memory", "u7i-12tb.224xlarge": "high_memory", "qq1.large": "qq",
		} {
			w.answer(launches, http.StatusBadRequest, errorBody("VcpuLimitExceeded", "No room."))
			_, e := w.refusal(w.group(shaped("g", instanceType, "subnet-0a", false)), provider.Order{ID: "o", Count: 1})
			assert.Equal(t, "on_demand_vcpus/"+family, e.Limit, instanceType)
		}
	})
}

func TestAFailureCoversJustTheGroupsThatWouldMeetIt(t *testing.T) {
	for name, covered := range map[string][]string{
		"VcpuLimitExceeded":                 {"first", "other type", "other zone"},
		"InsufficientFreeAddressesInSubnet": {"first", "other type", "spot", "gpu"},
		"InsufficientInstanceCapacity":      {"first"},
		"VolumeLimitExceeded":               {"first", "other type", "other zone", "spot", "gpu"},
	} {
		inWorld(t, func(t *testing.T, w *world) {
			a := w.account()
			first := w.groupIn(a, workers())
			w.answer(launches, http.StatusBadRequest, errorBody(name, "No room."))
			_, e := w.refusal(first, provider.Order{ID: "o", Count: 1})
			failure := expander.NewFailure("first", w.template(first), &e)
			var got []string
			for group, c := range map[string]ec2.GroupConfig{
				"first": workers(), "other type": shaped("g", "m5.xlarge", "subnet-0a", false), "other zone": shaped("g", "m5.large", "subnet-0b", false),
				"spot": spotWorkers(), "gpu": shaped("g", "g5.xlarge", "subnet-0a", false),
			} {
				if failure.Covers(group, w.template(w.groupIn(a, c))) {
					got = append(got, group)
				}
			}
			assert.ElementsMatch(t, covered, got, name)
		})
	}
}

func TestALaunchTemplateCanChangeTheStockAndTheCores(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.launchTemplateWith(`<placement><groupName>tight</groupName><tenancy>default</tenancy></placement>
			<capacityReservationSpecification><capacityReservationTarget><capacityReservationId>cr-1</capacityReservationId></capacityReservationTarget></capacityReservationSpecification>
			<cpuOptions><coreCount>1</coreCount><threadsPerCore>1</threadsPerCore></cpuOptions>`)
		got := w.template(w.group(workers()))
		assert.Equal(t, "tight cr-1", got.Variant)
		assert.EqualValues(t, provider.Core, got.Capacity[provider.CPU])
	})
}

func TestATypeOrSubnetThatDoesNotExistFailsOnlyItsGroup(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		a := w.account()
		for words, c := range map[string]ec2.GroupConfig{"m9.huge": shaped("g", "m9.huge", "subnet-0a", false), "subnet-0f": shaped("g", "m5.large", "subnet-0f", false)} {
			_, err := w.groupIn(a, c).Template(t.Context())
			require.ErrorIs(t, err, provider.ClassInvalidConfig)
			require.ErrorContains(t, err, words)
			assert.Equal(t, provider.ScopeGroup, provider.ScopeOf(err))
		}
		w.boot(w.groupIn(a, workers()), 1)
	})
}

func TestANewVersionIsANewRevisionWithinTenMinutes(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		pinned := workers()
		pinned.Name, pinned.LaunchTemplateVersion = "pinned", "1"
		a := w.account()
		g, stays := w.groupIn(a, workers()), w.groupIn(a, pinned)
		first := w.template(g).Revision
		w.revise(ec2api.TemplateVersion{})
		w.boot(g, 1)
		elapse(8 * time.Minute)
		second := w.template(g).Revision
		w.boot(g, 1)

		all := w.list(w.group(workers()))
		assert.Equal(t, []string{first, second}, []string{all[0].Revision, all[1].Revision})
		assert.Regexp(t, "^v2-", second)
		assert.Equal(t, first, w.template(stays).Revision)
		assert.Equal(t, "2", w.sent(launches)[1].Get("LaunchTemplate.Version"), "an alias could move before the launch")
	})
}

// Instances carry their revision, so a release that made another would replace every fleet.
func TestRevisionsNeverChangeAndCoverWhatShapesAnInstance(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.launchTemplateWith("")
		revision := func(change func(*ec2.GroupConfig)) string {
			c := workers()
			change(&c)
			return w.template(w.group(c)).Revision
		}
		assert.Equal(t, "v7-7472b8ba", revision(func(c *ec2.GroupConfig) { c.Name, c.Node.Price = "other", 1 }))
		assert.Equal(t, "v7-1c037be3", revision(func(c *ec2.GroupConfig) { c.Spot, c.Tags, c.UserDataVersion = true, map[string]string{"a": "b"}, "2" }))
	})
}

func TestAGroupCanShrinkWithoutItsLaunchTemplateOrPrices(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		g := w.group(spotWorkers())
		ids, before := w.boot(g, 1), w.template(g)
		w.api.SetDenied("DescribeLaunchTemplateVersions", "DescribeSpotPriceHistory")
		elapse(2 * time.Hour)
		assert.Equal(t, before, w.template(g))
		_, e := w.refusal(g, provider.Order{ID: "o", Count: 1})
		assert.Equal(t, []any{provider.ClassAuth, true}, []any{e.Class, e.Refused})

		g = w.group(spotWorkers())
		assert.Empty(t, w.template(g).Revision)
		require.NoError(t, g.Remove(t.Context(), ids...))
		assert.Empty(t, w.alive())
	})
}
