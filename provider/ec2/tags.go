package ec2

import (
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/nodescale/nodescale/internal/serverset"
)

// nameKey has the name that an instance's user data was made for. Anyone may edit the tag "Name",
// and the instances of one call share it.
const nameKey = "nodescale-name"

func isReservedTag(key string) bool {
	return strings.HasPrefix(key, "nodescale-") || strings.HasPrefix(strings.ToLower(key), "aws:")
}

func tagValue(tags []types.Tag, key string) string {
	for _, tag := range tags {
		if aws.ToString(tag.Key) == key {
			return aws.ToString(tag.Value)
		}
	}
	return ""
}

// mark is what is written on all that a launch makes.
func (g *Group) mark(d serverset.Draft) map[string]string {
	mark := map[string]string{
		serverset.OwnerKey: g.account.owner, serverset.GroupKey: g.config.Name,
		serverset.OrderKey: d.Order, serverset.RevisionKey: d.Revision,
	}
	if g.config.launchesSingly() {
		mark[nameKey] = d.Name
	}
	return mark
}

// tagSpecifications repeats the launch template's tags, so that none is lost whether EC2 merges
// the two sets or not.
func (g *Group) tagSpecifications(t *launchTemplate, d serverset.Draft) (all []types.TagSpecification) {
	byKind := map[types.ResourceType]map[string]string{}
	for _, spec := range t.data.TagSpecifications {
		if byKind[spec.ResourceType] == nil {
			byKind[spec.ResourceType] = map[string]string{}
		}
		for _, tag := range spec.Tags {
			switch key := aws.ToString(tag.Key); {
			case key == nameKey: // if it were left out, EC2 could still give it to every instance
				byKind[spec.ResourceType][key] = ""
			case !isReservedTag(key):
				byKind[spec.ResourceType][key] = aws.ToString(tag.Value)
			}
		}
	}
	if !g.config.Spot {
		delete(byKind, types.ResourceTypeSpotInstancesRequest) // EC2 refuses tags for what it does not make
	}
	for _, kind := range []types.ResourceType{types.ResourceTypeInstance, types.ResourceTypeVolume, types.ResourceTypeNetworkInterface} {
		tags := map[string]string{"Name": d.Name}
		maps.Copy(tags, byKind[kind])
		maps.Copy(tags, g.config.Tags)
		maps.Copy(tags, g.mark(d))
		byKind[kind] = tags
	}
	for _, kind := range slices.Sorted(maps.Keys(byKind)) {
		if len(byKind[kind]) > 0 {
			all = append(all, types.TagSpecification{ResourceType: kind, Tags: sortedTags(byKind[kind])})
		}
	}
	return all
}

// sortedTags keeps a repeated request the same, which its client token demands.
func sortedTags(tags map[string]string) (sorted []types.Tag) {
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		sorted = append(sorted, types.Tag{Key: &key, Value: new(tags[key])})
	}
	return sorted
}
