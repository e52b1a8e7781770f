package match_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/hwrules/hwrules/internal/config/devicedoc"
	"github.com/hwrules/hwrules/internal/hardware/match"
	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/hardware/sysfs/sysfstest"
	"github.com/hwrules/hwrules/pkg/device"
	"github.com/hwrules/hwrules/pkg/label"
)

var machine = sysfs.Result{Modules: map[string]bool{"vfio_pci": true}, Devices: []sysfs.Device{
	{Bus: sysfs.PCI, Address: "gpu", Vendor: "8086", Product: "46d1", Class: "030000", SubsystemVendor: "1028", SubsystemProduct: "0001"},
	{Bus: sysfs.PCI, Address: "nic", Vendor: "8086", Product: "1521", Class: "020000", TotalVFs: 7, NumVFs: 2},
	{Bus: sysfs.Platform, Address: "npu", Compatible: []string{"acme,v2", "acme,npu"}},
	{Bus: sysfs.USB, Address: "1-1", Vendor: "8086", Product: "0030", Class: "ef", Serial: "AB", Interfaces: []sysfs.Interface{{Class: "0e"}}},
	{Bus: sysfs.USB, Address: "1-2", Vendor: "0403", Product: "6015", Class: "00", Manufacturer: "dresden", ProductName: "ConBee III"},
}}

func TestDevices(t *testing.T) {
	for entries, want := range map[string]string{
		`{pci: {vendor: 8086}}`:                                                    "gpu nic",
		`{pci: {vendor: 8086, class: 03}}`:                                         "gpu",
		`{pci: {class: [0302, 020000]}}`:                                           "nic",
		`{pci: {product: 1500-1521}}`:                                              "nic",
		`{pci: {subsystemVendor: 1028, subsystemProduct: 0001}}`:                   "gpu",
		`{pci: {subsystemVendor: 0000-ffff}}`:                                      "gpu",
		`{pci: {address: nic}}`:                                                    "nic",
		`{pci: {sriov: false}}`:                                                    "gpu",
		`{pci: {sriov: true, activeVFs: true}}`:                                    "nic",
		`{platform: {compatible: "acme,npu"}}`:                                     "npu",
		`{usb: {class: ef}}`:                                                       "1-1",
		`{usb: {class: 0e}}`:                                                       "1-1",
		`{usb: {serial: ab}}`:                                                      "",
		`{usb: {serial: AB}}, {usb: {port: [1-1, 1-2]}}`:                           "1-1 1-2",
		`{usb: {manufacturer: DRES, productName: conbee.iii}}`:                     "1-2",
		`{pci: {vendor: 8086}, except: [{pci: {class: 02}}]}`:                      "gpu",
		`{pci: {class: 03}, except: [{pci: {class: 03}}]}, {pci: {product: 46d1}}`: "gpu",
		`{pci: {class: 03}, except: [{pci: {class: 03}, nodeName: other}]}`:        "gpu",
		`{pci: {class: 03}, nodeName: [worker-1]}`:                                 "gpu",
		`{pci: {class: 03}, nodeName: worker}`:                                     "",
		`{pci: {class: 03}, nodeNamePattern: ker-\d}`:                              "gpu",
		`{pci: {class: 03}, with: [{usb: {vendor: 0403}}]}`:                        "gpu",
		`{pci: {class: 03}, with: [{usb: {vendor: 0403}}, {usb: {vendor: 0404}}]}`: "",
		`{pci: {class: 03}, modules: absent}`:                                      "gpu",
	} {
		var got []string
		for _, d := range compile(t, entries).Devices(machine.Devices, "worker-1") {
			got = append(got, d.Address)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s matches %q, want %q", entries, got, want)
		}
	}
}

func TestAUSBClassMayHaveItsSubclassAndProtocol(t *testing.T) {
	bluetooth := sysfs.Device{Bus: sysfs.USB, Class: "e0", Subclass: "01", Protocol: "01"}
	modem := sysfs.Device{Bus: sysfs.USB, Class: "00", Interfaces: []sysfs.Interface{{Class: "e0", Subclass: "01", Protocol: "03"}}}
	keyboard := sysfs.Device{Bus: sysfs.USB, Class: "03"}
	for class, want := range map[string]int{"e0": 2, "e001": 2, "e00101": 1, "E00103": 1, "e002": 0, "3": 1, "0301": 0} {
		if got := compile(t, `{usb: {class: "`+class+`"}}`).Find([]sysfs.Device{bluetooth, modem, keyboard}, ""); len(got) != want {
			t.Errorf("class %s matches %d devices, want %d", class, len(got), want)
		}
	}
}

