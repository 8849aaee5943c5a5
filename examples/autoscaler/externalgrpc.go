package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net"

	"github.com/nodescale/nodescale/scaler"
	"github.com/nodescale/nodescale/scaler/externalgrpc"
	"github.com/nodescale/nodescale/scaler/kube"
)

// beneathClusterAutoscaler offers the policy's groups, and scales them only as it is told.
func (w *wiring) beneathClusterAutoscaler(c scaler.Config) (engine, error) {
	if err := errors.Join(onlyPods(c), noChoiceOfPods(w.pods.Options())); err != nil {
		return engine{}, err
	}
	options := w.grpc
	if w.check {
		options = externalgrpc.Options{} // its key is a secret
	}
	options.Reserved = w.pods.Options().Reserved
	server, err := externalgrpc.New(c, options)
	run := func(ctx context.Context) error {
		listener, err := net.Listen("tcp", w.grpcAddress)
		if err != nil {
			return fmt.Errorf("-externalgrpc: %w: give a free address, such as 127.0.0.1:8086", err)
		}
		slog.Info("serving Cluster Autoscaler", "address", listener.Addr())
		return server.Serve(ctx, listener)
	}
	return engine{c, run, func(c scaler.Config) error {
		if err := onlyPods(c); err != nil {
			return err
		}
		return w.loader.Locate(server.Update(c))
	}}, w.loader.Locate(err)
}

// onlyPods also means that a policy started without -externalgrpc by mistake still drains its nodes.
func onlyPods(c scaler.Config) error {
	for _, p := range c.Pools {
		if !followsPods(p) {
			return fmt.Errorf("pool %q follows %s, but Cluster Autoscaler goes by pods: give it \"workload: {source: kubernetes}\", or a policy of its own", p.Name, demandOf(p))
		}
	}
	return nil
}

// noChoiceOfPods refuses the settings that say which pods keep a node. A reload cannot change them.
func noChoiceOfPods(o kube.Options) error {
	const refusal = "the workload's %s cannot be followed while Cluster Autoscaler decides on nodes: remove it, and give Cluster Autoscaler %s"
	var faults []error
	if o.ExpendableBelow != nil {
		faults = append(faults, fmt.Errorf(refusal, "expendableBelow", fmt.Sprint("--expendable-pods-priority-cutoff=", *o.ExpendableBelow)))
	}
	if o.EvictLocalStorage {
		faults = append(faults, fmt.Errorf(refusal, "evictLocalStorage", "--skip-nodes-with-local-storage=false"))
	}
	return errors.Join(faults...)
}

// checkMode refuses flags that would otherwise be passed over, and leave the decisions to us.
func (f flags) checkMode() error {
	given := f.grpc.CertFile+f.grpc.KeyFile+f.grpc.ClientCAFile+f.grpc.GPULabel != "" || f.grpc.InsecurePlainText
	flag.Visit(func(set *flag.Flag) { given = given || set.Name == "externalgrpc" })
	if _, _, err := net.SplitHostPort(f.grpcAddress); given && err != nil {
		return fmt.Errorf("the flags for serving Cluster Autoscaler need an address, and %q is none: give -externalgrpc one such as 127.0.0.1:8086", f.grpcAddress)
	}
	return nil
}
