package ec2

import (
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/nodescale/nodescale/internal/providerkit"
	"github.com/nodescale/nodescale/provider"
)

// classifyEnd says why an instance was terminated. Failed is true if the reason is one that only
// ends a launch, and false if the instance may have run first.
func classifyEnd(reason *types.StateReason) (failed bool, cause error) {
	if reason == nil {
		return false, providerkit.Vanished()
	}
	// The code can blame the server while the message begins with the real cause.
	code, message := aws.ToString(reason.Code), aws.ToString(reason.Message)
	if prefix, rest, _ := strings.Cut(message, ":"); strings.HasPrefix(prefix, "Client.") || strings.HasPrefix(prefix, "Server.") {
		code, message = prefix, strings.TrimSpace(rest)
	}
	side, name, _ := strings.Cut(code, ".")
	e := &provider.Error{Code: providerkit.Clip(code), Message: "EC2 terminated the instance: " + providerkit.Clip(message)}
	var known bool
	if e.Class, e.Scope, known = classOf(name); !known {
		e.Class, e.Scope = guessClass(name, 0)
	}
	switch {
	case name == "SpotInstanceTermination":
		return false, e
	case side == "Client" && name == "InternalError":
		e.Class, e.Message = provider.ClassInvalidConfig, e.Message+"; check that the launch may use the KMS key of its disks"
	case name == "InternalError":
		e.Scope = provider.ScopeInstance
	case name == volumesFull:
		e.Limit = volumeLimit
	case e.Class == provider.ClassUnknown: // a person, the machine itself, or something new
		e.Class, e.Scope = provider.ClassTransient, provider.ScopeInstance
		return false, e
	}
	return true, e
}
