package main

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/nodescale/nodescale/fake/sim"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/scaler"
)

// An outcome is the simulation's result, and the faults that the policy really met.
type outcome struct {
	sim.Result
	stockout             time.Duration // when it began
	refused, failedBoots int
}

func (o *outcome) count(r scaler.Report) {
	for _, d := range r.Of(scaler.Fail) {
		if d.Class == provider.ClassCapacity {
			o.refused++
		} else if d.Reason == scaler.ReasonFailed {
			o.failedBoots += d.Count
		}
	}
}

func (o *outcome) writeTable(out io.Writer) error {
	_, err := fmt.Fprintf(out, `jobs       %d submitted, %d finished, %d killed
waiting    median %v, 95th percentile %v, worst %v
faults     %d orders refused in a stockout from hour %.0f, %d failed boots
machines   %d created, %d at the peak, %d leaked
spent      %.0f node-hours, cost %.2f, %d API calls
`,
		o.Jobs, o.Finished, o.Killed,
		o.WaitMedian.Round(time.Second), o.WaitP95.Round(time.Second), o.WaitWorst.Round(time.Second),
		o.refused, o.stockout.Hours(), o.failedBoots,
		o.Machines, o.Peak, o.Leaked,
		o.NodeHours, o.Cost, o.APICalls)
	return err
}

func (o *outcome) writeJSON(out io.Writer) error {
	cents := func(n float64) float64 { return math.Round(n*100) / 100 }
	return json.NewEncoder(out).Encode(struct {
		Jobs        int     `json:"jobs"`
		Finished    int     `json:"finished"`
		Killed      int     `json:"killed"`
		Leaked      int     `json:"leaked"`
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
	}{
		o.Jobs, o.Finished, o.Killed, o.Leaked,
		o.WaitMedian.Seconds(), o.WaitP95.Seconds(), o.WaitWorst.Seconds(),
		o.refused, o.failedBoots, o.Machines, o.Peak, cents(o.NodeHours), cents(o.Cost), o.APICalls,
	})
}
