package openstack

import (
	"bytes"
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"

	"github.com/nodescale/nodescale/internal/providerkit"
	"github.com/nodescale/nodescale/internal/serverset"
	"github.com/nodescale/nodescale/provider"
)

// api keeps the methods of serverset.API off the public Account.
type api struct{ *Account }

// List reads Nova's pages, each of which begins after a named server, so no delete shifts them.
func (a api) List() serverset.Pager { return a.after("", map[string]bool{}) }

// Newest is the order in which Nova lists anyway.
func (a api) Newest() serverset.Pager { return a.List() }

// after reads the page after the marker. InError has the failed servers of the pages before it.
func (a api) after(marker string, inError map[string]bool) serverset.Pager {
	return func(ctx context.Context) ([]serverset.Server, serverset.Pager, error) {
		listed, next, err := a.readPage(ctx, marker)
		if err != nil {
			return nil, nil, Classify(err)
		}
		all, err := a.describePage(ctx, listed, inError)
		if err != nil {
			return nil, nil, err
		}
		if next != "" {
			return all, a.after(next, inError), nil
		}
		a.mu.Lock()
		defer a.mu.Unlock()
		maps.DeleteFunc(a.faults, func(id string, _ error) bool { return !inError[id] })
		return all, nil, nil
	}
}

func (a api) describePage(ctx context.Context, listed []servers.Server, inError map[string]bool) ([]serverset.Server, error) {
	all := make([]serverset.Server, 0, len(listed))
	for i := range listed {
		if listed[i].Tags == nil {
			return nil, &provider.Error{
				Class: provider.ClassUnknown, Scope: provider.ScopeProject,
				Message: "Nova lists servers without their tags, so none can be told to be ours: it needs microversion " + microversion + ", which a proxy may be dropping",
			}
		}
		server := a.describe(&listed[i])
		// A listing has no fault for a server that never reached a host. If reading it fails,
		// the server is failed all the same.
		if server.Group != "" && server.State == provider.StateFailed {
			if inError[server.ID] = true; !a.knowsFault(server.ID) {
				if fresh, exists, err := a.Get(ctx, server.ID); err == nil && exists {
					server = fresh
				} else if err != nil && (provider.ClassOf(err) != provider.ClassTransient || ctx.Err() != nil) {
					return nil, err
				}
			}
		}
		all = append(all, server)
	}
	return all, nil
}

// readPage does without the SDK's pager. That takes a reply with no servers in it for an empty
// list, and sends the token to whatever address the next link names.
func (a api) readPage(ctx context.Context, marker string) (listed []servers.Server, next string, err error) {
	s, err := a.login(ctx)
	if err != nil {
		return nil, "", err
	}
	query := url.Values{"tags": {serverset.OwnerKey + "=" + a.owner}}
	if marker != "" {
		query.Set("marker", marker)
	}
	var page struct {
		Servers []servers.Server
		Links   []gophercloud.Link `json:"servers_links"`
	}
	//nolint:bodyclose // gophercloud has closed it
	if _, err := s.compute.Get(ctx, s.compute.ServiceURL("servers", "detail")+"?"+query.Encode(), &page, nil); err != nil {
		return nil, "", err
	}
	if page.Servers == nil {
		return nil, "", serverset.Nonsense("a listing")
	}
	if len(page.Servers) == 0 || !slices.ContainsFunc(page.Links, func(l gophercloud.Link) bool { return l.Rel == "next" }) {
		return page.Servers, "", nil
	}
	if next = page.Servers[len(page.Servers)-1].ID; next == marker || next == "" {
		return nil, "", serverset.Nonsense("a listing's next page")
	}
	return page.Servers, next, nil
}

