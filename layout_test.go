package nodescale_test

import (
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const module = "github.com/nodescale/nodescale"

// layers lists the packages from the bottom up, each with the modules that it may
// import beyond the standard library. A package imports only those before it. Internal
// packages that are not listed import nothing of ours.
func layers() [][]string {
	return [][]string{
		{"internal/text", "golang.org/x/text"},
		{"internal/table"},
		{"internal/memo", "golang.org/x/sync"},
		{"provider"},
		{"provider/providertest"},
		{"ratelimit", "golang.org/x/time"},
		{"schedule"},
		{"expander"},
		{"internal/providerkit"},
		{"internal/serverset"},
		{"provider/hetzner", "github.com/hetznercloud/hcloud-go/v2"},
		{"provider/openstack", "github.com/gophercloud/gophercloud/v2"},
		{"provider/ec2", "github.com/aws/aws-sdk-go-v2", "github.com/aws/smithy-go", "golang.org/x/time"},
		{"internal/gcp"},
		{"provider/gce", "google.golang.org/api", "cloud.google.com/go/auth", "golang.org/x/oauth2", "github.com/google/uuid", "go.yaml.in/yaml/v3"},
		{"provider/gke", "google.golang.org/api"},
		{"internal/kubeapi", "k8s.io/api", "k8s.io/apimachinery"},
		{"internal/replicas", "k8s.io/apimachinery", "k8s.io/client-go"},
		{"internal/capi", "k8s.io/apimachinery"},
		{"provider/gardener", "k8s.io/apimachinery", "k8s.io/client-go"},
		{"provider/clusterapi", "k8s.io/apimachinery", "k8s.io/client-go"},
		{"provider/rancher", "k8s.io/apimachinery", "k8s.io/client-go"},
		{"fake"},
		{"internal/fakeapi"},
		{"fake/hetznerapi"},
		{"fake/openstackapi"},
		{"fake/gcpapi"},
		{"fake/ec2api", "golang.org/x/time"},
		{"internal/gcptest", "google.golang.org/api", "github.com/stretchr/testify"},
		{"scaler/topology"},
		{"internal/tally"},
		{"internal/state"},
		{"internal/plan/why"},
		{"internal/plan/draft"},
		{"internal/plan"},
		{"scaler"},
		{"fake/sim"},
		{"fake/sim/tune"},
		{"scaler/httpdemand"},
		{"scaler/status"},
		{"internal/settings"},
		{"scaler/config", "go.yaml.in/yaml/v3"},
		{"internal/configkit"},
		{"internal/googlelogin", "google.golang.org/api", "golang.org/x/oauth2"},
		{"internal/kubeconfig", "k8s.io/client-go"},
		{"scaler/config/hetzner", "github.com/hetznercloud/hcloud-go/v2"},
		{"scaler/config/openstack", "github.com/gophercloud/gophercloud/v2"},
		{"scaler/config/ec2", "github.com/aws/aws-sdk-go-v2", "github.com/aws/smithy-go"},
		{"scaler/config/gce", "google.golang.org/api"},
		{"scaler/config/gke", "google.golang.org/api"},
		{"scaler/config/gardener", "k8s.io/client-go"},
		{"scaler/config/clusterapi", "k8s.io/client-go"},
		{"scaler/config/rancher", "k8s.io/client-go"},
		{"scaler/config/httpsource"},
		{"scaler/metrics", "github.com/prometheus/client_golang"},
		{"scaler/kube", "k8s.io/api", "k8s.io/apimachinery", "k8s.io/client-go", "k8s.io/component-helpers", "k8s.io/klog/v2", "go.yaml.in/yaml/v3"},
		{"scaler/config/kubesource", "k8s.io/client-go"},
		{"internal/autoscalerpb", "google.golang.org/grpc", "google.golang.org/protobuf"},
		{"scaler/externalgrpc", "google.golang.org/grpc", "google.golang.org/protobuf", "k8s.io/api"},
		{"internal/kubetest", "k8s.io", "sigs.k8s.io/yaml", "github.com/stretchr/testify"},
	}
}

func goCommand(t *testing.T, dir string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOWORK=off")
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	require.NoError(t, err, stderr.String())
	return strings.TrimSpace(string(out))
}

func isStandard(path string) bool {
	first, _, _ := strings.Cut(path, "/")
	return !strings.Contains(first, ".")
}

func TestPackagesImportOnlyWhatIsBelowThem(t *testing.T) {
	layerOf := func(name string) int {
		return slices.IndexFunc(layers(), func(layer []string) bool { return layer[0] == name })
	}
	for line := range strings.Lines(goCommand(t, ".", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...")) {
		words := strings.Fields(strings.ReplaceAll(line, module+"/", ""))
		name, imports := words[0], slices.DeleteFunc(words[1:], func(path string) bool {
			return isStandard(path) && layerOf(path) < 0 && !strings.HasPrefix(path, "internal/")
		})
		for _, path := range imports {
			switch internal := strings.HasPrefix(path, "internal/"); {
			case strings.HasPrefix(name, "examples/"):
				assert.False(t, internal, "%s must use only the public API", name)
			case internal && layerOf(path) < 0:
			case layerOf(name) < 0:
				assert.Fail(t, fmt.Sprintf("%s is in no layer, so it may not import %s", name, path))
			case layerOf(path) >= 0:
				assert.Less(t, layerOf(path), layerOf(name), "%s imports %s", name, path)
			default:
				allowed := slices.ContainsFunc(layers()[layerOf(name)][1:], func(module string) bool { return strings.HasPrefix(path, module) })
				assert.True(t, allowed, "%s imports %s", name, path)
			}
		}
	}
}

func TestImportingOnePartBringsInNothingElse(t *testing.T) {
	root, err := os.Getwd()
	require.NoError(t, err)
	sums, err := os.ReadFile("go.sum")
	require.NoError(t, err)
	dir := t.TempDir()
	for name, content := range map[string]string{
		// The one replace stands in for publishing; no dependency needs one.
		"go.mod": fmt.Sprintf("module runner\n\ngo 1.26.0\n\nrequire %s v0.0.0\n\nreplace %[1]s => %q\n", module, root),
		"go.sum": string(sums),
		"main.go": `package main

import (
	"flag"
	"fmt"
	"runtime"

	_ "` + module + `/ratelimit"
	_ "` + module + `/schedule"
)

func main() {
	flags := 0
	flag.VisitAll(func(*flag.Flag) { flags++ })
	fmt.Println(flags, "flags,", runtime.NumGoroutine(), "goroutine")
}
`,
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}

	assert.Equal(t, "0 flags, 1 goroutine", goCommand(t, dir, "run", "-mod=mod", "."))
	compiled := strings.Fields(goCommand(t, dir, "list", "-deps", "."))
	assert.Contains(t, compiled, "time/tzdata", "zones must work with no database on the machine")
	assert.Equal(t, []string{"golang.org/x/time/rate"}, slices.DeleteFunc(compiled, func(path string) bool {
		return isStandard(path) || strings.HasPrefix(path, module)
	}))
}

func TestTheCoreCompilesOnlyTheGoProjectsModules(t *testing.T) {
	core := []string{"./provider", "./provider/providertest", "./ratelimit", "./schedule", "./expander", "./fake", "./fake/sim", "./scaler", "./scaler/topology", "./scaler/httpdemand", "./scaler/status"}
	for path := range strings.FieldsSeq(goCommand(t, ".", append([]string{"list", "-deps"}, core...)...)) {
		assert.True(t, isStandard(path) || strings.HasPrefix(path, module) || strings.HasPrefix(path, "golang.org/x/"), path)
	}
}

// A newcomer's first commands must not wait for an SDK to compile.
func TestTheQuickStartAndTheCoresTestsCompileNoSDK(t *testing.T) {
	core := strings.Fields(`./examples/scarce ./examples/stockout ./examples/rehearse ./expander ./fake ./fake/sim/... ./provider
		./provider/providertest ./ratelimit ./schedule ./scaler ./scaler/config ./scaler/httpdemand ./scaler/status ./scaler/topology
		./internal/faults ./internal/pack ./internal/plan/... ./internal/state`)
	light := regexp.MustCompile(`^(` + module + `|golang.org/x/\w+|go.yaml.in/yaml/v3|github.com/stretchr/testify|pgregory.net/rapid)$`)
	modules := strings.Fields(goCommand(t, ".", append([]string{"list", "-deps", "-test", "-f", "{{with .Module}}{{.Path}}{{end}}"}, core...)...))
	require.Contains(t, modules, "github.com/stretchr/testify", "the tests' imports are listed")
	assert.Empty(t, slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(modules))), light.MatchString))
}

