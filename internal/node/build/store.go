package build

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"
)

// Store is the host's directory of finished builds. Each is a directory, named by the build's key and laid out like a driver image.
// Its time of modification says when it was last used.
type Store struct {
	Dir string
	// Kernel is the release that the host runs.
	Kernel string
}

// FirmwarePath is where a kept build has its firmware.
const FirmwarePath = "/" + firmwareDir

const (
	// ruleFile names the rule that a build was made for.
	ruleFile = "rule"
	// unfinishedDir holds a build while it is being written or deleted.
	unfinishedDir = ".unfinished"
)

// Use returns the directory of a build, if that is kept and whole, and counts it as used now.
func (s Store) Use(key string) (dir string, kept bool) {
	dir = filepath.Join(s.Dir, key)
	return dir, isWhole(os.DirFS(dir), s.Kernel) && os.Chtimes(dir, time.Time{}, time.Now()) == nil
}

// Keys names the kept builds, whole or not.
func (s Store) Keys() []string {
	entries, _ := os.ReadDir(s.Dir) // Without the directory there are none.
	var keys []string
	for _, entry := range entries {
		if entry.IsDir() && entry.Name() != unfinishedDir {
			keys = append(keys, entry.Name())
		}
	}
	return keys
}

// Keep adds a build, in place of any with its key. It gets its name only when all of it is on the disk, so that one which
// was cut short is never used. The caller must hold the records' lock.
func (s Store) Keep(key, rule string, result *Result) (err error) {
	files := result.Files()
	maps.Copy(files, result.firmware)
	// The downloads have no part in the sums, which are checked at each load.
	files[sumsFile] = sumsOf(files)
	files[ruleFile] = []byte(rule)

	unfinished := filepath.Join(s.Dir, unfinishedDir)
	if err := os.RemoveAll(unfinished); err != nil {
		return err
	}
	// After a failure on a full disk, the rest of the host needs the room.
	defer func() { err = errors.Join(err, os.RemoveAll(unfinished)) }()
	staged, final := filepath.Join(unfinished, "new"), filepath.Join(s.Dir, key)
	if err := writeAll(staged, files); err != nil {
		return err
	}
	if err := result.copyDownloads(staged); err != nil {
		return err
	}
	if err := os.Rename(final, filepath.Join(unfinished, "old")); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.Rename(staged, final)
}

// discard renames a build first, since one that is half deleted must not keep its name.
func (s Store) discard(key string) error {
	doomed := filepath.Join(s.Dir, unfinishedDir)
	if err := os.RemoveAll(doomed); err != nil {
		return err
	}
	if err := os.Rename(filepath.Join(s.Dir, key), doomed); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.RemoveAll(doomed)
}

func writeAll(root string, files map[string][]byte) error {
	if err := os.MkdirAll(filepath.Join(root, firmwareDir), 0o755); err != nil {
		return err
	}
	for name, data := range files {
		dir := filepath.Join(root, path.Dir(name))
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
		// This also flushes the file to the disk.
		if err := renameio.WriteFile(filepath.Join(root, name), data, 0o644, renameio.WithTempDir(dir)); err != nil {
			return err
		}
	}
	return nil
}
