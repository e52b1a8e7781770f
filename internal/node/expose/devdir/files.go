package devdir

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/expose"
)

// syncFiles removes before it adds, because a stale node's number may already belong to another device.
// It never replaces a directory that is still wanted: a running container may have it mounted.
func (d Dir) syncFiles(resource string, wanted map[string]expose.File) error {
	root := filepath.Join(d.Path, resource)
	if err := os.MkdirAll(root, 0o755); err != nil {
		return err
	}
	missing := maps.Clone(wanted)
	err := fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." || name == recordName {
			return err
		}
		if file, ok := wanted[name]; ok && matches(filepath.Join(root, name), entry, file) {
			delete(missing, name)
			return nil
		}
		if err := os.RemoveAll(filepath.Join(root, name)); err != nil || !entry.IsDir() {
			return err
		}
		return fs.SkipDir
	})
	if err != nil {
		return err
	}
	// In this order, a directory comes before its contents.
	for _, name := range slices.Sorted(maps.Keys(missing)) {
		if err := d.create(filepath.Join(root, name), missing[name]); err != nil {
			return fmt.Errorf("making %s: %w", filepath.Join(root, name), err)
		}
	}
	return nil
}

func matches(path string, entry fs.DirEntry, file expose.File) bool {
	switch file.Kind {
	case expose.Directory:
		return entry.IsDir()
	case expose.Link:
		target, err := os.Readlink(path)
		return err == nil && target == file.Target
	case expose.EmptyFile, expose.Placeholder:
		// There are hundreds of these, and the name of each says all that there is to it.
		return !entry.IsDir()
	}
	var stat unix.Stat_t
	if err := unix.Lstat(path, &stat); err != nil {
		return false
	}
	return uint32(stat.Mode) == modeOf(file) && int(stat.Rdev) == deviceOf(file.Number) //nolint:unconvert // Mode is narrower on macOS.
}

func (d Dir) create(path string, file expose.File) error {
	switch file.Kind {
	case expose.Directory:
		// The umask must not keep a container's user out.
		return errors.Join(os.Mkdir(path, 0o755), os.Chmod(path, 0o755))
	case expose.Link:
		return d.putInPlace(path, func(staged string) error { return os.Symlink(file.Target, staged) })
	case expose.EmptyFile:
		return os.WriteFile(path, nil, 0)
	case expose.Placeholder:
		return d.Mknod(path, modeOf(file), deviceOf(file.Number))
	}
	return d.putInPlace(path, func(staged string) error {
		if err := d.Mknod(staged, modeOf(file), deviceOf(file.Number)); err != nil {
			return err
		}
		return os.Chmod(staged, 0o666)
	})
}

// putInPlace makes a file out of sight and then renames it, so that no container finds it half made.
func (d Dir) putInPlace(path string, create func(staged string) error) error {
	staged := filepath.Join(d.Path, ".staged")
	if err := os.RemoveAll(staged); err != nil {
		return err
	}
	if err := create(staged); err != nil {
		return err
	}
	return os.Rename(staged, path)
}

func modeOf(file expose.File) uint32 {
	switch file.Kind {
	case expose.Placeholder:
		return unix.S_IFCHR
	case expose.BlockNode:
		return unix.S_IFBLK | 0o666
	}
	return unix.S_IFCHR | 0o666
}

func deviceOf(number sysfs.Number) int { return int(unix.Mkdev(number.Major, number.Minor)) }
