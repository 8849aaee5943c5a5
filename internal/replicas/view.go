package replicas

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodescale/nodescale/internal/providerkit"
	"github.com/nodescale/nodescale/provider"
)

// A view is one reading of a group.
type view struct {
	Count
	owner    *Object
	machines []*machine // oldest first
	byName   map[string]*machine
	// rollingOut says that several sets share the count, so a decrease may hit any.
	rollingOut bool
	ledger     ledger
	// stuck counts the Machines that have long been deleting, and that keep their set from making others.
	stuck int
	// lastFailure is why a Machine that is being deleted could not be made; nil if none says.
	lastFailure error
	// veto is [System.Veto], which is asked at most once.
	veto func() error
}

// stuckAfter is how long a deletion must have taken before it is not expected to end at any moment.
const stuckAfter = time.Minute

type machine struct {
	*Object
	Status
	// stillCounted says that it is being deleted, and that its set may not have noticed.
	stillCounted bool
}

// look reads the group. The caller holds g.busy.
func (g *Group) look(ctx context.Context) (*view, error) {
	v, err := g.read(ctx)
	if err != nil {
		return nil, providerkit.NotSent(err)
	}
	// What was worked out since the last write is only in memory.
	key := ledgerKey(g.config.Part)
	text := v.owner.GetAnnotations()[key]
	g.watch.see(v, g.ledger.Slots, text != g.stored && text != "", g.now())
	if text != g.stored || g.ledger.Format == 0 {
		stored, err := parseLedger(key, text)
		if err != nil {
			return nil, err
		}
		g.stored, g.ledger = text, stored
	}
	g.ledger = g.ledger.follow(v, g.now())
	v.ledger = g.ledger
	return v, nil
}

func (g *Group) now() time.Time { return g.config.Now().UTC().Truncate(time.Second) }

func (g *Group) read(ctx context.Context) (*view, error) {
	owner, err := g.api.get(ctx, g.system.Owner, g.config.Owner)
	if err != nil {
		return nil, err
	}
	count, err := g.system.Open(owner)
	if err != nil {
		return nil, err
	}
	if count.Replicas > maxReplicas {
		return nil, providerkit.Misconfigured("it has %d replicas, and the limit is %d: split it", count.Replicas, maxReplicas)
	}
	// Sets come last, so that the set of every Machine is among them.
	machines, err := g.api.list(ctx, g.system.Machines, count.Selector)
	if err != nil {
		return nil, err
	}
	sets, err := g.api.list(ctx, g.system.Sets, count.Selector)
	if err != nil {
		return nil, err
	}

	v := &view{Count: count, owner: owner, byName: map[string]*machine{}}
	ours, inUse := map[types.UID]bool{}, map[types.UID]bool{}
	var ourSets []*Object
	stuck := map[types.UID]int{} // by set
	for i := range sets.Items {
		if set := &sets.Items[i]; count.Indirect || metav1.IsControlledBy(set, owner) {
			ours[set.GetUID()], ourSets = true, append(ourSets, set)
			if At[int64](set.Object, "spec.replicas") > 0 {
				inUse[set.GetUID()] = true
			}
		}
	}
	v.veto = sync.OnceValue(func() error {
		if g.system.Veto == nil {
			return nil
		}
		if err := g.system.Veto(owner, ourSets, g.api.getter(ctx)); err != nil {
			return providerkit.NotSent(err)
		}
		return nil
	})
	for i := range machines.Items {
		m := &machine{Object: &machines.Items[i]}
		set := metav1.GetControllerOfNoCopy(m)
		if set == nil || !ours[set.UID] {
			continue
		}
		if m.Status = g.system.Read(m.Object); m.GetDeletionTimestamp() == nil {
			inUse[set.UID] = true
		} else {
			v.noteDeleting(m)
			if g.system.CountsDeleting && g.now().Sub(m.GetDeletionTimestamp().Time) >= stuckAfter {
				stuck[set.UID]++
			}
		}
		v.machines, v.byName[m.GetName()] = append(v.machines, m), m
	}
	v.rollingOut, v.stuck = len(inUse) > 1, inTheWay(stuck, inUse)
	slices.SortFunc(v.machines, func(a, b *machine) int {
		return cmp.Or(a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time), cmp.Compare(a.GetName(), b.GetName()))
	})
	return v, nil
}

// inTheWay adds up the stuck Machines, but for those that a rollout has left in an old set.
func inTheWay(stuck map[types.UID]int, inUse map[types.UID]bool) (total int) {
	for set, n := range stuck {
		if inUse[set] || len(inUse) == 0 {
			total += n
		}
	}
	return total
}

func (v *view) noteDeleting(m *machine) {
	if m.Err != nil && provider.ScopeOf(m.Err) != provider.ScopeInstance {
		v.lastFailure = m.Err
	}
	m.Status, m.stillCounted = Status{State: provider.StateDeleting}, m.State != provider.StateDeleting
}

func (v *view) instance(idPrefix string, s slot) provider.Instance {
	in := provider.Instance{ID: idPrefix + s.id(), OrderID: s.order(), State: provider.StatePending, Created: s.Since}
	if m := v.byName[s.Machine]; m != nil {
		in.Name, in.ProviderID, in.Created = s.Machine, At[string](m.Object.Object, "spec.providerID"), m.GetCreationTimestamp().Time
		in.State, in.Err, in.Note = m.State, m.Err, m.Note
	}
	switch {
	case s.Leaving:
		in.State, in.Err = provider.StateDeleting, nil
	case in.State != provider.StatePending || in.ProviderID != "" && !s.Lost:
	case v.Unavailable != nil:
		in.State, in.Err = provider.StateFailed, v.Unavailable
	case s.Lost:
		in.State, in.Err = provider.StateFailed, cmp.Or(v.lastFailure, providerkit.Vanished())
	}
	if in.State != provider.StatePending {
		in.Note = ""
	} else if s.Machine == "" {
		in.Note = v.whyOwed()
	}
	return in
}

// whyOwed says why a replica has no Machine, if something keeps the controller from making one.
func (v *view) whyOwed() string {
	switch err := v.veto(); {
	case err != nil:
		return provider.Describe(err).Message
	case v.stuck > 0:
		return "its controller makes no Machine until one that is being deleted has gone"
	default:
		return v.Halted
	}
}

// count returns the number of slots that are so.
func (v *view) count(so func(slot, *machine) bool) (n int) {
	for _, s := range v.ledger.Slots {
		if so(s, v.byName[s.Machine]) {
			n++
		}
	}
	return n
}

// awaitsRemoval reports whether the controller has yet to act on a lower count.
func (v *view) awaitsRemoval() bool {
	return v.count(func(s slot, m *machine) bool { return s.Leaving && m.State != provider.StateDeleting }) > 0
}
