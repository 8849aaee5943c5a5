package scaler

import (
	"context"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"time"

	"github.com/nodescale/nodescale/internal/plan"
	"github.com/nodescale/nodescale/internal/plan/why"
)

// followers returns the pools whose workloads follow reports, one pool for each such workload.
func followers(pools []*pool) (found []*pool) {
	for _, pl := range pools {
		_, follows := pl.workload.(Follower)
		sameWorkload := func(other *pool) bool {
			return reflect.ValueOf(pl.workload).Comparable() && other.workload == pl.workload
		}
		if follows && !slices.ContainsFunc(found, sameWorkload) {
			found = append(found, pl)
		}
	}
	return found
}

func (p *pass) report(start time.Time) Report {
	// A group that lost one round and won a later one was not passed over.
	grown := map[string]bool{}
	for _, d := range p.events {
		grown[d.Group] = grown[d.Group] || d.Kind == why.Grow
	}
	skips := slices.DeleteFunc(p.skips, func(skip why.Decision) bool { return skip.Reason != why.Backoff && grown[skip.Group] })
	r := Report{
		Time: start, Duration: max(p.now().Sub(start), 0), DryRun: p.policy.DryRun,
		Decisions:    publicDecisions(slices.Concat(p.events, skips, p.last.Standing)),
		Backoff:      slices.Clone(p.keeper.current.Backoff),
		Totals:       publicTotals(p.last.Totals),
		RequeueAfter: p.policy.Interval,
	}
	for i, census := range p.last.Pools {
		pl := p.policy.pools[i]
		r.Pools = append(r.Pools, poolReport(pl.Pool, p.input.Views[i], census))
		if err := pl.expander.panicked; err != nil {
			pl.expander.panicked = nil
			r.Decisions = append(r.Decisions, Decision{Kind: Fail, Reason: ReasonCallFailed, Pool: pl.Name, Detail: "its expander: " + err.Error()})
		}
		if pl.TellsGone {
			r.Decisions = append(r.Decisions, publicDecisions(plan.Untold(p.keeper.current, pl.Name))...)
		}
		if e := p.tracks[pl.Name].errand; e != nil {
			what := "its groups and its workload are still being read"
			if e.round != nil {
				what = "its calls are still under way"
			}
			r.Pools[i].Behind = true
			r.Decisions = append(r.Decisions, Decision{Kind: Skip, Reason: ReasonSlow, Pool: pl.Name, Detail: what + ", and the other pools do not wait"})
		}
	}
	if p.last.State != nil {
		r.RequeueAfter = min(r.RequeueAfter, max(p.last.Wake.Sub(p.now()), plan.ShortestWait))
	}
	return r
}

// publish gives the report to the followers, the log and OnReport, and returns it in full.
func (p *pass) publish(ctx context.Context, r Report) (Report, error) {
	if len(p.policy.followers) > 0 {
		r.Decisions = append(p.follow(ctx, r), r.Decisions...)
	}
	p.log.write(ctx, r)
	if p.onReport == nil {
		return r, nil
	}
	err := protect(func() error {
		p.onReport(r)
		return nil
	})
	if err != nil {
		err = fmt.Errorf("call OnReport: %w", err)
		p.log.logger.LogAttrs(ctx, slog.LevelError, string(Fail), slog.String("reason", string(ReasonCallFailed)), slog.String("detail", err.Error()))
	}
	return r, err
}

// follow returns the decisions that the followers add to the report.
func (p *pass) follow(ctx context.Context, r Report) (added []Decision) {
	pools, callees := p.policy.followers, make([]callee, len(p.policy.followers))
	for i, pl := range pools {
		callees[i] = callee{"follow", pl.Name}
	}
	answers := callEach(ctx, &p.caller, p.policy.CallTimeout, callees, func(ctx context.Context, i int) ([]Decision, error) {
		follower, _ := pools[i].workload.(Follower)
		return follower.Follow(ctx, r), nil
	})
	for i, a := range answers {
		if added = append(added, a.value...); a.err != nil {
			added = append(added, Decision{Kind: Fail, Reason: ReasonCallFailed, Pool: pools[i].Name, Detail: "giving the report to its workload: " + a.err.Error()})
		}
	}
	return added
}
