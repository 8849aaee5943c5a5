package ec2_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsec2 "github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/provider/ec2"
)

type reply struct {
	status        int
	code, message string
	class         provider.Class
	scope         provider.Scope
	refused       bool
}

// sdkError is what a user's own client, with its retries, makes of a reply.
func (w *world) sdkError(status int, body string) error {
	w.answer(listings, status, body)
	_, err := awsec2.NewFromConfig(w.sdk()).DescribeInstances(w.t.Context(), nil)
	return errors.Join(errors.New("another error"), fmt.Errorf("wrapped: %w", err))
}

func assertClassified(t *testing.T, replies []reply) {
	inWorld(t, func(t *testing.T, w *world) {
		for _, r := range replies {
			err := ec2.Classify(w.sdkError(r.status, errorBody(r.code, r.message)))
			e := provider.Describe(err)
			got := reply{r.status, e.Code, e.Message, e.Class, e.Scope, e.Refused}
			assert.Equal(t, r, got)
			require.ErrorAs(t, err, new(smithy.APIError))
			assert.Same(t, err, ec2.Classify(fmt.Errorf("again: %w", err)))
		}
	})
}

// The codes and messages are from public reports. Their classes and scopes are model-labelled.
func TestRepliesThatEC2HasGivenAreClassified(t *testing.T) {
	assertClassified(t, []reply{
		{500, "InsufficientInstanceCapacity", "We currently do not have sufficient m5.large capacity in the Availability Zone you requested (us-east-1a).", provider.ClassCapacity, provider.ScopeTypeLocation, true},
		{500, "InsufficientInstanceCapacity", "There is no Spot capacity available that matches your request.", provider.ClassCapacity, provider.ScopeTypeLocation, true},
		{400, "ReservationCapacityExceeded", "The requested reservation does not have sufficient compatible and available capacity for this request.", provider.ClassCapacity, provider.ScopeGroup, true},
		{400, "VcpuLimitExceeded", "You have requested more vCPU capacity than your current vCPU limit of 32 allows for the instance bucket that the specified instance type belongs to.", provider.ClassQuota, provider.ScopeLocation, true},
		{400, "MaxSpotInstanceCountExceeded", "Max spot instance count exceeded", provider.ClassQuota, provider.ScopeLocation, true},
		{400, "InsufficientFreeAddressesInSubnet", "There are not enough free addresses in subnet 'subnet-0123456789abcdef0' to satisfy the requested number of instances.", provider.ClassQuota, provider.ScopeGroup, true},
		{400, "Unsupported", "Your requested instance type (m5.large) is not supported in your requested Availability Zone (us-east-1a).", provider.ClassInvalidConfig, provider.ScopeTypeLocation, true},
		{503, "RequestLimitExceeded", "Request limit exceeded.", provider.ClassRateLimited, provider.ScopeProject, true},
		{500, "InternalError", "An internal error has occurred", provider.ClassTransient, provider.ScopeGroup, false},
		{401, "AuthFailure", "AWS was not able to validate the provided access credentials", provider.ClassAuth, provider.ScopeProject, true},
		{403, "UnauthorizedOperation", "You are not authorized to perform this operation. Encoded authorization failure message: EXAMPLE", provider.ClassAuth, provider.ScopeGroup, true},
		{403, "AuthFailure.ServiceLinkedRoleCreationNotPermitted", "The provided credentials do not have permission to create the service-linked role for EC2 Spot Instances.", provider.ClassAuth, provider.ScopeGroup, true},
		{400, "InvalidAMIID.NotFound", "The image id '[ami-0123456789abcdef0]' does not exist", provider.ClassInvalidConfig, provider.ScopeGroup, true},
		{400, "InvalidParameterValue", "Value (example-profile) for parameter iamInstanceProfile.name is invalid. Invalid IAM Instance Profile name", provider.ClassInvalidConfig, provider.ScopeGroup, true},
		{400, "InvalidLaunchTemplateName.NotFoundException", "The specified launch template, with template name example-template, does not exist.", provider.ClassInvalidConfig, provider.ScopeGroup, true},
		{400, "IdempotentParameterMismatch", "Arguments on this idempotent request are inconsistent with arguments used in previous request(s).", provider.ClassConflict, provider.ScopeInstance, false},
		{400, "IdempotentInstanceTerminated", "The client token you have provided is associated with a terminated instance.", provider.ClassConflict, provider.ScopeInstance, false},
		{400, "InvalidInstanceID.NotFound", "The instance ID 'i-0123456789abcdef0' does not exist", provider.ClassNotFound, provider.ScopeInstance, true},
		{400, "OperationNotPermitted", "The instance 'i-0123456789abcdef0' may not be terminated. Modify its 'disableApiTermination' instance attribute and try again.", provider.ClassConflict, provider.ScopeInstance, true},
	})
}

