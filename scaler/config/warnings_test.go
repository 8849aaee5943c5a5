package config_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/scaler/config"
)

// A doubtful policy has further keys at the top, in its pool and in its first group. If second is not empty, it is another group.
type doubtful struct{ top, pool, group, second string }

func (d doubtful) parse(t *testing.T) *config.Policy {
	t.Helper()
	text := fmt.Sprintf("version: 1\nclouds: {eu: {provider: hetzner}}\n%s\npools: [{name: ci, max: 5, groups: [{name: a, %s}, %s], %s}]", d.top, d.group, d.second, d.pool)
	p, err := config.Parse("testdata/p.yaml", []byte(text))
	require.NoError(t, err, text)
	return p
}

func during(keys string) string {
	return "schedule: [{name: r, cron: 0 8 * * *, length: 1h, zone: UTC, " + keys + "}]"
}

func assertOneWarning(t *testing.T, warnings []config.Fault, want string) {
	t.Helper()
	if assert.Len(t, warnings, 1, want) {
		assert.Contains(t, warnings[0].String(), want)
		assert.Positive(t, warnings[0].Line, want)
	}
}

const (
	overHTTP = "workload: {source: http}, "
	limit    = "pacing: {api: {maxBooting: 2}}"
	taint    = "node: {taints: [{key: a, effect: NoSchedule}]}"
)

func TestWhatLooksMeantAndDoesNothingGetsAWarning(t *testing.T) {
	configMap := filepath.Join(t.TempDir(), "priorities.yaml")
	require.NoError(t, os.WriteFile(configMap, []byte(`data: {priorities: "10: [spot]"}`), 0o600))
	for want, d := range map[string]doubtful{
		`p.yaml:3: pacing["api"]: it has no effect, as no pool or group names it`: {top: limit},
		"the minimums of its pools come to 4 nodes":                               {top: "totals: {all: {nodes: 3}}", pool: "min: 4, totals: [all]"},
		"it limits nothing": {top: "pacing: {api: {}}", pool: "pacing: api"},
		"maxBooting: it has no effect, as the limit is only for removals": {top: limit, pool: "removalPacing: api"},
		"pacing: it has no effect, as every group names another":          {top: "pacing: {a: {maxBooting: 2}, b: {maxBooting: 3}}", pool: "pacing: a", group: "pacing: b"},
		"moveBack: it has no effect, as no group is preferred":            {pool: "moveBack: 1", second: "{name: b}"},
		"the filters after priority":                                      {pool: "expander: [priority, cheapest]", second: "{name: b, priority: 1}"},
		"its patterns match no group":                                     {pool: "priorityConfigMap: " + configMap},
		"overflow: it has no effect, as there is no other group":          {top: limit, pool: "overflow: true, pacing: api"},
		"overflow: it has no effect, as no group is paced":                {pool: "overflow: true", second: "{name: b}"},
		"replace.forceAfter: it has no effect, as no node is ever old":    {pool: overHTTP + "replace: {forceAfter: 1h}"},
		"replace.deleteFirst: it has no effect":                           {pool: "replace: {deleteFirst: true}"},
		"replace.budget: it has no effect":                                {pool: "replace: {budget: 2}"},
		"maxAge: it has no effect, as noShrink":                           {pool: "noShrink: true, maxAge: 1d"},
		"groups[0].max: it has no effect, as the pool's max is 5":         {group: "max: 6"},
		"min: it cannot be met, as the groups' maximums add up to 2":      {pool: "min: 3", group: "max: 2"},
		"schedule[0].min: the pool's max caps it at 5":                    {pool: during("min: 6")},
		"the groups' own minimums still keep 2":                           {pool: during("min: 0"), group: "min: 2"},
		"schedule[0].max: it has no effect, as a rule only lowers":        {pool: during("max: 6")},
		"schedule[0].max: a maximum never goes below the minimum":         {pool: "min: 2, " + during("max: 0")},
		"schedule[0].lead: it has no effect":                              {pool: "min: 2, " + during("min: 0, lead: 5m")},
		`schedule[0]: cron "* * 8-16 * * *" is read as`:                   {pool: `schedule: [{name: r, cron: "* * 8-16 * * *", length: 1m, zone: UTC, min: 1}]`},
		`replace.windows[0]: cron "0 0 2 * * *" is read as`:               {pool: "maxAge: 1d, replace: {windows: [{cron: 0 0 2 * * *, length: 1h, zone: UTC}]}"},
		"headroom.resources: no node has room for it":                     {pool: overHTTP + "headroom: {resources: {cpu: 1, memory: 1Gi}, count: 1}"},
		"taints: it has no effect, as an HTTP workload":                   {pool: overHTTP, group: taint},
		`["slots"]: it has no effect, as the workload's perNode of 4`:     {pool: "workload: {source: http, settings: {perNode: 4}}", group: "node: {resources: {slots: 1}}"},
	} {
		p := d.parse(t)
		assertOneWarning(t, p.Warnings(), want)
		assert.Subset(t, p.WarningsOnFakes(), p.Warnings(), want)
	}
	p, err := config.Parse("p.yaml", []byte(strings.Replace(small, "pools", "  us: {provider: demo}\npools", 1)+"        cloud: eu"))
	require.NoError(t, err)
	assertOneWarning(t, p.Warnings(), `p.yaml:4: clouds["us"]: it has no effect, as no group is in it`)
}

