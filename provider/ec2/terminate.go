package ec2

import (
	"context"
	"slices"
	"strings"
	"time"

	awsec2 "github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/nodescale/nodescale/internal/providerkit"
	"github.com/nodescale/nodescale/internal/serverset"
	"github.com/nodescale/nodescale/provider"
)

const (
	// maxTerminate is half of the 1,000 instances that EC2 lets an account terminate in a burst.
	maxTerminate = 500
	// samples is how many instances must be refused alone before a refusal is taken to cover all.
	samples = 4
	// unknownWait is how long to wait before asking again for an instance that EC2 does not know.
	unknownWait = 15 * time.Second
)

// A termination ends as many of its instances as it can. EC2 fails a whole call for one wrong or
// protected ID, so the others are sent again without it.
type termination struct {
	*Account
	failed map[string]error
	worked bool  // EC2 has accepted a call
	halt   error // ends the termination, as the remaining calls would fail in the same way
}

func (a api) DeleteAll(ctx context.Context, servers []serverset.Server) map[string]error {
	t := termination{Account: a.Account, failed: map[string]error{}}
	ids := make([]string, len(servers))
	for i, s := range servers {
		ids[i] = s.ID
	}
	for some := range slices.Chunk(ids, maxTerminate) {
		t.send(ctx, some)
	}
	for _, s := range servers {
		if provider.Describe(t.failed[s.ID]).Code != instanceUnknown {
			continue
		}
		// An instance that EC2 does not know is gone, unless it may be too new to be known.
		delete(t.failed, s.ID)
		if a.servers.Now().Sub(s.Created) < longestLag {
			t.failed[s.ID] = providerkit.Wait(unknownWait, "EC2 does not know the new instance yet, and it may be running")
		}
	}
	return t.failed
}

func (t *termination) send(ctx context.Context, ids []string) {
	if len(ids) == 0 {
		return
	}
	if t.halt == nil && ctx.Err() != nil {
		t.halt = providerkit.NotSent(ctx.Err())
	}
	if t.halt != nil {
		t.fail(ids, t.halt)
		return
	}
	_, err := t.client.TerminateInstances(ctx, &awsec2.TerminateInstancesInput{InstanceIds: ids}, once)
	if err = Classify(err); err == nil {
		t.worked = true
		return
	}
	e := provider.Describe(err)
	named, others := namedIn(e.Message, ids)
	switch {
	case e.Scope == provider.ScopeProject || !e.Refused:
		t.halt = err
		t.fail(ids, err)
	case len(named) > 0 && e.Scope == provider.ScopeInstance:
		t.fail(named, err)
		t.send(ctx, others)
	case len(ids) > 1:
		t.narrowDown(ctx, ids, err)
	default:
		t.fail(ids, err)
	}
}

// narrowDown finds the instances that a refusal is about by halving. If it is about all of them,
// as when the role may not terminate, that would take two calls for each. So until a call has
// worked, it tries a few instances alone, and gives up if each is refused.
func (t *termination) narrowDown(ctx context.Context, ids []string, refusal error) {
	if provider.Describe(refusal).Code == instanceUnknown { // the untried instances must not be taken for gone
		refusal = providerkit.Wait(unknownWait, "EC2 refused the termination for an instance that it does not know, and did not say which")
	}
	for tried := 0; !t.worked && t.halt == nil && len(ids) > 0; tried++ {
		if tried == samples {
			t.fail(ids, refusal)
			return
		}
		// The samples are spread over the list, and differ from one removal to the next, so that
		// four instances that are always refused cannot keep the rest alive.
		i := (int(t.sampled.Add(1)%maxTerminate) + tried*len(ids)/samples) % len(ids)
		t.send(ctx, ids[i:i+1])
		ids = slices.Concat(ids[:i], ids[i+1:])
	}
	t.send(ctx, ids[:len(ids)/2])
	t.send(ctx, ids[len(ids)/2:])
}

func (t *termination) fail(ids []string, cause error) {
	for _, id := range ids {
		t.failed[id] = cause
	}
}

// namedIn splits the IDs into those that the message has as words, and the others.
func namedIn(message string, ids []string) (named, others []string) {
	words := strings.FieldsFunc(message, func(r rune) bool { return strings.ContainsRune(` '",.[]/`, r) })
	for _, id := range ids {
		if slices.Contains(words, id) {
			named = append(named, id)
		} else {
			others = append(others, id)
		}
	}
	return named, others
}
