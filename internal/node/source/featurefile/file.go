package featurefile

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"time"
)

const (
	// DefaultDir is where nfd-worker looks.
	DefaultDir = "/etc/kubernetes/node-feature-discovery/features.d"
	// Name is the file's name in that directory.
	Name = "hwrules"
	// TouchDelay is how long after a write to call Touch. Once nfd-worker has seen a change,
	// it discards the directory's events for up to a second, and does not look again.
	TouchDelay = 1050 * time.Millisecond

	// lifetime is short enough to clear the labels after an uninstall, and long enough for reboots, image pulls and repairs.
	lifetime   = 7 * 24 * time.Hour
	renewAfter = 24 * time.Hour

	// stagingDir is hidden, so NFD does not read it, and is a directory, so that
	// writing in it causes no event in features.d, of which NFD handles only one a second.
	stagingDir = ".hwrules"
	// mode lets nfd-worker, which runs as nobody, read the file.
	mode = 0o644
)

// File is the feature file in a directory. Nothing here removes it: labels must outlive the source.
type File struct {
	Dir string
}

func (f File) path() string { return filepath.Join(f.Dir, Name) }

// overflowPath names a further file, for the features that do not fit. They are counted from 1.
func (f File) overflowPath(number int) string { return fmt.Sprint(f.path(), ".", number) }

// Read returns no labels if the file is absent or unreadable.
func (f File) Read() Content { return read(f.path()) }

func read(path string) Content {
	data, _ := os.ReadFile(path)
	return decode(data)
}

// Sync makes the files hold this content, and reports whether it had to write.
func (f File) Sync(content Content, now time.Time) (wrote bool, _ error) {
	files := content.split()
	var errs []error
	for number := len(files); os.Remove(f.overflowPath(number)) == nil; number++ {
		wrote = true
	}
	// The labels come first, since nfd-worker reads the directory at the first change and then not for a second.
	for number, file := range files {
		path := f.path()
		if number > 0 {
			path = f.overflowPath(number)
		}
		if info, err := os.Stat(path); err == nil && info.Mode() == mode && read(path).upToDate(file, now) {
			continue
		}
		file.Expiry = now.Add(lifetime)
		err := f.replace(path, file.encode())
		wrote, errs = wrote || err == nil, append(errs, err)
	}
	return wrote, errors.Join(errs...)
}

// upToDate reports whether a file has what is wanted and needs no renewal yet.
// It allows for a clock that has jumped forwards or backwards, as on boards without a battery.
func (c Content) upToDate(wanted Content, now time.Time) bool {
	age := lifetime - c.Expiry.Sub(now)
	return maps.Equal(c.Labels, wanted.Labels) && maps.Equal(c.Features, wanted.Features) && -renewAfter < age && age < renewAfter
}

// Touch makes nfd-worker read the file again.
func (f File) Touch(now time.Time) error {
	return os.Chtimes(f.path(), now, now)
}

func (f File) replace(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Join(f.Dir, stagingDir), 0o755); err != nil {
		return err
	}
	staged, err := os.OpenFile(filepath.Join(f.Dir, stagingDir, Name), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	if err != nil {
		return err
	}
	_, err = staged.Write(data)
	// Chmod overrules the umask. Sync keeps a power cut from leaving an empty file.
	if err := errors.Join(err, staged.Chmod(mode), staged.Sync(), staged.Close()); err != nil {
		return err
	}
	return os.Rename(staged.Name(), path)
}
