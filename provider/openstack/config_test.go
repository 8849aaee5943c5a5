package openstack_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/provider/openstack"
)

// clearEnvironment keeps the tester's own cloud out of the test.
func clearEnvironment(t *testing.T) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "OS_") {
			t.Setenv(name, "")
		}
	}
}

func cloudsFile(t *testing.T, content string) {
	clearEnvironment(t)
	path := filepath.Join(t.TempDir(), "clouds.yaml")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	t.Setenv("OS_CLIENT_CONFIG_FILE", path)
}

func TestCredentialsFromCloudsYAML(t *testing.T) {
	cloudsFile(t, "clouds:\n  prod:\n    region_name: north\n    auth:\n      auth_url: http://127.0.0.1:1/v3\n      username: ci\n      password: hunter2\n")
	t.Setenv("OS_CLOUD", "prod")
	c, err := openstack.LoadCredentials("")
	require.NoError(t, err)
	assert.Equal(t, []string{"ci", "hunter2", "north"}, []string{c.Auth.Username, c.Auth.Password, c.Endpoint.Region})
	account, err := openstack.NewAccount(openstack.Config{Owner: "fleet"}, c)
	require.NoError(t, err)
	assert.NotContains(t, fmt.Sprintf("%v %+v %#v %+v", c, c, c, account), "hunter2")

	_, err = openstack.LoadCredentials("staging")
	require.ErrorContains(t, err, `cloud "staging" not found`)

	cloudsFile(t, "clouds:\n  prod:\n    auth: hunter2\n")
	_, err = openstack.LoadCredentials("prod")
	require.ErrorContains(t, err, "line 3")
	assert.NotContains(t, err.Error(), "hunter2")
}

func TestCredentialsFromVariables(t *testing.T) {
	for variables, want := range map[string]gophercloud.AuthScope{
		"OS_USER_DOMAIN_NAME=staff OS_PROJECT_ID=7 OS_PROJECT_NAME=ci OS_PROJECT_DOMAIN_ID=default": {ProjectID: "7"},
		"OS_USER_DOMAIN_NAME=staff OS_PROJECT_NAME=ci OS_PROJECT_DOMAIN_NAME=teams":                 {ProjectName: "ci", DomainName: "teams"},
		"OS_USER_DOMAIN_NAME=staff OS_PROJECT_NAME=ci":                                              {ProjectName: "ci", DomainName: "staff"},
	} {
		clearEnvironment(t)
		for word := range strings.FieldsSeq(variables + " OS_AUTH_URL=http://127.0.0.1:1/v3 OS_USERNAME=ci OS_PASSWORD=x OS_REGION_NAME=north OS_INTERFACE=internalURL") {
			name, value, _ := strings.Cut(word, "=")
			t.Setenv(name, value)
		}
		c, err := openstack.LoadCredentials("")
		require.NoError(t, err)
		assert.Equal(t, want, *c.Auth.Scope)
		assert.Equal(t, "staff", c.Auth.DomainName)
		assert.Equal(t, gophercloud.EndpointOpts{Region: "north", Availability: gophercloud.AvailabilityInternal}, c.Endpoint)
	}

	clearEnvironment(t)
	_, err := openstack.LoadCredentials("")
	require.ErrorContains(t, err, "source an openrc")
}

func TestBadConfigsAreRefusedAtOnceAndInFull(t *testing.T) {
	_, err := openstack.NewAccount(openstack.Config{Owner: "a,b", Settle: -1}, openstack.Credentials{})
	for _, want := range []string{`owner "a,b"`, "no identity endpoint", "is negative"} {
		require.ErrorContains(t, err, want)
	}
	a, err := openstack.NewAccount(openstack.Config{Owner: "fleet"}, openstack.Credentials{Auth: gophercloud.AuthOptions{IdentityEndpoint: "http://127.0.0.1:1/v3"}})
	require.NoError(t, err, "it makes no call")
	_, err = a.Group(openstack.GroupConfig{Name: "a/b", BootVolumeType: "ssd", Metadata: map[string]string{"a.io/b": strings.Repeat("x", 256)}})
	for _, want := range []string{`name "a/b"`, "Flavor is empty", "Image is empty", "Networks is empty", "BootVolumeGB is 0", "no slash", "too long"} {
		require.ErrorContains(t, err, want)
	}
	_, err = new(openstack.Account).Group(small("workers", ""))
	require.ErrorContains(t, err, "NewAccount")
}
