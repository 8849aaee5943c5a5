package ec2_test

import (
	"context"
	"fmt"

	"github.com/nodescale/nodescale/scaler/config"
	"github.com/nodescale/nodescale/scaler/config/ec2"
)

func Example() {
	loader := &config.Loader{Path: "testdata/policy.yaml", Factories: config.Factories{
		Providers: map[string]config.ProviderFactory{"ec2": ec2.Provider},
	}}
	loader.CheckOnly = true // leave this out to log in
	c, err := loader.Load(context.Background())
	if err != nil {
		panic(err)
	}

	fmt.Println(c.Pools[0].Groups[0].Nodes.Name())
	// Output: workers-m7i.large-eu-west-1a
}
