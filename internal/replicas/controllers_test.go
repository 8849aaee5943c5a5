package replicas_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	k8stesting "k8s.io/client-go/testing"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/internal/kubetest"
	"github.com/nodescale/nodescale/internal/replicas"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/ratelimit"
	"github.com/nodescale/nodescale/scaler"
)

// These tests are of what the controllers, and others who write to the same objects, really do.

// setStatus makes the stand-in report this of a Machine from now on.
func (w *world) setStatus(machine, status string) {
	w.Edit("machines", machine, func(o *replicas.Object) { replicas.Annotate(o, kubetest.StatusKey, status) })
	w.elapse(0)
}

// startDeleting deletes a Machine whose finalizer keeps it.
func (w *world) startDeleting(machine, status string) {
	w.Edit("machines", machine, func(o *replicas.Object) { o.SetDeletionTimestamp(new(metav1.NewTime(w.clock.Now()))) })
	w.setStatus(machine, status)
}

// addCluster makes Cluster API's own Cluster.
func (w *world) addCluster(spec string) {
	cluster := &replicas.Object{Object: kubetest.Parse(w.t, "{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: prod}, spec: "+spec+"}")}
	clusters := w.client.Resource(cluster.GroupVersionKind().GroupVersion().WithResource("clusters")).Namespace(w.Namespace)
	kubetest.Must(clusters.Create(w.t.Context(), cluster, metav1.CreateOptions{}))(w.t)
}

// merge sets the fields of an object that the YAML has.
func (w *world) merge(resource, name, text string) {
	w.Edit(resource, name, func(o *replicas.Object) { mergeFields(o.Object, kubetest.Parse(w.t, text)) })
}

func mergeFields(into, from replicas.Fields) {
	for key, value := range from {
		old, _ := into[key].(replicas.Fields)
		if fields, nested := value.(replicas.Fields); nested && old != nil {
			mergeFields(old, fields)
		} else {
			into[key] = value
		}
	}
}

// failures runs the scaler, and returns each failure that it reports, once.
func (w *world) failures(s *scaler.Scaler, d time.Duration) (lines []string) {
	w.run(s, d, func(r scaler.Report) {
		for _, d := range r.Of(scaler.Fail) {
			if line := fmt.Sprintf("%s %s: %s", d.Group, d.Reason, d.Detail); !slices.Contains(lines, line) {
				lines = append(lines, line)
			}
		}
	})
	return lines
}

const unhealthy = "{phase: Running, nodeRef: {name: n1}, conditions: [{type: NodeHealthy, status: 'False'}], currentStatus: {phase: Unknown}}"

func TestAnIdleMachineGoesBesideOneThatIsStuckDeleting(t *testing.T) {
	inEachSystem(t, func(t *testing.T, w *world) {
		g, all := w.running(3)
		w.setStatus(all[1].Name, unhealthy)
		w.startDeleting(all[0].Name, "{phase: Deleting, currentStatus: {phase: Terminating}}")
		if w.System != kubetest.Gardener {
			require.ErrorIs(t, g.Remove(t.Context(), all[2].ID), provider.ClassConflict, "the deletion may end at any moment")
		}
		w.elapse(time.Minute)
		require.NoError(t, g.Remove(t.Context(), all[2].ID))
		w.elapse(time.Second)
		assert.Equal(t, []string{all[0].Name, all[1].Name}, w.names()[:2])
		assert.NotContains(t, w.names(), all[2].Name)

		w.DeleteMachine(all[0].Name)
		w.elapse(time.Minute)
		assert.Len(t, w.list(g), w.Replicas("a"))
		assert.Equal(t, all[1].Name, w.names()[0])
	})
}

func TestAReplicaThatWaitsBehindAStuckMachineSaysSoAndCanBeWithdrawn(t *testing.T) {
	w := newWorld(t, kubetest.ClusterAPI)
	g, all := w.running(2)
	w.setStatus(all[1].Name, unhealthy)
	w.startDeleting(all[0].Name, "{phase: Deleting}")
	w.elapse(time.Minute)
	owed := w.list(g)[2]
	assert.Equal(t, "its controller makes no Machine until one that is being deleted has gone", owed.Note)
	assert.Equal(t, []string{owed.ID}, kubetest.Must(g.Withdraw(t.Context(), owed.ID))(t))
	w.DeleteMachine(all[0].Name)
	w.elapse(time.Minute)
	assert.Equal(t, []string{all[1].Name}, w.names())
}

