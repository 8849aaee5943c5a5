package sim

import (
	"cmp"
	"slices"
	"time"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/provider"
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
	// Reclaimed counts machines that the cloud took back, running or still booting.
	Reclaimed int

	// BelowMinimum is the share of time, from 0 to 1, in which a pool had fewer machines ready
	// than its minimum, and NoneReady the share in which it had none. Both are shares of the time
	// in which some pool had a minimum, less one boot time at the start, which no policy can avoid.
	// A machine is ready from when it comes up, or joins if its pool has a simulated workload, until
	// it is removed or taken back. A dud never is.
	BelowMinimum, NoneReady float64

	// The time that jobs spent queued.
	WaitMean, WaitMedian, WaitP95, WaitWorst time.Duration

	// Machines is how many were created, and Peak the most at one time.
	Machines, Peak int
	// NodeHours and Cost run from creation to deletion, also for a machine that never came up,
	// unless the cloud had no hardware for it. Cost rounds up to whole billing periods.
	NodeHours, Cost float64
	// APICalls counts calls to the clouds. A call that orders many nodes is one.
	APICalls int
	// Elapsed is the virtual time that the run took.
	Elapsed time.Duration
}

// A Timeline is a run job by job and machine by machine. Its times count from the start.
type Timeline struct {
	Jobs []JobSpan
	// Machines has those that came up. NeverUp has those that were paid for and did not, as when
	// a boot failed or was cut short. Their Up is their Gone.
	Machines, NeverUp []MachineSpan
	// Reclaimed has, in order, the time at which each machine was taken back.
	Reclaimed []time.Duration
}

// A JobSpan is what became of one job.
type JobSpan struct {
	Pool      string
	Resources provider.Resources
	// End is when it finished, was killed or was given up.
	Submit, End time.Duration
	// Wait is all the time that it spent queued, also after an interruption.
	Wait time.Duration
}

// A MachineSpan is the life of a machine that was paid for.
type MachineSpan struct {
	Group string
	// Gone is the end of the run for one that leaked.
	Created, Up, Gone time.Duration
	Cost              float64
}

// history returns every machine that the pools' groups have had.
func (r *run) history() (machines []fake.Machine) {
	for _, cloud := range r.clouds {
		ours := slices.DeleteFunc(cloud.History(), func(m fake.Machine) bool {
			_, ours := r.templates[m.Group]
			return !ours
		})
		if len(machines) == 0 {
			machines = ours // a copy would be the peak of a long run's memory
		} else {
			machines = append(machines, ours...)
		}
	}
	return machines
}

func (r *run) record(machines []fake.Machine) (t Timeline) {
	start, end := r.options.Start, r.clock.Now()
	for _, w := range r.workloads {
		pool := w.pool()
		t.Jobs = slices.Grow(t.Jobs, len(w.all))
		for _, job := range w.all {
			span := JobSpan{Pool: pool, Resources: job.request().Resources, Submit: job.submit, End: job.submit + job.waited, Wait: job.waited}
			if !job.ends.IsZero() {
				span.End = min(max(span.End, job.ends.Sub(start)), end.Sub(start))
			}
			t.Jobs = append(t.Jobs, span)
		}
	}
	for _, m := range machines {
		if m.Removed.IsZero() && !m.Gone.IsZero() {
			t.Reclaimed = append(t.Reclaimed, m.Gone.Sub(start))
		}
		if !m.Placed {
			continue
		}
		span := MachineSpan{Group: m.Group, Created: m.Created.Sub(start), Up: cmp.Or(m.Up, m.Gone, end).Sub(start), Gone: cmp.Or(m.Gone, end).Sub(start)}
		billed, template := span.Gone-span.Created, r.templates[m.Group]
		if period := template.BillingPeriod; period > 0 {
			billed = (billed + period - 1).Truncate(period)
		}
		span.Cost = billed.Hours() * template.Price
		if m.Up.IsZero() {
			t.NeverUp = append(t.NeverUp, span)
		} else {
			t.Machines = append(t.Machines, span)
		}
	}
	slices.Sort(t.Reclaimed)
	return t
}

func (r *run) result(machines []fake.Machine) Result {
	result := Result{Jobs: len(r.timeline.Jobs), Leaked: len(r.machines), Peak: r.peak, Elapsed: r.clock.Now().Sub(r.options.Start)}
	for _, w := range r.workloads {
		result.Finished += w.finished
		result.Killed += w.killed
		result.Interrupted += w.interrupted
	}
	waits := make([]time.Duration, 0, result.Jobs)
	var sum float64 // a million long waits overflow a Duration
	for _, job := range r.timeline.Jobs {
		waits, sum = append(waits, job.Wait), sum+float64(job.Wait)
	}
	result.WaitMean = time.Duration(sum / float64(max(len(waits), 1)))
	slices.Sort(waits)
	result.WaitMedian, result.WaitP95, result.WaitWorst = percentile(waits, 50), percentile(waits, 95), percentile(waits, 100)

	for _, m := range slices.Concat(r.timeline.Machines, r.timeline.NeverUp) {
		result.NodeHours += (m.Gone - m.Created).Hours()
		result.Cost += m.Cost
	}
	for _, cloud := range r.clouds {
		result.APICalls += cloud.CallCount()
	}
	for i, m := range machines {
		machines[i] = r.asJoined(m)
	}
	result.Machines, result.Reclaimed = len(machines), len(r.timeline.Reclaimed)
	result.BelowMinimum, result.NoneReady = r.minimums.shortfall(r.options.Start, machines)
	return result
}

// asJoined moves Up to when the machine could take a job, and clears it if that time never came.
func (r *run) asJoined(m fake.Machine) fake.Machine {
	for _, w := range r.workloads {
		if _, joins := w.templates[m.Group]; joins && !m.Up.IsZero() {
			if m.Up = m.Up.Add(w.joinTime); m.Up.After(cmp.Or(m.Removed, m.Gone, m.Up)) {
				m.Up = time.Time{}
			}
		}
	}
	return m
}

// percentile is by nearest rank.
func percentile(sorted []time.Duration, p int) time.Duration {
	if len(sorted) == 0 {
		return 0
	}
	return sorted[(len(sorted)*p+99)/100-1]
}
