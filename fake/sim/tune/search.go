package tune

import (
	"cmp"
	"context"
	"math"
	"sync"

	"github.com/nodescale/nodescale/fake/sim"
)

// Budgets are in replays of all that a search may see. One that is given up halfway counts as a half.
const (
	gridBudget    = 40 // at most; it takes about 15
	firstBudget   = 10 // for changing one setting at a time, before time of day
	lastBudget    = 24 // for time of day, and for further changes
	typicalGrid   = 15
	mostBudgeted  = 4     // pools, each of which adds the last two budgets
	chargePerRule = 0.002 // the share of the cost that a rule must save to be worth reading
)

// A search looks for the best policy over the steps that it may see. It tries policies in rounds, and plans each
// round from those before it alone. That is why the number of cores changes nothing.
type search struct {
	replayer *replayer
	meter    *meter
	until    int // the last step that it sees
	pools    []*pool
	goal     goal
	// allowance is how many jobs may be late.
	allowance int

	trials []*trial
	byKey  map[string]*trial
	best   *trial
	spent  int // in steps
}

// A trial is what a search has learned of one policy. If it was given up, the figures are as they stood then.
type trial struct {
	point    point
	settings []Settings
	record   *record
	steps    int
	end      *summary // nil if it was given up
	cost     float64
	late     int
	lost     int
}

func (t *trial) public() Trial {
	return Trial{Settings: t.settings, Result: t.record.result, First: t.record.first.Part, Last: t.record.last}
}

func newSearch(r *replayer, l sim.Limits, until int, m *meter) *search {
	jobs := arriving(r.jobs, 0, r.horizon(until))
	s := &search{replayer: r, meter: m, until: until, pools: poolsWith(r.config, jobs), goal: goalOf(l), byKey: map[string]*trial{}}
	s.allowance = s.goal.allowance(len(jobs))
	m.budget += typicalGrid*until + s.budget(firstBudget+lastBudget)
	return s
}

// budget is in steps.
func (s *search) budget(replays int) int { return replays * s.until * min(len(s.pools), mostBudgeted) }

func (s *search) slow(t *trial) bool { return t.late > s.allowance }

func (s *search) meets(t *trial) bool { return t.end != nil && !s.slow(t) && t.lost <= s.goal.lost }

// miss is above 0 for a trial that is too slow, and otherwise below. It falls about evenly as capacity is added.
func (s *search) miss(t *trial) float64 {
	return math.Log((float64(t.late) + 0.5) / float64(s.allowance+1))
}

// price is the cost, with a charge for each rule.
func (t *trial) price() float64 {
	rules := 0
	for _, k := range t.point {
		rules += len(k.changes())
	}
	return t.cost * (1 + chargePerRule*float64(rules))
}

// beats reports whether a is better than b. Of two that miss the goal, the nearer is.
func (s *search) beats(a, b *trial) bool {
	if a.end == nil || s.meets(a) != s.meets(b) {
		return s.meets(a)
	}
	return cmp.Or(
		cmp.Compare(max(a.lost, s.goal.lost), max(b.lost, s.goal.lost)),
		cmp.Compare(s.goal.excess(a.end.Part), s.goal.excess(b.end.Part)),
		cmp.Compare(a.price(), b.price()),
	) < 0
}

func never(mark) bool { return false }

// beyond gives a replay up once it has this many times the late jobs that are allowed, or this many times the best cost.
// Until a policy meets the goal only lateness counts: if none ever does, those that [search.settle] tries are nearer.
func (s *search) beyond(late int, cost float64) func(mark) bool {
	allowance, lost, dear := s.allowance, math.MaxInt, math.Inf(1)
	if s.meets(s.best) {
		lost, dear = s.goal.lost, cost*s.best.price()
	}
	return func(m mark) bool { return m.weigh(allowance) >= late*(allowance+1) || m.cost > dear || m.lost > lost }
}

// begin replays the policy as it is given.
func (s *search) begin(ctx context.Context) error {
	given := &trial{}
	for _, p := range s.pools {
		given.point = append(given.point, p.asGiven())
	}
	if err := s.run(ctx, never, given); err != nil {
		return err
	}
	if given.end == nil {
		return given.record.refusal
	}
	return nil
}

