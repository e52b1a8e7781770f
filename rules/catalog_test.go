package rules_test

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/hwrules/hwrules/internal/hardware/match"
	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/hardware/sysfs/sysfstest"
	"github.com/hwrules/hwrules/pkg/device"
	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/rules"
)

func catalog(t *testing.T) *match.Set {
	t.Helper()
	set, err := match.NewSet(rules.Devices())
	if err != nil {
		t.Fatal(err)
	}
	return set
}

// sample is a device of testdata/hardware.txt, with the names and labels that its row expects.
type sample struct {
	sysfs.Device
	// companions are other devices of the same machine.
	companions []sysfs.Device
	expected   []string
}

func (s sample) String() string {
	return fmt.Sprintf("%s %s:%s %q", s.Bus, s.Vendor, s.Product, s.ProductName)
}

func samples(t *testing.T) []sample {
	t.Helper()
	table, err := os.ReadFile("testdata/hardware.txt")
	if err != nil {
		t.Fatal(err)
	}
	var all []sample
	for line := range strings.Lines(string(table)) {
		if line[0] == '#' || line[0] == '\n' {
			continue
		}
		cells := strings.Split(line+"||", "|")
		for i := range cells {
			cells[i] = strings.TrimSpace(cells[i])
		}
		own, beside, _ := strings.Cut(cells[0], " beside ")
		for _, d := range rowDevices(strings.Fields(own)) {
			d.Manufacturer, d.ProductName = cells[2], cells[3]
			all = append(all, sample{d, rowDevices(strings.Fields(beside)), strings.Fields(cells[1])})
		}
	}
	return all
}

// rowDevices expands "bus vendor class product…", where +sriov, +vfs and +interface apply to the products after them.
// On USB, class lists one for each interface. On PCI, vendor may go on with /subsystemVendor.
func rowDevices(words []string) []sysfs.Device {
	if len(words) == 0 {
		return nil
	}
	d := sysfs.Device{Bus: sysfs.Bus(words[0]), Vendor: words[1], Class: words[2]}
	switch d.Bus {
	case sysfs.PCI:
		d.Class += "00"
		d.Vendor, d.SubsystemVendor, _ = strings.Cut(d.Vendor, "/")
	case sysfs.USB:
		for number, class := range strings.Split(d.Class, ",") {
			d.Interfaces = append(d.Interfaces, sysfs.Interface{Number: number, Class: class})
		}
		d.Class = d.Interfaces[0].Class
	}
	var devices []sysfs.Device
	for _, word := range words[3:] {
		switch word {
		case "+sriov":
			d.TotalVFs = 8
		case "+vfs":
			d.NumVFs = 2
		case "+interface":
			d.Interfaces = append(d.Interfaces, sysfs.Interface{Number: len(d.Interfaces), Class: d.Class})
		default:
			d.Product, d.Address, d.Compatible = word, word, []string{d.Vendor + "," + word}
			devices = append(devices, d)
		}
	}
	return devices
}

