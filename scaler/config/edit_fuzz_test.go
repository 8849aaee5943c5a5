package config_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/fake/sim/tune"
	"github.com/nodescale/nodescale/scaler/config"
)

// An edit is refused, or gives a policy that has the settings and needs no second edit.
func FuzzEdit(f *testing.F) {
	for _, pools := range []string{
		"- name: ci # builds\n  max: 9\n  idleTimeout: >-\n    1h\n  headroom:\n    resources: {slots: 1}\n    count: 2 # two\n  groups: [{name: a}]\n",
		"- &p {name: ci, max: 9, min: &m 2, headroom: &h {count: *m, resources: {slots: 1}}, groups: [{name: a}]}\n- {<<: *p, name: cd, headroom: *h, groups: [{name: b}]}",
		"- name: ci\r\n  max: 9\r\n  schedule:\r\n  - {name: a, cron: '0 8 * * *', length: 1h, zone: UTC, min: 1} # a\r\n  - name: b\r\n    cron: \"@daily\"\r\n    length: !!str 2h\r\n    zone: UTC\r\n    max: 3\r\n  groups: [{name: a}]",
	} {
		f.Add(editHead+pools, true)
		f.Add(editHead+pools, false)
	}
	f.Add(`{"version": 1, "clouds": {"lab": {"provider": "fake"}}, "pools": [{"name": "ci", "max": 9, "schedule": [], "groups": [{"name": "a"}]}]}`, true)
	f.Fuzz(func(t *testing.T, text string, adds bool) {
		if namesAFile(text) {
			return
		}
		p, err := config.Parse("p.yaml", []byte(text))
		if err != nil {
			return
		}
		want := tune.Settings{Pool: "ci"}
		if adds {
			want = warm(office(), busyHours())
		}
		file, diff, err := p.Edit(want)
		if err != nil {
			return
		}
		require.Equal(t, diff == "", string(file) == text)
		p, err = config.Parse("p.yaml", file)
		require.NoError(t, err)
		_, diff, err = p.Edit(want)
		require.NoError(t, err)
		require.Empty(t, diff)
		if c, _, err := p.OnFakes(fake.NewCloud); err == nil && c.Pools[0].Name == want.Pool {
			require.Equal(t, want.Min, c.Pools[0].Min)
			require.Equal(t, want.Headroom.Count, c.Pools[0].Headroom.Count)
			require.Len(t, c.Pools[0].Schedule, len(want.Schedule))
		}
	})
}

// namesAFile keeps a fuzzer from opening whatever it makes up.
func namesAFile(text string) bool { return strings.Contains(strings.ToLower(text), "configmap") }
