package state

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// Records are those of a group's nodes, in order of instance ID, so that a plan can read them beside
// a listing with no search. In JSON they are an object. Clones of a state share them, as few passes
// change many, so they are replaced and never modified.
type Records []Record

// A Record is a node with its instance ID. The node is never nil.
type Record struct {
	ID string
	*Node
}

// RecordsOf puts nodes in order. A nil one gets an empty record.
func RecordsOf(byID map[string]*Node) Records {
	records := make(Records, 0, len(byID))
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		records = append(records, Record{id, cmp.Or(byID[id], &Node{})})
	}
	return records
}

// ByID returns the records in a map of their own.
func (r Records) ByID() map[string]*Node {
	byID := make(map[string]*Node, len(r))
	for _, record := range r {
		byID[record.ID] = record.Node
	}
	return byID
}

func (r Records) index(id string) (i int, found bool) {
	return slices.BinarySearchFunc(r, id, func(record Record, id string) int { return strings.Compare(record.ID, id) })
}

// Get returns the node with the ID, or nil.
func (r Records) Get(id string) *Node {
	if i, found := r.index(id); found {
		return r[i].Node
	}
	return nil
}

func (r Record) equal(other Record) bool {
	return r.ID == other.ID && (r.Node == other.Node || *r.Node == *other.Node)
}

// MarshalJSON implements [json.Marshaler].
func (r Records) MarshalJSON() ([]byte, error) { return json.Marshal(r.ByID()) }

// UnmarshalJSON implements [json.Unmarshaler].
func (r *Records) UnmarshalJSON(data []byte) error {
	var byID map[string]*Node
	err := json.Unmarshal(data, &byID)
	*r = RecordsOf(byID)
	return err
}

// Update changes the records of those of the nodes that have one.
func (g *Group) Update(ids []string, change func(id string, n *Node)) {
	shared := true
	for _, id := range ids {
		i, found := g.Nodes.index(id)
		if !found {
			continue
		}
		n := *g.Nodes[i].Node
		if change(id, &n); n == *g.Nodes[i].Node {
			continue
		}
		if shared {
			g.Nodes, shared = slices.Clone(g.Nodes), false
		}
		g.Nodes[i].Node = &n
	}
}