func shipped(t *testing.T, name string) *match.Matcher {
	t.Helper()
	devices := rules.Devices()
	i := slices.IndexFunc(devices, func(d *device.Device) bool { return d.Metadata.Name == name })
	if i < 0 {
		t.Fatalf("no Device is named %s", name)
	}
	m, err := match.Compile(devices[i].Spec)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

// scanned returns the devices as a scan of their sysfs tree finds them.
func scanned(t *testing.T, devices ...sysfs.Device) sysfs.Result {
	t.Helper()
	tree, err := sysfstest.New(t.TempDir(), devices...)
	if err != nil {
		t.Fatal(err)
	}
	machine := sysfs.Scan(tree.Root)
	if err := machine.Err(); err != nil {
		t.Fatal(err)
	}
	return machine
}

func TestCatalogMatchesHardwareAndNoLookAlike(t *testing.T) {
	set, covered := catalog(t), map[string]bool{}
	for _, s := range samples(t) {
		machine := sysfs.Result{Devices: append([]sysfs.Device{s.Device}, s.companions...)}
		got, labels := set.Names(machine, "")[0], set.Labels(machine, "")
		var want []string
		for _, word := range s.expected {
			if key, value, isLabel := strings.Cut(word, "="); !isLabel {
				want, covered[word] = append(want, word), true
			} else if labels[label.DevicePrefix+key] != value {
				t.Errorf("%s has %v, want %s", s, labels, word)
			}
		}
		if slices.Sort(want); !slices.Equal(got, want) {
			t.Errorf("%s matches %v, want %v", s, got, want)
		}
	}
	for _, d := range rules.Devices() {
		if !covered[d.Metadata.Name] {
			t.Errorf("no row expects %s", d.Metadata.Name)
		}
	}
}

// An interface that the Devices of two Rules match would be handed to two pods.
func TestNoInterfaceIsOfTwoKinds(t *testing.T) {
	type port struct{ sample, number int }
	all, owners := samples(t), map[port]string{}
	portsOf := func(name string) (ports []port) {
		m := shipped(t, name)
		for i, s := range all {
			for _, found := range m.Find([]sysfs.Device{s.Device}, "") {
				// What is not on USB counts as one interface.
				for number := range max(1, len(s.Interfaces)) {
					if len(found.OnlyInterfaces) == 0 || slices.Contains(found.OnlyInterfaces, number) {
						ports = append(ports, port{i, number})
					}
				}
			}
		}
		return ports
	}
	for _, r := range exposingRules(t) {
		ports := portsOf(r.Spec.Expose.Device)
		for _, name := range r.Spec.Expose.Except {
			excepted := portsOf(name)
			ports = slices.DeleteFunc(ports, func(p port) bool { return slices.Contains(excepted, p) })
		}
		if len(ports) == 0 {
			t.Errorf("%s has no interface of its own among the samples", r.Name)
		}
		for _, p := range ports {
			if owner, taken := owners[p]; taken {
				t.Errorf("interface %d of %s is offered by both %s and %s", p.number, all[p.sample], owner, r.Name)
			}
			owners[p] = r.Name
		}
	}
}

func TestEachRadioOfAHUSBZB1HasItsInterface(t *testing.T) {
	stick := sysfstest.USB("1-1", "10c4", "8a2a")
	stick.Interfaces = append(stick.Interfaces, sysfs.Interface{Number: 1, Class: "ff"})
	machine := scanned(t, stick)
	for name, want := range map[string][]int{"zwave": {0}, "zigbee": {1}} {
		if found := shipped(t, name).Find(machine.Devices, ""); len(found) != 1 || !slices.Equal(found[0].OnlyInterfaces, want) {
			t.Errorf("%s finds %+v, want the interfaces %v", name, found, want)
		}
	}
}

func TestSplitIntelGPUCountsAsItsVirtualFunctions(t *testing.T) {
	gpu := func(address string) sysfs.Device { return sysfstest.PCI(address, "8086", "4680", "0300") }
	physical := gpu("0000:00:02.0")
	physical.TotalVFs, physical.NumVFs = 7, 2
	machine := scanned(t, physical, gpu("0000:00:02.1"), gpu("0000:00:02.2"))
	if diff := cmp.Diff([][]string{nil, {"intel-gpu"}, {"intel-gpu"}}, catalog(t).Names(machine, "")); diff != "" {
		t.Error(diff)
	}
}

func TestRecordedMachines(t *testing.T) {
	corpus := os.Getenv("HWRULES_CORPUS")
	if corpus == "" {
		t.Skip("HWRULES_CORPUS is not set")
	}
	accelerators := map[string]map[string]string{
		"ghw-i7-1270p-laptop.tar.gz":       {label.DevicePrefix + "intel-gpu.count": "1"},
		"ghw-vm-nvidia-passthrough.tar.gz": {label.DevicePrefix + "nvidia-gpu.count": "1"},
	}
	archives, _ := filepath.Glob(filepath.Join(corpus, "sysfs", "*.tar.gz"))
	if len(archives) < len(accelerators) {
		t.Fatalf("found only %v", archives)
	}
	for _, archive := range archives {
		dir := t.TempDir()
		if out, err := exec.Command("tar", "-xzf", archive, "-C", dir).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		machine := sysfs.Scan(filepath.Join(dir, "sys"))
		if machine.Err() != nil || len(machine.Devices) == 0 {
			t.Fatalf("%s: %d devices, %v", archive, len(machine.Devices), machine.Err())
		}
		got := catalog(t).Labels(machine, "")
		maps.DeleteFunc(got, func(key, _ string) bool { return !match.IsCount(key) || strings.Contains(key, "-nic.") })
		if want := accelerators[filepath.Base(archive)]; !maps.Equal(want, got) {
			t.Errorf("%s: %s", archive, cmp.Diff(want, got))
		}
	}
}
