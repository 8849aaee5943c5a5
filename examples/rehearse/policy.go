package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/nodescale/nodescale/expander"
	"github.com/nodescale/nodescale/fake/sim"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/ratelimit"
	"github.com/nodescale/nodescale/scaler"
)

const (
	stockoutLength = 3 * time.Hour
	failedBoots    = 0.05
)

// machineTypes have made-up prices.
func machineTypes() []provider.Template {
	machine := func(name string, cores, gib, gpus int64, price float64) provider.Template {
		return provider.Template{MachineType: name, Price: price, Capacity: provider.Resources{
			provider.CPU: cores * provider.Core, provider.Memory: gib * provider.GiB, provider.GPU: gpus, provider.Slots: 110,
		}}
	}
	return []provider.Template{
		machine("cpu32", 32, 256, 0, 1.5),
		machine("gpu2", 32, 192, 2, 5),
		machine("gpu8", 96, 384, 8, 18),
		machine("gpu8-large", 128, 768, 8, 22),
	}
}

// rehearse offers every type in two locations. The preferred one sells out just when
// the most jobs arrive.
func rehearse(ctx context.Context, jobs []sim.Job, seed uint64) (outcome, error) {
	for _, job := range jobs {
		if !slices.ContainsFunc(machineTypes(), func(t provider.Template) bool { return job.Resources.Fits(t.Capacity) }) {
			return outcome{}, fmt.Errorf("the job at %v asks for %v, which no built-in machine type holds: add one to machineTypes", job.Submit, job.Resources)
		}
	}
	s := sim.New(sim.Options{Seed: seed})
	o := outcome{stockout: busiest(jobs, stockoutLength)}
	var groups []scaler.Group
	for priority, location := range []string{"west", "east"} {
		for _, template := range machineTypes() {
			template.Location = location
			g := s.Cloud().Group(template.MachineType + "-" + location)
			g.SetTemplate(template)
			g.SetFailedBoots(failedBoots)
			if location == "east" {
				g.SellOut(s.At(o.stockout), s.At(o.stockout+stockoutLength))
			}
			groups = append(groups, scaler.Group{Nodes: g, Priority: priority})
		}
	}

	var err error
	o.Result, err = s.Run(ctx, scaler.Config{
		Pools: []scaler.Pool{{
			Name: "batch", Max: 100, Workload: s.Workload(jobs...), Groups: groups, Pacing: "api",
			Expander: expander.Chain(expander.Priority(), expander.Cheapest(), expander.LeastWaste()),
		}},
		Pacing:   map[string]ratelimit.Batch{"api": {Size: 5, Delay: 30 * time.Second, MaxBooting: 10}},
		OnReport: o.count,
	})
	return o, err
}

// busiest returns the start of the span in which the most jobs arrive. Jobs are in order.
func busiest(jobs []sim.Job, span time.Duration) (start time.Duration) {
	most, first := 0, 0
	for last, job := range jobs {
		for job.Submit-jobs[first].Submit >= span {
			first++
		}
		if n := last - first + 1; n > most {
			most, start = n, jobs[first].Submit
		}
	}
	return start
}
