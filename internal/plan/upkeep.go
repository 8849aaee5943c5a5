package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nodescale/nodescale/internal/plan/why"
	"github.com/nodescale/nodescale/internal/state"
	"github.com/nodescale/nodescale/ratelimit"
)

// This file keeps the state in step with the policy, as groups come and go.

// orphanMemory is how long a group that left the config is remembered and reported.
const orphanMemory = 7 * 24 * time.Hour

// enrol gives each group of the policy a place in the state, also those of a pool that this plan goes without.
// A group that is added to a running scaler has no nodes of ours. One that was there from the start may have any number.
func enrol(s *state.State, in Input) {
	for _, p := range in.Policy.Pools {
		for _, g := range p.Groups {
			if s.Groups[g.Name] == nil {
				s.Group(g.Name).Listed = !s.LastPass.IsZero() && in.UnloadedUntil.IsZero()
			}
		}
	}
}

// forget drops what no longer matters, so that the state cannot grow for ever. It reports the
// groups that have left the policy while they had nodes.
func forget(s *state.State, policy *Policy, now time.Time) (orphans []why.Decision) {
	s.Backoff = s.Backoff.Forget(now)
	for name, history := range s.Batches {
		batch := policy.Pacing[name]
		s.Batches[name] = state.Newest(batch.Record(history, 0, now), batch.Size)
	}
	maps.DeleteFunc(s.Batches, func(_ string, h ratelimit.History) bool { return len(h) == 0 })
	maps.DeleteFunc(s.Sweeps, func(name string, _ time.Time) bool {
		return !slices.ContainsFunc(policy.Pools, func(p *Pool) bool { return p.Name == name })
	})

	maps.DeleteFunc(s.Gone, func(name string, gone []state.Gone) bool {
		told := slices.ContainsFunc(policy.Pools, func(p *Pool) bool { return p.Name == name && p.TellsGone })
		return len(gone) == 0 || !told && now.Sub(gone[len(gone)-1].Since) >= orphanMemory
	})

	inPolicy := make(map[string]bool, len(s.Groups))
	for _, p := range policy.Pools {
		for _, g := range p.Groups {
			inPolicy[g.Name] = true
		}
	}
	for name, g := range s.Groups {
		if len(s.Backoff) == 0 {
			g.BarredOthers = time.Time{}
		}
		if inPolicy[name] {
			continue
		}
		g.BlindSince = cmp.Or(g.BlindSince, now)
		// A roster is kept in case the group is put back, as only a listing can show that its nodes are gone.
		if n := g.Size(); n+len(g.Roster) == 0 || now.Sub(g.BlindSince) >= orphanMemory {
			delete(s.Groups, name)
		} else if n > 0 {
			orphans = append(orphans, why.Decision{
				Kind: why.Fail, Reason: why.Orphaned, Group: name, Count: n,
				Detail: fmt.Sprintf("the group left the config with %s, which nothing will remove: put it back with a Max of 0 until it is empty", why.Nodes(n)),
			})
		}
	}
	slices.SortFunc(orphans, func(a, b why.Decision) int { return cmp.Compare(a.Group, b.Group) })
	return orphans
}
