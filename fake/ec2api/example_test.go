package ec2api_test

import (
	"context"
	"fmt"
	"net/http/httptest"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/fake/ec2api"
)

func Example() {
	cloud := fake.NewCloud()
	server := httptest.NewServer(ec2api.New(cloud))
	defer server.Close()
	cloud.Group("m5.large-us-east-1a").SetStock(3)

	client := ec2.NewFromConfig(aws.Config{
		Region: ec2api.Region, BaseEndpoint: &server.URL, Credentials: credentials.NewStaticCredentialsProvider(ec2api.AccessKeyID, "made-up", ""),
	})
	launched, err := client.RunInstances(context.Background(), &ec2.RunInstancesInput{
		LaunchTemplate: &types.LaunchTemplateSpecification{LaunchTemplateName: new("workers")},
		InstanceType:   "m5.large", SubnetId: new("subnet-0a"), MinCount: aws.Int32(1), MaxCount: aws.Int32(10),
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(len(launched.Instances), "of 10")
	// Output: 3 of 10
}
