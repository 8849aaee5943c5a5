package config_test

import (
	"context"
	"fmt"
	"time"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/fake/sim"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/scaler/config"
)

func Example() {
	ctx := context.Background()
	policy, err := config.Parse("policy.yaml", []byte(`
version: 1
clouds:
  lab: {provider: mine}
pools:
  - {name: workers, max: 20, groups: [{name: small}]}
`))
	if err != nil {
		panic(err)
	}

	c, err := policy.Build(ctx, config.Factories{Providers: map[string]config.ProviderFactory{
		"mine": func(context.Context, config.Section) (config.GroupFactory, error) {
			cloud := fake.NewCloud() // log in here, with the section's settings and secrets
			return func(_ context.Context, g config.Group) (provider.NodeGroup, error) { return cloud.Group(g.Name), nil }, nil
		},
	}})

	fmt.Println(c.Pools[0].Groups[0].Nodes.Name(), err)
	// Output: small <nil>
}

func ExamplePolicy_OnFakes() {
	policy, err := config.Load("../../examples/autoscaler/policy.yaml")
	if err != nil {
		panic(err)
	}

	s := sim.New(sim.Options{Seed: 1})
	c, groups, err := policy.OnFakes(s.AddCloud)
	if err != nil {
		panic(err)
	}
	groups["ccx23-nbg1"].SellOut(s.At(0), s.At(3*time.Hour))
	c.Pools[0].Workload = policy.Workload(s, "runners", sim.Job{Submit: time.Hour, Duration: 20 * time.Minute, Count: 30})
	result, err := s.Run(context.Background(), c)

	fmt.Println(result.Finished, "of", result.Jobs, err)
	// Output: 30 of 30 <nil>
}
