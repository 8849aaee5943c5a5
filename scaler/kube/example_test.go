package kube_test

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientfake "k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/scaler"
	"github.com/nodescale/nodescale/scaler/kube"
)

func Example() {
	client, cloud := clientfake.NewClientset(), fake.NewCloud()
	cheap, spare := cloud.Group("cheap"), cloud.Group("spare")
	ctx, stop := context.WithCancel(context.Background())
	stop()

	autoscaler, err := kube.New(client, scaler.Config{
		Pools: []scaler.Pool{{Name: "workers", Max: 20, Groups: []scaler.Group{{Nodes: cheap, Priority: 20}, {Nodes: spare, Priority: 10}}}},
		Store: kube.Store(client, "nodescale", "nodescale-state"),
	}, kube.Options{})
	if err != nil {
		panic(err)
	}
	err = autoscaler.Start(ctx) // or, with controller-runtime, mgr.Add(autoscaler)

	fmt.Println(err)
	// Output: <nil>
}

func ExampleAutoscaler_Reconcile() {
	client, cloud := clientfake.NewClientset(), fake.NewCloud()
	autoscaler, err := kube.New(client, scaler.Config{
		Pools: []scaler.Pool{{Name: "workers", Min: 2, Max: 20, Groups: []scaler.Group{{Nodes: cloud.Group("cheap")}}}},
	}, kube.Options{})
	if err != nil {
		panic(err)
	}

	reconciler := reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
		// The error is already logged. Returning it would put all pools under controller-runtime's backoff.
		report, _ := autoscaler.Reconcile(ctx)
		return reconcile.Result{RequeueAfter: report.RequeueAfter}, nil
	})

	result, err := reconciler.Reconcile(context.Background(), reconcile.Request{}) // as a controller would
	fmt.Println(len(cloud.Machines()), result.RequeueAfter > 0, err)
	// Output: 2 true <nil>
}

func ExampleLead() {
	client, cloud := clientfake.NewClientset(), fake.NewCloud()
	config := scaler.Config{
		Pools: []scaler.Pool{{Name: "workers", Max: 20, Groups: []scaler.Group{{Nodes: cloud.Group("cheap")}}}},
		Store: kube.Store(client, "nodescale", "nodescale-state"),
	}
	ctx, stop := context.WithCancel(context.Background())
	stop()

	config.OnReport = kube.StatusWriter(client, "nodescale", "nodescale-status", nil)

	err := kube.Lead(ctx, client, kube.Election{Namespace: "nodescale", Name: "nodescale"}, func(ctx context.Context) error {
		autoscaler, err := kube.New(client, config, kube.Options{})
		if err != nil {
			return err
		}
		return autoscaler.Start(ctx)
	})

	fmt.Println(err)
	// Output: <nil>
}

// The fake clientset accepts an eviction and keeps the pod, so a test of a drain has to delete it.
func Example_evictionsOnAFakeClient() {
	pod := metav1.ObjectMeta{Namespace: "default", Name: "web"}
	client := clientfake.NewClientset(&corev1.Pod{ObjectMeta: pod})

	client.PrependReactor("create", "pods", func(a clienttesting.Action) (bool, runtime.Object, error) {
		eviction, ok := a.(clienttesting.CreateAction).GetObject().(*policyv1.Eviction)
		if !ok {
			return false, nil, nil
		}
		return true, nil, client.Tracker().Delete(a.GetResource(), a.GetNamespace(), eviction.Name)
	})

	ctx := context.Background()
	fmt.Println(client.PolicyV1().Evictions(pod.Namespace).Evict(ctx, &policyv1.Eviction{ObjectMeta: pod}))
	_, err := client.CoreV1().Pods(pod.Namespace).Get(ctx, pod.Name, metav1.GetOptions{})
	fmt.Println(err)
	// Output:
	// <nil>
	// pods "web" not found
}