func TestAnAuthFailureThatIsNotAboutTheCredentialIsTheGroupsOwn(t *testing.T) {
	assertClassified(t, []reply{
		{400, "AuthFailure", "Not authorized for images: [ami-0123456789abcdef0]", provider.ClassInvalidConfig, provider.ScopeGroup, true},
		{400, "AuthFailure", "AWS was not able to validate the provided access credentials", provider.ClassAuth, provider.ScopeProject, true},
	})
}

func TestNewCodesAreJudgedByTheirFormAndStatus(t *testing.T) {
	assertClassified(t, []reply{
		{500, "InsufficientQuantumCapacity", "new", provider.ClassCapacity, provider.ScopeGroup, false},
		{400, "QubitLimitExceeded", "new", provider.ClassQuota, provider.ScopeGroup, true},
		{400, "InvalidQubit.NotFound", "new", provider.ClassInvalidConfig, provider.ScopeGroup, true},
		{400, "QubitRateLimitExceeded", "new", provider.ClassRateLimited, provider.ScopeProject, true},
		{403, "QubitAccessDenied", "new", provider.ClassAuth, provider.ScopeGroup, true},
		{401, "Odd", "new", provider.ClassAuth, provider.ScopeProject, true},
		{400, "Odd", "new", provider.ClassUnknown, provider.ScopeGroup, true},
		{408, "Odd", "new", provider.ClassTransient, provider.ScopeGroup, false},
		{503, "InvalidOddity", "new", provider.ClassTransient, provider.ScopeGroup, false},
		{400, "Unsupported", "The requested configuration is currently not supported.", provider.ClassInvalidConfig, provider.ScopeGroup, true},
		{400, "OperationNotPermitted", "This image cannot be used here.", provider.ClassInvalidConfig, provider.ScopeGroup, true},
	})
}

func TestAnEndedLaunchIsClassifiedByItsStateReason(t *testing.T) {
	for _, c := range []struct {
		code, message string
		class         provider.Class
		scope         provider.Scope
	}{
		{"Server.InternalError", "Client.InternalError: Client error on launch", provider.ClassInvalidConfig, provider.ScopeGroup},
		{"Client.InvalidKMSKey.InvalidState", "Client.InvalidKMSKey.InvalidState: The KMS key provided is in an incorrect state", provider.ClassInvalidConfig, provider.ScopeGroup},
		{"Server.InternalError", "Client.VolumeLimitExceeded: Volume limit exceeded", provider.ClassQuota, provider.ScopeLocation},
		{"Server.InternalError", "Server.InternalError: Internal error on launch", provider.ClassTransient, provider.ScopeInstance},
		{"Server.InsufficientInstanceCapacity", "Server.InsufficientInstanceCapacity: Insufficient capacity.", provider.ClassCapacity, provider.ScopeTypeLocation},
		{"Server.SpotInstanceTermination", "Server.SpotInstanceTermination: Spot instance termination", provider.ClassCapacity, provider.ScopeTypeLocation},
		{"Client.UserInitiatedShutdown", "Client.UserInitiatedShutdown: User initiated shutdown", provider.ClassTransient, provider.ScopeInstance},
		{"Server.Oddity", "Something new", provider.ClassTransient, provider.ScopeInstance},
	} {
		inWorld(t, func(t *testing.T, w *world) {
			g := w.group(workers())
			w.stock.SetLateError(&provider.Error{Code: c.code, Message: c.message})
			w.boot(g, 1)
			all := w.list(g)
			require.Len(t, all, 1, c.message)
			e := provider.Describe(all[0].Err)
			assert.Equal(t, []any{provider.StateFailed, c.class, c.scope}, []any{all[0].State, e.Class, e.Scope}, c.message)
			assert.Equal(t, c.class == provider.ClassQuota, e.Limit == "volumes")
			assert.Contains(t, e.Message, c.message[strings.LastIndex(c.message, " ")+1:])
		})
	}
}

