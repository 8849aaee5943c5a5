package sim_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/fake/sim"
	"github.com/nodescale/nodescale/provider"
)

func readTrace(t *testing.T, text string) sim.Trace {
	t.Helper()
	trace, err := sim.ReadTrace(strings.NewReader(text))
	require.NoError(t, err, text)
	return trace
}

const sacct = `JobID|JobName|Submit|Elapsed|AllocCPUS
101|train "big", v2|2027-01-04T09:00:00|1-02:00:00|4
101.batch|batch|2027-01-04T09:00:05|1-02:00:00|4
101.extern|extern|2027-01-04T09:00:05|1-02:00:00|4
101.0|python|2027-01-04T09:00:06|1-01:59:00|4
102_7.0|python|2027-01-04T10:00:09|00:01:00|1
102_7|sweep|2027-01-04T10:00:00|01:30|1
102_[8-99%4]|sweep|2027-01-04T10:00:00|00:00:00|1
`

func TestSlurmsJobsAreReadWithoutTheirSteps(t *testing.T) {
	want := []sim.Job{
		{Duration: 26 * hour, Resources: provider.Resources{"cpu": 4000}},
		{Submit: hour, Duration: 90 * time.Second, Resources: provider.Resources{"cpu": 1000}},
	}
	for name, text := range map[string]string{
		"sacct -P":  sacct,
		"sacct -p":  strings.ReplaceAll(sacct, "\n", "|\n"),
		"converted": "job_id,submit,duration,cpu\n101,0,26:00:00,4\n101.batch,5,26:00:00,4\n102,3600,90,1\n102.0,3600,90,1\n",
		"by times":  "JobIDRaw|Eligible|Start|End|NCPUS\n1|2027-01-04T09:00:00|2027-01-04T09:10:00|2027-01-05T11:10:00|4\n2|2027-01-04T10:00:00|2027-01-04T10:00:00|2027-01-04T10:01:30|1\n3|Unknown|None|2027-01-04T10:01:30|0\n4|2027-01-04T10:00:00|2027-01-04T10:00:00|Unknown|1\n",
	} {
		assert.Equal(t, want, readTrace(t, text).Jobs, name)
	}
	assert.Equal(t, []string{
		"some rows (4, the first on line 3) are steps of a job, and are left out (sacct -X does that too)",
		"some rows (1, the first on line 8) are jobs that never ran, have not ended or took no time, and are left out",
	}, readTrace(t, sacct).Warnings)
	assert.Len(t, readTrace(t, "job_id,submit,duration\n1.1,0,5\n1.2,0,5\nbuild.batch,0,5").Jobs, 3, "no steps")
}

func TestSlurmsResourcesAreSharedAmongAJobsNodes(t *testing.T) {
	each := provider.Resources{"cpu": 4000, "memory": 8 * provider.GiB}
	for columns, cells := range map[string]string{
		"AllocCPUS|NNodes|ReqMem":         "8|2|16G",
		"NCPUS|AllocNodes|ReqMem":         "8|2|2048Mc",
		"ReqCPUS|NCPUS|NNodes|ReqMem":     "1|8|2|8.00Gn",
		"AllocTRES":                       "billing=9,cpu=8,mem=16G,node=2",
		"ReqTRES|ReqMem|AllocTRES|AveCPU": "cpu=1|0?|cpu=8,mem=16384M,node=2|00:01:00",
	} {
		job := sim.Job{Duration: minute, Resources: each}
		assert.Equal(t, []sim.Job{job, job}, readTrace(t, "Submit|ElapsedRaw|"+columns+"\n2027-01-04T09:00:00|60|"+cells).Jobs, columns)
	}
	gpus := readTrace(t, "Submit|Elapsed|AllocTRES\n2027-01-04T09:00:00|00:01:00|gres/gpu:a100=2,gres/gpu:v100=1,gres/gpu=3,gres/gpumem=0")
	assert.Equal(t, provider.Resources{"gpu": 3}, gpus.Jobs[0].Resources)
}

func TestACIExportIsReadAsItsJobsRan(t *testing.T) {
	linux := map[string]string{"linux": "true"}
	want := []sim.Job{{Duration: 5 * minute, Resources: provider.Resources{}, Labels: linux}, {Submit: hour, Duration: minute, Resources: provider.Resources{}}}
	for system, text := range map[string]string{
		"GitHub": `id,name,conclusion,created_at,started_at,completed_at,labels
1,test,success,2027-01-04T09:00:00Z,2027-01-04T09:02:00Z,2027-01-04T09:07:00Z,"[""linux""]"
2,lint,failure,2027-01-04T10:00:00Z,2027-01-04T10:00:10Z,2027-01-04T10:01:10Z,[]
3,ship,skipped,2027-01-04T10:01:11Z,2027-01-04T10:01:11Z,2027-01-04T10:01:10Z,[]
4,slow,,2027-01-04T10:00:00Z,2027-01-04T10:00:10Z,,[]
5,slow,,2027-01-04T10:00:00Z,2027-01-04T10:00:10Z,0001-01-01T00:00:00Z,[]`,
		"GitLab, whose second stage waits for the first": `created_at,started_at,finished_at,duration,queued_duration,tag_list
2027-01-04T09:00:00.000Z,2027-01-04T09:02:00.000Z,2027-01-04T09:07:00.000Z,300.0,120.0,linux
2027-01-04T09:00:00.000Z,2027-01-04T10:00:00.500Z,2027-01-04T10:01:00.500Z,60,0.5,
2027-01-04T09:00:00.000Z,null,null,null,null,`,
		"Buildkite": `created_at,runnable_at,started_at,finished_at,agent_query_rules
2027-01-04T08:00:00Z,2027-01-04T09:00:00Z,2027-01-04T09:02:00Z,2027-01-04T09:07:00Z,linux=true
2027-01-04T08:00:00Z,2027-01-04T10:00:00Z,2027-01-04T10:00:10Z,2027-01-04T10:01:10Z,*
2027-01-04T08:00:00Z,,,,*`,
		"a spreadsheet": "Start;2027-01-04;End;2027-01-11\nCreated;Started;Completed;Tags\n04.01.2027 09:00;04.01.2027 09:02;04.01.2027 09:07;linux\n04.01.2027 10:00;04.01.2027 10:00;04.01.2027 10:01;",
		"Unix times":    "createdAt,startedAt,completedAt,labels\n1799053200,1799053320,1799053620,linux\n1799056800,1799056800,1799056860,",
	} {
		trace := readTrace(t, text)
		assert.Equal(t, want, trace.Jobs, system)
		assert.Equal(t, time.Date(2027, time.January, 4, 9, 0, 0, 0, time.UTC), trace.Start, system)
	}
}

