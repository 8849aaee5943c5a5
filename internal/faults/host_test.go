package faults

import (
	"context"
	"encoding/json"
	"log/slog"
	"math/big"
	"math/rand/v2"
	"time"

	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/scaler"
)

// A host runs one scaler process after another, with its own clock and its own way to the store.
type host struct {
	*world
	index   int
	wake    chan struct{}
	running spell[bool]
	dryRun  bool
	process *process // nil between two
	lives   int

	offset, latency time.Duration
	setBack         time.Time     // when its clock last was
	stall           time.Duration // for the call at hand
	downtime        time.Duration // before the next process
	store           spell[storeFault]
}

// A process is the life of one scaler.
type process struct {
	*host
	scaler  *scaler.Scaler
	cancel  context.CancelFunc
	crashed bool
	lanes   int   // the first of its own
	latest  *pass // under way, or else the last
	nodes   map[string]provider.NodeGroup
	sources []scaler.Workload
	report  scaler.Report

	leftBehind int      // calls to the store that are under way
	templates  []*group // those that it has read
	visits     [2]visit // by pool

	knowledge
}

// A pass is one call of Reconcile. The calls that it begins find it in their context, as they may outlast it.
type pass struct {
	policy  *policy
	dry     bool
	began   moment
	intents [2]intent // by pool
	// kept is the last save that worked while calls were under way. Those in line behind them rely on it.
	kept  intent
	stale bool // it has been shown that someone else wrote
	loads int
}

type passKey struct{}

// An intent is the state that was saved before a call.
type intent struct {
	stamp  int // 0 if none was, or the store has failed since
	gained time.Duration
}

// A visit is what a process has been told of a pool since it began to look at it.
type visit struct {
	readings []time.Time         // of the clock
	listings map[string]*listing // by group
	answer   answer
	removed  map[string]bool
	changes  []context.Context // of its latest calls that change something
	// facts become knowledge once the scaler has taken up the look, which ended in the pass lookedIn.
	facts    []*big.Int
	lookedIn *pass

	watch
}

type listing struct{ instances map[string]provider.Instance }

// A scope is a process as one call knows it.
type scope struct {
	*process
	*pass
	knew *big.Int // when the call was sent
}

func (p *process) scope(ctx context.Context) scope {
	p.Lock()
	defer p.Unlock()
	in, _ := ctx.Value(passKey{}).(*pass)
	return scope{p, in, new(big.Int).Set(&p.knows)}
}

// listed returns the machine as the pool's latest look showed it.
func (p *process) listed(m *machine) (in provider.Instance, ok bool) {
	if l := p.visits[m.group.pool].listings[m.group.name]; l != nil {
		in, ok = l.instances[m.ID]
	}
	return in, ok
}

func (p *process) takeUp(v *visit) {
	for _, stamps := range v.facts {
		stamps.SetBit(stamps, p.memo, 1)
	}
	v.facts = nil
}

// Lanes, within a process's range of them. Each call that may overlap another has its own.
const (
	loopLane      = 1
	storeLanes    = 2
	poolLanes     = storeLanes + 2
	hookLanes     = poolLanes + 2*2
	groupLanes    = hookLanes + 2
	lanesPerGroup = 4
	// A process's calls may outlast it, so those that follow it take other lanes.
	lanesPerProcess = groupLanes + 6*lanesPerGroup
	lanesPerHost    = 14 * lanesPerProcess
)

func (h *host) runFor(length time.Duration, dryRun bool) {
	h.running.set(true, length)
	h.dryRun = dryRun
	h.nudge()
}

func (h *host) rehearses() bool { return h.dryRun || h.policy.dryRun }

func (h *host) stop(crash bool, downtime time.Duration) {
	if p := h.process; p != nil {
		if p.crashed, h.downtime = p.crashed || crash, downtime; !crash {
			p.cancel()
		}
	}
	h.nudge()
}

func (h *host) nudge() {
	select {
	case h.wake <- struct{}{}:
	default:
	}
}

// rest is a sleep that a nudge ends early.
func (h *host) rest(d time.Duration) {
	h.Unlock()
	timer := time.NewTimer(d)
	select {
	case <-timer.C:
	case <-h.wake:
	}
	timer.Stop()
	h.Lock()
	h.sleep(0, h.index*lanesPerHost+loopLane)
	select {
	case <-h.wake:
	default:
	}
}

