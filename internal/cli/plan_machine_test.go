package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/hardware/sysfs/sysfstest"
)

func yamlDocument(kind, name, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: hwrules.io/v1alpha1, kind: %s, metadata: {name: %s}, spec: {%s}}\n", kind, name, spec)
}

// machineForPlans has a radio, a stick without a driver, a GPU with its audio, two disks in one IOMMU group, and two network cards.
func machineForPlans(t *testing.T) string {
	t.Helper()
	function := func(address, class, group string, totalVFs, numVFs int) sysfs.Device {
		d := sysfstest.PCI(address, "1209", "0001", class)
		d.Driver, d.IOMMUGroup, d.TotalVFs, d.NumVFs = "host", group, totalVFs, numVFs
		return d
	}
	radio, stick := sysfstest.USB("1-1", "1209", "0002"), sysfstest.USB("1-2", "1209", "0003")
	radio.Serial = "1090"
	radio.Nodes = []sysfs.Node{{Subsystem: "usb", Path: "/dev/bus/usb/001/002", Own: true, Number: sysfs.Number{Major: 189, Minor: 1}}}
	stick.Interfaces = append(stick.Interfaces, sysfs.Interface{Number: 1, Class: "ff"})
	devices := []sysfs.Device{
		radio, stick, function("0000:01:00.0", "03", "1", 0, 0), function("0000:01:00.1", "04", "1", 0, 0),
		function("0000:02:00.0", "01", "2", 0, 0), function("0000:03:00.0", "01", "2", 0, 0),
		function("0000:04:00.0", "02", "4", 8, 0), function("0000:05:00.0", "02", "5", 8, 1), function("0000:05:02.0", "02", "6", 0, 0),
	}
	devices[len(devices)-1].PhysFn = "0000:05:00.0"
	tree, err := sysfstest.New(t.TempDir())
	if err == nil {
		err = tree.Plug(devices...)
	}
	if err == nil {
		err = os.MkdirAll(filepath.Join(tree.Root, "bus/pci/drivers/vfio-pci"), 0o755)
	}
	if err != nil {
		t.Fatal(err)
	}
	return tree.Root
}

