package sim

import (
	"cmp"
	"slices"
	"time"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/scaler"
)

// minimums follows each pool's minimum through a run, to measure afterwards how well it was kept.
type minimums struct {
	poolOf  map[string]string // by group
	inForce map[string]int    // by pool
	shifts  []shift
	lifted  time.Time // when the policy stopped serving; zero until then
}

// A shift changes how many machines a pool must have, or has ready.
type shift struct {
	at            time.Time
	pool          string
	wanted, ready int
}

// follow takes a pass's minimums to hold until the next pass.
func (m *minimums) follow(now time.Time, pools []scaler.PoolReport) {
	if m.poolOf == nil {
		m.poolOf, m.inForce = map[string]string{}, map[string]int{}
	}
	for _, pool := range pools {
		for _, g := range pool.Groups {
			m.poolOf[g.Name] = pool.Name
		}
		if more := pool.Bounds.Min - m.inForce[pool.Name]; more != 0 {
			m.shifts, m.inForce[pool.Name] = append(m.shifts, shift{at: now, pool: pool.Name, wanted: more}), pool.Bounds.Min
		}
	}
}

func (m *minimums) lift(now time.Time) { m.lifted = now }

// shortfall returns [Result.BelowMinimum] and [Result.NoneReady]. It goes by the machines' own
// times, so the figures do not depend on when the scaler happened to look.
func (m *minimums) shortfall(start time.Time, machines []fake.Machine) (below, none float64) {
	if len(m.shifts) == 0 {
		return 0, 0
	}
	shifts := append(m.readiness(machines), m.shifts...)
	shifts = append(shifts, shift{at: m.lifted})
	slices.SortFunc(shifts, func(a, b shift) int { return a.at.Compare(b.at) })

	var all, short, empty time.Duration
	wanted, ready := map[string]int{}, map[string]int{}
	from := start.Add(m.firstBoot(machines))
	for _, s := range shifts {
		if length := s.at.Sub(from); length > 0 && !s.at.After(m.lifted) {
			anyWanted, anyShort, anyEmpty := judge(wanted, ready)
			all, short, empty = all+only(anyWanted, length), short+only(anyShort, length), empty+only(anyEmpty, length)
			from = s.at
		}
		wanted[s.pool] += s.wanted
		ready[s.pool] += s.ready
	}
	if all == 0 {
		return 0, 0
	}
	return float64(short) / float64(all), float64(empty) / float64(all)
}

func (m *minimums) readiness(machines []fake.Machine) (shifts []shift) {
	for _, machine := range machines {
		if machine.Up.IsZero() || machine.Dud {
			continue
		}
		pool := m.poolOf[machine.Group]
		shifts = append(shifts, shift{at: machine.Up, pool: pool, ready: 1})
		if end := cmp.Or(machine.Removed, machine.Gone); !end.IsZero() {
			shifts = append(shifts, shift{at: end, pool: pool, ready: -1})
		}
	}
	return shifts
}

// firstBoot is the least time in which every pool with a minimum could have had a machine.
func (m *minimums) firstBoot(machines []fake.Machine) (longest time.Duration) {
	quickest := map[string]time.Duration{}
	for _, machine := range machines {
		pool, boot := m.poolOf[machine.Group], machine.Up.Sub(machine.Created)
		if best, known := quickest[pool]; !machine.Up.IsZero() && (!known || boot < best) {
			quickest[pool] = boot
		}
	}
	for _, s := range m.shifts {
		longest = max(longest, quickest[s.pool])
	}
	return longest
}

// judge says whether any pool has a minimum, is below it, or is below it with no machine at all.
func judge(wanted, ready map[string]int) (anyWanted, anyShort, anyEmpty bool) {
	for pool, n := range wanted {
		if n > 0 {
			anyWanted, anyShort, anyEmpty = true, anyShort || ready[pool] < n, anyEmpty || ready[pool] == 0
		}
	}
	return anyWanted, anyShort, anyEmpty
}

func only(when bool, d time.Duration) time.Duration {
	if when {
		return d
	}
	return 0
}
