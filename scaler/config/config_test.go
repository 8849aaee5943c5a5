package config_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/nodescale/nodescale/expander"
	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/ratelimit"
	"github.com/nodescale/nodescale/scaler"
	"github.com/nodescale/nodescale/scaler/config"
	"github.com/nodescale/nodescale/schedule"
)

const sample = "testdata/version-1.yaml"

// small is valid, and ends inside its one group.
const small = `version: 1
clouds:
  eu: {provider: demo}
pools:
  - name: ci
    max: 5
    groups:
      - name: a
`

func read(tb testing.TB, path string) string {
	data, err := os.ReadFile(path)
	require.NoError(tb, err)
	return string(data)
}

// meaning is a policy's config and templates, with what cannot be compared taken out.
func meaning(t *testing.T, text string) (scaler.Config, map[string]provider.Template) {
	t.Helper()
	p, err := config.Parse(sample, []byte(text))
	require.NoError(t, err)
	c, _, err := p.OnFakes(fake.NewCloud)
	require.NoError(t, err)
	templates := map[string]provider.Template{}
	for i := range c.Pools {
		pool := &c.Pools[i]
		pool.Workload, pool.Expander = nil, nil
		for j, g := range pool.Groups {
			templates[g.Nodes.Name()], _ = g.Nodes.Template(t.Context())
			pool.Groups[j].Nodes = nil
		}
	}
	return c, templates
}

func TestVersion1AlwaysMeansThis(t *testing.T) {
	const minute, hour = time.Minute, time.Hour
	c, templates := meaning(t, read(t, sample))
	assert.Equal(t, scaler.Config{
		Interval: 15 * time.Second, CallTimeout: 20 * time.Second, ListingLag: 90 * time.Second,
		Backoff: expander.BackoffPolicy{Initial: minute, Max: hour, Misconfigured: 2 * hour},
		Pacing:  map[string]ratelimit.Batch{"api": {Size: 5, Delay: 30 * time.Second, MaxBooting: 10}},
		Pools: []scaler.Pool{{
			Name: "ci", Min: 1, Max: 20, Pacing: "api", RemovalPacing: "api", Overflow: true, MoveBack: 2, MaxDraining: 3,
			ProvisionTimeout: 5 * minute, JoinTimeout: 6 * minute, IdleTimeout: scaler.Immediately, BillingMargin: 7 * minute, DrainTimeout: 8 * minute, ForceAfter: 36 * hour,
			Headroom: scaler.Headroom{Resources: provider.Resources{"cpu": 500, "memory": provider.GiB}, Count: 2, WhileBusy: true},
			Schedule: []schedule.Rule{
				{Name: "weekend", Cron: "0 0 * * SAT", Length: 48 * hour, Zone: "Europe/Berlin", Min: new(0), Max: new(0)},
				{Name: "office", Cron: "0 8 * * MON-FRI", Length: 10 * hour, Zone: "UTC", Min: new(6), Lead: 5 * minute, Skip: []string{"2027-12-24", "12-25"}},
			},
			Groups: []scaler.Group{{Priority: 10, Min: 1, Max: new(5), Pacing: "api", RemovalPacing: "api"}, {Priority: 10, Max: new(0), Pacing: "api", RemovalPacing: "api"}},
		}, {Name: "brought-along", Max: 10, Groups: []scaler.Group{{Max: new(10)}, {Min: 1, Max: new(4)}}}},
	}, c)
	assert.Equal(t, provider.Template{
		Capacity: provider.Resources{"cpu": 8000, "memory": 32 * provider.GiB, "example.com/licence": 1}, Labels: map[string]string{"disk": "nvme"},
		Taints: []provider.Taint{{Key: "team", Value: "ci", Effect: "NoSchedule"}},
		Cloud:  "fake", Project: "eu", Location: "nbg1", MachineType: "ccx33", Spot: true, Price: 0.09, BillingPeriod: hour,
	}, templates["retired"])
	assert.Equal(t, "ccx23 nbg1", templates["on-demand"].MachineType+" "+templates["on-demand"].Location)
}

