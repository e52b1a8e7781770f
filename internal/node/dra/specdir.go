package dra

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/google/renameio/v2"
	"k8s.io/dynamic-resource-allocation/kubeletplugin"
)

// specDir keeps this driver's files in the directory in which the runtime looks for CDI specs.
// It never opens a spec, as the CDI library's writer would, because any reader passes for a runtime with CDI.
type specDir struct {
	path string

	mutex   sync.Mutex
	specs   map[string]writtenSpec // by path
	readers readerWatch
}

type writtenSpec struct {
	data []byte
	file fs.FileInfo
	// at is when the file was in place.
	at time.Time
}

func newSpecDir(path string) *specDir {
	return &specDir{path: filepath.Clean(path), specs: map[string]writtenSpec{}, readers: newReaderWatch()}
}

func (dir *specDir) close() {
	dir.mutex.Lock()
	defer dir.mutex.Unlock()
	dir.readers.stop()
}

func (dir *specDir) pathOf(name string) string {
	return filepath.Join(dir.path, cdiVendor+"_"+name+".json")
}

// putFile replaces a spec whole, or removes it if there is no data.
func (dir *specDir) putFile(path string, data []byte) error {
	dir.mutex.Lock()
	defer dir.mutex.Unlock()
	if len(data) > 0 {
		return dir.write(path, data)
	}
	delete(dir.specs, path)
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (dir *specDir) write(path string, data []byte) error {
	if err := os.MkdirAll(dir.path, 0o755); err != nil {
		return err
	}
	staged, err := renameio.NewPendingFile(path, renameio.WithTempDir(dir.path))
	if err != nil {
		return err
	}
	defer func() { _ = staged.Cleanup() }() // A runtime ignores a staged file that is left.
	if _, err := staged.Write(data); err != nil {
		return err
	}
	file, err := staged.Stat()
	if err != nil {
		return err
	}
	// A runtime reads a spec the moment that it appears.
	dir.readers.add(staged.Name())
	if err := staged.CloseAtomicallyReplace(); err != nil {
		return err
	}
	dir.specs[path] = writtenSpec{data: data, file: file, at: time.Now()}
	return nil
}

// restore writes again the specs that have been removed. It leaves one that has been replaced, which the rule's next pod does.
func (dir *specDir) restore() error {
	dir.mutex.Lock()
	defer dir.mutex.Unlock()
	for path, spec := range dir.specs {
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			if err := dir.write(path, spec.data); err != nil {
				return fmt.Errorf("restoring %s: %w", path, err)
			}
		}
	}
	return nil
}

// unreadSince returns when a spec was written, if it is still there and none of the specs has ever been opened.
func (dir *specDir) unreadSince(path string) time.Time {
	dir.mutex.Lock()
	defer dir.mutex.Unlock()
	spec := dir.specs[path]
	if file, err := os.Stat(path); err != nil || !os.SameFile(file, spec.file) || !dir.readers.sureOfNone() {
		return time.Time{}
	}
	return spec.at
}

// metadataFiles has the library's spec for each claim kept here too, since a container cannot restart without it.
func (dir *specDir) metadataFiles() kubeletplugin.MetadataFileOperations {
	return kubeletplugin.MetadataFileOperations{
		WriteFile: func(path string, data []byte, mode fs.FileMode) error {
			if filepath.Dir(path) == dir.path {
				return dir.putFile(path, data)
			}
			return renameio.WriteFile(path, data, mode, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(mode))
		},
		// The library looks for a claim's specs to remove them. One that is missing just then must not come back.
		Glob: func(pattern string) ([]string, error) {
			dir.forget(pattern)
			return filepath.Glob(pattern)
		},
	}
}

func (dir *specDir) forget(pattern string) {
	dir.mutex.Lock()
	defer dir.mutex.Unlock()
	maps.DeleteFunc(dir.specs, func(path string, _ writtenSpec) bool {
		matches, _ := filepath.Match(pattern, path) // The caller's Glob reports a bad pattern.
		return matches
	})
}
