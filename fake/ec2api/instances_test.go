package ec2api_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/fake/ec2api"
	"github.com/nodescale/nodescale/provider"
)

const notFound = "400 InvalidInstanceID.NotFound"

func TestATerminatedInstanceStaysListedForAnHour(t *testing.T) {
	w := newWorld(t)
	w.cloud.SetDeleteTime(30 * time.Second)
	ids := w.launch(1)
	assert.Equal(t, "pending", w.states())
	w.clock.Advance(time.Minute)
	assert.Equal(t, "running", w.states())
	assert.Equal(t, "ok", w.terminate(ids...))
	assert.Equal(t, "shutting-down", w.states())
	w.clock.Advance(time.Hour)
	assert.Equal(t, "terminated", w.states())
	assert.Equal(t, "Client.UserInitiatedShutdown", *w.list()[0].StateReason.Code)
	assert.Equal(t, "ok", w.terminate(ids...))
	w.clock.Advance(30 * time.Second)
	assert.Empty(t, w.states())
	assert.Equal(t, notFound, w.terminate(ids...))
}

func TestStartingAStoppedInstanceMovesItsLaunchTime(t *testing.T) {
	w := newWorld(t)
	w.launch(1)
	machine := w.api.Servers()[0].Machine
	w.clock.Advance(time.Hour)
	w.cloud.Stop(machine)
	assert.Equal(t, "stopped", w.states())
	w.cloud.Start(machine)
	assert.Equal(t, w.clock.Now(), *w.list()[0].LaunchTime)
}

func TestANewInstanceIsUnknownUntilTheLagHasPassed(t *testing.T) {
	w := newWorld(t)
	w.cloud.SetListingLag(20 * time.Second)
	ids := w.launch(1)
	assert.Empty(t, w.states())
	assert.Equal(t, notFound, w.terminate(ids...))
	assert.Equal(t, notFound, answer(w.client.DescribeInstances(t.Context(), &ec2.DescribeInstancesInput{InstanceIds: ids})))
	w.clock.Advance(20 * time.Second)
	assert.Equal(t, "ok", w.terminate(ids...))
	assert.Equal(t, "pending", w.states())
	w.clock.Advance(20 * time.Second)
	assert.Equal(t, "terminated", w.states())
}

func TestALateFailureTerminatesTheInstanceAndSaysWhy(t *testing.T) {
	for want, err := range map[string]error{
		"Server.InsufficientInstanceCapacity | Server.InsufficientInstanceCapacity: Insufficient capacity.": provider.ClassCapacity,
		"Server.InternalError | Client.VolumeLimitExceeded: Volume limit exceeded":                          provider.ClassQuota,
		"Server.InternalError | Client.InternalError: Client error on launch":                               provider.ClassInvalidConfig,
		"Server.InternalError | Server.InternalError: Internal error on launch":                             errors.New("it went wrong"),
		"Client.New | Client.New: <as given>":                                                               &provider.Error{Code: "Client.New", Message: "Client.New: <as given>"},
	} {
		w := newWorld(t)
		w.stock.SetLateError(err)
		w.launch(1)
		w.clock.Advance(time.Minute)
		require.Equal(t, "terminated", w.states())
		reason := w.list()[0].StateReason
		assert.Equal(t, want, *reason.Code+" | "+*reason.Message)
		assert.Empty(t, w.cloud.Machines())
	}
}

func TestOneWrongIDTerminatesNothing(t *testing.T) {
	w := newWorld(t)
	ids := w.launch(1)
	assert.Equal(t, notFound, w.terminate(ids[0], "i-0123456789abcdef0"))
	assert.Equal(t, "400 InvalidInstanceID.Malformed", w.terminate(ids[0], "worker"))
	assert.Equal(t, "pending", w.states())
}

func TestAProtectedInstanceSparesItsZoneOnly(t *testing.T) {
	w := newWorld(t)
	ids := slices.Concat(w.launch(2), w.launch(1, subnet("subnet-0b")))
	w.api.Protect(ids[0], true)
	assert.Equal(t, "400 OperationNotPermitted", w.terminate(ids...))
	assert.Equal(t, "pending pending terminated", w.states())
}

func TestTagFiltersHaveWildcards(t *testing.T) {
	w := newWorld(t)
	star, plain := w.launch(1, tagged("instance", "owner", "a*")), w.launch(1, tagged("instance", "owner", "a.b"))
	w.launch(1)
	assert.Equal(t, slices.Concat(star, plain), idsOf(w.list(where("tag:owner", "a*"))))
	assert.Equal(t, star, idsOf(w.list(where("tag:owner", `a\*`))))
	assert.Equal(t, plain, idsOf(w.list(where("tag:owner", "x", "a?b"))))
	assert.Empty(t, w.list(where("tag:owner", "a.")))
	assert.Equal(t, plain, idsOf(w.list(where("tag-key", "own*"), where("instance-id", plain[0], "i-0f"))))
	assert.Equal(t, "400 InvalidParameterValue", answer(w.client.DescribeInstances(t.Context(), &ec2.DescribeInstancesInput{Filters: []types.Filter{where("color", "red")}})))
}

