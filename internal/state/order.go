package state

import (
	"slices"
	"time"
)

// An Order is remembered from just before it is sent until listings are sure to show its members.
// Its methods are all the changes of its [Stage].
type Order struct {
	ID       string    `json:"id"`
	Count    int       `json:"count"`
	Accepted int       `json:"accepted,omitempty"`
	Joined   int       `json:"joined,omitempty"`
	Placed   time.Time `json:"placed"`
	For      string    `json:"for,omitempty"` // its reason
	// Reached is the latest time at which it can have created anything.
	Reached time.Time `json:"reached"`
	// UnsureSince is the last attempt whose outcome is unknown.
	UnsureSince time.Time `json:"unsureSince,omitzero"`
	// RepeatAt is when to send it again; zero once it is not to be repeated.
	RepeatAt time.Time `json:"repeatAt,omitzero"`
	Failures int       `json:"failures,omitempty"` // in a row, with no progress
}

// A Stage is where an order is in its life. Once it is [Unsure] or [Final], and listings have had
// time to show its members, the order is forgotten.
type Stage int

// The stages of an order.
const (
	Open   Stage = iota // it is being sent, or will be sent again; all that it asks for counts
	Unsure              // it will not be sent again, but may have made more than is known; all that it asks for counts
	Final               // the cloud has said how many it accepted, and only those count
)

// Stage says where the order is in its life.
func (o Order) Stage() Stage {
	switch {
	case !o.RepeatAt.IsZero():
		return Open
	case !o.UnsureSince.IsZero():
		return Unsure
	default:
		return Final
	}
}

// Expected is how many members the order has, or may come to have.
func (o Order) Expected() int {
	if o.Stage() == Final {
		return o.Accepted
	}
	return o.Count
}

// Possible is how many members the order can have by now.
func (o Order) Possible() int {
	if o.UnsureSince.IsZero() {
		return o.Accepted
	}
	return o.Count
}

// Send makes the order [Open], as if a call that ends by the given time had got no answer.
func (o *Order) Send(endsBy time.Time) { o.Reached, o.UnsureSince, o.RepeatAt = endsBy, endsBy, endsBy }

// Answer takes in the end of a call, and returns how many more members were accepted. The order
// becomes [Final] if it is full, or if this attempt and all before it had a clear outcome, and
// otherwise [Unsure]. Before is the order as it was before Send, and is zero on a first attempt.
func (o *Order) Answer(before Order, accepted int, refused bool, at time.Time) (progress int) {
	progress = min(max(accepted-o.Accepted, 0), o.Count-o.Accepted)
	o.Accepted += progress
	o.Reached, o.UnsureSince, o.RepeatAt = at, before.UnsureSince, time.Time{}
	if progress > 0 {
		o.Failures = 0
	}
	switch {
	case o.Accepted == o.Count:
		o.Fill()
	case !refused:
		o.UnsureSince = at
	case progress == 0 && before.ID != "":
		o.Reached = before.Reached
	}
	return progress
}

// Retry makes the order [Open] again after a failure.
func (o *Order) Retry(failed, at time.Time) {
	o.Failures, o.RepeatAt = o.Failures+1, at
	if o.Accepted > 0 {
		o.UnsureSince = failed // after a restart, the members so far may not be listed
	}
}

// Postpone makes an [Unsure] order [Open] again after the cloud has asked for a wait. A [Final]
// one stays so, since a new order does as well.
func (o *Order) Postpone(until time.Time) {
	if o.Stage() == Unsure {
		o.RepeatAt = until
	}
}

// Lapse ends the [Open] stage, as the order is no longer wanted, or a repeat would do harm.
func (o *Order) Lapse() { o.RepeatAt = time.Time{} }

// Fill makes the order [Final], as it has all its members.
func (o *Order) Fill() { o.Accepted, o.UnsureSince, o.RepeatAt = o.Count, time.Time{}, time.Time{} }

// Order returns the group's order with the ID, or nil.
func (g *Group) Order(id string) *Order {
	if i := slices.IndexFunc(g.Orders, func(o Order) bool { return o.ID == id }); i >= 0 {
		return &g.Orders[i]
	}
	return nil
}

// Members counts the records that belong to each order, by its ID.
func (g *Group) Members() map[string]int {
	if len(g.Orders) == 0 {
		return nil
	}
	members := map[string]int{}
	for _, r := range g.Nodes {
		if r.Order != "" {
			members[r.Order]++
		}
	}
	return members
}
