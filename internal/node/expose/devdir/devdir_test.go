package devdir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/hardware/sysfs/sysfstest"
	"github.com/hwrules/hwrules/internal/node/expose"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/pkg/device"
)

// newDir writes a node as a file that holds its numbers. The node lab makes real ones.
func newDir(t *testing.T) Dir {
	return Dir{Path: t.TempDir(), Mknod: func(path string, _ uint32, device int) error {
		return os.WriteFile(path, fmt.Appendf(nil, "%d:%d", unix.Major(uint64(device)), unix.Minor(uint64(device))), 0o600)
	}}
}

func gadget(port string, number uint32, serial string) sysfs.Device {
	d := sysfstest.USB(port, "1209", "0001")
	d.Serial = serial
	d.Nodes = []sysfs.Node{{Subsystem: "usb", Path: fmt.Sprintf("/dev/bus/usb/001/%03d", number), Own: true, Number: sysfs.Number{Major: 189, Minor: number - 1}}}
	return d
}

// update is one scan by a plugin that has just started.
func update(t *testing.T, dir Dir, block protocol.Expose, devices ...sysfs.Device) (expose.Inventory, error) {
	t.Helper()
	block.Device = "d"
	resource, err := expose.New(protocol.Spec{Rule: "rule", Expose: &block, Devices: map[string]device.Spec{
		"d": {Match: []device.Match{{USB: &device.USB{Vendor: device.Values{"1209"}}}}},
	}})
	must(t, err)
	tree, err := sysfstest.New(t.TempDir(), devices...)
	must(t, err)
	machine, err := resource.Scan(&sysfs.Scanner{Root: tree.Root}, "node-1")
	must(t, err)
	return dir.Update(resource, machine)
}

func mustUpdate(t *testing.T, dir Dir, block protocol.Expose, devices ...sysfs.Device) expose.Inventory {
	t.Helper()
	inventory, err := update(t, dir, block, devices...)
	must(t, err)
	return inventory
}

// files describes each node below a directory that a container's user could open, and each link but those on into sysfs.
func files(t *testing.T, dir Dir, below string) map[string]string {
	t.Helper()
	found := map[string]string{}
	root := filepath.Join(dir.Path, below)
	must(t, fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		switch {
		case err != nil || strings.Contains(name, ".sysfs/"):
		case entry.Type() == fs.ModeSymlink:
			found[name], err = os.Readlink(filepath.Join(root, name))
		case entry.IsDir() && info.Mode().Perm() != 0o755:
			err = fmt.Errorf("%s has mode %s", name, info.Mode())
		case info.Mode() == 0o666:
			var numbers []byte
			numbers, err = os.ReadFile(filepath.Join(root, name))
			found[name] = string(numbers)
		}
		return err
	}))
	return found
}

var following = protocol.Expose{Resource: "hwrules.io/a", Follow: true}

func TestAMountedDirectoryStaysWhileItsNodesChange(t *testing.T) {
	defer unix.Umask(unix.Umask(0o077))
	const mounted = "hwrules.io/a/usb-1-1/all"
	dir := newDir(t)
	mustUpdate(t, dir, following, gadget("1-1", 2, ""))
	// An open directory keeps its inode from being used again.
	before, err := os.Open(filepath.Join(dir.Path, mounted))
	must(t, err)
	defer before.Close()

	mustUpdate(t, dir, following)
	expect(t, "nodes while it is unplugged", files(t, dir, "hwrules.io/a/usb-1-1"), map[string]string{})
	expect(t, "links while it is unplugged", files(t, dir, expose.USBLinksDir), map[string]string{})

	mustUpdate(t, dir, following, gadget("1-1", 3, ""))
	expect(t, "nodes", files(t, dir, mounted), map[string]string{"bus/usb/001/003": "189:2"})
	expect(t, "links", files(t, dir, expose.USBLinksDir), map[string]string{"001/003": "/dev/exposed/hwrules.io/a/usb-1-1/bus/usb/001/003"})
	was, wasErr := before.Stat()
	is, isErr := os.Stat(filepath.Join(dir.Path, mounted))
	must(t, errors.Join(wasErr, isErr))
	expect(t, "whether it is the same directory", os.SameFile(was, is), true)
}

func TestOnlyRootEntersOnTheHost(t *testing.T) {
	dir := newDir(t)
	must(t, os.Chmod(dir.Path, 0o755))
	mustUpdate(t, dir, following)
	info, err := os.Stat(dir.Path)
	must(t, err)
	expect(t, "mode", info.Mode().Perm(), fs.FileMode(0o700))
}

