package ec2api_test

import (
	"encoding/base64"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/fake/ec2api"
	"github.com/nodescale/nodescale/provider"
)

const stockout, mismatch = "500 InsufficientInstanceCapacity", "400 IdempotentParameterMismatch"

func TestALaunchIsShortUnlessItCannotReachItsMinimum(t *testing.T) {
	w := newWorld(t)
	w.stock.SetStock(3)
	assert.Equal(t, stockout, w.refusal(5, atLeast(4)))
	assert.Empty(t, w.cloud.Machines())
	assert.Len(t, w.launch(5), 3)
	assert.Equal(t, stockout, w.refusal(2))
	assert.Len(t, w.launch(2, spot), 2, "spot is separate stock")
}

func TestARepeatLaunchesNothingMoreInItsZone(t *testing.T) {
	w := newWorld(t)
	w.stock.SetStock(2)
	first := w.launch(5, token("t"))
	w.stock.SetStock(fake.Unlimited)
	assert.Equal(t, first, w.launch(5, token("t")), "a short launch is not topped up")
	assert.Equal(t, mismatch, w.refusal(3, token("t")))
	assert.Equal(t, mismatch, w.refusal(5, token("t"), subnet(w.api.AddSubnet("us-east-1a", 10))))
	assert.Len(t, w.launch(5, token("t"), subnet("subnet-0b")), 5)

	require.NoError(t, w.api.SetDefaultVersion("workers", w.api.AddTemplateVersion("workers", ec2api.TemplateVersion{})))
	assert.Equal(t, mismatch, w.refusal(5, token("t")), "the default version has moved")
	assert.Len(t, w.api.Servers(), 7)
}

func TestLaunchesSideBySideShareTheirTokenAndTheirQuota(t *testing.T) {
	w := newWorld(t)
	w.api.SetVCPUQuota("standard", true, 10)
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() { assert.Equal(t, "ok", w.refusal(3, token("t"))) })
		callers.Go(func() { w.refusal(2, spot) })
	}
	callers.Wait()
	assert.Len(t, w.api.Servers(), 3+5)
}

func TestARepeatAfterTerminationHasBothAnswers(t *testing.T) {
	w := newWorld(t)
	ids := w.launch(2, token("t"))
	require.Equal(t, "ok", w.terminate(ids[0]))
	assert.Equal(t, "400 IdempotentInstanceTerminated", w.refusal(2, token("t")))
	w.behave(ec2api.Behavior{ReturnTerminated: true})
	assert.Equal(t, ids, w.launch(2, token("t")))
	assert.Len(t, w.api.Servers(), 1)
}

func TestARefusalUsesUpItsToken(t *testing.T) {
	for replay, want := range map[bool]string{true: stockout, false: "ok"} {
		w := newWorld(t)
		w.behave(ec2api.Behavior{ReplayRefusals: replay})
		w.stock.SetStock(0)
		require.Equal(t, stockout, w.refusal(1, token("t")))
		w.stock.SetStock(1)
		assert.Equal(t, mismatch, w.refusal(1, token("t"), ofType("m6i.large")))
		assert.Equal(t, want, w.refusal(1, token("t")))
	}
}

func TestALaunchWhoseReplyIsLostIsFoundByItsToken(t *testing.T) {
	for want, err := range map[string]error{
		"no reply":          nil,
		"500 InternalError": &provider.Error{Class: provider.ClassTransient, Code: "InternalError"},
	} {
		w := newWorld(t)
		w.cloud.Inject(fake.Fault{Op: fake.OpGrow, Times: 2, LoseReply: true, Err: err})
		assert.Equal(t, want, w.refusal(2, token("t")))
		assert.Equal(t, want, w.refusal(2, token("t")), "the reply to a repeat can be lost too")
		assert.Equal(t, idsOf(w.list(where("client-token", "t"))), w.launch(2, token("t")))
		assert.Len(t, w.cloud.History(), 2)
	}
}

func TestAFaultBeforeTheLaunchLeavesItsTokenUnused(t *testing.T) {
	w := newWorld(t)
	w.cloud.Inject(fake.Throttle(fake.OpGrow, 0))
	assert.Equal(t, "503 RequestLimitExceeded", w.refusal(1, token("t")))
	assert.Len(t, w.launch(2, token("t")), 2)
}

