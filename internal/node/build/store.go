package build

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"

	"github.com/hwrules/hwrules/internal/node/bundle"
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

// Result is what a builder has made, checked and in memory.
type Result struct {
	*bundle.Bundle
	firmware map[string][]byte
}

// ReadResult reads Builder.Output. The source's scripts could write there, so no link may lead out of it:
// one could lead to the signing key.
func ReadResult(output, kernel string, wanted []string) (*Result, error) {
	root, err := os.OpenRoot(output)
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	modules, _ := fs.Sub(root.FS(), modulesDir) // The name is valid.
	result := &Result{firmware: map[string][]byte{}}
	result.Bundle, err = bundle.Read(modules, kernel)
	if errors.Is(err, bundle.ErrNoModules) || errors.Is(err, fs.ErrNotExist) {
		return nil, errors.New("the build made no module; check directory, or leave the modules below it with command")
	}
	if err != nil {
		return nil, err
	}
	if len(wanted) > 0 && !slices.ContainsFunc(result.Names(), func(name string) bool { return slices.Contains(wanted, name) }) {
		return nil, fmt.Errorf("the build made none of the rule's modules, but: %s", strings.Join(result.Names(), ", "))
	}
	err = fs.WalkDir(root.FS(), firmwareDir, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			result.firmware[name], err = root.ReadFile(name)
		}
		return err
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return result, nil
}

// Keep adds a build. It gets its name only when all of it is on the disk, so that one which was cut short is never used.
// The caller must hold the records' lock.
func (s Store) Keep(key, rule string, result *Result) error {
	if _, kept := s.Use(key); kept {
		return nil
	}
	if err := s.discard(key); err != nil {
		return err
	}
	files := result.Files()
	maps.Copy(files, result.firmware)
	files[sumsFile] = sumsOf(files)
	files[ruleFile] = []byte(rule)
	staged := filepath.Join(s.Dir, unfinishedDir)
	err := writeAll(staged, files)
	if err == nil {
		err = os.Rename(staged, filepath.Join(s.Dir, key))
	}
	// After a failure on a full disk, the rest of the host needs the room.
	return errors.Join(err, os.RemoveAll(staged))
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
