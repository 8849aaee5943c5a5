package scaler

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/nodescale/nodescale/internal/plan"
	"github.com/nodescale/nodescale/internal/state"
	"github.com/nodescale/nodescale/provider"
)

// This file calls the pools' OnGone hooks. It does so in the background, once a pass has done its scaling.
// The planner says which nodes are gone, and a node stays in the state until its call has worked.

// A goneWatcher is a workload with a hook of its own.
type goneWatcher interface {
	OnGone(ctx context.Context, n Node) error
}

// A telling is a run of calls to one pool's hook. It ends at the first that fails.
type telling struct {
	cancel context.CancelFunc
	done   chan struct{}
	took   time.Duration // set before done is closed

	mu      sync.Mutex
	answers map[string]error // by node ID, since they were last taken up
}

// tellGone starts a telling for each pool that needs one. It waits a moment for hooks that are not known
// to be slow, so that the pass can save and report their answers, also for a caller who then exits.
func (p *pass) tellGone(ctx context.Context) {
	p.takeUpTellings()
	if ctx.Err() == nil && !p.policy.DryRun && p.last.State != nil && !errors.Is(p.storeErr, ErrStale) {
		var quick []*telling
		for _, pl := range p.policy.pools {
			t := p.tracks[pl.Name]
			if !pl.TellsGone || t.telling != nil {
				continue
			}
			if due := plan.ToTell(p.keeper.current, pl.Name, p.now()); len(due) > 0 {
				if t.telling = p.beginTelling(ctx, pl, due); t.tellingTook < p.policy.patience() {
					quick = append(quick, t.telling)
				}
			}
		}
		p.awaitTellings(ctx, quick)
	}
	for _, t := range p.tracks {
		if t.telling != nil && isCancelled(ctx) {
			t.telling.cancel()
			<-t.telling.done
		}
	}
	p.takeUpTellings()
}

func (p *pass) awaitTellings(ctx context.Context, tellings []*telling) {
	if len(tellings) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, min(p.policy.patience(), max(p.last.Wake.Sub(p.now()), plan.ShortestWait)))
	defer cancel()
	for _, t := range tellings {
		select {
		case <-t.done:
		case <-ctx.Done():
		}
	}
}

// beginTelling outlasts the pass's context, which a caller may cancel as soon as the pass is over.
func (p *pass) beginTelling(ctx context.Context, pl *pool, nodes []state.Gone) *telling {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	t := &telling{cancel: cancel, done: make(chan struct{}), answers: map[string]error{}}
	s, policy, began := p.Scaler, p.policy, time.Now()
	go func() {
		defer close(t.done)
		defer cancel()
		for _, gone := range nodes {
			// A new policy may have another hook, or be a dry run. The next pass goes on with the rest.
			if ctx.Err() != nil || s.policy.Load() != policy || time.Since(began) > policy.CallTimeout {
				break
			}
			n := Node{Group: gone.Group, Instance: provider.Instance{ID: gone.ID, Name: gone.Name, ProviderID: gone.ProviderID}}
			_, err := call(ctx, &s.caller, policy.CallTimeout, callee{"gone", pl.Name}, func(ctx context.Context) (struct{}, error) {
				return struct{}{}, pl.onGone(ctx, n)
			})
			if err == nil || ctx.Err() == nil { // a shutdown is no failure of the hook
				t.note(gone.ID, err)
			}
			if err != nil {
				break
			}
		}
		t.took = time.Since(began)
	}()
	return t
}

func (t *telling) note(id string, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.answers[id] = err
}

func (t *telling) take() (answers map[string]error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	answers, t.answers = t.answers, map[string]error{}
	return answers
}

// takeUpTellings records the answers that hooks have given so far.
func (p *pass) takeUpTellings() {
	for _, name := range p.poolsWhere(func(t *track) bool { return t.telling != nil }) {
		t := p.tracks[name]
		out := t.telling
		select {
		case <-out.done:
			t.telling, t.tellingTook = nil, out.took
		default:
		}
		if answers := out.take(); len(answers) > 0 {
			next, failures := plan.Told(p.keeper.current, name, answers, p.now())
			p.keeper.current, p.events = next, append(p.events, failures...)
		}
	}
}
