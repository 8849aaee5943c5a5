package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/nodescale/nodescale/fake/sim"
)

const (
	day = 24 * time.Hour
	// maxSpan is the simulator's own limit.
	maxSpan = 400 * day
)

// options are the command line. Nil stands for a flag that was not given.
type options struct {
	policies, pools, stockouts []string

	trace, stock, html string
	tune               string
	json, singleUse    bool
	version            bool
	seed               uint64
	start              *time.Time
	duration           *time.Duration
	failedBoots        *float64
	placement          *placement
	joinTime           *time.Duration
	limits             sim.Limits
	changes            []change
}

func parseOptions(args []string, help io.Writer) (o options, err error) {
	flags := flag.NewFlagSet("rehearse", flag.ContinueOnError)
	flags.Func("policy", "policy `file`; repeat it to compare (default: the built-in policy, with its faults)", appendTo(&o.policies))
	flags.StringVar(&o.trace, "trace", "", "CSV `file` with submit_seconds, duration_seconds, cpu, memory, gpu and labels,\nor from sacct -P or a CI system; or \"generated\" or \"none\"\n(default: none with -stock or if a policy has a schedule, otherwise a generated week)")
	flags.Func("pool", "give the jobs only to the pool of this `name`; repeat it to list several, in order", appendTo(&o.pools))
	flags.BoolVar(&o.singleUse, "single-use", false, "each node takes one job, and is then removed")
	flags.Func("placement", "`way` to pick a job's node: pack for the fullest with room, or spread for the emptiest (default pack)", setTo(&o.placement, parsePlacement))
	flags.Func("join-time", "`time` from the end of a node's boot until it takes jobs (default "+formatDuration(sim.DefaultJoinTime)+")", setTo(&o.joinTime, parseDuration))
	flags.Func("stockout", "sell out `GROUP,FROM,UNTIL`, as in '*-east,1d9h,1d12h', or GROUP,busiest; may repeat.\nOrders are refused, unless you add ,late (they fail after 45s), ,late=2m or ,silent", appendTo(&o.stockouts))
	flags.StringVar(&o.stock, "stock", "", "CSV `file` with seconds, group and stock: what each group can supply from that time on")
	flags.Func("failed-boots", "`share` of boots that fail, such as 5%", setTo(&o.failedBoots, parseShare))
	flags.Func("new-image", "`time` at which every group gets a new revision, such as 36h; may repeat.\nAdd ,broken for one whose machines never join", o.addChange(parseNewImage))
	flags.Func("interrupt", "at `TIME,SHARE`, as in 36h,25%, that share of the machines gets two minutes' notice; may repeat", o.addChange(parseInterruption))
	flags.Uint64Var(&o.seed, "seed", 1, "seed of the failed boots and of the generated week")
	flags.Func("start", "`time` at which the run begins, such as 2027-03-22 or 2027-03-22T06:00+01:00\n(default: the trace's first timestamp, or Monday 2027-01-04 in UTC)", setTo(&o.start, parseStart))
	flags.Func("duration", "least `time` to run for, such as 14d (default: until the jobs end, or with none the length of -stock, or 7d)", setTo(&o.duration, parseDuration))
	flags.Func("max-wait", "fail if a job waits longer than this `time`", setTo(&o.limits.WaitWorst, parseDuration))
	flags.Func("max-wait-p95", "fail if the 95th percentile of waits is above this `time`", setTo(&o.limits.WaitP95, parseDuration))
	flags.Func("max-cost", "fail if the cost is above this `amount`", setTo(&o.limits.Cost, parseAmount))
	flags.Func("tune", "search for the cheapest idle timeout, headroom and minimum that meet the limits,\nand write the policy with them to this `file`", func(path string) error {
		if o.tune = path; path == "" || strings.HasPrefix(path, "-") {
			return errors.New("name the file to write, such as tuned.yaml")
		}
		return nil
	})
	flags.BoolVar(&o.json, "json", false, "print one JSON object for each policy, one to a line")
	flags.StringVar(&o.html, "html", "", "also write a report with charts to this `file`")
	flags.BoolVar(&o.version, "version", false, "print the version, and exit")

	flags.SetOutput(io.Discard)
	switch err := flags.Parse(args); {
	case errors.Is(err, flag.ErrHelp):
		flags.SetOutput(help)
		flags.Usage()
		return o, err
	case err != nil:
		return o, fmt.Errorf("%w (-h lists the flags)", err)
	case flags.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q: name a trace with -trace, and each policy with -policy", flags.Arg(0))
	}
	return o, nil
}

func (o *options) addChange(parse func(string) (change, error)) func(string) error {
	return func(text string) error {
		c, err := parse(text)
		o.changes = append(o.changes, c)
		return err
	}
}

func appendTo(list *[]string) func(string) error {
	return func(text string) error {
		*list = append(*list, text)
		return nil
	}
}

func setTo[T any](target **T, parse func(string) (T, error)) func(string) error {
	return func(text string) error {
		value, err := parse(strings.TrimSpace(text))
		*target = &value
		return err
	}
}

// parseDuration is [time.ParseDuration] with whole days in front.
func parseDuration(text string) (time.Duration, error) {
	days, rest, hasDays := strings.Cut(text, "d")
	if !hasDays {
		days, rest = "0", text
	} else if rest == "" {
		rest = "0"
	}
	n, daysErr := strconv.ParseUint(days, 10, 16)
	d, restErr := time.ParseDuration(rest)
	if daysErr != nil || restErr != nil || d < 0 || d > maxSpan || time.Duration(n)*day > maxSpan-d {
		return 0, errors.New("give a time with its unit, such as 90s, 36h or 1d12h, of at most 400d")
	}
	return time.Duration(n)*day + d, nil
}

func parseStart(text string) (time.Time, error) { return parseTime(text, time.UTC) }

// parseTime reads the ISO forms. One with no offset is in the given zone.
func parseTime(text string, zone *time.Location) (time.Time, error) {
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.ParseInLocation(layout, strings.Replace(text, " ", "T", 1), zone); err == nil && t.Year() >= 1970 {
			return t, nil
		}
	}
	return time.Time{}, errors.New("give a date from 1970 on, such as 2027-03-22, 2027-03-22T06:00 or 2027-03-22T06:00+01:00")
}

func parseShare(text string) (float64, error) {
	number, percent := strings.CutSuffix(text, "%")
	share, err := parseAmount(strings.TrimSpace(number))
	if percent {
		share /= 100
	}
	if err != nil || share > 1 {
		return 0, errors.New("give a share from 0 to 1, such as 0.05, or a percentage, such as 5%")
	}
	return share, nil
}

func parseAmount(text string) (float64, error) {
	n, err := strconv.ParseFloat(text, 64)
	if err != nil || n < 0 || math.IsNaN(n) || math.IsInf(n, 0) {
		return 0, errors.New("give a number of 0 or more, with no currency or separator")
	}
	return n, nil
}
