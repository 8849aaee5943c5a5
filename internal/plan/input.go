package plan

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nodescale/nodescale/expander"
	"github.com/nodescale/nodescale/internal/plan/draft"
	"github.com/nodescale/nodescale/internal/plan/why"
	"github.com/nodescale/nodescale/internal/state"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/ratelimit"
	"github.com/nodescale/nodescale/schedule"
)

// An Input is everything that a plan depends on.
type Input struct {
	Policy *Policy
	State  *state.State
	Views  []*View   // one for each pool
	Now    time.Time // it never goes back within a pass
	Nonce  uint64
	// StoreDown blocks removals. If the state has never been loaded, orders also
	// wait for UnloadedUntil, by when any that it holds have shown in listings.
	StoreDown     bool
	UnloadedUntil time.Time
	// Memory has no effect on the plan, and may be nil.
	Memory *Memory
}

// A Policy is a scaler.Config with its defaults and without its connections. That documents the fields.
type Policy struct {
	Pools                             []*Pool
	Pacing                            map[string]ratelimit.Batch
	Totals                            map[string]Total
	Backoff                           expander.BackoffPolicy
	DryRun                            bool
	Interval, CallTimeout, ListingLag time.Duration
}

// A Pool is the policy for one pool.
type Pool struct {
	Timeouts
	Replace
	Totals                             []string
	HeadroomShare                      float64
	Paused, NoShrink                   bool
	Name                               string
	Groups                             []Group
	Expander                           expander.Filter
	Schedule                           *schedule.Schedule
	Min, Max, MoveBack, MaxDraining    int
	Headroom                           draft.Request
	HeadroomWhileBusy, Overflow, Hedge bool
	// HasDrainer says that nodes can be closed, and KnowsWork that the workload reports what runs.
	HasDrainer, KnowsWork bool
	// TellsGone says that the pool has an OnGone hook.
	TellsGone bool
}

// baseBounds are those that hold while no schedule rule does.
func (p *Pool) baseBounds() schedule.Bounds {
	return schedule.Bounds{Min: p.Min, Max: p.Max, Headroom: p.Headroom.Count, Paused: p.Paused, NoShrink: p.NoShrink}
}

// Replace says which working nodes are rolled, and how fast any may be replaced by choice. A budget of zeros is no limit.
type Replace struct {
	MaxAge, ForceRollAfter time.Duration
	Outdated, DeleteFirst  bool
	CreatedBefore          time.Time
	BudgetNodes            int
	BudgetShare            float64
	Windows                []*schedule.Window
}

// Rolls reports whether any setting asks for a roll.
func (r *Replace) Rolls() bool { return r.MaxAge > 0 || r.Outdated || !r.CreatedBefore.IsZero() }

// Timeouts are a pool's lengths of time.
type Timeouts struct{ Provision, Join, Idle, Drain, ForceAfter, BillingMargin, Probation time.Duration }

// A Group is the policy for one group.
type Group struct {
	Name, Pacing, RemovalPacing string
	Priority, Min, Max          int
	Withdraws                   bool
	UseAfter                    time.Duration
}

// A View is what one look at a pool has shown: its groups, and then its workload.
type View struct {
	Part Part
	// At is when the look began, and Answered when the workload gave its answer.
	At, Answered time.Time
	Groups       []GroupView
	Err          error // of the workload
	Waiting      *draft.Work
	Held         []draft.Request // waiting, but not to be planned
	MinNodes     int
	WorkFinishes bool
	// SingleUse and JobTimeout are as in scaler.Demand. Spent has the names that it calls spent, if any name is not listed.
	SingleUse  bool
	JobTimeout time.Duration
	Spent      map[string]bool
	// Reported is the running work on each of the workload's nodes, listed or not. It is nil unless a listing has failed.
	Reported map[string][]draft.Request
	// Acted is the last thing that was done to each instance since the look, by its ID.
	Acted map[string]why.Kind
}

// Size is how many instances are listed.
func (v *View) Size() (n int) {
	for i := range v.Groups {
		n += len(v.Groups[i].Instances)
	}
	return n
}

// Part says how far a pool takes part in a plan.
type Part int

// The parts that a pool can take.
const (
	Current  Part = iota
	Outdated      // its view is too old to act on
	// Behind is for a pool with calls under way. It is planned on its last view, so that the others leave
	// it its share of batch limits and of waiting work, but nothing is done or remembered for it.
	Behind
	Unread // behind, and with no view yet
)

// A GroupView is what was read of one group.
type GroupView struct {
	TemplateView
	Instances []provider.Instance
	Statuses  []draft.Status // one for each instance
	ByID      []int          // the indexes of the instances, in order of their IDs
	ListErr   error
	Room      provider.Resources // as the workload has it; nil to go by the template
}

// A TemplateView keeps the last good template through a failure to read it.
type TemplateView struct {
	Template    provider.Template
	HasTemplate bool
	TemplateErr error
}

// Index sets ByID. Listings come in any order, and no plan should depend on it.
func (v *GroupView) Index() {
	v.ByID = make([]int, len(v.Instances))
	for i := range v.ByID {
		v.ByID[i] = i
	}
	slices.SortFunc(v.ByID, func(a, b int) int { return strings.Compare(v.Instances[a].ID, v.Instances[b].ID) })
}

// ReadErr is the error that keeps the group from being seen, if any does.
func (v *GroupView) ReadErr() error {
	if v.ListErr == nil && !v.HasTemplate && !provider.ClassOf(v.TemplateErr).Misconfigured() {
		return v.TemplateErr
	}
	return v.ListErr
}

// stateFor returns the state that planning the pool may change.
func (v *View) stateFor(p *Pool, shared *state.State) *state.State {
	if v.Part < Behind {
		return shared
	}
	s := *shared
	s.Groups, s.Sweeps = map[string]*state.Group{}, maps.Clone(s.Sweeps)
	for _, g := range p.Groups {
		own := *shared.Groups[g.Name]
		own.Orders, s.Groups[g.Name] = slices.Clone(own.Orders), &own
	}
	return &s
}