func (h *host) run() {
	h.Lock()
	defer h.Unlock()
	for h.rest(0); !h.over; {
		if !h.running.now() {
			h.rest(forever)
			continue
		}
		h.live()
		h.sleep(h.downtime, h.index*lanesPerHost+loopLane)
	}
}

func (h *host) live() {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	p := &process{host: h, cancel: cancel, latest: &pass{policy: h.policy, dry: h.rehearses()}}
	p.lanes, h.lives = h.index*lanesPerHost+h.lives*lanesPerProcess%lanesPerHost, h.lives+1
	p.connect()
	h.process, h.downtime = p, 0
	defer func() { h.process, p.crashed = nil, true }()
	h.tell("host %d starts a scaler", h.index)

	var err error
	p.scaler, err = scaler.New(p.config())
	for err == nil && !p.crashed && ctx.Err() == nil && h.running.now() {
		last := p.latest
		p.latest = &pass{policy: h.policy, dry: h.rehearses(), began: h.moment()}
		if last.policy != p.latest.policy || last.dry != p.latest.dry {
			err = p.scaler.Update(p.config())
		}
		p.reconcile(ctx)
	}
	if err != nil {
		h.breach("valid config", "%v", err)
	}
}

func (p *process) connect() {
	p.memo = p.newStamp()
	p.nodes = map[string]provider.NodeGroup{}
	for i, g := range p.groups {
		p.nodes[g.name] = p.dialGroup(g, groupLanes+i*lanesPerGroup)
	}
	for _, w := range p.pools {
		p.sources = append(p.sources, p.dialWorkload(w))
	}
}

func (p *process) config() scaler.Config {
	c := p.latest.policy.config(p.layout, p.nodes, p.sources)
	for i, has := range p.hooks {
		if has {
			c.Pools[i].OnGone = workloadClient{scope{process: p}, p.pools[i]}.onGone
		}
	}
	c.DryRun = p.latest.dry
	c.Now, c.Rand, c.Logger = p.now, rand.NewPCG(uint64(p.memo), 0), slog.New(slog.DiscardHandler)
	if !p.noStore {
		c.Store = storeClient{p}
	}
	return c
}

func (p *process) now() time.Time {
	p.Lock()
	defer p.Unlock()
	now := time.Now().Add(p.offset)
	for i := range p.visits {
		p.visits[i].readings = append(p.visits[i].readings, now)
	}
	return now
}

func (p *process) behind(pool int) bool {
	return len(p.report.Pools) > 0 && p.report.Pools[pool].Behind
}

func (p *process) reconcile(ctx context.Context) {
	for i := range p.pools {
		if v := &p.visits[i]; !p.behind(i) {
			*v = visit{listings: map[string]*listing{}, removed: map[string]bool{}, watch: v.watch}
		}
	}
	p.tally["passes"]++
	p.Unlock()
	report, _ := p.scaler.Reconcile(context.WithValue(ctx, passKey{}, p.latest)) // its errors are the faults that were injected
	p.Lock()
	if p.report = report; p.crashed || ctx.Err() != nil {
		return
	}
	if p.digest != nil {
		data, _ := json.Marshal(report) // a test of the scaler shows that it can
		p.record("%s", data)
	}
	for i := range report.Pools {
		if p.behind(i) {
			p.tally["passes that left a pool behind"]++
		} else {
			p.takeUp(&p.visits[i])
		}
	}
	for _, d := range report.Of(scaler.Close) {
		for _, id := range d.Instances {
			p.machines[id].mark(p.latest.began)
		}
		scope{process: p, pass: p.latest}.judgeBudget(d)
	}
	p.noteOrders(report)
	for _, d := range report.Of(scaler.Grow, scaler.Withdraw, scaler.Close, scaler.Reopen, scaler.Remove, scaler.Fail) {
		if !p.latest.dry && d.Reason != scaler.ReasonUnobserved && d.Reason != scaler.ReasonStore {
			p.tell("    host %d reports: %v", p.index, d)
		}
	}
	if report.RequeueAfter <= 0 {
		p.breach("valid report", "the next pass is due in %v", report.RequeueAfter)
	}
	p.rest(report.RequeueAfter)
}
