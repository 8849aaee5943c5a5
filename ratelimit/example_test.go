package ratelimit_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/ratelimit"
)

func ExampleBatch() {
	limit := ratelimit.Batch{Size: 5, Delay: 30 * time.Second}
	var history ratelimit.History
	now := time.Date(2027, 1, 4, 9, 0, 0, 0, time.UTC)
	for needed := 12; needed > 0; {
		n := min(needed, limit.Allow(history, 0, now).Now)
		fmt.Println(now.Format(time.TimeOnly), "create", n)
		needed -= n
		history = limit.Record(history, n, now)
		now = limit.Allow(history, 0, now).Next
	}
	// Output:
	// 09:00:00 create 5
	// 09:00:30 create 5
	// 09:01:00 create 2
}

func ExampleLimiter() {
	limiter, err := ratelimit.NewLimiter(ratelimit.Batch{MaxBooting: 8})
	if err != nil {
		panic(err)
	}
	for needed := 20; needed > 0; {
		n, err := limiter.Acquire(context.Background(), needed)
		if err != nil {
			panic(err)
		}
		fmt.Println("create", n)
		needed -= n
		limiter.Done(n) // once they have booted
	}
	// Output:
	// create 8
	// create 8
	// create 4
}

func ExampleTransport() {
	cloud := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "90")
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	defer cloud.Close()

	transport, err := ratelimit.NewTransport(ratelimit.Budget{Requests: 1200, Per: time.Hour}, cloud.Client().Transport)
	if err != nil {
		panic(err)
	}
	client := &http.Client{Transport: transport, Timeout: 30 * time.Second} // give this to the SDK
	for range 2 {
		resp, err := client.Get(cloud.URL)
		if err != nil {
			fmt.Println("not sent:", provider.ClassOf(err))
			continue
		}
		fmt.Println("sent:", resp.Status)
		_ = resp.Body.Close()
	}
	// Output:
	// sent: 429 Too Many Requests
	// not sent: rate_limited
}
