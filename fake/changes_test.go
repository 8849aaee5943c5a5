package fake_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/provider"
)

func TestChangesKeepACopyOfTheFleetRightAndListingsChangeOnlyWithTheMark(t *testing.T) {
	spared := 0
	for seed := range uint64(40) {
		random, clock := rand.New(rand.NewPCG(seed, 1)), fake.NewClock(time.Date(2027, 1, 4, 0, 0, 0, 0, time.UTC))
		cloud := fake.NewCloud(fake.WithClock(clock), fake.WithSeed(seed))
		cloud.SetDeleteTime(20 * time.Second)
		g := cloud.Group("a")
		g.SetTemplate(provider.Template{Spot: true})
		g.SetShortage(fake.Shortage(seed%4), 15*time.Second)
		g.SetPreemption(10 * time.Minute)
		g.SetNotice(time.Minute)
		g.SetFailedBoots(0.2)
		for i := range 10 {
			g.SetStockAt(clock.Now().Add(time.Duration(i)*100*time.Second), random.IntN(6))
			g.SellOut(clock.Now().Add(time.Duration(i)*130*time.Second), clock.Now().Add(time.Duration(i)*130*time.Second+30*time.Second))
		}
		cloud.SetListingLag(time.Duration(seed%3) * 7 * time.Second)
		g.SetDeleteLag(time.Duration(seed%5) * 9 * time.Second)
		cloud.Inject(fake.Fault{Op: fake.OpList, From: clock.Now().Add(5 * time.Minute), Until: clock.Now().Add(6 * time.Minute)})
		var listing []provider.Instance
		mark, copied, listed := 0, map[string]fake.Machine{}, false
		for step := range 400 {
			clock.Advance(time.Duration(random.IntN(6)) * time.Second)
			id := fmt.Sprint("a-", 1+random.IntN(step/10+1))
			switch random.IntN(40) {
			case 0, 1:
				_, _ = g.Grow(t.Context(), provider.Order{ID: fmt.Sprint(step), Count: 2}) // it may be sold out
			case 2:
				require.NoError(t, g.Remove(t.Context(), id))
			case 3:
				cloud.Stop(id)
			case 4:
				cloud.Start(id)
			case 5:
				cloud.Interrupt(30*time.Second, id)
			}
			changed, next := cloud.Changes(mark)
			for _, m := range changed {
				if copied[m.ID] = m; !m.Gone.IsZero() {
					delete(copied, m.ID)
				}
			}
			require.ElementsMatch(t, cloud.Machines(), slices.Collect(maps.Values(copied)), "seed %d, step %d", seed, step)
			now, err := g.Instances(t.Context())
			if next == mark {
				require.Equal(t, listing, now, "seed %d, step %d", seed, step)
				require.Equal(t, listed, err == nil, "seed %d, step %d", seed, step)
				spared++
			}
			mark, listing, listed = next, now, err == nil
		}
	}
	assert.Greater(t, spared, 40*400/3)
}
