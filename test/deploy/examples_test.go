package deploy_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

func TestEveryExamplePassesItsRuleTest(t *testing.T) {
	for _, path := range glob(t, "examples/*.yaml") {
		t.Run(path, func(t *testing.T) {
			hwrules(t, "validate", "--strict", "-f", path)
			hwrules(t, "test", "-f", path, "-f", "examples/tests/"+filepath.Base(path))
		})
	}
	expect(t, "RuleTests", len(glob(t, "examples/tests/*.yaml")), len(glob(t, "examples/*.yaml")))
}

func TestWhatExamplesGenerate(t *testing.T) { runScenarios(t, "examples", generatedByExamples) }

func TestEveryExampleIsListed(t *testing.T) {
	index := read(t, "examples/README.md")
	for _, path := range slices.Concat(glob(t, "examples/*.yaml"), glob(t, "examples/workloads/*.yaml")) {
		if !strings.Contains(index, "("+strings.TrimPrefix(path, "examples/")+")") {
			t.Errorf("examples/README.md has no link to %s", path)
		}
	}
}

func TestWorkloadsAskForWhatTheirExamplesOffer(t *testing.T) {
	offers := map[string]struct {
		file   string
		device device
	}{
		"frigate":         {"examples/frigate-with-a-coral.yaml", coralCard},
		"frigate-usb":     {"rules/coral-usb.yaml", coralStick},
		"on-a-coral-node": {"examples/label-homelab-devices.yaml", coralCard},
		"transcoder":      {"examples/intel-gpu-shared.yaml", intelGPU},
		"zigbee2mqtt":     {"examples/zigbee-on-one-of-two-sticks.yaml", conbeeII},
	}
	for _, path := range glob(t, "examples/workloads/*.yaml") {
		offer, ok := offers[strings.TrimSuffix(strings.TrimPrefix(path, "examples/workloads/"), ".yaml")]
		if !ok {
			t.Fatalf("%s has no case", path)
		}
		labels, got := scenario{devices: []device{offer.device}}.plan(t, offer.file)
		pods := got.generated()

		asked := 0
		for _, deployment := range objectsOf[appsv1.Deployment](t, read(t, path), "Deployment") {
			pod := deployment.Spec.Template.Spec
			expect(t, path+": needs privilege or a hostPath", needsHost(pod), false)
			for key, want := range pod.NodeSelector {
				asked++
				expect(t, path+": "+key, labels[key], want)
			}
			for name := range pod.Containers[0].Resources.Limits {
				if strings.Contains(string(name), "/") {
					asked++
					expect(t, path+": "+string(name)+" is exposed", strings.Contains(pods, resource(string(name))), true)
				}
			}
		}
		expect(t, path+": labels and resources asked for", asked, 1)
	}
}

func needsHost(pod corev1.PodSpec) bool {
	privileged := func(c corev1.Container) bool { return c.SecurityContext != nil && c.SecurityContext.Privileged != nil }
	return slices.ContainsFunc(containers(pod), privileged) || slices.ContainsFunc(pod.Volumes, func(v corev1.Volume) bool { return v.HostPath != nil })
}

// generatedByExamples covers what a RuleTest cannot expect: the settings of the pods.
var generatedByExamples = map[string][]scenario{
	"zigbee-on-one-of-two-sticks": {{name: "stick", devices: []device{conbeeII}, rules: list{"house-zigbee"}, has: list{module("cdc_acm"), "DE2400001", "/dev/zigbee"}}},
	"frigate-with-a-coral":        {{name: "card", devices: []device{coralCard}, rules: list{"frigate-coral"}, has: list{module("apex"), "/dev/apex_0"}}},
	"intel-gpu-shared":            {{name: "GPU", devices: []device{intelGPU}, rules: list{"intel-gpu-shared"}, has: list{`"shares":3`}}},
	"build-a-driver":              {{name: "card", devices: []device{pci("1234", "5678", "120000")}, rules: list{"my-card"}, has: list{module("my_card"), `"hasFirmware":true`}}},
	"intel-gpu-plugin":            {{name: "GPU", devices: []device{intelGPU}, rules: list{"intel-gpu-driver", "intel-gpu-plugin"}, has: list{"args=-shared-dev-num=3"}}},
	"driver-on-labelled-nodes": {{
		name: "both labels", labels: set{"node-role.kubernetes.io/worker": "worker", "example.com/capture": "required"}, rules: list{"capture", "capture-codec"},
		has: list{module("capture_card"), `"channels":"5"`, `"greeting":"hello"`, "pull=Always", "secret=capture-pull"},
	}},
	"driver-per-node": {
		{name: "default", devices: []device{nvidiaGPU}, rules: list{"nvidia-driver"}, has: list{"DRIVER_URL=https://drivers.example.com/nvidia-570.run"}},
		{
			name: "its own", devices: []device{nvidiaGPU}, annotations: set{"example.com/nvidia-driver": "https://drivers.example.com/nvidia-535.run"},
			rules: list{"nvidia-driver"}, has: list{"DRIVER_URL=https://drivers.example.com/nvidia-535.run"},
		},
	},
	"containers-or-vms": {{
		name: "VMs", devices: []device{rbln}, labels: set{"example.com/npu.workload": "vm-passthrough"}, rules: list{"npu-vfio"}, has: list{resource("example.com/npu-vfio")},
	}},
	"rdma-mode": {
		{name: "exclusive", labels: set{"example.com/accelerator": "gpu", "example.com/nic": "mellanox"}, rules: list{"rdma.training"}, has: list{module("ib_core"), `"netns_mode":"0"`}},
		{name: "shared", labels: set{"example.com/storage": "true"}, rules: list{"rdma.storage"}, has: list{`"netns_mode":"1"`}},
	},
	"virtual-functions-for-vms": {{name: "card", devices: []device{pci("8086", "159b", "020000")}, rules: list{"e810-vfs"}, has: list{`"numVFs":8`, resource("hwrules.io/e810-vf")}}},
}
