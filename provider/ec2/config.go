package ec2

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/nodescale/nodescale/internal/providerkit"
	"github.com/nodescale/nodescale/internal/serverset"
	"github.com/nodescale/nodescale/provider"
)

// EC2's limits for one instance.
const (
	maxTags     = 50 - 6 // less Name and our own five: owner, group, order, revision and name
	maxTagKey   = 128
	maxTagValue = 256
	maxUserData = 16384
)

// GroupConfig describes a group.
type GroupConfig struct {
	Name string
	// LaunchTemplate is the name or the ID of the template that has the image, disks, security
	// groups and role. The group's instance type and subnet replace the template's.
	LaunchTemplate string
	// LaunchTemplateVersion is a number, "$Latest" or "$Default", which is the default. When it
	// comes to stand for another version, the group's revision changes within 10 minutes.
	LaunchTemplateVersion string
	InstanceType          string // "m7i.large"
	Subnet                string // its ID, which also decides the zone
	// Spot buys spot instances, with no maximum price. They are terminated when EC2 takes them back.
	Spot bool
	// Tags are put on the instances, their volumes and their network interfaces, beside the
	// launch template's tags and the ownership mark.
	Tags map[string]string

	// UserData returns the data itself, not base64. Unless it is empty, it replaces the launch
	// template's. It is called for each instance, so it can hold a one-time join token. Each
	// instance then takes a launch call of its own, and EC2 allows 2 of those a second.
	//
	// If it fails, panics or outlasts ctx, the launch is refused. When a launch is repeated it
	// may be called again with the same name, and the instance may get either answer.
	UserData func(ctx context.Context, instanceName string) (string, error)
	// SharedUserData says that many instances may get the same answer of UserData, which is then
	// called once for each launch call, with the group's name.
	SharedUserData bool
	// UserDataVersion stands for the user data in the group's revision, so a new value makes the
	// instances outdated. It may be any text, such as the script without its token. Only a hash of it is sent.
	UserDataVersion string

	// Node says what the user data makes of an instance. It also has the price of an on-demand
	// instance, which EC2 does not tell.
	Node provider.Traits
}

func (c GroupConfig) check() error {
	faults := providerkit.Faults{serverset.CheckName("name", c.Name), providerkit.CheckTraits(c.Node)}
	matches := func(pattern, text string) bool { return regexp.MustCompile(pattern).MatchString(text) }
	faults.AddIf(c.LaunchTemplate == "", "LaunchTemplate is empty: give its name or ID")
	faults.AddIf(!matches(`^(\$Latest|\$Default|[1-9][0-9]{0,17})$`, c.LaunchTemplateVersion),
		`LaunchTemplateVersion %.60q is not valid: give a number, "$Latest" or "$Default"`, c.LaunchTemplateVersion)
	faults.AddIf(!matches(`^[a-z][a-z0-9-]*\.[a-z0-9-]+$`, c.InstanceType), `InstanceType %.60q is not valid: give one such as "m7i.large"`, c.InstanceType)
	faults.AddIf(!matches(`^subnet-[a-z0-9-]+$`, c.Subnet), `Subnet %.60q is not valid: give its ID, such as "subnet-0123456789abcdef0"`, c.Subnet)
	faults.AddIf(len(c.Tags) > maxTags, "it has %d tags: an instance has room for %d", len(c.Tags), maxTags)
	for _, key := range slices.Sorted(maps.Keys(c.Tags)) {
		faults.AddIf(key == "" || utf8.RuneCountInString(key) > maxTagKey || utf8.RuneCountInString(c.Tags[key]) > maxTagValue,
			"tag %.60q is not valid: give a key of 1 to %d characters, and a value of up to %d", key, maxTagKey, maxTagValue)
		faults.AddIf(isReservedTag(key), "tag %.60q has a reserved prefix: rename it", key)
	}
	return errors.Join(faults...)
}

// settings are all that shapes an instance, but for its launch template. Instances carry a hash
// of them, so no name or form here may change.
func (c GroupConfig) settings() providerkit.Settings {
	return providerkit.Settings{
		"instanceType": {c.InstanceType}, "subnet": {c.Subnet}, "spot": providerkit.Flag(c.Spot),
		"tags": providerkit.Pairs(c.Tags), "userData": {c.UserDataVersion},
	}
}

// normalized shares nothing with the caller's config.
func (c GroupConfig) normalized() GroupConfig {
	c.InstanceType, c.Subnet = strings.ToLower(strings.TrimSpace(c.InstanceType)), strings.TrimSpace(c.Subnet)
	c.LaunchTemplateVersion = cmp.Or(c.LaunchTemplateVersion, "$Default")
	c.Tags, c.Node = maps.Clone(c.Tags), providerkit.CloneTraits(c.Node)
	return c
}

// launchesSingly reports whether each instance needs a launch call of its own.
func (c GroupConfig) launchesSingly() bool { return c.UserData != nil && !c.SharedUserData }
