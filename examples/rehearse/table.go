package main

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

// A figure is one measure, with its value under each policy.
type figure struct {
	Label  string
	Values []string
}

func figures(outcomes []*outcome) (all []figure) {
	add := func(label string, value func(o *outcome) string) {
		f := figure{Label: label}
		for _, o := range outcomes {
			f.Values = append(f.Values, value(o))
		}
		if slices.ContainsFunc(f.Values, func(v string) bool { return v != notApplicable }) {
			all = append(all, f)
		}
	}
	count := func(label string, n func(o *outcome) int) {
		add(label, func(o *outcome) string { return formatNumber(n(o), 0) })
	}
	if outcomes[0].Jobs > 0 {
		for _, pool := range poolsToTellApart(outcomes) {
			count("jobs for pool "+clip(pool), func(o *outcome) int { return o.jobsByPool[pool] })
		}
		count("jobs finished", func(o *outcome) int { return o.Finished })
		count("jobs killed", func(o *outcome) int { return o.Killed })
		add("jobs restarted", func(o *outcome) string { return countOrDash(o.scarcity.Restarts) })
		add("mean wait", func(o *outcome) string { return formatDuration(o.WaitMean) })
		add("median wait", func(o *outcome) string { return formatDuration(o.WaitMedian) })
		add("95th percentile wait", func(o *outcome) string { return formatDuration(o.WaitP95) })
		add("worst wait", func(o *outcome) string { return formatDuration(o.WaitWorst) })
	}
	add("time below the minimum", func(o *outcome) string { return shareOrDash(o.scarcity.BelowMinimum) })
	add("time with none ready", func(o *outcome) string { return shareOrDash(o.scarcity.NoneReady) })
	count("groups sold out", func(o *outcome) int { return o.soldOut })
	count("orders refused", func(o *outcome) int { return o.journal.refused })
	count("boots failed", func(o *outcome) int { return o.journal.failedBoots })
	count("machines created", func(o *outcome) int { return o.Machines })
	add("machines ordered as hedges", func(o *outcome) string { return countOrDash(o.scarcity.Hedges) })
	add("machines ordered as probes", func(o *outcome) string { return countOrDash(o.scarcity.Probes) })
	add("machines never delivered", func(o *outcome) string { return countOrDash(o.scarcity.Undelivered) })
	add("machines reclaimed", func(o *outcome) string { return countOrDash(o.scarcity.Reclaimed) })
	add("machines replaced", func(o *outcome) string {
		if o.journal.replaced == 0 {
			return notApplicable
		}
		return formatNumber(o.journal.replaced, 0)
	})
	add("time with a roll stalled", func(o *outcome) string {
		if o.journal.stalled == 0 {
			return notApplicable
		}
		return formatDuration(o.journal.stalled)
	})
	count("machines at the peak", func(o *outcome) int { return o.Peak })
	count("machines leaked", func(o *outcome) int { return o.Leaked })
	count("API calls", func(o *outcome) int { return o.APICalls })
	add("node-hours", func(o *outcome) string { return formatNumber(o.NodeHours, 1) })
	add("cost", func(o *outcome) string { return formatNumber(cents(o.Cost), 2) })
	add("of it, on failed starts", func(o *outcome) string {
		if len(o.timeline.NeverUp) == 0 {
			return notApplicable
		}
		cost := 0.0
		for _, m := range o.timeline.NeverUp {
			cost += m.Cost
		}
		return formatNumber(cents(cost), 2)
	})
	add("verdict", (*outcome).verdict)
	return all
}

// poolsToTellApart names the pools of the policies that have several.
func poolsToTellApart(outcomes []*outcome) (pools []string) {
	for _, o := range outcomes {
		for _, pool := range o.policy.pools {
			if len(o.policy.pools) > 1 && !slices.Contains(pools, pool) {
				pools = append(pools, pool)
			}
		}
	}
	return pools
}

