// Package ec2 makes node groups of Amazon EC2 instances.
//
// An [Account] is one AWS account in one region, and one owner. A [Group] in it is a launch
// template, an instance type and a subnet, either spot or on-demand. [Account.Groups] makes one
// for each pair of several types and subnets, which is how to ride out a stockout. Instances are
// marked with tags when they are launched, and nothing without the mark is counted or terminated.
//
// [Classify] is useful alone, for any error of the SDK.
package ec2

import (
	"cmp"
	"errors"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/nodescale/nodescale/internal/memo"
	"github.com/nodescale/nodescale/internal/serverset"
	"github.com/nodescale/nodescale/ratelimit"
)

const (
	// settle is how long a new instance usually takes at most to show in a listing. It is below the
	// scaler's default ListingLag.
	settle = 90 * time.Second
	// longestLag is how long to wait for an instance that there is reason to think exists. AWS
	// advises up to five minutes.
	longestLag = 5 * time.Minute
)

// Config describes an account. Only Owner is required.
type Config struct {
	// Owner tells this fleet from any other in the account and region, such as a cluster's name.
	Owner string
	// Account is a name for the AWS account. The default is "default"; set it if you use more
	// than one, so that a quota or a refused credential in one does not hold up the others.
	Account string
	// Budget covers all requests to EC2, with the SDK's retries. The default is 600 a minute.
	// Launches also keep to EC2's own limit for them: 5 at once, and then 2 a second. Both go
	// by the real clock. A budget of more than 100 a second, as for a fake, lifts the limit on launches.
	Budget ratelimit.Budget
	// Meter carries what was spent of the budget over to an account that replaces this one.
	Meter *ratelimit.Meter
	// Now is the clock, for tests on a fake.Clock. The default is [time.Now].
	Now func() time.Time
}

// An Account makes groups that share one client, one budget and one listing.
type Account struct {
	owner, name, region string
	opened              time.Time
	client              *client
	servers             *serverset.Account
	waste               wasteAllowance
	sampled             atomic.Uint32 // how many instances terminations have tried alone

	instanceTypes   memo.Table[string, memo.Value[types.InstanceTypeInfo]]
	subnets         memo.Table[string, memo.Value[types.Subnet]]
	launchTemplates memo.Table[[2]string, memo.Latest[*launchTemplate]] // by name and version
	spotPrices      memo.Table[string, memo.Latest[map[string]float64]] // by type, and then by zone
	notices         notices
	orders          memo.Table[string, orders] // by group, since a group may be opened more than once
}

// NewAccount returns an account. It makes no call. The SDK's config gives the region and the
// credentials, and may give an endpoint, an HTTP client and a logger.
//
// Two of its settings are overridden. Only reads are retried, since the SDK would also retry a
// stockout; and requests are not logged, since they hold user data.
func NewAccount(c Config, sdk aws.Config) (*Account, error) {
	if c.Now == nil {
		c.Now = time.Now
	}
	client, err := newClient(c, sdk)
	faults := []error{serverset.CheckName("owner", c.Owner), err}
	if sdk.Region == "" {
		faults = append(faults, errors.New(`the SDK's config has no region: set AWS_REGION, or give one, such as "eu-west-1"`))
	}
	if sdk.Credentials == nil {
		faults = append(faults, errors.New("the SDK's config has no credentials: get it from config.LoadDefaultConfig, or set Credentials"))
	}
	if err := errors.Join(faults...); err != nil {
		return nil, err
	}
	a := &Account{owner: c.Owner, name: cmp.Or(c.Account, "default"), region: sdk.Region, opened: c.Now(), client: client}
	a.servers = &serverset.Account{API: api{a}, Now: c.Now, Settle: settle}
	return a, nil
}
