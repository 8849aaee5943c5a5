package plan

import (
	"math"
	"slices"
	"time"

	"github.com/nodescale/nodescale/internal/moment"
	"github.com/nodescale/nodescale/internal/plan/draft"
	"github.com/nodescale/nodescale/internal/plan/why"
	"github.com/nodescale/nodescale/internal/state"
)

// A loss counts for half as much after each half-life.
const (
	hoursHalfLife = 90 * time.Minute
	daysHalfLife  = 24 * time.Hour
)

// tooManyLosses is how many times over a group may lately have lost its nodes. With hoursHalfLife,
// it stays above that while its machines last under 50 minutes on average, whatever its size.
const tooManyLosses = 2.5

// heavyLoss is the share of its nodes that a group must lose at once to be put on probation again.
// A large fleet loses single nodes all the time, and they say little about the rest.
const heavyLoss = 0.25

// learnLosses books the working nodes that have ended unasked, and says which spot groups are not to be relied on.
func learnLosses(fleet *draft.Pool, found []evidence, probation time.Duration) {
	spot := draft.Those(fleet.Groups(), func(g *draft.Group) bool { return g.Template.Spot })
	if len(spot) == 0 {
		return
	}
	for i, g := range fleet.Groups() {
		if e := found[i]; e.lost > 0 || e.joined > 0 {
			bookLosses(fleet, g, e)
		}
	}
	// Where other machines end as well, they are switching themselves off, and to fall back would only cost more.
	endAnywhere := slices.ContainsFunc(fleet.Groups(), func(g *draft.Group) bool {
		return !g.Template.Spot && faded(g.Saved.Losses, fleet.Now).Days >= tooManyLosses
	})
	for _, g := range spot {
		g.Losses = faded(g.Saved.Losses, fleet.Now).Days
		if until := moment.Later(g.Saved.RunningSince, g.Saved.Losses.Heavy).Add(probation); probation > 0 && until.After(fleet.Now) {
			g.Probation = until
		}
		if !endAnywhere {
			judgeLosses(fleet, g, probation)
		}
	}
}

func bookLosses(fleet *draft.Pool, g *draft.Group, e evidence) {
	left := draft.Those(g.Nodes(), func(n *draft.Node) bool { return n.Life != draft.Deleting && !n.Record.Ending })
	if working := draft.Count(left, func(n *draft.Node) bool { return !n.IsNew() && n.ID != "" }); g.Template.Spot && e.joined >= working {
		g.Saved.RunningSince = fleet.Now
	}
	if e.lost == 0 {
		return
	}
	// Replacements that are still booting count as nodes, so that one reclaim over many passes counts once.
	l, share := faded(g.Saved.Losses, fleet.Now), float64(e.lost)/float64(e.lost+len(left))
	l.Hours, l.Days = l.Hours+share, l.Days+share
	if share >= heavyLoss {
		l.Heavy = fleet.Now
	}
	g.Saved.Losses = l
	if g.Template.Spot {
		fleet.Fail(g.Name, "", why.Decision{Reason: why.Reclaimed, Count: e.lost, Detail: "gone or stopped, and not by our doing"})
	}
}

// judgeLosses puts a group that keeps losing nodes behind the others. A heavy loss often starts a run of
// them, so with a probation that holds after any such loss, and the survivors are in doubt meanwhile.
func judgeLosses(fleet *draft.Pool, g *draft.Group, probation time.Duration) {
	l := g.Saved.Losses
	cause := why.Decision{Reason: why.Suspect, Until: l.Heavy.Add(probation), Detail: "the cloud has just taken back machines of " + g.Name}
	if probation > 0 && cause.Until.After(fleet.Now) {
		g.Trust, g.Distrust = draft.Unsteady, &cause
		fleet.WakeAt(cause.Until)
		for _, n := range g.Nodes() {
			n.InDoubt = n.Life == draft.Ready && !fleet.StoreDown
		}
	}
	if faded(l, fleet.Now).Hours >= tooManyLosses {
		fadesIn := time.Duration(math.Log2(l.Hours/tooManyLosses) * float64(hoursHalfLife))
		cause.Until, cause.Detail = moment.Later(cause.Until, l.At.Add(fadesIn.Round(time.Second))), "the cloud keeps taking back machines of "+g.Name
		g.Trust, g.Distrust = draft.Unsteady, &cause
	}
}

func faded(l state.Losses, now time.Time) state.Losses {
	age := float64(max(now.Sub(l.At), 0))
	l.At, l.Hours, l.Days = now, l.Hours*math.Exp2(-age/float64(hoursHalfLife)), l.Days*math.Exp2(-age/float64(daysHalfLife))
	return l
}

// onProbation counts those of the chosen nodes whose group is on probation, and says until when.
func onProbation(fleet *draft.Pool, chosen func(*draft.Node) bool) (count int, cause why.Decision) {
	for _, g := range fleet.Groups() {
		if g.Probation.IsZero() {
			continue
		}
		if n := g.Count(chosen) + draft.Count(g.Planned(), chosen); n > 0 {
			count, cause.Until = count+n, moment.Later(cause.Until, g.Probation)
		}
	}
	cause.Reason, cause.Detail = why.Probation, "the spot nodes that take its place have yet to last"
	return count, cause
}