func TestSomeKeysHaveNoEffectOnlyInARun(t *testing.T) {
	for want, d := range map[string]doubtful{
		"forceAfter: it has no effect, as a pool with no workload is never busy": {pool: "forceAfter: 1h"},
		"whileBusy: no room is ever kept":                                        {pool: "headroom: {resources: {slots: 1}, count: 1, whileBusy: true}"},
		"spot: it has no effect":                                                 {group: "node: {spot: true}"},
	} {
		assertOneWarning(t, d.parse(t).Warnings(), want)
		assert.Empty(t, d.parse(t).WarningsOnFakes(), want)
	}
}

func TestTheGroupsOwnMinimumsCountAgainstATotal(t *testing.T) {
	d := doubtful{top: "totals: {all: {nodes: 3}}", pool: "min: 1, totals: [all]", group: "min: 2", second: "{name: b, min: 2}"}
	assertOneWarning(t, d.parse(t).Warnings(), "the minimums of its pools come to 4 nodes")
}

func TestACapOnSlotsThatOnlyTheWorkloadKnowsGetsAWarning(t *testing.T) {
	d := doubtful{top: "totals: {all: {resources: {slots: 8}}}", pool: "totals: [all], workload: {source: http, settings: {perNode: 4}}"}
	const want = `pools[0].totals[0]: its cap on slots leaves out the nodes of "a"`
	assertOneWarning(t, d.parse(t).Warnings(), want)
	assertOneWarning(t, d.parse(t).WarningsOnFakes(), want)

	d.group = "node: {resources: {slots: 4}}"
	assert.Empty(t, d.parse(t).Warnings())
}

func TestOutdatedGetsAWarningWhereNoProviderTellsRevisions(t *testing.T) {
	parse := func(first, second string) *config.Policy {
		p, err := config.Parse("p.yaml", fmt.Appendf(nil, `version: 1
clouds: {one: {provider: %s}, two: {provider: %s}}
pools: [{name: ci, max: 5, replace: {outdated: true}, groups: [{name: a, cloud: one}, {name: b, cloud: two}]}]`, first, second))
		require.NoError(t, err)
		return p
	}
	for _, p := range []*config.Policy{parse("gke", "gardener"), parse("clusterapi", "rancher")} {
		assertOneWarning(t, p.Warnings(), "replace.outdated: it has no effect, as no provider of this pool tells revisions")
		assert.Equal(t, p.Warnings(), p.WarningsOnFakes())
	}
	assert.Empty(t, parse("gke", "gce").Warnings())
}

