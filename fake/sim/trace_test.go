package sim_test

import (
	"encoding/binary"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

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

func TestATraceReadsTheSameHoweverItWasSaved(t *testing.T) {
	want := []sim.Job{
		{Duration: 90500 * time.Millisecond, Resources: provider.Resources{"cpu": 500, "memory": 1536 * provider.MiB}},
		{Submit: hour, Duration: minute, Resources: provider.Resources{"cpu": 2000, "memory": 4 * provider.GiB, "gpu": 1}},
	}
	for name, text := range map[string]string{
		"clean":           clean,
		"byte order mark": "\ufeff" + clean,
		"CRLF":            strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":              strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-16 LE":       inUTF16(binary.LittleEndian, clean),
		"UTF-16 BE":       inUTF16(binary.BigEndian, clean),
		"tabs":            strings.ReplaceAll(clean, ",", "\t"),
		"spaces":          strings.ReplaceAll(clean, ",", " , "),
		"title and gaps":  "Jobs of week 17, by \"submit\" time\n\n" + strings.ReplaceAll(clean, "\n", "\n,,,,\n\n"),
		"exponents":       header + "# a comment, too\n0,9.05E+01,500m,1536Mi,0\n3.6e3,60,2,4Gi,1\n",
		"joined files":    header + "3600,60,2,4Gi,1\n" + header + "0,90.5,500m,1536Mi,0",
		"decimal commas":  "GPU;Memory;CPU;Team;Duration (seconds);Submit Seconds\n1,0;4 GiB;2;a;60;3600\n;1,5Gi;0,5;b;90,5;0\n",
		"timestamps":      header + "2027-01-04T10:00:00+01:00,90.5,500m,1536Mi,0\n2027-01-04 10:00,1m,2,4Gi,1\n",
		"Unix times":      header + "1800000000,90.5,500m,1536Mi,0\n1800003600,60,2,4Gi,1\n",
	} {
		got, err := sim.ReadTrace(strings.NewReader(text))
		require.NoError(t, err, name)
		assert.Equal(t, want, got, name)
	}
}

func TestATraceIsNeverMisreadInSilence(t *testing.T) {
	for text, want := range map[string]string{
		"":                                    "no header row found: name the columns",
		header:                                "no jobs",
		"submit,cpu\n1,1\n":                   "add duration_seconds",
		"submit,duration,cpu,CPUs\n":          "two columns give the cpu",
		"submit,duration,memory_mib\n1,1,512": `column "memory_mib" looks like memory`,
		"t\n" + header + "\n1,1,1,16,0":       `line 4: column memory: "16" is not a clear amount`,
		header + "1,1,0,5,1Gi,1":              "it has 6 cells and the header has 5",
		header + "1,1,2":                      "it has 3 cells",
		header + `"1,234",1,1,1Gi,0`:          "is ambiguous",
		"submit;duration\n1.234;1":            "is ambiguous",
		header + "01/02/2027 10:00,1,1,1Gi,0": "is not a time",
		header + "#N/A,1,1,1Gi,0":             "is not a time",
		header + "1,-5,1,1Gi,0":               "is not a time",
		header + "1,,1,1Gi,0":                 "is not a time",
		header + "1,1,1,1Gi,0.5":              "give a whole number",
		header + `1,1,"1,1Gi,0`:               "line 2: extraneous or missing",
		header + "99999999,1,1,1Gi,0":         "400 days",
		clean + "2027-01-04 10:00,1,1,1Gi,0":  "mix timestamps with seconds",
		"submit,duration\n2027-01-04 10:00,1\n2072-01-04 10:00,1": "mend the stray time",
	} {
		_, err := sim.ReadTrace(strings.NewReader(text))
		require.ErrorContains(t, err, want, text)
	}
}

func FuzzReadTrace(f *testing.F) {
	f.Add(clean)
	f.Add(inUTF16(binary.LittleEndian, "submit;duration;mem\n2027-01-04 10:00;1,5;1Gi"))
	f.Fuzz(func(t *testing.T, text string) {
		jobs, err := sim.ReadTrace(strings.NewReader(text))
		require.Equal(t, err == nil, len(jobs) > 0)
		for _, job := range jobs {
			require.True(t, job.Submit >= 0 && job.Submit <= 400*day && job.Duration >= 0, "%+v", job)
		}
	})
}
