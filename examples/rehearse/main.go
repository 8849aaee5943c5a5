// Rehearse replays a week of demand against a scaling policy, through a three-hour
// stockout and 5% failed boots, and says how the policy fared.
//
//	go run ./examples/rehearse [-trace week.csv] [-seed 1] [-json]
//
// It exits with status 1 if a job did not finish or a machine leaked.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"

	"github.com/nodescale/nodescale/fake/sim"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1:], os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "rehearse:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, out io.Writer) error {
	flags := flag.NewFlagSet("rehearse", flag.ExitOnError)
	trace := flags.String("trace", "", "CSV `file` with submit_seconds, duration_seconds, cpu, memory and gpu (default: a generated week)")
	seed := flags.Uint64("seed", 1, "seed of the failed boots and of the generated week")
	asJSON := flags.Bool("json", false, "print one JSON object")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if flags.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q: name a trace with -trace", flags.Arg(0))
	}

	jobs, err := loadJobs(*trace, *seed)
	if err != nil {
		return err
	}
	outcome, err := rehearse(ctx, jobs, *seed)
	if err != nil {
		return err
	}
	write := outcome.writeTable
	if *asJSON {
		write = outcome.writeJSON
	}
	if err := write(out); err != nil {
		return err
	}
	if outcome.Finished < outcome.Jobs || outcome.Leaked > 0 {
		return fmt.Errorf("%d jobs did not finish and %d machines leaked", outcome.Jobs-outcome.Finished, outcome.Leaked)
	}
	return nil
}

func loadJobs(path string, seed uint64) ([]sim.Job, error) {
	if path == "" {
		return generateWeek(seed), nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	jobs, err := sim.ReadTrace(file)
	if err := errors.Join(err, file.Close()); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return jobs, nil
}
