package replicas_test

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/internal/kubetest"
	"github.com/nodescale/nodescale/internal/replicas"
)

var recordAs = flag.String("record-as", "", "first write this release's ledger to testdata/upgrade/`name`.json") //nolint:gochecknoglobals // flags are registered before the tests start

const ledgerKey = "nodescale/replicas"

func (w *world) ledger() string { return w.Get("machinedeployments", "a").GetAnnotations()[ledgerKey] }

// midway stops before the controller has seen an order for 3, and the withdrawal of one of those.
// Released samples depend on it, so it must not change.
func midway(t *testing.T) *world {
	w := newWorld(t, kubetest.ClusterAPI)
	g, all := w.running(3)
	require.NoError(t, g.Remove(t.Context(), all[1].ID))
	w.elapse(time.Minute)
	w.grow(g, "burst", 3)
	require.NoError(t, g.Remove(t.Context(), "machines/a/burst.3"))
	return w
}

func TestAnUpgradeCarriesOnFromEachReleasesLedger(t *testing.T) {
	if *recordAs != "" {
		require.NoError(t, os.WriteFile("testdata/upgrade/"+*recordAs+".json", []byte(midway(t).ledger()+"\n"), 0o600))
	}
	paths := kubetest.Must(filepath.Glob("testdata/upgrade/*.json"))(t)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			w, sample := midway(t), string(kubetest.Must(os.ReadFile(path))(t))
			w.editOwner(func(o *replicas.Object, _ replicas.Fields, _ string) { replicas.Annotate(o, ledgerKey, sample) })
			g := w.open()
			w.grow(g, "burst", 3) // as after a lost reply
			w.elapse(time.Minute)
			w.elapse(time.Minute)

			var listed []string
			for _, in := range w.list(g) {
				listed = append(listed, strings.TrimPrefix(in.ID, "machines/a/")+" "+in.State.String())
			}
			assert.Equal(t, []string{"boot0.1 running", "boot2.1 running", "burst.1 running", "burst.2 running"}, listed)
			assert.Equal(t, 4, w.Replicas("a"))
			assert.Len(t, w.Cloud.Machines(), 4)
		})
	}
}

// Whatever a ledger says, a listing is refused or has each Machine, and the count stays as it is.
func FuzzLedger(f *testing.F) {
	for _, path := range []string{"ledger-format-1.json", "upgrade/release-2.json"} {
		data, err := os.ReadFile("testdata/" + path)
		require.NoError(f, err)
		f.Add(string(data))
	}
	f.Fuzz(func(t *testing.T, text string) {
		w := newWorld(t, kubetest.ClusterAPI)
		w.running(2)
		w.editOwner(func(o *replicas.Object, _ replicas.Fields, _ string) { replicas.Annotate(o, ledgerKey, text) })
		all, err := w.open().Instances(t.Context())
		require.Equal(t, 2, w.Replicas("a"))
		if err != nil {
			require.Equal(t, text, w.ledger())
			return
		}
		var names []string
		for _, in := range all {
			names = append(names, in.Name)
		}
		require.Subset(t, names, w.names())
	})
}
