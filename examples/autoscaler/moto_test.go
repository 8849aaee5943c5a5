//go:build integration

package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/stretchr/testify/assert"

	"github.com/nodescale/nodescale/internal/mototest"
)

func TestRealMotoIsGrownRolledAndEmptiedFromAPolicy(t *testing.T) {
	moto := mototest.New(t)
	p := newAWSAccount(t, *moto.SDK.BaseEndpoint, moto.Subnets)
	await := func(want string) {
		p.await(want, func() bool {
			var running []string
			for _, in := range moto.Running() {
				running = append(running, *in.Placement.AvailabilityZone+"/v"+mototest.Tags(in)["aws:ec2launchtemplate:version"])
			}
			slices.Sort(running)
			return strings.Join(running, " ") == want
		})
	}
	p.policy("min: 2")
	p.start()
	await("us-east-1a/v1 us-east-1b/v1")
	p.stop()
	said := p.said()

	moto.AddVersion(types.RequestLaunchTemplateData{})
	p.policy("min: 2, replace: {outdated: true, budget: 2}")
	p.start()
	await("us-east-1a/v2 us-east-1b/v2")

	p.policy("min: 0")
	p.reload()
	await("")
	p.stop()
	assert.NotRegexp(t, "msg=fail|level=WARN", said+p.said())
}
