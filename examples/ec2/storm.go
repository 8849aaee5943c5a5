package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/fake/ec2api"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/provider/ec2"
	"github.com/nodescale/nodescale/ratelimit"
	"github.com/nodescale/nodescale/scaler"
)

const jobCount = 8

// jobsOn stands for long jobs that save their progress. They move to a newer instance as soon as it is up.
func jobsOn(api *ec2api.API, cloud *fake.Cloud) scaler.Jobs {
	jobs := scaler.Jobs{Queued: jobCount, Running: map[string]int{}}
	for _, in := range slices.Backward(api.Servers()) {
		if m, _ := cloud.Machine(in.Machine); m.State == provider.StateRunning && jobs.Queued > 0 {
			jobs.Running[in.ID] = 1
			jobs.Queued--
		}
	}
	return jobs
}

// inProcess hands the SDK's requests straight to the fake API.
type inProcess struct{ api http.Handler }

func (c inProcess) Do(r *http.Request) (*http.Response, error) {
	reply := httptest.NewRecorder()
	c.api.ServeHTTP(reply, r)
	return reply.Result(), nil
}

// rehearse runs the pool through a morning on which EC2 takes back the spot instances of one
// zone, and then of the other. Each gets two minutes' notice.
func rehearse(ctx context.Context, out io.Writer) error {
	start := time.Date(2027, time.January, 4, 9, 0, 0, 0, time.UTC)
	clock := fake.NewClock(start)
	cloud := fake.NewCloud(fake.WithClock(clock))
	api := ec2api.New(cloud)
	api.SetBehavior(ec2api.Behavior{Unthrottled: true}) // the clock stands still during a pass
	s, err := newScaler(api, clock, scaler.Queue(1, func(context.Context) (scaler.Jobs, error) { return jobsOn(api, cloud), nil }))
	if err != nil {
		return err
	}

	w := &storm{cloud: cloud, ends: start.Add(35 * time.Minute), fewest: math.MaxInt}
	waves := map[time.Time]string{start.Add(10 * time.Minute): "us-east-1a", start.Add(20 * time.Minute): "us-east-1b"}
	for ; clock.Now().Before(start.Add(time.Hour)); clock.Advance(10 * time.Second) {
		if zone, hit := waves[clock.Now()]; hit {
			w.hit(zone)
		} else if clock.Now().Equal(w.ends) {
			w.say("spot stock is back")
		}
		report, err := s.Reconcile(ctx)
		if err != nil {
			return err
		}
		w.tell(report)
	}
	_, err = fmt.Fprintf(out, "%sOnce the first instances had booted, at least %d were always running.\n", w.story.String(), w.fewest)
	return err
}

func newScaler(api *ec2api.API, clock *fake.Clock, work scaler.Workload) (*scaler.Scaler, error) {
	// The budget is in real time, which would hold the rehearsal up.
	account, err := ec2.NewAccount(ec2.Config{Owner: owner, Now: clock.Now, Budget: ratelimit.Budget{Requests: 1e6, Per: time.Second}}, aws.Config{
		Region: ec2api.Region, BaseEndpoint: new("http://127.0.0.1"), HTTPClient: inProcess{api},
		Credentials: credentials.NewStaticCredentialsProvider(ec2api.AccessKeyID, "made-up", ""),
	})
	if err != nil {
		return nil, err
	}
	pool, err := fleet{nodes: jobCount, launchTemplate: "workers", subnets: []string{"subnet-0a", "subnet-0b"}}.pool(account, work)
	if err != nil {
		return nil, err
	}
	return scaler.New(scaler.Config{Pools: []scaler.Pool{pool}, Now: clock.Now, Logger: slog.New(slog.DiscardHandler)})
}

// A storm takes spot instances away, and keeps the story of what came of it.
type storm struct {
	cloud *fake.Cloud
	ends  time.Time

	story   strings.Builder
	running string // as it was last told
	fewest  int
}

func (w *storm) say(format string, args ...any) {
	w.story.WriteString(w.cloud.Now().Format(time.TimeOnly) + "  " + fmt.Sprintf(format, args...) + "\n")
}

func (w *storm) hit(zone string) {
	taken := 0
	for _, instanceType := range []string{"m5.large", "m6i.large"} {
		stock := w.cloud.Group(instanceType + "-" + zone + "-spot")
		stock.SellOut(w.cloud.Now(), w.ends)
		for _, m := range stock.Machines() {
			w.cloud.Interrupt(2*time.Minute, m.ID)
			taken++
		}
	}
	w.say("spot runs out in %s, and %d instances get notice", zone, taken)
}

// tell leaves out the launches that EC2 refused. It counts what really runs, and does not take the scaler's word for it.
func (w *storm) tell(r scaler.Report) {
	for _, d := range r.Of(scaler.Grow, scaler.Remove) {
		if d.Count > 0 {
			w.say("  %s %d in %s (%s)", d.Kind, d.Count, d.Group, d.Reason)
		}
	}
	var spot, onDemand int
	for _, m := range w.cloud.Machines() {
		switch {
		case m.State != provider.StateRunning:
		case strings.HasSuffix(m.Group, "-spot"):
			spot++
		default:
			onDemand++
		}
	}
	if spot+onDemand == 0 && w.running == "" {
		return
	}
	w.fewest = min(w.fewest, spot+onDemand)
	if running := fmt.Sprintf("%d spot and %d on-demand instances are running", spot, onDemand); running != w.running {
		w.running = running
		w.say("%s", running)
	}
}
