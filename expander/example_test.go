package expander_test

import (
	"fmt"
	"slices"
	"time"

	"github.com/nodescale/nodescale/expander"
	"github.com/nodescale/nodescale/provider"
)

// Falling back is leaving out the blocked groups and picking among the rest.
func Example() {
	in := func(location, machine string) provider.Template {
		return provider.Template{Cloud: "hetzner", Project: "prod", Location: location, MachineType: machine}
	}
	options := []expander.Option{
		{Group: "ccx23-nbg1", Priority: 30, Template: in("nbg1", "ccx23")},
		{Group: "ccx33-nbg1", Priority: 20, Template: in("nbg1", "ccx33")},
		{Group: "ccx23-fsn1", Priority: 10, Template: in("fsn1", "ccx23")},
	}
	now := time.Date(2027, 1, 4, 9, 0, 0, 0, time.UTC)
	best, _ := expander.Pick(expander.Priority(), options)
	fmt.Println("first choice:", best.Group)

	var backoff expander.Backoff
	disabled := &provider.Error{Class: provider.ClassCapacity, Scope: provider.ScopeLocation, Message: "server location disabled"}
	backoff = backoff.Fail(expander.BackoffPolicy{}, best.Group, best.Template, disabled, now)

	options = slices.DeleteFunc(options, func(o expander.Option) bool {
		_, blocked := backoff.Blocked(o.Group, o.Template, now)
		return blocked
	})
	best, _ = expander.Pick(expander.Priority(), options)
	fmt.Println("with nbg1 out:", best.Group)
	// Output:
	// first choice: ccx23-nbg1
	// with nbg1 out: ccx23-fsn1
}

func ExamplePriorityTable() {
	table, err := expander.PriorityTable(map[int][]string{50: {"^spot-"}, 10: {".*"}})
	if err != nil {
		panic(err)
	}
	best, _ := expander.Pick(expander.Chain(table, expander.Balance()), []expander.Option{
		{Group: "standard-a"},
		{Group: "spot-a", InLocation: 4},
		{Group: "spot-b", InLocation: 1},
	})
	fmt.Println(best.Group)
	// Output: spot-b
}
