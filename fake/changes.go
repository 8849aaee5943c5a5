package fake

import (
	"slices"
	"sort"
	"time"
)

// changes follows what a cloud shows, also as it changes with time alone.
type changes struct {
	mark    int
	journal []change
	// counted says that nothing has been done since the mark last went up, and due is when time alone changes something next.
	counted bool
	due     time.Time
	// shown is when lagging listings will have caught up. Unsettled says that they had not, or could fail, when last asked.
	shown     time.Time
	unsettled bool
}

type change struct {
	mark int
	*machine
}

// Changes is for a caller that follows a large fleet. It returns a mark, and the machines that may have changed or gone since
// an earlier mark, as they are now. Start from 0. While the mark stays the same, so does each group's listing.
func (c *Cloud) Changes(since int) (changed []Machine, mark int) {
	c.read(func(now time.Time) {
		mark = c.markChanges(now)
		journal := c.changes.journal
		for _, e := range journal[sort.Search(len(journal), func(i int) bool { return journal[i].mark > since }):] {
			changed = append(changed, e.snapshot(now))
		}
	})
	return changed, mark
}

func (c *Cloud) markChanges(now time.Time) int {
	ch := &c.changes
	if !ch.counted || reached(ch.due, now) {
		ch.due, ch.counted, ch.shown = c.noteChanges(now), true, now.Add(c.listingLag)
		ch.mark++
	} else if ch.unsettled {
		ch.mark++
	}
	ch.unsettled = now.Before(ch.shown) || slices.ContainsFunc(c.faults, func(f *activeFault) bool { return f.holds(OpList, now) })
	return ch.mark
}

// noteChanges brings the journal up to date, and returns when a machine or a fault changes next; zero if none will.
func (c *Cloud) noteChanges(now time.Time) (next time.Time) {
	for _, m := range c.listed {
		if !m.noted || reached(m.due, now) {
			c.note(m)
			m.noted, m.due = true, firstAfter(now, m.up, m.gone, m.warned, m.shortageSeen)
			if m.stale != nil {
				m.due = firstAfter(now, m.due, m.stale.until)
			}
		}
		if !m.due.IsZero() {
			next = firstAfter(now, next, m.due)
		}
	}
	for _, f := range c.faults {
		next = firstAfter(now, next, f.From)
	}
	return next
}

// note puts the machine in the journal, under the next mark.
func (c *Cloud) note(m *machine) {
	c.changes.journal = append(c.changes.journal, change{c.changes.mark + 1, m})
}

// touch is for a machine whose timeline is changed.
func (c *Cloud) touch(m *machine) { m.noted, c.changes.counted = false, false }

// firstAfter returns the first of the moments that comes after now; zero if none does.
func firstAfter(now time.Time, moments ...time.Time) (first time.Time) {
	for _, at := range moments {
		if at.After(now) && !reached(first, at) {
			first = at
		}
	}
	return first
}
