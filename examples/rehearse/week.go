package main

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/nodescale/nodescale/fake/sim"
	"github.com/nodescale/nodescale/provider"
)

// generateWeek makes up a week that is busy in office hours and quiet otherwise: mostly
// short jobs on one GPU, some on none, and a rare one on a whole machine.
func generateWeek(seed uint64) (jobs []sim.Job) {
	const day = 24 * time.Hour
	random := rand.New(rand.NewPCG(seed, 0))
	for at := time.Duration(0); at < 7*day; {
		cores, gib, gpus := int64(4), int64(16), int64(1)
		switch share := random.Float64(); {
		case share < 0.01:
			cores, gib, gpus = 64, 512, 8
		case share < 0.25:
			cores, gib, gpus = 16, 48, 0
		case share < 0.5:
			cores, gib = 12, 48
		}
		minutes := min(10*math.Exp(1.4*random.NormFloat64()), 12*60)
		jobs = append(jobs, sim.Job{
			Submit: at, Duration: time.Duration(minutes * float64(time.Minute)).Round(time.Second),
			Resources: provider.Resources{provider.CPU: cores * provider.Core, provider.Memory: gib * provider.GiB, provider.GPU: gpus},
		})

		gap := 20 * time.Minute
		if clock := at % day; at < 5*day && clock >= 8*time.Hour && clock < 18*time.Hour {
			gap = 2 * time.Minute
		}
		at += time.Duration(random.ExpFloat64() * float64(gap)).Round(time.Second)
	}
	return jobs
}
