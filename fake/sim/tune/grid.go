package tune

import (
	"context"
	"slices"
	"time"

	"github.com/nodescale/nodescale/scaler"
)

// gridRound is how many cells are tried at once. More would learn less from each other.
const gridRound = 4

// idleTimeouts are those that the search steps through. The grid has them up to an hour.
func idleTimeouts() []time.Duration {
	const m = time.Minute
	return []time.Duration{scaler.Immediately, m / 2, m, 2 * m, 5 * m, 10 * m, 20 * m, 30 * m, 60 * m, 120 * m, 240 * m}
}

// gridCounts are 0, 1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 75, 100, 150 and so on, up to the first that is enough.
func gridCounts(enough int) []int {
	counts := []int{0, 1, 2, 3, 5, 7}
	for scale := 1; counts[len(counts)-1] < enough; scale *= 10 {
		for _, n := range []int{10, 15, 20, 30, 50, 75} {
			counts = append(counts, n*scale)
		}
	}
	return counts[:1+slices.IndexFunc(counts, func(n int) bool { return n >= enough })]
}

// A row has the cells of one idle timeout that could still be the best.
type row struct {
	idle   time.Duration
	counts []int
}

// coverGrid leaves the search with a policy as good as any of the grid, where all pools have the same idle timeout and
// headroom. It skips cells on two assumptions: more of either never lengthens waits, and more headroom never costs less.
// A longer timeout may cost less, as it saves boots.
func (s *search) coverGrid(ctx context.Context) error {
	enough := 0
	for _, p := range s.pools {
		enough = max(enough, p.mostCount)
	}
	var rows []*row
	for _, idle := range idleTimeouts() {
		if idle <= time.Hour {
			rows = append(rows, &row{idle, gridCounts(enough)})
		}
	}
	for limit := s.spent + gridBudget*s.until; len(rows) > 0 && s.spent < limit; {
		var cells []point
		for i, n := 0, min(gridRound, len(rows)); i < n; i++ {
			r := rows[(2*i+1)*len(rows)/(2*n)]
			cells = append(cells, s.cell(r.idle, s.nextCount(r, i, n)))
		}
		trials, err := s.try(ctx, s.beyond(1, 1), cells...)
		if err != nil {
			return err
		}
		rows = slices.DeleteFunc(rows, func(r *row) bool {
			for i, t := range trials {
				r.counts = slices.DeleteFunc(r.counts, func(count int) bool { return s.rulesOut(t, cells[i][0], r.idle, count) })
			}
			return len(r.counts) == 0
		})
	}
	return nil
}

// nextCount picks from the row that is the ith of n in a round. It errs on the low side, as a replay that is too slow
// ends early. Rows need much the same headroom, so until that is found they try different amounts, the most with the shortest timeout.
func (s *search) nextCount(r *row, i, n int) int {
	if !s.meets(s.best) || s.best.settings == nil {
		return r.counts[len(r.counts)*(n-i)/(n+2)]
	}
	below, _ := slices.BinarySearch(r.counts, s.best.point[0].count[0])
	return r.counts[min(len(r.counts)/2, max(below-1, 0))]
}

func (s *search) cell(idle time.Duration, count int) (at point) {
	for _, p := range s.pools {
		k := p.asGiven()
		k.idle, k.count = idle, flat(count)
		at = append(at, k)
	}
	return at
}

// rulesOut reports whether the trial of one cell leaves nothing to learn from another.
func (s *search) rulesOut(t *trial, tried knobs, idle time.Duration, count int) bool {
	switch n := tried.count[0]; {
	case idle == tried.idle && count == n:
		return true
	case count <= n:
		return s.slow(t) && idle <= tried.idle
	case idle == tried.idle:
		return s.meets(s.best) && t.cost >= s.best.price()
	default: // with the longer timeout, n is enough too
		return s.meets(t) && idle > tried.idle && s.goal.lost == 0
	}
}
