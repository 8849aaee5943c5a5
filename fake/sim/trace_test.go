package sim_test

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/fake/sim"
	"github.com/nodescale/nodescale/provider"
)

const (
	header = "submit_seconds,duration_seconds,cpu,memory,gpu\n"
	clean  = header + "0,90.5,500m,1536Mi,0\n3600,60,2,4Gi,1\n"
)

func inUTF16(order binary.AppendByteOrder, text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func readJobs(text string) ([]sim.Job, error) {
	trace, err := sim.ReadTrace(strings.NewReader(text))
	return trace.Jobs, err
}

func TestATraceReadsTheSameHoweverItWasSaved(t *testing.T) {
	want := []sim.Job{
		{Duration: 90500 * time.Millisecond, Resources: provider.Resources{"cpu": 500, "memory": 1536 * provider.MiB}},
		{Submit: hour, Duration: minute, Resources: provider.Resources{"cpu": 2000, "memory": 4 * provider.GiB, "gpu": 1}},
	}
	for name, text := range map[string]string{
		"clean":                         clean,
		"byte order mark":               "\ufeff" + clean,
		"CRLF":                          strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":                            strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-16 LE":                     inUTF16(binary.LittleEndian, clean),
		"UTF-16 BE":                     inUTF16(binary.BigEndian, clean),
		"tabs":                          strings.ReplaceAll(clean, ",", "\t"),
		"spaces":                        strings.ReplaceAll(clean, ",", " , "),
		"title and gaps":                "Jobs of week 17, by \"submit\" time\n\n" + strings.ReplaceAll(clean, "\n", "\n,,,,\n\n"),
		"exponents":                     header + "# a comment, too\n0,9.05E+01,500m,1536Mi,0\n3.6e3,60,2,4Gi,1\n",
		"joined files":                  header + "3600,60,2,4Gi,1\n" + header + "0,90.5,500m,1536Mi,0",
		"decimal commas":                "GPU;Memory;CPU;Team;Duration (seconds);Submit Seconds\n1,0;4 GiB;2;a;60;3600\n;1,5Gi;0,5;b;90,5;0\n",
		"timestamps":                    header + "2027-01-04T10:00:00+01:00,90.5,500m,1536Mi,0\n2027-01-04 10:00,1m,2,4Gi,1\n",
		"zones as databases write them": header + "2027-01-04 10:00:00+01,90.5,500m,1536Mi,0\n2027-01-04 11:00:00.000 +0100,1m,2,4Gi,1\n",
		"dates that read one way":       header + "2027/01/04 9:00:00 UTC,90.5,500m,1536Mi,0\n04.01.2027 10:00,1m,2,4Gi,1\n",
		"names of months":               header + "4 Jan 2027,90.5,500m,1536Mi,0\n04 jan 2027 01:00:00,1m,2,4Gi,1\n",
		"columns of usage":              "Submit (s),Duration (sec),cpu,cpu_seconds,memory,gpu,GPU %,,\n0,90.5,500m,45,1536Mi,0,0\n3600,60,2,120,4Gi,1,80,,x\n",
		"Unix times":                    header + "1800000000,90.5,500m,1536Mi,0\n1800003600,60,2,4Gi,1\n",
	} {
		got, err := readJobs(text)
		require.NoError(t, err, name)
		assert.Equal(t, want, got, name)
	}
}

func TestATraceIsNeverMisreadInSilence(t *testing.T) {
	for text, want := range map[string]string{
		"":                                                        "no header row found: name the columns",
		header:                                                    "no jobs",
		"submit,cpu\n1,1\n":                                       "add duration_seconds",
		"submit,duration,cpu,CPUs\n":                              "two columns give the cpu",
		"submit,duration,memory_mib\n1,1,512":                     `column "memory_mib" looks like memory`,
		"t\n" + header + "\n1,1,1,16,0":                           `line 4: column memory: "16" is not a clear amount`,
		header + "1,1,0,5,1Gi,1":                                  "it has 6 cells and the header has 5",
		header + "1,1,2":                                          "it has 3 cells",
		header + `"1,234",1,1,1Gi,0`:                              "is ambiguous",
		"submit;duration\n1.234;1":                                "is ambiguous",
		header + "01/02/2027 10:00,1,1,1Gi,0":                     "is not a time",
		header + "#N/A,1,1,1Gi,0":                                 "is not a time",
		header + "1,-5,1,1Gi,0":                                   "is not a time",
		header + "1,,1,1Gi,0":                                     "is not a time",
		header + "1,1,1,1Gi,0.5":                                  "give a whole number",
		header + `1,1,"1,1Gi,0`:                                   "line 2: extraneous or missing",
		header + "99999999,1,1,1Gi,0":                             "400 days",
		clean + "2027-01-04 10:00,1,1,1Gi,0":                      "mix timestamps with seconds",
		"submit,duration,cpu_seconds\n1,1,90":                     `column "cpu_seconds" looks like cpu`,
		"submit,duration,CPU %\n1,1,90":                           "looks like cpu",
		"submit,duration,cores\n1,1,4":                            "looks like cpu",
		"submit,duration,RAM\n1,1,4Gi":                            "looks like memory",
		"submit,duration (мин)\n1,1":                              "add duration_seconds",
		"submit,duration\n1,1 30m":                                "is not a time",
		"submit\tduration\n1.500\t1\n2\t0,5":                      `decimal commas, so "1.500" is ambiguous`,
		"submitted,duration\n46400,1\n46401.5,1":                  "a spreadsheet's day numbers",
		header + "46400.395833333,1,1,1Gi,0":                      "a spreadsheet's day numbers",
		header + "1.80000E+09,1,1,1Gi,0":                          "lost its last digits",
		header + "1800000000000,1,1,1Gi,0":                        "not milliseconds",
		header + "2027-01-04 10:00 CET,1,1,1Gi,0":                 "is not a time",
		header + "0001-01-01 00:00,1,1,1Gi,0":                     "is not a time",
		"submit,duration\n2027-01-04 10:00,1\n2072-01-04 10:00,1": "mend the stray time",
	} {
		_, err := readJobs(text)
		require.ErrorContains(t, err, want, text)
	}
}

func TestSecondsAroundNoonAreNotTakenForDayNumbers(t *testing.T) {
	for _, text := range []string{
		"submit_seconds,duration\n46400,1\n46400.5,1",
		"submitted,duration\n46400s,1",
		"submitted,duration\n46400,1\n50000,1",
	} {
		jobs, err := readJobs(text)
		require.NoError(t, err, text)
		assert.Equal(t, 46400*time.Second, jobs[0].Submit, text)
	}
}

func TestADatedTraceSaysWhenItBegins(t *testing.T) {
	trace, err := sim.ReadTrace(strings.NewReader("submit,duration\n2027-03-25 12:00,1\n2027-03-24T10:30:00+01:00,1"))
	require.NoError(t, err)
	assert.Equal(t, time.Date(2027, time.March, 24, 9, 30, 0, 0, time.UTC), trace.Start)

	trace, err = sim.ReadTrace(strings.NewReader(clean))
	require.NoError(t, err)
	assert.Zero(t, trace.Start)
}

func TestTooManyJobsAreRefusedBeforeAnyIsParsed(t *testing.T) {
	_, err := sim.ReadTrace(strings.NewReader("submit,duration\n" + strings.Repeat("x,x\n", 1_000_001)))
	require.ErrorContains(t, err, "line 1000002: more than 1000000 jobs")
}

// Whatever is read is within the limits, and is read again when it is written out plainly in
// another order, or saved by Windows.
func FuzzReadTrace(f *testing.F) {
	f.Add(clean)
	f.Add(sacct)
	f.Add("JobIDRaw|Eligible|Start|End|NCPUS|NNodes|ReqMem|AllocTRES\n1|2027-01-04T09:00:00|2027-01-04T09:10:00|2027-01-05T11:10:00|8|2|2048Mc|gres/gpu:a100=2\n3|Unknown|None|Unknown|0|1|0?|")
	f.Add("id,conclusion,created_at,started_at,completed_at,labels\n1,success,2027-01-04T09:00:00Z,2027-01-04T09:02:00Z,2027-01-04T09:07:00Z,\"[\"\"linux\"\"]\"\n2,,2027-01-04T10:00:00Z,,,[]")
	f.Add("created_at,runnable_at,started_at,finished_at,agent_query_rules\n04.01.2027 08:00,04.01.2027 09:00,04.01.2027 09:02,04.01.2027 09:07,linux=true")
	f.Add("created,start,end,queued_duration,labels,count,AllocTRES,ReqMem\n1,5,9,2,a=b;c,2,node=2,1Gn")
	f.Add(inUTF16(binary.LittleEndian, "submit;duration;mem\n2027-01-04 10:00;1,5;1Gi"))
	f.Add("Jobs\n\nGPU\tSubmitted\tDuration (s)\n2.0\t1800000000\t1d 2h\n\t1800000000.5\t1e3")
	f.Fuzz(func(t *testing.T, text string) {
		jobs, err := readJobs(text)
		require.Equal(t, err == nil, len(jobs) > 0)
		if err != nil {
			return
		}
		plain := []byte(header)
		for _, job := range slices.Backward(jobs) {
			require.True(t, job.Submit >= 0 && job.Submit <= 400*day && job.Duration >= 0 && job.Duration <= 400*day, "%+v", job)
			plain = fmt.Appendf(plain, "%dns,%dns,%dm,%dB,%d\n", job.Submit, job.Duration, job.Resources["cpu"], job.Resources["memory"], job.Resources["gpu"])
		}
		var copies []string
		if !slices.ContainsFunc(jobs, func(job sim.Job) bool { return job.Labels != nil }) { // the plain form has none
			copies = append(copies, string(plain))
		}
		if utf8.ValidString(text) && !strings.Contains(text, "\r") {
			copies = append(copies, inUTF16(binary.LittleEndian, strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\n", "\r\n")))
		}
		for _, text := range copies {
			again, err := readJobs(text)
			require.NoError(t, err)
			require.Equal(t, jobs, again)
		}
	})
}

func BenchmarkReadTrace(b *testing.B) {
	text := header + strings.Repeat("131,152,3152m,5600Mi,1\n60,90.5,2,4Gi,0\n", 5000)
	for b.Loop() {
		_, err := readJobs(text)
		require.NoError(b, err)
	}
}
