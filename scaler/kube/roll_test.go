package kube_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodescale/nodescale/internal/kubetest"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/scaler"
)

func spotNotice() corev1.Taint {
	return corev1.Taint{Key: "aws-node-termination-handler/spot-itn", Effect: corev1.TaintEffectNoSchedule}
}

// cordonTaint is what Kubernetes puts on a node that is cordoned.
func cordonTaint() corev1.Taint {
	return corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}
}

// withNodesToRoll gives each of three pods a node of group a, which has the revision "old".
func (w *world) withNodesToRoll() {
	w.group("a", provider.Template{Revision: "old"})
	w.config.Pools[0].Replace.Outdated = true
	w.add("web", 3, "3", "")
	w.run(5 * time.Minute)
	require.Equal(w.t, [2]int{3, 0}, w.sizes())
}

func (w *world) assertRolled() {
	w.t.Helper()
	for _, in := range kubetest.Must(w.a.Instances(w.t.Context()))(w.t) {
		assert.Equal(w.t, "new", in.Revision, w.details(scaler.Keep, scaler.ReasonHeld))
	}
	assert.Equal(w.t, [2]int{3, 0}, w.sizes())
	assert.Zero(w.t, w.pending())
}

func TestARollThatDeletesFirstGoesOnOnceThePodsHaveANodeAgain(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.config.Pools[0].Max, w.config.Pools[0].Replace.DeleteFirst = 3, true
		w.withNodesToRoll()
		w.group("a", provider.Template{Revision: "new"})
		for range 180 {
			w.run(10 * time.Second)
			require.LessOrEqual(t, w.pending(), 1)
		}
		w.assertRolled()
		assert.Len(t, w.evicted, 3)
	})
}

func TestAPodThatWaitedAfterAnInterruptionHoldsUpNoRoll(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.withNodesToRoll()
		w.editNode("a-1", func(n *corev1.Node) { n.Spec.Taints = []corev1.Taint{spotNotice()} })
		w.run(5 * time.Minute)
		require.Len(t, w.evicted, 1)
		w.group("a", provider.Template{Revision: "new"})
		w.run(30 * time.Minute)
		w.assertRolled()
	})
}

func TestARollStopsIfItsNewNodesRefuseAnEvictedPod(t *testing.T) {
	for _, deleteFirst := range []bool{false, true} {
		inWorld(t, func(t *testing.T, w *world) {
			if deleteFirst {
				w.config.Pools[0].Max, w.config.Pools[0].Replace.DeleteFirst = 3, true
			}
			w.refuses = func(_ *corev1.Pod, n *corev1.Node) bool { return n.Name[0] == 'a' && n.Name > "a-3" }
			w.withNodesToRoll()
			w.group("a", provider.Template{Revision: "new"})
			w.run(time.Hour)
			assert.Len(t, w.evicted, 1)
			assert.Zero(t, w.pending(), "it has found a node of b")
			assert.Contains(t, w.details(scaler.Keep, scaler.ReasonHeld), "evicted lately")
		})
	}
}

func TestANewRevisionGivesAGroupThatFailedItsTrialAnotherChance(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		mended := time.Now().Add(6 * time.Hour)
		w.refuses = func(*corev1.Pod, *corev1.Node) bool { return time.Now().Before(mended) }
		w.group("a", provider.Template{Revision: "broken"})
		w.add("web", 1, "3", "")
		w.run(time.Until(mended))
		require.Empty(t, w.cloud.Machines())
		w.group("a", provider.Template{Revision: "mended"})
		w.run(5 * time.Minute)
		assert.Zero(t, w.pending())
		assert.Equal(t, [2]int{1, 0}, w.sizes())
	})
}

func TestANoticeOnAGroupsNewestNodeGetsAReplacementFromThatGroup(t *testing.T) {
	for _, taints := range [][]corev1.Taint{{spotNotice()}, {spotNotice(), cordonTaint()}} {
		inWorld(t, func(t *testing.T, w *world) {
			w.add("web", 1, "3", "metadata: {annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: 'false'}}")
			w.run(3 * time.Minute)
			w.editNode("a-1", func(n *corev1.Node) { n.Spec.Taints, n.Spec.Unschedulable = taints, len(taints) > 1 })
			w.run(10 * time.Second)
			assert.Equal(t, [2]int{2, 0}, w.sizes())
		})
	}
}

func TestACordonOnAGroupsNewestNodeKeepsNoRollOutOfThatGroup(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.withNodesToRoll()
		w.add("batch", 1, "3", "")
		w.run(5 * time.Minute)
		w.editNode("a-4", func(n *corev1.Node) { n.Spec.Taints, n.Spec.Unschedulable = []corev1.Taint{cordonTaint()}, true })
		w.remove("batch")
		w.run(15 * time.Minute)
		require.Equal(t, [2]int{3, 0}, w.sizes())
		w.config.Pools[0].Replace.CreatedBefore = time.Now()
		require.NoError(t, w.autoscaler.Update(w.config))
		w.run(30 * time.Minute)
		assert.Len(t, w.evicted, 3)
		assert.Equal(t, [2]int{3, 0}, w.sizes())
	})
}
