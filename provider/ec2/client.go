package ec2

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	awsec2 "github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/smithy-go/logging"

	"github.com/nodescale/nodescale/internal/providerkit"
	"github.com/nodescale/nodescale/internal/serverset"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/ratelimit"
)

// A client is the SDK's, with the budget between it and the user's HTTP client.
type client struct {
	*awsec2.Client
	launches launchPace
	log      logging.Logger
}

func newClient(c Config, sdk aws.Config) (*client, error) {
	own := &wire{}
	budgeted, err := providerkit.HTTPClient(c.Budget, ratelimit.Budget{Requests: 600, Per: time.Minute, Burst: 20}, c.Meter, own)
	if err != nil {
		return nil, err
	}
	budgeted.Transport = &providerkit.LockoutTransport{Base: budgeted.Transport, Now: c.Now}
	// The user's client, which is beneath this one, decides whether to follow a redirect.
	budgeted.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }

	made := &client{launches: newLaunchPace(c)}
	made.Client = awsec2.NewFromConfig(sdk, func(o *awsec2.Options) {
		own.base, o.HTTPClient = o.HTTPClient, unretried{budgeted}
		made.log, o.ClientLogMode = o.Logger, 0
	})
	return made, nil
}

// once is for calls that change something. The SDK would take a stockout's status of 500 for a
// reason to try again, and a refusal of its second attempt would hide what came of the first.
func once(o *awsec2.Options) { o.Retryer = aws.NopRetryer{} }

func (c *client) run(ctx context.Context, request *awsec2.RunInstancesInput) ([]types.Instance, error) {
	if err := ctx.Err(); err != nil {
		return nil, providerkit.NotSent(err)
	}
	if err := c.launches.wait(ctx); err != nil {
		return nil, err
	}
	reply, err := c.RunInstances(ctx, request, once)
	if err != nil {
		return nil, Classify(err)
	}
	return reply.Instances, nil
}

// A wire is the user's HTTP client as a transport.
type wire struct{ base awsec2.HTTPClient }

func (w *wire) RoundTrip(request *http.Request) (*http.Response, error) {
	reply, err := w.base.Do(request)
	if named, ok := errors.AsType[*url.Error](err); ok {
		return nil, named.Err // the client above names the request again
	}
	if err != nil || reply.StatusCode/100 != 2 {
		return reply, err
	}
	// The SDK would read an empty reply as a listing with no instances, or a removal that worked.
	body := bufio.NewReader(reply.Body)
	if _, err := body.Peek(1); errors.Is(err, io.EOF) {
		_ = reply.Body.Close()
		return nil, serverset.Nonsense(awsmiddleware.GetOperationName(request.Context()))
	}
	reply.Body = struct {
		io.Reader
		io.Closer
	}{body, reply.Body}
	return reply, nil
}

// unretried keeps the SDK from taking the budget's refusal for a broken connection.
type unretried struct{ client *http.Client }

func (u unretried) Do(request *http.Request) (*http.Response, error) {
	reply, err := u.client.Do(request)
	if errors.Is(err, provider.ClassRateLimited) {
		return nil, finalError{err}
	}
	return reply, err
}

// A finalError tells the SDK not to retry. If it embedded its error, go doc would not list
// NewAccount under Account.
type finalError struct{ err error }

func (e finalError) Error() string { return e.err.Error() }

func (finalError) RetryableError() bool { return false }

func (e finalError) Unwrap() error { return e.err }
