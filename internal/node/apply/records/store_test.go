package records

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/hwrules/hwrules/internal/node/protocol"
)

// Hosts keep these files across upgrades. Never edit a fixture: add a version.
func TestVersion1(t *testing.T) {
	level, address := map[string]string{"level": "1"}, []string{"0000:01:00.0"}
	wantBoot := &Boot{
		Version: 1, BootID: "boot-1",
		Holdings: map[string]Holding{"coral": {
			HostState: "abc", Applied: true, Verified: true,
			Modules: []Module{{Name: "gasket", Dependency: true, Builtin: true}, {Name: "apex", Image: "apex:1", Parameters: level}},
			Remove:  []string{"old"}, Modaliases: []string{"pci:v1"}, Addresses: address,
		}},
		Loaded:    map[string]Loaded{"apex": {Inode: 7, Image: "apex:1", Parameters: level}},
		Bound:     map[string]string{address[0]: "e1000e"},
		MadeVFs:   map[string]bool{},
		Installed: map[string]string{"coral": "abc"},

		BootAdditions: NewBoot("").BootAdditions,
	}
	wantPersistent := &Persistent{
		Version:   1,
		Grants:    map[string]Grant{"coral": {HostState: "abc", Addresses: address}},
		Persisted: map[string]Persisted{"coral": {Parameters: map[string]map[string]string{"apex": level}}},
		Firmware:  map[string][]string{"coral": {"/var/lib/hwrules/firmware/apex.bin"}},
		Split:     map[string][]string{},

		PersistentAdditions: PersistentAdditions{Settled: map[string]string{}, Blocked: map[string][]string{}, FirmwareSums: map[string][]string{}},
	}

	fixtures := Store{RunDir: "testdata/v1", StateDir: "testdata/v1", BootID: "boot-1"}
	boot, bootErr := fixtures.Boot()
	persistent, persistentErr := fixtures.Persistent()
	if diff := cmp.Diff(wantBoot, boot) + cmp.Diff(wantPersistent, persistent); diff != "" {
		t.Errorf("reading (%v, %v):\n%s", bootErr, persistentErr, diff)
	}

	dir := t.TempDir()
	store := Store{RunDir: dir, StateDir: dir}
	if err := errors.Join(store.SaveBoot(wantBoot), store.SavePersistent(wantPersistent)); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"boot.json", "lasting.json"} {
		want, _ := os.ReadFile(filepath.Join("testdata/v1", name))
		// The boot of a persisted file means nothing, and is no longer written.
		want = bytes.Replace(want, []byte("\n      \"bootID\": \"boot-1\","), nil, 1)
		got, err := os.ReadFile(filepath.Join(dir, name))
		if diff := cmp.Diff(string(want), string(got)); diff != "" || err != nil {
			t.Errorf("writing %s (%v):\n%s", name, err, diff)
		}
	}
}

func TestEarlierBootIsEmpty(t *testing.T) {
	boot, err := Store{RunDir: "testdata/v1", BootID: "boot-2"}.Boot()
	if err != nil || len(boot.Holdings)+len(boot.Installed) > 0 || boot.BootID != "boot-2" {
		t.Errorf("got %+v, %v", boot, err)
	}
}

func TestUnknownVersionIsAnError(t *testing.T) {
	store := Store{StateDir: t.TempDir()}
	if err := os.WriteFile(store.persistentFile(), []byte(`{"version":2,"grants":[]}`), 0o644); err != nil {
		t.Fatal(err)
	}
	if _, err := store.Persistent(); !errors.Is(err, ErrVersion) {
		t.Errorf("got %v", err)
	}
}

func TestLockExcludes(t *testing.T) {
	store := Store{RunDir: t.TempDir()}
	unlock, err := store.Lock(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer unlock()
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := store.Lock(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a second lock gave %v", err)
	}
}

func TestVersion1WithVirtualFunctions(t *testing.T) {
	boot, err := Store{RunDir: "testdata/v1-sriov", BootID: "boot-1"}.Boot()
	if err != nil || !boot.MadeVFs["0000:01:00.0"] || boot.Holdings["nic"].NumVFs["0000:01:00.0"] != 8 || len(boot.Holdings["nic"].CardsWithNewVFs) != 1 {
		t.Errorf("it reads as %+v, %v", boot, err)
	}
}

func TestSplitCardsOpen(t *testing.T) {
	got, err := Store{StateDir: "testdata/v1-sriov"}.Persistent()
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(map[string][]string{"nic": {"0000:01:00.0"}}, got.Split); diff != "" {
		t.Error(diff)
	}
}

// The fixture's other two files are as a release leaves them that knows no additions.
func TestAdditionsOpenBesideAnEarlierReleasesRecords(t *testing.T) {
	store := Store{RunDir: "testdata/v1-additions", StateDir: "testdata/v1-additions", BootID: "boot-1"}
	wantBoot := BootAdditions{
		Settings: []Setting{{
			Path: "devices/card/partition", Name: "partition of card", Inode: 9, Original: "SPX", Value: "CPX",
			Holders: map[string]Holder{"split": {Attribute: "partition", Disruptive: true}},
		}},
		Daemons:       map[string]Daemon{"gpu": {Starts: 1, Modules: []Module{{Name: "nvidia"}}, Awaited: true}},
		StartsAfter:   map[string][]string{"gpu": {"nic"}},
		InstalledOver: map[string]map[string]string{"mig": {"gpu": "1 7"}},
	}
	wantPersistent := PersistentAdditions{
		Settled: map[string]string{"split": "def"}, Blocked: map[string][]string{"fork": {"i915"}},
		FirmwareSums: map[string][]string{"/var/lib/firmware/apex.bin": {protocol.Checksum([]byte("one"))}},
	}
	boot, bootErr := store.Boot()
	persistent, persistentErr := store.Persistent()
	if err := errors.Join(bootErr, persistentErr); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(wantBoot, boot.BootAdditions) + cmp.Diff(wantPersistent, persistent.PersistentAdditions); diff != "" {
		t.Error(diff)
	}
}
