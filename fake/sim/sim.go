// Package sim rehearses a scaling policy: it runs the production scaler against
// simulated jobs on a fake cloud, in virtual time. A run needs no network and no
// waiting, and repeats exactly, so it fits in a unit test.
//
// A run has two parts. The policy serves the jobs until all have ended. Then its
// minimums, schedules, headroom, Paused and NoShrink are lifted, and it scales down at its
// own pace; any machine that is still there a day later has leaked.
//
// Jobs start in the order of arrival, on the node that the [Placement] picks, and one that
// does not fit holds up no other. A node joins some time after it has booted. It still takes
// jobs for a second after it is closed, or for five after it is removed without closing.
// Draining lets jobs finish. A pre-empted job starts again from the beginning.
//
// [ReadTrace] reads recorded jobs, and [ReadStock] a recording of what a cloud could supply.
// [Route] shares jobs out among several pools, and [Limits.Check] judges a result.
package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/internal/lockstep"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/scaler"
)

// patience is how long a run goes on with nothing left to happen but waiting.
const patience = 24 * time.Hour

// Options set up a simulation. The zero value is ready to use.
type Options struct {
	Seed uint64
	// Start is the virtual time at which it begins, which matters to schedules.
	// The default is Monday 4 January 2027, 00:00 UTC.
	Start time.Time
	// Duration is the least time for which the policy runs, with or without jobs.
	Duration time.Duration
	// SingleUse makes each node of a simulated workload take one job, whatever room it has.
	// It then signs off, and the workload reports it as spent.
	SingleUse bool
	// Placement picks the node for each job. The default is [Pack].
	Placement Placement
	// JoinTime is how long a machine that has booted takes to join a simulated workload.
	// The default is [DefaultJoinTime].
	JoinTime *time.Duration
}

// DefaultJoinTime allows for an agent to start and to register.
const DefaultJoinTime = 30 * time.Second

func (o Options) joinTime() time.Duration { return *cmp.Or(o.JoinTime, new(DefaultJoinTime)) }

func (o Options) check() error {
	if o.Placement != Pack && o.Placement != Spread {
		return fmt.Errorf("there is no placement %d: give sim.Pack or sim.Spread", o.Placement)
	}
	if o.joinTime() < 0 || o.joinTime() > maxSpan {
		return fmt.Errorf("a join time of %v is out of range: give 0 to 400 days", o.joinTime())
	}
	return nil
}

// A Sim is one simulation. Set it up, and run it once. The zero value has the default options.
type Sim struct {
	options   Options
	clock     *fake.Clock
	clouds    []*fake.Cloud
	workloads []*workload
	ran       bool
	live      *run // while it runs
	timeline  Timeline
}

// New returns a simulation with one cloud and no jobs.
func New(o Options) *Sim { return &Sim{options: o} }

// begin starts the clock and the first cloud, once.
func (s *Sim) begin() {
	if s.clock != nil {
		return
	}
	if s.options.Start.IsZero() {
		s.options.Start = time.Date(2027, time.January, 4, 0, 0, 0, 0, time.UTC)
	}
	s.clock = fake.NewClock(s.options.Start)
	s.AddCloud()
}

// Cloud returns the simulation's first cloud.
func (s *Sim) Cloud() *fake.Cloud {
	s.begin()
	return s.clouds[0]
}

// AddCloud adds another account, on the same clock and seed.
func (s *Sim) AddCloud(options ...fake.Option) *fake.Cloud {
	s.begin()
	own := []fake.Option{fake.WithSeed(s.options.Seed), fake.WithProject(fmt.Sprint("account-", len(s.clouds)+1))}
	cloud := fake.NewCloud(slices.Concat(own, options, []fake.Option{fake.WithClock(s.clock)})...)
	s.clouds = append(s.clouds, cloud)
	return cloud
}

// At returns the virtual time d after the start, for scripting faults.
func (s *Sim) At(d time.Duration) time.Time {
	s.begin()
	return s.options.Start.Add(d)
}

