package ec2

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"regexp"
	"strings"

	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/nodescale/nodescale/internal/providerkit"
	"github.com/nodescale/nodescale/internal/serverset"
	"github.com/nodescale/nodescale/provider"
)

// The codes that more than classification depends on.
const (
	subnetFull      = "InsufficientFreeAddressesInSubnet"
	volumesFull     = "VolumeLimitExceeded"
	tokenMismatch   = "IdempotentParameterMismatch"
	tokenTerminated = "IdempotentInstanceTerminated"
	instanceUnknown = "InvalidInstanceID.NotFound"
)

func isUsedToken(code string) bool { return code == tokenMismatch || code == tokenTerminated }

// Classify turns any error of the SDK, however it is wrapped, into a [*provider.Error] whose text
// holds no credential. A code that it does not know is judged by its form, and then by the HTTP
// status. Nil stays nil.
//
// Refused describes the SDK's last attempt, so turn retries off for a call where that matters.
// EC2 does not say which vCPU quota was reached, so only a group's own errors name that limit.
func Classify(err error) error {
	if err == nil {
		return nil
	}
	if classified, ok := errors.AsType[*provider.Error](err); ok {
		return classified
	}
	status, header := 0, http.Header(nil)
	if r, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && r.Response != nil && r.Response.Response != nil {
		status, header = r.Response.StatusCode, r.Response.Header
	}
	reply, answered := errors.AsType[smithy.APIError](err)
	switch {
	case strings.Contains(err.Error(), "get identity: "): // the SDK has no type for it
		return classifyCredentials(err, status)
	case answered:
		e := classifyReply(reply.ErrorCode(), reply.ErrorMessage(), status)
		e.RetryAfter, e.Err = cmp.Or(providerkit.RetryAfter(header), e.RetryAfter), err
		return e
	case status/100 == 2:
		return &provider.Error{Class: provider.ClassTransient, Message: "EC2's reply was cut short, or could not be read", Err: err}
	case status != 0: // its body is no error of EC2's, and may echo the request
		e := classifyReply("", "", status)
		e.RetryAfter, e.Err = providerkit.RetryAfter(header), err
		return e
	case errors.As(err, new(smithy.InvalidParamsError)), errors.As(err, new(*smithy.SerializationError)),
		strings.Contains(err.Error(), "failed to resolve service endpoint"):
		return &provider.Error{Class: provider.ClassInvalidConfig, Refused: true, Message: redact(err.Error()), Err: err}
	}
	return providerkit.ClassifyUnanswered(err, redact)
}

// classifyCredentials is for a request that was never signed. It quotes only a code, since the
// error of a credential program holds that program's output.
func classifyCredentials(err error, status int) error {
	e := &provider.Error{
		Class: provider.ClassAuth, Scope: provider.ScopeProject, Refused: true, Err: err,
		Message: "the SDK could not get credentials: check the profile, role or keys that it is set up with",
	}
	if reply, ok := errors.AsType[smithy.APIError](err); ok {
		e.Code = redact(reply.ErrorCode())
	}
	class, _, _ := classOf(e.Code)
	if class == provider.ClassRateLimited || status >= http.StatusInternalServerError || errors.As(err, new(net.Error)) || errors.Is(err, context.Canceled) {
		e.Class, e.Message = provider.ClassTransient, "the SDK could not get credentials, as their source did not answer: check that it is set up and can be reached"
	}
	return e
}

func classifyReply(code, message string, status int) *provider.Error {
	if code == "UnknownError" { // the SDK's word for a reply with no code
		code, message = "", ""
	}
	e := &provider.Error{Code: redact(code), Message: redact(message)}
	if code == "" {
		e.Message = fmt.Sprint("HTTP status ", status)
	}
	var known bool
	if e.Class, e.Scope, known = classOf(code); known {
		// The status says nothing here: a stockout is a 500. A token's conflict means that an earlier call did something.
		e.Refused = e.Class != provider.ClassTransient && !isUsedToken(code)
	} else {
		e.Class, e.Scope = guessClass(code, status)
		e.Refused = status/100 == 4 && status != http.StatusRequestTimeout
	}
	switch code {
	case subnetFull:
		if id := regexp.MustCompile(`subnet-[0-9a-f]+`).FindString(message); id != "" {
			e.Limit = subnetLimit(id)
		}
	case volumesFull:
		e.Limit = volumeLimit
	case "AuthFailure":
		// A bad credential is a 401. A 400 is about something that the launch names, such as another account's image.
		if status == http.StatusBadRequest && !strings.Contains(message, "credential") {
			e.Class, e.Scope = provider.ClassInvalidConfig, provider.ScopeGroup
		}
	case "OperationNotPermitted":
		if e.RetryAfter = serverset.ProtectedFor; !strings.Contains(message, "terminat") { // it is not about protection
			e.Class, e.Scope, e.RetryAfter = provider.ClassInvalidConfig, provider.ScopeGroup, 0
		}
	case "Unsupported":
		if !strings.Contains(message, "Availability Zone") { // it may be about the image or a setting, which other groups lack
			e.Scope = provider.ScopeGroup
		}
	}
	return e
}

