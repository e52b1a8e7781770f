package recording_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/hwrules/hwrules/internal/hardware/recording"
	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/hardware/sysfs/sysfstest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newTree(t *testing.T, files map[string]string, devices ...sysfs.Device) string {
	t.Helper()
	tree, err := sysfstest.New(t.TempDir(), devices...)
	must(t, err)
	must(t, tree.Write(files))
	return tree.Root
}

// replay returns the root of a tree's unpacked recording, and the uncompressed archive.
func replay(t *testing.T, root string) (copied, archive string) {
	t.Helper()
	var file bytes.Buffer
	_, err := recording.Write(&file, root)
	must(t, err)
	plain, err := gzip.NewReader(bytes.NewReader(file.Bytes()))
	must(t, err)
	data, err := io.ReadAll(plain)
	must(t, err)
	dir := t.TempDir()
	must(t, recording.Unpack(&file, dir))
	return filepath.Join(dir, "sys"), string(data)
}

func scan(root string) sysfs.Result {
	return sysfs.Scan(root, "/dev/*", "/dev/*/*", "/dev/*/*/*", "/dev/*/*/*/*")
}

func expectSameScan(t *testing.T, original, copied string) {
	t.Helper()
	if diff := cmp.Diff(scan(original), scan(copied), cmpopts.IgnoreFields(sysfs.Device{}, "Path", "Serial")); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff((&sysfs.Scanner{Root: original}).NumbersInUse(), (&sysfs.Scanner{Root: copied}).NumbersInUse()); diff != "" {
		t.Error(diff)
	}
}

func stick(port, serial string) sysfs.Device {
	d := sysfstest.USB(port, "1cf1", "0030")
	d.Serial = serial
	return d
}

func TestARecordingScansAsTheOriginal(t *testing.T) {
	root := newTree(t, map[string]string{
		"module/cdc_acm/refcnt":                               "1",
		"devices/platform/rknn/accel/accel0/uevent":           "DEVNAME=accel/accel0",
		"devices/virtual/hailo_chardev/hailo0/uevent":         "DEVNAME=hailo0",
		"devices/virtual/hailo_chardev/hailo0/board_location": "0000:02:00.0",
		"devices/pci0000:00/0000:02:00.0/driver":              "->/sys/bus/pci/drivers/hailo",
	},
		sysfs.Device{
			Bus: sysfs.PCI, Address: "0000:01:00.0", Vendor: "8086", Product: "56c0", Class: "038000", Driver: "i915",
			SubsystemVendor: "8086", SubsystemProduct: "4905", Modalias: "pci:v00008086", IOMMUGroup: "12", NUMANode: new(0),
			BootVGA: true, TotalVFs: 31, NumVFs: 1,
			Nodes: []sysfs.Node{{Subsystem: "drm", Path: "/dev/dri/renderD128", Number: sysfs.Number{Major: 226, Minor: 128}}},
		},
		sysfs.Device{Bus: sysfs.PCI, Address: "0000:01:00.1", Vendor: "8086", Product: "56c0", PhysFn: "0000:01:00.0", Driver: "vfio-pci", IOMMUGroup: "13"},
		sysfstest.PCI("0000:02:00.0", "1e60", "2864", "0b40"),
		sysfstest.Platform("fdab0000.npu", "rockchip,rk3588-rknn-core", "vendor,old"),
		sysfstest.USB("1-1", "0bda", "5411"),
		sysfs.Device{
			Bus: sysfs.USB, Address: "1-1.2", Vendor: "1cf1", Product: "0030", Class: "02", Subclass: "02", Protocol: "01", Driver: "usb",
			Manufacturer: "dresden elektronik", ProductName: "Con\nBee", Serial: "DE1", PeerPort: "2-1",
			Interfaces: []sysfs.Interface{{Class: "02", Subclass: "02", Protocol: "ff", Name: "control", Driver: "cdc_acm", Modalias: "usb:v1CF1"}, {Number: 1, Class: "0a"}},
			Nodes: []sysfs.Node{
				{Subsystem: "usb", Path: "/dev/bus/usb/001/003", Own: true, Number: sysfs.Number{Major: 189, Minor: 2}},
				{Subsystem: "tty", Path: "/dev/ttyACM0", Interface: new(1), Number: sysfs.Number{Major: 166}},
			},
		},
		sysfstest.Dev("misc", "/dev/net/tun", 10, 200), sysfstest.Dev("vfio", "/dev/vfio/13", 240, 0), sysfstest.Dev("block", "/dev/loop0", 7, 0),
	)
	copied, _ := replay(t, root)
	expectSameScan(t, root, copied)

	// A field that the tree leaves empty could be missing from recordings unnoticed.
	devices := scan(copied).Devices
	for field := range reflect.TypeFor[sysfs.Device]().Fields() {
		if !slices.ContainsFunc(devices, func(d sysfs.Device) bool { return !reflect.ValueOf(d).FieldByIndex(field.Index).IsZero() }) {
			t.Errorf("no recorded device has %s", field.Name)
		}
	}
}