func (a api) Get(ctx context.Context, id string) (serverset.Server, bool, error) {
	if !isUUID(id) { // and so is no server, whatever path it would make
		return serverset.Server{}, false, nil
	}
	s, err := a.login(ctx)
	if err != nil {
		return serverset.Server{}, false, err
	}
	server, err := servers.Get(ctx, s.compute, id).Extract()
	if isGone(err) {
		return serverset.Server{}, false, nil
	}
	if err != nil {
		return serverset.Server{}, false, Classify(err)
	}
	if server == nil || server.ID != id {
		return serverset.Server{}, false, serverset.Nonsense("a read")
	}
	// Nova moves a new server into a cell before it copies the tags there, so for a moment it has none.
	if server.Status == "BUILD" && server.Tags != nil && len(*server.Tags) == 0 {
		return serverset.Server{}, false, providerkit.Wait(time.Second, "Nova does not show the new server's tags yet, so it cannot be told to be ours")
	}
	if server.Status == "ERROR" {
		a.noteFault(server)
	}
	return a.describe(server), true, nil
}

func (a api) Delete(ctx context.Context, id string) error {
	s, err := a.login(ctx)
	if err != nil {
		return err
	}
	if err := servers.Delete(ctx, s.compute, id).ExtractErr(); !isGone(err) {
		return Classify(err)
	}
	return nil
}

// isGone wants Nova's own word. A 404 from a proxy in front of it says nothing of the server.
func isGone(err error) bool {
	reply, ok := as[gophercloud.ErrUnexpectedResponseCode](err)
	return ok && reply.Actual == http.StatusNotFound && bytes.Contains(reply.Body, []byte(`"itemNotFound"`))
}

func (a *Account) knowsFault(id string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.faults[id] != nil
}

func (a *Account) noteFault(s *servers.Server) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if s.Fault.Message == "" { // it is written a moment after the status
		return
	}
	e := classifyFault(s.Fault)
	if !s.LaunchedAt.IsZero() { // it once ran, so its fault says nothing about new servers
		e.Class, e.Scope, e.Limit = provider.ClassTransient, provider.ScopeInstance, ""
	}
	a.narrow(e, a.groups[tag(s, serverset.GroupKey)])
	a.faults[s.ID] = e
}

// describe checks the mark exactly. Nova's own filter ignores case, or is ignored altogether.
func (a *Account) describe(s *servers.Server) serverset.Server {
	described := serverset.Server{Instance: provider.Instance{
		ID: s.ID, Name: s.Name, ProviderID: "openstack:///" + s.ID, OrderID: tag(s, serverset.OrderKey), Created: s.Created, State: stateOf(s),
		Revision: tag(s, serverset.RevisionKey),
	}}
	if tag(s, serverset.OwnerKey) == a.owner {
		described.Group = tag(s, serverset.GroupKey)
	}
	if described.State == provider.StateFailed {
		a.mu.Lock()
		defer a.mu.Unlock()
		if described.Err = a.faults[s.ID]; described.Err == nil {
			described.Err = &provider.Error{Class: provider.ClassTransient, Scope: provider.ScopeInstance, Message: "the server is in ERROR, and Nova does not say why"}
		}
	}
	return described
}

func tag(s *servers.Server, key string) string {
	if s.Tags != nil {
		for _, t := range *s.Tags {
			if value, ok := strings.CutPrefix(t, key+"="); ok {
				return value
			}
		}
	}
	return ""
}

func stateOf(s *servers.Server) provider.State {
	if s.TaskState == "deleting" || s.TaskState == "soft-deleting" { // while its status is still ACTIVE
		return provider.StateDeleting
	}
	switch s.Status {
	case "BUILD":
		return provider.StatePending
	case "ACTIVE", "MIGRATING", "RESIZE", "VERIFY_RESIZE", "REVERT_RESIZE", "PASSWORD", "REBOOT", "HARD_REBOOT":
		return provider.StateRunning
	case "SHUTOFF", "PAUSED", "SUSPENDED", "SHELVED", "SHELVED_OFFLOADED":
		return provider.StateStopped
	case "ERROR":
		return provider.StateFailed
	case "DELETED", "SOFT_DELETED":
		return provider.StateDeleting
	default: // also RESCUE and REBUILD, when a person is at work on it
		return provider.StateUnknown
	}
}
