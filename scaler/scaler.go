package scaler

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/nodescale/nodescale/internal/plan"
	"github.com/nodescale/nodescale/internal/state"
)

// A Scaler carries out a policy. Make one with [New]. It is safe for concurrent
// use, and passes never overlap.
type Scaler struct {
	policy   atomic.Pointer[policy]
	clock    func() time.Time
	nonce    func() uint64
	onReport func(Report)
	wake     chan struct{}
	running  atomic.Bool

	turn chan struct{} // held for a pass; it guards the fields below

	caller      caller        // safe without it
	removals    removalSpeeds // and so is this
	errandEnded chan struct{}

	keeper      keeper
	adoptions   int               // the keeper's, when the errands that are out were begun
	tracks      map[string]*track // by pool
	memory      plan.Memory
	rest        rest
	tracked     *policy              // that the maps here were last brought into line with
	heldUp      map[string]time.Time // by group: when it last held up its lane
	denials     denials
	sawIDs      bool      // in the requests of any pool
	dueAt       time.Time // when the last report asked for the next pass, on the monotonic clock
	lastReached time.Time // by the last pass
	log         decisionLog
	templates   map[string]plan.TemplateView // by group
	forgiven    *policy                      // the policy that misconfigured groups were last given a new chance under
	forgivenAt  time.Time
	firstPass   time.Time
}

var errNotBuilt = errors.New("this Scaler is a zero value: make one with scaler.New")

// New checks the config and returns a scaler. It calls no cloud, so a group that
// is misconfigured there does not keep the others from starting. Its error is a
// [*ConfigError] with every fault.
func New(c Config) (*Scaler, error) {
	p, err := newPolicy(c)
	if err != nil {
		return nil, err
	}
	s := &Scaler{
		clock: c.Now, nonce: rand.Uint64, onReport: c.OnReport,
		wake: make(chan struct{}, 1), turn: make(chan struct{}, 1),
		keeper:    keeper{store: c.Store, current: state.New()},
		log:       decisionLog{logger: c.Logger},
		templates: map[string]plan.TemplateView{}, tracks: map[string]*track{}, heldUp: map[string]time.Time{}, denials: denials{},
		caller: caller{leftBehind: map[callee]int{}}, removals: removalSpeeds{perNode: map[string]time.Duration{}}, errandEnded: make(chan struct{}, 1),
	}
	s.keeper.now, s.keeper.caller = s.now, &s.caller
	if c.Now == nil {
		s.clock = time.Now
	}
	if c.Rand != nil {
		s.nonce = c.Rand.Uint64
	}
	if c.Logger == nil {
		s.log.logger = slog.Default()
	}
	s.policy.Store(p)
	return s, nil
}

// Update swaps the policy from the next pass on, keeps the state, and wakes [Scaler.Run].
// Groups that were backed off as misconfigured get a new chance, at most once in
// five minutes. After an error the old policy stays. The config's Store, Logger, OnReport,
// Now and Rand are ignored: those given to [New] remain.
func (s *Scaler) Update(c Config) error {
	if s.turn == nil {
		return errNotBuilt
	}
	p, err := newPolicy(c)
	if err != nil {
		return err
	}
	s.policy.Store(p)
	s.Wake()
	return nil
}

// Wake makes [Scaler.Run] start its next pass early. It never blocks.
func (s *Scaler) Wake() { nudge(s.wake) }

// Reconcile runs one pass.
//
// The report is valid even with an error. The error is for what the pass could not
// see or save: a group's listing, a workload, the store. Failures that it handled,
// such as a stockout, are in the report alone.
//
// With several pools, the pass does not wait for one that is slow: see [PoolReport.Behind].
// That pool's calls go on until their timeout or ctx's deadline, and a later pass takes up the result.
func (s *Scaler) Reconcile(ctx context.Context) (Report, error) {
	if s.turn == nil {
		return Report{RequeueAfter: time.Second}, errNotBuilt
	}
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
	}
	if err := ctx.Err(); err != nil {
		return Report{Time: s.now(), RequeueAfter: s.policy.Load().Interval}, err
	}
	return s.runPass(ctx)
}

func (s *Scaler) runPass(ctx context.Context) (Report, error) {
	p := s.newPass(ctx)
	if report, repeated := p.repeat(ctx); repeated {
		return p.publish(ctx, report)
	}
	report, err := p.run(ctx)
	report, published := p.publish(ctx, report)
	return report, errors.Join(err, published)
}

// finish ends the calls that earlier passes left under way, and saves and reports what came of them.
func (s *Scaler) finish(ctx context.Context) {
	s.turn <- struct{}{}
	defer func() { <-s.turn }()
	for _, t := range s.tracks {
		if t.errand != nil || t.telling != nil {
			ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
			cancel()
			_, _ = s.runPass(ctx) // its errors are logged
			return
		}
	}
}

// Run reconciles until ctx ends, and then returns nil. No goroutine outlives it, except in a
// call that ignores its context. A pass that fails is logged, and the loop carries on.
func (s *Scaler) Run(ctx context.Context) error {
	if s.turn == nil {
		return errNotBuilt
	}
	if !s.running.CompareAndSwap(false, true) {
		return errors.New("this Scaler is already running: call Run once")
	}
	defer s.running.Store(false)
	defer s.finish(ctx)
	for {
		report, _ := s.Reconcile(ctx) // every error is also a decision, and so is logged
		// The first wait keeps a storm of wake-ups from becoming one of listings.
		rest := min(plan.ShortestWait, report.RequeueAfter)
		if !sleep(ctx, rest, nil) || !sleep(ctx, report.RequeueAfter-rest, s.wake) {
			return nil
		}
	}
}

func sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	select {
	case <-time.After(d):
	case <-wake:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// now has no zone and no monotonic reading, so that it survives JSON unchanged.
func (s *Scaler) now() time.Time { return s.clock().Round(0).UTC() }