func TestATreeWithoutLinksIsRecorded(t *testing.T) {
	root := newTree(t, map[string]string{
		"bus/usb/devices/1-1/idVendor": "1234", "bus/usb/devices/1-1/idProduct": "5678",
		"bus/usb/devices/1-1/1-1:1.0/bInterfaceClass": "ff", "bus/usb/devices/1-1/1-1:1.0/tty/ttyUSB0/uevent": "DEVNAME=ttyUSB0",
		"devices/virtual/misc/kvm/uevent": "DEVNAME=kvm",
	})
	copied, _ := replay(t, root)
	expectSameScan(t, root, copied)
	if got := scan(copied).Devices; len(got) != 2 {
		t.Errorf("got %+v, want the stick and /dev/kvm", got)
	}
}

func TestEqualSerialsStayEqual(t *testing.T) {
	copied, _ := replay(t, newTree(t, nil, stick("1-1", "B"), stick("1-2", "A"), stick("1-3", "B"), stick("1-4", ""), stick("1-5", "SERIAL-001")))
	var got []string
	for _, d := range scan(copied).Devices {
		got = append(got, d.Serial)
	}
	if diff := cmp.Diff([]string{"SERIAL-001", "SERIAL-002", "SERIAL-001", "", "SERIAL-003"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestNothingPrivateIsRecorded(t *testing.T) {
	const uuid, mac, serial = "83b8f4f2-509f-382f-3c1e-e6bfe0fa1001", "00:1b:44:11:3a:b7", "DE2400001"
	const card, nic = "devices/pci0000:00/0000:01:00.0/", "devices/usb/1-1/1-1:1.0/net/enx001b44113ab7/"
	named, modelled := stick("1-1", serial), stick("1-2", "SLZB-06")
	named.ProductName, named.Interfaces[0].Name, modelled.ProductName = "Stick "+serial, "Port of "+serial, "SLZB-06"
	root := newTree(t, map[string]string{
		card + uuid + "/vfio-dev/vfio0/uevent":            "DEVNAME=vfio/devices/vfio0\nMAJOR=511\nMINOR=0",
		"dev/char/511:0":                                  "->../../" + card + uuid + "/vfio-dev/vfio0",
		card + "nvme/nvme0/uevent":                        "DEVNAME=nvme0\nNVME_HOST_TRADDR=secret",
		card + "nvme/nvme0/serial":                        "secret",
		card + "vpd":                                      "secret",
		card + "hid-" + mac + "/hidraw/hidraw0/uevent":    "DEVNAME=hidraw0\nHID_UNIQ=" + mac,
		nic + "address":                                   mac,
		nic + "macvtap/tap5/uevent":                       "DEVNAME=tap5",
		"devices/virtual/dmi/id/product_uuid":             uuid,
		"devices/virtual/dmi/id/modalias":                 "secret",
		"devices/virtual/net/secret-bridge/uevent":        "INTERFACE=secret-bridge",
		"module/nfs/parameters/nfs4_unique_id":            "secret",
		"devices/virtual/block/dm-0/uevent":               "DEVNAME=dm-0\nPARTNAME=secret",
		"devices/virtual/block/dm-0/dm/name":              "secret",
		"devices/virtual/block/dm-0/" + uuid + "/nothing": "",
	}, sysfstest.PCI("0000:01:00.0", "10de", "2330", "0302"), named, modelled)

	copied, archive := replay(t, root)
	for _, private := range []string{uuid, mac, serial, "001b44113ab7", "secret", root} {
		if strings.Contains(archive, private) {
			t.Errorf("the recording holds %s", private)
		}
	}
	got := scan(copied).Devices
	if len(got) != 4 || len(got[0].Nodes) != 3 || got[1].ProductName != "Stick SERIAL-001" || len(got[1].Nodes) != 1 || got[2].ProductName != "SLZB-06" || got[3].Address != "/dev/vfio/devices/vfio0" {
		t.Errorf("more than what is private was lost: %+v", got)
	}
}

func TestASerialIsHiddenInAnySpelling(t *testing.T) {
	for serial, name := range map[string]string{
		"DE24A0001F": "Stick de24a0001f", "00:1B:44:11:3A:B7": "Radio-001b44113ab7", "001B44113AB7": "Radio 00-1B-44-11-3A-B7", "": "Plug 001B44113AB7", "abcdefab": "ABCDEFAB",
		"1": "83b8f4f2-509f-382f-3c1e-e6bfe0fa1001",
	} {
		d := stick("1-1", serial)
		d.ProductName = name
		copied, _ := replay(t, newTree(t, nil, d))
		if got := scan(copied).Devices[0].ProductName; !regexp.MustCompile(`^([A-Z][a-z]+.)?(SERIAL|hidden)-001$`).MatchString(got) {
			t.Errorf("%q, with serial %q, is recorded as %q", name, serial, got)
		}
	}
}

func TestARecordingKeepsWhatTiesNodesAndUsesToDevices(t *testing.T) {
	const pci = "devices/pci0000:00/"
	root := newTree(t, map[string]string{
		pci + "0000:01:00.0/nvme/nvme0/uevent":                       "DEVNAME=nvme0",
		"devices/virtual/nvme-subsystem/nvme-subsys0/nvme0":          "->../../../pci0000:00/0000:01:00.0/nvme/nvme0",
		"devices/virtual/nvme-subsystem/nvme-subsys0/nvme0n1/uevent": "DEVNAME=nvme0n1",
		"devices/virtual/nvme-subsystem/nvme-subsys0/nvme0n1/stat":   "9 0 0 0 7 0",
		"dev/block/259:0":                                     "->../../devices/virtual/nvme-subsystem/nvme-subsys0/nvme0n1",
		pci + "0000:02:00.0/net/eth0/operstate":               "up",
		"class/net/eth0":                                      "->../../" + pci + "0000:02:00.0/net/eth0",
		pci + "0000:03:00.0/vfio-dev/vfio0/uevent":            "",
		pci + "0000:04:00.0/current_compute_partition":        "DPX",
		pci + "0000:04:00.0/drm/renderD128/uevent":            "DEVNAME=dri/renderD128\nMINOR=128",
		"devices/platform/amdgpu_xcp_0/drm/renderD129/uevent": "DEVNAME=dri/renderD129\nMINOR=129",
	}, sysfstest.PCI("0000:01:00.0", "144d", "a808", "0108"), sysfstest.PCI("0000:02:00.0", "8086", "1521", "02"),
		sysfstest.PCI("0000:03:00.0", "10de", "26b9", "0302"), sysfstest.PCI("0000:04:00.0", "1002", "74a1", "12"))
	copied, _ := replay(t, root)
	expectSameScan(t, root, copied)
	scanner, devices := &sysfs.Scanner{Root: copied}, scan(copied).Devices
	uses := scanner.HostUses()
	got := fmt.Sprint(len(devices[0].Nodes), " ", uses.Of(devices[0]), "; ", uses.Of(devices[1]), "; ", devices[2].IsOnVFIO(), len(scanner.Partitions(devices[3])))
	if want := "2 its disk nvme0n1 has been written to since it appeared; its network interface eth0 is up; true 1"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestWhatCannotBeRecorded(t *testing.T) {
	elsewhere := filepath.Join(newTree(t, nil, stick("1-1", "")), "devices/usb/1-1")
	for root, want := range map[string]string{
		t.TempDir(): "is not a sysfs",
		newTree(t, map[string]string{"bus/usb/devices/1-1": "->" + elsewhere}): "outside the tree",
	} {
		if _, err := recording.Write(io.Discard, root); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
