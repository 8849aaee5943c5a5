package serverset

import (
	"errors"
	"fmt"
	"net"
	"net/url"

	"github.com/nodescale/nodescale/provider"
)

// Misconfigured is the error for a group that cannot work as it is set up.
func Misconfigured(format string, args ...any) *provider.Error {
	return &provider.Error{Class: provider.ClassInvalidConfig, Refused: true, Message: fmt.Sprintf(format, args...)}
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
