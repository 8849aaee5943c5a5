package ec2_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/fake/ec2api"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/scaler/config"
	"github.com/nodescale/nodescale/scaler/config/ec2"
	"github.com/nodescale/nodescale/scaler/config/httpsource"
)

// inManual returns the page's first block of code in a language.
func inManual(t *testing.T, language string) []byte {
	page, err := os.ReadFile("../../../docs/aws.md")
	require.NoError(t, err)
	block := regexp.MustCompile("(?s)```" + language + "\n(.*?)```").FindSubmatch(page)
	require.NotNil(t, block)
	return block[1]
}

func asSet(items []string) []string { return slices.Compact(slices.Sorted(slices.Values(items))) }

func TestTheIAMPolicyHasExactlyTheActionsThatTheProviderSends(t *testing.T) {
	var iam struct{ Statement []struct{ Action []string } }
	require.NoError(t, json.Unmarshal(inManual(t, "json"), &iam))
	var allowed []string
	for _, s := range iam.Statement {
		allowed = append(allowed, s.Action...)
	}

	api := ec2api.New(nil)
	groups, err := load(t, api)
	require.NoError(t, err)
	_, err = groups[0].Grow(t.Context(), provider.Order{ID: "o", Count: 1})
	require.NoError(t, err)
	listed, err := groups[0].Instances(t.Context())
	require.NoError(t, err)
	require.NoError(t, groups[0].Remove(t.Context(), listed[0].ID))
	const tagging = "ec2:CreateTags" // IAM checks it for the tags of a launch
	sent := []string{tagging}
	for _, action := range api.Requests() {
		sent = append(sent, "ec2:"+action)
	}
	assert.Equal(t, asSet(sent), asSet(allowed))

	// A call that only a rare path makes still needs its type of request.
	files, err := filepath.Glob("../../../provider/ec2/*.go")
	require.NoError(t, err)
	written := []string{tagging}
	for _, file := range slices.DeleteFunc(files, regexp.MustCompile(`_test\.go$`).MatchString) {
		source, err := os.ReadFile(file)
		require.NoError(t, err)
		for _, match := range regexp.MustCompile(`ec2\.(\w+)Input\b`).FindAllSubmatch(source, -1) {
			written = append(written, "ec2:"+string(match[1]))
		}
	}
	assert.Equal(t, asSet(written), asSet(allowed))
}

func TestTheManualsPolicyFileLoads(t *testing.T) {
	path := filepath.Join(t.TempDir(), "policy.yaml")
	require.NoError(t, os.WriteFile(path, inManual(t, "yaml"), 0o600))
	for path, want := range map[string]int{path: 4, "../../../examples/policies/ec2.yaml": 12} {
		loader := &config.Loader{Path: path, CheckOnly: true, Factories: config.Factories{
			Providers: map[string]config.ProviderFactory{"ec2": ec2.Provider},
			Workloads: map[string]config.WorkloadFactory{"http": httpsource.Workload},
		}}
		c, err := loader.Load(t.Context())
		require.NoError(t, err)
		assert.Len(t, c.Pools[0].Groups, want)
		assert.Equal(t, "spot-m7i.large-eu-west-1a", c.Pools[0].Groups[0].Nodes.Name())
		assert.Empty(t, loader.Warnings())
	}
}