func TestAStuckMachineOfAnOldSetCostsNoOrderedReplica(t *testing.T) {
	w := newWorld(t, kubetest.ClusterAPI)
	g, all := w.running(2)
	w.AddSet("a", "old")
	w.Create("machines", "stuck", w.Get("machinesets", "old"), "{metadata: {labels: {name: a}}}")
	w.Edit("machines", "stuck", func(o *replicas.Object) { o.SetDeletionTimestamp(new(metav1.NewTime(w.clock.Now().Add(-time.Hour)))) })
	w.grow(g, "abc", 1)

	err := g.Remove(t.Context(), all[0].ID)
	require.ErrorContains(t, err, "a replica still lacks its Machine", "the present set may make it at any moment, and would then choose a second victim")
	assert.Equal(t, 3, w.Replicas("a"))
}

func TestNothingIsChangedDuringAPause(t *testing.T) {
	const annotated, condition = "{metadata: {annotations: {cluster.x-k8s.io/paused: ''}}}", "[{type: Paused, status: 'True', message: for a move}]"
	pauses := map[string]func(w *world){
		"Cluster prod is paused (spec.paused is true)": func(w *world) { w.addCluster("{paused: true}") },
		"MachineDeployment a is paused (it has the":    func(w *world) { w.merge("machinedeployments", "a", annotated) },
		"MachineDeployment a is paused (for a move)":   func(w *world) { w.merge("machinedeployments", "a", "{status: {conditions: "+condition+"}}") },
		"MachineSet a-set is paused (for a move)":      func(w *world) { w.merge("machinesets", "a-set", "{status: {v1beta2: {conditions: "+condition+"}}}") },
	}
	inRancher := map[string]func(w *world){
		"Cluster prod is paused (it has the": func(w *world) { w.merge("clusters", "prod", annotated) },
		"autoscaling of cluster prod is paused": func(w *world) {
			w.merge("clusters", "prod", "{metadata: {annotations: {provisioning.cattle.io/cluster-autoscaler-paused: 'true'}}}")
		},
		"pool a is paused": func(w *world) {
			w.editOwner(func(_ *replicas.Object, pool replicas.Fields, _ string) {
				replicas.At[replicas.Fields](pool, "machineDeploymentAnnotations")["cluster.x-k8s.io/paused"] = ""
			})
		},
	}
	maps.Copy(inRancher, pauses)
	for system, cases := range map[kubetest.System]map[string]func(*world){kubetest.ClusterAPI: pauses, kubetest.Rancher: inRancher} {
		for want, pause := range cases {
			t.Run(system.String()+" "+want, func(t *testing.T) {
				w := newWorld(t, system)
				g, all := w.running(1)
				w.grow(g, "owed", 1)
				pause(w)
				w.client.ClearActions()

				owed := w.list(g)[1]
				assert.Contains(t, owed.Note, want)
				_, growErr := g.Grow(t.Context(), provider.Order{ID: "next", Count: 1})
				_, withdrawErr := g.Withdraw(t.Context(), owed.ID)
				for _, err := range []error{growErr, withdrawErr, g.Remove(t.Context(), all[0].ID)} {
					require.ErrorIs(t, err, provider.ClassConflict)
					require.ErrorContains(t, err, want)
					assert.True(t, provider.Describe(err).Refused)
				}
				assert.False(t, slices.ContainsFunc(w.client.Actions(), func(a k8stesting.Action) bool { return a.GetVerb() == "update" }))
			})
		}
	}
}

func TestADeploymentWhoseRolloutsArePausedStillScales(t *testing.T) {
	w := newWorld(t, kubetest.ClusterAPI)
	g := w.open()
	w.merge("machinedeployments", "a", "{spec: {paused: true}, status: {conditions: [{type: Paused, status: 'False'}]}}")
	w.grow(g, "abc", 2)
	assert.Equal(t, 2, w.Replicas("a"))
}

func TestTheScalerReportsAPauseAtOnce(t *testing.T) {
	w := newWorld(t, kubetest.ClusterAPI)
	s := w.scaler(3, ratelimit.Batch{MaxBooting: 50}, "a")
	w.addCluster("{paused: true}")
	assert.Equal(t, []string{"a call_failed: conflict: Cluster prod is paused (spec.paused is true), so nothing is changed until that ends"}, w.failures(s, time.Minute))
	for _, line := range w.failures(s, time.Hour) {
		assert.Contains(t, line, "Cluster prod is paused")
	}
	assert.Zero(t, w.Replicas("a"))
}