func TestResourcesShareTheLinks(t *testing.T) {
	dir, other := newDir(t), protocol.Expose{Resource: "hwrules.io/ab"}
	mustUpdate(t, dir, other, gadget("1-2", 3, ""), gadget("1-3", 4, ""))
	// The other rule has left, and one of its numbers has gone to this resource's device.
	keyboard := gadget("1-4", 5, "")
	keyboard.Vendor = "046d"
	mustUpdate(t, dir, following, gadget("1-1", 4, ""), keyboard)
	expect(t, "links", files(t, dir, expose.USBLinksDir), map[string]string{
		"001/003": "/dev/exposed/hwrules.io/ab/usb-1-2/bus/usb/001/003",
		"001/004": "/dev/exposed/hwrules.io/a/usb-1-1/bus/usb/001/004",
		"001/005": "/dev/exposed/.host/001/005",
	})
}

func TestATwinKeepsItsIDThroughARestart(t *testing.T) {
	dir := newDir(t)
	mustUpdate(t, dir, following, gadget("1-1", 2, "0001"), gadget("1-2", 3, "0001"))
	expect(t, "id", mustUpdate(t, dir, following, gadget("1-2", 3, "0001")).Devices[0].ID, "usb-1-2")
}

func withRecord(t *testing.T, content []byte) Dir {
	t.Helper()
	dir := newDir(t)
	must(t, os.MkdirAll(filepath.Join(dir.Path, following.Resource), 0o755))
	must(t, os.WriteFile(filepath.Join(dir.Path, following.Resource, recordName), content, 0o600))
	return dir
}

func TestARecordOfVersion1Opens(t *testing.T) {
	stored, err := os.ReadFile("testdata/devices-v1.json")
	must(t, err)
	dir := withRecord(t, stored)
	mustUpdate(t, dir, following)
	expect(t, "identities", dir.Records()[0].Devices, []expose.Identity{
		{ID: "also"},
		{ID: "serial-A", Bus: sysfs.USB, Address: "1-1", Model: "1209:0001", Serial: "A", HadTTY: true, Followed: []sysfs.Number{{Major: 189, Minor: 1}, {Major: 166}}},
		{ID: "usb-1-2", Bus: sysfs.USB, Address: "1-2", Model: "1209:0001"},
	})
}

func TestAnUnreadableRecordIsKept(t *testing.T) {
	for content, want := range map[string]string{`{"version": 1, "dev`: "is damaged", `{"version": 2}`: "has version 2"} {
		dir := withRecord(t, []byte(content))
		if _, err := update(t, dir, following, gadget("1-1", 2, "")); err == nil || !strings.Contains(err.Error(), recordName+" "+want) {
			t.Errorf("%s gave %v", content, err)
		}
		kept, err := os.ReadFile(filepath.Join(dir.Path, following.Resource, recordName))
		must(t, err)
		expect(t, "the record", string(kept), content)
	}
}

func expect(t *testing.T, what string, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestARecordWithHistoriesOpensWhole(t *testing.T) {
	stored, err := os.ReadFile("testdata/devices-v1-histories.json")
	must(t, err)
	dir := withRecord(t, stored)
	must(t, writeFile(dir.recordFile(following.Resource), storedRecord{versioned{recordVersion}, dir.Records()[0]}))
	again, err := os.ReadFile(dir.recordFile(following.Resource))
	must(t, err)
	expect(t, "the record, written again", string(again), string(stored))
}

func TestTheFirstDeviceOfVersion1KeepsTheResource(t *testing.T) {
	stored, err := os.ReadFile("testdata/distinct-v1.json")
	must(t, err)
	dir := newDir(t)
	dir.DistinctPath = t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir.DistinctPath, "rule.json"), stored, 0o600))
	inventory := mustUpdate(t, dir, protocol.Expose{Resource: "hwrules.io/a", Shares: 1, Distinct: true}, gadget("1-1", 2, "B"), gadget("1-2", 3, "A"))
	expect(t, "whether each is withheld", []bool{inventory.Device("serial-A").Withheld != "", inventory.Device("serial-B").Withheld != ""}, []bool{false, true})
	kept, err := os.ReadFile(filepath.Join(dir.DistinctPath, "rule.json"))
	must(t, err)
	expect(t, "the record", string(kept), string(stored))
}
