// Package firmware puts a driver image's firmware where the host's kernel looks for it.
package firmware

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"
	"github.com/google/renameio/v2"

	"github.com/hwrules/hwrules/internal/host"
)

// OwnDir is the search path on a host where no other tool has set one.
const OwnDir = host.StateDir + "/firmware"

// File is one file to be on the host.
type File struct {
	source string
	// Path is the host's.
	Path string
	// Exists says that the host has a file there, and Same that it is this one.
	Exists, Same bool
}

// SearchPathFile is the kernel's one extra place for firmware, which every tool on the host shares.
func SearchPathFile(sys string) string {
	return filepath.Join(sys, "module/firmware_class/parameters/path")
}

// SearchPath returns the kernel's setting, or "".
func SearchPath(sys string) (string, error) {
	data, err := os.ReadFile(SearchPathFile(sys))
	if err != nil {
		return "", fmt.Errorf("the kernel has no firmware search path: %w; install the firmware on the host and drop firmwarePath", err)
	}
	return strings.TrimSpace(string(data)), nil
}

// List compares the firmware in an image's dir with what the host has under its search path.
func List(imageRoot, dir, hostRoot, searchPath string) ([]File, error) {
	top, err := securejoin.SecureJoin(imageRoot, dir)
	if err != nil {
		return nil, err
	}
	var files []File
	err = filepath.WalkDir(top, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		relative := strings.TrimPrefix(name, top)
		file := File{Path: path.Join(cmp.Or(searchPath, OwnDir), relative)}
		// Firmware trees are full of links, and the host gets what they point to.
		if file.source, err = securejoin.SecureJoin(imageRoot, path.Join(dir, relative)); err != nil {
			return err
		}
		if err := file.compare(hostRoot); err != nil {
			return err
		}
		files = append(files, file)
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("reading the driver image's firmware: %w; check firmwarePath", err)
	}
	return files, nil
}

func (f *File) compare(hostRoot string) error {
	want, err := os.ReadFile(f.source)
	if err != nil {
		return err
	}
	target, err := securejoin.SecureJoin(hostRoot, f.Path)
	if err != nil {
		return err
	}
	have, err := os.ReadFile(target)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	f.Exists, f.Same = true, bytes.Equal(have, want)
	return err
}

// Copy puts the file on the host, whole or not at all.
func (f File) Copy(hostRoot string) error {
	data, err := os.ReadFile(f.source)
	if err != nil {
		return err
	}
	target, err := securejoin.SecureJoin(hostRoot, f.Path)
	if err != nil {
		return err
	}
	if err = os.MkdirAll(filepath.Dir(target), 0o755); err == nil {
		err = renameio.WriteFile(target, data, 0o644, renameio.WithTempDir(filepath.Dir(target)))
	}
	// The path is a temporary file's, and would make every report differ.
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("cannot write the host's %s: %w; point firmware_class.path at a writable directory", f.Path, cause.Err)
	}
	return err
}

// Remove deletes a file that Copy made.
func Remove(hostRoot, name string) error {
	target, err := securejoin.SecureJoin(hostRoot, name)
	if err == nil {
		err = os.Remove(target)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
