package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Machines boot in a minute, and go ten minutes after their last job.
const (
	head  = "version: 1\ninterval: 1m\nclouds: {lab: {provider: any}}\npools:\n"
	alone = head + `
- name: ci
  max: 10
  groups:
  - {name: cheap, priority: 1, price: 1, node: {resources: {cpu: 4, memory: 16Gi}}}
`
	withSpare = alone + "  - {name: spare, price: 6, node: {resources: {cpu: 4, memory: 16Gi}}}\n"
	scheduled = alone + "  schedule: [{name: office, cron: 0 8 * * MON-FRI, length: 10h, zone: Europe/Berlin, min: 2}]\n"
	twoPools  = alone + "- {name: ml, max: 2, groups: [{name: big, node: {resources: {cpu: 8, memory: 16Gi, gpu: 1}}}]}\n"

	oneJob = "3600,600,4,1Gi,0\n"
	// joinAtOnce is for the tests whose figures are worked out in whole minutes.
	joinAtOnce = "-join-time=0"
)

func file(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func traceFile(t *testing.T, rows string) string {
	t.Helper()
	return file(t, "trace.csv", "submit_seconds,duration_seconds,cpu,memory,gpu\n"+rows)
}

func expect(t *testing.T, status int, args ...string) (stdout, stderr string) {
	t.Helper()
	var out, complaints strings.Builder
	require.Equal(t, status, run(t.Context(), args, &out, &complaints), "%q: %s", args, &complaints)
	return out.String(), complaints.String()
}

// objects returns the JSON of a run that passes.
func objects(t *testing.T, args ...string) (all []map[string]any) {
	t.Helper()
	out, complaints := expect(t, exitPassed, append(args, "-json")...)
	assert.Empty(t, complaints)
	for line := range strings.Lines(out) {
		var object map[string]any
		require.NoError(t, json.Unmarshal([]byte(line), &object))
		all = append(all, object)
	}
	return all
}

func TestTheGeneratedWeekEndsWell(t *testing.T) {
	page := filepath.Join(t.TempDir(), "week.html")
	out, _ := expect(t, exitPassed, "-json", "-html", page)
	var got map[string]float64
	require.NoError(t, json.Unmarshal([]byte(out), &got))
	assert.Greater(t, got["jobs"], 1000.0)
	assert.Subset(t, got, map[string]float64{"finished": got["jobs"], "killed": 0, "leaked": 0})
	assert.Positive(t, got["refused_orders"], "the stockout was met")
	assert.Positive(t, got["failed_boots"])
	assert.Less(t, len(read(t, page)), 150_000)
}

func TestWithSingleUseEachJobGetsAMachine(t *testing.T) {
	trace := traceFile(t, "0,60,1,1Gi,0\n0,60,1,1Gi,0\n120,60,1,1Gi,0\n")
	args := []string{"-trace", trace, "-policy", "policy.yaml"}
	assert.EqualValues(t, 1, objects(t, args...)[0]["machines"])
	assert.EqualValues(t, 3, objects(t, append(args, "-single-use")...)[0]["machines"])
	_, stderr := expect(t, exitNoVerdict, "-single-use", "-trace", "none")
	assert.Contains(t, stderr, "give -trace")
}

func TestTheReportSaysHowJobsArePlacedAndNodesJoin(t *testing.T) {
	rows := strings.Repeat("0,60,4,1Gi,0\n", 3)
	for minute := 4; minute < 600; minute += 2 {
		rows += fmt.Sprintf("%dm,60,4,1Gi,0\n", minute)
	}
	args := []string{"-policy", file(t, "p.yaml", alone), "-trace", traceFile(t, rows)}
	packed, spread := objects(t, args...)[0], objects(t, append(args, "-placement", "spread")...)[0]
	assert.InDelta(t, 10, packed["cost"], 1)
	assert.InDelta(t, 30, spread["cost"], 1)
	assert.Subset(t, spread, map[string]any{"placement": "spread", "wait_worst_seconds": 90.0, "wait_mean_seconds": 0.9})

	assert.Contains(t, words(pageOf(t, exitPassed, args...)), "jobs are packed on the fullest node")
	table, _ := expect(t, exitPassed, append(args, "-placement", "spread", "-join-time", "2m", "-failed-boots", "50%")...)
	assert.Regexp(t, `(?s)placement jobs are spread to the emptiest node; nodes join 2m after they boot\n.*\nmean wait .*\nof it, on failed starts +0\.\d\d\n`, table)
	_, complaints := expect(t, exitNoVerdict, "-placement", "random")
	assert.Contains(t, complaints, "give pack")
}

func TestAPolicyRehearsesWithItsOwnKindOfWorkload(t *testing.T) {
	policy := func(settings string) string {
		return file(t, "p.yaml", alone+"  workload: {source: http, settings: {perNode: 4, "+settings+"}}\n")
	}
	trace := traceFile(t, strings.Repeat("0,90,,,\n", 8))
	assert.EqualValues(t, 2, objects(t, "-policy", policy(""), "-trace", trace)[0]["machines"])
	// The node is idle after three minutes, and the second job comes just after it is let go.
	trace = traceFile(t, "0,90,,,\n782,600,,,\n")
	expect(t, exitPassed, "-policy", policy("closes: true"), "-trace", trace)
	_, complaints := expect(t, exitFailed, "-policy", policy(""), "-trace", trace)
	assert.Contains(t, complaints, "1 job did not finish; the scaler killed 1: give an HTTP workload closes: true")
}

func TestWarningsArePrintedAndShownAndFailNothing(t *testing.T) {
	args := []string{"-policy", file(t, "p.yaml", alone+"pacing: {<b>: {maxBooting: 1}}\n"), "-trace", traceFile(t, oneJob)}
	const want = `p.yaml:10: pacing["<b>"]: it has no effect`
	out, complaints := expect(t, exitPassed, append(args, "-json")...)
	assert.Regexp(t, `^rehearse: warning: [^\n]*\n$`, complaints)
	assert.Contains(t, complaints, want)
	assert.True(t, json.Valid([]byte(out)))
	assert.Contains(t, words(pageOf(t, exitPassed, args...)), want)
}

func TestATracesLabelsPickTheGroupOrGetAWarning(t *testing.T) {
	policy := file(t, "p.yaml", alone+"  - {name: arm, price: 60, node: {resources: {cpu: 2}, labels: {arch: arm64}}}\n")
	for _, c := range []struct {
		row, warning string
		cost         float64
	}{
		{"1,arch=arm64,", "", 12},
		{"1,arch=arm64;self-hosted,", "no group has these labels of the trace, so they are left out: self-hosted=true", 12},
		{"4,arch=arm64,", "for 1 job, no group has both the size and all the labels", 0.2},
	} {
		out, complaints := expect(t, exitPassed, "-json", "-policy", policy, "-trace", file(t, "t.csv", "submit,duration,cpu,labels,team\n0,30,"+c.row))
		var got struct{ Cost float64 }
		require.NoError(t, json.Unmarshal([]byte(out), &got))
		assert.InDelta(t, c.cost, got.Cost, 0.05)
		assert.Contains(t, complaints, c.warning)
		assert.Contains(t, complaints, `t.csv: these columns are not read: "team"`)
	}
}

func TestANewImageIsRolledAndABrokenOneStalls(t *testing.T) {
	run := func(args ...string) map[string]any {
		return objects(t, append([]string{"-policy", "../policies/lasting.yaml", "-duration", "30h"}, args...)...)[0]
	}
	assert.NotContains(t, run(), "replaced_machines")
	assert.EqualValues(t, 20, run("-new-image", "2h")["replaced_machines"])
	assert.EqualValues(t, 5, run("-interrupt", "2h,25%")["replaced_machines"])
	broken := run("-new-image", "2h,broken", "-new-image", "5h")
	assert.EqualValues(t, 20, broken["replaced_machines"])
	assert.InDelta(t, 2.5*3600, broken["stalled_seconds"], 1800)

	for _, args := range [][]string{{"-new-image", "2h,bad"}, {"-interrupt", "2h"}, {"-new-image", "300d"}} {
		_, stderr := expect(t, 2, args...)
		assert.Contains(t, stderr, "give a")
	}
}

func TestJobsThatAnInterruptionRestartsAreCounted(t *testing.T) {
	args := []string{"-policy", "policy.yaml", "-trace", traceFile(t, strings.Repeat("0,7200,1,1Gi,1\n", 3))}
	assert.NotContains(t, objects(t, args...)[0], "job_restarts")

	args = append(args, "-interrupt", "1h,100%")
	assert.EqualValues(t, 3, objects(t, args...)[0]["job_restarts"])
	table, _ := expect(t, exitPassed, args...)
	assert.Regexp(t, `jobs killed +0\njobs restarted +3\n`, table)
}

func TestTheBuiltInPolicyAlsoShowsWhatAnInterruptionDid(t *testing.T) {
	out, _ := expect(t, exitPassed, "-trace", traceFile(t, "0,7200,1,1Gi,1\n"), "-interrupt", "1h,100%")
	assert.Contains(t, out, "100% of the machines go")
	assert.Regexp(t, `jobs restarted +1\n`, out)
}

func TestTheVersionIsPrintedAndNothingIsRehearsed(t *testing.T) {
	stdout, _ := expect(t, exitPassed, "-version", "-policy", "absent.yaml")
	assert.Regexp(t, `^rehearse \S+\n$`, stdout)
}

func TestATraceFile(t *testing.T) {
	out, _ := expect(t, exitPassed, "-trace", traceFile(t, "0,600,120,720Gi,8\n30,60,500m,1Gi,0\n"))
	assert.Contains(t, out, "2 submitted, 2 finished, 0 killed")
	assert.Contains(t, out, "in a stockout from hour 0")
}

func TestTheBuiltInPolicyIsTheFileWithItsFaultsSpelledOut(t *testing.T) {
	trace := traceFile(t, strings.Repeat("0,600,30,1Gi,1\n", 40))
	builtIn := objects(t, "-trace", trace)[0]
	copied := objects(t, "-trace", trace, "-policy", "policy.yaml", "-policy", "warm.yaml", "-stockout", "*-east,busiest", "-failed-boots", "5%")
	assert.Subset(t, copied[0], builtIn)
	assert.Greater(t, copied[1]["cost"], copied[0]["cost"])

	calm := map[string]any{"refused_orders": 0.0, "failed_boots": 0.0}
	assert.Subset(t, objects(t, "-trace", trace, "-policy", "policy.yaml")[0], calm)
	assert.Subset(t, objects(t, "-trace", trace, "-failed-boots", "0", "-stockout", "*-west,0,1h")[0], calm)

	unlucky := func(seed string) map[string]any {
		return objects(t, "-trace", trace, "-failed-boots", "0.3", "-seed", seed)[0]
	}
	first := unlucky("2")
	assert.Equal(t, first, unlucky("2"))
	assert.NotEqual(t, first, unlucky("3"))
}

func TestPoliciesMeetTheSameStockoutSideBySide(t *testing.T) {
	args := []string{joinAtOnce, "-policy", file(t, "a.yaml", alone), "-policy", file(t, "b.yaml", withSpare), "-trace", traceFile(t, oneJob)}
	got := objects(t, append(args, "-stockout", "cheap,30m,2h", "-stockout", "cheap,2027-01-04T02:00,2027-01-04T04:00+01:00")...)
	require.Len(t, got, 2)
	assert.Greater(t, got[0]["wait_worst_seconds"], 7200.0, "it waits out both")
	assert.Subset(t, got[1], map[string]any{"policy": args[4], "wait_worst_seconds": 60.0, "refused_orders": 1.0, "cost": 2.1})

	out, _ := expect(t, exitPassed, append(args, "-stockout", "spare,0,1d")...)
	assert.Contains(t, out, "stockout  spare from Mon 4 Jan 00:00 for 1d\n")
	assert.Regexp(t, `(?s) a.yaml +b.yaml\n.*\ngroups sold out +0 +1\n.*\ncost +0.35 +0.35\n`, out)
}

func TestGroupsOfOneTypeAndLocationSellOutTogether(t *testing.T) {
	policy := head + `
- name: ci
  max: 1
  groups:
  - &a {name: "eu/a,1", machineType: m, location: x, node: {resources: {slots: 1}}}
  - {<<: *a, name: b}
  - {<<: *a, name: c, location: y}
`
	for _, pattern := range []string{"eu/a,1", "*1"} {
		out, _ := expect(t, exitPassed, "-policy", file(t, "p.yaml", policy), "-trace", traceFile(t, "0,60,,,\n"), "-stockout", pattern+",busiest")
		assert.Regexp(t, `groups sold out +2\n`, out)
	}
}

func TestLimitsGateAChange(t *testing.T) {
	args := []string{joinAtOnce, "-policy", file(t, "p.yaml", alone), "-trace", traceFile(t, oneJob)}
	expect(t, exitPassed, append(args, "-max-wait", "1m", "-max-wait-p95", "1m", "-max-cost", "0.35")...)
	for limit, want := range map[string]string{
		"-max-wait=59s":   "p.yaml: the worst wait is 1m0s, above -max-wait 59s",
		"-max-wait-p95=0": "p.yaml: the 95th percentile of waits is 1m0s, above -max-wait-p95 0s",
		"-max-cost=0.34":  "p.yaml: the cost is 0.35, above -max-cost 0.34",
		"-failed-boots=1": "p.yaml: 1 job did not finish",
	} {
		out, complaints := expect(t, exitFailed, append(args, limit, "-json")...)
		assert.Equal(t, "rehearse: "+want+"\n", complaints)
		assert.Contains(t, out, `"failures":["`+strings.TrimPrefix(want, "p.yaml: "))
	}
}

func TestAJobGoesToTheFirstPoolThatHoldsIt(t *testing.T) {
	args := []string{"-policy", file(t, "p.yaml", twoPools), "-trace", traceFile(t, oneJob+oneJob+"0,60,1,1Gi,1\n")}
	out, _ := expect(t, exitPassed, args...)
	assert.Regexp(t, `jobs for pool ci +2\njobs for pool ml +1\njobs finished +3\n`, out)
	out, _ = expect(t, exitPassed, append(args, "-pool", "ml")...)
	assert.Regexp(t, `jobs for pool ci +0\njobs for pool ml +3\n`, out)
}

func TestSchedulesFollowTheCalendar(t *testing.T) {
	policy := file(t, "p.yaml", scheduled)
	hours := func(args ...string) any { return objects(t, append(args, "-policy", policy)...)[0]["node_hours"] }
	assert.InDelta(t, 5*2*10, hours(), 2, "with no trace, a week with no jobs")
	assert.InDelta(t, 2*10, hours("-start", "2027-01-09", "-duration", "3d"), 1, "Saturday to Monday")

	monday, sunday := traceFile(t, "2027-01-11T09:00:00Z,3600,1,1Gi,0"), traceFile(t, "2027-01-10T09:00:00Z,3600,1,1Gi,0")
	assert.InDelta(t, 2, hours("-trace", monday), 0.5)
	assert.InDelta(t, 1, hours("-trace", sunday), 0.5)
	assert.InDelta(t, 2, hours("-trace", sunday, "-start", "2027-01-11 10:00+01:00"), 0.5)
}

func TestBadInputNamesTheCauseAndTheRemedy(t *testing.T) {
	policy, trace := file(t, "p.yaml", alone), traceFile(t, oneJob)
	with := func(args ...string) []string { return append([]string{"-policy", policy, "-trace", trace}, args...) }
	for want, args := range map[string][]string{
		"name a trace with -trace":             {"week.csv"},
		"-h lists the flags":                   {"-polcy", "x"},
		"no built-in machine type holds":       {"-trace", traceFile(t, "0,600,1,1Gi,9\n")},
		"trace.csv: trace: line 2: column cpu": {"-trace", traceFile(t, "0,600,many,1Gi,0\n")},
		"give -trace a CSV file":               {"-trace", "absent.csv"},
		"read the policy":                      with("-policy", "absent.yaml"),
		`bad.yaml:7: pools[0].maxx`:            with("-policy", file(t, "bad.yaml", strings.Replace(alone, "max", "maxx", 1))),
		"a rehearsal asks no cloud":            with("-policy", file(t, "bare.yaml", alone+"  - {name: bare}\n")),
		"the jobs are generated":               {"-policy", policy},
		"gpu=1, which no group of p.yaml holds (1 of 2 jobs do not fit): add a group": with("-trace", traceFile(t, oneJob+"5,1,0,0,1\n")),
		"no group of off.yaml holds":                                      with("-policy", file(t, "off.yaml", strings.Replace(alone, "priority: 1", "max: 0", 1))),
		"big.yaml:7: pools[0].min: the minimums come to 1000000 machines": with("-policy", file(t, "big.yaml", strings.Replace(alone, "max: 10", "min: 1000000\n  max: 1000000", 1))),
		"fast.yaml:2: interval: a pass every 1ms":                         with("-policy", file(t, "fast.yaml", strings.Replace(alone, "1m", "1ms", 1)), "-duration", "7d"),
		"no policy has such a pool":                                       with("-pool", "ml"),
		`matches "chaep": choose from cheap`:                              with("-stockout", "chaep,1h,2h"),
		"write GROUP,FROM,UNTIL":                                          with("-stockout", "1h,2h"),
		`"9" is not a time`:                                               with("-stockout", "cheap,9,12"),
		"give the earlier time first":                                     with("-stockout", "cheap,1h,30m"),
		"it misses the run":                                               with("-stockout", "cheap,2026-01-01,2026-01-02"),
		"lasts 1h10m: move it":                                            with("-stockout", "cheap,2d,3d"),
		"no time is the busiest":                                          with("-trace", "none", "-stockout", "cheap,busiest"),
		"a percentage, such as 5%":                                        with("-failed-boots", "5"),
		"give a date":                                                     with("-start", "01/02/2027"),
		"at most 400d":                                                    with("-duration", "400d1s"),
		"give a time with its unit":                                       with("-max-wait", "300"),
		"give a number of 0 or more":                                      with("-max-cost", "NaN"),
		"a limit on waiting needs jobs":                                   with("-trace", "none", "-max-wait", "1m"),
		"-max-cost needs prices, and free.yaml":                           with("-policy", file(t, "free.yaml", strings.Replace(alone, "price: 1,", "", 1)), "-max-cost", "1"),
		"no such directory":                                               with("-html", filepath.Join(t.TempDir(), "absent", "a.html")),
		"is a directory":                                                  with("-html", t.TempDir()),
		"would overwrite an input":                                        with("-html", policy),
	} {
		out, complaints := expect(t, exitNoVerdict, args...)
		assert.Contains(t, complaints, want)
		assert.Empty(t, out, want)
	}
	out, _ := expect(t, exitPassed, "-h")
	assert.Contains(t, out, "-stockout GROUP,FROM,UNTIL")
}

func TestAnInterruptedRunHasNoVerdict(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	var out strings.Builder
	assert.Equal(t, exitNoVerdict, run(ctx, nil, &out, &out))
	assert.Equal(t, "rehearse: interrupted\n", out.String())
}

func TestProgressShowsOnlyOnATerminalAndAfterAWhile(t *testing.T) {
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	assert.Nil(t, newProgress(log, time.Now))
	require.NoError(t, log.Close())

	var screen strings.Builder
	var now time.Time
	p := &progress{terminal: &screen, now: func() time.Time { return now }, due: now.Add(time.Second)}
	p.show("a\a", day, 4*day)
	p.erase()
	assert.Empty(t, screen.String())

	now = now.Add(time.Second)
	p.show("a\a", 2*day, 4*day)
	p.show("a\a", 3*day, 4*day)
	p.erase()
	assert.Equal(t, "\ra\\a: 50%, 2d in\r               \r", screen.String())
}
