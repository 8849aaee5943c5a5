package ec2api

import "golang.org/x/time/rate"

// takeTokens reports whether the action's buckets can pay for the request. It needs the lock.
func (a *API) takeTokens(q query) bool {
	action := q.action()
	switch {
	case action == "RunInstances":
		// It is not known whether EC2 counts the instances that it refuses, so this takes the worse case.
		return a.take(action, 5, 2, 1) && a.take(action+" resources", 1000, 2, max(q.number("MaxCount"), 0))
	case action == "TerminateInstances":
		return a.take(action, 100, 5, 1) && a.take(action+" resources", 1000, 20, min(len(q.list("InstanceId")), maxTerminations))
	case action == "DescribeInstances" && !q.Has("MaxResults") && len(q.members("Filter"))+len(q.list("InstanceId")) == 0:
		return a.take(action+" unfiltered", 50, 10, 1)
	default:
		return a.take(action, 100, 20, 1)
	}
}

func (a *API) take(bucket string, size int, perSecond rate.Limit, tokens int) bool {
	if a.buckets[bucket] == nil {
		a.buckets[bucket] = rate.NewLimiter(perSecond, size)
	}
	return a.buckets[bucket].AllowN(a.backend.Cloud.Now(), tokens)
}
