// Package providertest holds a [provider.NodeGroup] to the provider contract.
//
// A test describes its cloud with a [Subject] and calls [Run]. Each check gets a
// fresh subject and makes at most four machines at a time, so the suite is cheap
// enough for a real cloud. Checks that need a fault run only where the subject
// can stage it, and Run logs the ones that it left out.
package providertest

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/nodescale/nodescale/provider"
)

// A Subject is a provider under test. Only Open is required.
type Subject struct {
	// Open returns an empty or earlier group of the given owner and name. Each
	// call returns a new value that remembers nothing, as after a restart.
	Open func(owner, name string) (provider.NodeGroup, error)

	// Now and Sleep are the cloud's clock. The default is real time.
	Now   func() time.Time
	Sleep func(time.Duration)
	// Patience is how long a boot, a delete or a lagging listing may take. The
	// default is 5 minutes.
	Patience time.Duration
	// Settle is how long a new machine may be missing from the cloud's listing.
	Settle time.Duration

	// LoseReply makes the group's next create take effect and then fail, as if
	// the connection had broken.
	LoseReply func(g provider.NodeGroup)
	// LimitStock leaves stock for n machines of the group.
	LimitStock func(g provider.NodeGroup, n int)
	// Silent says that the cloud gives no sign of a stockout: what it cannot
	// deliver stays pending.
	Silent bool
	// Vanish makes an undelivered machine disappear behind the provider's back.
	Vanish func(id string)
	// Interrupt makes the cloud announce that it will take a running machine, a minute or more from now.
	Interrupt func(id string)
	// Protect sets whether the cloud refuses to delete a machine.
	Protect func(id string, protected bool)
	// BreakListing makes the group's next listing fail; on a cloud that pages, after the first page.
	BreakListing func(g provider.NodeGroup)
	// Revise changes, in the cloud, what the group's new machines are made from, such as its image.
	// Without it, revisions are checked only for a group that does not change.
	Revise func(g provider.NodeGroup)
	// Leftovers names all that the checks' groups still hold in the cloud:
	// machines, ports, disks, addresses.
	Leftovers func() []string
	// Secrets are strings, such as tokens and user data, that no error may show.
	Secrets []string
}

// Run runs each check as a subtest, on a subject of its own.
func Run(t *testing.T, newSubject func(t *testing.T) Subject) {
	t.Helper()
	for _, c := range checks() {
		t.Run(c.name, func(t *testing.T) {
			// Not t.Context: machines must be cleaned up whatever becomes of the test.
			switch err := c.run(context.Background(), newSubject(t)); {
			case errors.As(err, new(notStaged)):
				t.Skip(err) // or it would show as passed
			case err != nil:
				t.Error(err)
			}
		})
	}
}

// Check is [Run] without package testing. It returns every breach that it found,
// each under the name of its check. Unlike Run, it works inside a bubble of testing/synctest.
func Check(ctx context.Context, newSubject func() Subject) error {
	var breaches []error
	for _, c := range checks() {
		if err := c.run(ctx, newSubject()); err != nil && !errors.As(err, new(notStaged)) {
			breaches = append(breaches, fmt.Errorf("%s: %w", c.name, err))
		}
	}
	return errors.Join(breaches...)
}

// notStaged names the field of Subject that a check lacks.
type notStaged string

func (n notStaged) Error() string { return "not checked: it needs " + string(n) }

type check struct {
	name string
	body func(ctx context.Context, t *trial, g provider.NodeGroup) error
}

func checks() []check {
	return []check{
		{"template", checkTemplate},
		{"life cycle", checkLifeCycle},
		{"revision", checkRevision},
		{"repeated order", checkRepeatedOrder},
		{"repeat after restart", checkRepeatAfterRestart},
		{"lost reply", checkLostReply},
		{"lost reply to a short order", checkLostShortOrder},
		{"concurrent orders", checkConcurrentOrders},
		{"named victims", checkNamedVictims},
		{"ownership", checkOwnership},
		{"protected machine", checkProtectedMachine},
		{"stockout", checkStockout},
		{"withdraw", checkWithdraw},
		{"vanished member", checkVanishedMember},
		{"interruption notice", checkInterruptionNotice},
		{"broken listing", checkBrokenListing},
		{"ended context", checkEndedContext},
	}
}

func (c check) run(ctx context.Context, s Subject) error {
	if s.Open == nil {
		return errors.New("Subject.Open is nil: give a function that opens a group")
	}
	t := newTrial(s)
	g, err := t.open(owner, groupName)
	if err != nil {
		return err
	}
	err = c.body(ctx, t, g)
	if breach := errors.Join(t.cleanUp(ctx), t.leak); breach != nil {
		if errors.As(err, new(notStaged)) {
			return breach
		}
		return errors.Join(err, breach)
	}
	return err
}
