package main

import (
	"fmt"
	"math"
	"slices"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/scaler"
)

// scarcity holds the figures that only some runs have. Nil is one that does not apply.
type scarcity struct {
	BelowMinimum *float64 `json:"below_minimum_share,omitempty"`
	NoneReady    *float64 `json:"none_ready_share,omitempty"`
	Reclaimed    *int     `json:"reclaimed_machines,omitempty"`
	Restarts     *int     `json:"job_restarts,omitempty"`
	Undelivered  *int     `json:"undelivered_machines,omitempty"`
	Hedges       *int     `json:"hedge_machines,omitempty"`
	Probes       *int     `json:"probe_machines,omitempty"`
}

func (s *scenario) scarcityOf(o *outcome) (f scarcity) {
	if s.stock != nil {
		f.Reclaimed = &o.Reclaimed
		if slices.ContainsFunc(o.journal.minimums, func(m minimum) bool { return m.nodes > 0 }) {
			f.BelowMinimum, f.NoneReady = &o.BelowMinimum, &o.NoneReady
		}
	}
	if o.Interrupted > 0 {
		f.Restarts = &o.Interrupted
	}
	if s.acceptsInVain() {
		f.Undelivered = new(o.Machines - len(o.timeline.Machines))
	}
	if slices.ContainsFunc(o.policy.surveyed, func(p scaler.Pool) bool { return p.Hedge }) {
		f.Hedges, f.Probes = new(len(o.journal.hedges)), new(len(o.journal.probes))
	}
	return f
}

// acceptsInVain reports whether some stockout fails late or says nothing.
func (s *scenario) acceptsInVain() bool {
	return slices.ContainsFunc(s.stockouts, func(out stockout) bool { return out.shortage.how != fake.Refuse })
}

// notApplicable stands in a row for a policy that the figure does not apply to.
const notApplicable = "-"

func countOrDash(n *int) string {
	if n == nil {
		return notApplicable
	}
	return formatNumber(*n, 0)
}

// shareOrDash never rounds a shortfall down to nothing.
func shareOrDash(share *float64) string {
	switch {
	case share == nil:
		return notApplicable
	case *share > 0 && math.Round(*share*1e4) == 0:
		return "<0.01%"
	}
	return fmt.Sprintf("%.2f%%", 100**share)
}
