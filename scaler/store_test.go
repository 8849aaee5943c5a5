package scaler_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/internal/filelock"
	"github.com/nodescale/nodescale/scaler"
)

func stores(t *testing.T) map[string]scaler.Store {
	return map[string]scaler.Store{"memory": &scaler.MemoryStore{}, "file": scaler.FileStore(filepath.Join(t.TempDir(), "new", "state.json"))}
}

func TestStoresCompareAndSwap(t *testing.T) {
	for name, store := range stores(t) {
		t.Run(name, func(t *testing.T) {
			data, none, err := store.Load(t.Context())
			require.NoError(t, err)
			assert.Empty(t, data)
			assert.Empty(t, none)

			first, err := store.Save(t.Context(), []byte("one"), none)
			require.NoError(t, err)
			second, err := store.Save(t.Context(), []byte("two"), first)
			require.NoError(t, err)
			for _, old := range []string{none, first} {
				_, err = store.Save(t.Context(), []byte("late"), old)
				require.ErrorIs(t, err, scaler.ErrStale)
			}
			data, version, err := store.Load(t.Context())
			require.NoError(t, err)
			assert.Equal(t, "two", string(data))
			assert.Equal(t, second, version)
		})
	}
}

// increment adds one to a count that is padded, so that a torn read would show.
func increment(ctx context.Context, store scaler.Store) error {
	for {
		data, version, err := store.Load(ctx)
		if err != nil {
			return err
		}
		n := 0
		if version != "" {
			if n, err = strconv.Atoi(strings.TrimSpace(string(data))); err != nil {
				return err
			}
		}
		if _, err = store.Save(ctx, []byte(strings.Repeat(" ", 1<<16)+strconv.Itoa(n+1)), version); !errors.Is(err, scaler.ErrStale) {
			return err
		}
	}
}

func TestStoresLoseNoWriteAndTearNoRead(t *testing.T) {
	for name, store := range stores(t) {
		var writers sync.WaitGroup
		for range 6 {
			writers.Go(func() {
				for range 10 {
					assert.NoError(t, increment(t.Context(), store), name)
				}
			})
		}
		writers.Wait()
		data, _, err := store.Load(t.Context())
		require.NoError(t, err)
		assert.Equal(t, "60", strings.TrimSpace(string(data)), name)
	}
}

func TestAFileStoreWaitsForItsLockOnlyUntilTheDeadline(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state.json")
	synctest.Test(t, func(t *testing.T) {
		lock, err := filelock.Lock(t.Context(), path+".lock")
		require.NoError(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), second)
		defer cancel()
		_, err = scaler.FileStore(path).Save(ctx, []byte("x"), "")
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.NoFileExists(t, path)
		require.NoError(t, lock.Close())
	})
}

func TestAFileStoreWritesThroughALinkAndPastALeftover(t *testing.T) {
	dir := t.TempDir()
	target, link := filepath.Join(dir, "real.json"), filepath.Join(dir, "link.json")
	require.NoError(t, os.WriteFile(target, []byte("1"), 0o600))
	require.NoError(t, os.WriteFile(target+".new", []byte("half a write from a crash"), 0o600))
	require.NoError(t, os.Symlink(target, link))
	require.NoError(t, increment(t.Context(), scaler.FileStore(link)))

	data, err := os.ReadFile(target)
	require.NoError(t, err)
	assert.Equal(t, "2", strings.TrimSpace(string(data)))
	assert.NoFileExists(t, target+".new")

	_, _, err = scaler.FileStore(dir).Load(t.Context())
	require.Error(t, err, "a path that cannot be read is not an empty store")
}
