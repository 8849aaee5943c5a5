// Package provider is the vocabulary that clouds and autoscalers share: node
// groups, their instances, and errors that tell a stockout from a quota.
//
// One contract covers clouds that refuse at once, clouds that accept and fail
// later, and clouds that say nothing at all. It has no target size that could
// drift: whatever a group holds or owes is an [Instance]. Package providertest
// checks an implementation against it.
package provider

import (
	"context"
	"time"
)

// A NodeGroup is a set of like machines with one owner.
//
// Ownership is a mark written at creation (owner and group) or membership of a
// managed group, never a name prefix. Methods are safe for concurrent use and
// return promptly once their context ends.
type NodeGroup interface {
	// Name identifies the group. It never changes, as saved state refers to it.
	Name() string

	// Template says what one node offers and where it stands. It is called on
	// every pass, so implementations cache it.
	Template(ctx context.Context) (Template, error)

	// Instances returns all of the group's instances or an error, never a part.
	//
	// Through one NodeGroup value, accepted members show even while the cloud's
	// listing lags; one that vanishes undelivered shows as failed until it is
	// removed; and removed ones show as deleting or not at all.
	Instances(ctx context.Context) ([]Instance, error)

	// Grow places or repeats an order. It returns once the cloud has accepted,
	// not once nodes boot.
	//
	// Accepted is the order's total so far. Partial success is ordinary, and
	// comes with an error that says why. Given one writer, an order never has
	// more than Count live members, however often it is repeated and across
	// restarts. Where the cloud has no uniqueness guard, Grow creates nothing
	// until the provider's settle time after o.UnsureSince, and answers
	// [ClassConflict] with a RetryAfter. A group that scales by a replica count
	// writes the order in the same conditional update as the count.
	Grow(ctx context.Context, o Order) (accepted int, err error)

	// Remove deletes the named instances with their ports, disks and addresses.
	//
	// It succeeds for IDs that are absent or already being deleted. It refuses
	// instances that the group does not own, and refuses when the cloud might
	// choose another victim, as during a rollout. A [*RemoveError] says which
	// IDs failed; after any other error, none is known to be gone. An instance
	// that is too new for the cloud to find is not absent: it fails with
	// [ClassConflict] and a RetryAfter.
	Remove(ctx context.Context, ids ...string) error
}

// A Withdrawer is a [NodeGroup] that can take back what it has not delivered.
type Withdrawer interface {
	// Withdraw reads the instances again and removes those that are still
	// pending or failed. It returns the IDs that are gone or going, absent ones
	// included. Leaving a delivered instance alone is not an error.
	Withdraw(ctx context.Context, ids ...string) (withdrawn []string, err error)
}

// An Order asks for Count more instances. Callers never change the Count of an
// order, nor repeat one after removing a member of it.
type Order struct {
	_ [0]func() // not comparable, so that it may gain maps and slices

	// ID is unique among the group's orders: at most 24 lower-case letters and
	// digits, so that it fits in a host name, a label or a tag.
	ID    string
	Count int
	// UnsureSince is the time of the last attempt whose outcome is unknown. It
	// is zero on a first attempt. A caller that repeats an order after a restart
	// sets it to the time of the last attempt, whatever the outcome was.
	UnsureSince time.Time
}
