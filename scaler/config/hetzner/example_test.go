package hetzner_test

import (
	"context"
	"fmt"

	"github.com/nodescale/nodescale/scaler"
	"github.com/nodescale/nodescale/scaler/config"
	"github.com/nodescale/nodescale/scaler/config/hetzner"
	"github.com/nodescale/nodescale/scaler/config/httpsource"
)

func Example() {
	loader := &config.Loader{Path: "testdata/policy.yaml", Factories: config.Factories{
		Providers: map[string]config.ProviderFactory{"hetzner": hetzner.Provider},
	}}
	loader.CheckOnly = true // leave this out to log in
	c, err := loader.Load(context.Background())
	if err != nil {
		panic(err)
	}

	fmt.Println(c.Pools[0].Groups[0].Nodes.Name())
	// Output: workers
}

func Example_reload() {
	ctx, path := context.Background(), "../../../examples/autoscaler/policy.yaml"
	loader := &config.Loader{Path: path, Factories: config.Factories{
		Providers: map[string]config.ProviderFactory{"hetzner": hetzner.Provider},
		Workloads: map[string]config.WorkloadFactory{"http": httpsource.Workload},
	}}
	loader.CheckOnly = true // leave this out to log in

	c, err := loader.Load(ctx)
	if err != nil {
		panic(err)
	}
	s, err := scaler.New(c) // then s.Run(ctx)
	if err != nil {
		panic(err)
	}

	// To reload, as on SIGHUP:
	if c, err = loader.Load(ctx); err == nil {
		err = s.Update(c)
	}

	fmt.Println(c.Pools[0].Name, err)
	// Output: runners <nil>
}
