package expander

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
)

// PriorityTable ranks groups by name, as Cluster Autoscaler's priority
// ConfigMap does: table maps priorities to regular expressions.
//
// The larger number wins, and a group takes the highest that it matches.
// Patterns are not anchored. Priorities below -1 act as no match. Unmatched
// groups are dropped unless no option matches, so leaving a group out makes it
// a last resort and does not forbid it.
//
// Cluster Autoscaler ignores a whole table for one bad pattern. Here every bad
// pattern is an error.
func PriorityTable(table map[int][]string) (Filter, error) {
	type row struct {
		priority int
		pattern  *regexp.Regexp
	}
	var rows []row
	var faults []error
	for _, priority := range slices.Backward(slices.Sorted(maps.Keys(table))) {
		for _, text := range table[priority] {
			pattern, err := regexp.Compile(text)
			if err != nil {
				faults = append(faults, fmt.Errorf("priority %d: pattern %q: %w; write a Go regular expression, in which \".*\" matches anything", priority, text, err))
			} else if priority >= -1 {
				rows = append(rows, row{priority, pattern})
			}
		}
	}
	if err := errors.Join(faults...); err != nil {
		return nil, err
	}
	return FilterFunc(func(options []Option) []Option {
		return highest(options, func(o *Option) int {
			for _, r := range rows {
				if r.pattern.MatchString(o.Group) {
					return r.priority
				}
			}
			return math.MinInt
		})
	}), nil
}