func compile(t *testing.T, entries string) *match.Matcher {
	t.Helper()
	m, err := match.Compile(decode(t, "{match: ["+entries+"]}").Spec)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestInterfaces(t *testing.T) {
	stick := sysfstest.USB("1-1", "10c4", "8a2a")
	stick.Interfaces = []sysfs.Interface{{Number: 0, Class: "ff"}, {Number: 1, Class: "ff"}, {Number: 10, Class: "03"}}
	// An empty list of interfaces stands for the whole device.
	for entries, want := range map[string]string{
		`{usb: {vendor: 10c4}}`:                                  "[]",
		`{usb: {vendor: 10c4, interface: 0}}`:                    "[0]",
		`{usb: {interface: 01}}`:                                 "[1]",
		`{usb: {interface: 10}}`:                                 "[10]",
		`{usb: {interface: [0, 1]}}`:                             "[0 1]",
		`{usb: {interface: 2}}`:                                  "",
		`{usb: {vendor: 0403, interface: 0}}`:                    "",
		`{usb: {class: 03, interface: 0}}`:                       "[0]",
		`{usb: {interface: 0}}, {usb: {interface: 1}}`:           "[0 1]",
		`{usb: {interface: 0}}, {usb: {vendor: 10c4}}`:           "[]",
		`{usb: {interface: 0}}, {usb: {vendor: 0403}}`:           "[0]",
		`{usb: {vendor: 10c4}, except: [{usb: {interface: 1}}]}`: "",
	} {
		got := ""
		for _, found := range compile(t, entries).Find([]sysfs.Device{stick}, "") {
			got += fmt.Sprint(found.OnlyInterfaces)
		}
		if got != want {
			t.Errorf("%s finds the interfaces %q, want %q", entries, got, want)
		}
	}
}

func TestDevPaths(t *testing.T) {
	tree, err := sysfstest.New(t.TempDir(),
		sysfstest.Dev("misc", "/dev/net/tun", 10, 200), sysfstest.Dev("misc", "/dev/kvm", 10, 232),
		sysfstest.Dev("dma_heap", "/dev/dma_heap/system", 250, 0), sysfstest.Dev("dma_heap", "/dev/dma_heap/linux,cma", 250, 1),
		sysfstest.PCI("0000:01:00.0", "1002", "744c", "0300"))
	if err != nil {
		t.Fatal(err)
	}
	for entries, want := range map[string]string{
		`{dev: {path: /dev/net/tun}}`:                                            "/dev/net/tun",
		`{dev: {path: /dev/fuse}}`:                                               "",
		`{dev: {path: /dev/kv}}`:                                                 "",
		`{dev: {path: /dev/*}}`:                                                  "/dev/kvm",
		`{dev: {path: "/dev/[j-l]v?"}}`:                                          "/dev/kvm",
		`{dev: {path: /dev/dma_heap/*}}`:                                         "/dev/dma_heap/linux,cma /dev/dma_heap/system",
		`{dev: {path: [/dev/net/*, /dev/kvm]}}, {dev: {path: /dev/k*}}`:          "/dev/kvm /dev/net/tun",
		`{dev: {path: /dev/dma_heap/*}, except: [{dev: {path: /dev/*/system}}]}`: "/dev/dma_heap/linux,cma",
		`{pci: {class: 03}, with: [{dev: {path: /dev/kvm}}]}`:                    "0000:01:00.0",
		`{pci: {class: 03}, with: [{dev: {path: /dev/kfd}}]}`:                    "",
	} {
		m, scanner := compile(t, entries), sysfs.Scanner{Root: tree.Root}
		var got []string
		for _, d := range m.Devices(scanner.Scan(match.Scope(m)).Devices, "") {
			got = append(got, d.Address)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s matches %q, want %q", entries, got, want)
		}
	}
}

func TestLabels(t *testing.T) {
	const x = label.DevicePrefix + "x"
	for spec, want := range map[string]map[string]string{
		`{match: [{usb: {vendor: ffff}}], labels: {a: b}}`:         {},
		`{match: [{pci: {class: 03}, modules: [vfio-pci, i915]}]}`: {},
		`{match: [{pci: {class: 03}, modules: vfio-pci}], labels: {a: b, example.com/c: ""}}`: {
			x: "true", x + ".count": "1", "feature.node.kubernetes.io/a": "b", "example.com/c": "",
		},
		// A device is counted once, and the first by address decides an attribute.
		`{match: [{pci: {class: 02}, attributes: {kind: nic, ports: 4}}, {pci: {vendor: 8086}, attributes: {kind: other}}]}`: {
			x: "true", x + ".count": "2", x + ".kind": "other", x + ".ports": "4",
		},
	} {
		d := decode(t, spec)
		set, err := match.NewSet([]*device.Device{d})
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, set.Labels(machine, "")); diff != "" {
			t.Errorf("%s: %s", spec, diff)
		}
		if diff := cmp.Diff(slices.Sorted(maps.Keys(want)), match.LabelKeys(d)); len(want) > 0 && diff != "" {
			t.Errorf("keys of %s: %s", spec, diff)
		}
	}
}

func decode(t *testing.T, spec string) *device.Device {
	t.Helper()
	devices, diags := devicedoc.Parse("f.yaml", []byte("apiVersion: hwrules.io/v1alpha1\nkind: Device\nmetadata: {name: x}\nspec: "+spec))
	if diags.HasErrors() {
		t.Fatal(diags)
	}
	return devices[0]
}
