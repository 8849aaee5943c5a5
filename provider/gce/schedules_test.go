package gce_test

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	compute "google.golang.org/api/compute/v1"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/internal/gcptest"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/provider/gce"
	"github.com/nodescale/nodescale/schedule"
)

func week() []schedule.Rule {
	return []schedule.Rule{
		{Name: "weekdays", Cron: "0 3 * * MON,TUE,WED,THU,FRI", Length: 18 * time.Hour, Zone: "UTC", Min: new(1)},
		{Name: "weekend", Cron: "0 3 * * SAT", Length: 36 * time.Hour, Zone: "UTC", Min: new(0)},
	}
}

func rule(cron string) schedule.Rule {
	return schedule.Rule{Name: "r", Cron: cron, Length: time.Hour, Zone: "UTC", Min: new(2)}
}

func apply(t *testing.T, a *gce.Autoscaler, e gce.Edit) string {
	t.Helper()
	diff := gcptest.Must(a.Diff(t.Context(), e))(t)
	require.NoError(t, a.Apply(t.Context(), diff))
	return diff.String()
}

// worldOf2027 has a fixed date, on which clock changes depend.
func worldOf2027(t *testing.T) *world {
	return gcptest.New(t, fake.WithClock(fake.NewClock(time.Date(2027, time.January, 1, 0, 0, 0, 0, time.UTC))))
}

func TestAWeekendOfZeroReachesGoogleAndReadsBack(t *testing.T) {
	inBothPlaces(t, func(t *testing.T, w *world, location string) {
		a := w.AddAutoscaler(location, 0, nil)
		var wire bytes.Buffer
		w.Intercept("/autoscalers", func(rw http.ResponseWriter, r *http.Request) {
			r.Body = io.NopCloser(io.TeeReader(r.Body, &wire))
			w.API.ServeHTTP(rw, r)
		})
		diff := gcptest.Must(a.Diff(t.Context(), gce.Edit{Put: week()}))(t)
		assert.Equal(t, `+ weekdays: at least 1 from "0 3 * * MON,TUE,WED,THU,FRI" for 18h in UTC`+"\n"+`+ weekend: at least 0 from "0 3 * * SAT" for 36h in UTC`, diff.String())
		assert.Zero(t, w.Count("PATCH"), "a diff writes nothing")

		require.NoError(t, a.Apply(t.Context(), diff))
		assert.Contains(t, wire.String(), `"minRequiredReplicas":0`)
		read := gcptest.Must(a.Read(t.Context()))(t)
		assert.Equal(t, gce.Schedules{Max: 20, Mode: "ON", Rules: week(), Stored: week()}, read)

		require.NoError(t, a.Apply(t.Context(), diff))
		assert.Equal(t, "no changes", apply(t, a, gce.Edit{Put: read.Rules, RemoveOthers: true, Min: &read.Min}))
		assert.Equal(t, 1, w.Count("PATCH"))

		wire.Reset()
		read.Stored[1].Length = 48 * time.Hour
		*read.Stored[0].Min = 0
		apply(t, a, gce.Edit{Put: read.Stored})
		assert.Equal(t, 2, strings.Count(wire.String(), `"minRequiredReplicas":0`), "after read, modify, write")
		assert.Equal(t, read.Stored, gcptest.Must(a.Read(t.Context()))(t).Stored)
	})
}

func TestAZeroBelowTheBaseMinimumIsRefusedWithWhatToChange(t *testing.T) {
	inBothPlaces(t, func(t *testing.T, w *world, location string) {
		a := w.AddAutoscaler(location, 1, nil)
		_, err := a.Diff(t.Context(), gce.Edit{Put: week()})
		var fault *schedule.RuleError
		require.ErrorAs(t, err, &fault)
		assert.Equal(t, "weekend Min", fault.Name+" "+fault.Field)
		require.ErrorContains(t, err, "Google would never go down to 0: lower it to 0 (Edit.Min, or minNumReplicas)")

		assert.Contains(t, apply(t, a, gce.Edit{Put: week(), Min: new(0)}), "~ minimum: 1 -> 0")
		assert.Equal(t, gce.Schedules{Max: 20, Mode: "ON", Rules: week(), Stored: week()}, gcptest.Must(a.Read(t.Context()))(t))
		assert.Empty(t, w.Native(location).StatusDetails)
	})
}

