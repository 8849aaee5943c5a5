package ec2_test

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/provider/ec2"
	"github.com/nodescale/nodescale/scaler"
)

// stormFleet prefers 12 spot groups, each with so much stock, to one on-demand group.
func (w *world) stormFleet(stock, want int) *fleet {
	f := &fleet{world: w, change: func(p *scaler.Pool) { p.Max = want }}
	for _, instanceType := range []string{"m5.large", "m5.xlarge", "m6i.large", "c5.xlarge"} {
		for _, zone := range []string{"a", "b", "c"} {
			w.cloud.Group(instanceType + "-us-east-1" + zone + "-spot").SetStock(stock)
			f.configs = append(f.configs, shaped(fmt.Sprint("spot-", len(f.configs)), instanceType, "subnet-0"+zone, true))
		}
	}
	f.configs = append(f.configs, workers())
	f.want.Store(int64(want))
	return f
}

// asked returns the MaxCount of each launch.
func (w *world) asked() (counts []int) {
	for _, form := range w.sent(launches) {
		count, err := strconv.Atoi(form.Get("MaxCount"))
		require.NoError(w.t, err)
		counts = append(counts, count)
	}
	return counts
}

func TestASpotStormLeavesEC2sAllowanceToTheGroupThatHasStock(t *testing.T) {
	type storm struct {
		stock, launches int
		within          time.Duration
	}
	inEachWorld(t, map[string]storm{
		"sold out": {0, 20, 9 * time.Second}, "3 left in each group": {3, 43, 21 * time.Second},
	}, func(t *testing.T, w *world, c storm) {
		w.stormFleet(c.stock, 200).run(c.within)
		assert.Equal(t, 200-12*c.stock, w.stock.Size())
		assert.Len(t, w.sent(launches), c.launches)
	})
}

func TestLaunchesStartSmallAfterALargeStockoutUntilItsWasteIsMadeUp(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		a := w.account()
		w.cloud.Group("m5.large-us-east-1a-spot").SetStock(0)
		w.refusal(w.groupIn(a, spotThenOnDemand()[0]), provider.Order{ID: "o", Count: 200})
		g := w.groupIn(a, workers())
		w.grow(g, "soon", 20)
		elapse(500 * time.Second)
		w.grow(g, "later", 101)
		assert.Equal(t, []int{100, 1, 2, 4, 8, 5, 100, 1}, w.asked())
	})
}

func TestLaunchesUseWhatEC2RefillsOnceTheBurstIsSpent(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.cloud.Group("m5.large-us-east-1a-spot").SetStock(0)
		for range 10 { // other tools in the account
			w.refusal(w.group(spotWorkers()), provider.Order{ID: fmt.Sprint("o", len(w.asked())), Count: 100})
			elapse(time.Second)
		}
		f := &fleet{world: w, configs: []ec2.GroupConfig{workers()}, change: func(p *scaler.Pool) { p.Max = 200 }}
		f.want.Store(200)
		f.run(105 * time.Second) // EC2 refills 200 in 100
		assert.Equal(t, 200, w.stock.Size())
	})
}
