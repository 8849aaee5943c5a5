package hetzner

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/nodescale/nodescale/internal/providerkit"
	"github.com/nodescale/nodescale/internal/serverset"
	"github.com/nodescale/nodescale/provider"
)

// A recipe is a create request with every name resolved, as the SDK sends only IDs.
type recipe struct {
	hcloud.ServerCreateOpts
	steps []step // that follow the create
}

func (g *Group) prepare(ctx context.Context) (serverset.Maker, error) {
	r, err := g.lookUp(ctx)
	if err != nil {
		return nil, Classify(err)
	}
	return func(ctx context.Context, d serverset.Draft) (serverset.Server, error) { return g.create(ctx, r, d) }, nil
}

func (g *Group) lookUp(ctx context.Context) (recipe, error) {
	c, client := g.config, g.account.client
	o, err := g.offer(ctx)
	if err != nil {
		return recipe{}, err
	}
	r := recipe{ServerCreateOpts: hcloud.ServerCreateOpts{
		ServerType: o.serverType, Location: &hcloud.Location{Name: o.location.Name},
		PublicNet: &hcloud.ServerCreatePublicNet{EnableIPv4: !c.NoPublicIPv4, EnableIPv6: !c.NoPublicIPv6},
	}}
	if r.SSHKeys, err = find(ctx, "SSH key", client.SSHKey.Get, c.SSHKeys...); err != nil {
		return recipe{}, err
	}
	if r.Networks, err = find(ctx, "network", client.Network.Get, c.Networks...); err != nil {
		return recipe{}, err
	}
	for _, n := range r.Networks {
		if zone := o.location.NetworkZone; !slices.ContainsFunc(n.Subnets, func(s hcloud.NetworkSubnet) bool { return s.NetworkZone == zone }) {
			return recipe{}, providerkit.Misconfigured("network %q has no subnet in %s, where %s is: add one, or use another location", n.Name, zone, o.location.Name)
		}
	}
	if c.Subnet != "" {
		if err := g.useSubnet(&r, o.location); err != nil {
			return recipe{}, err
		}
	}
	firewalls, err := find(ctx, "firewall", client.Firewall.Get, c.Firewalls...)
	if err != nil {
		return recipe{}, err
	}
	for _, f := range firewalls {
		r.Firewalls = append(r.Firewalls, &hcloud.ServerCreateFirewall{Firewall: *f})
	}
	if c.PlacementGroup != "" {
		found, err := find(ctx, "placement group", client.PlacementGroup.Get, c.PlacementGroup)
		if err != nil {
			return recipe{}, err
		}
		r.PlacementGroup = found[0]
	}
	return r, nil
}

// find also makes an error of the nil that the SDK returns for what is absent.
func find[T any](ctx context.Context, kind string, get func(context.Context, string) (*T, *hcloud.Response, error), names ...string) (all []*T, err error) {
	for _, name := range names {
		found, _, err := get(ctx, name)
		if err != nil {
			return nil, err
		}
		if found == nil {
			return nil, providerkit.Misconfigured("the project has no %s %q: create it, or correct the name", kind, name)
		}
		all = append(all, found)
	}
	return all, nil
}

func (g *Group) imageQuery(ctx context.Context) (serverset.ImageQuery, error) {
	o, err := g.offer(ctx)
	if err != nil {
		return serverset.ImageQuery{}, err
	}
	arch := o.serverType.Architecture
	return serverset.ImageQuery{
		Key: fmt.Sprintf("%s %q %q", arch, g.config.Image, g.config.ImageSelector),
		Find: func(ctx context.Context) (string, error) {
			image, err := g.image(ctx, arch)
			if err != nil {
				return "", Classify(err)
			}
			return formatID(image.ID), nil
		},
	}, nil
}

