package cli

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/hardware/sysfs/sysfstest"
)

// household has two of Intel's GPUs, a card that only plays, a microphone, two sticks, a UPS and a Coral.
func household(t *testing.T) string {
	t.Helper()
	var minor uint32
	with := func(d sysfs.Device, subsystem string, names ...string) sysfs.Device {
		for _, name := range names {
			minor++
			d.Nodes = append(d.Nodes, sysfs.Node{Subsystem: subsystem, Path: "/dev/" + name, Own: subsystem == "usb", Number: sysfs.Number{Major: 189, Minor: minor}})
		}
		return d
	}
	stick := func(port, product, serial, tty string) sysfs.Device {
		d := with(sysfstest.USB(port, "1209", "0001"), "tty", tty)
		d.Manufacturer, d.ProductName, d.Serial = "Acme Labs", product, serial
		return d
	}
	ups := with(sysfstest.USB("1-4", "051d", "0002"), "usb", "bus/usb/001/004")
	ups.Serial = "AS01  "
	older, newer := sysfstest.PCI("0000:00:02.0", "8086", "46a6", "03"), sysfstest.PCI("0000:03:00.0", "8086", "e20b", "03")
	older.Driver, newer.Driver = "i915", "xe"
	tree, err := sysfstest.New(t.TempDir(),
		with(older, "drm", "dri/card0", "dri/renderD128"), with(newer, "drm", "dri/card1", "dri/renderD129"),
		with(sysfstest.PCI("0000:00:1f.3", "8086", "51c8", "0403"), "sound", "snd/controlC0", "snd/pcmC0D3p"),
		with(sysfstest.USB("1-1", "1209", "0002"), "sound", "snd/controlC1", "snd/pcmC1D0c", "snd/pcmC1D0p"),
		stick("1-2", "Radio", "__0X01", "ttyACM0"), stick("1-3", "Meter", "7", "ttyUSB0"), ups,
		with(sysfstest.USB("1-5", "1a6e", "089a"), "usb", "bus/usb/001/005"),
	)
	if err != nil {
		t.Fatal(err)
	}
	return tree.Root
}

// output runs a command that must succeed.
func output(t *testing.T, stdin string, args ...string) []byte {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command("hwrules", args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	stdout, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s\n%s", args, err, &stderr, stdin)
	}
	return stdout
}

type plannedNodes struct {
	Nodes []struct {
		Name      string
		Resources []struct {
			Name, Rule string
			Devices    []struct {
				Nodes []struct{ HostPath, ContainerPath string }
			}
		}
	}
}

func planOfImport(t *testing.T, input string, args ...string) plannedNodes {
	t.Helper()
	documents := string(output(t, input, "import", "-"))
	output(t, documents, "validate", "--strict", "-f", "-")
	var planned plannedNodes
	if err := json.Unmarshal(output(t, documents, append([]string{"plan", "-f", "-", "-o", "json"}, args...)...), &planned); err != nil {
		t.Fatal(err)
	}
	return planned
}

