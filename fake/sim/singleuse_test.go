package sim_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/fake/sim"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/scaler"
)

func TestWithSingleUseEachJobHasAMachineThatGoesWithIt(t *testing.T) {
	for _, length := range []time.Duration{time.Second, 5 * time.Minute} {
		s := sim.New(sim.Options{SingleUse: true})
		result, err := s.Run(t.Context(), scaler.Config{Pools: []scaler.Pool{{
			Name: "ci", Max: 10, Groups: []scaler.Group{{Nodes: s.Cloud().Group("four-cores")}},
			Workload: s.Workload(sim.Job{Count: 10, Duration: length, Resources: provider.Resources{provider.CPU: provider.Core}}),
			OnGone: func(context.Context, scaler.Node) error {
				t.Error("a rehearsal called production's hook")
				return nil
			},
		}}})
		require.NoError(t, err)
		require.NoError(t, sim.Limits{WaitWorst: new(time.Minute + join)}.Check(result), "all are ordered at once, though four would fit on one")
		assert.Equal(t, 10, result.Machines)
		assert.Less(t, result.NodeHours, 10*(length+90*time.Second+join).Hours())
	}
}

func TestWithSingleUseEachRequestOfTheHeadroomHasAMachine(t *testing.T) {
	burst := sim.Job{Submit: hour, Duration: minute, Count: 4}
	for name, workload := range map[string]func(*sim.Sim) scaler.Workload{
		"Workload": func(s *sim.Sim) scaler.Workload { return s.Workload(burst) },
		"Queue":    func(s *sim.Sim) scaler.Workload { return s.Queue(false, burst) },
	} {
		s := sim.New(sim.Options{SingleUse: true})
		g, slot := s.Cloud().Group("a"), provider.Resources{provider.Slots: 1}
		g.SetTemplate(provider.Template{Capacity: provider.Resources{provider.Slots: 4}})
		r := run(t, s, scaler.Pool{Max: 10, Workload: workload(s), Groups: only(g), Headroom: scaler.Headroom{Resources: slot, Count: 4}})
		assert.Equal(t, 4, r.Finished, name)
		assert.Zero(t, r.WaitWorst, name)
		assert.Len(t, slot, 1, "the caller's config is left as it is")
	}
}