func TestAQuotaCountsTheVCPUsOfOneFamilyAndMarket(t *testing.T) {
	w := newWorld(t)
	w.cloud.SetDeleteTime(time.Minute)
	w.api.SetVCPUQuota("standard", false, 9)
	w.api.SetVCPUQuota("standard", true, 0)
	big := w.launch(1, ofType("c5.xlarge"), subnet("subnet-0b"))
	w.behave(ec2api.Behavior{RefuseWholeLaunch: true})
	assert.Equal(t, "400 VcpuLimitExceeded", w.refusal(5))
	w.behave(ec2api.Behavior{})
	assert.Len(t, w.launch(5), 2)
	assert.Equal(t, "400 MaxSpotInstanceCountExceeded", w.refusal(1, spot))
	assert.Len(t, w.launch(1, ofType("inf2.xlarge")), 1)

	require.Equal(t, "ok", w.terminate(big...))
	assert.Equal(t, "400 VcpuLimitExceeded", w.refusal(1), "an instance counts while it shuts down")
	w.clock.Advance(time.Minute)
	assert.Len(t, w.launch(5), 2)
}

func TestASubnetRunsOutOfAddresses(t *testing.T) {
	w := newWorld(t)
	small := w.api.AddSubnet("us-east-1b", 3)
	w.launch(1, subnet(small), spot)
	out, err := w.client.DescribeSubnets(t.Context(), &ec2.DescribeSubnetsInput{SubnetIds: []string{small}})
	require.NoError(t, err)
	assert.EqualValues(t, 2, *out.Subnets[0].AvailableIpAddressCount)
	assert.Equal(t, "us-east-1b", *out.Subnets[0].AvailabilityZone)
	assert.Len(t, w.launch(5, subnet(small)), 2)
	assert.Equal(t, "400 InsufficientFreeAddressesInSubnet", w.refusal(1, subnet(small)))
}

func userData(size int) change {
	return func(in *ec2.RunInstancesInput) {
		in.UserData = new(base64.StdEncoding.EncodeToString([]byte(strings.Repeat("x", size))))
	}
}

func inInterface(in *ec2.RunInstancesInput) {
	in.NetworkInterfaces = []types.InstanceNetworkInterfaceSpecification{{DeviceIndex: aws.Int32(0), SubnetId: in.SubnetId, Groups: []string{"sg-2"}}}
	in.SubnetId = nil
}

func TestABadLaunchIsRefused(t *testing.T) {
	const value, combination = "400 InvalidParameterValue", "400 InvalidParameterCombination"
	w := newWorld(t)
	w.api.AddTemplateVersion("workers", ec2api.TemplateVersion{NetworkInterface: true})
	w.api.AddTemplateVersion("workers", ec2api.TemplateVersion{SecurityGroups: []string{"sg-1"}, TagsInMetadata: true})
	for name, c := range map[string]struct {
		want    string
		changes []change
	}{
		"counts":                   {value, []change{atLeast(2)}},
		"long token":               {value, []change{token(strings.Repeat("t", 65))}},
		"long user data":           {value, []change{userData(16385)}},
		"plain user data":          {value, []change{func(in *ec2.RunInstancesInput) { in.UserData = new("#!/bin/sh") }}},
		"type":                     {value, []change{ofType("m5.tiny")}},
		"type in zone":             {"400 Unsupported", []change{ofType("m7g.large"), subnet("subnet-0c")}},
		"subnet":                   {"400 InvalidSubnetID.NotFound", []change{subnet("subnet-0f")}},
		"version":                  {"400 InvalidLaunchTemplateId.VersionNotFound", []change{version("4")}},
		"subnet beside interface":  {combination, []change{version("2")}},
		"groups beside interface":  {combination, []change{version("3"), inInterface}},
		"reserved tag":             {value, []change{tagged("instance", "aws:x", "")}},
		"long tag":                 {value, []change{tagged("instance", "k", strings.Repeat("v", 257))}},
		"slash in metadata":        {value, []change{version("3"), tagged("instance", "a/b", "")}},
		"spot request's tags only": {value, []change{tagged("spot-instances-request", "k", "v")}},
		"dry run":                  {"412 DryRunOperation", []change{func(in *ec2.RunInstancesInput) { in.DryRun = new(true) }}},
	} {
		assert.Equal(t, c.want, w.refusal(1, c.changes...), name)
	}
	assert.Empty(t, w.cloud.History())
}

