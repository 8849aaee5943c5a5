package schedule

import "time"

// reach exceeds every UTC offset and every clock change. Samoa once skipped a day.
const reach = 2 * day

// A start is one firing of a cron in a zone.
type start struct {
	at   int64 // Unix seconds; never if there is none
	wall int64
	// Wall times from wall up to steady map to instants with the same offset.
	steady int64
}

// nextStart returns the first start in [from, last], in Unix seconds.
//
// It walks the zone's stretches of constant offset. Each stretch owns the wall
// times up to the higher of the two clock readings at its end. That one rule
// moves a skipped start later and gives a repeated one to its first occurrence.
func (w *Window) nextStart(from, last int64) start {
	best := start{at: never}
	offset, end := w.stretch(from - reach)
	owned := from + offset
	for {
		limit := min(last+1, best.at)
		if end >= limit { // no clock change comes into it
			if wall := w.cron.next(owned, limit+offset); wall != never {
				best = start{wall - offset, wall, end + offset}
			}
			return best
		}
		nextOffset, nextEnd := w.stretch(end)
		boundary := end + max(offset, nextOffset)
		wall := w.cron.next(owned, min(boundary, limit+offset))
		if wall != never {
			best = start{wall - offset, wall, boundary}
		} else if best.at == never {
			// Jump over the years in which nothing starts.
			ahead := w.cron.next(max(end, from)-reach, last+reach)
			if ahead == never {
				return best
			}
			if ahead-2*reach > max(end, from) {
				return w.nextStart(ahead-reach, last)
			}
		}
		if w.cron.everyHour {
			boundary = end + nextOffset
		}
		offset, end, owned = nextOffset, nextEnd, max(boundary, from+nextOffset)
	}
}

// stretch returns the zone's offset at an instant, and a later instant up to
// which that offset holds.
func (w *Window) stretch(at int64) (offset, end int64) {
	t := time.Unix(at, 0).In(w.zone)
	_, seconds := t.Zone()
	_, bound := t.ZoneBounds()
	switch {
	case bound.IsZero():
		end = never
	case bound.Unix() <= at: // as on 31 December of a leap year
		end = at - floorMod(at, day) + day
	default:
		end = bound.Unix()
	}
	return int64(seconds), end
}
