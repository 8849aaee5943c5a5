package ec2_test

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/fake/ec2api"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/provider/ec2"
)

func TestAnInstanceGetsAllThatItsGroupNames(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.revise(ec2api.TemplateVersion{UserData: "the template's", TagsInMetadata: true, Tags: map[string]string{"team": "a", "cost": "b", "nodescale-name": "c"}})
		c := shaped("workers", "c5.xlarge", "subnet-0b", true)
		c.Tags = map[string]string{"team": "ml"}
		g := w.group(c)
		w.grow(g, "o", 1)

		in, sent := w.api.Servers()[0], w.sent(launches)[0]
		assert.Equal(t, []any{"c5.xlarge", "subnet-0b", true, "the template's"}, []any{in.InstanceType, in.Subnet, in.Spot, in.UserData})
		assert.Subset(t, in.Tags, map[string]string{
			"Name": "workers", "team": "ml", "cost": "b",
			"nodescale-owner": "fleet", "nodescale-group": "workers", "nodescale-order": "o", "nodescale-revision": w.template(g).Revision,
		})
		assert.Equal(t, in.ID, w.list(g)[0].Name)
		for i, kind := range []string{"instance", "network-interface", "volume"} {
			assert.Equal(t, kind, sent.Get(fmt.Sprintf("TagSpecification.%d.ResourceType", i+1)))
		}
		assert.Equal(t, "one-time", sent.Get("InstanceMarketOptions.SpotOptions.SpotInstanceType"))
	})
}

func TestOwnUserDataIsMadeForTheNameThatTheInstanceIsListedBy(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := withJoinTokens(workers(), false)
		c.Tags = map[string]string{"Name": "for the console"}
		w.grow(w.group(c), "o", 2)
		for i, in := range w.list(w.group(c)) {
			assert.Equal(t, fmt.Sprint("workers-o-", i+1), in.Name)
			assert.Equal(t, fmt.Sprintf("%s-%d for %s", joinToken, i+1, in.Name), w.api.Servers()[i].UserData)
		}
	})
}

// The console copies an instance's tags when it makes a launch template from it.
func TestANameInTheLaunchTemplatesTagsNamesNoInstance(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.revise(ec2api.TemplateVersion{Tags: map[string]string{"nodescale-name": "workers-old-1"}})
		g := w.group(workers())
		require.Len(t, w.boot(g, 2), 2)
		for _, in := range w.list(g) {
			assert.Equal(t, in.ID, in.Name)
		}
	})
}

func TestTheSubnetGoesInsideTheTemplatesNetworkInterface(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.revise(ec2api.TemplateVersion{NetworkInterface: true, SecurityGroups: []string{"sg-1", "sg-2"}})
		w.grow(w.group(shaped("workers", "m5.large", "subnet-0c", false)), "o", 2)
		in := w.api.Servers()[1]
		assert.Equal(t, []any{"subnet-0c", []string{"sg-1", "sg-2"}}, []any{in.Subnet, in.SecurityGroups})
	})
}

func TestEachInterfaceKeepsItsSettingsAndGoesWithItsInstance(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.launchTemplateWith(`<networkInterfaceSet>
			<item><subnetId>subnet-0c</subnetId><deleteOnTermination>false</deleteOnTermination><associatePublicIpAddress>false</associatePublicIpAddress>
				<connectionTrackingSpecification><udpTimeout>40</udpTimeout></connectionTrackingSpecification>
				<enaSrdSpecification><enaSrdUdpSpecification><enaSrdUdpEnabled>true</enaSrdUdpEnabled></enaSrdUdpSpecification></enaSrdSpecification></item>
			<item><deviceIndex>1</deviceIndex><subnetId>subnet-0c</subnetId><interfaceType>efa</interfaceType></item>
			<item><deviceIndex>2</deviceIndex><subnetId>subnet-0d</subnetId></item></networkInterfaceSet>`)
		w.refusal(w.group(workers()), provider.Order{ID: "o", Count: 1}) // the fake has no such template
		for key, want := range map[string]string{
			"1.SubnetId": "subnet-0a", "1.DeviceIndex": "0", "1.DeleteOnTermination": "true", "1.AssociatePublicIpAddress": "false",
			"1.ConnectionTrackingSpecification.UdpTimeout": "40", "1.EnaSrdSpecification.EnaSrdUdpSpecification.EnaSrdUdpEnabled": "true",
			"2.SubnetId": "subnet-0a", "2.InterfaceType": "efa", "3.SubnetId": "subnet-0d",
		} {
			assert.Equal(t, want, w.sent(launches)[0].Get("NetworkInterface."+key), key)
		}
	})
}

func TestALaunchTemplateThatCannotServeTheGroupLaunchesNothing(t *testing.T) {
	for words, data := range map[string]string{
		"none could be removed":      "<disableApiTermination>true</disableApiTermination>",
		"the group is on-demand":     "<instanceMarketOptions><marketType>spot</marketType></instanceMarketOptions>",
		"only one instance can have": "<networkInterfaceSet><item><networkInterfaceId>eni-1</networkInterfaceId></item></networkInterfaceSet>",
	} {
		inWorld(t, func(t *testing.T, w *world) {
			w.launchTemplateWith(data)
			_, e := w.refusal(w.group(workers()), provider.Order{ID: "o", Count: 1})
			assert.Equal(t, []any{provider.ClassInvalidConfig, true}, []any{e.Class, e.Refused})
			assert.Contains(t, e.Message, words)
			assert.Empty(t, w.sent(launches))
		})
	}
}

func TestAMendedLaunchTemplateIsUsedAtOnce(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		g := w.group(workers())
		w.template(g)
		w.revise(ec2api.TemplateVersion{})
		w.before(func(rw http.ResponseWriter, form url.Values) bool {
			broken := form.Get("LaunchTemplate.Version") == "1"
			if broken {
				http.Error(rw, errorBody("InvalidAMIID.NotFound", "The image does not exist"), http.StatusBadRequest)
			}
			return broken
		})
		w.grow(g, "o", 2)
		assert.Equal(t, w.template(g).Revision, w.list(g)[0].Revision)
	})
}

func TestBadUserDataRefusesTheLaunch(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c, o := workers(), provider.Order{ID: "o", Count: 1}
		c.UserData = func(context.Context, string) (string, error) { return "", errors.New("no token") }
		_, e := w.refusal(w.group(c), o)
		assert.True(t, e.Refused && e.UserData)
		c.UserData = func(context.Context, string) (string, error) { return strings.Repeat("x", 16385), nil }
		_, e = w.refusal(w.group(c), o)
		assert.Contains(t, e.Message, "EC2 takes 16384")
		assert.Empty(t, w.sent(launches))
	})
}

func TestUserDataReachesNoErrorAndNoLog(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c, sdk := workers(), w.sdk()
		c.UserData = func(context.Context, string) (string, error) { return joinToken, nil }
		sdk.ClientLogMode = aws.LogRequestWithBody | aws.LogResponseWithBody | aws.LogSigning
		encoded := base64.StdEncoding.EncodeToString([]byte(joinToken))
		w.answer(launches, http.StatusBadRequest, errorBody("InvalidParameterValue", "Bad "+encoded+" or "+joinToken))
		_, e := w.refusal(w.groupIn(w.accountWith(ec2.Config{Owner: "fleet"}, sdk), c), provider.Order{ID: "o", Count: 1})
		assert.Equal(t, "Bad [redacted] or [redacted]", e.Message)
		assert.Empty(t, w.logged())
	})
}
