package ec2

import (
	"strings"

	"github.com/nodescale/nodescale/provider"
)

// volumeLimit stands for the region's quotas on disks, which every group draws on.
const volumeLimit = "volumes"

func subnetLimit(id string) string { return "addresses/" + id }

// vCPULimit names the quota that the group's vCPUs count towards.
func (g *Group) vCPULimit() string {
	if g.config.Spot {
		return "spot_vcpus/" + quotaFamily(g.config.InstanceType)
	}
	return "on_demand_vcpus/" + quotaFamily(g.config.InstanceType)
}

// quotaFamily goes by the type's leading letters. Letters that it does not know are a family of
// their own, so that their quota holds up no other type.
func quotaFamily(instanceType string) string {
	letters, _, _ := strings.Cut(instanceType, ".")
	if end := strings.IndexAny(letters, "0123456789-"); end >= 0 {
		letters = letters[:end]
	}
	switch letters {
	case "a", "c", "d", "h", "i", "im", "is", "m", "r", "t", "z":
		return "standard"
	case "g", "gr", "vt":
		return "g_and_vt"
	case "u":
		return "high_memory"
	default:
		return letters
	}
}

// nameLimit says which quota a failure met, where only the group can know. Nil stays nil.
func (g *Group) nameLimit(err error) error {
	e := provider.Describe(err)
	switch e.Code {
	case "VcpuLimitExceeded", "MaxSpotInstanceCountExceeded", "InstanceLimitExceeded":
		e.Limit = g.vCPULimit()
	case subnetFull:
		e.Limit = subnetLimit(g.config.Subnet)
	default:
		return err
	}
	return &e
}
