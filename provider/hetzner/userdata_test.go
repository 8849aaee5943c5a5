package hetzner_test

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/provider/hetzner"
	"github.com/nodescale/nodescale/scaler"
)

// reporting returns a scaler that wants so many nodes, and the decisions that it has reported.
func (w *world) reporting(want func() int, groups ...*hetzner.Group) (*scaler.Scaler, *[]scaler.Decision) {
	w.t.Helper()
	var said []scaler.Decision
	pool := scaler.Pool{Name: "workers", Max: 1000, IdleTimeout: scaler.Immediately, Workload: scaler.WorkloadFunc(func(ctx context.Context, f scaler.Fleet) (scaler.Demand, error) {
		return scaler.Want(want()).Observe(ctx, f)
	})}
	for i, g := range groups {
		pool.Groups = append(pool.Groups, scaler.Group{Nodes: g, Priority: -i})
	}
	s, err := scaler.New(scaler.Config{
		Pools: []scaler.Pool{pool}, Logger: slog.New(slog.DiscardHandler),
		OnReport: func(r scaler.Report) { said = append(said, r.Decisions...) },
	})
	require.NoError(w.t, err)
	return s, &said
}

func (w *world) groupsWith(userData func(context.Context, string) (string, error)) []*hetzner.Group {
	w.t.Helper()
	c := workers()
	c.UserData = userData
	groups, err := w.account().Groups(c, []string{"ccx23"}, []string{"nbg1", "fsn1", "hel1"})
	require.NoError(w.t, err)
	return groups
}

func TestATokenServiceThatIsDownIsReportedAsThatAndBacksNoGroupOff(t *testing.T) {
	for _, cause := range []error{
		errors.New("the token service is down"),
		&provider.Error{Class: provider.ClassAuth, Scope: provider.ScopeProject, Message: "the token service is down"},
	} {
		for _, outage := range []time.Duration{3 * time.Second, 47 * time.Second, 41 * time.Minute} {
			inWorld(t, func(t *testing.T, w *world) {
				back := time.Now().Add(outage)
				var calls atomic.Int64
				groups := w.groupsWith(func(context.Context, string) (string, error) {
					if calls.Add(1); time.Now().Before(back) {
						return "", cause
					}
					return "token", nil
				})
				s, said := w.reporting(func() int { return 2 }, groups...)
				w.run(s, outage+11*time.Second)

				assert.Len(t, w.list(groups[0]), 2, "the preferred group is used at once, after %v", outage)
				assert.Equal(t, 2, w.creates())
				assert.LessOrEqual(t, calls.Load(), 2+3*int64(outage/(10*time.Second)+1), "each group asks once in 10 seconds")
				for _, d := range *said {
					require.NotEqual(t, scaler.ReasonBackoff, d.Reason)
					if d.Kind == scaler.Fail || d.Kind == scaler.Unmet {
						require.Equal(t, scaler.ReasonUserData, d.Reason, d)
						require.Contains(t, d.Detail, "making its user data: the token service is down")
					}
				}
			})
		}
	}
}

func TestUserDataThatFailsForSomeGroupsLeavesTheWorkToAnother(t *testing.T) {
	for name, tc := range map[string]struct {
		fail   func(context.Context) error
		within time.Duration
	}{
		"at once":    {func(context.Context) error { return errors.New("no token") }, 65 * time.Second},
		"by hanging": {func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }, 3 * time.Minute},
	} {
		inWorld(t, func(t *testing.T, w *world) {
			groups := w.groupsWith(func(ctx context.Context, server string) (string, error) {
				if strings.Contains(server, "hel1") {
					return "", nil
				}
				return "", tc.fail(ctx)
			})
			s, _ := w.reporting(func() int { return 2 }, groups...)
			w.run(s, tc.within)
			assert.Len(t, w.list(groups[2]), 2, name)
		})
	}
}

func TestARefusalThatQuotesTheUserDataIsRedacted(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		g := w.groupsWith(func(context.Context, string) (string, error) {
			return "#!/bin/sh\njoin --token hunter2.0123456789abcdef\n", nil
		})[0]
		w.answer(http.MethodPost, http.StatusBadRequest, `{"error": {"code": "invalid_input", "message": "invalid input",
			"details": {"fields": [{"name": "user_data", "messages": ["cannot parse 'join --token hunter2.0123456789abcdef'"]}]}}}`)
		_, err := g.Grow(t.Context(), provider.Order{ID: "o", Count: 1})
		require.ErrorIs(t, err, provider.ClassInvalidConfig)
		require.ErrorContains(t, err, "user_data: cannot parse '[redacted]'")
		assert.True(t, provider.Describe(err).Refused)
	})
}
