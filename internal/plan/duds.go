package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nodescale/nodescale/expander"
	"github.com/nodescale/nodescale/internal/moment"
	"github.com/nodescale/nodescale/internal/plan/draft"
	"github.com/nodescale/nodescale/internal/plan/why"
	"github.com/nodescale/nodescale/provider"
)

// dudPause is how long a roll rests after a machine that never joined, before it tries one more.
const dudPause = time.Hour

// fault says what is wrong with a group, so that its old nodes are better than what would replace them; nil if nothing is.
// A shortage is no such fault: the roll falls back, as any order does.
func fault(g *draft.Group, now time.Time) *why.Decision {
	var causes []string
	stall := &why.Decision{Reason: why.Stalled}
	if b := g.Barred; b != nil && !isShortage(b.Class) {
		stall.Class, stall.Until, causes = b.Class, b.Until, append(causes, b.Detail)
	}
	if makesDuds(g) {
		if retry := g.Saved.DudAt.Add(dudPause); retry.After(now) {
			stall.Until = moment.Later(stall.Until, retry)
		}
		causes = append(causes, fmt.Sprintf("the last new machines of %s never joined: check its image and settings", g.Name))
	}
	if stall.Detail = strings.Join(causes, ", and "); causes == nil {
		return nil
	}
	return stall
}

// isShortage reports whether a failure may end when a machine is given back. A silent stockout has no class.
func isShortage(class provider.Class) bool {
	return class == provider.ClassCapacity || class == provider.ClassQuota || class == provider.ClassUnknown
}

// soldOut reports whether the group is backed off for a shortage.
func soldOut(g *draft.Group) bool {
	return g.Barred != nil && g.Barred.Reason == why.Backoff && isShortage(g.Barred.Class)
}

// hasFailed reports whether a failure covers the group that no machine has disproved, even if its backoff is over.
func hasFailed(g *draft.Group, backoff expander.Backoff) bool {
	return slices.ContainsFunc(backoff, func(f expander.Failure) bool { return f.Covers(g.Name, g.Template) })
}

// makesDuds reports whether a machine of the group's present revision has failed to join, and none has joined since.
func makesDuds(g *draft.Group) bool {
	return g.Saved.DudAt.After(g.Saved.Delivered) && g.Saved.DudRevision == g.Template.Revision
}

// noteDuds remembers a new machine that came to nothing, unless a shortage is the cause or others like it have joined meanwhile.
func noteDuds(fleet *draft.Pool) {
	for _, n := range fleet.Nodes() {
		g, ordered := n.Group, n.Record.Ordered
		dud := n.Life == draft.NeverJoined || n.Life == draft.Failed && n.IsNew() && !isShortage(provider.ClassOf(n.Instance.Err))
		if !dud || g.Saved.DudAt.After(ordered) || cmp.Or(n.Instance.Revision, g.Template.Revision) != g.Template.Revision {
			continue
		}
		alike := func(other *draft.Node) bool { return isReady(other) && other.Instance.Revision == n.Instance.Revision }
		if !g.Saved.Delivered.After(ordered) || !slices.ContainsFunc(g.Nodes(), alike) {
			g.Saved.DudAt, g.Saved.DudRevision = fleet.SeenAt, g.Template.Revision
		}
	}
}
