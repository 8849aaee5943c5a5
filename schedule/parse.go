package schedule

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

const (
	maxExpression = 1024
	firstYear     = 2000 // Compute Engine's, so that steps over "*" agree with it
	lastYear      = 2199
)

type field struct {
	name      string
	low, high int
	names     string // full names, from low up
	isDay     bool
}

func fields() [6]field {
	return [...]field{
		{name: "minute", high: 59},
		{name: "hour", high: 23},
		{name: "day of month", low: 1, high: 31, isDay: true},
		{name: "month", low: 1, high: 12, names: "january february march april may june july august september october november december"},
		{name: "day of week", high: 6, names: "sunday monday tuesday wednesday thursday friday saturday", isDay: true},
		{name: "year", low: firstYear, high: lastYear},
	}
}

func parseCron(text string) (*cron, error) {
	if len(text) > maxExpression {
		return nil, fmt.Errorf("cron expression is %d bytes long: the limit is %d; use ranges and steps", len(text), maxExpression)
	}
	parts := strings.Fields(text)
	c, err := parseFields(parts)
	if err == nil {
		return c, nil
	}
	if rest, ok := withoutSeconds(parts); ok {
		return nil, fmt.Errorf("cron %q: %w; the sixth field is a year and there is none for seconds, so if the first field is seconds write %q", text, err, rest)
	}
	return nil, fmt.Errorf("cron %q: %w", text, err)
}

// withoutSeconds reads parts as Quartz and Spring would, with seconds first.
func withoutSeconds(parts []string) (string, bool) {
	if len(parts) < 6 {
		return "", false
	}
	if _, err := fields()[0].parse(parts[0]); err != nil {
		return "", false
	}
	_, err := parseFields(parts[1:])
	return strings.Join(parts[1:], " "), err == nil
}

func parseFields(parts []string) (*cron, error) {
	if len(parts) > 0 && strings.Contains(parts[0], "TZ=") {
		return nil, errors.New("the zone does not belong in the expression: give it separately")
	}
	if len(parts) > 0 && strings.HasPrefix(parts[0], "@") {
		expanded, ok := shorthand(strings.Join(parts, " "))
		if !ok {
			return nil, errors.New("unknown shorthand: use @hourly, @daily, @weekly, @monthly or @yearly alone, or five fields")
		}
		parts = strings.Fields(expanded)
	}
	if len(parts) != 5 && len(parts) != 6 {
		return nil, fmt.Errorf("found %d fields: write minute, hour, day of month, month, day of week and optionally a year, as in \"0 8 * * MON-FRI\"", len(parts))
	}
	var sets [6]set
	for i, part := range parts {
		f := fields()[i]
		var err error
		if sets[i], err = f.parse(part); err != nil {
			return nil, fmt.Errorf("%s field: %w", f.name, err)
		}
	}
	isAny := func(part string) bool { return part == "*" || part == "?" }
	c := &cron{
		minutes: sets[0][0], hours: sets[1][0], days: sets[2][0], months: sets[3][0], weekdays: sets[4][0], years: sets[5],
		anyYear:   len(parts) == 5 || parts[5] == "*",
		eitherDay: !isAny(parts[2]) && !isAny(parts[4]),
		everyHour: parts[1] == "*" || strings.HasPrefix(parts[1], "*/") && !strings.Contains(parts[1], ","),
	}
	if !c.everFires() {
		return nil, fmt.Errorf("day of month field: it can never fire, as no chosen month has a day %s in any chosen year; change the day or the month", parts[2])
	}
	return c, nil
}

func shorthand(name string) (string, bool) {
	switch strings.ToLower(name) {
	case "@hourly":
		return "0 * * * *", true
	case "@daily", "@midnight":
		return "0 0 * * *", true
	case "@weekly":
		return "0 0 * * 0", true
	case "@monthly":
		return "0 0 1 * *", true
	case "@yearly", "@annually":
		return "0 0 1 1 *", true
	}
	return "", false
}

// parse returns the field's values, counted from f.low.
func (f field) parse(text string) (set, error) {
	var values set
	size := f.high - f.low + 1
	for term := range strings.SplitSeq(text, ",") {
		span, stepText, stepped := strings.Cut(term, "/")
		from, to, err := f.span(span, stepped)
		if err != nil {
			return set{}, err
		}
		step := 1
		if stepped {
			if step, err = strconv.Atoi(stepText); err != nil || step < 1 || step > size {
				return set{}, fmt.Errorf("step %q is not valid: use 1 to %d, as a step never carries into the next field", stepText, size)
			}
		}
		if to < from {
			to += size
		}
		for v := from; v <= to; v += step {
			values.add((v - f.low) % size)
		}
	}
	return values, nil
}

func (f field) span(text string, stepped bool) (from, to int, err error) {
	if text == "*" || text == "?" && f.isDay {
		return f.low, f.high, nil
	}
	first, last, isRange := strings.Cut(text, "-")
	if from, err = f.value(first); err != nil {
		return 0, 0, err
	}
	switch {
	case isRange:
		to, err = f.value(last)
	case stepped:
		to = max(f.high, from)
	default:
		to = from
	}
	if err == nil && to < from && f.low == firstYear {
		err = fmt.Errorf("%q runs backwards: put the earlier year first", text)
	}
	return from, to, err
}

func (f field) value(text string) (int, error) {
	high := f.high
	if f.isDay && f.names != "" {
		high = 7 // Sunday again
	}
	if n, err := strconv.ParseUint(text, 10, 16); err == nil && int(n) >= f.low && int(n) <= high {
		return int(n), nil
	}
	names := strings.Fields(f.names)
	for i, name := range names {
		if len(text) >= 3 && strings.HasPrefix(name, strings.ToLower(text)) {
			return f.low + i, nil
		}
	}
	remedy := fmt.Sprintf("use %d to %d", f.low, high)
	if len(names) > 0 {
		remedy += fmt.Sprintf(" or a name such as %s", strings.ToUpper(names[1][:3]))
	}
	if f.isDay && strings.ContainsAny(text, "LW#") {
		remedy += " (L, W and # are not supported)"
	}
	return 0, fmt.Errorf("%q is not valid: %s", text, remedy)
}
