package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/nodescale/nodescale/scaler"
	"github.com/nodescale/nodescale/schedule"
)

// maxChanges keeps a rule that fires every minute from filling the screen.
const maxChanges = 60

// check sets everything up as for a run, and then shows each pool's bounds over a week.
func check(ctx context.Context, w *wiring, now time.Time, out io.Writer) error {
	err := w.start(ctx, nil)
	if err != nil {
		return err
	}
	var text strings.Builder
	fmt.Fprintf(&text, "%s is valid. No secret was read, and no cloud asked.\n", w.policy)
	for _, warning := range w.loader.Warnings() {
		fmt.Fprintf(&text, "warning: %s\n", warning)
	}
	for _, p := range w.engine.config.Pools {
		if w.grpcAddress != "" {
			fmt.Fprintf(&text, "\nPool %q follows Cluster Autoscaler, up to %d.\n", p.Name, p.Max)
		} else if err := preview(&text, p, now); err != nil {
			return err
		}
		var groups []string
		for _, g := range p.Groups {
			groups = append(groups, g.Nodes.Name())
		}
		fmt.Fprintf(&text, "  Its groups are %q.\n", groups)
		for _, name := range p.Totals {
			fmt.Fprintf(&text, "  It counts towards the total %q: %s.\n", name, capsOf(w.engine.config.Totals[name]))
		}
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	_, err = io.WriteString(table, text.String())
	return cmp.Or(err, table.Flush())
}

func preview(text *strings.Builder, p scaler.Pool, now time.Time) error {
	fmt.Fprintf(text, "\nPool %q follows %s.\n", p.Name, demandOf(p))
	rules, err := schedule.New(p.Schedule...)
	if err != nil {
		return err
	}
	zone := time.UTC
	if len(p.Schedule) > 0 {
		if zone, err = time.LoadLocation(p.Schedule[0].Zone); err != nil {
			return err
		}
	}
	line := func(when string, b schedule.Bounds) {
		fmt.Fprintf(text, "  %s\t%d%s to %d%s", when, b.Min, byRule(b.MinRule), b.Max, byRule(b.MaxRule))
		if b.HeadroomRule != "" {
			fmt.Fprintf(text, ", headroom %d%s", b.Headroom, byRule(b.HeadroomRule))
		}
		if b.Paused {
			text.WriteString(", paused" + byRule(b.FreezeRule))
		} else if b.NoShrink {
			text.WriteString(", not shrinking" + byRule(b.FreezeRule))
		}
		text.WriteString("\n")
	}
	base, shown := schedule.Bounds{Min: p.Min, Max: p.Max, Headroom: p.Headroom.Count, Paused: p.Paused, NoShrink: p.NoShrink}, 0
	line("now", rules.At(now, base))
	for change := range rules.Preview(now, now.AddDate(0, 0, 7), base) {
		if shown++; shown > maxChanges {
			text.WriteString("  and so on\n")
			break
		}
		line(change.At.In(zone).Format("Mon 2 Jan 15:04 MST"), change.Bounds)
	}
	return nil
}

func capsOf(t scaler.Total) string {
	var caps []string
	if t.Nodes == 1 {
		caps = append(caps, "1 node")
	} else if t.Nodes > 1 {
		caps = append(caps, fmt.Sprintf("%d nodes", t.Nodes))
	}
	if len(t.Resources) > 0 {
		caps = append(caps, t.Resources.String())
	}
	if t.HourlyCost > 0 {
		caps = append(caps, fmt.Sprintf("a cost of %g an hour", t.HourlyCost))
	}
	return cmp.Or(strings.Join(caps, ", "), "no cap")
}

func byRule(name string) string {
	if name == "" {
		return ""
	}
	return fmt.Sprintf(" (%q)", name)
}

func demandOf(p scaler.Pool) string {
	switch w := p.Workload.(type) {
	case nil:
		return "the cluster's pods"
	case fmt.Stringer:
		return w.String()
	default:
		return "its minimum and schedule alone, and takes every node to be idle"
	}
}