func TestImportedRulesGiveWhatPodsHad(t *testing.T) {
	plugin := func(groups string) string { return "{domain: a.io, devices: [{name: it, groups: [" + groups + "]}]}" }
	release := func(values string) string {
		return "{kind: HelmRelease, metadata: {name: app}, spec: {values: {" + values + "}}}"
	}
	const older, newer = "card0 renderD128", "card1 renderD129"
	root := household(t)
	for name, c := range map[string]struct {
		input string
		// want has a line for each device: its resource, and its nodes with any other name that they get.
		want []string
	}{
		"a microphone on the second card": {
			plugin("{paths: [{path: /dev/snd/controlC0}, {path: /dev/snd/pcmC0D0c}]}, " +
				"{paths: [{path: /dev/snd/controlC1, mountPath: /dev/snd/controlC0}, {path: /dev/snd/pcmC1D0c, mountPath: /dev/snd/pcmC0D0c}]}"),
			[]string{"a.io/it controlC1=controlC0 pcmC1D0c=pcmC0D0c"},
		},
		"two globs": {plugin("{paths: [{path: /dev/dri/card*}, {path: /dev/dri/renderD*}]}"), []string{"a.io/it " + older, "a.io/it " + newer}},
		"two names": {
			plugin("{paths: [{path: /dev/ttyACM0, mountPath: /dev/a}, {path: /dev/ttyUSB0, mountPath: /dev/b}, {path: /opt/x, type: Mount}]}"),
			[]string{"a.io/it ttyACM0=a ttyUSB0=b"},
		},
		"groups with different names": {
			plugin("{paths: [{path: /dev/ttyACM0, mountPath: /dev/a}]}, {paths: [{path: /dev/ttyUSB*}]}"), []string{"a.io/it ttyACM0=a", "a.io/it ttyUSB0"},
		},
		"a padded serial": {plugin(`{usb: [{vendor: 051d, product: "0002", serial: "AS01  "}]}`), []string{"a.io/it 004"}},
		"a link": {
			release("persistence: {usb: {hostPath: /dev/serial/by-id/usb-Acme_Labs_Radio___0X01-if00, mountPath: /dev/radio}}"), []string{"hwrules.io/app ttyACM0=radio"},
		},
		"privilege alone": {release("securityContext: {privileged: true}, env: {PORT: /dev/ttyUSB0}"), []string{"hwrules.io/app ttyUSB0"}},
		"the USB bus":     {release("image: frigate, persistence: {usb: {hostPath: /dev/bus/usb}}"), []string{"hwrules.io/coral-usb 005"}},
		"a directory":     {release("persistence: {gpu: {hostPath: /dev/dri}}"), []string{"hwrules.io/dri card0 card1 renderD128 renderD129"}},
		"Intel's resource": {
			"{kind: GpuDevicePlugin, spec: {sharedDevNum: 2, enableMonitoring: true, image: 'intel/intel-gpu-plugin:0.36.0'}}",
			[]string{"gpu.intel.com/i915 " + older, "gpu.intel.com/monitoring " + older, "gpu.intel.com/monitoring " + newer, "gpu.intel.com/xe " + newer},
		},
		"Intel's DaemonSet": {
			"{kind: DaemonSet, spec: {template: {spec: {containers: [{image: intel/intel-gpu-plugin, args: [-shared-dev-num, '2', -enable-monitoring, -allow-ids=0xe20b]}]}}}}",
			[]string{"gpu.intel.com/xe " + newer, "gpu.intel.com/xe_monitoring " + newer},
		},
		"Intel's chart": {
			"kind: Application\nspec: {source: {chart: intel-device-plugins-gpu, helm: {values: 'denyIDs: \"0xe20b\"'}}}", []string{"gpu.intel.com/i915 " + older},
		},
	} {
		t.Run(name, func(t *testing.T) {
			var got []string
			for _, r := range planOfImport(t, c.input, "--strict", "--sysfs", root).Nodes[0].Resources {
				for _, d := range r.Devices {
					var nodes []string
					for _, n := range d.Nodes {
						nodes = append(nodes, strings.Join(slices.Compact([]string{filepath.Base(n.HostPath), filepath.Base(n.ContainerPath)}), "="))
					}
					slices.Sort(nodes)
					got = append(got, r.Name+" "+strings.Join(nodes, " "))
				}
			}
			slices.Sort(got)
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestPoliciesThatShareAResourceHaveOneRuleForItOnEachWorker(t *testing.T) {
	var input, nodes string
	for name, selector := range map[string]string{"a": "", "b": "", "c": "fast: x"} {
		input += fmt.Sprintf("---\n{kind: SriovNetworkNodePolicy, metadata: {name: %s}, spec: {resourceName: nics, numVfs: 2, deviceType: vfio-pci, "+
			"nodeSelector: {%s}, nicSelector: {rootDevices: ['0000:0%[1]s:00.0']}}}\n", name, selector)
	}
	documents := string(output(t, input, "import", "-"))
	var hardware string
	for line := range strings.Lines(documents) {
		if name, ok := strings.CutPrefix(strings.TrimSpace(line), "device: "); ok && !strings.Contains(hardware, name+":") {
			hardware += fmt.Sprintf(", feature.node.kubernetes.io/custom-%s: 'true'", name)
		}
	}
	for name, labels := range map[string]string{"plain": "worker: ''", "fast": "worker: '', fast: x", "master": "control-plane: '', fast: x"} {
		nodes += fmt.Sprintf("---\n{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {node-role.kubernetes.io/%s%s}}}\n", name, labels, hardware)
	}
	file := filepath.Join(t.TempDir(), "nodes.yaml")
	if err := os.WriteFile(file, []byte(nodes), 0o644); err != nil {
		t.Fatal(err)
	}
	cards := map[string][]int{}
	for _, node := range planOfImport(t, input, "--nodes", file).Nodes {
		for _, r := range node.Resources {
			_, device, _ := strings.Cut(documents, "name: sriov-"+r.Rule+"\n")
			device, _, _ = strings.Cut(device, "---")
			cards[node.Name] = append(cards[node.Name], strings.Count(device, "physicalFunction"))
		}
	}
	if diff := cmp.Diff(map[string][]int{"plain": {2}, "fast": {3}}, cards); diff != "" {
		t.Errorf("%s\n%s", diff, documents)
	}
}

func TestOfNFDRulesWithOneLabelTheLastWins(t *testing.T) {
	rule := func(name, labels string) string {
		return "{name: " + name + ", labels: {" + labels + "}, matchFeatures: [{feature: pci.device, matchExpressions: {vendor: {op: In, value: ['8086']}}}]}"
	}
	object := func(name string, rules ...string) string {
		return "---\n{kind: NodeFeatureRule, metadata: {name: " + name + "}, spec: {rules: [" + strings.Join(rules, ", ") + "]}}\n"
	}
	input := object("late", rule("x", "a.io/across: late")) +
		object("early", rule("a", "a.io/within: first, a.io/across: early, a.io/own: kept"), rule("b", "a.io/within: second"))
	var scanned struct{ Labels map[string]string }
	if err := json.Unmarshal(output(t, string(output(t, input, "import", "-")), "scan", "--sysfs", household(t), "-f", "-", "-o", "json"), &scanned); err != nil {
		t.Fatal(err)
	}
	maps.DeleteFunc(scanned.Labels, func(key, _ string) bool { return !strings.HasPrefix(key, "a.io/") })
	if diff := cmp.Diff(map[string]string{"a.io/within": "second", "a.io/across": "late", "a.io/own": "kept"}, scanned.Labels); diff != "" {
		t.Error(diff)
	}
}
