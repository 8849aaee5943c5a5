package scaler

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/nodescale/nodescale/expander"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/ratelimit"
	"github.com/nodescale/nodescale/schedule"
)

// Config is a scaling policy and its surroundings. Only Pools is required.
type Config struct {
	Pools []Pool
	// Pacing holds batch limits by name. Each applies to all groups that name
	// it together, across pools, and is shared fairly among them.
	Pacing map[string]ratelimit.Batch
	// Totals holds caps by name. Each applies to all pools that name it together.
	Totals map[string]Total
	// Backoff says how long a group is avoided after a failure.
	Backoff expander.BackoffPolicy

	// Interval is the longest time between passes. The default is 10 seconds.
	Interval time.Duration
	// CallTimeout is the deadline of each call to a cloud, a workload or the
	// store. The default is 30 seconds.
	CallTimeout time.Duration
	// ListingLag is how long a new machine may be missing from a cloud's listing.
	// An order is counted for this long even if nothing shows for it. The default
	// is 2 minutes.
	ListingLag time.Duration
	// DryRun reports what would be done, and changes nothing, not even the store.
	DryRun bool

	// The fields below are fixed by New; Update ignores them.

	// Store keeps state across restarts. The default keeps it in memory.
	Store Store
	// Logger receives every decision. The default is [slog.Default].
	Logger *slog.Logger
	// OnReport is called at the end of every pass, before the next can begin.
	OnReport func(Report)
	// Now is the clock. The default is [time.Now].
	Now func() time.Time
	// Rand makes order IDs. Set it only to repeat a simulation: on a real cloud,
	// IDs must differ from run to run.
	Rand rand.Source
}

// A Pool is a workload and the groups that may serve it.
type Pool struct {
	Name     string
	Workload Workload
	// Drainer keeps work off nodes that are to go. The default is the workload, if it is one.
	// The workload must report which nodes are closed, which [Want] and [Gauge] cannot.
	// With none, a job that lands in the last five seconds before a removal may be lost.
	Drainer Drainer
	// OnGone is told of each node that no longer exists, whoever removed it, so that its registration can be
	// deleted. It is called until it succeeds, also across a restart, so it may be told of a node twice.
	// The node has only its ID, Name, ProviderID and Group. Calls run in the background, one at a time, and up to Max
	// plus 1,000 nodes wait for them. The default is the workload's method OnGone, if it has one.
	OnGone func(ctx context.Context, n Node) error
	// Groups are the ways to get nodes. The first listed wins a tie.
	Groups []Group
	// Expander chooses among the groups. The default is by priority, then least
	// waste. It also says which nodes are least preferred when shrinking.
	Expander expander.Filter

	// Min and Max bound the nodes of all groups together. Max is required, and
	// counts every machine that is not being deleted, failed ones too.
	Min, Max int
	// Totals names the caps in [Config.Totals] that the pool's nodes count towards.
	Totals []string
	// Schedule replaces Min and Headroom.Count, lowers Max, or sets Paused or NoShrink, at set times.
	Schedule []schedule.Rule
	Headroom Headroom
	// NoShrink keeps every working node, even above a maximum, and replaces none. Failed, spent
	// and interrupted nodes still go. Paused keeps those too, and orders nothing.
	NoShrink, Paused bool

	// MaxAge replaces each node in the last tenth of this age, as far as Replace allows. The default is never.
	MaxAge  time.Duration
	Replace Replace

	// Pacing and RemovalPacing are the defaults for the pool's groups.
	Pacing, RemovalPacing string
	// Overflow lets demand spill into other groups while the preferred one is
	// paced. By default it waits its turn.
	Overflow bool
	// MoveBack is how many nodes at a time are replaced by nodes of a more
	// preferred group, replacement first. The default, 0, moves none.
	MoveBack int
	// Probation is how long a spot group must keep its nodes, from its first or from losing a quarter
	// of them at once, before the pool relies on them. Until then the nodes that they replace stay, and after such a
	// loss the pool's minimum is also met from other groups. You pay for both meanwhile. The default is no time at all.
	Probation time.Duration
	// Hedge spends a little to get machines sooner from clouds that fail late or say nothing.
	// Machines that are overdue are also ordered elsewhere, and the first to come are kept. A group
	// that has failed is asked for one machine at a time, until it delivers.
	Hedge bool

	// ProvisionTimeout is how long an instance may stay pending, and how long a
	// group may answer "wait". The default is 15 minutes.
	ProvisionTimeout time.Duration
	// JoinTimeout is how long a running machine may take to join the workload.
	// The default is 10 minutes.
	JoinTimeout time.Duration
	// IdleTimeout is how long a node must go unneeded or underused before it is removed.
	// The default is 10 minutes; see [Immediately].
	IdleTimeout time.Duration
	// BillingMargin applies to groups that are billed by the started period: an
	// idle node is removed only this close to the end of one. The default is 5
	// minutes. A margin of a whole period turns this off.
	BillingMargin time.Duration
	// MaxDraining is how many busy nodes, and how many empty ones in each group,
	// may be closed at once. The default is 10.
	MaxDraining int
	// DrainTimeout is how long a node that is underused, or moving back, may take to empty
	// before it is reopened, and then how long it is left alone. The default is 1 hour.
	DrainTimeout time.Duration
	// ForceAfter removes a node that is above a maximum once it has been closed
	// for this long, and so kills its work. The default, 0, never does.
	ForceAfter time.Duration
}

