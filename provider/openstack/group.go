package openstack

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/nodescale/nodescale/internal/memo"
	"github.com/nodescale/nodescale/internal/providerkit"
	"github.com/nodescale/nodescale/internal/serverset"
	"github.com/nodescale/nodescale/provider"
)

// GroupConfig describes a group. Things in the project are given by name or by ID.
type GroupConfig struct {
	Name   string
	Flavor string
	Image  string
	// Networks each give a server one port, which goes when the server does.
	Networks       []string
	SecurityGroups []string
	// Zone is the availability zone. If it is empty, Nova chooses.
	Zone        string
	KeyPair     string
	ServerGroup string
	// BootVolumeGB, if it is not 0, boots from a volume of that size, made from the image
	// and deleted with the server. BootVolumeType needs Stein or later.
	BootVolumeGB   int
	BootVolumeType string
	Metadata       map[string]string
	// UserData is called for each server, so it can hold a one-time join token. It returns
	// the data itself, not base64. If it fails, panics or outlasts ctx, the create is refused.
	// When a create is repeated it is called again with the same name, and the server may get either answer.
	UserData func(ctx context.Context, serverName string) (string, error)
	// UserDataVersion stands for the user data in the group's revision, so a new value makes the
	// servers outdated. It may be any text, such as the script without its token. Only a hash of it is sent.
	UserDataVersion string

	// Node has what Nova does not know: GPUs, slots, the price, and what the user data makes of a server.
	Node provider.Traits
}

func (c GroupConfig) check() error {
	faults := providerkit.Faults{serverset.CheckName("name", c.Name), providerkit.CheckTraits(c.Node)}
	faults.AddIf(c.Flavor == "", "Flavor is empty: give its name or ID")
	faults.AddIf(c.Image == "", "Image is empty: give its name or ID")
	faults.AddIf(len(c.Networks) == 0, "Networks is empty: give at least one, by name or ID")
	faults.AddIf(slices.Contains(slices.Concat(c.Networks, c.SecurityGroups), ""), "a network or security group is empty: give its name or ID")
	faults.AddIf(c.BootVolumeGB < 0 || c.BootVolumeGB == 0 && c.BootVolumeType != "", "BootVolumeGB is %d: give the size of the boot volume", c.BootVolumeGB)
	validKey := regexp.MustCompile(`^[a-zA-Z0-9_:. -]{1,255}$`)
	for _, key := range slices.Sorted(maps.Keys(c.Metadata)) {
		faults.AddIf(!validKey.MatchString(key), "metadata key %.60q is not valid: use letters, digits, spaces and - _ : . (Nova takes no slash)", key)
		faults.AddIf(len([]rune(c.Metadata[key])) > 255, "the value of metadata key %.60q is too long: Nova takes 255 characters", key)
	}
	return errors.Join(faults...)
}

// settings are all that shapes a server, but for its image. Servers carry a hash of them, so no
// name or form here may change.
func (c GroupConfig) settings() providerkit.Settings {
	return providerkit.Settings{
		"flavor": {c.Flavor}, "zone": {c.Zone}, "keyPair": {c.KeyPair}, "serverGroup": {c.ServerGroup},
		"networks":       c.Networks, // their order is that of the interfaces
		"securityGroups": providerkit.Unordered(c.SecurityGroups),
		"bootVolumeGB":   providerkit.Number(c.BootVolumeGB), "bootVolumeType": {c.BootVolumeType},
		"metadata": providerkit.Pairs(c.Metadata), "userData": {c.UserDataVersion},
	}
}

// A Group is a flavor in a zone. It is a [provider.NodeGroup] and a [provider.Withdrawer].
type Group struct {
	account  *Account
	config   GroupConfig
	set      *serverset.Group
	networks memo.Value[[]string]
}

// Group checks the config and returns its group. It makes no call: what only the cloud can
// tell shows later, as an invalid config of that group alone.
func (a *Account) Group(c GroupConfig) (*Group, error) {
	if a.servers == nil {
		return nil, errors.New("this Account is a zero value: make one with openstack.NewAccount")
	}
	if err := c.check(); err != nil {
		return nil, fmt.Errorf("openstack group %q: %w", c.Name, err)
	}
	c.Networks, c.SecurityGroups = slices.Clone(c.Networks), slices.Clone(c.SecurityGroups)
	c.Metadata, c.Node = maps.Clone(c.Metadata), providerkit.CloneTraits(c.Node)
	a.mu.Lock()
	a.groups[c.Name] = c
	a.mu.Unlock()
	g := &Group{account: a, config: c}
	g.set = &serverset.Group{Account: a.servers, Name: c.Name, Prepare: g.prepare, Image: g.imageQuery, Settings: c.settings(), UserData: c.UserData}
	return g, nil
}

// Name returns the group's name.
func (g *Group) Name() string { return g.config.Name }

// Template returns the flavor's shape. Its project includes the region, as quotas do.
func (g *Group) Template(ctx context.Context) (provider.Template, error) {
	if err := g.set.Usable(); err != nil {
		return provider.Template{}, err
	}
	s, err := g.account.login(ctx)
	if err != nil {
		return provider.Template{}, err
	}
	flavor, err := g.flavor(ctx, s)
	if err != nil {
		return provider.Template{}, Classify(err)
	}
	networks, err := g.networkIDs(ctx, s)
	if err != nil {
		return provider.Template{}, Classify(err)
	}
	c, region := g.config, g.account.credentials.Endpoint.Region
	t := provider.Template{
		Capacity: provider.Resources{provider.CPU: int64(flavor.VCPUs) * provider.Core, provider.Memory: int64(flavor.RAM) * provider.MiB},
		Labels:   map[string]string{"node.kubernetes.io/instance-type": flavor.Name},
		Cloud:    "openstack", Project: s.project + "/" + region, Region: region, Location: c.Zone, MachineType: flavor.Name,
		Revision: g.set.Revision(ctx),
	}
	for key, value := range map[string]string{"topology.kubernetes.io/region": region, "topology.kubernetes.io/zone": c.Zone} {
		if value != "" {
			t.Labels[key] = value
		}
	}
	providerkit.AddTraits(&t, c.Node)
	for _, id := range networks {
		t.Limits = append(t.Limits, networkLimit+id)
	}
	if c.ServerGroup != "" {
		t.Limits = append(t.Limits, serverGroupLimit+c.ServerGroup)
	}
	if c.BootVolumeGB > 0 {
		t.Limits = append(t.Limits, volumeLimit)
	}
	return t, nil
}

// Instances lists the group's servers.
func (g *Group) Instances(ctx context.Context) ([]provider.Instance, error) {
	return g.set.Instances(ctx)
}

// Grow creates servers one at a time. Nova's multi-create would fail all for want of room
// for one, and parallel creates slip past its quota check.
func (g *Group) Grow(ctx context.Context, o provider.Order) (accepted int, err error) {
	return g.set.Grow(ctx, o)
}

// Remove deletes servers, with their ports and boot volumes.
func (g *Group) Remove(ctx context.Context, ids ...string) error { return g.set.Remove(ctx, ids...) }

// Withdraw reads servers again, and deletes those that are in BUILD or ERROR.
func (g *Group) Withdraw(ctx context.Context, ids ...string) (withdrawn []string, err error) {
	return g.set.Withdraw(ctx, ids...)
}
