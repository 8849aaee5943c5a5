package scaler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/nodescale/nodescale/internal/lockstep"
	"github.com/nodescale/nodescale/internal/moment"
	"github.com/nodescale/nodescale/internal/plan"
	"github.com/nodescale/nodescale/internal/plan/draft"
	"github.com/nodescale/nodescale/internal/plan/why"
	"github.com/nodescale/nodescale/provider"
)

// A look is what reading a pool has shown: the planner's view, and what the loop needs beside it.
type look struct {
	plan.View
	pool   *pool
	fleet  Fleet
	demand Demand
	// answeredAt is Answered on the monotonic clock, which no jump can hide a delay from.
	answeredAt time.Time
	asked      []reading
	// statuses has those of all groups, and running the requests of all statuses.
	statuses []draft.Status
	running  []draft.Request
	// distinct says that no instance ID is empty or listed twice.
	distinct bool
}

// hasIDs reports whether it found requests that other pools may have too.
func (l *look) hasIDs() bool {
	return slices.ContainsFunc(l.Waiting.Requests, func(r draft.Request) bool { return r.ID != "" })
}

// A reading is a callee that is read in every look, with its account.
type reading struct {
	callee
	account account
	err     error
}

// An account is what one set of credentials reaches: a cloud's project, or a pool's workload.
type account struct{ cloud, project, pool string }

func accountOf(t provider.Template) account { return account{cloud: t.Cloud, project: t.Project} }

func reader(group string) callee  { return callee{"read", group} }
func (pl *pool) observer() callee { return callee{"observe", pl.Name} }

// unreadView stands in for a pool that has not answered yet.
func (p *pass) unreadView(pl *pool) *plan.View {
	unread := errors.New("it has not been read yet")
	l := &look{pool: pl, View: plan.View{Part: plan.Unread, At: p.began, Groups: make([]plan.GroupView, len(pl.Groups)), Err: unread}}
	for i, g := range pl.Groups {
		l.Groups[i] = plan.GroupView{TemplateView: p.templates[g.Name], ListErr: unread}
	}
	l.addDemand()
	return &l.View
}

// A groupRead is one group's part of a look.
type groupRead struct {
	index        int
	known        plan.TemplateView
	keepTemplate bool
}

// prepareLook returns a function that looks at the pool. That touches nothing of the scaler's
// but its caller and its clock, so it can outlast the pass.
func (p *pass) prepareLook(pl *pool, t *track) func(context.Context) *look {
	last, spare := t.look, cmp.Or(t.spare, &look{})
	t.spare = nil
	l := &look{pool: pl, asked: spare.asked[:0], running: spare.running[:0], statuses: spare.statuses}
	l.View = plan.View{At: p.now(), Groups: resized(spare.Groups, len(pl.Groups)), Acted: map[string]why.Kind{}}
	if p.world != nil { // any other workload may keep its fleet
		l.fleet = spare.fleet
	}
	reads := make([]groupRead, 0, len(pl.Groups))
	for i, g := range pl.Groups {
		read := groupRead{index: i, known: p.templates[g.Name]}
		// A template that needs a person is not asked for again until its backoff ends.
		if err := read.known.TemplateErr; err != nil && provider.ClassOf(err).Misconfigured() {
			_, read.keepTemplate = p.keeper.current.Backoff.Blocked(g.Name, read.known.Template, l.At)
		}
		l.Groups[i] = plan.GroupView{TemplateView: read.known, ListErr: p.lockedOut[reader(g.Name)]}
		if l.Groups[i].ListErr == nil {
			reads = append(reads, read)
		}
	}
	l.Err = p.lockedOut[pl.observer()]
	s, timeout := p.Scaler, p.policy.CallTimeout
	return func(ctx context.Context) *look {
		s.readGroups(ctx, timeout, l, reads)
		if err := l.index(last); err != nil {
			l.Err = err
		} else if l.Err == nil {
			_, goesByFleet := pl.workload.(lockstep.Constant) // a simulation's other workloads know their nodes
			l.gatherFleet(goesByFleet || lockstep.Of(ctx) == nil)
			l.demand, l.Err = s.readWorkload(ctx, timeout, pl, l.fleet)
			l.asked = append(l.asked, reading{pl.observer(), account{pool: pl.Name}, l.Err})
		}
		l.Answered, l.answeredAt = moment.Later(s.now(), l.At), time.Now()
		l.addDemand()
		return l
	}
}

// sparing shortens a timeout so that a call which hangs leaves a third of the context's time for what follows.
func sparing(ctx context.Context, timeout time.Duration) time.Duration {
	if deadline, ok := ctx.Deadline(); ok {
		return min(timeout, time.Until(deadline)/3*2)
	}
	return timeout
}

var errCutShort = fmt.Errorf("no answer in two thirds of the time that the pass had: %w", context.DeadlineExceeded)

