package ec2

// EC2 lets an account launch 1,000 instances in a burst, and then 2 a second. A call may be charged
// for all that it asks for, whatever it gets. If each of 12 sold-out groups were asked for 100,
// nothing would be left for the group that has stock. This file decides how many to ask for.

import (
	"sync"
	"time"

	"github.com/nodescale/nodescale/provider"
)

const (
	// maxLaunch is a tenth of the burst, since a call that asks for more than is left gets nothing.
	maxLaunch = 100
	// wasteEvery lets an account waste a tenth of what EC2 refills.
	wasteEvery = 5 * time.Second
)

// A wasteAllowance is how many instances an account may ask for and not get. It holds maxLaunch
// when it is full, as its zero value is.
type wasteAllowance struct {
	mu     sync.Mutex
	fullAt time.Time
}

func (w *wasteAllowance) left(now time.Time) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return maxLaunch - int(w.owed(now)/wasteEvery)
}

// charge takes in how many instances a call did not get, and its error.
func (w *wasteAllowance) charge(now time.Time, missed int, err error) {
	if provider.ClassOf(err) == provider.ClassRateLimited { // the burst may be spent, also by other tools
		missed = maxLaunch
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.fullAt = now.Add(min(w.owed(now)+time.Duration(missed)*wasteEvery, maxLaunch*wasteEvery))
}

func (w *wasteAllowance) owed(now time.Time) time.Duration { return max(w.fullAt.Sub(now), 0) }

// A launchSize is how many instances one attempt asks for in a call. With nothing left to waste,
// it asks for 1, and for twice as many after each call that got all that it asked for.
//
// AWS does not promise a short launch at a quota. If it refused 100 where 60 fit, the 60 would
// never be used. So after such a refusal one instance is tried, and if that works, ever fewer.
type launchSize struct {
	most    int
	earned  int  // how many it may ask for even with nothing left to waste
	resume  int  // what to ask for if the single one works
	probed  bool // a single one has been tried
	partial bool // EC2 has given a short launch, so a refusal means that none fit
}

func newLaunchSize(c GroupConfig) launchSize {
	if c.launchesSingly() {
		return launchSize{most: 1}
	}
	return launchSize{most: maxLaunch}
}

func (s *launchSize) next(mayWaste int) int { return min(s.most, max(1, s.earned, mayWaste)) }

func (s *launchSize) launched(got, asked int) {
	s.earned = max(2*got, s.resume)
	if got < asked {
		s.earned, s.partial = 0, true
	}
	s.most, s.resume = max(s.most, s.resume), 0
}

// shrink takes in a quota's refusal, and reports whether a smaller launch is worth a try.
func (s *launchSize) shrink(refused int) bool {
	if refused == 1 || s.partial {
		return false
	}
	s.most = refused / 2
	if !s.probed {
		s.most, s.resume, s.probed = 1, s.most, true
	}
	return true
}
