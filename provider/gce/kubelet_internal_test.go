package gce

import (
	"testing"

	"github.com/stretchr/testify/require"
	compute "google.golang.org/api/compute/v1"

	"github.com/nodescale/nodescale/provider"
)

// No setting of the kubelet reserves a negative amount, with which a node would offer more than it has.
func FuzzKubelet(f *testing.F) {
	f.Add("AUTOSCALER_ENV_VARS: kube_reserved=cpu=60m,memory=1Gi;evictionHard=memory.available=5%;os=linux;ephemeral_storage_local_ssd_count=1\nNODE_TAINTS: a=b:NoSchedule", "maxPods: 32")
	f.Add("KUBELET_ARGS: --max-pods=8 --system-reserved=ephemeral-storage=9Gi --eviction-hard=nodefs.available<1Gi\nNODE_LABELS: a=b", "kubeReserved: {cpu: 1, memory: 1e9}\nevictionHard: {memory.available: 100%}")
	f.Fuzz(func(t *testing.T, kubeEnv, config string) {
		metadata := &compute.Metadata{Items: []*compute.MetadataItems{{Key: "kube-env", Value: &kubeEnv}, {Key: "kubelet-config", Value: &config}}}
		env, err := readKubeEnv(metadata)
		if err != nil {
			return
		}
		template := provider.Template{
			Capacity: provider.Resources{provider.CPU: 4 * provider.Core, provider.Memory: 16 * provider.GiB}, Labels: env.labels(), Taints: env.taints(),
		}
		k, _ := readKubelet(metadata, env)
		k.reserve(&template, &compute.InstanceProperties{Disks: []*compute.AttachedDisk{{Boot: true, DiskSizeGb: 100}, {Type: "SCRATCH"}}})
		for name, amount := range template.Reserved {
			require.GreaterOrEqual(t, amount, int64(0), name)
		}
	})
}
