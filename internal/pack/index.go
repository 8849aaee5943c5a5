package pack

import (
	"math"
	"slices"
)

// none is above the number of every shape.
const none = math.MaxInt

// leafSize is how many shapes are cheaper to scan than to divide.
const leafSize = 8

// An Index finds a shape that fits some room without looking at them all. Shapes
// are known by their place in the list that it was made from.
type Index struct {
	sizes [][]int64
	in    []bool
	root  *cell
	leaf  []*cell // by shape
}

// A cell is a node of a k-d tree. Its bounds cover only the shapes that are in.
type cell struct {
	parent, low, high *cell
	shapes            []int // of a leaf
	first             int   // none if the cell is empty
	least, most       []int64
}

// NewIndex returns an index that has no shape in it until [Index.Select].
func NewIndex(sizes [][]int64) *Index {
	x := &Index{sizes: sizes, in: make([]bool, len(sizes)), leaf: make([]*cell, len(sizes))}
	shapes := make([]int, len(sizes))
	var scale []int64
	for i, size := range sizes {
		if shapes[i] = i; i == 0 {
			scale = slices.Clone(size)
		}
		for d, amount := range size {
			scale[d] = max(scale[d], amount)
		}
	}
	x.root = x.divide(nil, shapes, scale)
	return x
}

// divide splits the shapes where they differ most, relative to scale.
func (x *Index) divide(parent *cell, shapes []int, scale []int64) *cell {
	bounds := make([]int64, 2*len(scale))
	c := &cell{parent: parent, first: none, least: bounds[:len(scale)], most: bounds[len(scale):]}
	if len(shapes) <= leafSize {
		c.shapes = shapes
		for _, i := range shapes {
			x.leaf[i] = c
		}
		return c
	}
	for _, i := range shapes {
		c.cover(i, x.sizes[i], x.sizes[i])
	}
	axis, widest := 0, 0.0
	for d := range scale {
		if width := float64(c.most[d]-c.least[d]) / float64(max(scale[d], 1)); width > widest {
			axis, widest = d, width
		}
	}
	half := len(shapes) / 2 // if they are all of one size
	if widest > 0 {
		half = x.partition(shapes, axis, c.least[axis]+(c.most[axis]-c.least[axis])/2)
	}
	c.first, c.low, c.high = none, x.divide(c, shapes[:half], scale), x.divide(c, shapes[half:], scale)
	return c
}

// partition moves to the front the shapes that are within a limit, and returns their number.
func (x *Index) partition(shapes []int, axis int, limit int64) (within int) {
	for j, i := range shapes {
		if x.sizes[i][axis] <= limit {
			shapes[j], shapes[within] = shapes[within], i
			within++
		}
	}
	return within
}

func (c *cell) cover(first int, least, most []int64) {
	switch {
	case first == none:
	case c.first == none:
		c.first = first
		copy(c.least, least)
		copy(c.most, most)
	default:
		c.first = min(c.first, first)
		ownLeast, ownMost, most := c.least[:len(least)], c.most[:len(least)], most[:len(least)]
		for d, amount := range least {
			ownLeast[d], ownMost[d] = min(ownLeast[d], amount), max(ownMost[d], most[d])
		}
	}
}

// Select says which shapes are in. It asks about each, in order.
func (x *Index) Select(in func(shape int) bool) {
	changed := false
	for i, was := range x.in {
		x.in[i] = in(i)
		changed = changed || x.in[i] != was
	}
	if changed {
		x.measureAll(x.root)
	}
}

// Drop takes a shape out.
func (x *Index) Drop(shape int) {
	x.in[shape] = false
	size := x.sizes[shape]
	for c := x.leaf[shape]; c != nil && (c.first == shape || c.touches(size)); c = c.parent {
		x.measure(c)
	}
}

// touches reports whether a size may be what sets a bound of the cell. If not, neither the cell nor its parent changes without it.
func (c *cell) touches(size []int64) bool {
	for d, amount := range size {
		if c.least[d] != c.most[d] && (amount == c.least[d] || amount == c.most[d]) {
			return true
		}
	}
	return false
}

func (x *Index) measureAll(c *cell) {
	if c.low != nil {
		x.measureAll(c.low)
		x.measureAll(c.high)
	}
	x.measure(c)
}

func (x *Index) measure(c *cell) {
	if c.first = none; c.low != nil {
		c.cover(c.low.first, c.low.least, c.low.most)
		c.cover(c.high.first, c.high.least, c.high.most)
	}
	for _, i := range c.shapes {
		if x.in[i] {
			c.cover(i, x.sizes[i], x.sizes[i])
		}
	}
}

// First returns the first shape that is in, fits the room and is wanted.
func (x *Index) First(room []int64, wanted func(shape int) bool) (shape int, found bool) {
	shape = x.first(x.root, room, wanted, none)
	return shape, shape != none
}

func (x *Index) first(c *cell, room []int64, wanted func(int) bool, best int) int {
	switch {
	case c.first >= best || !Fits(c.least, room):
		return best
	case Fits(x.sizes[c.first], room) && wanted(c.first):
		return c.first
	case c.low == nil:
		for _, i := range c.shapes {
			if i < best && x.in[i] && Fits(x.sizes[i], room) && wanted(i) {
				best = i
			}
		}
		return best
	case c.low.first < c.high.first:
		return x.first(c.high, room, wanted, x.first(c.low, room, wanted, best))
	default:
		return x.first(c.low, room, wanted, x.first(c.high, room, wanted, best))
	}
}
