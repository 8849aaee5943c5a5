package expander_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/expander"
	"github.com/nodescale/nodescale/provider"
)

func noon() time.Time { return time.Date(2027, 1, 4, 12, 0, 0, 0, time.UTC) }

func TestCovers(t *testing.T) {
	at := func(project, region, location, machine string, limits ...string) template {
		return template{Cloud: "c", Project: project, Region: region, Location: location, MachineType: machine, Limits: limits}
	}
	failing := at("p", "eu", "eu-1", "n2", "N2_CPUS")
	spot, otherCloud := failing, failing
	spot.Spot, spot.Limits, otherCloud.Cloud = true, nil, "d"
	others := map[string]template{
		"failing": failing, "twin": failing, "spot": spot, "cloud": otherCloud,
		"type":    at("p", "eu", "eu-1", "e2"),
		"zone":    at("p", "eu", "eu-2", "n2", "N2_CPUS"),
		"region":  at("p", "us", "eu-1", "n2", "N2_CPUS"),
		"project": at("q", "eu", "eu-1", "n2", "N2_CPUS"),
		"blank":   {},
	}
	for _, tc := range []struct {
		scope       provider.Scope
		limit, want string
	}{
		{provider.ScopeInstance, "", ""},
		{provider.ScopeGroup, "", "failing"},
		{provider.ScopeTypeLocation, "", "failing twin"},
		{provider.ScopeLocation, "", "failing twin spot type"},
		{provider.ScopeProject, "", "failing twin spot type zone region"},
		{provider.ScopeTypeLocation, "N2_CPUS", "failing twin zone"},
		{provider.ScopeProject, "N2_CPUS", "failing twin zone region"},
		{provider.ScopeProject, "a limit that no template lists", "failing twin spot type zone region"},
	} {
		f := expander.NewFailure("failing", failing, &provider.Error{Scope: tc.scope, Limit: tc.limit})
		var covered []string
		for name, other := range others {
			if f.Covers(name, other) {
				covered = append(covered, name)
			}
		}
		assert.ElementsMatch(t, strings.Fields(tc.want), covered, "%v %q", tc.scope, tc.limit)
	}

	blank := expander.NewFailure("a", template{}, &provider.Error{Scope: provider.ScopeProject})
	assert.True(t, blank.Covers("a", template{}))
	assert.False(t, blank.Covers("b", template{}), "empty fields never match")
}

func TestWaitByClass(t *testing.T) {
	for class, want := range map[provider.Class]time.Duration{
		provider.ClassCapacity: 2 * time.Minute, provider.ClassQuota: 2 * time.Minute,
		provider.ClassTransient: 2 * time.Minute, provider.ClassUnknown: 2 * time.Minute,
		provider.ClassInvalidConfig: time.Hour, provider.ClassAuth: time.Hour, provider.ClassNotFound: time.Hour,
		provider.ClassRateLimited: 0, provider.ClassConflict: 0,
	} {
		b := expander.Backoff(nil).Fail(expander.BackoffPolicy{}, "a", template{}, class, noon())
		_, justBefore := b.Blocked("a", template{}, noon().Add(want-1))
		_, atTheEnd := b.Blocked("a", template{}, noon().Add(want))
		assert.Equal(t, want > 0, justBefore, class)
		assert.False(t, atTheEnd, class)
	}
}

func TestWaitsGrowToTheCapAndCountABatchOnce(t *testing.T) {
	policy := expander.BackoffPolicy{Initial: 5 * time.Minute, Max: 30 * time.Minute}
	var b expander.Backoff
	var waits []float64
	now := noon()
	for range 100 {
		for range 3 {
			b = b.Fail(policy, "a", template{}, provider.ClassCapacity, now)
		}
		require.Len(t, b, 1)
		waits, now = append(waits, b[0].Until.Sub(now).Minutes()), b[0].Until
	}
	assert.Equal(t, []float64{5, 10, 20, 30, 30}, waits[:5])
	assert.Equal(t, []float64{30}, waits[99:])

	assert.Len(t, b.Succeed("a", template{}, now.Add(-time.Second)), 1, "a node from before the wait ended proves nothing")
	assert.Len(t, b.Succeed("b", template{}, now), 1)
	assert.Empty(t, b.Succeed("a", template{}, now))
	assert.Len(t, b.Forget(now.Add(3*time.Hour)), 1)
	assert.Empty(t, b.Forget(now.Add(3*time.Hour+1)))
	assert.Equal(t, "a", b[0].Group, "the receiver is left alone")
}

func TestBackoffIsPlainData(t *testing.T) {
	where := template{Cloud: "c", Project: "p", Location: "l", MachineType: "m", Spot: true, Limits: []string{"cores"}}
	b := expander.Backoff(nil).
		Fail(expander.BackoffPolicy{}, "a", where, &provider.Error{Class: provider.ClassQuota, Scope: provider.ScopeProject, Limit: "cores", RetryAfter: time.Hour}, noon()).
		Fail(expander.BackoffPolicy{}, "a", where, errors.New("x"+strings.Repeat("é", 5000)), noon())
	data, err := json.Marshal(b)
	require.NoError(t, err)
	assert.Less(t, len(data), 1500)
	var back expander.Backoff
	require.NoError(t, json.Unmarshal(data, &back))
	assert.Equal(t, b, back)

	f, _ := back.Blocked("a", where, noon())
	assert.Equal(t, noon().Add(time.Hour), f.Until, "the longest wait is the one reported")
}
