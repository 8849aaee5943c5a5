package plan

import (
	"fmt"
	"testing"
)

func TestAPoolThatIsBehindStillCountsAnOrderThatItsListingLacks(t *testing.T) {
	const order = "a: order Count=1 Accepted=1 Reached=-10m"
	check(t, func(s *scene) []string {
		fleet, _ := assess(s.Pool, s.view, s.state, Input{Policy: s.policy, Now: now(), Memory: &Memory{}})
		return []string{fmt.Sprint(fleet.Size())}
	}, []row{
		{"a fresh listing settles it", order, "0"},
		{"an old one does not", fmt.Sprint("pool Part=", int(Behind), " | ", order), "1"},
	})
}

func TestChooseRepeats(t *testing.T) {
	const order, needed = "order Count=1 UnsureSince=-1m RepeatAt=0s", ", Booting owed needed=waiting_work"
	const repeated, lapsed = "Open 0/1; repeat o; new orders wait retry_later", "Unsure 0/1"
	check(t, func(s *scene) []string {
		repeats, g := chooseRepeats(s.fleet, s.Pool, s.policy), s.fleet.Groups()[0]
		lines := tellOrders(g.Saved)
		if repeats[0] != nil {
			lines = append(lines, "repeat "+repeats[0].ID)
		}
		if g.Waiting != nil {
			lines = append(lines, "new orders wait "+tell(*g.Waiting)[0])
		}
		return lines
	}, []row{
		{"an order that work needs is repeated", "a: " + order + needed, repeated},
		{"an order that the pool's minimum needs is repeated", "pool Min=1 | a: " + order + ", Booting owed", repeated},
		{"an order that the group's minimum needs is repeated", "a Min=1: " + order + ", Booting owed", repeated},
		{"a repeat waits for its time", "a: " + order + " RepeatAt=5s" + needed, "Open 0/1; new orders wait retry_later until 5s"},
		{"a repeat waits with its group", "a Waiting=store: " + order + needed, "Open 0/1; new orders wait store"},
		{"a final order is not repeated", "a: order Count=1 Accepted=1" + needed, "Final 1/1"},
		{"an order lapses when nothing needs it", "a: " + order + ", Booting owed", lapsed},
		{"an order that was refused gives way to a smaller one", "a: order Count=2 RepeatAt=0s, Booting owed" + needed, "Final 0/2"},
		{"but not one that may have been begun", "a: " + order + " Count=2, Booting owed" + needed, "Open 0/2; repeat o; new orders wait retry_later"},
		{"an order lapses when it is too old", "a: " + order + " Placed=-17m" + needed, lapsed},
		{"an order lapses when its group is barred", "a Barred=backoff: " + order + needed, lapsed},
		{"an order lapses above a maximum", "a Max=0: " + order + needed, lapsed},
		{"an order lapses if it would replace a member that leaves", "a: " + order + " Count=2, Failed Order=o leaves=failed" + needed, "Unsure 0/2"},
		{"an order lapses if no batch can hold it", "a Pacing=three: " + order + " Count=4" + needed + needed + needed + needed, "Unsure 0/4"},
	})
}
