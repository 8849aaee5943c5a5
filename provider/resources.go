package provider

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Resources are named integer amounts. A missing name is an amount of zero.
//
//	provider.Resources{provider.CPU: 4 * provider.Core, provider.Memory: 16 * provider.GiB}
type Resources map[string]int64

// Common resource names. Any other name works as well.
const (
	CPU    = "cpu"    // in thousandths of a core
	Memory = "memory" // in bytes
	GPU    = "gpu"    // in devices
	Slots  = "slots"  // in jobs or pods at once
)

// Units of [CPU] and [Memory].
const (
	Core = 1000
	MiB  = 1 << 20
	GiB  = 1 << 30
)

// Fits reports whether room has at least r's amount of every resource.
func (r Resources) Fits(room Resources) bool {
	for name, amount := range r {
		if amount > room[name] {
			return false
		}
	}
	return true
}

// String lists the amounts by name, as in "cpu=500m memory=16Gi".
func (r Resources) String() string {
	parts := make([]string, 0, len(r))
	for _, name := range slices.Sorted(maps.Keys(r)) {
		parts = append(parts, name+"="+formatAmount(name, r[name]))
	}
	return strings.Join(parts, " ")
}

func formatAmount(name string, amount int64) string {
	unit, suffix := int64(1), ""
	switch {
	case name == CPU && amount%Core == 0:
		unit = Core
	case name == CPU:
		suffix = "m"
	case name == Memory && amount%GiB == 0:
		unit, suffix = GiB, "Gi"
	case name == Memory && amount%MiB == 0:
		unit, suffix = MiB, "Mi"
	}
	return strconv.FormatInt(amount/unit, 10) + suffix
}
