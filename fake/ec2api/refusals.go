package ec2api

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"unicode"

	"github.com/nodescale/nodescale/internal/fakeapi"
	"github.com/nodescale/nodescale/provider"
)

// A refusal is an error in EC2's words.
type refusal struct {
	status        int
	code, message string
}

func (r *refusal) Error() string { return r.code + ": " + r.message }

func badRequest(code, format string, args ...any) *refusal {
	return &refusal{http.StatusBadRequest, code, fmt.Sprintf(format, args...)}
}

func invalidValue(format string, args ...any) *refusal {
	return badRequest("InvalidParameterValue", format, args...)
}

func invalidCombination(message string) *refusal {
	return &refusal{http.StatusBadRequest, "InvalidParameterCombination", message}
}

func missingParameter(name string) *refusal {
	return badRequest("MissingParameter", "The request must contain the parameter %s", name)
}

func notFound(code, kind string, ids ...string) *refusal {
	if len(ids) > 1 {
		return badRequest(code, "The %s IDs '%s' do not exist", kind, strings.Join(ids, ", "))
	}
	return badRequest(code, "The %s ID '%s' does not exist", kind, strings.Join(ids, ""))
}

func throttled() *refusal {
	return &refusal{http.StatusServiceUnavailable, "RequestLimitExceeded", "Request limit exceeded."}
}

func authFailure() *refusal {
	return &refusal{http.StatusUnauthorized, "AuthFailure", "AWS was not able to validate the provided access credentials"}
}

func unauthorized() *refusal {
	return &refusal{http.StatusForbidden, "UnauthorizedOperation", "You are not authorized to perform this operation."}
}

func stockout(message string) *refusal {
	return &refusal{http.StatusInternalServerError, "InsufficientInstanceCapacity", message}
}

func overQuota(spot bool) *refusal {
	if spot {
		return badRequest("MaxSpotInstanceCountExceeded", "Max spot instance count exceeded")
	}
	return badRequest("VcpuLimitExceeded", "You have requested more vCPU capacity than your current vCPU limit allows.")
}

// writeError sends a refusal, or a fault of the cloud.
func writeError(w http.ResponseWriter, err error) {
	r, ok := errors.AsType[*refusal](err)
	if !ok {
		r = refusalFor(fakeapi.Classified(err), false)
	}
	writeXML(w, r.status, "Response", object{"Errors": object{"Error": object{"Code": r.code, "Message": r.message}}, "RequestID": "fake-request"})
}

// refusalFor puts a fault of the cloud into EC2's words.
func refusalFor(e *provider.Error, spot bool) *refusal {
	r := &refusal{http.StatusServiceUnavailable, "Unavailable", "The service is unavailable."}
	switch e.Class {
	case provider.ClassCapacity:
		r = stockout("There is not enough capacity of that type in the Availability Zone you requested.")
	case provider.ClassQuota:
		r = overQuota(spot)
	case provider.ClassRateLimited:
		r = throttled()
	case provider.ClassAuth:
		r = unauthorized()
		if e.Code == fakeapi.CodeRevoked {
			r = authFailure()
		}
	case provider.ClassInvalidConfig:
		r = invalidValue("%s", e.Message)
	case provider.ClassNotFound:
		r = badRequest("InvalidInstanceID.NotFound", "The instance does not exist")
	case provider.ClassConflict:
		r = badRequest("IncorrectInstanceState", "An earlier change has not finished.")
	default:
		if isEC2Code(e.Code) {
			r.status = http.StatusInternalServerError
		}
	}
	if isEC2Code(e.Code) {
		r.code, r.message = e.Code, e.Message
	}
	return r
}

// isEC2Code tells EC2's codes from those of the fake cloud, which are in lower case.
func isEC2Code(code string) bool { return code != "" && unicode.IsUpper(rune(code[0])) }
