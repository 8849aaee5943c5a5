package providerkit

import "fmt"

// Faults are all that is wrong with a config, for [errors.Join]. Nil ones count for nothing.
type Faults []error

// AddIf adds a fault if something is wrong.
func (f *Faults) AddIf(wrong bool, format string, args ...any) {
	if wrong {
		*f = append(*f, fmt.Errorf(format, args...))
	}
}
