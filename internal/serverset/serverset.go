// Package serverset makes node groups on a cloud that has no group resource, only
// servers. It holds what such providers share: ownership marks, orders that can be
// repeated, cover for a lagging listing, and one listing for all groups of an account.
package serverset

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/nodescale/nodescale/provider"
)

// The keys of the ownership mark. They have no slash, which Nova's tags cannot hold.
const (
	OwnerKey = "nodescale-owner"
	GroupKey = "nodescale-group"
	OrderKey = "nodescale-order"
)

// RevisionKey is written beside the mark, and says what a server was made from.
const RevisionKey = "nodescale-revision"

// A Server is an instance and whose it is. One that is deleting may have an Err, which is its
// failure if it turns out never to have been delivered.
type Server struct {
	provider.Instance
	Group string // empty unless it belongs to the account's owner
	// Ended says that the server is gone, and the cloud lists only its record. Its state is
	// failed, or else deleting.
	Ended bool
}

func (s Server) undelivered() bool {
	return s.State == provider.StatePending || s.State == provider.StateFailed
}

// An API is one cloud's calls. Its errors are classified and hold no secret.
type API interface {
	// List begins a listing of at least the owner's servers. Its pages may be read minutes
	// apart, so a delete between two of them must hide no other server.
	List() Pager
	// Get reads one server afresh, whoever owns it.
	Get(ctx context.Context, id string) (s Server, found bool, err error)
}

// A Sorter is an API that can list by age, which lets a large fleet be read a part at a time.
type Sorter interface {
	// Newest begins a listing of the same servers as List that has the newest first.
	Newest() Pager
}

// A Deleter is an API that deletes one server in a call. An API is this or a [BatchDeleter].
type Deleter interface {
	// Delete succeeds for a server that is already gone.
	Delete(ctx context.Context, id string) error
}

// A BatchDeleter is an API that reads and deletes many servers in a call. Its reads may lag.
type BatchDeleter interface {
	// GetAll is Get for many servers. It returns those that it finds.
	GetAll(ctx context.Context, ids []string) ([]Server, error)
	// DeleteAll returns the causes, by ID, for the servers that may not be gone.
	DeleteAll(ctx context.Context, servers []Server) (failed map[string]error)
}

// A Pager reads one page of a listing, and returns the pager of the next page, or nil after the
// last. After an error it may be called again.
type Pager func(ctx context.Context) (servers []Server, next Pager, err error)

// A Draft is what differs between the servers of a group.
type Draft struct {
	Name     string
	Order    string
	UserData string
	// Image is an ID. Revision covers it, so the server must be made from no other.
	Image, Revision string
}

// A Maker creates the server for a draft. On a cloud with unique names, it returns the
// server that already has the name, if that is of the same order.
type Maker func(ctx context.Context, d Draft) (Server, error)

// CheckName refuses an owner or group name that would not stay plain text in a label, a
// tag or a selector.
func CheckName(field, name string) error {
	if !regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9._-]{0,38}[A-Za-z0-9])?$`).MatchString(name) {
		return fmt.Errorf("%s %.60q is not valid: give 1 to 40 letters, digits, '.', '_' or '-', with a letter or digit at each end", field, name)
	}
	return nil
}

// HostName is the same for every attempt at an order's member, and is valid as a node name.
func HostName(group, order string, member int) string {
	const longest = 63
	suffix := fmt.Sprintf("-%s-%d", order, member)
	prefix := strings.NewReplacer(".", "-", "_", "-").Replace(strings.ToLower(group))
	return prefix[:min(len(prefix), longest-len(suffix))] + suffix
}

// ProtectedFor is how long to leave a server alone that a person has protected from deletion.
const ProtectedFor = 10 * time.Minute

// Nonsense is the error for a success that lacks what it should hold. Taken at its word, it
// would mean that servers are gone.
func Nonsense(request string) error {
	return &provider.Error{Class: provider.ClassTransient, Message: "the reply to " + request + " lacks its servers: look for a proxy in the way"}
}