func TestACountThatAClusterClassOwnsIsLeftAlone(t *testing.T) {
	const managed = "{metadata: {labels: {topology.cluster.x-k8s.io/deployment-name: md-0}, managedFields: [{manager: capi-topology, fieldsV1: {'f:spec': {'f:replicas': {}}}}]}}"
	for name, c := range map[string]struct {
		entries   string
		forbidden bool
		refused   bool
	}{
		"its entry has a count":         {entries: "{name: md-0, replicas: 0}", refused: true},
		"only another entry has one":    {entries: "{name: md-0}, {name: md-1, replicas: 3}"},
		"the role cannot read Clusters": {forbidden: true, refused: true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, kubetest.ClusterAPI)
			g := w.open()
			w.merge("machinedeployments", "a", managed)
			w.addCluster("{topology: {workers: {machineDeployments: [" + c.entries + "]}}}")
			w.client.PrependReactor("get", "clusters", func(a k8stesting.Action) (bool, runtime.Object, error) {
				return c.forbidden, nil, apierrors.NewForbidden(a.GetResource().GroupResource(), "prod", nil)
			})
			if !c.refused {
				w.grow(g, "abc", 3)
				return
			}
			_, err := g.Grow(t.Context(), provider.Order{ID: "abc", Count: 3})
			require.ErrorIs(t, err, provider.ClassInvalidConfig)
			require.ErrorContains(t, err, "remove replicas from its entry under spec.topology")
			assert.Zero(t, w.Replicas("a"))
		})
	}
}

func TestARunningMachineThatFailsIsReplacedFromItsGroup(t *testing.T) {
	for _, system := range []kubetest.System{kubetest.ClusterAPI, kubetest.Rancher} {
		w := newWorld(t, system)
		s := w.scaler(3, ratelimit.Batch{MaxBooting: 50}, "a", "b")
		w.run(s, 2*time.Minute, func(scaler.Report) {})
		failed := w.names()[1]
		w.setStatus(failed, "{phase: Running, nodeRef: {name: n1}, deprecated: {v1beta1: {failureReason: InvalidConfiguration, failureMessage: its server was deleted}}}")
		w.run(s, 2*time.Minute, func(scaler.Report) {})
		assert.Equal(t, [2]int{3, 0}, [2]int{w.Replicas("a"), w.Replicas("b")})
		assert.NotContains(t, w.names(), failed)
	}
}

func TestACountThatIsUndoneIsReportedOnce(t *testing.T) {
	inEachSystem(t, func(t *testing.T, w *world) {
		g, before := w.running(3)
		w.setReplicas(1)
		w.elapse(time.Minute)
		all := w.list(g)
		require.Len(t, all, 3)
		for i, in := range all[1:] {
			assert.Equal(t, before[i].ID, in.ID)
			require.ErrorContains(t, in.Err, "its replica count was undone: nodescale set it to 3, and something else then set it to 1")
			assert.Equal(t, []string{in.ID}, kubetest.Must(g.Withdraw(t.Context(), in.ID))(t))
		}
		assert.Equal(t, before[2:], w.list(g))
		w.grow(g, "again", 2)

		w.setReplicas(4)
		w.grow(g, "more", 1) // to add to an increase undoes nothing
		w.elapse(time.Minute)
		other := w.open()
		require.NoError(t, other.Remove(t.Context(), w.list(other)[0].ID))
		w.elapse(time.Minute)
		require.NoError(t, g.Remove(t.Context(), w.list(g)[0].ID), "nor does a change by another nodescale")

		w.setReplicas(4)
		require.ErrorContains(t, g.Remove(t.Context(), w.list(g)[0].ID), "nodescale set it to 3, and something else then set it to 4")
	})
}

func TestTheScalerGivesUpAGroupWhoseCountKeepsBeingPutBack(t *testing.T) {
	w := newWorld(t, kubetest.Gardener)
	s := w.scaler(2, ratelimit.Batch{MaxBooting: 50}, "a", "b")
	var said []string
	w.run(s, 50*time.Minute, func(r scaler.Report) {
		for _, d := range r.Of(scaler.Fail) {
			said = append(said, d.Detail)
		}
		w.merge("machinedeployments", "a", "{metadata: {managedFields: [{manager: gardener-extension, fieldsV1: {'f:spec': {'f:replicas': {}}}}]}}")
		w.setReplicas(0)
	})
	const undone = "its replica count was undone: nodescale set it to 2, and gardener-extension then set it to 0"
	assert.Subset(t, said, []string{"conflict: " + undone, "invalid_config: " + undone + ", as it did the time before: let nothing else set the count"})
	assert.LessOrEqual(t, len(said), 3)
	assert.Equal(t, 2, w.Replicas("b"))
}

