//go:build !(darwin || dragonfly || freebsd || linux || netbsd || openbsd || windows)

package filelock

import (
	"errors"
	"fmt"
	"os"
)

func tryLock(string) (*os.File, error) {
	return nil, fmt.Errorf("%w: this system has no file locks, so use another store", errors.ErrUnsupported)
}

// SyncDir is not supported here.
func SyncDir(string) error { return errors.ErrUnsupported }
