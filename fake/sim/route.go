package sim

import (
	"context"
	"fmt"
	"slices"

	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/scaler"
)

// Route gives each job to the first of the pools that has a group which can run it: one whose
// nodes are large enough and have the job's labels, and whose Max is not 0. It returns the jobs
// by the pool's name, in the order given, for [Sim.Workload]. A paused pool orders nothing, so it comes last.
//
// A job that no group can run would wait for ever, so the error is then a [*MisfitError].
func Route(ctx context.Context, pools []scaler.Pool, jobs ...Job) (map[string][]Job, error) {
	offers, err := offersOf(ctx, pools)
	if err != nil {
		return nil, err
	}
	byPool := map[string][]Job{}
	var misfits []Job
	oneSlot := Job{}.resources()
	for _, job := range jobs {
		if job.Resources.Fits(nil) {
			job.Resources = oneSlot
		}
		i := slices.IndexFunc(offers, func(o offer) bool { return job.Resources.Fits(o.Allocatable()) && hasLabels(o.Template, job.Labels) })
		if i < 0 {
			misfits = append(misfits, job)
			continue
		}
		byPool[offers[i].pool] = append(byPool[offers[i].pool], job)
	}
	if len(misfits) > 0 {
		return nil, &MisfitError{Jobs: misfits}
	}
	return byPool, nil
}

// An offer is a kind of node that a pool may buy.
type offer struct {
	provider.Template
	pool string
}

func offersOf(ctx context.Context, pools []scaler.Pool) (offers []offer, err error) {
	var paused []offer
	for _, pool := range pools {
		for _, g := range pool.Groups {
			if g.Nodes == nil {
				return nil, fmt.Errorf("a group of pool %s has no Nodes: take them from Sim.Cloud", pool.Name)
			}
			if g.Max != nil && *g.Max == 0 {
				continue
			}
			template, err := g.Nodes.Template(ctx)
			if err != nil {
				return nil, fmt.Errorf("read the template of group %s: %w", g.Nodes.Name(), err)
			}
			if o := (offer{template, pool.Name}); pool.Paused {
				paused = append(paused, o)
			} else {
				offers = append(offers, o)
			}
		}
	}
	return append(offers, paused...), nil
}

// A MisfitError lists the jobs that no group can run.
type MisfitError struct {
	Jobs []Job
}

// Error describes the first of the jobs.
func (e *MisfitError) Error() string {
	if len(e.Jobs) == 0 {
		return "a job fits no group"
	}
	first := e.Jobs[0]
	needs := first.Resources.String()
	if len(first.Labels) > 0 {
		needs += fmt.Sprint(" and the labels ", first.Labels)
	}
	return fmt.Sprintf("the job at %v asks for %s, which no group offers (%d in all do not fit): add a group that does", first.Submit, needs, len(e.Jobs))
}
