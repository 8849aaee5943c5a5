package config_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/scaler/config"
)

// The sample is what Edit wrote for these settings, and users keep such files.
func TestAPolicyThatWasTunedKeepsItsMeaning(t *testing.T) {
	want := warm(office(), busyHours())
	want.Headroom.Share, want.Headroom.WhileBusy = 0.25, true
	p, err := config.Load("testdata/version-1-tuned.yaml")
	require.NoError(t, err)
	c, _, err := p.OnFakes(fake.NewCloud)
	require.NoError(t, err)
	got := c.Pools[0]
	assert.Equal(t, []any{want.IdleTimeout, want.Min, want.Headroom, want.Schedule}, []any{got.IdleTimeout, got.Min, got.Headroom, got.Schedule})
}
