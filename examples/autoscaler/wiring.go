package main

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/nodescale/nodescale/scaler"
	"github.com/nodescale/nodescale/scaler/config"
	"github.com/nodescale/nodescale/scaler/config/clusterapi"
	"github.com/nodescale/nodescale/scaler/config/ec2"
	"github.com/nodescale/nodescale/scaler/config/gardener"
	"github.com/nodescale/nodescale/scaler/config/gce"
	"github.com/nodescale/nodescale/scaler/config/gke"
	"github.com/nodescale/nodescale/scaler/config/hetzner"
	"github.com/nodescale/nodescale/scaler/config/httpsource"
	"github.com/nodescale/nodescale/scaler/config/kubesource"
	"github.com/nodescale/nodescale/scaler/config/openstack"
	"github.com/nodescale/nodescale/scaler/config/rancher"
	"github.com/nodescale/nodescale/scaler/kube"
)

// The wiring makes what a policy names. Under -check it reads no secret and looks for no credentials.
type wiring struct {
	flags
	loader *config.Loader
	pods   kubesource.Source
	home   home

	mu     sync.Mutex
	engine engine
	hasRun bool
}

func newWiring(f flags) *wiring {
	w := &wiring{flags: f}
	w.loader = &config.Loader{Path: f.policy, CheckOnly: f.check, Factories: config.Factories{
		Providers: map[string]config.ProviderFactory{
			"hetzner": hetzner.Provider, "openstack": openstack.Provider, "ec2": ec2.Provider, "gce": gce.Provider, "gke": gke.Provider,
			"gardener": gardener.Provider(f.kubeconfig), "clusterapi": clusterapi.Provider(f.kubeconfig), "rancher": rancher.Provider(f.kubeconfig),
		},
		Workloads: map[string]config.WorkloadFactory{"kubernetes": w.pods.Workload, "http": httpsource.Workload},
	}}
	return w
}

// An engine is whatever runs the policy.
type engine struct {
	config scaler.Config // the last that it took
	run    func(context.Context) error
	update func(scaler.Config) error
}

// start finds every fault of the policy, and runs nothing yet.
func (w *wiring) start(ctx context.Context, onReport func(scaler.Report)) error {
	c, err := w.loader.Load(ctx)
	if err != nil {
		return err
	}
	if w.home, err = w.findHome(); err != nil {
		return err
	}
	c.Store, c.OnReport, c.DryRun = w.home.store, w.home.withStatus(onReport), w.dryRun
	w.engine, err = w.build(c)
	return err
}

func (w *wiring) build(c scaler.Config) (engine, error) {
	if w.grpcAddress != "" {
		return w.beneathClusterAutoscaler(c)
	}
	if !slices.ContainsFunc(c.Pools, followsPods) {
		s, err := scaler.New(c)
		return engine{c, s.Run, func(c scaler.Config) error {
			if slices.ContainsFunc(c.Pools, followsPods) {
				return errors.New("no pool took its demand from Kubernetes at the start: restart to add the first")
			}
			return s.Update(c)
		}}, err
	}
	client, err := kubesource.Client(w.kubeconfig, w.check)
	if err != nil {
		return engine{}, err
	}
	a, err := kube.New(client, c, w.pods.Options())
	return engine{c, a.Start, a.Update}, err
}

func followsPods(p scaler.Pool) bool { return p.Workload == nil }

// run scales until ctx ends.
func (w *wiring) run(ctx context.Context) error {
	e, err := w.takeEngine()
	if err != nil {
		return err
	}
	return e.run(ctx)
}

// takeEngine makes a new one for each later turn as the leader, as what the last one knew is stale.
func (w *wiring) takeEngine() (engine, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.hasRun {
		e, err := w.build(w.engine.config)
		if err != nil {
			return engine{}, err
		}
		w.engine = e
	}
	w.hasRun = true
	return w.engine, nil
}

func (w *wiring) reload(ctx context.Context) error {
	c, err := w.loader.Load(ctx)
	if err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	c.Store, c.OnReport, c.DryRun = w.home.store, w.engine.config.OnReport, w.dryRun
	if err := w.engine.update(c); err != nil {
		return err
	}
	w.engine.config = c
	return nil
}