func TestSomeKeysHaveNoEffectOnlyInARehearsal(t *testing.T) {
	for want, d := range map[string]doubtful{
		"billingMargin: it has no effect": {pool: "billingMargin: 1m", group: "node: {billingPeriod: 0s}"},
		"cheapest has no effect":          {pool: "expander: cheapest"},
		`groups[1].price: it is missing, so the cost leaves out the machines of "b"`: {group: "price: 1", second: "{name: b}"},
		"jobs tolerate every taint":                                      {group: taint},
		`settings.perNod: there is no such key: did you mean "perNode"?`: {pool: "workload: {source: http, settings: {perNod: 4}}"},
		"underused has no effect":                                        {pool: "workload: {source: kubernetes, settings: {underused: 0.5}}"},
		"knows only the sources http and kubernetes":                     {pool: "workload: {source: mine, settings: {perNode: 4}}"},
	} {
		assertOneWarning(t, d.parse(t).WarningsOnFakes(), want)
		assert.Empty(t, d.parse(t).Warnings(), want)
	}
}

func TestKeysThatHaveAnEffectGetNoWarning(t *testing.T) {
	for _, d := range []doubtful{
		{},
		{top: limit, pool: "overflow: true, moveBack: 1", group: "pacing: api", second: "{name: b, priority: 1}"},
		{pool: "moveBack: 1, expander: cheapest", group: "price: 1", second: "{name: b, price: 0}"},
		{pool: "priorityConfigMap: priorities.yaml", second: "{name: spot-a}"},
		{pool: "overflow: false, moveBack: 0, billingMargin: 1m, replace: {deleteFirst: false}"},
		{pool: "workload: {source: kubernetes}, replace: {budget: 1}"},
		{pool: "min: 2, " + during("min: 0, max: 0"), group: "max: 0"},
		{pool: during("min: 1, max: 5, lead: 5m")},
		{pool: "workload: {source: http, settings: {perNode: 2}}, headroom: {resources: {slots: 1}, share: 10%}", group: "node: {resources: {slots: 2}}"},
	} {
		assert.Empty(t, d.parse(t).Warnings(), "%+v", d)
		assert.Empty(t, d.parse(t).WarningsOnFakes(), "%+v", d)
	}
}

func TestTheShippedPoliciesGetNoWarning(t *testing.T) {
	paths, err := filepath.Glob("../../examples/policies/*.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range append(paths, "../../examples/autoscaler/policy.yaml", "../../examples/rehearse/policy.yaml", "../../examples/rehearse/warm.yaml") {
		p, err := config.Load(path)
		require.NoError(t, err)
		assert.Empty(t, p.Warnings())
		assert.Empty(t, p.WarningsOnFakes())
	}
}

func TestALoaderLogsTheWarningsOfEachLoad(t *testing.T) {
	var log strings.Builder
	path := filepath.Join(t.TempDir(), "p.yaml")
	loader := &config.Loader{Path: path, Logger: slog.New(slog.NewTextHandler(&log, nil)), Factories: config.Factories{Providers: map[string]config.ProviderFactory{
		"demo": func(context.Context, config.Section) (config.GroupFactory, error) {
			return func(_ context.Context, g config.Group) (provider.NodeGroup, error) {
				return fake.NewCloud().Group(g.Name), nil
			}, nil
		},
	}}}
	assert.Empty(t, loader.Warnings())
	for _, text := range []string{small + "        max: 6", small} {
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		_, err := loader.Load(t.Context())
		require.NoError(t, err)
	}
	assert.Regexp(t, `^[^\n]*level=WARN [^\n]* line=9 key=pools\[0\].groups\[0\].max problem="it has no effect[^\n]*\n$`, log.String())
	assert.Empty(t, loader.Warnings())
}
