// Package ec2 reads the part of a policy file that describes Amazon EC2 instances.
// Its settings are in docs/operating.md and in schema.json.
package ec2

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nodescale/nodescale/internal/configkit"
	"github.com/nodescale/nodescale/internal/settings"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/provider/ec2"
	"github.com/nodescale/nodescale/ratelimit"
	"github.com/nodescale/nodescale/scaler/config"
)

// Provider is a [config.ProviderFactory]. It logs in with the secrets "accessKeyID" and
// "secretAccessKey", or else with the SDK's default credentials, such as a role.
func Provider(ctx context.Context, cloud config.Section) (config.GroupFactory, error) {
	c, err := config.Settings[settings.EC2](cloud, keyIDSecret, keySecret, configkit.UserDataSecret)
	if err != nil {
		return nil, err
	}
	sdk, err := login(ctx, cloud, c)
	if err != nil {
		return nil, err
	}
	account, err := ec2.NewAccount(ec2.Config{Owner: c.Owner, Account: cloud.Name, Budget: ratelimit.Budget(c.Budget), Meter: cloud.Meter()}, sdk)
	if err != nil {
		return nil, err
	}
	return configkit.Groups(func(g config.Group, s settings.EC2Group) (provider.NodeGroup, error) {
		subnet, err := subnetIn(g.Location, s.Subnets)
		if err != nil {
			return nil, err
		}
		userData, version, err := configkit.UserData(ctx, cloud, g, configkit.UserDataSettings{File: s.UserDataFile, URL: s.UserDataURL, Version: s.UserDataVersion})
		if err != nil {
			return nil, err
		}
		group, err := account.Group(ec2.GroupConfig{
			Name: g.Name, InstanceType: g.MachineType, Subnet: subnet, Spot: g.Spot, Node: g.Node,
			LaunchTemplate: s.LaunchTemplate, LaunchTemplateVersion: s.LaunchTemplateVersion, Tags: s.Tags,
			UserData: userData, UserDataVersion: version, SharedUserData: s.UserDataFile != "",
		})
		if err != nil {
			return nil, err
		}
		return zonalGroup{group, subnet, g.Location}, nil
	}), nil
}

func subnetIn(zone string, subnets map[string]string) (string, error) {
	switch subnet, named := subnets[zone]; {
	case len(subnets) == 0:
		return "", errors.New("it has no subnets: add them to its settings by zone, as in subnets: {eu-west-1a: subnet-0123456789abcdef0}")
	case !named:
		return "", fmt.Errorf("its subnets have none for the location %.60q: add one, or choose from %s", zone, strings.Join(slices.Sorted(maps.Keys(subnets)), ", "))
	default:
		return subnet, nil
	}
}
