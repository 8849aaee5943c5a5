package hetznerapi

import (
	"regexp"
	"slices"
	"strings"
)

const (
	labelWord = `[A-Za-z0-9](?:[A-Za-z0-9._-]{0,61}[A-Za-z0-9])?`
	labelKey  = `(?:[a-z0-9.-]{1,253}/)?` + labelWord
)

func validLabels(labels map[string]string) bool {
	pair := regexp.MustCompile(`^` + labelKey + `=(?:` + labelWord + `)?$`)
	for key, value := range labels {
		if !pair.MatchString(key + "=" + value) {
			return false
		}
	}
	return true
}

// parseSelector differs from Kubernetes as Hetzner does: "k!=v" skips what lacks k, and "k=" is an error.
func parseSelector(text string) (matches func(labels map[string]string) bool, ok bool) {
	term := regexp.MustCompile(`^\s*(!?)(` + labelKey + `)(?:\s*(==?|!=)\s*(` + labelWord + `)|\s+(in|notin)\s*\(([^()]+)\))?\s*(?:,|$)`)
	var tests []func(map[string]string) bool
	for text != "" {
		m := term.FindStringSubmatch(text)
		if m == nil {
			return nil, false
		}
		text = text[len(m[0]):]
		absent, key, operator := m[1] == "!", m[2], m[3]+m[5]
		values := strings.Split(strings.ReplaceAll(m[4]+m[6], " ", ""), ",")
		tests = append(tests, func(labels map[string]string) bool {
			value, has := labels[key]
			if operator == "" {
				return has != absent
			}
			return has && slices.Contains(values, value) != (operator == "!=" || operator == "notin")
		})
	}
	return func(labels map[string]string) bool {
		return !slices.ContainsFunc(tests, func(test func(map[string]string) bool) bool { return !test(labels) })
	}, true
}
