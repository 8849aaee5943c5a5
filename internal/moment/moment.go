// Package moment chooses between times that may never come.
package moment

import "time"

// Sooner returns the earlier of two times. The zero time stands for never.
func Sooner(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
