package ec2

import (
	"cmp"
	"context"
	"regexp"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsec2 "github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/nodescale/nodescale/internal/serverset"
	"github.com/nodescale/nodescale/provider"
)

// maxFilterValues is how many values EC2 takes in the filters of one request.
const maxFilterValues = 200

// api is the account's calls for [serverset].
type api struct{ *Account }

// List reads all pages at once, as EC2's come in no order. It keeps terminated instances, which
// carry the late failures.
func (a api) List() serverset.Pager {
	return func(ctx context.Context) ([]serverset.Server, serverset.Pager, error) {
		servers, err := a.find(ctx, filter("tag:"+serverset.OwnerKey, a.owner))
		return servers, nil, err
	}
}

func (a api) Get(ctx context.Context, id string) (serverset.Server, bool, error) {
	found, err := a.GetAll(ctx, []string{id})
	if err != nil || len(found) == 0 {
		return serverset.Server{}, false, err
	}
	return found[0], true, nil
}

// GetAll asks with a filter, since one unknown ID would fail a request that names IDs.
func (a api) GetAll(ctx context.Context, ids []string) (all []serverset.Server, err error) {
	plain := regexp.MustCompile(`^[\w.-]{1,255}$`) // '*' and '?' would be wildcards
	ids = slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return !plain.MatchString(id) })
	for some := range slices.Chunk(ids, maxFilterValues) {
		found, err := a.find(ctx, filter("instance-id", some...))
		if err != nil {
			return nil, err
		}
		all = append(all, slices.DeleteFunc(found, func(s serverset.Server) bool { return !slices.Contains(some, s.ID) })...)
	}
	return all, nil
}

func (a *Account) find(ctx context.Context, filters []types.Filter) (servers []serverset.Server, err error) {
	err = eachPage(func(token *string) (*string, error) {
		page, err := a.client.DescribeInstances(ctx, &awsec2.DescribeInstancesInput{Filters: filters, MaxResults: aws.Int32(pageSize), NextToken: token})
		if err != nil {
			return nil, err
		}
		for _, reservation := range page.Reservations {
			for i := range reservation.Instances {
				servers = append(servers, a.describe(&reservation.Instances[i]))
			}
		}
		return page.NextToken, nil
	})
	if err == nil && slices.ContainsFunc(servers, func(s serverset.Server) bool { return s.ID == "" }) {
		err = serverset.Nonsense("a listing")
	}
	return servers, err
}

// describe compares the owner itself, and so trusts no filter.
func (a *Account) describe(in *types.Instance) serverset.Server {
	id := aws.ToString(in.InstanceId)
	s := serverset.Server{Instance: provider.Instance{
		ID: id, Name: cmp.Or(tagValue(in.Tags, nameKey), id), Created: aws.ToTime(in.LaunchTime),
		OrderID: tagValue(in.Tags, serverset.OrderKey), Revision: tagValue(in.Tags, serverset.RevisionKey),
	}}
	if tagValue(in.Tags, serverset.OwnerKey) == a.owner {
		s.Group = tagValue(in.Tags, serverset.GroupKey)
	}
	if in.Placement != nil && aws.ToString(in.Placement.AvailabilityZone) != "" {
		s.ProviderID = "aws:///" + *in.Placement.AvailabilityZone + "/" + id
	}
	// The launch time moves when a stopped instance is started. Its first interface stays attached.
	for _, nic := range in.NetworkInterfaces {
		if at := nic.Attachment; at != nil && at.AttachTime != nil && at.AttachTime.Before(s.Created) {
			s.Created = *at.AttachTime
		}
	}
	if in.State == nil {
		return s
	}
	switch state := in.State.Name; state {
	case types.InstanceStateNamePending:
		s.State = provider.StatePending
	case types.InstanceStateNameRunning:
		s.State = provider.StateRunning
	case types.InstanceStateNameStopping, types.InstanceStateNameStopped:
		s.State = provider.StateStopped
	case types.InstanceStateNameShuttingDown, types.InstanceStateNameTerminated:
		failed, cause := classifyEnd(in.StateReason)
		s.State, s.Err, s.Ended = provider.StateDeleting, cause, state == types.InstanceStateNameTerminated
		if failed {
			s.State = provider.StateFailed
		}
	}
	return s
}
