// Package enum names the values of small integer types.
package enum

import (
	"fmt"
	"slices"
	"strings"
)

// Names lists the names of the values 0, 1, 2 and so on, separated by spaces.
// It is a string so that it can be a constant.
type Names[T ~int] string

// Of returns the name of v. A value with no name reads as the zero value.
func (n Names[T]) Of(v T) string {
	names := strings.Fields(string(n))
	if v < 0 || int(v) >= len(names) {
		return names[0]
	}
	return names[v]
}

// Parse sets *v to the value that text names.
func (n Names[T]) Parse(v *T, text []byte) error {
	i := slices.Index(strings.Fields(string(n)), string(text))
	if i < 0 {
		return fmt.Errorf("%q is not a %T: use one of %s", text, *v, n)
	}
	*v = T(i)
	return nil
}
