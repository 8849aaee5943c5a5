package hetzner

import (
	"context"
	"errors"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/nodescale/nodescale/internal/providerkit"
	"github.com/nodescale/nodescale/internal/serverset"
	"github.com/nodescale/nodescale/provider"
)

// Hetzner's limits for one server.
const (
	maxNetworks  = 3
	maxFirewalls = 5
	maxUserData  = 32768
)

// autoscalerKey is the label by which Cluster Autoscaler knows its servers.
const autoscalerKey = "hcloud/node-group"

// GroupConfig describes a group. Things in the project are given by name or by ID.
type GroupConfig struct {
	Name       string
	ServerType string // "ccx23"
	Location   string // "nbg1"

	// Image is looked up for the server type's architecture. ImageSelector, in its
	// place, is a label selector, and takes the newest snapshot that matches.
	Image, ImageSelector string

	SSHKeys  []string
	Networks []string
	// Subnet is the IP range of a subnet in one of the Networks, such as "10.0.2.0/24".
	// If it is empty, Hetzner chooses.
	Subnet         string
	Firewalls      []string
	PlacementGroup string
	NoPublicIPv4   bool
	NoPublicIPv6   bool
	// Labels are put on the servers, beside the ownership mark.
	Labels map[string]string
	// UserData is called for each server, so it can hold a one-time join token.
	// If it fails, panics or outlasts ctx, the create is refused. When a create is
	// repeated it is called again with the same name, and the server may get either answer.
	UserData func(ctx context.Context, serverName string) (string, error)
	// UserDataVersion stands for the user data in the group's revision, so a new value makes the
	// servers outdated. It may be any text, such as the script without its token. Only a hash of it is sent.
	UserDataVersion string

	// Node says what the user data makes of a server.
	Node provider.Traits

	// Adopt names a node group of Cluster Autoscaler. Its servers count as this group's,
	// and may be removed, so stop Cluster Autoscaler first. Its label names no cluster.
	Adopt string
}

func (c GroupConfig) check() error {
	faults := providerkit.Faults{serverset.CheckName("name", c.Name), providerkit.CheckTraits(c.Node)}
	faults.AddIf(c.ServerType == "", `ServerType is empty: give one, such as "ccx23"`)
	faults.AddIf(c.Location == "", `Location is empty: give one, such as "nbg1"`)
	faults.AddIf((c.Image == "") == (c.ImageSelector == ""), "it needs exactly one of Image and ImageSelector: give a name, an ID or a label selector")
	faults.AddIf(len(c.Networks) > maxNetworks, "it has %d networks: a server can have %d", len(c.Networks), maxNetworks)
	faults.AddIf(len(c.Firewalls) > maxFirewalls, "it has %d firewalls: a server can have %d", len(c.Firewalls), maxFirewalls)
	faults.AddIf(slices.Contains(slices.Concat(c.SSHKeys, c.Networks, c.Firewalls), ""), "an SSH key, network or firewall is empty: give its name or ID")
	faults.AddIf(c.NoPublicIPv4 && c.NoPublicIPv6 && len(c.Networks) == 0, "its servers could not be reached: give them a network or a public IP")
	if c.Subnet != "" {
		ipRange, err := netip.ParsePrefix(c.Subnet)
		faults.AddIf(err != nil || !ipRange.Addr().Is4() || ipRange != ipRange.Masked(), `Subnet %.60q is not valid: give its IP range, such as "10.0.2.0/24"`, c.Subnet)
		faults.AddIf(len(c.Networks) == 0, "it has a Subnet and no Networks: name the network that the subnet is in")
	}
	for _, key := range slices.Sorted(maps.Keys(c.Labels)) {
		_, err := hcloud.ValidateResourceLabels(map[string]any{key: c.Labels[key]})
		faults.AddIf(err != nil, "label %q is not valid: use up to 63 letters, digits, '.', '_' or '-' in its name and value", key)
		faults.AddIf(strings.HasPrefix(key, "nodescale-") || strings.HasPrefix(key, "hetzner.cloud/"), "label %q has a reserved prefix: rename it", key)
	}
	return errors.Join(faults...)
}

// settings are all that shapes a server, but for its image. Servers carry a hash of them, so no
// name or form here may change.
func (c GroupConfig) settings() providerkit.Settings {
	return providerkit.Settings{
		"serverType": {c.ServerType}, "location": {c.Location}, "placementGroup": {c.PlacementGroup},
		"networks": c.Networks, "subnet": {c.Subnet}, // the order of networks is that of the interfaces
		"noPublicIPv4": providerkit.Flag(c.NoPublicIPv4), "noPublicIPv6": providerkit.Flag(c.NoPublicIPv6),
		"sshKeys": providerkit.Unordered(c.SSHKeys), "firewalls": providerkit.Unordered(c.Firewalls),
		"labels": providerkit.Pairs(c.Labels), "userData": {c.UserDataVersion},
	}
}

// normalized shares nothing with the caller's config.
func (c GroupConfig) normalized() GroupConfig {
	c.ServerType, c.Location = strings.ToLower(strings.TrimSpace(c.ServerType)), strings.ToLower(strings.TrimSpace(c.Location))
	c.SSHKeys, c.Networks, c.Firewalls = slices.Clone(c.SSHKeys), slices.Clone(c.Networks), slices.Clone(c.Firewalls)
	c.Labels, c.Node = maps.Clone(c.Labels), providerkit.CloneTraits(c.Node)
	return c
}
