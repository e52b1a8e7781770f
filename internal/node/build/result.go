package build

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/hwrules/hwrules/internal/node/bundle"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// Result is a build whose modules and firmware are checked and in memory.
type Result struct {
	*bundle.Bundle
	firmware map[string][]byte
	// downloads are files in dir.
	dir       string
	downloads []string
}

// ReadResult reads Builder.Output.
func ReadResult(output, kernel string, recipe protocol.Recipe) (*Result, error) {
	result, err := read(output, modulesDir, kernel, recipe)
	if errors.Is(err, bundle.ErrNoModules) || errors.Is(err, fs.ErrNotExist) {
		return nil, errors.New("the build made no module; check directory, or leave the modules below it with command")
	}
	return result, err
}

// Read reads a kept build.
func (s Store) Read(key string, recipe protocol.Recipe) (*Result, error) {
	return read(filepath.Join(s.Dir, key), "lib", s.Kernel, recipe)
}

// Modules reads only those of a kept build.
func (s Store) Modules(key string) (*bundle.Bundle, error) {
	return bundle.Read(os.DirFS(filepath.Join(s.Dir, key, "lib")), s.Kernel)
}

// read follows no link out of the directory. The source's scripts could have left one that leads to the signing key.
func read(dir, modulesIn, kernel string, recipe protocol.Recipe) (*Result, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	modules, _ := fs.Sub(root.FS(), modulesIn) // The name is valid.
	result := &Result{dir: dir, downloads: downloadsOf(recipe)}
	if result.Bundle, err = bundle.Read(modules, kernel); err != nil {
		return nil, err
	}
	result.firmware, err = readFirmware(root.FS())
	return result, err
}

func readFirmware(dir fs.FS) (map[string][]byte, error) {
	files, total := map[string][]byte{}, int64(0)
	err := fs.WalkDir(dir, firmwareDir, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		if total += info.Size(); total > bundle.MaxSize {
			return fmt.Errorf("the firmware has more than %d GiB", bundle.MaxSize>>30)
		}
		files[name], err = fs.ReadFile(dir, name)
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return files, nil
	}
	return files, err
}

func (r *Result) copyDownloads(dir string) error {
	root, err := os.OpenRoot(r.dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	// A download that is absent is passed over, since the build is good without it.
	for _, name := range r.downloads {
		if err := copyDownload(root.FS(), dir, name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
