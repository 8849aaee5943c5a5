// Package fakeapi is what the HTTP fakes share: the bridge to a fake.Cloud, and a
// record of requests.
package fakeapi

import (
	"context"
	"encoding/json"
	"hash/crc32"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"sync"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/provider"
)

// anyGroup is called for requests that concern no group, so that cloud-wide faults reach them.
const anyGroup = "api"

// A Backend keeps machines in a fake.Cloud. It opens a new fake.Group for each call, so
// nothing covers up a lagging listing.
type Backend struct {
	Cloud *fake.Cloud

	mu       sync.Mutex
	orders   int
	groups   map[string]bool // that have had a machine
	requests []string
	badPage  int // 0 for none
}

// Record notes a request as "METHOD /path?query".
func (b *Backend) Record(r *http.Request) { b.RecordAs(r.Method + " " + r.URL.RequestURI()) }

// RecordAs notes a request under a name, for an API whose requests all have one path.
func (b *Backend) RecordAs(name string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.requests = append(b.requests, name)
}

// Requests returns what was recorded.
func (b *Backend) Requests() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.requests)
}

// Salt differs between projects, so that their IDs do too.
func (b *Backend) Salt() uint32 { return crc32.ChecksumIEEE([]byte(b.Cloud.Project())) }

// Route adds handlers that call no group of the cloud, behind a check for the faults that
// hit all of it.
func (b *Backend) Route(routes *http.ServeMux, writeFault func(http.ResponseWriter, error), handlers map[string]http.HandlerFunc) {
	for pattern, handler := range handlers {
		routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if err := b.CheckCloud(r.Context()); err != nil {
				writeFault(w, err)
				return
			}
			handler(w, r)
		})
	}
}

// CheckCloud returns the fault, if any, for a request that concerns no group.
func (b *Backend) CheckCloud(ctx context.Context) error {
	_, err := b.Cloud.Group(anyGroup).Template(ctx)
	return err
}

// Create makes one machine. It may return both a machine and an error: a lost reply.
func (b *Backend) Create(ctx context.Context, group string) (m fake.Machine, made bool, err error) {
	machines, err := b.CreateMany(ctx, group, 1)
	if len(machines) == 0 {
		return fake.Machine{}, false, err
	}
	return machines[0], true, err
}

// CreateMany makes up to count machines, as one change to the group.
func (b *Backend) CreateMany(ctx context.Context, group string, count int) ([]fake.Machine, error) {
	b.mu.Lock()
	b.orders++
	order := "http" + strconv.Itoa(b.orders)
	if b.groups == nil {
		b.groups = map[string]bool{}
	}
	b.groups[group] = true
	b.mu.Unlock()

	g := b.Cloud.Group(group)
	_, err := g.Grow(ctx, provider.Order{ID: order, Count: count})
	return slices.DeleteFunc(g.Machines(), func(m fake.Machine) bool { return m.OrderID != order }), err
}

// Listed returns the machines as a listing shows them, by ID.
func (b *Backend) Listed(ctx context.Context) (map[string]provider.Instance, error) {
	b.mu.Lock()
	groups := append(slices.Sorted(maps.Keys(b.groups)), anyGroup)
	b.mu.Unlock()
	listed := map[string]provider.Instance{}
	return listed, b.ListInto(ctx, listed, groups)
}

// ListInto is Listed for some of the groups.
func (b *Backend) ListInto(ctx context.Context, listed map[string]provider.Instance, groups []string) error {
	for _, group := range groups {
		instances, err := b.Cloud.Group(group).Instances(ctx)
		if err != nil {
			return err
		}
		for _, in := range instances {
			listed[in.ID] = in
		}
	}
	return nil
}

// Existing returns the machines as they are, by ID.
func (b *Backend) Existing() map[string]provider.Instance {
	existing := map[string]provider.Instance{}
	for _, m := range b.Cloud.Machines() {
		existing[m.ID] = m.Instance
	}
	return existing
}

// Write sends a JSON reply.
func Write[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // it fails only if the client has gone
}

// An Object is a JSON object of a reply. The wire formats are too loose and too wide for
// types of their own to help.
type Object = map[string]any
