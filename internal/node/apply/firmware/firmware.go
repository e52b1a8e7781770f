// Package firmware puts a driver image's firmware where the host's kernel looks for it.
package firmware

import (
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

	"github.com/hwrules/hwrules/internal/node/protocol"
)

// OwnDir is the search path on a host where no other tool has set one.
const OwnDir = protocol.StateDir + "/firmware"

// File is one file to be on the host.
type File struct {
	source string
	// Path is the host's.
	Path string
	// Sum is the file's checksum, and HostSum that of what the host has there, or "".
	Sum, HostSum string
}

// IsInPlace reports whether the host has this very file.
func (f File) IsInPlace() bool { return f.Sum == f.HostSum }

// SearchPathFile returns the attribute that holds the kernel's extra firmware directory.
// There is only one, so every tool on the host shares it.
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
	// NixOS keeps all of the host's firmware there, and sets the path again at each activation.
	if strings.HasPrefix(searchPath, "/nix/store/") {
		return nil, errors.New("the kernel looks for firmware in the Nix store, which must not be changed; add the firmware to hardware.firmware, and drop firmwarePath")
	}
	files, err := list(imageRoot, dir, hostRoot, cmp.Or(searchPath, OwnDir))
	if err != nil {
		return nil, fmt.Errorf("reading the driver image's firmware: %w; check firmwarePath", err)
	}
	return files, nil
}

// list follows links, to directories too: firmware trees are full of them, and the host gets what they point to.
// A loop ends at SecureJoin's limit on links.
func list(imageRoot, from, hostRoot, to string) ([]File, error) {
	dir, err := securejoin.SecureJoin(imageRoot, from)
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var files []File
	for _, entry := range entries {
		name, file := path.Join(from, entry.Name()), File{Path: path.Join(to, entry.Name())}
		file.source, err = securejoin.SecureJoin(imageRoot, name)
		if err != nil {
			return nil, err
		}
		if info, err := os.Stat(file.source); err == nil && info.IsDir() {
			below, err := list(imageRoot, name, hostRoot, file.Path)
			if err != nil {
				return nil, err
			}
			files = append(files, below...)
			continue
		}
		if err := file.compare(hostRoot); err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	return files, nil
}

func (f *File) compare(hostRoot string) error {
	want, err := os.ReadFile(f.source)
	if err != nil {
		return err
	}
	f.Sum = protocol.Checksum(want)
	f.HostSum, err = HostSum(hostRoot, f.Path)
	return err
}

// HostSum returns the checksum of a host's file, or "" if there is none.
func HostSum(hostRoot, name string) (string, error) {
	target, err := securejoin.SecureJoin(hostRoot, name)
	if err != nil {
		return "", err
	}
	data, err := os.ReadFile(target)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return protocol.Checksum(data), err
}

// entry does not follow a link in the last element, since what that leads to is another file.
func entry(hostRoot, name string) (string, error) {
	dir, err := securejoin.SecureJoin(hostRoot, path.Dir(name))
	return filepath.Join(dir, path.Base(name)), err
}

// Copy puts the file on the host atomically.
func (f File) Copy(hostRoot string) error {
	data, err := os.ReadFile(f.source)
	if err != nil {
		return err
	}
	target, err := entry(hostRoot, f.Path)
	if err != nil {
		return err
	}
	if err = os.MkdirAll(filepath.Dir(target), 0o755); err == nil {
		err = renameio.WriteFile(target, data, 0o644, renameio.WithTempDir(filepath.Dir(target)))
	}
	// Leave out the error's path: it is a random temporary name, and would make every report differ.
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("cannot write the host's %s: %w; point firmware_class.path at a writable directory", f.Path, cause.Err)
	}
	return err
}
