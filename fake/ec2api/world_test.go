package ec2api_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/smithy-go"
	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/fake/ec2api"
	"github.com/nodescale/nodescale/internal/pipenet"
)

// A world is the real SDK, with no retries, in front of the API on a clock that the test moves.
type world struct {
	t      *testing.T
	clock  *fake.Clock
	cloud  *fake.Cloud
	stock  *fake.Group // where a plain launch goes
	api    *ec2api.API
	client *ec2.Client
}

func newWorld(t *testing.T) *world {
	clock := fake.NewClock(time.Date(2026, 1, 5, 9, 0, 0, 0, time.UTC))
	cloud := fake.NewCloud(fake.WithClock(clock))
	w := &world{t: t, clock: clock, cloud: cloud, stock: cloud.Group("m5.large-us-east-1a"), api: ec2api.New(cloud)}
	w.behave(ec2api.Behavior{})
	w.client = ec2.New(ec2.Options{
		Region: ec2api.Region, BaseEndpoint: new("http://127.0.0.1"), HTTPClient: &http.Client{Transport: pipenet.Serve(t, w.api)},
		Credentials: credentials.NewStaticCredentialsProvider(ec2api.AccessKeyID, "made-up", ""), Retryer: aws.NopRetryer{},
	})
	return w
}

func (w *world) behave(b ec2api.Behavior) {
	b.Unthrottled = true
	w.api.SetBehavior(b)
}

type change = func(*ec2.RunInstancesInput)

func token(token string) change { return func(in *ec2.RunInstancesInput) { in.ClientToken = &token } }

func subnet(id string) change { return func(in *ec2.RunInstancesInput) { in.SubnetId = &id } }

func atLeast(n int32) change { return func(in *ec2.RunInstancesInput) { in.MinCount = &n } }

func ofType(name types.InstanceType) change {
	return func(in *ec2.RunInstancesInput) { in.InstanceType = name }
}

func version(v string) change {
	return func(in *ec2.RunInstancesInput) { in.LaunchTemplate.Version = &v }
}

func spot(in *ec2.RunInstancesInput) {
	in.InstanceMarketOptions = &types.InstanceMarketOptionsRequest{MarketType: types.MarketTypeSpot}
}

func tagged(resource types.ResourceType, key, value string) change {
	return func(in *ec2.RunInstancesInput) {
		in.TagSpecifications = append(in.TagSpecifications, types.TagSpecification{ResourceType: resource, Tags: []types.Tag{{Key: &key, Value: &value}}})
	}
}

// run asks for from one to count instances, and returns their IDs.
func (w *world) run(count int32, changes ...change) (ids []string, err error) {
	in := &ec2.RunInstancesInput{
		LaunchTemplate: &types.LaunchTemplateSpecification{LaunchTemplateName: new("workers")},
		InstanceType:   "m5.large", SubnetId: new("subnet-0a"), MinCount: aws.Int32(1), MaxCount: &count,
	}
	for _, apply := range changes {
		apply(in)
	}
	out, err := w.client.RunInstances(w.t.Context(), in)
	if err != nil {
		return nil, err
	}
	return idsOf(out.Instances), nil
}

func (w *world) launch(count int32, changes ...change) []string {
	w.t.Helper()
	ids, err := w.run(count, changes...)
	require.NoError(w.t, err)
	return ids
}

func (w *world) refusal(count int32, changes ...change) string {
	return answer(w.run(count, changes...))
}

// answer gives a refusal's status and code.
func answer[T any](_ T, err error) string {
	if err == nil {
		return "ok"
	}
	refused, isRefusal := errors.AsType[smithy.APIError](err)
	reply, hasReply := errors.AsType[*awshttp.ResponseError](err)
	if !isRefusal || !hasReply {
		return "no reply"
	}
	return fmt.Sprint(reply.HTTPStatusCode(), " ", refused.ErrorCode())
}

func (w *world) terminate(ids ...string) string {
	return answer(w.client.TerminateInstances(w.t.Context(), &ec2.TerminateInstancesInput{InstanceIds: ids}))
}

func where(name string, values ...string) types.Filter {
	return types.Filter{Name: &name, Values: values}
}

// list returns the listed instances, oldest first.
func (w *world) list(filters ...types.Filter) (instances []types.Instance) {
	w.t.Helper()
	out, err := w.client.DescribeInstances(w.t.Context(), &ec2.DescribeInstancesInput{Filters: filters})
	require.NoError(w.t, err)
	for _, r := range out.Reservations {
		instances = append(instances, r.Instances...)
	}
	slices.SortFunc(instances, func(a, b types.Instance) int { return strings.Compare(*a.InstanceId, *b.InstanceId) })
	return instances
}

func (w *world) states() string {
	w.t.Helper()
	var states []string
	for _, in := range w.list() {
		states = append(states, string(in.State.Name))
	}
	return strings.Join(states, " ")
}

func idsOf(instances []types.Instance) (ids []string) {
	for _, in := range instances {
		ids = append(ids, *in.InstanceId)
	}
	return ids
}