func TestAPatchLeavesAllElseAlone(t *testing.T) {
	inBothPlaces(t, func(t *testing.T, w *world, location string) {
		native := compute.AutoscalingPolicyScalingSchedule{Schedule: "0 8 * * *", DurationSec: 600, MinRequiredReplicas: 3, Description: "by hand", TimeZone: "Asia/Tokyo"}
		disabled := native
		disabled.Disabled = true
		a := w.AddAutoscaler(location, 2, gcptest.Schedules{"theirs": native, "old": native, "r": disabled})
		want := w.Native(location)

		apply(t, a, gce.Edit{Remove: []string{"old", "absent"}})
		delete(want.AutoscalingPolicy.ScalingSchedules, "old")
		assert.Equal(t, want, w.Native(location))

		apply(t, a, gce.Edit{Put: []schedule.Rule{rule("0 9 * * *")}})
		want.AutoscalingPolicy.ScalingSchedules["r"] = compute.AutoscalingPolicyScalingSchedule{Schedule: "0 9 * * *", DurationSec: 3600, MinRequiredReplicas: 2, Description: "by hand", TimeZone: "UTC"}
		assert.Equal(t, want, w.Native(location))

		apply(t, a, gce.Edit{RemoveOthers: true})
		assert.Empty(t, w.Native(location).AutoscalingPolicy.ScalingSchedules)
	})
}

func TestApplyWritesOnlyWhatTheDiffShowed(t *testing.T) {
	gcptest.In(t, func(t *testing.T, w *world) {
		a, rules := w.AddAutoscaler(zone, 0, nil), week()
		diff := gcptest.Must(a.Diff(t.Context(), gce.Edit{Put: rules, RemoveOthers: true}))(t)
		require.ErrorContains(t, w.AddAutoscaler(region, 0, nil).Apply(t.Context(), diff), "another autoscaler")

		apply(t, a, gce.Edit{Put: []schedule.Rule{rule("0 9 * * *")}})
		require.ErrorIs(t, a.Apply(t.Context(), diff), provider.ClassConflict)
		apply(t, a, gce.Edit{Remove: []string{"r"}})

		*rules[0].Min, rules[1].Cron = 9, "@daily"
		require.NoError(t, a.Apply(t.Context(), diff))
		assert.Equal(t, week(), gcptest.Must(a.Read(t.Context()))(t).Rules)
	})
}

func TestADiffWarnsOfWhatGoogleWouldIgnore(t *testing.T) {
	gcptest.In(t, func(t *testing.T, w *world) {
		a, big := w.AddAutoscaler(zone, 0, nil), rule("@daily")
		big.Min = new(21)
		w.PatchPolicy(zone, &compute.AutoscalingPolicy{Mode: "OFF"})
		assert.Contains(t, apply(t, a, gce.Edit{Put: []schedule.Rule{big}}), "! r: the autoscaler's maximum holds it to 20\n! the autoscaler is off")
		w.PatchPolicy(zone, &compute.AutoscalingPolicy{Mode: "ONLY_SCALE_OUT"})
		apply(t, a, gce.Edit{Put: week()})
		assert.Contains(t, apply(t, a, gce.Edit{Min: new(1)}), "! weekend: the autoscaler's minimum of 1 keeps it from going down to 0\n! the autoscaler only scales out")
	})
}

