package scaler

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nodescale/nodescale/internal/plan"
	"github.com/nodescale/nodescale/internal/plan/draft"
	"github.com/nodescale/nodescale/internal/plan/why"
	"github.com/nodescale/nodescale/provider"
)

// This file is the boundary between the public types and the planner's.

// addDemand puts the demand into the view, which has the pool's listings.
func (l *look) addDemand() {
	d := &l.demand
	waiting := func(i int) *draft.Request { return (*draft.Request)(&d.Waiting[i]) }
	l.Waiting, l.MinNodes, l.WorkFinishes = draft.NewWorkOf(why.WaitingWork, len(d.Waiting), waiting), d.MinNodes, d.WorkFinishes
	l.SingleUse, l.JobTimeout = d.SingleUse, d.JobTimeout
	for i := range d.Waiting {
		if r := waiting(i); r.Hold != "" && r.Count > 0 {
			l.Held = append(l.Held, *r)
		}
	}
	l.statuses = resized(l.statuses, l.Size())
	unlisted, rest := len(d.Nodes), l.statuses
	for i := range l.Groups {
		g := &l.Groups[i]
		g.Room, g.Statuses, rest = d.Room[l.pool.Groups[i].Name], rest[:len(g.Instances)], rest[len(g.Instances):]
		for j := range g.Instances {
			s, known := d.Nodes[g.Instances[j].ID]
			if known {
				unlisted--
			}
			g.Statuses[j] = draft.Status{
				Running: l.copyOf(s.Running), Room: s.Room, Pinned: s.Pinned, InterruptAt: s.InterruptAt,
				Joined: s.Joined, Closed: s.Closed, Spent: s.Spent, Cordoned: s.Cordoned, Underused: s.Underused,
			}
		}
	}
	if unlisted > 0 {
		l.Spent = d.spent()
		pinMisnamed(&l.View, d.busyStrangers(&l.View))
		if slices.ContainsFunc(l.Groups, func(g plan.GroupView) bool { return g.ListErr != nil }) {
			l.Reported = map[string][]draft.Request{}
			for id, status := range d.Nodes {
				if status.Joined || len(status.Running) > 0 {
					l.Reported[id] = l.copyOf(status.Running)
				}
			}
		}
	}
}

// copyOf lets a workload reuse its slices while a slow pool is still planned on its last answer.
func (l *look) copyOf(requests []Request) []draft.Request {
	if cap(l.running)-len(l.running) < len(requests) { // the statuses so far keep the memory that is full
		all := len(requests)
		for _, status := range l.demand.Nodes {
			all += len(status.Running)
		}
		l.running = make([]draft.Request, 0, all+all/8)
	}
	first := len(l.running)
	l.running = l.running[:first+len(requests)]
	for i := range requests {
		l.running[first+i] = draft.Request(requests[i])
	}
	return slices.Clip(l.running[first:])
}

// busyStrangers returns the IDs of the busy or pinned nodes that no group lists, by full name and by host name.
func (d Demand) busyStrangers(view *plan.View) map[string]string {
	strangers, listed := map[string]string{}, map[string]bool{}
	for _, g := range view.Groups {
		for i := range g.Instances {
			listed[g.Instances[i].ID] = true
		}
	}
	for id, status := range d.Nodes {
		if (len(status.Running) > 0 || status.Pinned != "") && !listed[id] {
			host, _, _ := strings.Cut(id, ".")
			for _, name := range []string{strings.ToLower(id), strings.ToLower(host)} {
				strangers[name] = max(strangers[name], id)
			}
		}
	}
	return strangers
}

// pinMisnamed keeps each machine that the workload reports work on under what looks like another of its names.
func pinMisnamed(view *plan.View, strangers map[string]string) {
	for _, g := range view.Groups {
		for i := range g.Instances {
			in, s := &g.Instances[i], &g.Statuses[i]
			for _, name := range []string{in.ID, in.Name, in.ProviderID} {
				if id := strangers[strings.ToLower(name)]; name != "" && id != "" && s.Pinned == "" && in.State == provider.StateRunning {
					s.Pinned = fmt.Sprintf("the workload has work or a pin on %q, which may be this machine: name nodes by instance ID", id)
				}
			}
		}
	}
}

func publicDecisions(decisions []why.Decision) (public []Decision) {
	if len(decisions) > 0 {
		public = make([]Decision, len(decisions))
	}
	for i, d := range decisions {
		public[i] = Decision{
			Kind: Kind(d.Kind), Reason: Reason(d.Reason), Pool: d.Pool, Group: d.Group, Count: d.Count, Requests: d.Requests,
			Work: d.Work, Instances: d.Instances, Order: d.Order, Class: d.Class, Until: d.Until, Detail: d.Detail, Cause: d.Cause,
		}
	}
	return public
}

func publicTotals(totals map[string]plan.Total) (public map[string]Total) {
	if len(totals) > 0 {
		public = make(map[string]Total, len(totals))
	}
	for name, t := range totals {
		public[name] = Total(t)
	}
	return public
}

func poolReport(p *plan.Pool, view *plan.View, census plan.Census) PoolReport {
	r := PoolReport{Name: p.Name, Bounds: census.Bounds, Awaited: publicDecisions(census.Awaited), Groups: make([]GroupReport, len(p.Groups))}
	if r.Bounds.HeadroomRule == "" {
		r.Bounds.Headroom = 0
	}
	for i, c := range census.Groups {
		r.Groups[i] = GroupReport{
			Name: p.Groups[i].Name, Template: view.Groups[i].Template, Listed: view.Groups[i].ListErr == nil,
			Size: c.Size, Ready: c.Ready, Booting: c.Booting, Closed: c.Closed, Deleting: c.Deleting, Overdue: c.Overdue,
			Health: Health(c.Health), Since: c.Since, Cause: c.Cause, BootTime: c.BootTime,
		}
	}
	return r
}