func (g *Group) image(ctx context.Context, arch hcloud.Architecture) (image *hcloud.Image, err error) {
	images, c := &g.account.client.Image, g.config
	if c.Image != "" {
		image, _, err = images.GetForArchitecture(ctx, c.Image, arch)
	} else {
		var newest []*hcloud.Image
		newest, _, err = images.List(ctx, hcloud.ImageListOpts{
			ListOpts: hcloud.ListOpts{LabelSelector: c.ImageSelector, PerPage: 1}, Sort: []string{"created:desc"},
			Type: []hcloud.ImageType{hcloud.ImageTypeSnapshot}, Status: []hcloud.ImageStatus{hcloud.ImageStatusAvailable}, Architecture: []hcloud.Architecture{arch},
		})
		if len(newest) > 0 {
			image = newest[0]
		}
	}
	if err == nil && (image == nil || image.Architecture != arch) {
		err = providerkit.Misconfigured("there is no image %q for %s, which %s needs: each architecture has images of its own", c.Image+c.ImageSelector, arch, c.ServerType)
	}
	return image, err
}

func (g *Group) create(ctx context.Context, r recipe, d serverset.Draft) (serverset.Server, error) {
	if len(d.UserData) > maxUserData {
		return serverset.Server{}, providerkit.Misconfigured("the user data has %d bytes, and Hetzner takes %d: shorten it, or fetch the rest at boot", len(d.UserData), maxUserData)
	}
	a := g.account
	imageID, _ := parseID(d.Image) // Hetzner gave it
	r.Name, r.UserData, r.Image = d.Name, d.UserData, &hcloud.Image{ID: imageID}
	r.Labels = map[string]string{serverset.OwnerKey: a.owner, serverset.GroupKey: g.config.Name, serverset.OrderKey: d.Order, serverset.RevisionKey: d.Revision}
	maps.Copy(r.Labels, g.config.Labels)

	// The reply may hold a root password, and goes no further than this function.
	reply, _, err := a.client.Server.Create(ctx, r.ServerCreateOpts)
	if hcloud.IsError(err, hcloud.ErrorCodeUniquenessError) {
		return g.adopt(ctx, d)
	}
	if err != nil {
		return serverset.Server{}, g.classifyCreate(err, d.UserData)
	}
	if reply.Server == nil || reply.Server.ID == 0 {
		return serverset.Server{}, serverset.Nonsense("a create")
	}
	a.watch(reply.Server.ID, append(reply.NextActions, reply.Action), r.steps...)
	return a.describe(reply.Server), nil
}

// adopt finds the server that an earlier attempt made under the draft's name.
func (g *Group) adopt(ctx context.Context, d serverset.Draft) (serverset.Server, error) {
	found, _, err := g.account.client.Server.GetByName(ctx, d.Name)
	if err == nil && found != nil {
		err = g.account.followBuilds(ctx, []*hcloud.Server{found}, nil)
	}
	if err != nil {
		e := provider.Describe(Classify(err))
		e.Refused = false // the look-up was, but the server is there
		return serverset.Server{}, &e
	}
	if found == nil {
		return serverset.Server{}, &provider.Error{
			Class: provider.ClassConflict, Scope: provider.ScopeInstance, RetryAfter: 5 * time.Second,
			Message: "server " + d.Name + " exists, and is not listed yet",
		}
	}
	s := g.account.describe(found)
	if s.Group != g.config.Name || s.OrderID != d.Order {
		return serverset.Server{}, &provider.Error{
			Class: provider.ClassTransient, Scope: provider.ScopeInstance, Refused: true,
			Message: "the name " + d.Name + " belongs to a server of someone else",
		}
	}
	return s, nil
}

// classifyCreate adds what only the group knows.
func (g *Group) classifyCreate(err error, userData string) error {
	e := provider.Describe(providerkit.Withhold(Classify(err), userData))
	switch {
	case e.Class == provider.ClassNotFound:
		e.Class, e.Scope = provider.ClassInvalidConfig, provider.ScopeGroup
	case e.Code == string(hcloud.ErrorCodePrivateNetOnlyServer):
		e.Message += ": a firewall needs a public IP, so give the group one, or no Firewalls"
	}
	return &e
}