func TestWhatGoogleLacksIsRefusedBeforeAnythingIsSent(t *testing.T) {
	w := worldOf2027(t)
	a := w.AddAutoscaler(zone, 0, gcptest.Schedules{"theirs": {Schedule: "0 8 * * *", DurationSec: 600, MinRequiredReplicas: 3}})
	for want, change := range map[string]func(r *schedule.Rule){
		"no maximum":           func(r *schedule.Rule) { r.Max = new(5) },
		"have no maximum":      func(r *schedule.Rule) { r.Min, r.Max = nil, new(5) },
		"5m0s earlier":         func(r *schedule.Rule) { r.Lead = 5 * time.Minute },
		"cannot skip":          func(r *schedule.Rule) { r.Skip = []string{"12-25"} },
		"have no headroom":     func(r *schedule.Rule) { r.Headroom = new(0) },
		"cannot pause":         func(r *schedule.Rule) { r.Min, r.Paused = nil, true },
		"from shrinking":       func(r *schedule.Rule) { r.NoShrink = true },
		"from 5 minutes":       func(r *schedule.Rule) { r.Length = 299 * time.Second },
		"whole seconds":        func(r *schedule.Rule) { r.Length = time.Hour + time.Millisecond },
		"68 years":             func(r *schedule.Rule) { r.Length = 70 * 365 * 24 * time.Hour },
		"can store":            func(r *schedule.Rule) { r.Min = new(math.MaxInt) },
		"lower-case":           func(r *schedule.Rule) { r.Name = "Office Hours" },
		"past 2036":            func(r *schedule.Rule) { r.Cron = "0 8 * * * 2030-2040" },
		"can never fire":       func(r *schedule.Rule) { r.Cron = "0 8 30 2 *" },
		`write "0 0-23 * * *"`: func(r *schedule.Rule) { r.Cron, r.Zone = "@hourly", "Europe/Berlin" },
	} {
		r := rule("0 8 * * *")
		change(&r)
		_, err := a.Diff(t.Context(), gce.Edit{Put: []schedule.Rule{r}})
		require.ErrorAs(t, err, new(*schedule.RuleError), want)
		require.ErrorContains(t, err, want)
	}

	var many []schedule.Rule
	for i := range 128 {
		many = append(many, rule("0 8 * * *"))
		many[i].Name = fmt.Sprint("r", i)
	}
	for want, e := range map[string]gce.Edit{
		"129 schedules":        {Put: many},
		"129 rules":            {Put: append(many[:128:128], rule("@daily"))},
		"both put and removed": {Put: week(), Remove: []string{"weekend"}},
		"maximum of 20":        {Min: new(21)},
	} {
		_, err := a.Diff(t.Context(), e)
		require.ErrorContains(t, err, want)
	}
	assert.Zero(t, w.Count("PATCH"))
	apply(t, a, gce.Edit{Put: many, RemoveOthers: true})
}

func TestExpressionsAreTranslated(t *testing.T) {
	w := worldOf2027(t)
	a := w.AddAutoscaler(zone, 0, nil)
	for _, c := range [][2]string{
		{"0 8 * * Mon-Fri", "0 8 * * Mon-Fri"}, {"*/15 8-18/2 1,15 Jan-Mar MON-SUN 2027-2036", "*/15 8-18/2 1,15 Jan-Mar MON-SUN 2027-2036"},
		{"0 22-2 * NOV-FEB FRI-MON", "0 0-2,22-23 * 1-2,11-12 0-1,5-6"}, {"@weekly", "0 0 * * 0"}, {"5/20 8 ? * Monday", "5,25,45 8 * * 1"},
		{"0 8 1 * 0-7", "0 8 1 * 0-6"}, {"0 8 * * SUN-SUN", "0 8 * * 0"}, {"30  08 * * * *", "30 8 * * *"}, {"0 * * * *", "0 * * * *"},
	} {
		apply(t, a, gce.Edit{Put: []schedule.Rule{rule(c[0])}})
		assert.Equal(t, c[1], w.Native(zone).AutoscalingPolicy.ScalingSchedules["r"].Schedule, c[0])
		assert.Equal(t, "no changes", apply(t, a, gce.Edit{Put: []schedule.Rule{rule(c[0])}}), c[0])
	}
}

