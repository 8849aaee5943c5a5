// Package units reads and writes durations and sizes as people write them.
package units

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// maxDays keeps the sum of days and the rest within a time.Duration.
const maxDays = 36500

// ParseDuration reads "90s", "1h30m", "2d" or "1d 12h", in any letter case. A
// day is 24 hours. A bare number other than 0 is refused, as its unit is a guess.
func ParseDuration(text string) (time.Duration, error) {
	bad := fmt.Errorf("%.40q is not a duration: give a number with its unit, such as \"90s\", \"36h\" or \"2d\"", text)
	rest := strings.ToLower(strings.Join(strings.Fields(text), ""))
	var total time.Duration
	if days, after, ok := strings.Cut(rest, "d"); ok {
		n, err := strconv.ParseFloat(days, 64)
		if err != nil || !isDecimal(days) || n > maxDays || strings.HasPrefix(after, "-") {
			return 0, bad
		}
		if total, rest = time.Duration(n*float64(24*time.Hour)), after; rest == "" {
			return total, nil
		}
	}
	d, err := time.ParseDuration(rest)
	if err != nil || total > 0 && total+d < total {
		return 0, bad
	}
	return total + d, nil
}

// FormatDuration writes d without trailing zero units: "36h", not "36h0m0s".
func FormatDuration(d time.Duration) string {
	text := d.String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// isDecimal reports whether text is digits with at most one point among them.
func isDecimal(text string) bool {
	digits := strings.Replace(text, ".", "", 1)
	return digits != "" && strings.Trim(digits, "0123456789") == ""
}
