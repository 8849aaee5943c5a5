package ec2_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/fake/ec2api"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/scaler/config"
	"github.com/nodescale/nodescale/scaler/config/ec2"
)

const policy = `version: 1
clouds:
  main:
    provider: ec2
    settings: {owner: ci, region: us-east-1, endpoint: %q}
    secrets: {accessKeyID: {env: FAKE_KEY_ID}, secretAccessKey: {env: FAKE_KEY}}
pools:
  - name: ci
    max: 10
    groups:
      - name: ci
        machineType: m5.large
        locations: [us-east-1a, us-east-1b]
        node: {spot: true, resources: {slots: 2}}
        settings:
          launchTemplate: workers
          subnets: {us-east-1a: subnet-0a, us-east-1b: subnet-0b}
          userDataFile: boot.sh
`

func serve(t *testing.T, h http.Handler) string {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server.URL
}

// load reads the policy with some of its text replaced, and returns its groups.
func load(t *testing.T, api *ec2api.API, oldAndNew ...string) (groups []provider.NodeGroup, err error) {
	t.Setenv("FAKE_KEY_ID", ec2api.AccessKeyID)
	t.Setenv("FAKE_KEY", "made-up")
	dir, text := t.TempDir(), strings.NewReplacer(oldAndNew...).Replace(fmt.Sprintf(policy, serve(t, api)))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "boot.sh"), []byte("join"), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "policy.yaml"), []byte(text), 0o600))
	loader := &config.Loader{Path: filepath.Join(dir, "policy.yaml"), Factories: config.Factories{Providers: map[string]config.ProviderFactory{"ec2": ec2.Provider}}}
	c, err := loader.Load(t.Context())
	if err != nil {
		return nil, err
	}
	for _, g := range c.Pools[0].Groups {
		groups = append(groups, g.Nodes)
	}
	return groups, nil
}

func launches(api *ec2api.API) int {
	return len(slices.DeleteFunc(api.Requests(), func(action string) bool { return action != "RunInstances" }))
}

func TestEachSettingReachesTheInstances(t *testing.T) {
	api := ec2api.New(nil)
	api.AddTemplateVersion("workers", ec2api.TemplateVersion{})
	groups, err := load(t, api, "boot.sh", "boot.sh\n          launchTemplateVersion: 2\n          tags: {team: builds}")
	require.NoError(t, err)
	assert.Empty(t, api.Requests(), "loading calls nothing")
	assert.Implements(t, (*provider.Withdrawer)(nil), groups[1])

	template, err := groups[1].Template(t.Context())
	require.NoError(t, err)
	assert.Equal(t, "main/us-east-1", template.Project)
	assert.EqualValues(t, 2, template.Capacity[provider.Slots])
	_, err = groups[1].Grow(t.Context(), provider.Order{ID: "o", Count: 3})
	require.NoError(t, err)
	assert.Equal(t, 1, launches(api), "all instances share the file's user data")
	require.Len(t, api.Servers(), 3)
	in := api.Servers()[0]
	assert.Equal(t, "m5.large subnet-0b join", in.InstanceType+" "+in.Subnet+" "+in.UserData)
	assert.True(t, in.Spot)
	assert.Subset(t, in.Tags, map[string]string{"team": "builds", "aws:ec2launchtemplate:version": "2", "nodescale-owner": "ci", "nodescale-group": "ci-us-east-1b"})
}

func TestAURLGivesEachInstanceItsOwnUserData(t *testing.T) {
	api := ec2api.New(nil)
	url := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var machine struct{ Name string }
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&machine))
		_, _ = fmt.Fprint(w, machine.Name)
	}))
	groups, err := load(t, api, "userDataFile: boot.sh", "userDataURL: "+url, "spot: true, ", "")
	require.NoError(t, err)
	_, err = groups[0].Grow(t.Context(), provider.Order{ID: "o", Count: 2})
	require.NoError(t, err)
	instances := api.Servers()
	assert.Equal(t, "ci-us-east-1a-o-1 ci-us-east-1a-o-2", instances[0].UserData+" "+instances[1].UserData)
	assert.False(t, instances[0].Spot)
}

func TestASubnetUnderTheWrongZoneLaunchesNothing(t *testing.T) {
	api := ec2api.New(nil)
	groups, err := load(t, api, "subnet-0b", "subnet-0c")
	require.NoError(t, err)
	_, err = groups[1].Grow(t.Context(), provider.Order{ID: "o", Count: 1})
	require.ErrorIs(t, err, provider.ClassInvalidConfig)
	require.ErrorContains(t, err, "subnet-0c is in us-east-1c, and the policy has it under us-east-1b")
	assert.Zero(t, launches(api))
	_, err = groups[1].Instances(t.Context())
	assert.NoError(t, err)
}

func TestABadPolicyNamesItsCauseAndItsLine(t *testing.T) {
	for want, change := range map[string][]string{
		`:3: clouds["main"]: its region "" is not valid`:                              {"region: us-east-1,", ""},
		`:3: clouds["main"]: its region "us-east-1a" is not valid`:                    {"region: us-east-1,", "region: us-east-1a,"},
		`:3: clouds["main"]: it names no secret "secretAccessKey"`:                    {", secretAccessKey: {env: FAKE_KEY}", ""},
		`:11: pools[0].groups[0]: its subnets have none for the location "subnet-0a"`: {"[us-east-1a,", "[subnet-0a,"},
		`:11: pools[0].groups[0]: it has no subnets`:                                  {"subnets:", "tags:"},
		`:17: pools[0].groups[0].settings.subnets: it is not a map`:                   {"{us-east-1a: subnet-0a, us-east-1b: subnet-0b}", "[subnet-0a]"},
	} {
		_, err := load(t, ec2api.New(nil), change...)
		assert.ErrorContains(t, err, want)
	}
}