func TestAPolicyFileCompilesOnlyTheCloudsThatItsProgramNames(t *testing.T) {
	const hetzner, openstack, google, aws, kubernetes = "github.com/hetznercloud/", "github.com/gophercloud/", "google.golang.org/api/", "github.com/aws/", "k8s.io/"
	for name, own := range map[string]string{
		".": "", "httpsource": "", "hetzner": hetzner, "openstack": openstack, "gce": google, "gke": google, "ec2": aws,
		"gardener": kubernetes, "clusterapi": kubernetes, "rancher": kubernetes, "kubesource": kubernetes,
	} {
		compiled := goCommand(t, ".", "list", "-deps", "./scaler/config/"+name)
		for _, sdk := range []string{hetzner, openstack, google, aws, kubernetes} {
			assert.Equal(t, sdk == own, strings.Contains(compiled, "\n"+sdk), "%s and %s", name, sdk)
		}
	}
}

// The SDK for EC2 takes minutes to compile, so even the tests of other packages do without it.
func TestOnlyThePackagesForEC2CompileTheAWSSDK(t *testing.T) {
	var users []string
	for line := range strings.Lines(goCommand(t, ".", "list", "-test", "-f", `{{.ImportPath}} {{join .Deps " "}}`, "./...")) {
		if name, _, _ := strings.Cut(line, " "); strings.Contains(line, " github.com/aws/") && !strings.HasSuffix(name, "_test") {
			users = append(users, strings.TrimPrefix(name, module+"/"))
		}
	}
	users = slices.Compact(slices.Sorted(slices.Values(users)))
	assert.Equal(t, []string{
		"examples/autoscaler", "examples/autoscaler.test", "examples/ec2", "examples/ec2.test", "fake/ec2api.test", "internal/api.test",
		"internal/fakeapi.test", "provider/ec2", "provider/ec2.test", "scaler/config/ec2", "scaler/config/ec2.test",
	}, users)
}