func TestAnInstanceHasWhatItsTemplateAndItsLaunchSet(t *testing.T) {
	w := newWorld(t)
	w.api.AddTemplateVersion("workers", ec2api.TemplateVersion{NetworkInterface: true, SecurityGroups: []string{"sg-1"}, Tags: map[string]string{"team": "ci"}, Spot: true})
	out, err := w.client.DescribeLaunchTemplateVersions(t.Context(), &ec2.DescribeLaunchTemplateVersionsInput{LaunchTemplateName: new("workers"), Versions: []string{"$Latest"}})
	require.NoError(t, err)
	latest := out.LaunchTemplateVersions[0]
	assert.EqualValues(t, 2, *latest.VersionNumber)
	assert.False(t, *latest.DefaultVersion)
	assert.Equal(t, []string{"sg-1"}, latest.LaunchTemplateData.NetworkInterfaces[0].Groups)
	assert.Equal(t, "team", *latest.LaunchTemplateData.TagSpecifications[0].Tags[0].Key)

	ids := w.launch(1, version("$Latest"), inInterface, userData(16384), token("t"), tagged("instance", "a/b", ""))
	assert.Equal(t, []ec2api.Server{{
		ID: ids[0], InstanceType: "m5.large", Subnet: "subnet-0a", Spot: true, ClientToken: "t", UserData: strings.Repeat("x", 16384),
		SecurityGroups: []string{"sg-2"}, Machine: "m5.large-us-east-1a-spot-1",
		Tags: map[string]string{"team": "ci", "a/b": "", "aws:ec2launchtemplate:id": *latest.LaunchTemplateId, "aws:ec2launchtemplate:version": "2"},
	}}, w.api.Servers())
	assert.ErrorContains(t, w.api.SetDefaultVersion("workers", 3), "no version 3")
}

func TestLaunchesAreThrottledByRequestsAndByInstances(t *testing.T) {
	const throttled = "503 RequestLimitExceeded"
	w := newWorld(t)
	w.api.SetBehavior(ec2api.Behavior{})
	for range 5 {
		w.launch(1)
	}
	assert.Equal(t, throttled, w.refusal(1))
	assert.Len(t, w.list(), 5, "each action has its own bucket")
	w.clock.Advance(time.Second)
	assert.Equal(t, []string{"ok", "ok", throttled}, []string{w.refusal(1), w.refusal(1), w.refusal(1)})

	w.clock.Advance(time.Minute)
	w.launch(990)
	assert.Equal(t, throttled, w.refusal(20))
	w.clock.Advance(5 * time.Second)
	assert.Equal(t, "ok", w.refusal(20))
	assert.Len(t, w.api.Requests(), 13)
}

func TestCredentialsAndPermissionsAreChecked(t *testing.T) {
	w := newWorld(t)
	w.api.SetDenied("CreateTags", "TerminateInstances")
	assert.Equal(t, "403 UnauthorizedOperation", w.refusal(1, tagged("instance", "k", "v")))
	assert.Equal(t, "403 UnauthorizedOperation", w.terminate(w.launch(1)...))
	stranger := func(o *ec2.Options) {
		o.Credentials = credentials.NewStaticCredentialsProvider("other-key", "made-up", "")
	}
	assert.Equal(t, "401 AuthFailure", answer(w.client.DescribeSubnets(t.Context(), nil, stranger)))
	assert.Equal(t, "400 InvalidAction", answer(w.client.DescribeVolumes(t.Context(), nil)))
	w.cloud.Inject(fake.Revoked(time.Time{}, time.Time{}))
	assert.Equal(t, "401 AuthFailure", w.refusal(1))
}