// The fake's check of the dialect shares no code with the translation.
func TestAnyRuleThatIsWrittenKeepsItsMeaning(t *testing.T) {
	w := worldOf2027(t)
	a, random, written := w.AddAutoscaler(zone, 0, nil), rand.New(rand.NewPCG(1, 2)), 0
	pick := func(choices string) string { all := strings.Fields(choices); return all[random.IntN(len(all))] }
	for range 150 {
		r := rule(strings.Join([]string{
			pick("0 30 50-10/10 7/25 05"), pick("* */6 2 22-3 1,2,3 4/8 */12,5 2-2 */02"), pick("* * ? 1-31 28-3 */10 31"),
			pick("* * oct-mar */3 October 12-1"), pick("* ? SUN 7 sat-tue 0-7 1-7/2 MON-SUN/3 */2 5-0 7-1 Tues 7/2"), pick("* 2027 */3 2027-2028,2030"),
		}, " "))
		r.Zone, r.Length = pick("UTC Europe/Berlin Australia/Lord_Howe"), time.Duration(5+random.IntN(200))*time.Minute
		diff, err := a.Diff(t.Context(), gce.Edit{Put: []schedule.Rule{r}})
		if err != nil {
			require.Regexp(t, "repeated hour|two ways", err.Error())
			continue
		}
		require.NoError(t, a.Apply(t.Context(), diff), r.Cron)
		require.Equal(t, bounds(t, 0, r), bounds(t, 0, gcptest.Must(a.Read(t.Context()))(t).Rules...), r.Cron)
		written++
	}
	assert.Greater(t, written, 100)
}

// bounds returns the changes in 2027.
func bounds(t *testing.T, base int, rules ...schedule.Rule) []schedule.Change {
	from := time.Date(2027, time.January, 1, 0, 0, 0, 0, time.UTC)
	return slices.Collect(gcptest.Must(schedule.New(rules...))(t).Preview(from, from.AddDate(1, 0, 0), schedule.Bounds{Min: base, Max: 20}))
}

func TestImportedRulesMeanWhatTheyMeanToGoogle(t *testing.T) {
	w := worldOf2027(t)
	a := w.AddAutoscaler(region, 2, gcptest.Schedules{
		"floor":   {Schedule: "0 3 * * Sat", DurationSec: 36 * 3600, ForceSendFields: []string{"MinRequiredReplicas"}},
		"hourly":  {Schedule: "0 * * * *", DurationSec: 600, MinRequiredReplicas: 5, TimeZone: "Europe/Berlin"},
		"monthly": {Schedule: "0 0 8 * * *", DurationSec: 3600, MinRequiredReplicas: 50},
		"off":     {Schedule: "* * * * *", DurationSec: 3600, MinRequiredReplicas: 9, Disabled: true},
	})
	read := gcptest.Must(a.Read(t.Context()))(t)
	s := gcptest.Must(schedule.New(read.Rules...))(t)
	for moment, want := range map[string]int{
		"2027-01-09T12:30:00Z": 2,  // a schedule of 0 does not lower the minimum
		"2027-01-08T00:30:00Z": 20, // the sixth field is a year, the zone is UTC, and the maximum holds
		"2027-10-31T00:05:00Z": 5,  // 02:05 in Berlin
		"2027-10-31T01:05:00Z": 2,  // and 02:05 again
	} {
		at := gcptest.Must(time.Parse(time.RFC3339, moment))(t)
		assert.Equal(t, want, s.At(at, schedule.Bounds{Min: read.Min, Max: read.Max}).Min, moment)
	}
	assert.Equal(t, "off", read.Disabled[0].Name)
	assert.Equal(t, "~ minimum: 2 -> 0\n! monthly: the autoscaler's maximum holds it to 20", gcptest.Must(a.Diff(t.Context(), gce.Edit{Min: new(0), Put: read.Stored}))(t).String())
	assert.Contains(t, gcptest.Must(a.Diff(t.Context(), gce.Edit{Put: read.Rules}))(t).String(), "~ floor: at least 0")

	w.PatchPolicy(region, &compute.AutoscalingPolicy{ScalingSchedules: gcptest.Schedules{"never": {Schedule: "0 0 30 2 *", DurationSec: 600, MinRequiredReplicas: 3}}})
	rest, err := a.Read(t.Context())
	require.ErrorContains(t, err, `"never"`)
	assert.Equal(t, read, rest)
	assert.Contains(t, apply(t, a, gce.Edit{Remove: []string{"never"}}), "- never")
}