func TestPlanWarnsOfWhatOnlyTheMachineShows(t *testing.T) {
	var devices string
	for name, entry := range map[string]string{
		"radios": `usb: {vendor: "1209", product: "0002"}`, "by-serial": `usb: {serial: "1090"}`, "by-node": "dev: {path: /dev/bus/usb/001/002}",
		"first": `usb: {vendor: "1209", product: "0003", interface: 0}`, "second": "usb: {port: 1-2, interface: 1}", "stick": "usb: {port: 1-2}",
		"gpu": `pci: {address: "0000:01:00.0"}`, "audio": `pci: {address: "0000:01:00.1"}`, "disk": `pci: {address: "0000:02:00.0"}`,
		"nic": `pci: {address: "0000:04:00.0"}`, "split": `pci: {address: "0000:05:00.0"}`, "vf": "pci: {virtualFunction: true}",
	} {
		devices += yamlDocument("Device", name, "match: [{"+entry+"}]")
	}
	rules := func(specs []string) string {
		text := devices
		for i, spec := range specs {
			text += yamlDocument("Rule", string(rune('a'+i)), "when: true, "+spec)
		}
		file := filepath.Join(t.TempDir(), "rules.yaml")
		if err := os.WriteFile(file, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
		return file
	}
	root := machineForPlans(t)
	recording := filepath.Join(t.TempDir(), "machine.tar.gz")
	if output, err := exec.Command("hwrules", "scan", "--sysfs", root, "--record", recording).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}

	type list = []string
	for name, tc := range map[string]struct {
		from, rules list
		want        string
		recorded    bool
	}{
		"by ids and by serial": {rules: list{"expose: {device: radios}", "expose: {device: by-serial}"}, want: "rules b and a both offer 1-1,"},
		"by ids and by node":   {rules: list{"expose: {device: radios}", "expose: {device: by-node}"}, want: "as /dev/bus/usb/001/002 and 1-1"},
		"meant overlap":        {rules: list{"expose: {device: radios, shares: 2}", "expose: {device: by-serial, shares: 2}"}},
		"unequal shares":       {rules: list{"expose: {device: radios, shares: 2}", "expose: {device: by-serial}"}, want: "the same shares"},
		"excepted":             {rules: list{"expose: {device: radios, except: by-serial}", "expose: {device: by-serial}"}},
		"before the driver":    {rules: list{"expose: {device: first}", "expose: {device: stick}"}, want: "both offer 1-2,"},
		"two interfaces":       {rules: list{"expose: {device: first}", "expose: {device: second}"}},
		"one resource":         {rules: list{"expose: {device: first}", "expose: {device: gpu, resource: hwrules.io/first}"}, want: "both offer hwrules.io/first,"},
		"one group twice": {
			rules: list{"vfio: {device: gpu}, expose: {device: gpu}", "requires: a, expose: {device: audio, nodes: vfio}"}, want: "as 0000:01:00.1 and 0000:01:00.0",
		},
		"two groups":      {rules: list{"vfio: {device: gpu}, expose: {device: gpu}", "vfio: {device: nic}, expose: {device: nic}"}},
		"part of a group": {rules: list{"vfio: {device: disk}"}, want: "would refuse rule a: 0000:02:00.0 shares its IOMMU group"},
		"after an edit":   {from: list{"vfio: {device: gpu}"}, rules: list{"vfio: {device: disk}"}, want: "shares its IOMMU group"},
		"bound twice":     {rules: list{"vfio: {device: gpu}", "vfio: {device: gpu}"}, want: "would refuse rule b: rule a holds 0000:01:00.0"},
		"host has vfio":   {rules: list{"vfio: {device: gpu}, driver: {modules: [{name: m}], verifyOnly: true}"}, recorded: true},

		"too many functions":     {rules: list{"sriov: {device: nic, numVFs: 9}"}, want: "can make 8 virtual functions"},
		"split and bound":        {rules: list{"sriov: {device: nic, numVFs: 2}", "vfio: {device: nic}"}, want: "rule a makes the virtual functions"},
		"another tool's":         {rules: list{"sriov: {device: split, numVFs: 2}"}, want: "that hwrules did not make"},
		"already rolled out":     {rules: list{"sriov: {device: split, numVFs: 1}"}, recorded: true},
		"more than before":       {from: list{"sriov: {device: split, numVFs: 1}"}, rules: list{"requires: b, vfio: {device: vf}", "sriov: {device: split, numVFs: 2}"}},
		"bound in place of them": {from: list{"sriov: {device: split, numVFs: 1}"}, rules: list{"vfio: {device: split}"}},

		"loaded and removed": {rules: list{"driver: {modules: [{name: x-y}]}", "driver: {remove: x_y}"}, want: "rule a holds module x_y"},
		"other parameters": {
			rules: list{"driver: {modules: [{name: m, parameters: {p: 1}}]}", "driver: {modules: [{name: m, parameters: {p: 2}}]}"}, want: `holds module m with p="1"`,
		},
		"one module twice": {rules: list{"driver: {modules: [{name: m, parameters: {p: 1}}]}", "driver: {modules: [{name: m}]}"}},
	} {
		t.Run(name, func(t *testing.T) {
			args := list{"plan", "--strict", "-o", "json", "-f", rules(tc.rules), "--sysfs", root}
			if tc.recorded {
				args[len(args)-1] = recording
			}
			if tc.from != nil {
				args = append(args, "--from", rules(tc.from))
			}
			var stderr bytes.Buffer
			command := exec.Command("hwrules", args...)
			command.Stderr = &stderr
			output, err := command.Output()
			var report struct{ Warnings list }
			if err := json.Unmarshal(output, &report); err != nil {
				t.Fatalf("%v: %s", err, &stderr)
			}
			passes := tc.want == ""
			if (err == nil) != passes || len(report.Warnings) > 1 || !strings.Contains(strings.Join(report.Warnings, ""), tc.want) {
				t.Errorf("got %v, %q and %s\nwant a warning with %q", err, report.Warnings, &stderr, tc.want)
			}
		})
	}
}
