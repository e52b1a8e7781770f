package deploy_test

import "testing"

func module(name string) string   { return `"name":"` + name + `"` }
func resource(name string) string { return `"resource":"` + name + `"` }

func TestShippedRules(t *testing.T) {
	runScenarios(t, "rules", map[string][]scenario{
		"amd-npu": {
			{name: "present", devices: []device{amdNPU}, rules: list{"amd-npu"}, has: list{module("amdxdna"), resource("hwrules.io/amd-npu")}},
			{name: "another NPU", devices: []device{intelNPU}},
		},
		"conbee": {
			{name: "II", devices: []device{conbeeII}, rules: list{"conbee"}, has: list{module("cdc_acm"), resource("hwrules.io/conbee"), "/dev/zigbee"}},
			{name: "III", devices: []device{conbeeIII}, rules: list{"conbee-iii"}, has: list{module("ftdi_sio"), resource("hwrules.io/conbee"), "/dev/zigbee"}},
			{name: "labelled by NFD", labels: set{"feature.node.kubernetes.io/custom-conbee": "true"}, rules: list{"conbee"}},
			{name: "a bare bridge", devices: []device{ftdiBridge}},
		},
		"coral-pcie": {
			{name: "card", devices: []device{coralCard}, rules: list{"coral-pcie"}, has: list{module("gasket"), module("apex"), resource("hwrules.io/coral-pcie")}},
			{name: "stick", devices: []device{coralStick}},
		},
		"hailo": {
			{name: "8", devices: []device{hailo8}, rules: list{"hailo-8"}, has: list{module("hailo_pci")}},
			{name: "10H", devices: []device{hailo10H}, rules: list{"hailo-10h"}, has: list{module("hailo1x_pci")}},
			{name: "absent"},
		},
		"intel-gpu": {
			{name: "present", devices: []device{intelGPU}, rules: list{"intel-gpu"}, has: list{resource("hwrules.io/intel-gpu"), `"shares":4`}},
			{name: "audio", devices: []device{intelHDA}},
		},
		"intel-npu": {
			{name: "present", devices: []device{intelNPU}, rules: list{"intel-npu"}, has: list{module("intel_vpu"), resource("hwrules.io/intel-npu")}},
			{name: "GPU", devices: []device{intelGPU}},
		},
	})
}
