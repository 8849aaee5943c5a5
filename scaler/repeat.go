package scaler

import (
	"context"
	"sync"
	"time"

	"github.com/nodescale/nodescale/internal/lockstep"
	"github.com/nodescale/nodescale/internal/plan"
)

// A rest is a pass that found nothing to do in a simulation.
type rest struct {
	policy *policy
	report Report
	// until says how long that will stay so if nothing changes. Something mostly does, so it is worked out only when asked.
	until func() time.Time
}

// restAfter returns the pass as a rest, or the zero value if it is none.
func (p *pass) restAfter(report Report) rest {
	if p.world == nil || len(p.events) > 0 || p.rounds > 0 || p.last.State == nil {
		return rest{}
	}
	return rest{p.policy, report, sync.OnceValue(func() time.Time { return plan.QuietUntil(p.input, p.last) })}
}

// repeat stands in for a pass that is sure to come out as the last did. It reports false if that is not sure.
func (p *pass) repeat(ctx context.Context) (Report, bool) {
	now, r := p.now(), p.rest.report
	if p.world == nil || !p.world.Unchanged || p.rest.policy != p.policy || now.After(p.rest.until()) {
		return Report{}, false
	}
	for _, pl := range p.policy.pools {
		for _, g := range pl.groups {
			_, _ = g.Instances(ctx) // the cloud counts the call, and the world has said what it answers
		}
	}
	p.nonce()
	p.keeper.current = new(*p.keeper.current)
	r.Time, p.keeper.current.LastPass, p.lastReached = now, now, now
	return r, true
}

// start runs f beside the caller, or in a simulation before it goes on.
func start(ctx context.Context, f func()) {
	if lockstep.Of(ctx) != nil {
		f()
	} else {
		go f()
	}
}