func TestTheLaterKeysOfVersion1AlwaysMeanThis(t *testing.T) {
	c, _ := meaning(t, read(t, "testdata/version-1-later-keys.yaml"))
	const day = 24 * time.Hour
	saturday, err := schedule.NewWindow("0 2 * * SAT", 4*time.Hour, "Europe/Berlin")
	require.NoError(t, err)
	forced := &c.Pools[1].Replace.CreatedBefore
	*forced = forced.UTC()
	assert.Equal(t, map[string]scaler.Total{"account": {Nodes: 50, Resources: provider.Resources{"cpu": 200_000}, HourlyCost: 12}}, c.Totals)
	assert.Equal(t, []scaler.Pool{{
		Name: "scarce", Max: 10, Hedge: true, Probation: 15 * time.Minute, Groups: []scaler.Group{{UseAfter: 10 * time.Minute}},
	}, {
		Name: "lasting", Max: 10, Totals: []string{"account"}, Paused: true, NoShrink: true, MaxAge: 7 * day, Groups: []scaler.Group{{}},
		Replace: scaler.Replace{
			Outdated: true, CreatedBefore: time.Date(2027, 1, 4, 11, 0, 0, 0, time.UTC), Budget: scaler.Budget{Share: 0.2},
			Windows: []*schedule.Window{saturday}, DeleteFirst: true, ForceAfter: 2 * time.Hour,
		},
		Headroom: scaler.Headroom{Resources: provider.Resources{"slots": 1}, Share: 0.25},
		Schedule: []schedule.Rule{
			{Name: "day", Cron: "0 8 * * *", Length: 10 * time.Hour, Zone: "UTC", Headroom: new(4)},
			{Name: "release", Cron: "0 0 20 12 *", Length: 14 * day, Zone: "UTC", NoShrink: true},
			{Name: "move", Cron: "0 0 1 1 *", Length: time.Hour, Zone: "UTC", Paused: true},
		},
	}, {
		Name: "many", Max: 10, Groups: slices.Repeat([]scaler.Group{{Max: new(3)}}, 4),
	}}, c.Pools)
}

func TestAPolicyAsPeopleSaveItReadsTheSame(t *testing.T) {
	clean := read(t, sample)
	var tree map[string]any
	require.NoError(t, yaml.Unmarshal([]byte(strings.Replace(clean, "2027-12-24", `"2027-12-24"`, 1)), &tree))
	asJSON, err := json.MarshalIndent(tree, "", "\t")
	require.NoError(t, err)
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(clean)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	want, wantTemplates := meaning(t, clean)
	for name, text := range map[string]string{
		"a byte order mark": "\ufeff" + clean, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "UTF-16": string(wide), "JSON with tabs": string(asJSON),
		"spaces and blank lines": strings.ReplaceAll(clean, "\n", "  \n\n"), "document marks": "---\n" + clean + "---\n",
		"other spellings": strings.NewReplacer("maxBooting", "max_booting", "pools:", "Pools:", "cpu: 8", "CPU: 8", "32Gi", "32 GiB", "36h", "1d 12H", "0.09", "0,09",
			"max: 20", "max: '020'", "overflow: true", "overflow: Yes", "[priority, cheapest]", "Priority,cheapest").Replace(clean),
	} {
		got, templates := meaning(t, text)
		assert.Equal(t, want, got, name)
		assert.Equal(t, wantTemplates, templates, name)
	}
}

func TestEveryFaultIsReportedOnceWithItsLine(t *testing.T) {
	_, err := config.Parse("p.yaml", []byte(`version: 1
interval: 30
clouds:
  eu: {provider: demo}
pools:
  - name: ci
    max: lots
    idelTimeout: 5m
    pacing: api
    schedule:
      - {name: night, cron: 0 25 * * *, length: 8h, min: 0}
    groups:
      - {name: a, cloud: ue}
      - {name: a, min: 3, max: 2}
`))
	var faults *config.Error
	require.ErrorAs(t, err, &faults)
	assert.Equal(t, `p.yaml:2: interval: 30 has no unit: write 30s for seconds, or 30m for minutes
p.yaml:7: pools[0].max: "lots" is not a whole number of at most nine digits: give one, with no unit or separator
p.yaml:8: pools[0].idelTimeout: there is no such key: did you mean "idleTimeout"?
p.yaml:9: pools[0].pacing: there is no limit called "api": add it to Pacing, which has []
p.yaml:11: pools[0].schedule[0].zone: it is missing: add it. An IANA zone, such as Europe/Berlin.
p.yaml:11: pools[0].schedule[0].cron: cron "0 25 * * *": hour field: "25" is not valid: use 0 to 23
p.yaml:13: pools[0].groups[0].cloud: there is no cloud "ue": did you mean "eu"?
p.yaml:14: pools[0].groups[1].name: the name "a" is already used at pools[0].groups[0].name: each must be unique in the whole config
p.yaml:14: pools[0].groups[1].min: 3 is above the group's Max of 2: lower the one or raise the other`, err.Error())
}

