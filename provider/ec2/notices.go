package ec2

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsec2 "github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/smithy-go/logging"

	"github.com/nodescale/nodescale/internal/memo"
	"github.com/nodescale/nodescale/internal/providerkit"
	"github.com/nodescale/nodescale/provider"
)

const (
	// noticePeriod is how long before it takes a spot instance EC2 marks its request.
	noticePeriod = 2 * time.Minute
	// noticesAge lets the groups of one pass share a reading.
	noticesAge = 5 * time.Second
	// deniedFor is how long a reading that the role may not make is left untried.
	deniedFor = 10 * time.Minute
)

// notices are the times at which EC2 will take spot instances, by their IDs.
type notices struct {
	latest memo.Latest[map[string]time.Time]

	// Latest makes one reading at a time, which guards these.
	failure  error // of the last reading
	failedAt time.Time
}

// addNotices never fails, since a group must be able to shrink without them.
func (a *Account) addNotices(ctx context.Context, all []provider.Instance) {
	alive := func(in provider.Instance) bool {
		return in.State != provider.StateDeleting && in.State != provider.StateFailed
	}
	if !slices.ContainsFunc(all, alive) {
		return
	}
	ctx, cancel := providerkit.Aside(ctx)
	defer cancel()
	times := a.notices.latest.Best(ctx, a.servers.Now(), noticesAge, a.refreshNotices)
	for i, in := range all {
		if alive(in) {
			all[i].InterruptAt = times[in.ID]
		}
	}
}

// refreshNotices warns once of each run of failures.
func (a *Account) refreshNotices(ctx context.Context) (map[string]time.Time, error) {
	n, now := &a.notices, a.servers.Now()
	if e := provider.Describe(n.failure); e.Class == provider.ClassAuth && e.Scope == provider.ScopeGroup && now.Sub(n.failedAt).Abs() < deniedFor {
		return nil, n.failure
	}
	times, err := a.readNotices(ctx, now)
	if errors.Is(err, context.Canceled) {
		return nil, err
	}
	if err != nil && n.failure == nil {
		a.client.log.Logf(logging.Warn, "nodescale: spot instances may end without notice, as ec2:DescribeSpotInstanceRequests failed: %v", err)
	}
	n.failure, n.failedAt = err, now
	return times, err
}

// readNotices asks only for the requests that are marked, so the reply is nearly always empty.
func (a *Account) readNotices(ctx context.Context, now time.Time) (map[string]time.Time, error) {
	marks := []string{"marked-for-termination", "marked-for-stop", "marked-for-hibernation"}
	times := map[string]time.Time{}
	err := eachPage(func(token *string) (*string, error) {
		page, err := a.client.DescribeSpotInstanceRequests(ctx, &awsec2.DescribeSpotInstanceRequestsInput{
			Filters: filter("status-code", marks...), MaxResults: aws.Int32(pageSize), NextToken: token,
		})
		if err != nil {
			return nil, err
		}
		for _, r := range page.SpotInstanceRequests {
			if r.Status != nil && slices.Contains(marks, aws.ToString(r.Status.Code)) {
				times[aws.ToString(r.InstanceId)] = cmp.Or(aws.ToTime(r.Status.UpdateTime), now).Add(noticePeriod)
			}
		}
		return page.NextToken, nil
	})
	return times, err
}
