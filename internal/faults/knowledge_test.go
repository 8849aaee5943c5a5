package faults

import (
	"cmp"
	"math/big"
	"time"

	"github.com/nodescale/nodescale/fake"
)

// Knowledge is what a process could know, however it is written. It is what the weaker
// promises go by: a scaler answers for all that it did or saw, and for all that was known
// to the writers of the states that it loaded.
//
// Each fact has the stamp of the save that can first hold it, and a set of stamps is a bit set.
type knowledge struct {
	knows big.Int
	memo  int       // the stamp of its next save
	last  *document // loaded or saved
	depth int       // the greatest of any that it loaded or saved
}

func (p *process) newStamp() int {
	p.stamps++
	p.knows.SetBit(&p.knows, p.stamps, 1)
	return p.stamps
}

func (p *process) publish(d *document) {
	d.knows.Set(&p.knows)
	d.depth, d.offset, d.writer = p.depth+1, p.offset, p
	p.memo = p.newStamp()
}

func (s scope) learn(d *document) {
	if d == s.last || d.damaged {
		return
	}
	if d.version != "" && d.writer != s.process {
		s.gained += max(s.offset-d.offset, 0) // to a clock that is ahead, another's state looks older
	}
	// A dry run follows the store. And nothing shows that a state stems from an older one,
	// once another scaler has written over it often enough.
	if s.dry {
		s.knows.SetInt64(0)
		s.memo = s.newStamp()
	} else if s.last != nil && d.depth > s.depth && d.writer != s.process {
		s.knows.AndNot(&s.knows, &s.last.knows)
		s.knows.SetBit(&s.knows, s.memo, 0) // and what it has seen again since, which was no news worth a save
		s.memo = s.newStamp()
	}
	s.knows.Or(&s.knows, &d.knows)
	s.last, s.depth = d, max(s.depth, d.depth)
}

// A moment is a time, from which an age can be told as a scaler's clock may tell it.
type moment struct {
	at     time.Time
	gained time.Duration
}

func (w *world) moment() moment { return moment{time.Now(), w.gained} }

// age includes every forward jump since. A jump back excuses nothing.
func (w *world) age(m moment) time.Duration { return time.Since(m.at) + w.gained - m.gained }

// An act is a call that may have changed a cloud or a workload.
type act struct {
	moment
	by      *process
	stamp   int
	knew    big.Int
	policy  *policy
	poolMax int    // that was in force
	limit   string // that it counts against
	count   int    // machines made or removed
	order   string
	ordered int
	refills int // members that a repeat made again, as they had vanished although listings show them
	// outdated says that a forward jump may have ended its saved intent before it was carried out.
	outdated bool
}

func (s scope) intent(pool int) intent { return cmp.Or(s.intents[pool], s.kept) }

func (s scope) newAct(pool int) *act {
	saved := s.intent(pool)
	a := &act{moment: s.moment(), by: s.process, stamp: cmp.Or(saved.stamp, s.memo), policy: s.policy, outdated: saved.stamp != 0 && s.gained > saved.gained}
	if a.outdated {
		a.gained = saved.gained
	}
	s.shaken = s.shaken || saved.stamp == 0
	_, most := s.bounds(pool)
	a.poolMax = most.Max
	a.knew.Set(s.knew)
	return a
}

func (a *act) knewOf(b *act) bool { return b != nil && a.knew.Bit(b.stamp) == 1 }

// meets reports whether either could know of the other.
func (a *act) meets(b *act) bool { return a.knewOf(b) || b != nil && b.knewOf(a) && !a.outdated }

// A machine is the cloud's record of one, and what else has become of it.
type machine struct {
	fake.Machine
	group                 *group
	made, taken, reopened *act
	listedTo              big.Int // the stamps of the listings that showed it

	overdue     bool // its order can no longer be relied on to account for it
	failedOnce  bool
	joinedOnce  bool
	stranger    bool    // a scaler met it when it was already old, and could not tell that it never joined
	joinedTo    big.Int // the stamps of the answers that called it joined
	removalSent bool
	calledDone  bool // an answer has called it spent, and hidden its job
	told        bool // its pool's hook has taken in that it is gone

	marked         moment // when a scaler was first seen to close it
	used, forWork  bool   // it has had a job; the scaler said that it ordered it for waiting work
	hadWayOut      bool   // when it was closed, its pods had somewhere to go
	closedByChoice bool   // to be replaced, and no scaler has tried to reopen it since

	closed, spent, pinned, dead, cordoned bool
}

func (m *machine) mark(at moment) {
	if m != nil && m.marked.at.IsZero() {
		m.marked = at
	}
}

func (m *machine) live() bool { return m.Removed.IsZero() && m.Gone.IsZero() }

// read brings the group's machines up to date with the cloud's records, and returns all
// that it has ever had.
func (w *world) read(g *group) []*machine {
	pool := w.pools[g.pool]
	var found []*machine
	for _, record := range w.clouds[g.cloud].History() {
		if record.Owner != "" || record.Group != g.name {
			continue
		}
		m := w.machines[record.ID]
		if m == nil {
			m = &machine{group: g}
			w.machines[record.ID], pool.nodes = m, append(pool.nodes, m)
		}
		m.Machine, found = record, append(found, m)
	}
	return found
}

func overlap(a, b *big.Int) bool { return new(big.Int).And(a, b).Sign() != 0 }

// answersFor reports whether the process that does a must count the machine.
func (a *act) answersFor(m *machine) bool {
	_, listed := a.by.listed(m)
	return listed || overlap(&a.knew, &m.listedTo) || !m.overdue && a.meets(m.made)
}