func (o *outcome) verdict() string {
	if len(o.failures) > 0 {
		return "failed"
	}
	return "passed"
}

// writeTable puts the policies side by side.
func writeTable(out io.Writer, s *scenario, outcomes []*outcome) error {
	var text strings.Builder
	for _, f := range s.facts() {
		fmt.Fprintf(&text, "%-10s%s\n", f.Label, clipSentence(f.Text))
	}
	text.WriteString("\n")
	for _, o := range outcomes {
		text.WriteString("\t" + clip(o.policy.name))
	}
	for _, f := range figures(outcomes) {
		fmt.Fprintf(&text, "\n%s\t%s", f.Label, strings.Join(f.Values, "\t"))
	}
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	if _, err := fmt.Fprintln(table, text.String()); err != nil {
		return err
	}
	return table.Flush()
}

// writeSummary is the short form, for the built-in policy.
func writeSummary(out io.Writer, s *scenario, o *outcome) error {
	during := " in " + plural(len(s.stockouts), "stockout")
	if len(s.stockouts) == 1 {
		during = fmt.Sprintf(" in a stockout from hour %.0f", s.stockouts[0].from.Hours())
	}
	_, err := fmt.Fprintf(out, `jobs       %d submitted, %d finished, %d killed
placement  %s
waiting    mean %v, median %v, 95th percentile %v, worst %v
faults     %d orders refused%s, %d failed boots
machines   %d created, %d at the peak, %d leaked
spent      %.0f node-hours, cost %.2f, %d API calls
`,
		o.Jobs, o.Finished, o.Killed,
		s.nodesFact().Text,
		o.WaitMean.Round(time.Second), o.WaitMedian.Round(time.Second), o.WaitP95.Round(time.Second), o.WaitWorst.Round(time.Second),
		o.journal.refused, during, o.journal.failedBoots,
		o.Machines, o.Peak, o.Leaked,
		o.NodeHours, cents(o.Cost), o.APICalls)
	return err
}

func writeJSON(out io.Writer, s *scenario, outcomes []*outcome) error {
	type object struct {
		Policy      string  `json:"policy,omitempty"`
		Placement   string  `json:"placement,omitempty"`
		Jobs        int     `json:"jobs"`
		Finished    int     `json:"finished"`
		Killed      int     `json:"killed"`
		Leaked      int     `json:"leaked"`
		WaitMean    float64 `json:"wait_mean_seconds"`
		WaitMedian  float64 `json:"wait_median_seconds"`
		WaitP95     float64 `json:"wait_p95_seconds"`
		WaitWorst   float64 `json:"wait_worst_seconds"`
		Refused     int     `json:"refused_orders"`
		FailedBoots int     `json:"failed_boots"`
		Machines    int     `json:"machines"`
		Peak        int     `json:"peak_machines"`
		NodeHours   float64 `json:"node_hours"`
		Cost        float64 `json:"cost"`
		APICalls    int     `json:"api_calls"`
		Replaced    int     `json:"replaced_machines,omitempty"`
		Stalled     float64 `json:"stalled_seconds,omitempty"`
		scarcity
		Failures []string    `json:"failures,omitempty"`
		Tuning   *tuningJSON `json:"tuning,omitempty"`
	}
	for _, o := range outcomes {
		err := json.NewEncoder(out).Encode(object{
			o.policy.path, s.placement.name, o.Jobs, o.Finished, o.Killed, o.Leaked,
			cents(o.WaitMean.Seconds()), o.WaitMedian.Seconds(), o.WaitP95.Seconds(), o.WaitWorst.Seconds(),
			o.journal.refused, o.journal.failedBoots, o.Machines, o.Peak, cents(o.NodeHours), cents(o.Cost), o.APICalls,
			o.journal.replaced, o.journal.stalled.Seconds(), o.scarcity, o.failures, o.tuning.asJSON(),
		})
		if err != nil {
			return err
		}
	}
	return nil
}
