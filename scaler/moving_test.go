package scaler_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/scaler"
)

func TestAMoveThatOutlastsThePaidPeriodIsSeenThrough(t *testing.T) {
	for name, slow := range map[string]func(w *world){
		"slow boot": func(w *world) { w.a.SetBootTime(20 * minute) },
		"pacing":    func(w *world) { w.config.Pacing, w.pool.Pacing = pacing(1, 20*minute), "api" },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.pool.MoveBack, w.pool.ProvisionTimeout = 1, hour
			w.b.SetTemplate(provider.Template{Capacity: shape(8, 8, 0), BillingPeriod: hour})
			w.b.Add(1)
			w.runServices(0, shape(3, 1, 0), shape(3, 1, 0))
			slow(w)
			w.runUntil(50 * minute)
			w.restart()
			w.runUntil(4 * hour)
			assert.Equal(t, [3]int{2, 0, 0}, w.sizes())
			assert.Len(t, w.cloud.History(), 3)
		})
	}
}

// One node of A is booting for the minimum, and the order for another, to replace the node of B, keeps failing.
func TestAFailingOrderForAReplacementIsRepeatedAtItsPace(t *testing.T) {
	w := newWorld(t)
	w.use(w.a, w.b)
	w.a.SetBootTime(10 * minute)
	w.b.Add(1)
	w.want(2)
	w.pass()
	w.a.Inject(fake.Fault{Op: fake.OpGrow, Err: &provider.Error{Class: provider.ClassTransient, Refused: true}})
	w.pool.MoveBack = 1
	w.update()
	w.runUntil(minute)
	assert.Equal(t, []time.Duration{0, 10 * second, 15 * second, 25 * second}, w.orderTimes(w.a))
}

// The work fits the gap on A, but the workload puts it on whichever node holds the headroom.
func TestAMoveDoesNotChaseWorkAroundTheHeadroom(t *testing.T) {
	for name, tc := range map[string]struct {
		mostOfA int
		want    [3]int
	}{
		"the preferred group is full": {1, [3]int{1, 1, 1}},
		"it has room":                 {3, [3]int{2, 0, 0}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.use(w.b, w.c, w.a) // which is also the order in which the workload fills nodes
			w.pool.Groups[1].Priority, w.pool.Groups[2].Priority, w.pool.Groups[2].Max = 0, 1, &tc.mostOfA
			w.pool.MoveBack, w.pool.Headroom = 1, scaler.Headroom{Resources: shape(4, 1, 0), Count: 1}
			s := w.runServices(0, shape(3, 1, 0), shape(1, 1, 0))
			s.pods[0].node, s.pods[1].node = w.a.Add(1)[0], w.b.Add(1)[0]
			w.c.Add(1)
			w.runUntil(2 * hour)
			started := len(s.pods)
			w.runUntil(5 * hour)
			assert.Len(t, s.pods, started, "work is still being evicted")
			assert.Equal(t, tc.want, w.sizes())
		})
	}
}

func TestANodeWhoseWorkCannotMoveBackSaysSo(t *testing.T) {
	w, s := newWorld(t), &standing{}
	runs(&s.Demand, w.b, scaler.Request{Resources: shape(1, 1, 0), Count: 1, AvoidGroups: []string{"A"}})
	w.pool.Workload, w.pool.MoveBack = s, 1
	w.pass()
	assert.Contains(t, w.first(scaler.Keep, scaler.ReasonBusy).Detail, "does not fit or suit the nodes of a preferred group")
}
