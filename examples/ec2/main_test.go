package main

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestThePoolRidesOutASpotStorm(t *testing.T) {
	var out strings.Builder
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		require.NoError(t, rehearse(t.Context(), &out))
		assert.Zero(t, time.Since(began), "nothing waits on the real clock")
	})
	assert.Equal(t, `09:00:00    grow 4 in spot-m5.large-0a (waiting_work)
09:00:00    grow 4 in spot-m5.large-0b (waiting_work)
09:01:00  8 spot and 0 on-demand instances are running
09:10:00  spot runs out in us-east-1a, and 4 instances get notice
09:10:00    grow 2 in spot-m5.large-0b (interrupted)
09:10:00    grow 2 in spot-m5.large-0b (interrupted)
09:11:00    remove 4 in spot-m5.large-0a (interrupted)
09:20:00  spot runs out in us-east-1b, and 8 instances get notice
09:20:00    grow 8 in on-demand-m5.large-0a (interrupted)
09:21:00    remove 8 in spot-m5.large-0b (interrupted)
09:21:00  0 spot and 8 on-demand instances are running
09:35:00  spot stock is back
09:48:00    grow 8 in spot-m5.large-0a (move_back)
09:49:00  8 spot and 8 on-demand instances are running
09:49:10    remove 8 in on-demand-m5.large-0a (idle)
09:49:10  8 spot and 0 on-demand instances are running
Once the first instances had booted, at least 8 were always running.
`, out.String())
}
