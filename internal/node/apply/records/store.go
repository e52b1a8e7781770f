package records

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
)

// version changes only when an older release would misread a record.
const version = 1

// ErrVersion marks a record that this release must neither read nor overwrite.
var ErrVersion = errors.New("it is from another release of hwrules; run that release or a later one")

// Store is where a host keeps its records.
type Store struct {
	RunDir, StateDir string
	BootID           string
}

// Lock excludes every other hwrules-apply on the host. Reading needs no lock, since records are replaced whole.
func (s Store) Lock(ctx context.Context) (unlock func(), err error) {
	lock := flock.New(filepath.Join(s.RunDir, "lock"))
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return nil, fmt.Errorf("locking the host's records: %w", err)
	}
	// Exiting releases the lock too.
	return func() { _ = lock.Unlock() }, nil
}

// Boot reads this boot's record. Where /run is on a disk, the file may be from an earlier boot, and then counts as empty.
func (s Store) Boot() (*Boot, error) {
	var boot Boot
	if err := read(s.bootFile(), &boot); err != nil {
		return nil, err
	}
	if boot.BootID != s.BootID {
		return NewBoot(s.BootID), nil
	}
	var added bootAdditionsFile
	if err := read(s.bootAdditionsFile(), &added); err != nil {
		return nil, err
	}
	if added.BootID == s.BootID {
		boot.BootAdditions = added.BootAdditions
	}
	return boot.withMaps(), nil
}

// NewBoot returns the record of a boot in which hwrules has done nothing.
func NewBoot(id string) *Boot { return (&Boot{Version: version, BootID: id}).withMaps() }

func (b *Boot) withMaps() *Boot {
	b.Holdings, b.Loaded = orEmpty(b.Holdings), orEmpty(b.Loaded)
	b.Bound, b.MadeVFs, b.Installed = orEmpty(b.Bound), orEmpty(b.MadeVFs), orEmpty(b.Installed)
	b.Daemons, b.StartsAfter, b.InstalledOver = orEmpty(b.Daemons), orEmpty(b.StartsAfter), orEmpty(b.InstalledOver)
	return b
}

// Persistent reads the record that survives a reboot.
func (s Store) Persistent() (*Persistent, error) {
	persistent := Persistent{Version: version}
	var added persistentAdditionsFile
	if err := errors.Join(read(s.persistentFile(), &persistent), read(s.persistentAdditionsFile(), &added)); err != nil {
		return nil, err
	}
	persistent.Settled, persistent.Blocked, persistent.FirmwareSums = orEmpty(added.Settled), orEmpty(added.Blocked), orEmpty(added.FirmwareSums)
	persistent.Grants, persistent.Persisted = orEmpty(persistent.Grants), orEmpty(persistent.Persisted)
	persistent.Firmware, persistent.Split = orEmpty(persistent.Firmware), orEmpty(persistent.Split)
	return &persistent, nil
}

// SaveBoot replaces this boot's record. The caller must have held the lock since reading it.
func (s Store) SaveBoot(boot *Boot) error {
	if err := write(s.bootAdditionsFile(), &bootAdditionsFile{version, boot.BootID, boot.BootAdditions}); err != nil {
		return err
	}
	return write(s.bootFile(), boot)
}

// SavePersistent replaces the persistent record. The caller must have held the lock since reading it.
func (s Store) SavePersistent(persistent *Persistent) error {
	if err := write(s.persistentAdditionsFile(), &persistentAdditionsFile{version, persistent.PersistentAdditions}); err != nil {
		return err
	}
	return write(s.persistentFile(), persistent)
}

func (s Store) bootFile() string       { return filepath.Join(s.RunDir, "boot.json") }
func (s Store) persistentFile() string { return filepath.Join(s.StateDir, "lasting.json") }

func (s Store) bootAdditionsFile() string { return filepath.Join(s.RunDir, "boot-additions.json") }
func (s Store) persistentAdditionsFile() string {
	return filepath.Join(s.StateDir, "lasting-additions.json")
}

type stored interface {
	Boot | Persistent | bootAdditionsFile | persistentAdditionsFile
}

func read[T stored](file string, record *T) error {
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	var head struct {
		Version int `json:"version"`
	}
	if err = json.Unmarshal(data, &head); err == nil {
		if head.Version != version {
			return fmt.Errorf("%s has version %d: %w", file, head.Version, ErrVersion)
		}
		err = json.Unmarshal(data, record)
	}
	if err != nil {
		return fmt.Errorf("%s is damaged: %w; remove it from the host, and hwrules forgets what it did there", file, err)
	}
	return nil
}

func write[T stored](file string, record *T) error {
	data, err := json.MarshalIndent(record, "", "  ")
	if err != nil {
		return err
	}
	data = append(data, '\n')
	if old, err := os.ReadFile(file); err == nil && bytes.Equal(old, data) {
		return nil
	}
	// The mode lets hwrules-wait, which runs as the user nobody, read the file.
	// The temporary file goes beside it, because the container's own root is read-only.
	return renameio.WriteFile(file, data, 0o644, renameio.WithTempDir(filepath.Dir(file)), renameio.WithStaticPermissions(0o644))
}

func orEmpty[V any](m map[string]V) map[string]V {
	if m == nil {
		return map[string]V{}
	}
	return m
}
