package ec2_test

import (
	"fmt"

	"github.com/aws/smithy-go"

	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/provider/ec2"
)

func ExampleClassify() {
	err := ec2.Classify(&smithy.GenericAPIError{Code: "InsufficientInstanceCapacity", Message: "There is no Spot capacity available."})
	fmt.Println(provider.ClassOf(err), provider.ScopeOf(err), provider.Describe(err).Refused)
	// Output: capacity type_location true
}
