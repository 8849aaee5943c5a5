package fake_test

import (
	"context"
	"fmt"
	"time"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/provider"
)

func Example() {
	group := fake.NewCloud().Group("ccx23-nbg1")
	group.SetStock(3)
	fmt.Println(group.Grow(context.Background(), provider.Order{ID: "first", Count: 10}))
	// Output: 3 capacity: ccx23-nbg1 is sold out [out_of_stock]
}

// OpenStack accepts an order that it has no host for, and fails it later.
func ExampleGroup_SetShortage() {
	clock := fake.NewClock(time.Now())
	group := fake.NewCloud(fake.WithClock(clock)).Group("az1")
	group.SetStock(1)
	group.SetShortage(fake.FailLate, 20*time.Second)
	fmt.Println(group.Grow(context.Background(), provider.Order{ID: "first", Count: 2}))

	clock.Advance(time.Minute)
	for _, m := range group.Machines() {
		fmt.Println(m.ID, m.State, m.Err)
	}
	// Output:
	// 2 <nil>
	// az1-1 running <nil>
	// az1-2 failed capacity: az1 is sold out [out_of_stock]
}
