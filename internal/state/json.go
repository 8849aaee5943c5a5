package state

import (
	"encoding/json"
	"errors"
	"fmt"
)

// format is the version of the stored JSON.
const format = 1

// MaxNodes bounds a pool, and with it an order and the memory that one plan can take.
const MaxNodes = 1_000_000

// Encode returns the document for the given write, counted from 1.
func (s *State) Encode(write int) ([]byte, error) {
	numbered := *s
	numbered.Writes = write
	return json.Marshal(&numbered)
}

// Decode reads a document, and refuses one that is damaged or from a newer release.
func Decode(data []byte) (*State, error) {
	var head struct {
		Format int `json:"format"`
	}
	if json.Unmarshal(data, &head) == nil && head.Format > format {
		return nil, fmt.Errorf("it has format %d, and this release reads up to %d: upgrade nodescale; the state is left as it is", head.Format, format)
	}
	var s State
	err := json.Unmarshal(data, &s)
	if err == nil {
		err = s.check()
	}
	if err != nil {
		return nil, fmt.Errorf("it is damaged (%w): restore it, or delete it to start afresh, which loses only timers and backoff", err)
	}
	return s.Clone(), nil
}

func (s *State) check() error {
	if s.Format < 1 {
		return errors.New("it has no format number")
	}
	for name, g := range s.Groups {
		if g == nil {
			return fmt.Errorf("group %q is null", name)
		}
		for _, o := range g.Orders {
			if o.ID == "" || o.Count < 1 || o.Count > MaxNodes || o.Accepted < 0 || o.Accepted > o.Count {
				return fmt.Errorf("order %q of group %q has %d of %d accepted", o.ID, name, o.Accepted, o.Count)
			}
		}
	}
	return nil
}
