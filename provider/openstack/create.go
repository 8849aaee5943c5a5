package openstack

import (
	"context"
	"encoding/base64"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/availabilityzones"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/keypairs"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"

	"github.com/nodescale/nodescale/internal/providerkit"
	"github.com/nodescale/nodescale/internal/serverset"
	"github.com/nodescale/nodescale/provider"
)

const (
	// maxUserData is in characters of base64.
	maxUserData = 65535
	// volumeTypeVersion is the first microversion that takes a volume type.
	volumeTypeVersion = "2.67"
)

// A recipe is a create request with every name resolved.
type recipe struct {
	compute *gophercloud.ServiceClient
	server  servers.CreateOpts
	hints   servers.SchedulerHintOpts
}

func (g *Group) prepare(ctx context.Context) (serverset.Maker, error) {
	r, err := g.lookUp(ctx)
	if err != nil {
		return nil, Classify(err)
	}
	return func(ctx context.Context, d serverset.Draft) (serverset.Server, error) { return g.create(ctx, r, d) }, nil
}

func (g *Group) lookUp(ctx context.Context) (recipe, error) {
	s, err := g.account.login(ctx)
	if err != nil {
		return recipe{}, err
	}
	flavor, err := g.flavor(ctx, s)
	if err != nil {
		return recipe{}, err
	}
	networkIDs, err := g.networkIDs(ctx, s)
	if err != nil {
		return recipe{}, err
	}
	ports := make([]servers.Network, len(networkIDs))
	for i, id := range networkIDs {
		ports[i].UUID = id
	}
	c, compute := g.config, *s.compute
	r := recipe{compute: &compute, server: servers.CreateOpts{
		FlavorRef: flavor.ID, Networks: ports, SecurityGroups: c.SecurityGroups, AvailabilityZone: c.Zone, Metadata: c.Metadata,
	}}
	if c.BootVolumeType != "" {
		compute.Microversion = volumeTypeVersion
	}
	r.hints.Group, err = g.serverGroupID(ctx, s)
	return r, err
}

func (g *Group) create(ctx context.Context, r recipe, d serverset.Draft) (serverset.Server, error) {
	// Left to itself, gophercloud sends text that happens to be valid base64 as it is.
	encoded := base64.StdEncoding.EncodeToString([]byte(d.UserData))
	if len(encoded) > maxUserData {
		return serverset.Server{}, providerkit.Misconfigured("the user data has %d bytes, and Nova takes %d: shorten it, or gzip it", len(d.UserData), maxUserData/4*3)
	}
	if encoded != "" {
		r.server.UserData = []byte(encoded)
	}
	if c := g.config; c.BootVolumeGB > 0 {
		r.server.BlockDevice = []servers.BlockDevice{{
			SourceType: servers.SourceImage, UUID: d.Image, DestinationType: servers.DestinationVolume,
			VolumeSize: c.BootVolumeGB, VolumeType: c.BootVolumeType, DeleteOnTermination: true,
		}}
	} else {
		r.server.ImageRef = d.Image
	}
	// Tags cannot be added while a server builds, so the mark goes with the create.
	r.server.Name = d.Name
	r.server.Tags = []string{
		serverset.OwnerKey + "=" + g.account.owner, serverset.GroupKey + "=" + g.config.Name, serverset.OrderKey + "=" + d.Order,
		serverset.RevisionKey + "=" + d.Revision,
	}

	// The reply holds the admin password, and little else that is of use.
	reply, err := servers.Create(ctx, r.compute, keypairs.CreateOptsExt{CreateOptsBuilder: r.server, KeyName: g.config.KeyPair}, r.hints).Extract()
	if err != nil {
		return serverset.Server{}, g.classifyCreate(ctx, r.compute, err, d.UserData, encoded)
	}
	if reply == nil || !isUUID(reply.ID) {
		return serverset.Server{}, serverset.Nonsense("a create")
	}
	return g.account.describe(&servers.Server{ID: reply.ID, Name: d.Name, Status: "BUILD", Created: g.account.servers.Now(), Tags: &r.server.Tags}), nil
}

// classifyCreate adds what only the group knows.
func (g *Group) classifyCreate(ctx context.Context, compute *gophercloud.ServiceClient, err error, secrets ...string) error {
	err = Classify(err)
	// The user data may have some of Nova's own words, so those are looked for before it is taken out.
	said, e := provider.Describe(err).Message, provider.Describe(providerkit.Withhold(err, secrets...))
	switch {
	case e.Class == provider.ClassNotFound:
		e.Class, e.Scope = provider.ClassInvalidConfig, provider.ScopeGroup
	case strings.Contains(said, "flavors with zero disk"):
		e.Message = strings.TrimSuffix(e.Message, ".") + ": give the group a boot volume, or another flavor"
	case strings.Contains(said, "availability zone is not available"):
		g.explainZone(ctx, compute, &e)
	}
	g.account.mu.Lock()
	defer g.account.mu.Unlock()
	g.account.narrow(&e, g.config)
	return &e
}

// explainZone tells a zone that is down from one that is mistyped. Nova says the same of both.
func (g *Group) explainZone(ctx context.Context, compute *gophercloud.ServiceClient, e *provider.Error) {
	var zones []availabilityzones.AvailabilityZone
	page, err := availabilityzones.List(compute).AllPages(ctx)
	if err == nil {
		zones, err = availabilityzones.ExtractAvailabilityZones(page)
	}
	var names []string
	for _, zone := range zones {
		if zone.ZoneName == g.config.Zone {
			e.Class, e.Scope = provider.ClassCapacity, provider.ScopeLocation
			return
		}
		names = append(names, zone.ZoneName)
	}
	if err != nil { // the shorter backoff is the safer guess
		e.Class, e.Scope = provider.ClassCapacity, provider.ScopeLocation
		return
	}
	e.Message += ": use one of " + strings.Join(names, ", ")
}
