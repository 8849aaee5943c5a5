package scaler

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/nodescale/nodescale/internal/lockstep"
	"github.com/nodescale/nodescale/internal/moment"
	"github.com/nodescale/nodescale/internal/plan"
	"github.com/nodescale/nodescale/internal/plan/why"
	"github.com/nodescale/nodescale/internal/state"
)

// forgiveEvery keeps a controller that updates the policy before every pass from
// retrying a misconfigured group on each.
const forgiveEvery = 5 * time.Minute

// A pass looks at each pool once, and then plans and acts in rounds until a plan has
// nothing to do.
type pass struct {
	*Scaler
	policy *policy
	world  *lockstep.World // nil outside a simulation
	// began is when the pass began to look, and reached the latest time that it has built on.
	began, reached time.Time
	// beganAt and plannedAt are on the monotonic clock, which no jump can hide a delay from.
	beganAt, plannedAt time.Time

	lockedOut  map[callee]error
	calledLate bool // so that a result which is left to the next pass would be too old by then
	woken      bool
	rounds     int
	askedAgain bool // the store, after it had failed

	storeErr error
	events   []why.Decision // actions and failures, of all rounds
	skips    []why.Decision // of all rounds, one for each group
	skipOf   map[string]int // indexes into skips
	last     plan.Plan
	input    plan.Input // that it was made on
}

func (s *Scaler) newPass(ctx context.Context) *pass {
	return &pass{Scaler: s, policy: s.policy.Load(), world: lockstep.Of(ctx)}
}

// now stands still if the clock is set back during the pass. The planner allows for that
// between passes only: within one, what was just done would seem long ago.
func (p *pass) now() time.Time { return moment.Later(p.Scaler.now(), p.reached) }

func (p *pass) run(ctx context.Context) (Report, error) {
	start := p.now()
	if p.firstPass.IsZero() || start.Before(p.firstPass) {
		p.firstPass = start
	}
	if ctx.Err() == nil {
		p.load(ctx, start)
	}
	p.began, p.beganAt = p.now(), time.Now()
	p.reached, p.calledLate = p.began, !p.dueAt.IsZero() && p.beganAt.Sub(p.dueAt) > p.policy.CallTimeout
	p.resume()
	p.lockedOut = p.denials.lockedOut(p.began)

	for fenced := false; !fenced; {
		p.sendLooks(ctx)
		if !p.await(ctx) && (p.last.State != nil || !p.anyServed()) {
			break
		}
		if p.takeUp(); p.anyServed() {
			fenced = !p.advance(ctx)
		}
	}
	p.tellGone(ctx)
	if p.woken {
		p.Wake()
	}
	if p.policy.DryRun && p.last.State != nil {
		p.rehearse()
	} else if !p.policy.DryRun && p.storeErr == nil && p.keeper.unsaved() {
		// What was just done is worth saving even during a shutdown.
		p.storeFailed(p.keeper.save(context.WithoutCancel(ctx), p.policy.CallTimeout, p.keeper.current))
	}
	report := p.report(start)
	p.lastReached, p.dueAt = p.reached, time.Now().Add(report.RequeueAfter)
	p.rest = p.restAfter(report)
	return report, p.err(ctx)
}

func (p *pass) load(ctx context.Context, now time.Time) {
	p.storeFailed(p.keeper.load(ctx, sparing(ctx, p.policy.CallTimeout), p.policy.DryRun))
	if p.forgiven != p.policy && p.keeper.stored != nil && now.Sub(p.forgivenAt).Abs() >= forgiveEvery {
		p.keeper.forgive()
		p.forgiven, p.forgivenAt = p.policy, now
	}
}

