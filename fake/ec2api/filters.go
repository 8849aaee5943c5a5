package ec2api

import (
	"regexp"
	"slices"
	"strings"
)

// fields says which filters an action has, and what each of them reads from an item.
type fields[T any] map[string]func(T) string

// filter returns the items that pass all of the request's filters. Tags is nil if items have none.
func filter[T any](q query, items []T, known fields[T], tags func(T) map[string]string) ([]T, error) {
	items = slices.Clone(items)
	for _, f := range q.members("Filter") {
		name := f.Get("Name")
		pattern, err := wildcards(f.list("Value"))
		if err != nil {
			return nil, invalidValue("The values of the filter '%s' are invalid", name)
		}
		var passes func(T) bool
		switch key, isTag := strings.CutPrefix(name, "tag:"); {
		case known[name] != nil:
			passes = func(item T) bool { return pattern.MatchString(known[name](item)) }
		case isTag && tags != nil:
			passes = func(item T) bool {
				value, tagged := tags(item)[key]
				return tagged && pattern.MatchString(value)
			}
		case name == "tag-key" && tags != nil:
			passes = func(item T) bool { return anyKeyMatches(tags(item), pattern) }
		default:
			return nil, invalidValue("The filter '%s' is invalid", name)
		}
		items = slices.DeleteFunc(items, func(item T) bool { return !passes(item) })
	}
	return items, nil
}

func anyKeyMatches(tags map[string]string, pattern *regexp.Regexp) bool {
	for key := range tags {
		if pattern.MatchString(key) {
			return true
		}
	}
	return false
}

// wildcards matches any of the values. In each, * stands for any text and ? for one character,
// unless a backslash comes before it.
func wildcards(values []string) (*regexp.Regexp, error) {
	// The replacer sees the value after QuoteMeta has put a backslash before each of the three.
	translate := strings.NewReplacer(`\\\\`, `\\`, `\\\*`, `\*`, `\\\?`, `\?`, `\*`, `.*`, `\?`, `.`)
	choices := make([]string, len(values))
	for i, value := range values {
		choices[i] = translate.Replace(regexp.QuoteMeta(value))
	}
	return regexp.Compile(`(?s)^(?:` + strings.Join(choices, "|") + `)$`)
}

// named returns the items that a list parameter names, or all if it names none. It also returns
// the names that no item has.
func named[T any](names []string, items []T, name func(T) string) (found []T, missing []string) {
	if len(names) == 0 {
		return items, nil
	}
	byName := make(map[string]T, len(items))
	for _, item := range items {
		byName[name(item)] = item
	}
	for _, wanted := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if item, ok := byName[wanted]; ok {
			found = append(found, item)
		} else {
			missing = append(missing, wanted)
		}
	}
	return found, missing
}
