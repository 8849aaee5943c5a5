// Rehearse replays demand against scaling policies on a fake cloud, and says how each fared.
//
// Alone it takes the built-in policy.yaml through a generated week, with a three-hour
// stockout and 5% failed boots. To compare two policies on a trace of your own:
//
//	rehearse -policy now.yaml -policy next.yaml -trace week.csv \
//		-stockout '*-nbg1,1d9h,1d12h' -max-wait 10m -html report.html
//
// To see how well a pool keeps its minimum on recorded spot stock:
//
//	rehearse -policy spot.yaml -stock stock.csv
//
// To find the cheapest settings under which 95% of jobs start within 30 seconds:
//
//	rehearse -policy now.yaml -trace week.csv -max-wait-p95 30s -tune next.yaml
//
// It exits with 1 if a limit was passed, a job did not finish or a machine leaked, and with 2
// if there is no verdict, as on bad input. docs/testing.md is the manual.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
)

const (
	exitPassed    = 0
	exitFailed    = 1
	exitNoVerdict = 2
)

func main() {
	debug.SetGCPercent(300) // a replay keeps little and throws much away, so some memory buys much time
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	context.AfterFunc(ctx, stop) // a second interrupt ends the program even while it reads
	status := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(status)
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	var failures []string
	o, err := parseOptions(args, stdout)
	if err == nil && o.version {
		build, _ := debug.ReadBuildInfo() // a module's build always has it
		_, err = fmt.Fprintln(stdout, "rehearse", build.Main.Version)
	} else if err == nil {
		failures, err = compare(ctx, o, stdout, stderr)
	}
	switch {
	case errors.Is(err, flag.ErrHelp):
	case errors.Is(err, context.Canceled):
		complain(stderr, []string{"interrupted"})
		return exitNoVerdict
	case err != nil:
		complain(stderr, strings.Split(err.Error(), "\n"))
		return exitNoVerdict
	case len(failures) > 0:
		complain(stderr, failures)
		return exitFailed
	}
	return exitPassed
}

func complain(stderr io.Writer, lines []string) {
	for _, line := range lines {
		_, _ = fmt.Fprintln(stderr, "rehearse:", printable(line)) // there is nowhere else to say so
	}
}

// compare checks all input first, so that a mistake in the last policy costs no waiting.
func compare(ctx context.Context, o options, stdout, stderr io.Writer) (failures []string, err error) {
	policies, err := loadPolicies(ctx, o.policies)
	if err != nil {
		return nil, err
	}
	s, err := newScenario(o, policies)
	if err != nil {
		return nil, err
	}
	rehearsals, err := s.prepareAll(ctx, policies)
	if err := errors.Join(err, canJudge(o.limits, s, policies), checkOutputs(o), canTune(o, s, policies)); err != nil {
		return nil, err
	}
	for _, warning := range s.warnings {
		complain(stderr, []string{"warning: " + warning})
	}

	if o.tune != "" {
		return s.tune(ctx, o, policies[0], stdout, stderr)
	}

	outcomes, err := s.rehearseAll(ctx, rehearsals, o.limits, stderr)
	if err != nil {
		return nil, err
	}
	for _, result := range outcomes {
		failures = append(failures, result.complaints()...)
	}
	switch {
	case o.json:
		err = writeJSON(stdout, s, outcomes)
	case len(o.policies) == 0 && s.stock == nil && len(s.changes) == 0 && !s.acceptsInVain():
		err = writeSummary(stdout, s, outcomes[0])
	default:
		err = writeTable(stdout, s, outcomes)
	}
	if err == nil && o.html != "" {
		err = writePage(o.html, newPage(s, outcomes))
	}
	return failures, err
}
