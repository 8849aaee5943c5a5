package openstack

import (
	"context"
	"maps"
	"net/http"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"

	"github.com/nodescale/nodescale/internal/serverset"
	"github.com/nodescale/nodescale/provider"
)

// api keeps the methods of serverset.API off the public Account.
type api struct{ *Account }

func (a api) List(ctx context.Context) ([]serverset.Server, error) {
	s, err := a.login(ctx)
	if err != nil {
		return nil, err
	}
	listed, err := everything(ctx, servers.List(s.compute, servers.ListOpts{Tags: serverset.OwnerKey + "=" + a.owner}), servers.ExtractServers)
	if err != nil {
		return nil, Classify(err)
	}
	all, inError := make([]serverset.Server, 0, len(listed)), map[string]bool{}
	for i := range listed {
		if listed[i].Tags == nil {
			return nil, &provider.Error{
				Class: provider.ClassUnknown, Scope: provider.ScopeProject,
				Message: "Nova lists servers without their tags, so none can be told to be ours: it needs microversion " + microversion + ", which a proxy may be dropping",
			}
		}
		server, exists := a.describe(&listed[i]), true
		// A listing has no fault for a server that never reached a host.
		if server.Group != "" && server.State == provider.StateFailed {
			if inError[server.ID] = true; !a.knowsFault(server.ID) {
				if server, exists, err = a.Get(ctx, server.ID); err != nil {
					return nil, err
				}
			}
		}
		if exists {
			all = append(all, server)
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	maps.DeleteFunc(a.faults, func(id string, _ error) bool { return !inError[id] })
	return all, nil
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
		return serverset.Server{}, false, &provider.Error{Class: provider.ClassTransient, Message: "the reply is not about server " + id}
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
	return gophercloud.ResponseCodeIs(err, http.StatusNotFound) && provider.ClassOf(Classify(err)) == provider.ClassNotFound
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
	// Anti-affinity may have used up the hosts, which leaves room for other groups.
	if e.Class == provider.ClassCapacity && a.groups[tag(s, serverset.GroupKey)].ServerGroup != "" {
		e.Scope = provider.ScopeGroup
	}
	a.faults[s.ID] = e
}

// describe checks the mark exactly. Nova's own filter ignores case, or is ignored altogether.
func (a *Account) describe(s *servers.Server) serverset.Server {
	described := serverset.Server{Instance: provider.Instance{
		ID: s.ID, Name: s.Name, ProviderID: "openstack:///" + s.ID, OrderID: tag(s, serverset.OrderKey), Created: s.Created, State: stateOf(s),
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
