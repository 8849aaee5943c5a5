package state

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/nodescale/nodescale/expander"
	"github.com/nodescale/nodescale/internal/moment"
	"github.com/nodescale/nodescale/ratelimit"
)

// A Discovery is how a state that turns up in the store relates to the one in memory.
type Discovery int

// What a scaler can find in the store, other than what it last read or wrote.
const (
	// Successor is another scaler's work, or the first to be loaded, and memory has nothing to add to it.
	Successor Discovery = iota
	// Rival was written while this scaler had changes that it had not saved. The two are merged.
	Rival
	// OlderCopy was put back from a backup, or is empty after a deletion. It is merged too.
	OlderCopy
)

// Discover says what the found state is. Known is the one that was last read or written, or nil
// if there has been none, and writes is the most that any of those has had.
func Discover(memory, known, found *State, writes int) Discovery {
	switch {
	case len(memory.Groups) == 0:
		return Successor
	case known == nil:
		return Rival
	// The count of writes starts over with a deletion, so only its time gives away a copy from before one.
	case found.Writes <= writes || found.LastPass.Before(known.LastPass):
		return OlderCopy
	case !memory.Equal(known):
		return Rival
	default:
		return Successor
	}
}

// Adopt returns the state to go on from. It changes neither of the two.
func (d Discovery) Adopt(memory, found *State, now time.Time) *State {
	if d == Successor {
		return found
	}
	// The two may be from either side of a jump of the clock, which a mix would hide.
	ours, theirs := memory.Clone(), found.Clone()
	ours.Rewind(now)
	theirs.Rewind(now)
	ours.merge(theirs, d == OlderCopy)
	return ours
}

// merge adds the stored state to s. Where they differ it errs towards waiting, which costs only time.
// Older says that a node which only the stored state knows has probably been removed.
func (s *State) merge(stored *State, older bool) {
	s.Serial = max(s.Serial, stored.Serial)
	for _, theirs := range stored.Backoff {
		s.mergeFailure(theirs)
	}
	for name, history := range stored.Batches {
		ours := s.Batches[name]
		s.Batches[name] = append(ours, slices.DeleteFunc(history, func(e ratelimit.Event) bool { return slices.Contains(ours, e) })...)
	}
	for name, at := range stored.Sweeps {
		s.Sweeps[name] = moment.Later(s.Sweeps[name], at)
	}
	for name, theirs := range stored.Gone {
		s.Gone[name] = mergeGone(s.Gone[name], theirs)
	}
	for name, theirs := range stored.Groups {
		ours := s.Group(name)
		ours.Listed = ours.Listed || theirs.Listed
		if theirs.WaitsUntil().After(ours.WaitsUntil()) {
			ours.Wait, ours.WaitSince = theirs.Wait, theirs.WaitSince
		}
		ours.mergeRecord(theirs.Facts)
		for _, o := range theirs.Orders {
			if ours.Order(o.ID) == nil {
				ours.Orders = append(ours.Orders, o)
			} else {
				ours.Order(o.ID).merge(o)
			}
		}
		for i := range ours.Orders {
			// Either side may have removed a member, or seen one join.
			o := &ours.Orders[i]
			o.Joined = o.Count
			o.Lapse()
		}
		ours.mergeNodes(theirs.Nodes, older)
		ours.mergeRoster(theirs.Roster)
	}
}

// mergeRecord keeps the later of what each side has learned about the group's machines.
func (f *Facts) mergeRecord(theirs Facts) {
	if moment.Later(theirs.Delivered, theirs.SuspectSince).After(moment.Later(f.Delivered, f.SuspectSince)) {
		f.Delivered, f.SuspectSince, f.SuspectFor = theirs.Delivered, theirs.SuspectSince, theirs.SuspectFor
		f.Cramped, f.KeepsRoom = theirs.Cramped, theirs.KeepsRoom
	}
	if theirs.Losses.At.After(f.Losses.At) {
		f.Losses = theirs.Losses
	}
	if theirs.DudAt.After(f.DudAt) {
		f.DudAt, f.DudRevision = theirs.DudAt, theirs.DudRevision
	}
	f.ReadyBefore = max(f.ReadyBefore, theirs.ReadyBefore)
	f.Boot, f.RunningSince = max(f.Boot, theirs.Boot), moment.Later(f.RunningSince, theirs.RunningSince)
}

