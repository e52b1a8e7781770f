package rules_test

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/hwrules/hwrules/internal/match"
	"github.com/hwrules/hwrules/internal/sysfs"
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

func TestCatalogMatchesHardwareAndNoLookAlike(t *testing.T) {
	table, err := os.ReadFile("testdata/hardware.txt")
	if err != nil {
		t.Fatal(err)
	}
	set, covered := catalog(t), map[string]bool{}
	for line := range strings.Lines(string(table)) {
		if line[0] == '#' || line[0] == '\n' {
			continue
		}
		cells := strings.Split(line+"||", "|")
		for i := range cells {
			cells[i] = strings.TrimSpace(cells[i])
		}
		for _, d := range rowDevices(strings.Fields(cells[0])) {
			d.Manufacturer, d.ProductName = cells[2], cells[3]
			machine := sysfs.Result{Devices: []sysfs.Device{d}}
			got, labels := set.Names(machine, "")[0], set.Labels(machine, "")
			var want []string
			for _, word := range strings.Fields(cells[1]) {
				if key, value, isLabel := strings.Cut(word, "="); !isLabel {
					want, covered[word] = append(want, word), true
				} else if labels[label.DevicePrefix+key] != value {
					t.Errorf("%s:%s has %v, want %s", d.Vendor, d.Product, labels, word)
				}
			}
			if slices.Sort(want); !slices.Equal(got, want) {
				t.Errorf("%s %s:%s %q matches %v, want %v", d.Bus, d.Vendor, d.Product, d.ProductName, got, want)
			}
		}
	}
	for _, d := range rules.Devices() {
		if !covered[d.Metadata.Name] {
			t.Errorf("no row expects %s", d.Metadata.Name)
		}
	}
}

// rowDevices expands "bus vendor class product…", where +sriov and +vfs apply to the products after them.
func rowDevices(words []string) []sysfs.Device {
	d := sysfs.Device{Bus: sysfs.Bus(words[0]), Vendor: words[1], Class: words[2]}
	if d.Bus == sysfs.PCI {
		d.Class += "00"
	}
	var devices []sysfs.Device
	for _, word := range words[3:] {
		switch word {
		case "+sriov":
			d.TotalVFs = 8
		case "+vfs":
			d.NumVFs = 2
		default:
			d.Product, d.Address, d.Compatible = word, word, []string{d.Vendor + "," + word}
			devices = append(devices, d)
		}
	}
	return devices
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
