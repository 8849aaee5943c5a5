package filelock

import (
	"errors"
	"os"
	"syscall"
)

const errSharingViolation syscall.Errno = 32

// tryLock opens the file with no sharing, which is a lock in itself.
func tryLock(path string) (*os.File, error) {
	name, err := syscall.UTF16PtrFromString(path)
	if err != nil {
		return nil, err
	}
	handle, err := syscall.CreateFile(name, syscall.GENERIC_WRITE, 0, nil, syscall.OPEN_ALWAYS, syscall.FILE_ATTRIBUTE_NORMAL, 0)
	if errors.Is(err, errSharingViolation) {
		return nil, errHeld
	}
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(handle), path), nil
}

// SyncDir does nothing, as Windows cannot flush a directory.
func SyncDir(string) error { return nil }
