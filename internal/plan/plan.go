// Package plan decides. [Make] turns a policy, the saved state, a view of each pool and the time
// into actions and reasons. [Intend] records those actions before they are carried out, and [Settle]
// records what came of them. All three are pure: they read no clock, call nothing but the pools'
// expanders, and leave their input as it is. Production, dry runs and rehearsals share them.
//
// A pool is a workload and the groups that may serve it. A node is a machine that exists, may exist
// or is planned. An order asks one group for some nodes. The draft is a pool's fleet as this plan will
// leave it: each step looks at it, and changes it through its few verbs.
//
// There is no list of work in progress. Each plan decides afresh which nodes should go, takes those
// one step further, and reopens any other that is closed. So a restart or a change of mind needs no
// code of its own.
package plan

import (
	"github.com/nodescale/nodescale/internal/plan/draft"
	"github.com/nodescale/nodescale/internal/state"
)

// A pool is what the steps hand on to each other about one pool.
type pool struct {
	*Pool
	view  *View
	state *state.State // the plan's, or a copy to throw away if the pool is behind

	fleet    *draft.Pool
	evidence []evidence // by group
	lack     lack
	moves    []move
	repeats  []*state.Order // by group
}

// Make is the planner. Its steps stand here in their order, and each runs for all pools before the next.
func Make(in Input) Plan {
	if in.Memory == nil {
		in.Memory = &Memory{}
	} else {
		defer in.Memory.reset()
	}
	next := in.State.Clone()
	next.Rewind(in.Now)
	orphans := forget(next, in.Policy, in.Now)
	enrol(next, in)
	pools := make([]*pool, len(in.Views))
	for i, view := range in.Views {
		pools[i] = &pool{Pool: in.Policy.Pools[i], view: view, state: view.stateFor(in.Policy.Pools[i], next)}
	}
	each := func(step func(*pool)) {
		for _, p := range pools {
			step(p)
		}
	}

	// What is each node? All else builds on that.
	fleets := make([]*draft.Pool, len(pools))
	for i, p := range pools {
		p.fleet, p.evidence = assess(p.Pool, p.view, p.state, in)
		fleets[i], p.fleet.Peers, p.fleet.Headroom = p.fleet, fleets, headroom(p.fleet, p.Pool)
	}
	// What has newly failed? A failure in one pool may cover groups of another, so all are booked first.
	each(func(p *pool) {
		bookFailures(p.fleet, p.evidence, p.Timeouts, blame{in.Policy.Backoff, p.state, in.Now})
	})
	// How long do machines take and last, and which are overdue? A failure of this plan outweighs an arrival.
	each(func(p *pool) { learnBoots(p.fleet, p.evidence, p.Pool) })
	each(func(p *pool) { learnLosses(p.fleet, p.evidence, p.Probation) })
	// Which groups may be ordered from, and which of them can be relied on?
	totals := applyTotals(in.Policy.Totals, pools)
	limits, waits := newLimits(in.Policy, next, pools, in.Now), waitsIn(pools, next.Backoff, in.Now)
	each(func(p *pool) {
		screen(p.fleet, next.Backoff, waits, in.UnloadedUntil, p.Provision)
		awaitFreedRoom(p.fleet, p.state, p.drains().evict, p.Provision)
		limits.markOverflow(p.fleet, p.Pool)
		delay(p.fleet, p.Pool)
		doubt(p.fleet, p.Pool, limits.bootingCaps(p.fleet, p.Pool))
	})
	// Which machines will never be of use, and which are bound to go? No work may be planned on either.
	each(func(p *pool) { discard(p.fleet, p.state.Sweeps, p.Timeouts, p.emptyAfter()) })
	each(func(p *pool) {
		markInterrupted(p.fleet)
		keepRolling(p.fleet, p.Pool, p.drains())
		enforceMaximums(p.fleet) // last, as those that go anyway count towards it
	})
	// Where does each need go? Real demand has the first claim on room, but for a few probes, and before any replacement.
	each(func(p *pool) { probeFirst(p.fleet, p.Pool, p.view.Waiting) })
	provision(pools)
	// Which working nodes should be swapped? Their replacements are then needed, and so safe from shrinking.
	each(func(p *pool) {
		forgetHoles(p.fleet, p.lack.unmet, p.state.Backoff)
		replace(p.fleet, rules(p.fleet, p.Pool, p.lack), p.drains(), newBudget(p.fleet, p.Pool), in.Nonce)
	})
	// Which groups get a probe, and which overdue machines are given back? That depends on what is awaited.
	each(func(p *pool) {
		hedge(p.fleet, p.Pool, p.lack.unmet, limits.bootingCaps(p.fleet, p.Pool))
		timeDelays(p.fleet, p.evidence, p.Pool)
	})
	// Which nodes are not needed? Only now is that known.
	each(func(p *pool) { shrink(p.fleet, p.Timeouts, p.lack.roomToMake, p.state.LastPass, in.Memory) })
	// What is the next step for each node that leaves, and for each order that is open?
	each(func(p *pool) { p.moves = retire(p.fleet, p.Pool, in.Policy.DryRun) })
	each(func(p *pool) { p.repeats = chooseRepeats(p.fleet, p.Pool, in.Policy) })
	// How much of that may happen now? Pools share limits, so this waits for all their wishes.
	actions := limits.pace(in.Nonce)
	// What was done, and why nothing more?
	next.LastPass = in.Now
	out := Plan{At: in.Now, State: next, Actions: actions, Wake: in.Now.Add(in.Policy.Interval), Standing: orphans, Totals: make(map[string]Total, len(totals))}
	each(func(p *pool) { out.report(p.fleet, p.evidence, p.Pool, p.view.Part, in.Memory) })
	for name, caps := range totals {
		out.Totals[name] = caps.used()
	}
	return out
}

func (p *pool) drains() drains {
	return drains{evict: p.HasDrainer && !p.view.WorkFinishes, timeout: p.Drain, wanted: p.view.MinNodes}
}
