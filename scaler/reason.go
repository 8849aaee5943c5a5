package scaler

// Reason is the cause of a [Decision], for programs to read. Later releases may
// add reasons, but do not rename them.
type Reason string

// Why nodes are wanted.
const (
	ReasonWaitingWork  Reason = "waiting_work"
	ReasonWanted       Reason = "wanted"  // Demand.MinNodes
	ReasonMinimum      Reason = "minimum" // the pool's, or its schedule's
	ReasonGroupMinimum Reason = "group_minimum"
	ReasonHeadroom     Reason = "headroom"
	ReasonMoveBack     Reason = "move_back" // for the replacement and the node replaced
	ReasonRepeat       Reason = "repeat"    // an earlier attempt at the order did not end clearly
	ReasonHedge        Reason = "hedge"     // a second order, as the first is overdue; also for giving it back
	ReasonProbe        Reason = "probe"     // one machine, to find out whether a group delivers
	ReasonNeeded       Reason = "needed"    // a closed node is no longer to go
)

// Why nodes go.
const (
	ReasonIdle         Reason = "idle"
	ReasonUnderused    Reason = "underused" // its work fits on other nodes
	ReasonSpent        Reason = "spent"
	ReasonFailed       Reason = "failed"        // the cloud says so
	ReasonLate         Reason = "late"          // pending past the provisioning timeout
	ReasonOverdue      Reason = "overdue"       // pending for longer than the group's machines take
	ReasonNotJoined    Reason = "not_joined"    // absent from the workload past the join timeout
	ReasonMaximum      Reason = "maximum"       // the pool's, or its schedule's; also stops growth
	ReasonGroupMaximum Reason = "group_maximum" // also stops growth
	ReasonMakeRoom     Reason = "make_room"     // the pool is full, and waiting work needs another kind of node
	ReasonForced       Reason = "forced"        // Pool.ForceAfter or Replace.ForceAfter
	ReasonMaxAge       Reason = "max_age"       // Pool.MaxAge; also for the replacement
	ReasonOutdated     Reason = "outdated"      // Replace.Outdated or CreatedBefore; also for the replacement
	ReasonInterrupted  Reason = "interrupted"   // it is about to be taken away; also for the replacement
	ReasonTotal        Reason = "total"         // it is beyond its pool's part of a Total; also stops growth
)

// Why a group is passed over, or demand waits.
const (
	ReasonBackoff       Reason = "backoff"        // see Decision.Class and Until
	ReasonUnsuitable    Reason = "unsuitable"     // the work does not fit or suit
	ReasonLessPreferred Reason = "less_preferred" // the expander chose another
	ReasonTried         Reason = "tried"          // untried groups come before a second round
	ReasonPaced         Reason = "paced"          // also holds removals
	ReasonRetryLater    Reason = "retry_later"    // the last attempt called for a wait; also holds removals
	ReasonHeld          Reason = "held"           // Request.Hold; also keeps an underused or old node
	ReasonSlow          Reason = "slow"           // the whole pool was passed over: see PoolReport.Behind
	ReasonUnsure        Reason = "unsure"         // machines of an earlier order may yet show
	ReasonSuspect       Reason = "suspect"        // groups that have lately delivered, and kept their machines, come first
	ReasonUseAfter      Reason = "use_after"      // Group.UseAfter
	ReasonBooting       Reason = "booting"        // its nodes are on their way, and in time
)

// Why nodes stay.
const (
	ReasonIdleTimeout Reason = "idle_timeout" // not idle for long enough
	ReasonPaidFor     Reason = "paid_for"     // the billing period has a while to run
	ReasonBusy        Reason = "busy"
	ReasonPinned      Reason = "pinned"
	ReasonCordoned    Reason = "cordoned"     // NodeStatus.Cordoned, and it still has work
	ReasonStopped     Reason = "stopped"      // the cloud has powered it off, and it may start again
	ReasonReplacing   Reason = "replacing"    // it waits for its replacement
	ReasonProbation   Reason = "probation"    // Pool.Probation
	ReasonBudget      Reason = "budget"       // Replace.Budget
	ReasonWindow      Reason = "window"       // Replace.Windows
	ReasonStalled     Reason = "stalled"      // it is old or outdated, and no working replacement can be had
	ReasonNoShrink    Reason = "no_shrink"    // the pool's setting, or its schedule's
	ReasonPaused      Reason = "paused"       // the pool's setting, or its schedule's; also stops growth
	ReasonDrainBudget Reason = "drain_budget" // Pool.MaxDraining
	ReasonUnconfirmed Reason = "unconfirmed"  // the workload does not say that the node is closed
	ReasonStuck       Reason = "stuck"        // the cloud still has it, a provisioning timeout after its removal
	ReasonBrake       Reason = "brake"        // so many nodes are absent that the workload's word is in doubt
)

// What went wrong. The first two also hold back whatever depends on them.
const (
	ReasonUnobserved Reason = "unobserved" // a group or the workload could not be read
	ReasonStore      Reason = "store"      // state could not be loaded or saved
	ReasonCallFailed Reason = "call_failed"
	ReasonUserData   Reason = "user_data" // the function that makes a machine's user data failed; also holds orders
	ReasonVanished   Reason = "vanished"  // new machines disappeared before they joined
	ReasonReclaimed  Reason = "reclaimed" // the cloud took working spot machines back
	ReasonOrphaned   Reason = "orphaned"  // a group left the config while it had nodes
)
