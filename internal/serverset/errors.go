package serverset

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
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

// RetryAfter returns the seconds that a reply asks for, up to an hour; 0 if it names none.
func RetryAfter(h http.Header) time.Duration {
	seconds, err := strconv.Atoi(h.Get("Retry-After"))
	if err != nil {
		return 0
	}
	return time.Duration(min(max(seconds, 0), 3600)) * time.Second
}

// ClassifyUnanswered is for an error that has no class yet, and is no reply of the cloud.
// Redact takes the secrets out of a text.
func ClassifyUnanswered(err error, redact func(string) string) error {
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
