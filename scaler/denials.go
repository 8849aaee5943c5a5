package scaler

import (
	"cmp"
	"maps"
	"time"

	"github.com/nodescale/nodescale/internal/moment"
	"github.com/nodescale/nodescale/provider"
)

// longestDenialWait keeps refused credentials to about 40 tries an hour.
const longestDenialWait = 90 * time.Second

// denials holds the groups and workloads whose credentials were refused when they were last read.
// To try them on every pass could get the account locked.
type denials map[callee]denial

type denial struct {
	reading
	since, tried time.Time
}

func isDenied(err error) bool { return err != nil && provider.ClassOf(err) == provider.ClassAuth }

// note takes in how a read went. Once one that was denied works, its whole account is read again.
func (d denials) note(r reading, now time.Time) {
	old, wasDenied := d[r.callee]
	switch {
	case isDenied(r.err):
		d[r.callee] = denial{r, cmp.Or(old.since, now), now}
	case wasDenied && r.err == nil:
		maps.DeleteFunc(d, func(_ callee, other denial) bool { return other.account == old.account })
	case wasDenied:
		delete(d, r.callee)
	}
}

// lockedOut returns those that are not to be read now, each with its last error. An account gets
// one try at a time, which its groups take in turn. The wait is as long as the denial has lasted.
func (d denials) lockedOut(now time.Time) map[callee]error {
	if len(d) == 0 {
		return nil
	}
	type streak struct {
		first, last time.Time
		next        denial
	}
	locked, streaks := map[callee]error{}, map[account]*streak{}
	for _, e := range d {
		locked[e.callee] = e.err
		s := cmp.Or(streaks[e.account], &streak{e.since, e.tried, e})
		if e.since.Before(s.first) {
			s.first = e.since
		}
		if cmp.Or(e.tried.Compare(s.next.tried), cmp.Compare(e.name, s.next.name)) < 0 {
			s.next = e
		}
		s.last, streaks[e.account] = moment.Later(s.last, e.tried), s
	}
	for _, s := range streaks {
		if now.Before(s.last) || now.Sub(s.last) >= min(s.last.Sub(s.first), longestDenialWait) {
			delete(locked, s.next.callee)
		}
	}
	return locked
}
