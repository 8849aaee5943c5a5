package scaler_test

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/scaler"
)

func Example() {
	cloud := fake.NewCloud()
	cheap, spare := cloud.Group("ccx23-nbg1"), cloud.Group("ccx23-fsn1")
	cheap.SetStock(3)
	s, err := scaler.New(scaler.Config{Pools: []scaler.Pool{{
		Name: "workers", Max: 20, Workload: scaler.Want(10),
		Groups: []scaler.Group{{Nodes: cheap, Priority: 20}, {Nodes: spare, Priority: 10}},
	}}})
	if err != nil {
		panic(err)
	}
	report, err := s.Reconcile(context.Background()) // or s.Run(ctx)
	if err != nil {
		panic(err)
	}
	for _, decision := range report.Of(scaler.Grow, scaler.Fail) {
		fmt.Println(decision)
	}
	// Output:
	// grow ccx23-nbg1 ×3: wanted (the pool needs 10 nodes)
	// fail ccx23-nbg1 ×7: call_failed (capacity: ccx23-nbg1 is sold out [out_of_stock])
	// grow ccx23-fsn1 ×7: wanted (the pool needs 10 nodes)
}

func ExampleQueue() {
	runners := fake.NewCloud().Group("runners")
	busy := runners.Add(1)[0]
	jobs := scaler.Queue(4, func(context.Context) (scaler.Jobs, error) {
		return scaler.Jobs{Queued: 9, Running: map[string]int{busy: 3}}, nil // ask your CI system here
	})
	s, err := scaler.New(scaler.Config{
		Pools:  []scaler.Pool{{Name: "ci", Max: 20, Workload: jobs, Groups: []scaler.Group{{Nodes: runners}}}},
		DryRun: true,
		Logger: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		panic(err)
	}
	report, err := s.Reconcile(context.Background())
	fmt.Println(report.Decisions, err, runners.Size())
	// Output: [grow runners ×2: waiting_work] <nil> 1
}

func ExampleNew_faults() {
	_, err := scaler.New(scaler.Config{Pools: []scaler.Pool{{Name: "ci", Min: 5, Max: 3, Workload: scaler.Want(1)}}})
	fmt.Println(err)
	// Output:
	// invalid scaler config:
	//   Pools[0].Min: 5 is above the pool's Max of 3: lower the one or raise the other
	//   Pools[0].Groups: there is nowhere to get nodes: add a group
}
