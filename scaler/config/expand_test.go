package config_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/scaler/config"
)

func withGroups(groups ...string) []byte {
	return []byte(strings.TrimSuffix(small, "      - name: a\n") + "      - " + strings.Join(groups, "\n      - ") + "\n")
}

func TestListsOfTypesAndLocationsMakeAGroupForEachPair(t *testing.T) {
	p, err := config.Parse("p.yaml", withGroups(
		"{name: spot, machineTypes: [m5.large, c5.large], locations: [b, a], node: &node {resources: {slots: 1}}}",
		"{name: one, machineType: m5.large, locations: a, node: *node}",
	))
	require.NoError(t, err)
	c, _, err := p.OnFakes(fake.NewCloud)
	require.NoError(t, err)
	var groups []string
	for _, g := range c.Pools[0].Groups {
		template, err := g.Nodes.Template(t.Context())
		require.NoError(t, err)
		groups = append(groups, g.Nodes.Name()+" "+template.MachineType+" "+template.Location)
	}
	assert.Equal(t, []string{
		"spot-m5.large-b m5.large b", "spot-m5.large-a m5.large a", "spot-c5.large-b c5.large b", "spot-c5.large-a c5.large a", "one-a m5.large a",
	}, groups)
}

func TestABadListIsOneFaultAtItsLine(t *testing.T) {
	var many []string
	for i := range 101 {
		many = append(many, fmt.Sprint("x", i))
	}
	long := "[" + strings.Join(many, ", ") + "]"
	for group, want := range map[string]string{
		"{name: b, location: a, locations: [b]}":                         ".locations: location is given too",
		"{name: b, machineTypes: []}":                                    ".machineTypes: it is empty",
		"{name: b, locations: [a, a]}":                                   `.locations[1]: "a" is listed twice`,
		`{name: b, locations: "a, b"}`:                                   `.locations[0]: "a, b" is not one name`,
		`{spec: "0:1:t:l:b", locations: [a]}`:                            ".locations: spec already gives it",
		"{name: b, locations: [a, b], min: -1}":                          ".min: ",
		"{name: a-y}":                                                    ".name: ",
		"{locations: [a, b]}":                                            ".name: ",
		"{name: b, machineTypes: " + long + ", locations: " + long + "}": ": with it the lists stand for more than 10000 groups",
	} {
		_, err := config.Parse("p.yaml", withGroups("{name: a, locations: [x, y, z]}", group))
		require.ErrorContains(t, err, "p.yaml:9: pools[0].groups[1]"+want)
		assert.NotContains(t, err.Error(), "\n")
	}
}

func TestAListMayNotMakeSeveralGroupsOfOneOfTheCloudsOwn(t *testing.T) {
	const types, locations = "machineTypes: [a, b], location: x", "locations: [x, y]"
	for _, c := range []struct{ provider, keys, settings, want string }{
		{"gke", types, "pool: p", "machineTypes"},
		{"gce", types, "instanceGroup: p", "machineTypes"},
		{"gardener", types, "machineDeployment: p", "machineTypes"},
		{"clusterapi", locations, "machineDeployment: p", "locations"},
		{"rancher", locations, "cluster: c, pool: p", "locations"},

		{"gke", locations, "pool: p", ""},
		{"gce", locations, "instanceGroup: p", ""},
		{"gce", types, "", ""},
		{"rancher", locations, "cluster: c", ""},
		{"gardener", "locations: [x]", "machineDeployment: p", ""},
		{"demo", types, "pool: p", ""},
	} {
		text := withGroups(fmt.Sprintf("{name: g, %s, settings: {%s}}", c.keys, c.settings))
		_, err := config.Parse("p.yaml", []byte(strings.Replace(string(text), "demo", c.provider, 1)))
		if c.want == "" {
			assert.NoError(t, err, "%+v", c)
		} else {
			assert.ErrorContains(t, err, "pools[0].groups[0]."+c.want+": its groups would all have the same machines", "%+v", c)
		}
	}
}

func TestWarningsAndAFactorysFaultsNameTheEntryOfAList(t *testing.T) {
	p, err := config.Parse("p.yaml", withGroups("{name: a, locations: [x, y, z], node: {resources: {slots: 1}}}", "{name: b, locations: [x, y], max: 6}"))
	require.NoError(t, err)
	warnings := p.Warnings()
	require.Len(t, warnings, 1)
	assert.Contains(t, warnings[0].String(), "p.yaml:9: pools[0].groups[1].max: it has no effect")
	_, _, err = p.OnFakes(fake.NewCloud)
	assert.EqualError(t, err, "p.yaml:9: pools[0].groups[1].node.resources: a rehearsal asks no cloud what a node offers: say so here, as in {cpu: 4, memory: 16Gi, slots: 2}")
}