func TestARehearsalAndTheCoresTestsCompileNoCloudSDK(t *testing.T) {
	compiled := goCommand(t, ".", "list", "-deps", "-test", "./examples/rehearse", "./scaler", "./fake", "./fake/sim", "./internal/plan", "./internal/faults")
	for _, sdk := range []string{"github.com/hetznercloud/", "github.com/gophercloud/", "google.golang.org/api/", "github.com/aws/"} {
		assert.NotContains(t, compiled, "\n"+sdk)
	}
}

func TestEachPublicPackageHasACommentAndAnExample(t *testing.T) {
	for _, layer := range layers() {
		if strings.HasPrefix(layer[0], "internal/") {
			continue
		}
		assert.NotEmpty(t, goCommand(t, layer[0], "list", "-f", "{{.Doc}}", "."), layer[0])
		file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(layer[0], "example_test.go"), nil, 0)
		require.NoError(t, err)
		assert.True(t, slices.ContainsFunc(file.Decls, func(d ast.Decl) bool {
			f, ok := d.(*ast.FuncDecl)
			return ok && strings.HasPrefix(f.Name.Name, "Example")
		}), layer[0])
	}
}

// Go code in the docs is taken from the examples, which are compiled and run.
func TestCodeInTheDocsIsFromAnExample(t *testing.T) {
	read := func(patterns ...string) (text string) {
		for _, pattern := range patterns {
			paths, err := filepath.Glob(pattern)
			require.NoError(t, err)
			for _, path := range paths {
				data, err := os.ReadFile(path)
				require.NoError(t, err)
				text += string(data)
			}
		}
		return text
	}
	squeeze := func(code string) string { return strings.Join(strings.Fields(code), " ") }
	examples := squeeze(read("*/example_test.go", "*/*/example_test.go", "*/*/*/example_test.go"))
	blocks := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(read("README.md", "docs/*.md"), -1)
	require.NotEmpty(t, blocks)
	for _, block := range blocks {
		if !strings.Contains(examples, squeeze(block[1])) {
			assert.Fail(t, "no example has this code", block[1])
		}
	}
}

// Higher versions would force an upgrade on every controller that imports us.
func TestKubernetesVersionsStayWhereTheyAre(t *testing.T) {
	for version, modules := range map[string][]string{
		"v0.35.0": {"k8s.io/api", "k8s.io/apimachinery", "k8s.io/client-go", "k8s.io/component-helpers"},
		"v0.23.3": {"sigs.k8s.io/controller-runtime"},
	} {
		for _, name := range modules {
			assert.Equal(t, version, goCommand(t, ".", "list", "-m", "-f", "{{.Version}}", name), name)
		}
	}
}

// The go command keeps such a flag for itself, and one such as -trace overwrites the file that it names.
func TestNoTestTakesAFlagOfGoTest(t *testing.T) {
	var names []string
	for dir := range strings.Lines(goCommand(t, ".", "list", "-f", "{{.Dir}}", "./...")) {
		files, err := filepath.Glob(filepath.Join(strings.TrimSpace(dir), "*_test.go"))
		require.NoError(t, err)
		for _, file := range files {
			source, err := os.ReadFile(file)
			require.NoError(t, err)
			for _, match := range regexp.MustCompile(`= flag\.\w+\("([\w-]+)"`).FindAllSubmatch(source, -1) {
				names = append(names, string(match[1]))
				assert.Nil(t, flag.Lookup("test."+string(match[1])), "%s: give -%s another name", file, match[1])
			}
		}
	}
	assert.NotEmpty(t, names)
}
