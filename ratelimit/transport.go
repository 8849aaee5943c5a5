package ratelimit

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/nodescale/nodescale/provider"
)

// A Budget allows at most Requests in any span of Per.
type Budget struct {
	Requests int
	Per      time.Duration
	// Burst is how many may go at once. It is part of Requests, not on top of
	// them. The default is a tenth of Requests.
	Burst int
}

// A Transport is an [http.RoundTripper] that keeps requests within a [Budget],
// and sends nothing while the server has asked it to wait. It never retries.
//
// A request that it does not send fails with a [*provider.Error] that is rate
// limited and refused. That happens at once if the wait would pass the
// request's deadline.
//
// Clients that share an allowance share one Transport. The zero Transport has
// no budget, and only obeys the server.
type Transport struct {
	base   http.RoundTripper
	bucket *rate.Limiter

	mu          sync.Mutex
	pausedUntil time.Time
	throttled   int // 429s in a row
}

// NewTransport returns a transport that sends through base, or through
// [http.DefaultTransport] if base is nil.
func NewTransport(b Budget, base http.RoundTripper) (*Transport, error) {
	if b.Requests <= 0 || b.Per <= 0 {
		return nil, fmt.Errorf("a budget of %d requests per %v allows nothing: make both positive, such as 1200 per hour", b.Requests, b.Per)
	}
	if b.Burst < 0 || b.Burst > b.Requests {
		return nil, fmt.Errorf("burst %d does not fit the budget: give 1 to %d, or 0 for the default", b.Burst, b.Requests)
	}
	if b.Burst == 0 {
		b.Burst = max(b.Requests/10, 1)
	}
	// A full bucket and its refill must fit in one span together, with a
	// thousandth to spare for rounding.
	refill := float64(b.Requests-b.Burst+1) / (1.001 * b.Per.Seconds())
	return &Transport{base: base, bucket: rate.NewLimiter(rate.Limit(refill), b.Burst)}, nil
}

// RoundTrip waits for the budget, sends req, and notes the reply's hints.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if err := t.admit(req.Context()); err != nil {
		if req.Body != nil {
			_ = req.Body.Close() // a RoundTripper must, even when it sends nothing
		}
		return nil, err
	}
	base := t.base
	if base == nil {
		base = http.DefaultTransport
	}
	resp, err := base.RoundTrip(req)
	if err == nil {
		t.heed(resp)
	}
	return resp, err
}

func (t *Transport) admit(ctx context.Context) error {
	for {
		if err := wait(ctx, t.pause(), "the server asked for a pause"); err != nil {
			return err
		}
		if t.bucket != nil {
			token := t.bucket.Reserve()
			if err := wait(ctx, token.Delay(), "the request budget is used up"); err != nil {
				token.Cancel()
				return err
			}
		}
		// If a pause began meanwhile, queue again, so that its end is no stampede.
		if t.pause() <= 0 {
			return nil
		}
	}
}

func (t *Transport) pause() time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	return time.Until(t.pausedUntil)
}

func (t *Transport) heed(resp *http.Response) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	pause := hintedPause(resp, now)
	if resp.StatusCode != http.StatusTooManyRequests {
		t.throttled = 0
	} else if pause <= 0 {
		pause = time.Second << min(t.throttled, 6)
		t.throttled++
	}
	if until := now.Add(min(pause, maxPause)); until.After(t.pausedUntil) {
		t.pausedUntil = until
	}
}

func wait(ctx context.Context, d time.Duration, why string) error {
	if d <= 0 {
		return nil
	}
	if deadline, ok := ctx.Deadline(); !ok || d < time.Until(deadline) {
		ends := time.Now().Add(d)
		select {
		case <-time.After(d):
			return nil
		case <-ctx.Done():
			d = time.Until(ends)
		}
	}
	return &provider.Error{
		Class: provider.ClassRateLimited, Scope: provider.ScopeProject, Refused: true,
		Message:    fmt.Sprintf("not sent: %s; try again in %v", why, d.Round(time.Millisecond)),
		RetryAfter: d, Err: ctx.Err(),
	}
}