func TestAProxysPageIsJudgedByItsStatusAndNotQuoted(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		for status, class := range map[int]provider.Class{200: provider.ClassTransient, 429: provider.ClassRateLimited, 502: provider.ClassTransient, 403: provider.ClassUnknown} {
			e := provider.Describe(ec2.Classify(w.sdkError(status, "<html><p>"+joinToken+"</html>")))
			assert.Equal(t, class, e.Class, status)
			assert.Equal(t, status/100 == 4, e.Refused, status)
			assert.NotContains(t, e.Error(), joinToken)
		}
	})
}

func TestErrorsThatAreNoReplyAreClassified(t *testing.T) {
	require.NoError(t, ec2.Classify(nil))
	_, invalid := awsec2.New(awsec2.Options{Region: "us-east-1", Credentials: aws.AnonymousCredentials{}}).RunInstances(t.Context(), nil)
	for _, c := range []struct {
		err     error
		class   provider.Class
		refused bool
	}{
		{&smithyhttp.RequestSendError{Err: &net.OpError{Op: "dial", Err: errors.New("no route")}}, provider.ClassTransient, true},
		{&smithyhttp.RequestSendError{Err: &net.OpError{Op: "read", Err: errors.New("reset")}}, provider.ClassTransient, false},
		{&smithy.CanceledError{Err: context.DeadlineExceeded}, provider.ClassTransient, false},
		{&smithyhttp.ResponseError{Response: &smithyhttp.Response{Response: &http.Response{}}, Err: errors.New("odd")}, provider.ClassUnknown, false},
		{invalid, provider.ClassInvalidConfig, true},
	} {
		e := provider.Describe(ec2.Classify(c.err))
		assert.Equal(t, []any{c.class, c.refused}, []any{e.Class, e.Refused}, c.err)
		assert.ErrorIs(t, &e, c.err)
	}
}

func TestCredentialsThatCannotBeHadRefuseTheCallAndAreNotQuoted(t *testing.T) {
	type source struct {
		err   error
		class provider.Class
	}
	inEachWorld(t, map[string]source{
		"a program's output": {errors.New("could not parse: " + secretKey), provider.ClassAuth},
		"a refused role":     {&smithy.GenericAPIError{Code: "AccessDenied", Message: secretKey}, provider.ClassAuth},
		"throttling":         {&smithy.GenericAPIError{Code: "Throttling"}, provider.ClassTransient},
		"no network":         {&net.OpError{Op: "read", Err: errors.New("reset")}, provider.ClassTransient},
	}, func(t *testing.T, w *world, c source) {
		sdk := w.sdk()
		sdk.Credentials = aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) { return aws.Credentials{}, c.err })
		_, err := w.groupIn(w.accountWith(ec2.Config{Owner: "fleet"}, sdk), workers()).Instances(t.Context())
		require.ErrorIs(t, err, c.class)
		require.ErrorContains(t, err, "could not get credentials")
		assert.True(t, provider.Describe(err).Refused)
		assert.NotContains(t, err.Error(), secretKey)
		assert.Empty(t, w.sent(listings))
	})
}

func TestAnErrorQuotesNoCredential(t *testing.T) {
	keyID, long := "ASIA"+strings.Repeat("X", 16), strings.Repeat("aB3/", 40)
	err := ec2.Classify(&smithy.GenericAPIError{Code: "SignatureDoesNotMatch", Message: "for " + keyID + "\nx-amz-security-token:" + sessionToken + "\n" + long})
	assert.EqualError(t, err, "auth: for [redacted]\n[redacted]\n[redacted] [SignatureDoesNotMatch]")
}

func TestAnErrorNamesWhatItCan(t *testing.T) {
	full := provider.Describe(ec2.Classify(&smithy.GenericAPIError{Code: "InsufficientFreeAddressesInSubnet", Message: "Not enough in subnet 'subnet-0a'."}))
	assert.Equal(t, "addresses/subnet-0a", full.Limit)
	throttled := &smithyhttp.ResponseError{
		Response: &smithyhttp.Response{Response: &http.Response{StatusCode: http.StatusServiceUnavailable, Header: http.Header{"Retry-After": {"7"}}}},
		Err:      &smithy.GenericAPIError{Code: "RequestLimitExceeded"},
	}
	assert.Equal(t, 7*time.Second, provider.Describe(ec2.Classify(throttled)).RetryAfter)
}