func TestNothingIsMisreadSilently(t *testing.T) {
	laughs := "a: &a [x, x, x, x, x, x, x, x, x]\n"
	for c := 'b'; c <= 'p'; c++ {
		laughs += fmt.Sprintf("%c: &%[1]c [%s]\n", c, strings.Repeat("*"+string(c-1)+", ", 9))
	}
	for text, want := range map[string]string{
		"":                             "it is empty",
		"hello":                        "not a policy",
		"My policy\n" + small:          `start titles with "#"`,
		small + "\tmin: 1":             ":8: this is not valid YAML, here or near here",
		small + "---\n" + small:        "a second document",
		"version: 2\nfuture: {}":       "upgrade nodescale",
		small[len("version: 1\n"):]:    "version: it is missing",
		small + "    MAX: 6":           "already given on line 6",
		small + "    min:":             "it has no value",
		small + "    min: 1.5":         "not a whole number",
		small + "    min: {{ .Min }}":  "a list or a map",
		small + "    overflow: maybe":  "neither true nor false",
		small + "    idleTimeout: 0":   "has no unit",
		small + "    forceAfter: 0s":   "must be above 0",
		small + "    maxDraining: 0":   "must be above 0",
		small + "    joinTimeout: -5m": "is negative",
		small + "    expander: cheap":  "choose from balance, cheapest",
		small + "        priority: 1\n    expander: cheapest":                                    "priorities would be ignored",
		small + "        priority: 1\n    expander: cheapest,balance":                            "priorities would be ignored",
		small + "        price: 1,234":                                                           "ambiguous",
		small + "        price: $5":                                                              "no currency",
		small + "        node: {resources: {memory: 512m}}":                                      "not a clear amount of memory",
		small + "        node: {resources: {cpus: 4}}":                                           `did you mean "cpu"`,
		small + "        node: {taints: [{key: a, effect: no}]}":                                 "choose from NoExecute",
		small + "        spec: 0:10:ccx23:nbg1:a":                                                "spec already gives it",
		small + "      - spec: 0:10:ccx23":                                                       "write all five",
		small + "    priorityConfigMap: absent.yaml":                                             "from the policy's directory",
		small + "pacing: {api: {size: 0}}":                                                       "must be above 0",
		small + "pacing: {api: {size: 5}}":                                                       `:9: pacing["api"]: batch delay`,
		small + "    maxAge: 7":                                                                  "has no unit",
		small + "    replace: {budget: 0}":                                                       "set noShrink",
		small + "    replace: {budget: 0.1}":                                                     "not a budget",
		small + "    replace: {budget: 120%}":                                                    "not a budget",
		small + "    replace: {createdBefore: 2027-01-04}":                                       "not a time with an offset",
		small + "    replace: {windows: []}":                                                     "never or always",
		small + "    replace: {windows: [{cron: 0 2 * * *, length: 1h}]}":                        "windows[0].zone: it is missing",
		small + "    replace: {windows: [{cron: nightly, length: 1h, zone: UTC}]}":               ":9: pools[0].replace.windows[0]: ",
		small + "    headroom: {resources: {slots: 1}, count: 1, share: 20}":                     "write 20%",
		small + "    headroom: {resources: {slots: 1}}":                                          "headroom.count: it is 0",
		small + "    schedule: [{name: a, cron: 0 2 * * *, length: 1h, zone: UTC, headroom: 2}]": "asks for no resources",
		small + "    totals: acount":                                                             `:9: pools[0].totals[0]: there is no total called "acount"`,
		small + "totals: {Big.One: {nodes: 5}}":                                                  `:9: totals["Big.One"]: no pool names it`,
		small + "    totals: all\ntotals: {all: {nodes: 0, hourlyCost: 1}}":                      "must be above 0",
		small + "    totals: all\ntotals: {all: {nodes: 1, hourlyCost: 0}}":                      "must be above 0",
		laughs:       "once aliases are expanded",
		"a: &a [*a]": "inside its own anchor",
		"a: " + strings.Repeat("[", 40) + strings.Repeat("]", 40): "nested more than 32",
		strings.Repeat(" ", 1<<20+1):                              "larger than 1 MiB",
	} {
		_, err := config.Parse("p.yaml", []byte(text))
		var faults *config.Error
		require.ErrorAs(t, err, &faults, want)
		require.ErrorContains(t, err, want)
		assert.Len(t, faults.Faults, 1, "%v", err)
	}
}

