// Package filelock holds what replacing a file safely needs from each system.
package filelock

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"
)

var errHeld = errors.New("held by another")

// Lock takes an exclusive lock on the file at path, which it creates if need be.
// Closing the result releases the lock, as does the end of the process.
func Lock(ctx context.Context, path string) (io.Closer, error) {
	for {
		lock, err := tryLock(path)
		if errors.Is(err, errHeld) {
			// A blocking lock could not be given up when the context ends.
			select {
			case <-time.After(5 * time.Millisecond):
				continue
			case <-ctx.Done():
				err = fmt.Errorf("%w: %w", err, ctx.Err())
			}
		}
		if err != nil {
			return nil, fmt.Errorf("lock %s: %w", path, err)
		}
		return lock, nil
	}
}