// advance plans, saves the intent and starts the actions. It reports false if another scaler has taken over.
func (p *pass) advance(ctx context.Context) bool {
	k, timeout := &p.keeper, sparing(ctx, p.policy.CallTimeout)
	k.current = p.plan(k.current)
	// A group is refused at most once in a pass, and may be ordered from again each time that another is.
	if len(p.last.Actions) == 0 || p.policy.DryRun || p.rounds >= p.maxRounds() || ctx.Err() != nil {
		return true
	}
	intent := plan.Intend(&p.policy.Policy, p.last)
	if p.storeErr == nil {
		p.storeFailed(k.save(ctx, timeout, intent))
		if errors.Is(p.storeErr, ErrStale) {
			p.supersede()
			return false
		}
		if p.storeErr != nil {
			return p.advance(ctx) // without removals
		}
	} else if !p.askedAgain {
		// A process that was frozen sees a timeout too, and must not take it for an outage.
		everLoaded := k.stored != nil
		if p.askedAgain = true; k.overtaken(ctx, timeout) {
			if everLoaded { // or else any state is news, with no other writer
				p.storeFailed(ErrStale)
			}
			p.supersede()
			return false
		}
	}
	k.current, p.rounds = intent, p.rounds+1
	p.sendRounds(ctx, p.last.Actions)
	return true
}

// maxRounds is a backstop.
func (p *pass) maxRounds() int { return 3*len(p.policy.groups) + 5 }

// rehearse runs the rounds as if every action worked, and keeps only what the
// last real plan learned from the looks.
func (p *pass) rehearse() {
	first := p.last
	for round := 0; len(p.last.Actions) > 0 && round < p.maxRounds(); round++ {
		results := make([]*plan.Result, len(p.last.Actions))
		for i, a := range p.last.Actions {
			results[i] = &plan.Result{Action: a, Sent: true, Accepted: a.Request.Count, Done: a.Instances}
			acted := p.tracks[a.Pool].look.Acted
			results[i].Note(acted)
			maps.DeleteFunc(acted, func(_ string, k why.Kind) bool { return k == why.Close }) // as if it had looked again
		}
		p.plan(p.settle(plan.Intend(&p.policy.Policy, p.last), results))
	}
	p.last.Pools, p.last.Wake = first.Pools, first.Wake
}

func (p *pass) settle(intent *state.State, results []*plan.Result) *state.State {
	next, events := plan.Settle(&p.policy.Policy, intent, results)
	p.events = append(p.events, events...)
	return next
}

// view is what the planner is to know of the pool.
func (p *pass) view(pl *pool) *plan.View {
	t := p.tracks[pl.Name]
	switch {
	case t.look == nil:
		return p.unreadView(pl)
	case t.errand != nil || !t.usable:
		t.look.Part = plan.Behind
	case time.Since(t.look.answeredAt) > 3*p.policy.CallTimeout:
		t.look.Part = plan.Outdated
	default:
		t.look.Part = plan.Current
	}
	return &t.look.View
}

func (p *pass) plan(s *state.State) *state.State {
	p.reached, p.plannedAt = p.now(), time.Now()
	views := p.input.Views[:0]
	for _, pl := range p.policy.pools {
		views = append(views, p.view(pl))
	}
	p.input = plan.Input{Policy: &p.policy.Policy, State: s, Views: views, Now: p.reached, Nonce: p.nonce(), StoreDown: p.storeErr != nil, Memory: &p.memory}
	if p.keeper.stored == nil {
		p.input.UnloadedUntil = p.firstPass.Add(p.policy.ListingLag)
	}
	p.last = plan.Make(p.input)
	p.events = append(p.events, p.last.Failures...)
	if p.skipOf == nil && len(p.last.Skips) > 0 {
		p.skipOf = make(map[string]int, len(p.last.Skips))
	}
	for _, skip := range p.last.Skips {
		if i, ok := p.skipOf[skip.Group]; ok {
			p.skips[i] = skip
		} else {
			p.skipOf[skip.Group], p.skips = len(p.skips), append(p.skips, skip)
		}
	}
	return p.last.State
}

func (p *pass) storeFailed(err error) {
	if err != nil {
		p.storeErr = err
		p.events = append(p.events, why.Decision{Kind: why.Fail, Reason: why.Store, Detail: err.Error()})
	}
}

// err is what the pass could not see or save.
func (p *pass) err(ctx context.Context) error {
	errs := []error{p.storeErr}
	for _, pl := range p.policy.pools {
		if l := p.tracks[pl.Name].look; l != nil && p.last.State != nil {
			errs = append(errs, l.failures()...)
		}
	}
	return errors.Join(append(errs, ctx.Err())...)
}