func TestASecretInThePolicyIsRefusedAndNotRepeated(t *testing.T) {
	for _, cloud := range []string{
		"secrets: {token: s3cr3t}", "secrets: {token: {env: s3cr3t-s3cr3t}}", "secrets: {token: {value: s3cr3t}}", "secrets: s3cr3t", "secrets: {token: {s3cr3t}}",
		"settings: {apiToken: s3cr3t}", "settings: {auth: [{Password: s3cr3t}]}", "token: s3cr3t",
	} {
		_, err := config.Parse("p.yaml", []byte(strings.Replace(small, "demo", "demo, "+cloud, 1)))
		require.Error(t, err, cloud)
		assert.NotContains(t, err.Error(), "s3cr3t")
	}
}

func TestThePriorityConfigMapAsItIsSaved(t *testing.T) {
	saved, dir := read(t, "testdata/priorities.yaml"), t.TempDir()
	load := func(configMap string) (*config.Policy, error) {
		require.NoError(t, os.WriteFile(filepath.Join(dir, "priorities.yaml"), []byte(configMap), 0o600))
		return config.Parse(filepath.Join(dir, "policy.yaml"), []byte(read(t, sample)))
	}
	for _, configMap := range []string{
		saved, strings.ReplaceAll(saved, "\n", "\r\n"), "kind: Secret\n---\n" + saved,
		`{"kind": "List", "items": [{"data": {"priorities": "10:\n  - .*\n50:\n  - ^spot-"}}]}`,
	} {
		p, err := load(configMap)
		require.NoError(t, err)
		c, _, err := p.OnFakes(fake.NewCloud)
		require.NoError(t, err)
		best, _ := expander.Pick(c.Pools[1].Expander, []expander.Option{{Group: "on-demand"}, {Group: "spot-a"}})
		assert.Equal(t, "spot-a", best.Group)
	}
	for configMap, want := range map[string]string{
		strings.Replace(saved, "^spot-", "spot-(", 1): "priorities.yaml:3: data.priorities: priority 50",
		strings.Replace(saved, "50:", "10:", 1):       "priorities.yaml:6: data.priorities.10: it is already given",
		strings.Replace(saved, "50:", "high:", 1):     `"high" is no priority`,
		"10: [.*]": "kubectl", "data: {priorities: ''}": "it is empty",
	} {
		_, err := load(configMap)
		require.ErrorContains(t, err, want)
	}
}

func TestBuildGivesFactoriesTheirSettingsAndSecrets(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{"join-token": "\ufeffjoin-s3cr3t\r\n", "priorities.yaml": read(t, "testdata/priorities.yaml")} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	var got []string
	note := func(value any, err error) error { got = append(got, fmt.Sprint(value)); return err }
	factories := config.Factories{
		Providers: map[string]config.ProviderFactory{"demo": func(_ context.Context, s config.Section) (config.GroupFactory, error) {
			return func(_ context.Context, g config.Group) (provider.NodeGroup, error) {
				return fake.NewCloud().Group(g.Name), note(config.Settings[struct{ Image string }](g.Section))
			}, errors.Join(note(config.Settings[struct{ Owner string }](s, "token", "join")), note(s.Secret("token")), note(s.Secret("join")))
		}},
		Workloads: map[string]config.WorkloadFactory{"queue": func(_ context.Context, s config.Section) (scaler.Workload, error) {
			return scaler.Want(1), note(config.Settings[struct{ PerNode int }](s, "token"))
		}},
	}
	build := func(changes ...string) error {
		got = nil
		p, err := config.Parse(filepath.Join(dir, "p.yaml"), []byte(strings.NewReplacer(changes...).Replace(read(t, sample))))
		require.NoError(t, err)
		_, err = p.Build(t.Context(), factories)
		return err
	}
	t.Setenv("DEMO_TOKEN", "env-s3cr3t")
	require.NoError(t, build("provider: demo", "provider: Demo"))
	assert.Equal(t, []string{"{prod}", "env-s3cr3t", "join-s3cr3t", "{ubuntu}", "{ubuntu}", "{}", "{}", "{4}"}, got)

	err := build("owner:", "onwer:", "DEMO_TOKEN", "UNSET_TOKEN", "source: queue", "source: qeuue")
	for _, want := range []string{`:13: clouds["eu"].settings.onwer: there is no such key: did you mean "owner"?`, "put it in the variable UNSET_TOKEN", `:19: pools[0].workload.source: this program has no source "qeuue": did you mean "queue"?`} {
		require.ErrorContains(t, err, want)
	}
	require.ErrorContains(t, build("token: {env: QUEUE", "tokn: {env: QUEUE"), `:19: pools[0].workload.secrets["tokn"]: no such secret is read here: did you mean "token"?`)
	assert.NotContains(t, build("DEMO_TOKEN", "pasted_s3cr3t").Error(), "s3cr3t")
}

