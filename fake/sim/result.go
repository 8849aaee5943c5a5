package sim

import (
	"cmp"
	"slices"
	"time"
)

// A Result is how a policy fared.
type Result struct {
	// Jobs is all that were submitted. Those that neither finished nor were killed
	// found no node within a day of the last sign of progress.
	Jobs, Finished int
	// Killed counts jobs whose node the scaler removed. Interrupted counts the
	// times that a job lost its node to the cloud, and started again.
	Killed, Interrupted int
	// Leaked counts machines that outlasted every reason to keep them.
	Leaked int

	// The time that jobs spent queued.
	WaitMedian, WaitP95, WaitWorst time.Duration

	// Machines is how many were created, and Peak the most at one time.
	Machines, Peak int
	// NodeHours and Cost run from creation to deletion, for machines that came up.
	// Cost rounds up to whole billing periods.
	NodeHours, Cost float64
	// APICalls counts calls to the clouds. A call that orders many nodes is one.
	APICalls int
	// Elapsed is the virtual time that the run took.
	Elapsed time.Duration
}

func (r *run) result() Result {
	end := r.clock.Now()
	result := Result{Leaked: len(r.machines), Peak: r.peak, Elapsed: end.Sub(r.options.Start)}
	var waits []time.Duration
	for _, w := range r.workloads {
		result.Jobs += len(w.all)
		result.Finished += w.finished
		result.Killed += w.killed
		result.Interrupted += w.interrupted
		for _, t := range w.all {
			waits = append(waits, t.waited)
		}
	}
	slices.Sort(waits)
	result.WaitMedian, result.WaitP95, result.WaitWorst = percentile(waits, 50), percentile(waits, 95), percentile(waits, 100)

	for _, cloud := range r.clouds {
		result.APICalls += cloud.CallCount()
		for _, m := range cloud.History() {
			template, ours := r.templates[m.Group]
			if !ours {
				continue
			}
			if result.Machines++; m.Up.IsZero() {
				continue
			}
			life := cmp.Or(m.Gone, end).Sub(m.Created)
			result.NodeHours += life.Hours()
			if period := template.BillingPeriod; period > 0 {
				life = (life + period - 1).Truncate(period)
			}
			result.Cost += life.Hours() * template.Price
		}
	}
	return result
}

// percentile is by nearest rank.
func percentile(sorted []time.Duration, p int) time.Duration {
	if len(sorted) == 0 {
		return 0
	}
	return sorted[(len(sorted)*p+99)/100-1]
}
