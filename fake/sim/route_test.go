package sim_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/fake/sim"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/scaler"
)

func TestAJobGoesToTheFirstPoolThatCanRunIt(t *testing.T) {
	cloud, arm := fake.NewCloud(), map[string]string{"arch": "arm64"}
	big := provider.Resources{provider.CPU: 64 * provider.Core}
	cloud.Group("retired").SetTemplate(provider.Template{Capacity: big})
	cloud.Group("big").SetTemplate(provider.Template{Capacity: big})
	cloud.Group("arm").SetTemplate(provider.Template{Labels: arm})
	pools := []scaler.Pool{
		{Name: "first", Groups: []scaler.Group{{Nodes: cloud.Group("retired"), Max: new(0)}, {Nodes: cloud.Group("small")}}},
		{Name: "second", Groups: []scaler.Group{{Nodes: cloud.Group("big")}, {Nodes: cloud.Group("arm")}}},
	}
	for want, job := range map[[2]string]sim.Job{
		{"first", "it takes a slot"}:          {},
		{"first", "both pools can run it"}:    {Resources: provider.Resources{provider.CPU: provider.Core}},
		{"second", "a retired group is none"}: {Resources: big},
		{"second", "it needs a label"}:        {Labels: arm},
	} {
		routed, err := sim.Route(t.Context(), pools, job, job)
		require.NoError(t, err, want[1])
		assert.Len(t, routed, 1, want[1])
		assert.Len(t, routed[want[0]], 2, want[1])
	}

	misfit := sim.Job{Submit: time.Hour, Resources: big, Labels: arm}
	routed, err := sim.Route(t.Context(), pools, sim.Job{}, misfit)
	var refused *sim.MisfitError
	require.ErrorAs(t, err, &refused)
	assert.Equal(t, []sim.Job{misfit}, refused.Jobs)
	require.ErrorContains(t, err, "the job at 1h0m0s asks for cpu=64 and the labels map[arch:arm64]")
	assert.Nil(t, routed)
}

func TestAPausedPoolGetsOnlyTheJobsThatNoOtherCanRun(t *testing.T) {
	cloud, arm := fake.NewCloud(), map[string]string{"arch": "arm64"}
	cloud.Group("arm").SetTemplate(provider.Template{Labels: arm})
	routed, err := sim.Route(t.Context(), []scaler.Pool{
		{Name: "paused", Paused: true, Groups: only(cloud.Group("arm"))},
		{Name: "running", Groups: only(cloud.Group("plain"))},
	}, sim.Job{}, sim.Job{}, sim.Job{Labels: arm})
	require.NoError(t, err)
	assert.Len(t, routed["running"], 2)
	assert.Len(t, routed["paused"], 1)
}

func TestRoutingFailsOnAGroupThatCannotBeRead(t *testing.T) {
	cloud := fake.NewCloud()
	cloud.Inject(fake.Outage(time.Time{}, time.Time{}))
	_, err := sim.Route(t.Context(), []scaler.Pool{{Name: "ci", Groups: only(cloud.Group("a"))}})
	require.ErrorIs(t, err, provider.ClassTransient)
	_, err = sim.Route(t.Context(), []scaler.Pool{{Name: "ci", Groups: only(nil)}})
	require.ErrorContains(t, err, "has no Nodes")
}
