// Package nfd_test compares hwrules with NFD's own code. It is in a module of its own,
// because NFD needs other versions of Kubernetes' libraries, so it drives hwrules as a program.
package nfd_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	nfd "sigs.k8s.io/node-feature-discovery/api/nfd/v1alpha1"
	"sigs.k8s.io/node-feature-discovery/pkg/apis/nfd/nodefeaturerule"
	"sigs.k8s.io/node-feature-discovery/pkg/utils/hostpath"
	"sigs.k8s.io/node-feature-discovery/source"
	_ "sigs.k8s.io/node-feature-discovery/source/pci"
	_ "sigs.k8s.io/node-feature-discovery/source/usb"
)

var (
	seed     = flag.Uint64("seed", 1, "of the generated rules and machines")
	machines = flag.Int("machines", 60, "how many machines to generate")
)

func TestImportedDevicesGiveNFDsLabels(t *testing.T) {
	dir := t.TempDir()
	hwrules := filepath.Join(dir, "hwrules")
	run(t, nil, "go", "build", "-C", "../..", "-o", hwrules, "./cmd/hwrules")

	g := generator{rand.New(rand.NewPCG(*seed, 0))}
	current, legacy, legacyAsCurrent := g.rules(150)
	input := append(marshal(t, nfd.NodeFeatureRule{Spec: nfd.NodeFeatureRuleSpec{Rules: current}}), "\n---\n"...)
	devices := filepath.Join(dir, "devices.yaml")
	write(t, devices, string(run(t, append(input, marshal(t, legacy)...), hwrules, "import", "-")))

	rules, matches := append(current, legacyAsCurrent...), 0
	for i := range *machines {
		m := g.machine(t)
		var scanned struct{ Labels map[string]string }
		out := run(t, nil, hwrules, "scan", "--sysfs", m.sysfs, "--node-name", m.name, "-f", devices, "-o", "json")
		if err := json.Unmarshal(out, &scanned); err != nil {
			t.Fatal(err)
		}
		// The catalog's labels, the counts and the Devices' own names are additions.
		maps.DeleteFunc(scanned.Labels, func(key, _ string) bool {
			return !strings.Contains(key, "oracle") || strings.Contains(key, "custom-nfd-") || strings.HasSuffix(key, ".count")
		})
		want := labelsByNFD(t, rules, m)
		if diff := cmp.Diff(want, scanned.Labels); diff != "" {
			t.Fatalf("seed %d, machine %d (-NFD +hwrules):\n%s", *seed, i, diff)
		}
		matches += len(want)
	}
	trials := len(rules) * *machines
	t.Logf("%d of %d evaluations matched", matches, trials)
	if matches < trials/10 || matches > trials*9/10 {
		t.Error("the generated rules match too rarely or too often to show much")
	}
}

// labelsByNFD has NFD discover the machine's devices, and evaluate the rules on them.
func labelsByNFD(t *testing.T, rules []nfd.Rule, m machine) map[string]string {
	hostpath.SysfsDir = hostpath.HostDir(m.sysfs)
	features := nfd.NewFeatures()
	for _, bus := range []string{"pci", "usb"} {
		s := source.GetFeatureSource(bus)
		if err := s.Discover(); err != nil {
			t.Fatal(err)
		}
		features.Instances[bus+".device"] = s.GetFeatures().Instances["device"]
	}
	features.Flags["kernel.loadedmodule"] = nfd.NewFlagFeatures(m.modules...)
	features.Flags["kernel.enabledmodule"] = nfd.NewFlagFeatures(m.modules...)
	features.Attributes["system.name"] = nfd.NewAttributeFeatures(map[string]string{"nodename": m.name})
	labels := map[string]string{}
	for _, rule := range rules {
		out, err := nodefeaturerule.Execute(&rule, features, true)
		if err != nil {
			t.Fatal(err)
		}
		maps.Copy(labels, out.Labels)
	}
	return labels
}

func run(t *testing.T, stdin []byte, program string, args ...string) []byte {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return out
}

func marshal(t *testing.T, value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func write(t *testing.T, path, content string) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content+"\n"), 0o644); err != nil {
		t.Fatal(err)
	}
}
