//go:build integration

package mototest_test

import (
	"context"
	"encoding/base64"
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	awsec2 "github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/internal/mototest"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/provider/ec2"
	"github.com/nodescale/nodescale/provider/providertest"
)

const zone = "us-east-1a"

// A lossyClient loses the reply to every launch.
type lossyClient struct{}

func (lossyClient) Do(r *http.Request) (*http.Response, error) {
	reply, err := http.DefaultClient.Do(r)
	if err == nil && awsmiddleware.GetOperationName(r.Context()) == "RunInstances" {
		return nil, errors.Join(errors.New("the reply was lost"), reply.Body.Close())
	}
	return reply, err
}

func open(moto *mototest.Account, account ec2.Config, c ec2.GroupConfig) (provider.NodeGroup, error) {
	a, err := ec2.NewAccount(account, moto.SDK)
	if err != nil {
		return nil, err
	}
	c.LaunchTemplateVersion = "$Latest"
	return a.Group(c)
}

func workers(moto *mototest.Account) ec2.GroupConfig {
	return ec2.GroupConfig{Name: "workers", LaunchTemplate: mototest.LaunchTemplate, InstanceType: "m5.large", Subnet: moto.Subnets[zone]}
}

func mustOpen(t *testing.T, moto *mototest.Account, c ec2.GroupConfig) provider.NodeGroup {
	g, err := open(moto, ec2.Config{Owner: "test"}, c)
	require.NoError(t, err)
	return g
}

// Moto launches again when a client token is repeated, so it cannot stage the suite's lost reply.
func TestRealMotoKeepsTheContract(t *testing.T) {
	providertest.Run(t, func(t *testing.T) providertest.Subject {
		// Moto does everything at once, so the provider's waits can pass on a fake clock.
		moto, clock := mototest.New(t), fake.NewClock(time.Now())
		return providertest.Subject{
			Open: func(owner, name string) (provider.NodeGroup, error) {
				c := workers(moto)
				c.Name = name
				return open(moto, ec2.Config{Owner: owner, Now: clock.Now}, c)
			},
			Now: clock.Now, Sleep: clock.Advance,
			Revise: func(provider.NodeGroup) { moto.AddVersion(types.RequestLaunchTemplateData{}) },
			Protect: func(id string, protected bool) {
				_, err := moto.Client.ModifyInstanceAttribute(t.Context(), &awsec2.ModifyInstanceAttributeInput{InstanceId: &id, DisableApiTermination: &types.AttributeBooleanValue{Value: &protected}})
				require.NoError(t, err)
			},
			Leftovers: func() (ids []string) {
				for _, in := range moto.Running() {
					ids = append(ids, *in.InstanceId)
				}
				return ids
			},
		}
	})
}

func TestRealMotoListsWhatALostReplyLaunchedBeforeARestart(t *testing.T) {
	moto, clock := mototest.New(t), fake.NewClock(time.Now())
	account, order := ec2.Config{Owner: "test", Now: clock.Now}, provider.Order{ID: "o", Count: 2}
	moto.SDK.HTTPClient = lossyClient{}
	g, err := open(moto, account, workers(moto))
	require.NoError(t, err)
	_, err = g.Grow(t.Context(), order)
	require.Error(t, err)
	require.False(t, provider.Describe(err).Refused)
	require.Len(t, moto.Running(), 1, "moto launches only MinCount")

	moto.SDK.HTTPClient, order.UnsureSince = nil, clock.Now()
	g, err = open(moto, account, workers(moto))
	require.NoError(t, err)
	_, err = g.Grow(t.Context(), order)
	require.ErrorIs(t, err, provider.ClassConflict)
	clock.Advance(5 * time.Minute)
	_, err = g.Grow(t.Context(), order)
	require.NoError(t, err)
	assert.Len(t, moto.Running(), 2)
}

