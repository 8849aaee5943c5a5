package sim

import (
	"container/heap"
	"time"
)

// An end is when a job on a worker is due to end.
type end struct {
	at     time.Time
	worker *worker
}

// Ends is a heap with the earliest on top.
type ends []end

func (e ends) Len() int           { return len(e) }
func (e ends) Less(i, j int) bool { return e[i].at.Before(e[j].at) }
func (e ends) Swap(i, j int)      { e[i], e[j] = e[j], e[i] }

func (e *ends) Push(x any) {
	added, _ := x.(end)
	*e = append(*e, added)
}

func (e *ends) Pop() any {
	last := (*e)[len(*e)-1]
	*e = (*e)[:len(*e)-1]
	return last
}

// next returns the first end on a worker that still has jobs. Its time is zero if there is none.
func (e *ends) next() end {
	for len(*e) > 0 && len((*e)[0].worker.tasks) == 0 {
		heap.Pop(e)
	}
	if len(*e) == 0 {
		return end{}
	}
	return (*e)[0]
}