func TestLabelsAndCountsAreRead(t *testing.T) {
	job := sim.Job{Duration: minute, Resources: provider.Resources{}, Labels: map[string]string{"os": "linux", "arch": "arm64"}}
	for _, cell := range []string{"os=linux;arch=arm64", `"arch=arm64, os = linux"`, "os=linux arch=arm64", `"[""os=linux"",""arch=arm64""]"`} {
		trace := readTrace(t, "submit,duration,count,labels\n0,60,2,"+cell+"\n5,60,0,")
		assert.Equal(t, sim.Trace{Jobs: []sim.Job{job, job}}, trace, cell)
	}
	assert.Equal(t, readTrace(t, "submit,duration,labels\n0,1,a\n0,1,b"), readTrace(t, "submit,duration,labels\n0,1,b\n0,1,a"))
}

func TestWhatATraceHasToNoEffectGetsAWarning(t *testing.T) {
	for text, want := range map[string]string{
		"submit,duration,priority,Pool,user,job name\n0,60,1,a,b,c": `these columns are not read: "priority", "Pool": remove them`,
		"submit,duration,eligible\n0,60,9":                          `these columns are not read: "eligible"`,
		"submit,duration,count\n0,60,many":                          `line 2: column count: "many" is not a count`,
		"submit,duration,count\n0,60,1000001":                       "it makes more than 1000000 jobs; the whole column is left out",
		"submit,duration,labels\n0,60,os=a;os=b":                    `the label "os" is given twice`,
		"submit,duration,AllocTRES\n0,60,some":                      "is not a list such as",
		"started_at,completed_at\n100,160":                          "each arrives when it started",
	} {
		trace := readTrace(t, text)
		require.Len(t, trace.Jobs, 1, text)
		assert.Equal(t, minute, trace.Jobs[0].Duration, text)
		require.Len(t, trace.Warnings, 1, text)
		assert.Contains(t, trace.Warnings[0], want)
	}
	assert.Contains(t, readTrace(t, "id,submit,duration\n7,0,60\n7,0,60").Warnings[0], "(1, the first on line 3) have the ID of an earlier row")
	assert.Empty(t, readTrace(t, "submit,duration,start,end,created,elapsed\n0,60,x,x,x,x").Warnings, "the trace's own names win")

	stock, err := sim.ReadStock(strings.NewReader("seconds,group,stock,price,note\n0,a,1,2,x"))
	require.NoError(t, err)
	assert.Equal(t, []string{`these columns are not read: "price": remove them, and give prices and locations in the policy`}, stock.Warnings)
}

func TestColumnsThatDescribeACIJobGetNoWarning(t *testing.T) {
	for _, header := range []string{"head_branch", "head_sha", "run_attempt", "Branch", "sha", "ref", "stage", "allow_failure", "failure_reason"} {
		assert.Empty(t, readTrace(t, "submit,duration,"+header+"\n0,60,x").Warnings, header)
	}
	assert.Len(t, readTrace(t, "submit,duration,zone_pref\n0,60,x").Warnings, 1, "only the whole name counts")
}

func TestAnExportIsNeverMisreadInSilence(t *testing.T) {
	for text, want := range map[string]string{
		"submit,duration\n0,10:30":                         "give hours, minutes and seconds",
		"Submit|Elapsed\n0|1-02:00":                        "give hours, minutes and seconds",
		"Submit|Elapsed\n0|1:-2:00":                        "give hours, minutes and seconds",
		"Submit|Elapsed|ReqMem\n0|00:01:00|4Gc":            "add the column AllocCPUS",
		"Submit|Elapsed|ReqMem\n0|00:01:00|4000":           "not a clear amount of memory",
		"JobID|Submit|Elapsed\n1.batch|0|00:01:00":         "no row is a job that ran",
		"created_at,started_at\n0,1":                       "or both started_at and completed_at",
		"created,started,completed\n0,01/02/2027,1":        "column started:",
		"created,started,completed\n0,5,2027-01-04":        "400 days",
		"JobID  Submit  Elapsed\n-----  ------  -------\n": "run sacct with -P",
	} {
		_, err := readJobs(text)
		require.ErrorContains(t, err, want, text)
	}
}
