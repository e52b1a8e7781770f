package featurefile

import (
	"errors"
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

// Read returns no labels if the file is absent or unreadable.
func (f File) Read() Content {
	data, _ := os.ReadFile(f.path())
	return decode(data)
}

// Sync makes the file hold these labels, and reports whether it had to write.
func (f File) Sync(labels map[string]string, now time.Time) (bool, error) {
	if info, err := os.Stat(f.path()); err == nil && info.Mode() == mode && f.Read().upToDate(labels, now) {
		return false, nil
	}
	err := f.replace(Content{Labels: labels, Expiry: now.Add(lifetime)}.encode())
	return err == nil, err
}

// upToDate reports whether the file has these labels and needs no renewal yet.
// It allows for a clock that has jumped forwards or backwards, as on boards without a battery.
func (c Content) upToDate(labels map[string]string, now time.Time) bool {
	age := lifetime - c.Expiry.Sub(now)
	return maps.Equal(c.Labels, labels) && -renewAfter < age && age < renewAfter
}

// Touch makes nfd-worker read the file again.
func (f File) Touch(now time.Time) error {
	return os.Chtimes(f.path(), now, now)
}

func (f File) replace(data []byte) error {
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
	return os.Rename(staged.Name(), f.path())
}