// Each system passes the cloud's words on in its own way.
func saying(system kubetest.System, words string) string {
	switch system {
	case kubetest.Gardener:
		return fmt.Sprintf("{currentStatus: {phase: CrashLoopBackOff}, lastOperation: {type: Create, state: Failed, errorCode: Internal, description: %q}}", words)
	case kubetest.ClusterAPI:
		return fmt.Sprintf("{phase: Provisioning, conditions: [{type: InfrastructureReady, status: 'False', reason: InstanceProvisionFailed, message: %q}]}", words)
	default:
		return fmt.Sprintf("{phase: Provisioning, deprecated: {v1beta1: {failureReason: CreateError, failureMessage: %q}}}", words)
	}
}

func TestTheCloudsOwnWordsTellAStockoutFromAQuota(t *testing.T) {
	inEachSystem(t, func(t *testing.T, w *world) {
		g := w.open()
		w.Cloud.Group("a").SetBootTime(time.Hour)
		w.grow(g, "abc", 1)
		w.elapse(0)
		for words, want := range map[string]provider.Class{
			"[{QUOTA_EXCEEDED  Quota 'SSD_TOTAL_GB' exceeded.  Limit: 500.0 in region europe-west1. [] []}]":     provider.ClassQuota,
			"VolumeSizeExceedsAvailableQuota: Requested 20G, quota is 584G and 576G has been consumed.":          provider.ClassQuota,
			"Last exception: Maximum number of ports exceeded":                                                   provider.ClassQuota,
			"VcpuLimitExceeded: You have requested more vCPU capacity than your current vCPU limit of 32 allows": provider.ClassQuota,
			"[{ZONE_RESOURCE_POOL_EXHAUSTED_WITH_DETAILS  The zone does not have enough resources available}]":   provider.ClassCapacity,
			"InsufficientInstanceCapacity: We currently do not have sufficient p3.2xlarge capacity":              provider.ClassCapacity,
			`Code="ZonalAllocationFailed"`: provider.ClassCapacity,
			`reached unexpected status "ERROR", fault: {Code:500 Message:No valid host was found.}`:                      provider.ClassCapacity,
			"RequestLimitExceeded: Request limit exceeded.":                                                              provider.ClassUnknown,
			"Quota exceeded for quota metric 'Queries' and limit 'Queries per minute' of service compute.googleapis.com": provider.ClassUnknown,
			"dial tcp: i/o timeout": provider.ClassUnknown,
		} {
			w.setStatus(w.names()[0], saying(w.System, words))
			switch in := w.list(g)[0]; {
			case want != provider.ClassUnknown:
				assert.Equal(t, provider.StateFailed, in.State, words)
				assert.Equal(t, want, provider.ClassOf(in.Err), words)
			case w.System == kubetest.Rancher: // it never tries a Machine again
				assert.Equal(t, provider.ScopeInstance, provider.ScopeOf(in.Err), words)
			default:
				assert.Equal(t, provider.StatePending, in.State, words)
				assert.Equal(t, words, in.Note)
			}
		}
	})
}

func TestTheScalerQuotesWhatItCannotClassify(t *testing.T) {
	w := newWorld(t, kubetest.Gardener)
	s := w.scaler(1, ratelimit.Batch{MaxBooting: 50}, "a", "b")
	w.Cloud.Group("a").SetShortage(fake.StaySilent, 0)
	w.Cloud.Group("a").SetStock(0)
	w.run(s, time.Second, func(scaler.Report) {})
	w.setStatus(w.names()[0], saying(w.System, "the subnet has no free address"))
	assert.Equal(t, "a late: not delivered within 15m0s: the subnet has no free address", strings.Join(w.failures(s, 16*time.Minute), "; "))
}

func TestTheCauseOfAMachineThatRancherHasDeletedIsNotLost(t *testing.T) {
	w := newWorld(t, kubetest.Rancher)
	g := w.open()
	w.grow(g, "abc", 1)
	w.elapse(0)
	w.list(g)
	w.startDeleting(w.names()[0], strings.Replace(saying(w.System, "No valid host was found."), "Provisioning", "Deleting", 1))
	require.ErrorIs(t, w.list(g)[0].Err, provider.ClassCapacity)
}