func TestPagesMayBeShortOrEmptyAndMayFail(t *testing.T) {
	w := newWorld(t)
	ids := slices.Concat(w.launch(4), w.launch(4), w.launch(4))
	read := func() (sizes []int, found []string, err error) {
		for pages := ec2.NewDescribeInstancesPaginator(w.client, &ec2.DescribeInstancesInput{MaxResults: aws.Int32(5)}); pages.HasMorePages(); {
			page, err := pages.NextPage(t.Context())
			if err != nil {
				return sizes, found, err
			}
			before := len(found)
			for _, r := range page.Reservations {
				found = append(found, idsOf(r.Instances)...)
			}
			sizes = append(sizes, len(found)-before)
		}
		return sizes, found, nil
	}
	for sparse, want := range map[bool][]int{false: {5, 5, 2}, true: {1, 0, 5, 5, 1}} {
		w.behave(ec2api.Behavior{SparsePages: sparse})
		sizes, found, err := read()
		require.NoError(t, err)
		assert.Equal(t, want, sizes)
		assert.ElementsMatch(t, ids, found)
	}
	w.api.SetFailingPage(2)
	sizes, _, err := read()
	assert.Equal(t, "503 Unavailable", answer(sizes, err))
	assert.Len(t, sizes, 1)
	assert.Equal(t, "400 InvalidParameterCombination", answer(w.client.DescribeInstances(t.Context(), &ec2.DescribeInstancesInput{MaxResults: aws.Int32(5), InstanceIds: ids})))
	assert.Equal(t, "400 InvalidParameterValue", answer(w.client.DescribeInstances(t.Context(), &ec2.DescribeInstancesInput{MaxResults: aws.Int32(1001)})))
}

func TestASpotRequestIsMarkedForItsLastTwoMinutes(t *testing.T) {
	w := newWorld(t)
	ids := w.launch(1, spot, tagged("spot-instances-request", "owner", "a"))
	w.launch(1, spot)
	status := func() *types.SpotInstanceStatus {
		out, err := w.client.DescribeSpotInstanceRequests(t.Context(), &ec2.DescribeSpotInstanceRequestsInput{Filters: []types.Filter{where("tag:owner", "a")}})
		require.NoError(t, err)
		require.Len(t, out.SpotInstanceRequests, 1)
		assert.Equal(t, ids[0], *out.SpotInstanceRequests[0].InstanceId)
		assert.Equal(t, w.list()[0].SpotInstanceRequestId, out.SpotInstanceRequests[0].SpotInstanceRequestId)
		return out.SpotInstanceRequests[0].Status
	}
	marked := w.clock.Now().Add(3 * time.Minute)
	w.cloud.Interrupt(5*time.Minute, w.api.Servers()[0].Machine)
	assert.Equal(t, "fulfilled", *status().Code)
	w.clock.Advance(4 * time.Minute)
	assert.Equal(t, "marked-for-termination", *status().Code)
	assert.Equal(t, marked, *status().UpdateTime)
	w.clock.Advance(time.Minute)
	assert.Equal(t, "instance-terminated-no-capacity", *status().Code)
	assert.Equal(t, "Server.SpotInstanceTermination", *w.list()[0].StateReason.Code)
}

func TestTheCatalogueHasShapesOfferingsAndPrices(t *testing.T) {
	w := newWorld(t)
	shapes, err := w.client.DescribeInstanceTypes(t.Context(), &ec2.DescribeInstanceTypesInput{InstanceTypes: []types.InstanceType{"g5.xlarge", "g6f.large"}})
	require.NoError(t, err)
	whole, fraction := shapes.InstanceTypes[0], shapes.InstanceTypes[1]
	assert.EqualValues(t, 4, *whole.VCpuInfo.DefaultVCpus)
	assert.EqualValues(t, 16384, *whole.MemoryInfo.SizeInMiB)
	assert.EqualValues(t, 1, *whole.GpuInfo.Gpus[0].Count)
	assert.Equal(t, []types.ArchitectureType{"x86_64"}, whole.ProcessorInfo.SupportedArchitectures)
	assert.InDelta(t, 0.125, *fraction.GpuInfo.Gpus[0].GpuPartitionSize, 0)
	assert.Equal(t, "400 InvalidInstanceType", answer(w.client.DescribeInstanceTypes(t.Context(), &ec2.DescribeInstanceTypesInput{InstanceTypes: []types.InstanceType{"m5.tiny"}})))

	offered, err := w.client.DescribeInstanceTypeOfferings(t.Context(), &ec2.DescribeInstanceTypeOfferingsInput{LocationType: "availability-zone", Filters: []types.Filter{where("instance-type", "m7g.large")}})
	require.NoError(t, err)
	assert.Len(t, offered.InstanceTypeOfferings, 2)

	prices, err := w.client.DescribeSpotPriceHistory(t.Context(), &ec2.DescribeSpotPriceHistoryInput{
		InstanceTypes: []types.InstanceType{"m5.large"}, ProductDescriptions: []string{"Linux/UNIX"}, AvailabilityZone: new("us-east-1b"),
	})
	require.NoError(t, err)
	require.Len(t, prices.SpotPriceHistory, 1)
	assert.Equal(t, "0.042000", *prices.SpotPriceHistory[0].SpotPrice)

	w.cloud.Inject(fake.Outage(time.Time{}, time.Time{}))
	assert.Equal(t, "503 Unavailable", answer(w.client.DescribeInstanceTypes(t.Context(), nil)))
}
