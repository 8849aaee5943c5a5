package main

import (
	"fmt"
	"html"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

func pageOf(t *testing.T, status int, args ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "report.html")
	expect(t, status, append(args, "-html", path)...)
	return read(t, path)
}

// words is the text of a page as it reads.
func words(page string) string {
	return strings.Join(strings.Fields(html.UnescapeString(regexp.MustCompile(`<[^>]*>`).ReplaceAllString(page, " "))), " ")
}

func TestThePageTellsTheStoryOfEachPolicy(t *testing.T) {
	page := pageOf(t, exitFailed, joinAtOnce, "-policy", file(t, "a.yaml", scheduled), "-policy", file(t, "b.yaml", withSpare),
		"-trace", traceFile(t, oneJob), "-stockout", "cheap,30m,2h", "-duration", "20h", "-max-wait", "5m")
	for _, want := range []string{
		"a.yaml failed", "above -max-wait 5m0s", "b.yaml passed cost 2.10 −90%",
		"sold out: cheap", "schedule: office",
		"spare 0.4 2.10", "up to 1m 1",
		"Mon 4 Jan 01:00:00 fail cheap ×1 call failed capacity: cheap is sold out",
		"Mon 4 Jan 01:00:00 grow spare ×1 waiting work",
		"Mon 4 Jan 07:00:00 grow cheap ×2 minimum rule office sets a minimum of 2",
		"unmet backoff 1 ", // an hour of it
	} {
		assert.Contains(t, words(page), want)
	}
	// A step is five minutes. The rule holds from 07:00 to 17:00 in UTC.
	assert.Contains(t, page, `class="stockout" d="M6.0 0H24.0V200H6.0z"`)
	assert.Contains(t, page, `class="window" d="M84.0 0H204.0V200H84.0z"`)
	// On a scale of 8 cores, b's job wants 4 for 11 minutes, and has them for 20 from a minute in.
	assert.Contains(t, page, `class="demand" d="M0 200h12V100h2V180h1V200H241V200"`)
	assert.Contains(t, page, `d="M0 200h12V120h1V100h3V180h1V200H241V200"><title>spare`)
	assert.NotRegexp(t, `(?i)<script|<link|<img|src=|href=|url\(|@import|ZgotmplZ`, page)
}

func TestNamesStayText(t *testing.T) {
	const markup = `</title></style></svg><script>alert("x")</script>'{{.}}`
	name := func(prefix string) string { return fmt.Sprintf("%q", prefix+markup+"\x1b[2J\r\n\t\u009b\u202e!") }
	policy := file(t, "p&q'.yaml", head+`
- {name: other, max: 1, groups: [{name: plain, node: {resources: {slots: 1}}}]}
- name: `+name("pool")+`
  max: 3
  schedule: [{name: `+name("rule")+`, cron: 0 0 * * *, length: 1h, zone: UTC, min: 1}]
  groups: [{name: `+name("group")+`, node: {resources: {cpu: 4, memory: 1Gi}}}]
`)
	args := []string{"-policy", policy, "-trace", traceFile(t, oneJob), "-stockout", "group*,0,10m"}
	page := pageOf(t, exitPassed, args...)
	table, _ := expect(t, exitPassed, args...)
	_, complaints := expect(t, exitNoVerdict, append(args, "-stockout", "\x1b[2J,0,1h")...)

	assert.NotContains(t, page, "<script")
	shown := markup + `\x1b[2J\r\n\t\u009b\u202e!`
	for _, kind := range []string{"pool", "rule", "group"} {
		assert.Contains(t, words(page), kind+shown)
	}
	assert.Contains(t, table, "pool"+shown)
	assert.Contains(t, complaints, "group"+shown)
	for _, text := range []string{page, table, complaints} {
		assert.False(t, strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }))
	}
}

func TestEveryKindOfRuleIsShownForAsLongAsItIsInForce(t *testing.T) {
	lanes := func(sets string) []string {
		policy := alone + "  headroom: {resources: {cpu: 1}, count: 1}\n  schedule: [{name: lunch, cron: 0 12 * * *, length: 2h, zone: UTC, " + sets + "}]\n"
		page := pageOf(t, exitPassed, "-policy", file(t, "p.yaml", policy), "-duration", "20h")
		assert.Contains(t, words(page), "schedule: lunch", sets)
		return regexp.MustCompile(`class="window" d="[^"]+"`).FindAllString(page, -1)
	}
	want := lanes("min: 1")
	require.NotEmpty(t, want)
	for _, sets := range []string{"headroom: 2", "paused: true", "noShrink: true"} {
		assert.Equal(t, want, lanes(sets), sets)
	}
}

func TestALongRunOfManyGroupsAndRulesMakesASmallPage(t *testing.T) {
	var policy, rows strings.Builder
	policy.WriteString(strings.Replace(head, "1m", "12h", 1) + "- name: ci\n  max: 50\n  groups:\n")
	for i := range 12 {
		fmt.Fprintf(&policy, "  - {name: g%d%s, max: 1, node: {resources: {cpu: 1, memory: 1Gi}}}\n", i, strings.Repeat("x", 1000))
	}
	policy.WriteString("  schedule:\n")
	for i := range 10 {
		fmt.Fprintf(&policy, "  - {name: r%d, cron: 0 %[1]d * * MON, length: 20m, zone: UTC, min: 1}\n", i)
	}
	for i := range 2000 {
		fmt.Fprintf(&rows, "%dh,1h,1,1Gi,0\n", i/20*90)
	}
	page := pageOf(t, exitPassed, "-policy", file(t, "p.yaml", policy.String()), "-trace", traceFile(t, rows.String()))
	assert.Less(t, len(page), 150_000)
	assert.Contains(t, page, "other groups")
	assert.Contains(t, page, "other schedule rules")
}

func TestARunInWhichNothingHappensStillHasAPage(t *testing.T) {
	page := pageOf(t, exitPassed, "-trace", "none", "-duration", "0")
	assert.Contains(t, page, "No machine came up.")
	assert.NotRegexp(t, `NaN|Inf`, page)
}

func TestAxesHaveFewRoundLabelsAtAnyLength(t *testing.T) {
	start := time.Date(2027, time.March, 24, 9, 41, 0, 0, time.FixedZone("", 3600))
	for length, first := range map[time.Duration]string{
		20 * time.Minute: "09:45", 8 * time.Hour: "10:00", 2 * day: "Wed 12:00", 7 * day: "Thu 25", 400 * day: "12 May",
	} {
		a := newAxis(length)
		ticks := a.ticks(start)
		assert.LessOrEqual(t, a.Steps, maxSteps+1)
		assert.InDelta(t, 6, len(ticks), 3, length)
		assert.Equal(t, first, ticks[0].Label, length)
	}
}
