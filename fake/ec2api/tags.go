package ec2api

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	instanceResource    = "instance"
	spotRequestResource = "spot-instances-request"

	maxTags, maxKeyLength, maxValueLength = 50, 128, 256
)

func tagSet(tags map[string]string) []object {
	return objects(slices.Sorted(maps.Keys(tags)), func(key string) object { return object{"key": key, "value": presentText(tags[key])} })
}

// readTags gives the launch its template's tags, its own, and those that EC2 adds.
func (l *launch) readTags(q query) error {
	l.tags = map[string]map[string]string{}
	for _, spec := range q.members("TagSpecification") {
		resource := spec.Get("ResourceType")
		taggable := slices.Contains([]string{instanceResource, "volume", "network-interface"}, resource) || l.spot && resource == spotRequestResource
		if !taggable || l.tags[resource] != nil {
			return invalidValue("The resource type '%s' cannot be tagged by this request, or is named twice.", resource)
		}
		tags, err := parseTags(spec)
		if err != nil {
			return err
		}
		l.tags[resource] = tags
	}
	tags := map[string]string{}
	maps.Copy(tags, l.version.Tags)
	maps.Copy(tags, l.tags[instanceResource])
	if len(tags) > maxTags {
		return badRequest("TagLimitExceeded", "A resource can have at most %d tags.", maxTags)
	}
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		if l.version.TagsInMetadata && strings.ContainsAny(key, "/ ") {
			return invalidValue("'%s' is not a valid tag key while tags are in the instance metadata.", key)
		}
	}
	tags["aws:ec2launchtemplate:id"], tags["aws:ec2launchtemplate:version"] = l.version.template.id, strconv.Itoa(l.version.number)
	l.tags[instanceResource] = tags
	return nil
}

func parseTags(spec query) (map[string]string, error) {
	tags := map[string]string{}
	for _, tag := range spec.members("Tag") {
		key, value := tag.Get("Key"), tag.Get("Value")
		switch _, repeated := tags[key]; {
		case key == "", repeated:
			return nil, invalidValue("The tag key '%s' is empty or given twice.", key)
		case strings.HasPrefix(key, "aws:"):
			return nil, invalidValue("Tag keys that start with 'aws:' are reserved.")
		case utf8.RuneCountInString(key) > maxKeyLength, utf8.RuneCountInString(value) > maxValueLength:
			return nil, invalidValue("A tag's key can have %d characters, and its value %d.", maxKeyLength, maxValueLength)
		}
		tags[key] = value
	}
	return tags, nil
}
