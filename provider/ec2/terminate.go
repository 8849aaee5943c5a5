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

// maxTerminate is half of the 1,000 instances that EC2 lets an account terminate in a burst.
const maxTerminate = 500

// A termination ends as many of its instances as it can. EC2 fails a whole call for one wrong or
// protected ID, so the others are sent again without it.
type termination struct {
	client *client
	failed map[string]error
	halt   error // that the remaining calls would only meet again
}

func (a api) DeleteAll(ctx context.Context, servers []serverset.Server) map[string]error {
	t := termination{client: a.client, failed: map[string]error{}}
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
		delete(t.failed, s.ID)
		if a.servers.Now().Sub(s.Created) < a.longestLag() {
			t.failed[s.ID] = providerkit.Wait(15*time.Second, "EC2 does not know the new instance yet, and it may be running")
		}
	}
	return t.failed
}

func (t *termination) send(ctx context.Context, ids []string) {
	if len(ids) == 0 {
		return
	}
	if t.halt != nil {
		t.fail(ids, t.halt)
		return
	}
	_, err := t.client.TerminateInstances(ctx, &awsec2.TerminateInstancesInput{InstanceIds: ids}, once)
	if err = Classify(err); err == nil {
		return
	}
	e := provider.Describe(err)
	named, others := namedIn(e.Message, ids)
	switch {
	case serverset.Halts(ctx, err) || !e.Refused:
		t.halt = err
		t.fail(ids, err)
	case len(named) > 0 && e.Scope == provider.ScopeInstance:
		t.fail(named, err)
		t.send(ctx, others)
	case len(ids) > 1:
		t.send(ctx, ids[:len(ids)/2])
		t.send(ctx, ids[len(ids)/2:])
	default:
		t.fail(ids, err)
	}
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
