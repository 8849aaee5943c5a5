package schedule_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/schedule"
)

// A rule that is read means the same once it has been written and read again.
func FuzzRule(f *testing.F) {
	f.Add(`{"name": "office", "cron": "0 8 * * MON-FRI", "length": "1d12h", "zone": "Europe/Berlin", "min": 2, "max": 9, "lead": "10m", "skip": ["12-25", "2027-1-5"]}`)
	f.Add(`{"name": "freeze", "cron": "* 8-17 ? * 2 *", "length": "2h", "zone": "Etc/GMT+3", "headroom": 0, "paused": true, "noShrink": true}`)
	f.Add(`{"name": "first", "cron": "0 0 1-7 * MON", "length": "1h", "zone": "UTC", "max": 0}`)
	f.Fuzz(func(t *testing.T, text string) {
		var rule, again schedule.Rule
		if json.Unmarshal([]byte(text), &rule) != nil {
			return
		}
		warnings := rule.Warnings()
		before, err := schedule.New(rule)
		if err != nil {
			return
		}
		written, err := json.Marshal(rule)
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(written, &again))
		require.Equal(t, warnings, again.Warnings())
		after, err := schedule.New(again)
		require.NoError(t, err)

		now, base := time.Date(2027, time.January, 4, 0, 0, 0, 0, time.UTC), bounds{Min: 1, Max: 5}
		if next, ok := before.NextChange(now, base); ok {
			require.True(t, next.At.After(now))
			require.Equal(t, before.At(next.At, base), after.At(next.At, base))
		}
	})
}
