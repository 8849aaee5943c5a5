package scaler

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/nodescale/nodescale/internal/filelock"
)

// FileStore returns a [Store] in the file at path, and makes its directory on the
// first save if need be.
//
// A save is atomic and flushed to disk. Processes on one machine exclude each other
// through path + ".lock", which the system releases if one dies.
func FileStore(path string) Store { return fileStore(path) }

type fileStore string

func (f fileStore) Load(ctx context.Context) (data []byte, version string, err error) {
	if f == "" {
		return nil, "", errors.New("the state file has an empty path: give FileStore one")
	}
	if err := ctx.Err(); err != nil {
		return nil, "", err
	}
	data, err = os.ReadFile(string(f))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, "", nil
	}
	if err != nil {
		return nil, "", err
	}
	return data, digest(data), nil
}

func (f fileStore) Save(ctx context.Context, data []byte, version string) (newVersion string, err error) {
	path := string(f)
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target // or the rename would replace the link
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	lock, err := filelock.Lock(ctx, path+".lock")
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, lock.Close()) }()

	if _, current, err := f.Load(ctx); err != nil {
		return "", err
	} else if current != version {
		return "", fmt.Errorf("%s: %w", path, ErrStale)
	}
	if err := replaceFile(path, data); err != nil {
		return "", err
	}
	return digest(data), nil
}

// replaceFile runs under the lock, so one temporary name serves, and a crash
// leaves no more than one behind.
func replaceFile(path string, data []byte) error {
	file, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	return filelock.SyncDir(filepath.Dir(path))
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
