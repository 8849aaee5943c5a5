package ec2

import (
	"context"
	"time"

	"golang.org/x/time/rate"

	"github.com/nodescale/nodescale/provider"
)

const (
	// EC2 takes 5 launch calls at once, and then 2 a second. The interval has a little to spare.
	launchBurst    = 5
	launchInterval = 520 * time.Millisecond
	// usualRequests is more requests a second than EC2 gives an account for all of our calls
	// together. A larger budget is for raised limits, or for a fake.
	usualRequests = 100
)

// A launchPace keeps launch calls to EC2's limit for them. Like the budget, it goes by the real clock.
type launchPace struct{ bucket *rate.Limiter }

func newLaunchPace(c Config) launchPace {
	if float64(c.Budget.Requests) > usualRequests*c.Budget.Per.Seconds() {
		return launchPace{rate.NewLimiter(rate.Inf, 0)}
	}
	p := launchPace{rate.NewLimiter(rate.Every(launchInterval), launchBurst)}
	if c.Meter != nil { // the account that this one replaces may just have spent the burst
		p.bucket.AllowN(time.Now(), launchBurst)
	}
	return p
}

func (p launchPace) wait(ctx context.Context) error {
	if p.bucket.Wait(ctx) == nil {
		return nil
	}
	return &provider.Error{
		Class: provider.ClassRateLimited, Scope: provider.ScopeProject, Refused: true, RetryAfter: launchInterval, Err: ctx.Err(),
		Message: "not sent: EC2 takes 2 launches a second, and there was no time left to wait for a turn",
	}
}
