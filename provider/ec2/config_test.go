package ec2_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/provider/ec2"
	"github.com/nodescale/nodescale/ratelimit"
)

func TestABadAccountIsRefusedWithEveryCause(t *testing.T) {
	_, err := ec2.NewAccount(ec2.Config{Owner: "fleet-*", Budget: ratelimit.Budget{Requests: 1}}, aws.Config{})
	for _, words := range []string{`owner "fleet-*" is not valid`, "no region", "no credentials", "allows nothing"} {
		assert.ErrorContains(t, err, words)
	}
}

func TestABadGroupIsRefusedWithItsCause(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		tooMany := map[string]string{}
		for i := range 45 {
			tooMany[fmt.Sprint(i)] = ""
		}
		for words, change := range map[string]func(*ec2.GroupConfig){
			`name "w?" is not valid`:       func(c *ec2.GroupConfig) { c.Name = "w?" },
			"LaunchTemplate is empty":      func(c *ec2.GroupConfig) { c.LaunchTemplate = "" },
			`Version "latest" is not`:      func(c *ec2.GroupConfig) { c.LaunchTemplateVersion = "latest" },
			`InstanceType "m5.*" is not`:   func(c *ec2.GroupConfig) { c.InstanceType = "m5.*" },
			`Subnet "us-east-1a" is not`:   func(c *ec2.GroupConfig) { c.Subnet = "us-east-1a" },
			`"nodescale-owner" has a rese`: func(c *ec2.GroupConfig) { c.Tags = map[string]string{"nodescale-owner": "x"} },
			`"AWS:x" has a reserved`:       func(c *ec2.GroupConfig) { c.Tags = map[string]string{"AWS:x": "x"} },
			"a value of up to 256":         func(c *ec2.GroupConfig) { c.Tags = map[string]string{"a": strings.Repeat("x", 257)} },
			"has room for 44":              func(c *ec2.GroupConfig) { c.Tags = tooMany },
			"price of -1":                  func(c *ec2.GroupConfig) { c.Node.Price = -1 },
		} {
			c := workers()
			change(&c)
			_, err := w.account().Group(c)
			require.ErrorContains(t, err, words)
		}
		assert.Empty(t, w.api.Requests())
	})
}

func TestGroupsHaveDistinctNamesThatFitRealSubnetIDs(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		a := w.account()
		groups, err := a.Groups(workers(), []string{"C7i-flex.12xlarge"}, []string{"subnet-0123456789abcdef0"})
		require.NoError(t, err)
		assert.Equal(t, "workers-c7i-flex.12xlarge-9abcdef0", groups[0].Name())
		_, err = a.Groups(workers(), []string{"m5.large"}, []string{"subnet-0a", "subnet-0a"})
		require.ErrorContains(t, err, `two would be called "workers-m5.large-0a"`)
		_, err = a.Groups(workers(), nil, []string{"subnet-0a"})
		require.ErrorContains(t, err, "at least one instance type")
	})
}
