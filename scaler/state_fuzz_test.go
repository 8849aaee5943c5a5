package scaler_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/internal/state"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/scaler"
)

// Whatever a state says, a scaler that loads it kills no job, and saves a state that loads.
func FuzzAStateThatLoadsCanBeCarriedOn(f *testing.F) {
	paths, err := filepath.Glob("testdata/upgrade/*/*.json")
	require.NoError(f, err)
	for _, path := range append(paths, "testdata/state-every-field.json") {
		data, err := os.ReadFile(path)
		require.NoError(f, err)
		h := handover{State: data}
		require.NoError(f, json.Unmarshal(data, &h))
		compact, err := json.Marshal(h.State)
		require.NoError(f, err)
		f.Add(compact)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := state.Decode(data); err != nil {
			return
		}
		w := newWorld(t)
		w.pool.Hedge, w.pool.Probation, w.pool.MoveBack, w.pool.MaxAge, w.pool.Replace = true, minute, 1, hour, scaler.Replace{Outdated: true}
		w.b.SetTemplate(provider.Template{Spot: true})
		w.a.Add(3)
		w.b.Add(2)
		w.ci.submit(7, hour)
		_, err := w.config.Store.Save(t.Context(), data, "")
		require.NoError(t, err)
		for range 3 {
			w.pass()
		}
		require.Zero(t, w.ci.killed)
		_, err = state.Decode([]byte(w.saved()))
		require.NoError(t, err)
	})
}
