package serverset

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"time"

	"github.com/nodescale/nodescale/provider"
)

// ProtectedFor is how long to leave a server alone that a person has protected from deletion.
const ProtectedFor = 10 * time.Minute

// Misconfigured is the error for a group that cannot work as it is set up.
func Misconfigured(format string, args ...any) *provider.Error {
	return &provider.Error{Class: provider.ClassInvalidConfig, Refused: true, Message: fmt.Sprintf(format, args...)}
}

// Nonsense is the error for a success that lacks what it should hold. Taken at its word, it
// would mean that servers are gone.
func Nonsense(request string) error {
	return &provider.Error{Class: provider.ClassTransient, Message: "the reply to " + request + " lacks its servers: look for a proxy in the way"}
}

// ClassifyUnanswered is for an error that is no reply of the cloud. Redact takes the
// secrets out of a text.
func ClassifyUnanswered(err error, redact func(string) string) error {
	if e := (*provider.Error)(nil); errors.As(err, &e) {
		return e
	}
	e := &provider.Error{Message: redact(err.Error()), Err: err}
	if errors.As(err, new(*url.Error)) || errors.As(err, new(net.Error)) {
		e.Class = provider.ClassTransient
	}
	if op := (*net.OpError)(nil); errors.As(err, &op) && op.Op == "dial" {
		e.Refused = true // there was no connection to send it on
	}
	return e
}

// notSent marks an error that came before any create.
func notSent(err error) error {
	e := provider.Describe(err)
	e.Refused = true
	return &e
}