func (s *Scaler) readGroups(ctx context.Context, timeout time.Duration, l *look, reads []groupRead) {
	readers := make([]callee, len(reads))
	for i, read := range reads {
		readers[i] = reader(l.pool.Groups[read.index].Name)
	}
	// A group that hangs must leave time before the caller's deadline to serve the pool from the others.
	var answered atomic.Bool
	ctx, cutShort := context.WithCancelCause(ctx)
	defer cutShort(nil)
	if spare := sparing(ctx, timeout); spare < timeout {
		defer time.AfterFunc(spare, func() {
			if answered.Load() {
				cutShort(errCutShort)
			}
		}).Stop()
	}
	answers := callEach(ctx, &s.caller, timeout, readers, func(ctx context.Context, i int) (plan.GroupView, error) {
		defer answered.Store(true)
		return reads[i].of(ctx, l.pool.groups[reads[i].index]), nil
	})
	l.asked = slices.Grow(l.asked, len(reads)+1)
	for i, a := range answers {
		view := &l.Groups[reads[i].index]
		if view.ListErr = a.err; a.err == nil {
			*view = a.value
		}
		if errors.Is(view.ListErr, context.Canceled) && errors.Is(context.Cause(ctx), errCutShort) {
			view.ListErr = errCutShort
		}
		l.asked = append(l.asked, reading{readers[i], accountOf(view.Template), view.ListErr})
	}
}

func (r groupRead) of(ctx context.Context, g provider.NodeGroup) plan.GroupView {
	view := plan.GroupView{TemplateView: r.known}
	view.ListErr = protect(func() (err error) {
		view.Instances, err = g.Instances(ctx)
		return err
	})
	if view.ListErr != nil {
		view.Instances = nil
	}
	if r.keepTemplate || isDenied(view.ListErr) {
		return view
	}
	view.TemplateErr = protect(func() error {
		t, err := g.Template(ctx)
		if err == nil {
			view.Template, view.HasTemplate = t, true
		}
		return err
	})
	return view
}

// index puts the listings in order, and fails those that have an ID which is empty or taken.
// Last is the pool's last look, if it has one: most listings have the IDs that they had then.
func (l *look) index(last *look) (err error) {
	l.distinct = last != nil && last.distinct && len(last.Groups) == len(l.Groups)
	asLast := l.distinct
	for i := range l.Groups {
		if view := &l.Groups[i]; asLast && sameIDs(view.Instances, last.Groups[i].Instances) {
			view.ByID = last.Groups[i].ByID
		} else {
			view.Index()
			l.distinct = false
		}
	}
	if l.distinct {
		return nil
	}
	// An ID that a group has twice stands beside itself in order, so only those of earlier groups need remembering.
	left := l.Size()
	most := slices.MaxFunc(l.Groups, func(a, b plan.GroupView) int { return len(a.Instances) - len(b.Instances) }).Instances
	listed := make(map[string]bool, left-len(most))
	for i, g := range l.pool.Groups {
		view, before := &l.Groups[i], ""
		left -= len(view.Instances)
		for _, j := range view.ByID {
			id := view.Instances[j].ID
			if id == before || listed[id] {
				view.ListErr = fmt.Errorf("group %s lists the instance ID %q, which is empty or already listed: give each machine one group and an ID of its own", g.Name, id)
				view.Instances, view.ByID, err = nil, nil, errors.New("not asked, as the instance IDs are ambiguous")
				break
			}
			if before = id; left > 0 {
				listed[id] = true
			}
		}
	}
	l.distinct = err == nil
	return err
}

func sameIDs(a, b []provider.Instance) bool {
	same := len(a) == len(b)
	for i := 0; same && i < len(a); i++ {
		same = a[i].ID == b[i].ID
	}
	return same
}

// gatherFleet puts the listings together for the workload.
func (l *look) gatherFleet(withNodes bool) {
	f := &l.fleet
	f.Pool = l.pool.Name
	if clear(f.Templates); f.Templates == nil {
		f.Templates = make(map[string]provider.Template, len(l.Groups))
	}
	for i := range l.Groups {
		if view := &l.Groups[i]; view.HasTemplate {
			f.Templates[l.pool.Groups[i].Name] = view.Template
		}
	}
	if !withNodes {
		return
	}
	f.Nodes = resized(f.Nodes, l.Size())
	rest := f.Nodes
	for i := range l.Groups {
		instances, name := l.Groups[i].Instances, l.pool.Groups[i].Name
		for j := range instances {
			rest[j].Instance, rest[j].Group = instances[j], name
		}
		rest = rest[len(instances):]
	}
}

// resized returns a slice of n elements that are all to be set, in the memory of s if that suits.
func resized[T any](s []T, n int) []T {
	if s == nil {
		return make([]T, n)
	}
	if n > cap(s) || n < cap(s)/4 {
		return make([]T, n, n+n/4)
	}
	return s[:n]
}

func (s *Scaler) readWorkload(ctx context.Context, timeout time.Duration, pl *pool, f Fleet) (Demand, error) {
	demand, err := call(ctx, &s.caller, timeout, pl.observer(), func(ctx context.Context) (Demand, error) { return pl.workload.Observe(ctx, f) })
	if err == nil && lockstep.Of(ctx) == nil { // a simulation has checked its jobs
		err = demand.check()
	}
	if err != nil {
		return Demand{}, err
	}
	return demand, nil
}

// failures is what the look could not see.
func (l *look) failures() (errs []error) {
	for i, g := range l.pool.Groups {
		if err := l.Groups[i].ReadErr(); err != nil {
			errs = append(errs, fmt.Errorf("read group %s: %w", g.Name, err))
		}
	}
	if l.Err != nil {
		errs = append(errs, fmt.Errorf("observe the workload of pool %s: %w", l.pool.Name, l.Err))
	}
	return errs
}
