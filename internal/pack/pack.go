// Package pack fits items of several dimensions into bins. It works by shape and
// count, so its cost does not grow with the number of like items.
//
// Sizes and rooms are vectors of one length. No amount is negative, and every
// size has a positive one.
package pack

import (
	"cmp"
	"math"
	"slices"
)

// A Share is Count items of one shape.
type Share struct{ Shape, Count int }

// A Run is a number of bins that each hold the same load.
type Run struct {
	Load []Share
	Bins int
}

// Fit returns how many items of the size fit in the room.
func Fit(size, room []int64) int {
	n := int64(math.MaxInt32)
	for d, amount := range size {
		if amount > room[d] && amount > 0 {
			return 0
		}
	}
	for d, amount := range size {
		if amount > 0 {
			n = min(n, room[d]/amount)
		}
	}
	return int(n)
}

// Take subtracts n items of the size from the room.
func Take(size, room []int64, n int) {
	for d, amount := range size {
		room[d] -= int64(n) * amount
	}
}

// Bins returns the number of bins in runs.
func Bins(runs []Run) (n int) {
	for _, r := range runs {
		n += r.Bins
	}
	return n
}

// Pack puts counts[i] items of sizes[i] into empty bins of the given room,
// leaving out shapes that fit no bin. It never uses more bins than first fit
// decreasing does.
//
// The result depends only on the items that are left. Packing again without the
// first few bins' items therefore needs no more than the other bins, which is
// what lets a scaler buy in batches and not buy twice.
func Pack(sizes [][]int64, counts []int, room []int64) []Run {
	p := packer{room: room, free: make([]int64, len(room))}
	for i, size := range sizes {
		if counts[i] > 0 && Fit(size, room) > 0 {
			p.shapes = append(p.shapes, newShape(i, size, counts[i], room))
		}
	}
	slices.SortStableFunc(p.shapes, func(a, b shape) int { return cmp.Compare(b.weight, a.weight) })

	best := p.run(p.fillLargestFirst)
	if len(p.shapes) > 1 && Bins(best) > p.lowerBound() {
		if other := p.run(p.fillAligned); Bins(other) < Bins(best) {
			best = other
		}
	}
	return best
}

type shape struct {
	index, left, taken int
	size               []int64
	share              []float64 // of a bin, by dimension
	weight             float64   // the sum of share
}

func newShape(index int, size []int64, count int, room []int64) shape {
	s := shape{index: index, left: count, size: size, share: make([]float64, len(size))}
	for d, amount := range size {
		if amount > 0 {
			s.share[d] = float64(amount) / float64(room[d])
			s.weight += s.share[d]
		}
	}
	return s
}

type packer struct {
	shapes     []shape // largest first
	room, free []int64
	fitting    []*shape
}

func (p *packer) lowerBound() int {
	most := 0.0
	for d := range p.room {
		total := 0.0
		for _, s := range p.shapes {
			total += s.share[d] * float64(s.left)
		}
		most = max(most, total)
	}
	return int(math.Ceil(most - 1e-9))
}

// run fills one bin, repeats that load while items last, and starts over.
func (p *packer) run(fill func([]shape)) (runs []Run) {
	for shapes := slices.Clone(p.shapes); len(shapes) > 0; {
		copy(p.free, p.room)
		fill(shapes)
		r := Run{Bins: math.MaxInt}
		for i := range shapes {
			if s := &shapes[i]; s.taken > 0 {
				r.Load = append(r.Load, Share{s.index, s.taken})
				r.Bins = min(r.Bins, s.left/s.taken)
			}
		}
		for i := range shapes {
			s := &shapes[i]
			s.left, s.taken = s.left-s.taken*r.Bins, 0
		}
		shapes = slices.DeleteFunc(shapes, func(s shape) bool { return s.left == 0 })
		runs = append(runs, r)
	}
	return runs
}

func (p *packer) fillLargestFirst(shapes []shape) {
	for i := range shapes {
		s := &shapes[i]
		if s.taken = min(s.left, Fit(s.size, p.free)); s.taken > 0 {
			Take(s.size, p.free, s.taken)
		}
	}
}

// fillAligned keeps adding the shape that is largest in the direction of the
// room that is left, so that CPU-heavy and memory-heavy items share bins.
func (p *packer) fillAligned(shapes []shape) {
	p.fitting = p.fitting[:0]
	for i := range shapes {
		p.fitting = append(p.fitting, &shapes[i])
	}
	left := make([]float64, len(p.free))
	for {
		for d := range left {
			left[d] = float64(p.free[d]) / float64(max(p.room[d], 1))
		}
		var best *shape
		top, kept := 0.0, p.fitting[:0]
		for _, s := range p.fitting {
			if score, fits := s.along(left, p.free); fits {
				if kept = append(kept, s); best == nil || score > top {
					best, top = s, score
				}
			}
		}
		if p.fitting = kept; best == nil {
			return
		}
		n := min(best.left-best.taken, max(Fit(best.size, p.free)/8, 1)) // tiny items go by the handful
		best.taken += n
		Take(best.size, p.free, n)
	}
}

func (s *shape) along(left []float64, free []int64) (score float64, fits bool) {
	for d, amount := range s.size {
		if amount > free[d] {
			return 0, false
		}
		score += s.share[d] * left[d]
	}
	return score, s.taken < s.left
}