// Workload returns a workload for one pool that submits the jobs. It is also a
// [scaler.Drainer].
func (s *Sim) Workload(jobs ...Job) scaler.Workload {
	return closingWorkload{s.addWorkload(jobs)}
}

// Check returns the error with which [Sim.Run] would refuse to begin. Beside a config that is not valid, it refuses one
// whose minimums are above 20,000 machines, or that needs over 5 million passes or 50 million listings of a group.
// Those errors are a [*scaler.ConfigError].
func (s *Sim) Check(c scaler.Config) error {
	if s.begin(); s.ran {
		return errors.New("a Sim runs once: make one with sim.New for each run")
	}
	if err := s.options.check(); err != nil {
		return err
	}
	for _, w := range s.workloads {
		if w.err != nil {
			return w.err
		}
	}
	if _, err := scaler.New(s.adapt(c)); err != nil {
		return err
	}
	return s.checkSize(c)
}

// adapt cuts the config off from production, and puts it on the simulation's clock.
func (s *Sim) adapt(c scaler.Config) scaler.Config {
	c.Now, c.Rand = s.clock.Now, rand.NewPCG(s.options.Seed, 0)
	c.Store, c.Pools = nil, slices.Clone(c.Pools)
	for i, p := range c.Pools {
		c.Pools[i].OnGone = nil // a fake machine may have the name of a real one
		switch p.Workload.(type) {
		case *workload, closingWorkload:
			c.Pools[i].Drainer = nil
			if s.options.SingleUse && !p.Headroom.Resources.Fits(nil) {
				c.Pools[i].Headroom.Resources = withOneUse(p.Headroom.Resources)
			}
		case goneWatcher:
			c.Pools[i].OnGone = func(context.Context, scaler.Node) error { return nil }
		}
	}
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	return c
}

// A goneWatcher is a workload whose method the scaler calls if the pool has no OnGone.
type goneWatcher interface {
	OnGone(ctx context.Context, n scaler.Node) error
}

// Run rehearses the config. It sets the config's clock and randomness, and logs
// nothing unless the config has a logger. So that production's config is safe to use, it
// never calls the Store or any OnGone, nor the Drainer of a pool whose workload is simulated.
// Failures in the fake cloud are part of the rehearsal, not errors. To outgrow the limits of
// [Sim.Check] on the way is one, and so is to order over 2 million machines.
func (s *Sim) Run(ctx context.Context, c scaler.Config) (Result, error) {
	if err := s.Check(c); err != nil {
		return Result{}, err
	}
	c = s.adapt(c)
	for i := range c.Pools {
		c.Pools[i].Max = min(c.Pools[i].Max, maxFleet+1) // or one order could fill the memory before the limit is seen
	}
	autoscaler, err := scaler.New(c)
	if err != nil {
		return Result{}, err
	}
	s.ran = true
	r := &run{Sim: s, scaler: autoscaler, nextPass: s.options.Start, passLimit: passLimit(c)}
	r.machines, r.marks, r.templates = map[machineKey]bool{}, make([]int, len(s.clouds)), map[string]provider.Template{}
	if ownsAll(c) {
		r.world = &lockstep.World{}
		ctx = lockstep.With(ctx, r.world)
	}
	s.live = r
	defer func() { s.live = nil }()

	if err := r.step(ctx); err != nil {
		return Result{}, err
	}
	if err := r.checkWiring(); err != nil {
		return Result{}, err
	}
	if err := r.until(ctx, r.served); err != nil {
		return Result{}, err
	}
	if err := r.windDown(ctx, c); err != nil {
		return Result{}, err
	}
	machines := r.history()
	s.timeline = r.record(machines)
	return r.result(machines), nil
}

// Timeline returns the jobs and machines behind the result of [Sim.Run]. It is empty
// until that has succeeded.
func (s *Sim) Timeline() Timeline { return s.timeline }
