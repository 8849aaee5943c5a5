package scaler

import (
	"context"
	"time"

	"github.com/nodescale/nodescale/internal/lockstep"
)

// A rest is a pass that found nothing to do in a simulation, and how long that will stay so if nothing changes.
type rest struct {
	policy *policy
	report Report
	until  time.Time
}

// repeat stands in for a pass that is sure to come out as the last did. It reports false if that is not sure.
func (p *pass) repeat(ctx context.Context) (Report, bool) {
	now, r := p.now(), p.rest.report
	if p.world == nil || !p.world.Unchanged || p.rest.policy != p.policy || !now.Before(p.rest.until) {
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
