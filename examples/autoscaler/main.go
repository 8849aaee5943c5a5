// Autoscaler runs a policy file, with every provider wired in. It creates machines, which cost
// money, and removes those of its groups. Run one at a time, unless the state is a ConfigMap:
// then the replicas elect a leader, as in deploy.yaml.
//
//	go run ./examples/autoscaler -policy examples/autoscaler/policy.yaml -check   # reads no secret, calls nothing
//	go run ./examples/autoscaler -policy policy.yaml -dry-run                     # only says what it would do
//	go run ./examples/autoscaler -policy policy.yaml
//	go run ./examples/autoscaler -policy policy.yaml -externalgrpc 127.0.0.1:8086  # beneath Cluster Autoscaler
//
// SIGHUP reloads the policy, and a bad one leaves the old in force. The manual is docs/operating.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/nodescale/nodescale/scaler/config"
	"github.com/nodescale/nodescale/scaler/externalgrpc"
)

type flags struct {
	policy, state, kubeconfig, listen string
	check, dryRun                     bool
	level                             slog.Level

	grpcAddress string
	grpc        externalgrpc.Options
}

func main() {
	var f flags
	flag.StringVar(&f.policy, "policy", "", "the policy `file`, in YAML or JSON")
	flag.BoolVar(&f.check, "check", false, "check the policy, preview the coming week's schedule, and exit")
	flag.BoolVar(&f.dryRun, "dry-run", false, "only log what would be done")
	flag.StringVar(&f.state, "state", "nodescale-state.json", "where to keep state: a `file`, or configmap:NAMESPACE/NAME, with which replicas elect a leader")
	flag.StringVar(&f.kubeconfig, "kubeconfig", "", "the cluster's `file` (default: as kubectl finds it, or else the pod's own account)")
	flag.StringVar(&f.listen, "listen", "127.0.0.1:9470", "the `address` of /metrics, /healthz and /status; empty for none")
	flag.TextVar(&f.level, "log-level", slog.LevelInfo, "debug, info, warn or error")
	flag.StringVar(&f.grpcAddress, "externalgrpc", "", "leave the decisions to Cluster Autoscaler, and serve it at this `address`")
	flag.StringVar(&f.grpc.CertFile, "tls-cert", "", "for -externalgrpc: the server's certificate `file`")
	flag.StringVar(&f.grpc.KeyFile, "tls-key", "", "for -externalgrpc: its key `file`")
	flag.StringVar(&f.grpc.ClientCAFile, "tls-client-ca", "", "for -externalgrpc: the `file` of the authority that signed Cluster Autoscaler's certificate")
	flag.BoolVar(&f.grpc.InsecurePlainText, "insecure-plain-text", false, "for -externalgrpc: serve without TLS beyond loopback, to anyone")
	flag.StringVar(&f.grpc.GPULabel, "gpu-label", "", "for -externalgrpc: a `label` that only GPU nodes have")
	version := flag.Bool("version", false, "print the version, and exit")
	flag.Parse()
	if *version {
		build, _ := debug.ReadBuildInfo() // a module's build always has it
		fmt.Println("autoscaler", build.Main.Version)
		return
	}
	slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: f.level})))

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal then ends it at once
	if err := run(ctx, f); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, f flags) error {
	if f.policy == "" || flag.NArg() > 0 {
		return errors.New("name one policy file with -policy, and give no other arguments; -help lists the flags")
	}
	if err := f.checkMode(); err != nil {
		return err
	}
	w := newWiring(f)
	if f.check {
		return unlessStuck(ctx, func() error { return check(ctx, w, time.Now(), os.Stdout) })
	}
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)

	watch := &watch{}
	if err := unlessStuck(ctx, func() error { return w.start(ctx, watch.observe) }); err != nil {
		return err
	}
	if err := watch.serve(f.listen); err != nil {
		return err
	}
	if !f.dryRun {
		if err := unlessStuck(ctx, func() error { return config.CheckStore(ctx, w.home.store) }); err != nil {
			return fmt.Errorf("-state %s cannot be used: %w; mend that, or name a place that this program may read and write", f.state, err)
		}
	}

	ended := make(chan error)
	go func() { ended <- w.lead(ctx, watch.standBy, w.run) }()
	for {
		select {
		case <-hangups:
			watch.reloaded(w.reload(ctx))
		case err := <-ended:
			slog.Info("stopped; the machines stay as they are")
			return err
		}
	}
}

// unlessStuck leaves step behind after a signal or a minute, since nothing can interrupt the read of a file.
func unlessStuck(ctx context.Context, step func() error) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	done := make(chan error, 1)
	go func() { done <- step() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return fmt.Errorf("the start did not finish (%w): look for a file that blocks, such as a pipe with no writer", context.Cause(ctx))
	}
}
