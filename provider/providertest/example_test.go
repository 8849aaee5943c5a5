package providertest_test

import (
	"context"
	"fmt"
	"time"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/provider/providertest"
)

// In a test, pass the same subject to Run, which gives each check a subtest.
func ExampleCheck() {
	err := providertest.Check(context.Background(), func() providertest.Subject {
		clock := fake.NewClock(time.Now())
		cloud := fake.NewCloud(fake.WithClock(clock))
		return providertest.Subject{
			Open: func(owner, name string) (provider.NodeGroup, error) {
				return cloud.OwnedGroup(owner, name), nil // your provider goes here
			},
			Now:       clock.Now,
			Sleep:     clock.Advance,
			Leftovers: cloud.Inventory,
		}
	})
	fmt.Println(err)
	// Output: <nil>
}
