//go:build integration

// Package mototest sets up moto, an emulator of AWS that ".ci/integration ec2" starts, for a test.
package mototest

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/stretchr/testify/require"
)

// LaunchTemplate is the name of the account's only one.
const LaunchTemplate = "workers"

// An Account is moto's EC2 in us-east-1, with no instances at first.
type Account struct {
	SDK    aws.Config
	Client *ec2.Client
	// Subnets has the ID of one in each zone.
	Subnets map[string]string

	t *testing.T
}

// New empties moto, so tests that call it cannot run side by side.
func New(t *testing.T) *Account {
	t.Helper()
	dir := os.Getenv("EC2_TESTBED")
	require.NotEmpty(t, dir, "EC2_TESTBED is not set: run .ci/integration ec2")
	written, err := os.ReadFile(filepath.Join(dir, "endpoint"))
	require.NoError(t, err)
	endpoint := strings.TrimSpace(string(written))
	reply, err := http.Post(endpoint+"/moto-api/reset", "", nil)
	require.NoError(t, err)
	require.NoError(t, reply.Body.Close())
	require.Equal(t, http.StatusOK, reply.StatusCode)

	sdk := aws.Config{Region: "us-east-1", BaseEndpoint: &endpoint, Credentials: credentials.NewStaticCredentialsProvider("made-up", "made-up", "")}
	a := &Account{SDK: sdk, Client: ec2.NewFromConfig(sdk), Subnets: map[string]string{}, t: t}
	subnets, err := a.Client.DescribeSubnets(t.Context(), nil)
	require.NoError(t, err)
	for _, s := range subnets.Subnets {
		a.Subnets[*s.AvailabilityZone] = *s.SubnetId
	}
	_, err = a.Client.CreateLaunchTemplate(t.Context(), &ec2.CreateLaunchTemplateInput{LaunchTemplateName: new(LaunchTemplate), LaunchTemplateData: a.withImage(types.RequestLaunchTemplateData{})})
	require.NoError(t, err)
	return a
}

func (a *Account) withImage(data types.RequestLaunchTemplateData) *types.RequestLaunchTemplateData {
	images, err := a.Client.DescribeImages(a.t.Context(), &ec2.DescribeImagesInput{Filters: []types.Filter{{Name: new("name"), Values: []string{"ubuntu*"}}}})
	require.NoError(a.t, err)
	require.NotEmpty(a.t, images.Images)
	data.ImageId = images.Images[0].ImageId
	return &data
}

// AddVersion gives the launch template a new latest version.
func (a *Account) AddVersion(data types.RequestLaunchTemplateData) {
	_, err := a.Client.CreateLaunchTemplateVersion(a.t.Context(), &ec2.CreateLaunchTemplateVersionInput{LaunchTemplateName: new(LaunchTemplate), LaunchTemplateData: a.withImage(data)})
	require.NoError(a.t, err)
}

// Running returns the instances that run, whoever owns them.
func (a *Account) Running() (running []types.Instance) {
	listing, err := a.Client.DescribeInstances(a.t.Context(), &ec2.DescribeInstancesInput{Filters: []types.Filter{{Name: new("instance-state-name"), Values: []string{"running"}}}})
	require.NoError(a.t, err)
	for _, r := range listing.Reservations {
		running = append(running, r.Instances...)
	}
	return running
}

// Tags returns an instance's tags by key.
func Tags(in types.Instance) map[string]string {
	tags := map[string]string{}
	for _, tag := range in.Tags {
		tags[*tag.Key] = aws.ToString(tag.Value)
	}
	return tags
}
