package schedule

import (
	"fmt"
	"strings"
	"time"
)

// A date is a day on the calendar. Year 0 stands for every year.
type date struct {
	year  int
	month time.Month
	day   int
}

func (d date) is(other date) bool {
	return d.day == other.day && d.month == other.month && (other.year == 0 || d.year == other.year)
}

func parseDates(texts []string) (dates []date, faults []error) {
	for _, text := range texts {
		t, err := time.Parse("2006-1-2", strings.TrimSpace(text))
		if err != nil {
			t, err = time.Parse("1-2", strings.TrimSpace(text))
		}
		if err != nil {
			faults = append(faults, fmt.Errorf("%q is not a date: write year-month-day, as in \"2027-12-24\", or \"12-24\" for every year", text))
			continue
		}
		dates = append(dates, date{t.Year(), t.Month(), t.Day()})
	}
	return dates, faults
}
