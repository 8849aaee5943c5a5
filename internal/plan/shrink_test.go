package plan

import (
	"testing"
	"time"
)

func TestShrink(t *testing.T) {
	const idle = "Ready IdleSince=-10m"
	makingRoomFor := func(nodes int) func(*scene) []string {
		return func(s *scene) []string { shrink(s.fleet, s.Timeouts, nodes, now(), &Memory{}); return s.outcome() }
	}
	check(t, makingRoomFor(0), []row{
		{"a node goes after the idle timeout", "a: " + idle + ", Ready IdleSince=-9m", "a1 leaves idle; keep a2 idle_timeout until 1m"},
		{"idle time adds up across a blind spell", "a: Ready IdleBefore=6m IdleSince=-4m", "a1 leaves idle"},
		{"nodes with work, or work planned, stay", "a: " + idle + " busy, " + idle + " needed=headroom", ""},
		{"the least preferred goes first, down to the minimum", "pool Min=1 | a: " + idle + " | b: " + idle, "b1 leaves idle; keep a1 minimum"},
		{"a preferred node does not go in place of one that is not due", "pool Min=1 | a: " + idle + " | b: Ready", "keep b1 idle_timeout until 10m; keep a1 minimum"},
		{"the fullest location gives first", "pool Min=2 | a Location=x: " + idle + " | b Location=y Priority=0: " + idle + ", Ready busy", "b1 leaves idle; keep a1 minimum"},
		{"a group's minimum holds", "a Min=1: " + idle, "keep a1 group_minimum"},
		{"a booting node lets no ready one go", "pool Min=1 | a: " + idle + ", Booting", "keep a1 minimum; keep a2 idle_timeout until 10m"},
		{"no minimum keeps a cordoned node", "pool Min=1 | a: " + idle + " Cordoned", "a1 leaves idle"},
		{"a pinned node stays", "a: " + idle + " Pinned=x", "keep a1 pinned"},
		{"an unneeded pending node goes too", "a: Booting IdleSince=-10m", "a1 leaves idle"},
		{"a pending node of the minimum is no news", "pool Min=1 | a: Booting IdleSince=-10m", ""},
		{"a paid period is used up", "a BillingPeriod=1h: " + idle + " Created=-30m", "keep a1 paid_for until 25m"},
		{"a node goes within the billing margin", "a BillingPeriod=1h: " + idle + " Created=-55m", "a1 leaves idle"},
		{"a missed slot waits for the next", "a BillingPeriod=1h: " + idle + " Created=-61m", "keep a1 paid_for until 54m"},
		{"nothing goes while the workload is unseen", "pool Blind | a: " + idle, ""},
		{"nothing goes from a group that cannot be read", "a ReadErr=transient: " + idle, "keep a1 unobserved"},
	})
	check(t, makingRoomFor(1), []row{
		{"only as many go early as room is wanted for", "a: Ready, Ready", "a1 leaves make_room; keep a2 idle_timeout until 10m"},
		{"no room is made below the minimum", "pool Min=1 | a: Ready", "keep a1 minimum"},
	})
}

func TestTheIdleClock(t *testing.T) {
	check(t, func(s *scene) []string {
		shrink(s.fleet, s.Timeouts, 0, now().Add(-time.Minute), &Memory{})
		return []string{fields(*s.fleet.Nodes()[0].Record, "IdleSince", "IdleBefore")}
	}, []row{
		{"starts when a node is unneeded", "a: Ready", "IdleSince=0s"},
		{"starts over with work", "a: Ready busy IdleSince=-5m IdleBefore=1m", ""},
		{"stops at the last good look", "pool Blind | a: Unknown IdleSince=-5m IdleBefore=2m", "IdleBefore=6m"},
	})
}