func TestARehearsalNeedsToKnowTheNodes(t *testing.T) {
	p, err := config.Parse("p.yaml", []byte(small))
	require.NoError(t, err)
	_, _, err = p.OnFakes(fake.NewCloud)
	require.ErrorContains(t, err, "p.yaml:8: pools[0].groups[0].node.resources: a rehearsal asks no cloud")
}

func TestATimeReadsTheSameInEachUsualForm(t *testing.T) {
	for _, text := range []string{"2027-01-04T11:00:00Z", "2027-01-04 12:00:00+01:00", "2027-01-04T12:00:00+0100", "2027-01-04t11:00z"} {
		c, _ := meaning(t, small+"        node: {resources: {slots: 1}}\n    replace:\n      createdBefore: "+text)
		assert.Equal(t, time.Date(2027, 1, 4, 11, 0, 0, 0, time.UTC), c.Pools[0].Replace.CreatedBefore.UTC(), text)
	}
}

func TestARehearsalRefusesACapOnCostWithoutPrices(t *testing.T) {
	p, err := config.Parse("p.yaml", []byte(small+"        node: {resources: {slots: 1}}\n    totals: all\ntotals: {all: {hourlyCost: 12}}"))
	require.NoError(t, err)
	_, _, err = p.OnFakes(fake.NewCloud)
	require.ErrorContains(t, err, `p.yaml:8: pools[0].groups[0].price: the total "all" caps the cost`)
}

func FuzzParse(f *testing.F) {
	f.Add(strings.Replace(read(f, sample), "priorityConfigMap: priorities.yaml", "min: 1", 1))
	f.Add(read(f, "testdata/version-1-later-keys.yaml"))
	f.Add(small)
	f.Fuzz(func(t *testing.T, text string) {
		if namesAFile(text) {
			return
		}
		p, err := config.Parse("p.yaml", []byte(text))
		if err != nil {
			require.ErrorAs(t, err, new(*config.Error))
			return
		}
		for _, warning := range append(p.Warnings(), p.WarningsOnFakes()...) {
			require.Positive(t, warning.Line, warning)
		}
		if c, _, err := p.OnFakes(fake.NewCloud); err == nil {
			_, err = scaler.New(c)
			require.NoError(t, err)
		}
	})
}

func TestSettingsWithAKeyGivenTwiceAreRefusedThoughNoFactoryReadsThem(t *testing.T) {
	for settings, want := range map[string]string{
		"{image: a, image: b}":                 "settings.image",
		"{userDataFile: a, user_data_file: b}": "settings.user_data_file",
		"{labels: {team: a, team: b}}":         "settings.labels.team",
		"{disks: [{size: 1, size: 2}]}":        "settings.disks[0].size",
	} {
		_, err := config.Parse("p.yaml", []byte(small+"        settings: "+settings))
		require.EqualError(t, err, "p.yaml:9: pools[0].groups[0]."+want+": it is already given on line 9: keep one")
	}
	_, err := config.Parse("p.yaml", []byte(small+"        settings: {<<: {image: a}, image: b, labels: {a-b: 1, a_b: 2}}"))
	require.NoError(t, err)
}
