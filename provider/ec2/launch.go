package ec2

import (
	"cmp"
	"context"
	"encoding/base64"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsec2 "github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/nodescale/nodescale/internal/providerkit"
	"github.com/nodescale/nodescale/internal/serverset"
	"github.com/nodescale/nodescale/provider"
)

// A launch is one call of RunInstances, which can be sent again unchanged.
type launch struct {
	draft   serverset.Draft
	token   string
	request *awsec2.RunInstancesInput

	sent    time.Time // when it was first sent, or last went unanswered
	inDoubt bool      // its token may have launched instances, so a refusal does not use it up
}

// newLaunch asks for as many as EC2 can give, up to count.
func (g *Group) newLaunch(ctx context.Context, t *launchTemplate, d serverset.Draft, token string, count int) (l *launch, err error) {
	c := g.config
	if err := t.check(c); err != nil {
		return nil, err
	}
	if d.UserData, err = g.userData.Call(ctx, c.UserData, d.Name); err != nil {
		return nil, err
	}
	if len(d.UserData) > maxUserData {
		return nil, providerkit.Misconfigured("the user data has %d bytes, and EC2 takes %d: shorten it, or fetch the rest at boot", len(d.UserData), maxUserData)
	}
	d.Revision = g.revision(t)
	request := &awsec2.RunInstancesInput{
		ClientToken: &token, MinCount: aws.Int32(1), MaxCount: aws.Int32(int32(count)),
		LaunchTemplate: &types.LaunchTemplateSpecification{LaunchTemplateId: &t.id, Version: &t.version},
		InstanceType:   types.InstanceType(c.InstanceType), NetworkInterfaces: t.interfacesIn(c.Subnet), TagSpecifications: g.tagSpecifications(t, d),
	}
	if len(request.NetworkInterfaces) == 0 {
		request.SubnetId = &c.Subnet
	}
	if d.UserData != "" {
		request.UserData = new(base64.StdEncoding.EncodeToString([]byte(d.UserData)))
	}
	if c.Spot {
		// A persistent request would replace each instance that we terminate.
		request.InstanceMarketOptions = &types.InstanceMarketOptionsRequest{MarketType: types.MarketTypeSpot, SpotOptions: &types.SpotMarketOptions{
			SpotInstanceType: types.SpotInstanceTypeOneTime, InstanceInterruptionBehavior: types.InstanceInterruptionBehaviorTerminate,
		}}
	}
	return &launch{draft: d, token: token, request: request, sent: g.account.servers.Now()}, nil
}

// send returns at least one instance, or an error.
func (g *Group) send(ctx context.Context, l *launch) (made []serverset.Server, err error) {
	instances, err := g.account.client.run(ctx, l.request)
	if err != nil {
		return nil, providerkit.Withhold(err, l.draft.UserData, aws.ToString(l.request.UserData))
	}
	mark := sortedTags(g.mark(l.draft))
	for i := range instances {
		instances[i].Tags = mark // a reply need not repeat it
		s := g.account.describe(&instances[i])
		if s.ID == "" {
			return nil, serverset.Nonsense("a launch")
		}
		s.State, s.Created = cmp.Or(s.State, provider.StatePending), cmp.Or(s.Created, l.sent)
		made = append(made, s)
	}
	if len(made) == 0 {
		return nil, serverset.Nonsense("a launch")
	}
	return made, nil
}
