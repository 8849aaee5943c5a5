package ec2

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nodescale/nodescale/internal/providerkit"
	"github.com/nodescale/nodescale/internal/serverset"
	"github.com/nodescale/nodescale/provider"
)

// A Group is a launch template, an instance type and a subnet, either spot or on-demand. It is a
// [provider.NodeGroup] and a [provider.Withdrawer].
type Group struct {
	account  *Account
	config   GroupConfig
	set      *serverset.Group
	userData providerkit.UserDataCaller
}

// Group checks the config and returns its group. It makes no call: what only EC2 can tell shows
// later, as an invalid config of that group alone.
func (a *Account) Group(c GroupConfig) (*Group, error) {
	if a.client == nil {
		return nil, errors.New("this Account is a zero value: make one with ec2.NewAccount")
	}
	c = c.normalized()
	if err := c.check(); err != nil {
		return nil, fmt.Errorf("ec2 group %q: %w", c.Name, err)
	}
	g := &Group{account: a, config: c}
	g.set = &serverset.Group{Account: a.servers, Name: c.Name, Settings: c.settings(), Fill: g.fill}
	return g, nil
}

// Groups returns a group like c for each instance type in each subnet: all subnets of the first
// type, then those of the next. Each is called "name-type-subnet", with the last 8 characters of
// the subnet's ID. A group's name can have 40 characters, so keep c.Name short.
func (a *Account) Groups(c GroupConfig, instanceTypes, subnets []string) ([]*Group, error) {
	if len(instanceTypes) == 0 || len(subnets) == 0 {
		return nil, fmt.Errorf("ec2 groups %q: give at least one instance type and one subnet", c.Name)
	}
	var groups []*Group
	for _, c.InstanceType = range instanceTypes {
		for _, c.Subnet = range subnets {
			one := c.normalized()
			id := strings.TrimPrefix(one.Subnet, "subnet-")
			one.Name = c.Name + "-" + one.InstanceType + "-" + id[max(len(id)-8, 0):]
			if slices.ContainsFunc(groups, func(g *Group) bool { return g.Name() == one.Name }) {
				return nil, fmt.Errorf("ec2 groups %q: two would be called %q: give each type and subnet once, or name them yourself with Account.Group", c.Name, one.Name)
			}
			g, err := a.Group(one)
			if err != nil {
				return nil, err
			}
			groups = append(groups, g)
		}
	}
	return groups, nil
}

// Name returns the group's name.
func (g *Group) Name() string { return g.config.Name }

// Instances lists the group's instances. One that EC2 terminated during its launch is listed as
// failed until it is removed. An instance's name is the one that UserData was given for it, or
// else its ID.
//
// While a spot group has instances, this also reads their interruption notices, in one request for
// all groups. If that fails, the listing still works, and a warning goes to the SDK's logger.
func (g *Group) Instances(ctx context.Context) ([]provider.Instance, error) {
	all, err := g.set.Instances(ctx)
	if err != nil {
		return nil, err
	}
	for i := range all {
		all[i].Err = g.nameLimit(all[i].Err)
	}
	if g.config.Spot {
		g.account.addNotices(ctx, all)
	}
	return all, nil
}

// Grow launches up to 100 instances in a call, or one if each has its own user data. When EC2
// launches fewer than it was asked for, Grow asks for the rest, until EC2 says why it cannot.
func (g *Group) Grow(ctx context.Context, o provider.Order) (accepted int, err error) {
	accepted, err = g.set.Grow(ctx, o)
	return accepted, g.nameLimit(err)
}

// Remove terminates instances, with their network interfaces and with those volumes that the
// launch template or the image deletes on termination. One that fails keeps no other alive.
func (g *Group) Remove(ctx context.Context, ids ...string) error { return g.set.Remove(ctx, ids...) }

// Withdraw reads instances again, and terminates those that are still pending.
func (g *Group) Withdraw(ctx context.Context, ids ...string) (withdrawn []string, err error) {
	return g.set.Withdraw(ctx, ids...)
}
