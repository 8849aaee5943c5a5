package gce

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	compute "google.golang.org/api/compute/v1"

	"github.com/nodescale/nodescale/internal/cronfield"
	"github.com/nodescale/nodescale/internal/gcp"
	"github.com/nodescale/nodescale/schedule"
)

const (
	shortestSchedule = 5 * time.Minute
	longestSchedule  = math.MaxInt32 * time.Second
)

type nativeSchedule = compute.AutoscalingPolicyScalingSchedule

func zoneOf(s nativeSchedule) string { return cmp.Or(s.TimeZone, "UTC") }

// importRule returns the rule whose window opens and closes when the schedule's does.
func importRule(name string, s nativeSchedule, now time.Time) schedule.Rule {
	fields := strings.Fields(s.Schedule)
	if len(fields) == 6 && fields[5] == "*" {
		fields = fields[:5]
	}
	r := schedule.Rule{
		Name: name, Cron: strings.Join(fields, " "), Length: time.Duration(s.DurationSec) * time.Second, Zone: zoneOf(s),
		Min: new(int(s.MinRequiredReplicas)),
	}
	if once, differs := onceInRepeatedHour(r, now); differs {
		r.Cron = once
	}
	return r
}

// exportRules returns the schedules that mean to Google what the rules mean here.
func exportRules(rules []schedule.Rule, base int, now time.Time) (map[string]nativeSchedule, error) {
	if len(rules) > maxSchedules {
		return nil, fmt.Errorf("there are %d rules, and Google allows %d: remove or merge some", len(rules), maxSchedules)
	}
	if _, err := schedule.New(rules...); err != nil {
		return nil, err
	}
	schedules := map[string]nativeSchedule{}
	var faults []error
	for i, r := range rules {
		refuse := func(field string, err error) {
			if err != nil {
				faults = append(faults, &schedule.RuleError{Index: i, Name: r.Name, Field: field, Err: err})
			}
		}
		cron, err := nativeCron(r.Cron)
		refuse("Name", gcp.CheckName("the name", r.Name))
		refuse("Cron", err)
		if once, differs := onceInRepeatedHour(r, now); differs {
			refuse("Cron", fmt.Errorf("when clocks go back Google starts it only once in the repeated hour, which leaves a hole: write %q to accept that, or use UTC", once))
		}
		checkFit(r, base, refuse)
		if r.Min != nil {
			schedules[r.Name] = nativeSchedule{
				Schedule: cron, DurationSec: int64(r.Length / time.Second), TimeZone: r.Zone, MinRequiredReplicas: int64(*r.Min),
				ForceSendFields: []string{"MinRequiredReplicas", "Disabled"},
			}
		}
	}
	return schedules, errors.Join(faults...)
}

// checkFit refuses what a rule has and Google's schedules lack.
func checkFit(r schedule.Rule, base int, refuse func(field string, err error)) {
	if r.Length < shortestSchedule || r.Length > longestSchedule || r.Length%time.Second != 0 {
		refuse("Length", fmt.Errorf("length %v does not suit Google: give whole seconds, from 5 minutes to 68 years", r.Length))
	}
	if r.Min != nil && *r.Min < base {
		refuse("Min", fmt.Errorf("the autoscaler's own minimum is %d and its schedules only raise that, so Google would never go down to %d: "+
			"lower it to %[2]d (Edit.Min, or minNumReplicas), and add a rule for the times that need %[1]d", base, *r.Min))
	}
	if r.Min != nil && *r.Min > math.MaxInt32 {
		refuse("Min", fmt.Errorf("min %d is more than Google can store: give a number of machines", *r.Min))
	}
	if r.Max != nil {
		refuse("Max", errors.New("native schedules have no maximum: drop it, or scale the group with package scaler"))
	}
	if r.Lead != 0 {
		refuse("Lead", fmt.Errorf("native schedules have no lead: start the window %v earlier, and make it that much longer", r.Lead))
	}
	if len(r.Skip) > 0 {
		refuse("Skip", errors.New("native schedules cannot skip days: split the rule by month and day, or scale the group with package scaler"))
	}
	if r.Headroom != nil {
		refuse("Headroom", errors.New("native schedules have no headroom: drop it, or scale the group with package scaler"))
	}
	if r.Paused {
		refuse("Paused", errors.New("native schedules cannot pause a group: drop it, or scale the group with package scaler"))
	}
	if r.NoShrink {
		refuse("NoShrink", errors.New("native schedules cannot keep a group from shrinking: drop it, or scale the group with package scaler"))
	}
}

// onceInRepeatedHour returns the rule's expression with its hours spelled out, so that it
// starts only once in a repeated hour, as Google's all do. It reports whether that makes a
// difference in any year from now on that Google can name.
func onceInRepeatedHour(r schedule.Rule, now time.Time) (cron string, differs bool) {
	expanded, _ := cronfield.Shorthand(strings.TrimSpace(r.Cron))
	fields := strings.Fields(cmp.Or(expanded, r.Cron))
	if len(fields) < 2 || !strings.HasPrefix(fields[1], "*") {
		return r.Cron, false
	}
	fields[1] = "0-23" + fields[1][1:]
	cron = strings.Join(fields, " ")
	twice, errTwice := schedule.New(schedule.Rule{Name: "r", Cron: r.Cron, Length: r.Length, Zone: r.Zone, Min: new(1)})
	once, errOnce := schedule.New(schedule.Rule{Name: "r", Cron: cron, Length: r.Length, Zone: r.Zone, Min: new(1)})
	zone, errZone := time.LoadLocation(r.Zone)
	if errors.Join(errTwice, errOnce, errZone) != nil {
		return r.Cron, false
	}
	const day = 24 * time.Hour
	base := schedule.Bounds{Max: 1}
	for t := now.Add(-r.Length - day).In(zone); t.Year() <= max(lastNativeYear, now.Year()+1); t = t.Add(day) {
		_, before := t.Zone()
		if _, after := t.Add(day).Zone(); after >= before {
			continue
		}
		until := t.Add(2*day + r.Length)
		if !slices.Equal(slices.Collect(twice.Preview(t, until, base)), slices.Collect(once.Preview(t, until, base))) {
			return cron, true
		}
	}
	return r.Cron, false
}