func TestRealMotoDescribesTypesZonesAndPrices(t *testing.T) {
	moto := mototest.New(t)
	for instanceType, want := range map[string]struct {
		arch     string
		capacity provider.Resources
	}{
		"m7g.large":   {"arm64", provider.Resources{provider.CPU: 2 * provider.Core, provider.Memory: 8 * provider.GiB}},
		"g5.12xlarge": {"amd64", provider.Resources{provider.CPU: 48 * provider.Core, provider.Memory: 192 * provider.GiB, provider.GPU: 4}},
	} {
		c := workers(moto)
		c.InstanceType, c.Spot = instanceType, true
		template, err := mustOpen(t, moto, c).Template(t.Context())
		require.NoError(t, err)
		assert.Equal(t, want.capacity, template.Capacity)
		assert.Equal(t, want.arch, template.Labels["kubernetes.io/arch"])
		assert.Equal(t, zone, template.Location)
		assert.NotEmpty(t, template.Revision)
	}
}

func TestRealMotoGetsWhatAGroupSets(t *testing.T) {
	moto := mototest.New(t)
	group, err := moto.Client.CreateSecurityGroup(t.Context(), &awsec2.CreateSecurityGroupInput{GroupName: new("workers"), Description: new("workers")})
	require.NoError(t, err)
	moto.AddVersion(types.RequestLaunchTemplateData{
		NetworkInterfaces: []types.LaunchTemplateInstanceNetworkInterfaceSpecificationRequest{{DeviceIndex: aws.Int32(0), Groups: []string{*group.GroupId}}},
		TagSpecifications: []types.LaunchTemplateTagSpecificationRequest{{ResourceType: "instance", Tags: []types.Tag{{Key: new("cost"), Value: new("ci")}}}},
	})
	c := workers(moto)
	c.Spot, c.Subnet, c.Tags = true, moto.Subnets["us-east-1b"], map[string]string{"team": "builds"}
	c.UserData = func(_ context.Context, name string) (string, error) { return "join as " + name, nil }
	g := mustOpen(t, moto, c)
	_, err = g.Grow(t.Context(), provider.Order{ID: "o", Count: 1})
	require.NoError(t, err)

	require.Len(t, moto.Running(), 1)
	in := moto.Running()[0]
	assert.Equal(t, types.InstanceLifecycleTypeSpot, in.InstanceLifecycle)
	assert.Equal(t, c.Subnet, *in.NetworkInterfaces[0].SubnetId)
	assert.Equal(t, *group.GroupId, *in.NetworkInterfaces[0].Groups[0].GroupId)
	assert.Subset(t, mototest.Tags(in), map[string]string{"cost": "ci", "team": "builds", "nodescale-owner": "test", "aws:ec2launchtemplate:version": "2"})
	sent, err := moto.Client.DescribeInstanceAttribute(t.Context(), &awsec2.DescribeInstanceAttributeInput{InstanceId: in.InstanceId, Attribute: "userData"})
	require.NoError(t, err)
	assert.Equal(t, base64.StdEncoding.EncodeToString([]byte("join as workers-o-1")), *sent.UserData.Value)
	listed, err := g.Instances(t.Context())
	require.NoError(t, err)
	assert.Equal(t, "workers-o-1", listed[0].Name)
}

func TestRealMotosRefusalsAreClassified(t *testing.T) {
	moto := mototest.New(t)
	for name, spoil := range map[string]func(*ec2.GroupConfig){
		"subnet":          func(c *ec2.GroupConfig) { c.Subnet = "subnet-0123456789abcdef0" },
		"launch template": func(c *ec2.GroupConfig) { c.LaunchTemplate = "missing" },
	} {
		c := workers(moto)
		spoil(&c)
		_, err := mustOpen(t, moto, c).Grow(t.Context(), provider.Order{ID: "o", Count: 1})
		require.ErrorIs(t, err, provider.ClassInvalidConfig, name)
		assert.True(t, provider.Describe(err).Refused, name)
	}
	assert.Empty(t, moto.Running())
}
