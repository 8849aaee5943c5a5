package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/fake/ec2api"
)

const madeUpKey = "made-up-s3cr3t"

// An awsAccount is the program on a stand-in for EC2.
type awsAccount struct {
	*program
	url     string
	subnets map[string]string // by zone
}

func newAWSAccount(t *testing.T, url string, subnets map[string]string) awsAccount {
	return awsAccount{newProgram(t, "KEY_ID="+ec2api.AccessKeyID, "KEY="+madeUpKey, "AWS_EC2_METADATA_DISABLED=true"), url, subnets}
}

// policy has one pool, with further keys, that prefers spot in two zones.
func (p awsAccount) policy(keys string) {
	p.write("policy.yaml", `version: 1
interval: 100ms
clouds:
  aws:
    provider: ec2
    settings: {owner: test, region: us-east-1, endpoint: %q, budget: {requests: 1000, per: 1s}}
    secrets: {accessKeyID: {env: KEY_ID}, secretAccessKey: {env: KEY}}
pools:
  - {name: ci, max: 9, idleTimeout: 0s, expander: [priority, balance], %s, groups: [
      {name: spot, machineType: m5.large, locations: [us-east-1a, us-east-1b], priority: 1, node: {spot: true},
       settings: &settings {launchTemplate: workers, launchTemplateVersion: $Latest, subnets: {us-east-1a: %s, us-east-1b: %s}}},
      {name: on-demand, machineType: m5.large, location: us-east-1a, settings: *settings}]}
`, p.url, keys, p.subnets["us-east-1a"], p.subnets["us-east-1b"])
}

func TestOnEC2ItFallsBackFromSpotToOnDemand(t *testing.T) {
	t.Parallel()
	cloud := fake.NewCloud()
	api := ec2api.New(cloud)
	api.SetDenied("DescribeSpotInstanceRequests")
	cloud.Group("m5.large-us-east-1a-spot").SetStock(1)
	cloud.Group("m5.large-us-east-1b-spot").SetStock(0)
	p := newAWSAccount(t, serve(t, api), map[string]string{"us-east-1a": "subnet-0a", "us-east-1b": "subnet-0b"})
	p.policy("min: 3")
	p.start()
	p.await("three instances", func() bool { return len(api.Servers()) == 3 })
	p.awaitLog("WARN.*ec2:DescribeSpotInstanceRequests")
	p.stop()
	assert.Equal(t, 2, cloud.Group("m5.large-us-east-1a").Size())
	state, err := os.ReadFile(filepath.Join(p.dir, "nodescale-state.json"))
	require.NoError(t, err)
	assert.NotContains(t, p.said()+string(state), madeUpKey)
}