func classOf(code string) (class provider.Class, scope provider.Scope, known bool) {
	switch code {
	case "InsufficientInstanceCapacity", "InsufficientCapacity", "UnfulfillableCapacity", "SpotInstanceTermination":
		return provider.ClassCapacity, provider.ScopeTypeLocation, true
	case "ReservationCapacityExceeded", "InsufficientHostCapacity", "InsufficientReservedInstanceCapacity", "InsufficientVolumeCapacity", "SpotMaxPriceTooLow":
		return provider.ClassCapacity, provider.ScopeGroup, true
	case "VcpuLimitExceeded", "MaxSpotInstanceCountExceeded", "InstanceLimitExceeded", volumesFull:
		return provider.ClassQuota, provider.ScopeLocation, true
	case subnetFull:
		return provider.ClassQuota, provider.ScopeGroup, true
	case "RequestLimitExceeded", "RequestResourceCountExceeded", "Throttling", "ThrottlingException", "EC2ThrottledException":
		return provider.ClassRateLimited, provider.ScopeProject, true
	case "InternalError", "InternalFailure", "ServerInternal", "ServiceUnavailable", "Unavailable":
		return provider.ClassTransient, provider.ScopeGroup, true
	case "AuthFailure", "InvalidClientTokenId", "SignatureDoesNotMatch", "IncompleteSignature", "MissingAuthenticationToken",
		"RequestExpired", "ExpiredToken", "Blocked", "PendingVerification":
		return provider.ClassAuth, provider.ScopeProject, true
	case "UnauthorizedOperation", "OptInRequired", "AuthFailure.ServiceLinkedRoleCreationNotPermitted":
		return provider.ClassAuth, provider.ScopeGroup, true
	case "Unsupported":
		return provider.ClassInvalidConfig, provider.ScopeTypeLocation, true
	case "InvalidParameterValue", "InvalidParameterCombination", "InvalidParameter", "MissingParameter", "UnsupportedOperation", "TagLimitExceeded":
		return provider.ClassInvalidConfig, provider.ScopeGroup, true
	case instanceUnknown, "InvalidInstanceID.Malformed":
		return provider.ClassNotFound, provider.ScopeInstance, true
	case tokenMismatch, tokenTerminated, "OperationNotPermitted", "IncorrectInstanceState":
		return provider.ClassConflict, provider.ScopeInstance, true
	}
	return provider.ClassUnknown, provider.ScopeGroup, false
}

// guessClass is for a reply with no code, or a new one. EC2's codes follow a few patterns.
func guessClass(code string, status int) (provider.Class, provider.Scope) {
	has := func(word string) bool { return strings.Contains(code, word) }
	switch {
	case status == http.StatusTooManyRequests, has("Throttl"), has("RateLimit"), has("RequestLimit"):
		return provider.ClassRateLimited, provider.ScopeProject
	case has("Insufficient") && has("Capacity"):
		return provider.ClassCapacity, provider.ScopeGroup
	case status >= http.StatusInternalServerError, status == http.StatusRequestTimeout:
		return provider.ClassTransient, provider.ScopeGroup
	case status == http.StatusUnauthorized:
		return provider.ClassAuth, provider.ScopeProject
	case has("AuthFailure"), has("AccessDenied"), has("Unauthorized"):
		return provider.ClassAuth, provider.ScopeGroup
	case has("LimitExceeded"), has("CountExceeded"):
		return provider.ClassQuota, provider.ScopeGroup
	case strings.HasPrefix(code, "Invalid"), has("NotFound"), has("Malformed"), has("Unsupported"):
		return provider.ClassInvalidConfig, provider.ScopeGroup
	default:
		return provider.ClassUnknown, provider.ScopeGroup
	}
}

// credential matches access key IDs, signatures and session tokens, which the reply to a bad signature quotes.
var credential = regexp.MustCompile(`\b(AKIA|ASIA)[A-Z0-9]{12,}|(?i:x-amz-security-token[:=]|signature=)\S+|[A-Za-z0-9+/=_-]{100,}`)

func redact(text string) string {
	return providerkit.Clip(credential.ReplaceAllString(text, "[redacted]"))
}