// Immediately is an IdleTimeout of no time at all, as 0 selects the default.
const Immediately time.Duration = 1

// A Group is a node group's place in a pool. A node group is in one pool only.
type Group struct {
	_ [0]func() // not comparable, so that it may gain maps and slices

	Nodes provider.NodeGroup
	// Priority is for the expander. Higher is preferred.
	Priority int
	// Min is the fewest nodes in this group. While the group cannot supply them,
	// others make up the number.
	Min int
	// Max is the most nodes in this group; nil for no limit but the pool's. Use
	// new(0) to empty a group before taking it out of the config.
	Max *int
	// UseAfter is how long demand waits for other groups before this one is used, so that
	// a short stockout buys no dear machines. The group's own Min does not wait.
	UseAfter time.Duration
	// Pacing names the limit in [Config.Pacing] for creates, and RemovalPacing
	// the one for removals, to which its booting cap does not apply.
	Pacing, RemovalPacing string
}

// Headroom is spare room, kept as if Count more requests were waiting.
type Headroom struct {
	Resources provider.Resources // of one request
	Count     int
	// WhileBusy keeps it only while some work runs or waits, so that the pool
	// can still go to zero.
	WhileBusy bool
	// Share raises Count to this share of the running work: with 0.2, 50 running jobs keep room for 10.
	Share float64
}

// Replace says which working nodes are outdated, and when and how fast the pool replaces nodes by choice:
// for their age, as outdated, to move back, or as underused. A replacement is ready before the old node is closed.
type Replace struct {
	// Outdated replaces the nodes whose [provider.Instance.Revision] is known, and is not that of their group's template.
	Outdated bool
	// CreatedBefore forces a roll: from that time on, each node that was created before it is outdated.
	CreatedBefore time.Time
	// Budget is how many nodes are replaced at a time. The default is a tenth of the pool if it has
	// MaxAge, Outdated or CreatedBefore, and otherwise no limit.
	Budget Budget
	// Windows are the only times at which a replacement begins, or work is evicted for one. The default is always.
	Windows []*schedule.Window
	// DeleteFirst lets an old or outdated node go before its replacement is ordered, where a maximum, a total, a quota
	// or a full reservation leaves no room for both. The pool may then be below its minimum by the budget.
	DeleteFirst bool
	// ForceAfter removes an old or outdated node once it has been closed for this long, and so kills its work.
	// The default, 0, never does.
	ForceAfter time.Duration
}

// A Budget is a number of nodes, or a share of the pool from 0 to 1. If both are set the larger holds. A share
// is rounded down, but not below one node.
type Budget struct {
	Nodes int
	Share float64
}

// A Total caps the nodes of several pools together. It counts every machine that exists or is ordered and is not
// being deleted. When the pools want more than it allows, each gets an equal part, or what it needs if that is less.
type Total struct {
	// Nodes is the most nodes; 0 for no cap.
	Nodes int `json:"nodes,omitempty"`
	// Resources caps the sum of each named part of [provider.Template.Capacity].
	Resources provider.Resources `json:"resources,omitempty"`
	// HourlyCost caps the sum of [provider.Template.Price]; 0 for no cap. A group with no price gets no
	// order and is reported as failed, and while it has nodes no pool of the total grows.
	HourlyCost float64 `json:"hourlyCost,omitempty"`
}
