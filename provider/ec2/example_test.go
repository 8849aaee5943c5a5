package ec2_test

import (
	"context"
	"fmt"
	"net/http/httptest"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/smithy-go"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/fake/ec2api"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/provider/ec2"
)

func ExampleAccount_Groups() {
	server := httptest.NewServer(ec2api.New(fake.NewCloud()))
	defer server.Close()
	sdk := aws.Config{ // for AWS itself, use config.LoadDefaultConfig
		Region: ec2api.Region, BaseEndpoint: &server.URL,
		Credentials: credentials.NewStaticCredentialsProvider(ec2api.AccessKeyID, "made-up", ""),
	}

	account, err := ec2.NewAccount(ec2.Config{Owner: "prod-cluster"}, sdk)
	if err != nil {
		panic(err)
	}
	groups, err := account.Groups(
		ec2.GroupConfig{Name: "spot", LaunchTemplate: "workers", Spot: true},
		[]string{"m5.large", "c5.xlarge"}, []string{"subnet-0a", "subnet-0b"},
	)
	if err != nil {
		panic(err)
	}
	for _, g := range groups {
		t, err := g.Template(context.Background())
		fmt.Println(g.Name(), t.Capacity, t.Location, err)
	}
	// Output:
	// spot-m5.large-0a cpu=2 memory=8Gi us-east-1a <nil>
	// spot-m5.large-0b cpu=2 memory=8Gi us-east-1b <nil>
	// spot-c5.xlarge-0a cpu=4 memory=8Gi us-east-1a <nil>
	// spot-c5.xlarge-0b cpu=4 memory=8Gi us-east-1b <nil>
}

func ExampleClassify() {
	err := ec2.Classify(&smithy.GenericAPIError{Code: "InsufficientInstanceCapacity", Message: "There is no Spot capacity available."})
	fmt.Println(provider.ClassOf(err), provider.ScopeOf(err), provider.Describe(err).Refused)
	// Output: capacity type_location true
}
