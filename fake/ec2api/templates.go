package ec2api

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strconv"
)

// A TemplateVersion is what one version of a launch template sets.
type TemplateVersion struct {
	// UserData and Tags are for each instance. A launch's own replace them.
	UserData string
	Tags     map[string]string
	// SecurityGroups are IDs. They are the network interface's, if the version has one.
	SecurityGroups []string
	// NetworkInterface makes a launch name its subnet inside an interface. The launch's
	// interface replaces this one, with its security groups.
	NetworkInterface bool
	// TagsInMetadata refuses tag keys that have a slash or a space.
	TagsInMetadata bool
	// Spot makes every instance a spot instance.
	Spot bool
}

type launchTemplate struct {
	id, name       string
	versions       []TemplateVersion
	defaultVersion int
}

// A version is a numbered version of a launch template.
type version struct {
	TemplateVersion
	template *launchTemplate
	number   int
}

// AddTemplateVersion adds a version to the named launch template, which it makes if need be,
// and returns the version's number. The default version stays as it was.
func (a *API) AddTemplateVersion(name string, v TemplateVersion) int {
	a.mu.Lock()
	defer a.mu.Unlock()
	t := a.findTemplate("", name)
	if t == nil {
		t = &launchTemplate{id: a.nextID("lt"), name: name, defaultVersion: 1}
		a.templates = append(a.templates, t)
	}
	v.Tags, v.SecurityGroups = maps.Clone(v.Tags), slices.Clone(v.SecurityGroups)
	t.versions = append(t.versions, v)
	return len(t.versions)
}

// SetDefaultVersion sets which version of the named launch template is its $Default.
func (a *API) SetDefaultVersion(name string, number int) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	t := a.findTemplate("", name)
	if t == nil || number < 1 || number > len(t.versions) {
		return fmt.Errorf("ec2api: the launch template %q has no version %d; add it with AddTemplateVersion", name, number)
	}
	t.defaultVersion = number
	return nil
}

// findTemplate needs the lock.
func (a *API) findTemplate(id, name string) *launchTemplate {
	for _, t := range a.templates {
		if t.id == id || t.name == name {
			return t
		}
	}
	return nil
}

// templateIn returns the launch template that the parameters with the prefix name.
func (a *API) templateIn(q query, prefix string) (*launchTemplate, error) {
	id, name := q.Get(prefix+"LaunchTemplateId"), q.Get(prefix+"LaunchTemplateName")
	switch t := a.findTemplate(id, name); {
	case id == "" && name == "":
		return nil, missingParameter("LaunchTemplateId")
	case id != "" && name != "":
		return nil, invalidCombination("Give either the launch template's ID or its name, and not both.")
	case t != nil:
		return t, nil
	case id != "":
		return nil, badRequest("InvalidLaunchTemplateId.NotFound", "The specified launch template, with template ID %s, does not exist.", id)
	default:
		return nil, badRequest("InvalidLaunchTemplateName.NotFoundException", "The specified launch template, with template name %s, does not exist.", name)
	}
}

func (t *launchTemplate) resolve(name string) (version, error) {
	number, _ := strconv.Atoi(name) // 0 is refused like any other
	switch name {
	case "", "$Default":
		number = t.defaultVersion
	case "$Latest":
		number = len(t.versions)
	}
	if number < 1 || number > len(t.versions) {
		return version{}, badRequest("InvalidLaunchTemplateId.VersionNotFound", "Could not find launch template version %s for template %s", name, t.id)
	}
	return version{t.versions[number-1], t, number}, nil
}

func (v version) key() string { return fmt.Sprintf("%09d", v.number) }

func (v version) imageID() string { return fmt.Sprintf("ami-%017x", v.number) }

func (v version) object() object {
	data := object{"imageId": v.imageID(), "userData": base64.StdEncoding.EncodeToString([]byte(v.UserData))}
	if v.NetworkInterface {
		data["networkInterfaceSet"] = []object{{"deviceIndex": 0, "deleteOnTermination": true, "groupSet": namedList{"groupId", v.SecurityGroups}}}
	} else {
		data["securityGroupIdSet"] = v.SecurityGroups
	}
	if len(v.Tags) > 0 {
		data["tagSpecificationSet"] = []object{{"resourceType": instanceResource, "tagSet": tagSet(v.Tags)}}
	}
	if v.TagsInMetadata {
		data["metadataOptions"] = object{"instanceMetadataTags": "enabled"}
	}
	if v.Spot {
		data["instanceMarketOptions"] = object{"marketType": "spot"}
	}
	return object{
		"launchTemplateId": v.template.id, "launchTemplateName": v.template.name, "versionNumber": v.number,
		"defaultVersion": v.number == v.template.defaultVersion, "launchTemplateData": data,
	}
}

func (a *API) describeTemplateVersions(q query) (object, error) {
	t, err := a.templateIn(q, "")
	if err != nil {
		return nil, err
	}
	names := q.list("LaunchTemplateVersion")
	if len(names) == 0 {
		for i := range t.versions {
			names = append(names, strconv.Itoa(i+1))
		}
	}
	versions := make([]version, len(names))
	for i, name := range names {
		if versions[i], err = t.resolve(name); err != nil {
			return nil, err
		}
	}
	return listing[version]{set: "launchTemplateVersionSet", key: version.key, show: version.object}.reply(q, a.behavior, versions)
}
