package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nodescale/nodescale/internal/plan/draft"
	"github.com/nodescale/nodescale/internal/plan/why"
	"github.com/nodescale/nodescale/internal/state"
	"github.com/nodescale/nodescale/provider"
)

// This file decides what a pool's OnGone hook is told. A node is in its group's roster from its first
// listing until it is surely gone, and then in the pool's backlog until a call of the hook has worked.

const (
	// spareBacklog is how many nodes a backlog holds beyond the pool's Max, which may all go at once.
	spareBacklog = 1000
	// The wait after a failed call of the hook doubles from the first to the longest.
	firstHookWait, longestHookWait = 10 * time.Second, 10 * time.Minute
)

// trackGone brings the pool's rosters and its backlog up to date with the listings that worked.
func trackGone(fleet *draft.Pool, p *Pool, view *View, s *state.State, listingLag time.Duration) {
	if !p.TellsGone && !view.SingleUse { // which needs the names of nodes that delete themselves
		for _, g := range fleet.Groups() {
			if !fleet.Blind {
				g.Saved.Roster = nil
			}
		}
		return
	}
	if !p.TellsGone {
		listingLag = 0
	}
	backlog, listed := slices.Clone(s.Gone[p.Name]), map[string]bool{}
	for i, g := range fleet.Groups() {
		if seen := &view.Groups[i]; seen.ListErr == nil {
			backlog = append(backlog, updateRoster(g, seen.Instances, view.At, listingLag)...)
			for j := range seen.Instances {
				listed[seen.Instances[j].ID] = true
			}
		}
	}
	if !p.TellsGone {
		return
	}
	// A node may be back in a listing that lags for too long, or be in the backlog twice after a merge.
	backlog = slices.DeleteFunc(backlog, func(n state.Gone) bool {
		drop := listed[n.ID]
		listed[n.ID] = true
		return drop
	})
	most := p.Max + spareBacklog
	detail := fmt.Sprintf("OnGone is more than %d nodes behind, and will not be told of these: delete their registrations by hand", most)
	for ; len(backlog) > most; backlog = backlog[1:] {
		fleet.Fail(backlog[0].Group, backlog[0].ID, why.Decision{Reason: why.CallFailed, Detail: detail})
	}
	setBacklog(s, p.Name, backlog)
}

// updateRoster takes in a listing, and returns the nodes that it shows to be gone. A listing may lack a new
// node for listingLag, so a node is gone only after that, unless the cloud has accepted its removal.
func updateRoster(g *draft.Group, listing []provider.Instance, at time.Time, listingLag time.Duration) (gone []state.Gone) {
	roster := make(map[string]state.Entry, len(listing))
	for i := range listing {
		in := &listing[i]
		// A cloud may stop giving a name while it deletes the machine.
		old := g.Saved.Roster[in.ID]
		roster[in.ID] = state.Entry{Names: state.Names{Name: cmp.Or(in.Name, old.Name), ProviderID: cmp.Or(in.ProviderID, old.ProviderID)}}
	}
	for id, e := range g.Saved.Roster {
		if _, listed := roster[id]; listed {
			continue
		}
		e.UnlistedSince = cmp.Or(e.UnlistedSince, at)
		if r := g.Saved.Nodes.Get(id); r != nil && r.RemovedByUs() || at.Sub(e.UnlistedSince) >= listingLag {
			gone = append(gone, state.Gone{ID: id, Names: e.Names, Group: g.Name, Since: at})
		} else {
			roster[id] = e
		}
	}
	if !maps.Equal(roster, g.Saved.Roster) {
		g.Saved.Roster = roster
	}
	slices.SortFunc(gone, func(a, b state.Gone) int { return cmp.Compare(a.ID, b.ID) })
	return gone
}

func setBacklog(s *state.State, pool string, backlog []state.Gone) {
	if s.Gone[pool] = backlog; len(backlog) == 0 {
		delete(s.Gone, pool)
	}
}

// ToTell returns the nodes that the pool's hook is due to be told of. Those that it has failed
// for least often come first, so that a node for which it always fails holds up no other.
func ToTell(s *state.State, pool string, now time.Time) []state.Gone {
	due := slices.DeleteFunc(slices.Clone(s.Gone[pool]), func(n state.Gone) bool { return n.RetryAt.After(now) })
	slices.SortStableFunc(due, func(a, b state.Gone) int { return cmp.Compare(a.Failures, b.Failures) })
	return due
}

// Told records the answers of the pool's hook, which are by node ID, and returns the failures to report.
func Told(before *state.State, pool string, answers map[string]error, now time.Time) (s *state.State, failures []why.Decision) {
	var left []state.Gone
	for _, n := range before.Gone[pool] {
		switch err, called := answers[n.ID]; {
		case !called:
			left = append(left, n)
		case err != nil:
			const mostDoublings = 10 // well past the longest wait, and far from an overflow
			wait := min(firstHookWait<<min(max(n.Failures, 0), mostDoublings), longestHookWait)
			n.Failures, n.RetryAt = n.Failures+1, now.Add(wait)
			left, failures = append(left, n), append(failures, why.Decision{
				Kind: why.Fail, Reason: why.CallFailed, Pool: pool, Group: n.Group, Instances: []string{n.ID}, Count: 1,
				Class: provider.ClassOf(err), Until: n.RetryAt, Detail: "OnGone: " + err.Error(),
			})
		}
	}
	s = before.Clone()
	setBacklog(s, pool, left)
	return s, failures
}

// Untold reports the pool's backlog, if it has one.
func Untold(s *state.State, pool string) []why.Decision {
	d := why.Decision{Kind: why.Keep, Reason: why.RetryLater, Pool: pool, Detail: "they are gone, and OnGone has yet to be told"}
	for _, n := range s.Gone[pool] {
		d.Instances, d.Count = append(d.Instances, n.ID), d.Count+1
	}
	if d.Count == 0 {
		return nil
	}
	return []why.Decision{d}
}
