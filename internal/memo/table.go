package memo

import "sync"

// A Table has a V for each key, which is zero at first. The zero Table is ready to use.
type Table[K comparable, V any] struct {
	mu     sync.Mutex
	values map[K]*V
}

// At returns the key's value. All callers get the same one.
func (t *Table[K, V]) At(key K) *V {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.values == nil {
		t.values = map[K]*V{}
	}
	if t.values[key] == nil {
		t.values[key] = new(V)
	}
	return t.values[key]
}
