package kube

import (
	"context"
	"maps"

	"github.com/nodescale/nodescale/scaler"
)

// Follow ends a pass. What the pass learned takes effect, in all pools at once, and the writes that
// follow from it are begun.
func (w workload) Follow(ctx context.Context, r scaler.Report) []scaler.Decision {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.shared = nil; len(r.Pools) == 0 { // it was cut off before it saw anything
		return nil
	}
	// A group is in sight if its listing worked, and is the one that the machines were last matched to.
	inPolicy, inSight, alone, observed := map[string]bool{}, map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, p := range r.Pools {
		alone[p.Name], observed[p.Name] = p.Behind, p.Behind && w.observed[p.Name]
		for _, g := range p.Groups {
			inPolicy[g.Name], inSight[g.Name] = true, g.Listed && !p.Behind && w.observed[p.Name]
		}
	}
	if w.alone, w.observed = alone, observed; w.latest == nil {
		return nil
	}
	w.trials.conclude(r)
	w.moves.conclude(r, w.latest, w.machines, w.trials)
	maps.DeleteFunc(w.samples, func(group string, _ sample) bool { return !inPolicy[group] })
	if !r.DryRun {
		w.events.tell(ctx, r, w.latest, w.machines)
		w.machines.noteRemovals(r)
		w.sweeper.sweep(ctx, leftOver(w.latest, w.machines, inSight))
		w.steerer.steer(ctx, r, w.latest, w.machines, inSight)
	}
	w.machines.forget(w.latest, inPolicy)
	return nil
}