// adopt replays another search's choice to the end.
func (s *search) adopt(ctx context.Context, other *trial) (*trial, error) {
	t := &trial{point: other.point, settings: other.settings}
	if known := s.byKey[s.request(t, never).key()]; known != nil && known.end != nil {
		return known, nil
	}
	return t, s.run(ctx, never, t)
}

func (s *search) request(t *trial, hopeless func(mark) bool) request {
	return request{settings: t.settings, goal: s.goal, until: s.until, hopeless: hopeless}
}

// try is one round. It returns a trial for each point, and replays only those that are new.
func (s *search) try(ctx context.Context, hopeless func(mark) bool, points ...point) ([]*trial, error) {
	var all, fresh []*trial
	for _, at := range points {
		t := &trial{point: at}
		for i, p := range s.pools {
			t.settings = append(t.settings, p.settings(at[i]))
		}
		key := s.request(t, hopeless).key()
		if s.byKey[key] == nil {
			s.byKey[key], fresh = t, append(fresh, t)
		}
		all = append(all, s.byKey[key])
	}
	return all, s.run(ctx, hopeless, fresh...)
}

// run replays the trials side by side. It takes in those that finished even if another did not.
func (s *search) run(ctx context.Context, hopeless func(mark) bool, trials ...*trial) error {
	failures := make([]error, len(trials))
	var round sync.WaitGroup
	for i, t := range trials {
		round.Go(func() { failures[i] = s.measure(ctx, t, s.request(t, hopeless)) })
	}
	round.Wait()
	for i, t := range trials {
		if failures[i] != nil {
			continue
		}
		s.trials, s.byKey[s.request(t, hopeless).key()], s.spent = append(s.trials, t), t, s.spent+t.steps
		if t.end != nil && (s.best == nil || s.beats(t, s.best)) {
			s.best = t
		}
	}
	if s.until == steps {
		s.meter.add(0, s.best)
	}
	return cmp.Or(failures...)
}

func (s *search) measure(ctx context.Context, t *trial, q request) (err error) {
	if t.record, err = s.replayer.answer(ctx, q); err != nil {
		return err
	}
	if t.steps = q.endsAt(t.record.marks); t.steps == 0 { // too large to simulate, and so too dear
		t.steps, t.cost = len(t.record.marks)+1, math.Inf(1)
		return nil
	}
	m := t.record.marks[t.steps-1]
	t.cost, t.late, t.lost = m.cost, m.weigh(s.allowance), m.lost
	if t.steps == s.until {
		t.end = t.record.first
	}
	if t.steps == steps {
		t.end = t.record.whole
	}
	s.meter.add(t.steps, nil)
	return nil
}

// improve goes on from the grid's best.
func (s *search) improve(ctx context.Context) error {
	if err := s.settle(ctx); err != nil {
		return err
	}
	first, last := s.spent+s.budget(firstBudget), s.spent+s.budget(firstBudget+lastBudget)
	if err := s.refine(ctx, first); err != nil {
		return err
	}
	for i := range s.pools {
		if err := s.fitDay(ctx, i, last); err != nil {
			return err
		}
	}
	return s.refine(ctx, last)
}

// settle is for a goal that the grid has missed. If the highest minimums miss it too, the goal becomes what the
// nearest policy achieved. That policy has far more capacity than it needs, so the search goes on for a cheaper one.
func (s *search) settle(ctx context.Context) error {
	if s.meets(s.best) {
		return nil
	}
	var full point
	for _, p := range s.pools {
		k := p.asGiven()
		k.idle, k.min = idleTimeouts()[len(idleTimeouts())-1], flat(p.mostMin)
		full = append(full, k)
	}
	roomy := full
	for i, p := range s.pools {
		k := full[i]
		k.shape, k.count = len(p.shapes)-1, flat(p.mostCount)
		roomy = roomy.with(i, k)
	}
	if _, err := s.try(ctx, never, full, roomy); err != nil || s.meets(s.best) {
		return err
	}
	s.goal, s.best.late = s.goal.easedTo(s.best), 0
	return s.coverGrid(ctx)
}
