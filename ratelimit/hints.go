package ratelimit

import (
	"net/http"
	"strconv"
	"strings"
	"time"
)

const (
	// maxPause keeps one wild header from silencing a client for good.
	maxPause = time.Hour
	// Numbers from here up are Unix times, not seconds to wait.
	firstUnixTime = 1e8
)

// hintedPause returns how long resp asks the client to send nothing.
func hintedPause(resp *http.Response, now time.Time) time.Duration {
	h := resp.Header
	// Times in a reply are on the server's clock, which may differ from ours.
	if sent, err := http.ParseTime(h.Get("Date")); err == nil {
		now = sent
	}
	if resp.StatusCode >= http.StatusBadRequest {
		if seconds, ok := number(h, "Retry-After"); ok {
			return duration(seconds)
		}
		if at, err := http.ParseTime(h.Get("Retry-After")); err == nil {
			return at.Sub(now)
		}
	}
	for _, prefix := range []string{"RateLimit-", "X-RateLimit-"} {
		remaining, hasRemaining := number(h, prefix+"Remaining")
		reset, hasReset := number(h, prefix+"Reset")
		if !hasRemaining || !hasReset || remaining > 0 {
			continue
		}
		if reset >= firstUnixTime {
			reset -= float64(now.Unix())
			// In this form, Hetzner's, the allowance refills evenly and is full at
			// the reset, so the next request is allowed far sooner.
			if limit, ok := number(h, prefix+"Limit"); ok && limit > 0 && prefix == "RateLimit-" {
				reset /= limit
			}
		}
		return duration(reset)
	}
	return 0
}

func number(h http.Header, name string) (float64, bool) {
	n, err := strconv.ParseFloat(strings.TrimSpace(h.Get(name)), 64)
	return n, err == nil && n >= 0
}

func duration(seconds float64) time.Duration {
	return time.Duration(min(seconds, maxPause.Seconds()) * float64(time.Second))
}
