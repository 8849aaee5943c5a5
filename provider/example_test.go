package provider_test

import (
	"errors"
	"fmt"

	"github.com/nodescale/nodescale/provider"
)

func ExampleClassOf() {
	err := fmt.Errorf("growing ccx23-nbg1: %w", &provider.Error{
		Class: provider.ClassCapacity, Scope: provider.ScopeTypeLocation, Refused: true,
		Code: "resource_unavailable", Message: "error during placement",
	})
	fmt.Println(err)
	fmt.Println(provider.ClassOf(err), provider.ScopeOf(err), errors.Is(err, provider.ClassQuota))
	// Output:
	// growing ccx23-nbg1: capacity: error during placement [resource_unavailable]
	// capacity type_location false
}

func ExampleResources_Fits() {
	node := provider.Resources{provider.CPU: 4 * provider.Core, provider.Memory: 16 * provider.GiB}
	build := provider.Resources{provider.CPU: 500, provider.Memory: 512 * provider.MiB}
	train := provider.Resources{provider.CPU: provider.Core, provider.GPU: 1}
	fmt.Println(build, "fits", node, build.Fits(node))
	fmt.Println(train, "fits", node, train.Fits(node))
	// Output:
	// cpu=500m memory=512Mi fits cpu=4 memory=16Gi true
	// cpu=1 gpu=1 fits cpu=4 memory=16Gi false
}
