package ec2

import (
	"context"

	"github.com/nodescale/nodescale/internal/providerkit"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/provider/ec2"
)

// A zonalGroup launches nothing unless its subnet is in the zone that the policy says. Otherwise
// a policy could seem to use three zones, and use one. Its instances can still be removed.
type zonalGroup struct {
	*ec2.Group
	subnet, zone string
}

func (g zonalGroup) Grow(ctx context.Context, o provider.Order) (accepted int, err error) {
	// The scaler has read the template, so this makes no call.
	if t, err := g.Template(ctx); err == nil && t.Location != g.zone {
		return 0, providerkit.Misconfigured("%s is in %s, and the policy has it under %s: correct the group's subnets", g.subnet, t.Location, g.zone)
	}
	return g.Group.Grow(ctx, o)
}
