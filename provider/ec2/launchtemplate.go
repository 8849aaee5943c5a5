package ec2

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsec2 "github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/nodescale/nodescale/internal/memo"
	"github.com/nodescale/nodescale/internal/providerkit"
)

// A launchTemplate is one version, which never changes. Templates and launches go by the same
// one, so a new instance has the revision of its group's template.
type launchTemplate struct {
	id, version string
	data        types.ResponseLaunchTemplateData // without its user data
}

func (g *Group) launchTemplate() *memo.Latest[*launchTemplate] {
	return g.account.launchTemplates.At([2]string{g.config.LaunchTemplate, g.config.LaunchTemplateVersion})
}

func (g *Group) readLaunchTemplate(ctx context.Context) (*launchTemplate, error) {
	c := g.config
	request := &awsec2.DescribeLaunchTemplateVersionsInput{Versions: []string{c.LaunchTemplateVersion}}
	if regexp.MustCompile(`^lt-[0-9a-f]{8,}$`).MatchString(c.LaunchTemplate) {
		request.LaunchTemplateId = &c.LaunchTemplate
	} else {
		request.LaunchTemplateName = &c.LaunchTemplate
	}
	reply, err := g.account.client.DescribeLaunchTemplateVersions(ctx, request)
	if err != nil {
		return nil, Classify(err)
	}
	for _, v := range reply.LaunchTemplateVersions {
		if v.LaunchTemplateId != nil && v.VersionNumber != nil && v.LaunchTemplateData != nil {
			v.LaunchTemplateData.UserData = nil
			return &launchTemplate{id: *v.LaunchTemplateId, version: strconv.FormatInt(*v.VersionNumber, 10), data: *v.LaunchTemplateData}, nil
		}
	}
	return nil, providerkit.Misconfigured("launch template %q has no version %s: create it, or name another", c.LaunchTemplate, c.LaunchTemplateVersion)
}

// revision begins with the version, for a person to read. The hash covers the group's own settings too.
func (g *Group) revision(t *launchTemplate) string {
	return "v" + t.version + "-" + g.set.RevisionWith(t.id)
}

// variant names what ties a launch to particular hardware, and so to separate stock.
func (t *launchTemplate) variant() string {
	var parts []string
	if p := t.data.Placement; p != nil {
		parts = append(parts, aws.ToString(p.GroupName), aws.ToString(p.GroupId), aws.ToString(p.HostId), aws.ToString(p.HostResourceGroupArn))
		if p.Tenancy != types.TenancyDefault {
			parts = append(parts, string(p.Tenancy))
		}
	}
	if r := t.data.CapacityReservationSpecification; r != nil {
		if target := r.CapacityReservationTarget; target != nil {
			parts = append(parts, aws.ToString(target.CapacityReservationId), aws.ToString(target.CapacityReservationResourceGroupArn))
		}
		if r.CapacityReservationPreference != types.CapacityReservationPreferenceOpen {
			parts = append(parts, string(r.CapacityReservationPreference))
		}
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), " ")
}

// vCPUs is 0 unless the template turns cores or threads off.
func (t *launchTemplate) vCPUs() int64 {
	if t.data.CpuOptions == nil {
		return 0
	}
	return int64(aws.ToInt32(t.data.CpuOptions.CoreCount)) * int64(aws.ToInt32(t.data.CpuOptions.ThreadsPerCore))
}

// check refuses a template whose instances would not be what the group says, or could not be removed.
func (t *launchTemplate) check(c GroupConfig) error {
	var fault string
	switch market := t.data.InstanceMarketOptions; {
	case aws.ToBool(t.data.DisableApiTermination):
		fault = "protects its instances from termination, so none could be removed: turn that off"
	case market != nil && market.MarketType == types.MarketTypeSpot && !c.Spot:
		fault = "buys spot instances, and the group is on-demand: set Spot, or take the market options out"
	case slices.ContainsFunc(t.data.NetworkInterfaces, servesOneInstance):
		fault = "names a network interface or an address, which only one instance can have: take it out"
	default:
		return nil
	}
	return providerkit.Misconfigured("version %s of launch template %q %s", t.version, c.LaunchTemplate, fault)
}
