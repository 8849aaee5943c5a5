package scaler

import (
	"encoding/json"
	"log/slog"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/internal/plan"
	"github.com/nodescale/nodescale/internal/state"
	"github.com/nodescale/nodescale/provider"
)

// inputFor observes groups with some demand, and returns what the planner would get.
func inputFor(tb testing.TB, s *state.State, d Demand, groups ...provider.NodeGroup) plan.Input {
	tb.Helper()
	pool := Pool{Name: "ci", Max: 5000, Workload: Want(0)}
	for _, g := range groups {
		pool.Groups = append(pool.Groups, Group{Nodes: g})
	}
	scaler, err := New(Config{
		Pools:  []Pool{pool},
		Now:    func() time.Time { return time.Date(2027, 1, 4, 12, 0, 0, 0, time.UTC) },
		Logger: slog.New(slog.DiscardHandler),
	})
	require.NoError(tb, err)
	p := scaler.newPass(tb.Context())
	l := p.prepareLook(p.policy.pools[0], &track{})(tb.Context())
	l.demand = d
	l.addDemand()
	view := &l.View
	return plan.Input{Policy: &p.policy.Policy, State: s, Views: []*plan.View{view}, Now: view.At, Nonce: 1}
}

func sample(tb testing.TB) ([]byte, *state.State) {
	tb.Helper()
	data, err := os.ReadFile("testdata/state-every-field.json")
	require.NoError(tb, err)
	s, err := state.Decode(data)
	require.NoError(tb, err)
	return data, s
}

func TestThePlannerIsPure(t *testing.T) {
	data, s := sample(t)
	g := fake.NewCloud().Group("A")
	g.Add(3)
	in := inputFor(t, s, Demand{MinNodes: 9, Nodes: map[string]NodeStatus{"A-1": {Joined: true}}}, g)

	first := plan.Make(in)
	require.NotEmpty(t, first.Actions)
	assert.Equal(t, first, plan.Make(in))
	after, err := json.Marshal(s)
	require.NoError(t, err)
	assert.JSONEq(t, string(data), string(after), "the input is left as it was")
}

func FuzzStateThatLoadsCanBePlannedOn(f *testing.F) {
	data, _ := sample(f)
	f.Add(data)
	f.Add([]byte(`{"format":1,"groups":{"A":{"orders":[{"id":"x","count":2,"repeatAt":"2020-01-01T00:00:00Z"}]}}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		s, err := state.Decode(data)
		if err != nil {
			return
		}
		g := fake.NewCloud().Group("A")
		g.Add(2)
		in := inputFor(t, s, Demand{MinNodes: 5}, g)
		p := plan.Make(in)
		for _, a := range p.Actions {
			require.Positive(t, a.Count)
		}
		plan.Intend(in.Policy, p)
	})
}
