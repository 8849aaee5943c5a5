//go:build integration

package kube_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/fake/hetznerapi"
	"github.com/nodescale/nodescale/internal/kubetest"
	"github.com/nodescale/nodescale/provider"
)

// apply sends each object of a manifest, as kubectl apply --server-side does.
func (c *cluster) apply(manifest string) {
	for document := range strings.SplitSeq(manifest, "\n---\n") {
		var o metav1.PartialObjectMetadata
		require.NoError(c.TB, yaml.Unmarshal([]byte(document), &o))
		resource, _ := meta.UnsafeGuessKindToResource(o.GroupVersionKind())
		root := "/apis"
		if resource.Group == "" {
			root = "/api"
		}
		result := c.Admin.Discovery().RESTClient().Patch(types.ApplyPatchType).AbsPath(root, o.APIVersion).
			NamespaceIfScoped(o.Namespace, o.Namespace != "").Resource(resource.Resource).Name(o.Name).
			Param("fieldManager", "test").Param("fieldValidation", "Strict").Body([]byte(document)).Do(context.Background())
		require.NoError(c.TB, result.Error(), document)
		assert.Empty(c.TB, result.Warnings(), document)
	}
}

// A deployed is one copy of the program, run with the arguments of the Deployment's container.
type deployed struct {
	t          *testing.T
	cmd        *exec.Cmd
	address    string
	cloudCalls atomic.Int32
}

func runDeployed(t *testing.T, c *cluster, name, program string, args []string, cloud http.Handler) *deployed {
	d, dir := &deployed{t: t}, t.TempDir()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		d.cloudCalls.Add(1)
		cloud.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	mounts := strings.NewReplacer("/etc/autoscaler/policy", dir, "/etc/autoscaler/secrets", dir, "owner: my-cluster", "owner: my-cluster, endpoint: '"+server.URL+"/v1'")
	policy := kubetest.Must(c.Admin.CoreV1().ConfigMaps(name).Get(t.Context(), name+"-policy", metav1.GetOptions{}))(t).Data["policy.yaml"]
	require.Contains(t, mounts.Replace(policy), server.URL)
	for file, text := range map[string]string{"policy.yaml": "interval: 1s\n" + mounts.Replace(policy), "token": hetznerapi.Token, "join.yaml": "#cloud-config"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, file), []byte(text), 0o600))
	}
	free := kubetest.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	d.address = free.Addr().String()
	require.NoError(t, free.Close())

	args = slices.Clone(args)
	for i := range args {
		args[i] = mounts.Replace(args[i])
	}
	d.cmd = launch(t, nil, program, append(args, "-kubeconfig", c.Kubeconfig(name), "-listen", d.address)...)
	return d
}

// get returns "" unless the answer is 200.
func (d *deployed) get(route string) string {
	response, err := http.Get("http://" + path.Join(d.address, route))
	if err != nil {
		return ""
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return ""
	}
	return string(kubetest.Must(io.ReadAll(response.Body))(d.t))
}

func (d *deployed) awaitHealth(want string) {
	d.t.Helper()
	kubetest.Await(d.t, want, func() bool { return d.get("healthz") == want+"\n" })
}

func TestRealTheDeploymentHasOneLeaderAndAStatus(t *testing.T) {
	const name = "deployed" // in place of nodescale, whose roles the other tests use
	c, program, ctx := newCluster(t), build(t, "autoscaler"), t.Context()
	c.apply(strings.ReplaceAll(string(kubetest.Must(os.ReadFile("../../examples/autoscaler/deploy.yaml"))(t)), "nodescale", name))

	// Its pods pass the restricted security standard. No kubelet would run them, so processes take their place.
	var pods []corev1.Pod
	awaitOwnPods := func(n int) {
		kubetest.Await(t, "the Deployment's pods", func() bool {
			pods = kubetest.Must(c.Admin.CoreV1().Pods(name).List(ctx, metav1.ListOptions{}))(t).Items
			return len(pods) == n
		})
	}
	awaitOwnPods(2)
	args := pods[0].Spec.Containers[0].Args
	require.NoError(t, c.Admin.AppsV1().Deployments(name).Delete(ctx, name, metav1.DeleteOptions{}))
	awaitOwnPods(0)

	api := hetznerapi.New(c.cloud)
	c.cloud.Group("ccx23-nbg1").SetBootTime(time.Second)
	c.kubelets(func() (nodes []*corev1.Node) {
		for _, s := range api.Servers() {
			if slices.ContainsFunc(c.cloud.Machines(), func(m fake.Machine) bool { return m.ID == s.Machine && m.State == provider.StateRunning }) {
				nodes = append(nodes, kubetest.Node(s.Name, fmt.Sprint("hcloud://", s.ID), provider.Template{Capacity: provider.Resources{provider.CPU: 4000, provider.Memory: 16 * provider.GiB}}))
			}
		}
		return nodes
	})
	first := runDeployed(t, c, name, program, args, api)
	first.awaitHealth("ok")
	second := runDeployed(t, c, name, program, args, api)
	second.awaitHealth("ok: standing by")

	c.Deploy("web", 2, "3", "")
	c.AwaitPods("web", 2, kubetest.Running)
	assert.Zero(t, second.cloudCalls.Load())
	assert.Contains(t, first.get("metrics"), "nodescale_last_pass")
	assert.NotContains(t, second.get("metrics"), "nodescale_last_pass")

	stopped := time.Now()
	require.NoError(t, first.cmd.Process.Signal(syscall.SIGTERM))
	second.awaitHealth("ok")
	t.Logf("the standby led %v after SIGTERM", time.Since(stopped).Round(100*time.Millisecond))
	require.NoError(t, first.cmd.Wait())
	kubetest.Await(t, "the status", func() bool {
		status := kubetest.Must(c.Admin.CoreV1().ConfigMaps(name).Get(ctx, name+"-status", metav1.GetOptions{}))(t).Data["status"]
		return strings.Contains(status, "- name: ccx23-nbg1\n        size: 2\n        ready: 2\n")
	})

	// A rival takes the lease and lets it run out.
	rival := []byte(`{"spec": {"holderIdentity": "rival", "leaseDurationSeconds": 1}}`)
	kubetest.Must(c.Admin.CoordinationV1().Leases(name).Patch(ctx, name, types.MergePatchType, rival, metav1.PatchOptions{}))(t)
	second.awaitHealth("ok: standing by")
	c.Deploy("db", 1, "3", "")
	c.AwaitPods("db", 1, kubetest.Running)
	assert.Len(t, c.cloud.History(), 3)

	require.NoError(t, c.Admin.CoordinationV1().Leases(name).Delete(ctx, name, metav1.DeleteOptions{}))
	kubetest.Await(t, "a new lease", func() bool {
		_, err := c.Admin.CoordinationV1().Leases(name).Get(ctx, name, metav1.GetOptions{})
		return err == nil
	})
}
