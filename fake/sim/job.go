package sim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/scaler"
)

// Limits of one workload, far above a real week.
const (
	maxJobs = 1_000_000
	maxSpan = 400 * 24 * time.Hour
)

// A Job is a piece of work to simulate.
type Job struct {
	Submit   time.Duration // after the start
	Duration time.Duration
	// Resources are what it holds while it runs. The default is one slot.
	Resources provider.Resources
	// Labels are those that its node's template must have.
	Labels map[string]string
	// Count is the number of such jobs. The default is 1.
	Count int
}

func (j Job) check() error {
	if j.Submit < 0 || j.Duration < 0 || j.Submit > maxSpan || j.Duration > maxSpan {
		return fmt.Errorf("it is submitted at %v and runs for %v: keep both between 0 and 400 days", j.Submit, j.Duration)
	}
	for name, amount := range j.Resources {
		if amount < 0 {
			return fmt.Errorf("it asks for %d of %s: give 0 or more", amount, name)
		}
	}
	return nil
}

// resources returns what the job holds, with the default filled in.
func (j Job) resources() provider.Resources {
	if j.Resources.Fits(nil) {
		return provider.Resources{provider.Slots: 1}
	}
	return j.Resources
}

func hasLabels(t provider.Template, labels map[string]string) bool {
	for key, want := range labels {
		if have, ok := t.Labels[key]; !ok || have != want {
			return false
		}
	}
	return true
}

// A task is one job on its way through a workload.
type task struct {
	alone    []scaler.Request // its request, in a list that like jobs share
	submit   time.Duration
	duration time.Duration
	queued   time.Time // when it arrives, or last lost its node
	ends     time.Time
	waited   time.Duration
}

func (t *task) request() *scaler.Request { return &t.alone[0] }

func newTasks(start time.Time, jobs []Job) ([]*task, error) {
	tasks, alone := make([]*task, 0, len(jobs)), []scaler.Request{{}}
	for i, j := range jobs {
		if err := j.check(); err != nil {
			return nil, fmt.Errorf("job %d: %w", i, err)
		}
		if j.Count < 0 || j.Count > maxJobs || len(tasks)+max(j.Count, 1) > maxJobs {
			return nil, fmt.Errorf("job %d has count %d: a workload holds from 0 to %d jobs", i, j.Count, maxJobs)
		}
		if resources := j.resources(); !maps.Equal(resources, alone[0].Resources) || !maps.Equal(j.Labels, alone[0].Labels) {
			alone = []scaler.Request{{Name: "jobs", Resources: resources, Labels: j.Labels, Count: 1}}
		}
		for range cmp.Or(j.Count, 1) {
			tasks = append(tasks, &task{alone: alone, submit: j.Submit, duration: j.Duration, queued: start.Add(j.Submit)})
		}
	}
	slices.SortStableFunc(tasks, func(a, b *task) int { return a.queued.Compare(b.queued) })
	return tasks, nil
}
