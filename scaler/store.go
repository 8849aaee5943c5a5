package scaler

import (
	"bytes"
	"context"
	"errors"
	"strconv"
	"sync"
)

// A Store keeps one document, the scaler's state, with compare-and-swap. Each
// scaler needs its own; replicas of one scaler share it.
type Store interface {
	// Load returns the document and its version. If there is none, both are
	// empty; any other trouble is an error.
	Load(ctx context.Context) (data []byte, version string, err error)
	// Save replaces the document if it still has the given version, and returns
	// the new one. Otherwise it changes nothing and returns [ErrStale].
	Save(ctx context.Context, data []byte, version string) (newVersion string, err error)
}

// ErrStale says that someone else wrote the state since it was loaded. The pass
// ends before it acts, and the next starts from what was written.
var ErrStale = errors.New("the state was changed by another writer: run one scaler at a time on a store")

// A MemoryStore is a [Store] that outlives a [Scaler] but not the process, for
// tests of restarts. The zero value is ready to use.
type MemoryStore struct {
	mu      sync.Mutex
	data    []byte
	writes  int
	version string
}

// Load returns the document.
func (m *MemoryStore) Load(ctx context.Context) (data []byte, version string, err error) {
	if err := ctx.Err(); err != nil {
		return nil, "", err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return bytes.Clone(m.data), m.version, nil
}

// Save replaces the document if it has the given version.
func (m *MemoryStore) Save(ctx context.Context, data []byte, version string) (newVersion string, err error) {
	if err := ctx.Err(); err != nil {
		return "", err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if version != m.version {
		return "", ErrStale
	}
	m.writes++
	m.data, m.version = bytes.Clone(data), strconv.Itoa(m.writes)
	return m.version, nil
}
