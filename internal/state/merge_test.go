package state

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// A new field fails this until a merge keeps it, or it is known to be safe to lose.
func TestAMergeKeepsAllThatHoldsANodeBack(t *testing.T) {
	// Without these a wait starts over, or the next listing tells them again.
	safeToLose := []string{"Order", "Ordered", "For", "Overdue", "AbsentSince", "Up", "Blamed", "Unproven", "IdleSince", "IdleBefore", "UnderusedSince", "ClosedFor"}
	for field := range reflect.TypeFor[Node]().Fields() {
		if slices.Contains(safeToLose, field.Name) {
			continue
		}
		var theirs Node
		if value := reflect.ValueOf(&theirs).Elem().FieldByIndex(field.Index); value.Kind() == reflect.Bool {
			value.SetBool(true)
		} else {
			value.Set(reflect.ValueOf(time.Unix(1, 0)))
		}
		ours := Group{Nodes: Records{{"a", &Node{}}}}
		ours.mergeNodes(Records{{"a", &theirs}}, false)
		assert.Equal(t, theirs, *ours.Nodes.Get("a"), field.Name)
	}
}