// mergeFailure keeps one failure for each cause. Times cannot tell which are the same, as
// following another's clock shifts them.
func (s *State) mergeFailure(theirs expander.Failure) {
	for i, f := range s.Backoff {
		if f.Group == theirs.Group && f.Class == theirs.Class && f.Scope == theirs.Scope && f.Limit == theirs.Limit {
			s.Backoff[i].Count, s.Backoff[i].Until = max(f.Count, theirs.Count), moment.Later(f.Until, theirs.Until)
			return
		}
	}
	s.Backoff = append(s.Backoff, theirs)
}

// Newest bounds a history that merges have doubled, by dropping only what a limit of the
// given size would be reached without.
func Newest(h ratelimit.History, size int) ratelimit.History {
	const plenty = 100 // in case the size is raised
	keep := max(size, plenty)
	if len(h) <= keep {
		return h
	}
	slices.SortStableFunc(h, func(a, b ratelimit.Event) int { return b.At.Compare(a.At) })
	return h[:keep]
}

func (o *Order) merge(theirs Order) {
	o.Accepted = max(o.Accepted, theirs.Accepted)
	o.Reached, o.UnsureSince = moment.Later(o.Reached, theirs.Reached), moment.Later(o.UnsureSince, theirs.UnsureSince)
}

// mergeGone keeps what either side has yet to tell. At worst a hook is told twice.
func mergeGone(ours, theirs []Gone) []Gone {
	known := make(map[string]bool, len(ours))
	for _, n := range ours {
		known[n.ID] = true
	}
	return slices.Concat(slices.DeleteFunc(slices.Clone(theirs), func(n Gone) bool { return known[n.ID] }), ours)
}

// mergeRoster keeps the nodes of both sides. One that either side has listed is not yet on its way out.
func (g *Group) mergeRoster(stored map[string]Entry) {
	merged := make(map[string]Entry, len(stored))
	maps.Copy(merged, stored)
	for id, ours := range g.Roster {
		switch theirs, known := stored[id]; {
		case !known, ours.UnlistedSince.IsZero():
		case theirs.UnlistedSince.IsZero(), theirs.UnlistedSince.After(ours.UnlistedSince):
			ours.UnlistedSince = theirs.UnlistedSince
		}
		merged[id] = ours
	}
	g.Roster = merged
}

func (g *Group) mergeNodes(stored Records, older bool) {
	merged := g.Nodes.ByID()
	for _, theirs := range stored {
		ours := new(*cmp.Or(merged[theirs.ID], theirs.Node))
		if merged[theirs.ID] == nil {
			// Its absence is no news.
			ours.Blamed, ours.Ending = ours.Blamed || older && !ours.Ordered.IsZero(), older && ours.Ordered.IsZero()
		}
		if theirs.Ordered.IsZero() {
			ours.Ordered, ours.For, ours.Overdue = time.Time{}, "", false // it has joined once
		}
		ours.ByOthers = (ours.ByOthers || theirs.ByOthers) && !ours.RemovedByUs() && !theirs.RemovedByUs()
		ours.RemovingAt, ours.RemovedAt = moment.Later(ours.RemovingAt, theirs.RemovingAt), moment.Later(ours.RemovedAt, theirs.RemovedAt)
		ours.RetryAt, ours.StayUntil = moment.Later(ours.RetryAt, theirs.RetryAt), moment.Later(ours.StayUntil, theirs.StayUntil)
		ours.Moving, ours.Drained = ours.Moving || theirs.Moving, ours.Drained || theirs.Drained
		ours.Unproven, ours.Ending = ours.Unproven && theirs.Unproven, ours.Ending || theirs.Ending
		ours.Used, ours.Done = ours.Used || theirs.Used, ours.Done || theirs.Done
		ours.ClosedAt, ours.ClosedFor = moment.Later(ours.ClosedAt, theirs.ClosedAt), ""
		merged[theirs.ID] = ours
	}
	g.Nodes = RecordsOf(merged)
}
