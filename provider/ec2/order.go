package ec2

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nodescale/nodescale/internal/serverset"
)

// orderMemory is how long an order is remembered after its last attempt. EC2 lists a terminated
// member for about as long.
const orderMemory = time.Hour

// orders are those of one group, by ID. The group's lock for growing guards them.
type orders map[string]*order

// An order is what this process knows of the attempts at one [provider.Order].
type order struct {
	seed    string            // of its client tokens
	touched time.Time         // by the last attempt
	members map[string]string // the names of all that it has ever had, by ID

	open    *launch         // sent, with no answer that settles it
	spent   map[string]bool // tokens that will launch nothing more
	claimed map[string]bool // tokens that EC2 says are used, by calls whose outcome we do not know
	// claimedSince is a time by which all such calls had been made, or zero.
	claimedSince time.Time

	doubt     time.Time // the last time at which it may have got members that are not known
	waitedOut time.Time // the last doubt that was only waited out; zero once a launch has worked
	accounted time.Time // the last UnsureSince that has been cleared up, by a wait or an answer
}

// order also forgets the orders that nobody repeats any more.
func (g *Group) order(id string, now time.Time) *order {
	all := g.account.orders.At(g.config.Name)
	if *all == nil {
		*all = orders{}
	}
	maps.DeleteFunc(*all, func(_ string, o *order) bool { return now.Sub(o.touched) > orderMemory })
	if (*all)[id] == nil {
		(*all)[id] = &order{
			seed:    fmt.Sprintf("%s %s %s", g.account.owner, g.config.Name, id),
			members: map[string]string{}, spent: map[string]bool{}, claimed: map[string]bool{},
		}
	}
	(*all)[id].touched = now
	return (*all)[id]
}

// nextToken is the same in every process that has got as far with the order. So a process that
// knows too few members repeats the call that launched the others. Its form must never change.
func (o *order) nextToken() string {
	for attempt := 0; ; attempt++ {
		token := fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%s %d %d", o.seed, len(o.members), attempt)))
		if !o.spent[token] {
			return token
		}
	}
}

// nextName is for an instance that has user data of its own.
func (o *order) nextName(group, id string) string {
	taken := slices.Collect(maps.Values(o.members))
	for member := len(o.members) + 1; ; member++ {
		if name := serverset.HostName(group, id, member); !slices.Contains(taken, name) {
			return name
		}
	}
}

// doubtUntil notes that the order may have got members up to the given time.
func (o *order) doubtUntil(at time.Time) {
	if at.After(o.doubt) {
		o.doubt = at
	}
}
