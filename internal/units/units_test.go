package units_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/internal/units"
)

func check[T any](t *testing.T, parse func(string) (T, error), good map[string]T, bad ...string) {
	t.Helper()
	for text, want := range good {
		got, err := parse(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
	for _, text := range append(bad, "", "NaN", "1e3", "0x10", "1/2", "99999999999999999999999") {
		_, err := parse(text)
		require.ErrorContains(t, err, "give", text)
	}
}

func TestQuantities(t *testing.T) {
	check(t, units.ParseCores, map[string]int64{"4": 4000, "010": 10000, " 0.5": 500, "3152m": 3152, "0.0001": 1, "500 m": 500}, "-1", "4Gi")
	check(t, units.ParseBytes, map[string]int64{"0": 0, "16Gi": 16 << 30, "1.5 GB": 1.5e9, "512mib": 512 << 20, "512M": 512e6, "1073741824": 1 << 30}, "512m", "16", "1Zi", "9999999Ti")
	check(t, units.ParseCount, map[string]int64{"8": 8, "2.0": 2}, "0.5", "-1")
	check(t, units.ParseDuration, map[string]time.Duration{"0": 0, "90s": 90 * time.Second, "36H": 36 * time.Hour, "1d 12h": 36 * time.Hour, "1.5d": 36 * time.Hour}, "90", "d", "1d-1h", "infd", "36500d2000000h")
}

func FuzzDurationRoundTrip(f *testing.F) {
	for _, d := range []time.Duration{0, 10 * time.Second, 10 * time.Minute, 36 * time.Hour, time.Hour + 10*time.Minute, time.Hour + 1} {
		f.Add(int64(d))
	}
	f.Fuzz(func(t *testing.T, d int64) {
		back, err := units.ParseDuration(units.FormatDuration(time.Duration(d)))
		require.NoError(t, err)
		require.Equal(t, time.Duration(d), back)
	})
}
