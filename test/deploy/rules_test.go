package deploy_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/hwrules/hwrules/internal/hardware/sysfs/sysfstest"
)

func module(name string) string   { return `"name":"` + name + `"` }
func resource(name string) string { return `"resource":"` + name + `"` }

const follow = `"follow":true`

// offers is the scenarios of a rule that serves the Device of its own name.
func offers(name string, d device, has ...string) []scenario {
	return []scenario{
		{name: "present", devices: []device{d}, rules: list{name}, has: append(has, resource("hwrules.io/"+name))},
		{name: "absent", devices: []device{ftdiBridge, intelHDA}},
	}
}

func TestShippedRules(t *testing.T) {
	scenarios := map[string][]scenario{
		"amd-gpu":      offers("amd-gpu", amdGPU, `"also":["amd-kfd"]`),
		"coral-usb":    offers("coral-usb", coralStick, follow),
		"fuse":         offers("fuse", sysfstest.Dev("misc", "/dev/fuse", 10, 229)),
		"kvm":          offers("kvm", sysfstest.Dev("misc", "/dev/kvm", 10, 232)),
		"rockchip-npu": offers("rockchip-npu", sysfstest.Platform("fdab0000.npu", "rockchip,rk3588-rknn-core"), `"also":["dma-heaps"]`),
		"rtl-sdr":      offers("rtl-sdr", rtlSDR, follow),
		"tun":          offers("tun", sysfstest.Dev("misc", "/dev/net/tun", 10, 200)),
		"ups":          offers("ups", apcUPS, follow),
		"zwave":        offers("zwave", zwaveStick, "/dev/zwave/tty"),

		"3d-printer":        offers("3d-printer", usb("1d50", "614e", "Klipper", "rp2040", "1"), follow, `"distinct":true`),
		"gpio":              offers("gpio", sysfstest.Platform("fe200000.gpio", "brcm,bcm2711-gpio")),
		"gps":               offers("gps", usb("1546", "01a8", "u-blox AG", "u-blox GNSS receiver", ""), follow),
		"i2c":               offers("i2c", usb("10c4", "ea90", "", "", ""), module("i2c_dev")),
		"optical-drive":     offers("optical-drive", sysfstest.Dev("block", "/dev/sr0", 11, 0), module("sg")),
		"smart-card-reader": offers("smart-card-reader", withInterface("0b", usb("072f", "2200", "", "", "")), follow),
		"sound-card":        offers("sound-card", sysfstest.Dev("sound", "/dev/snd/pcmC0D0p", 116, 2)),
		"spi":               offers("spi", sysfstest.Dev("spidev", "/dev/spidev0.0", 153, 0)),
		"tv-tuner":          offers("tv-tuner", sysfstest.Dev("dvb", "/dev/dvb/adapter0/frontend0", 212, 0)),
		"webcam":            offers("webcam", withInterface("0e", usb("046d", "0825", "", "", "")), module("uvcvideo")),
		"serial-adapter": {
			{name: "a bare bridge", devices: []device{withInterface("ff", ftdiBridge)}, rules: list{"serial-adapter"}, has: list{follow, `"distinct":true`}},
			{name: "a ConBee behind that bridge", devices: []device{withInterface("ff", conbeeIII)}},
		},
		"zigbee": append(offers("zigbee", zigbeeStick, "/dev/zigbee"),
			scenario{name: "a ConBee alone", devices: []device{conbeeII}},
			scenario{name: "beside a ConBee", devices: []device{conbeeII, zigbeeStick}, rules: list{"zigbee"}, has: list{`"except":["conbee"]`}},
		),
		"amd-npu": {
			{name: "present", devices: []device{amdNPU}, rules: list{"amd-npu"}, has: list{module("amdxdna"), resource("hwrules.io/amd-npu")}},
			{name: "another NPU", devices: []device{intelNPU}},
		},
		"conbee": {
			{name: "II", devices: []device{conbeeII}, rules: list{"conbee"}, has: list{module("cdc_acm"), resource("hwrules.io/conbee"), "/dev/zigbee"}},
			{name: "III", devices: []device{conbeeIII}, rules: list{"conbee", "conbee-iii"}, has: list{module("ftdi_sio"), resource("hwrules.io/conbee"), "/dev/zigbee"}},
			{name: "both", devices: []device{conbeeII, conbeeIII}, rules: list{"conbee", "conbee-iii"}, has: list{module("cdc_acm"), module("ftdi_sio")}},
			{name: "labelled by NFD", labels: set{"feature.node.kubernetes.io/custom-conbee": "true"}, rules: list{"conbee"}},
			{name: "a bare bridge", devices: []device{ftdiBridge}},
		},
		"coral-pcie": {
			{name: "card", devices: []device{coralCard}, rules: list{"coral-pcie"}, has: list{module("gasket"), module("apex"), resource("hwrules.io/coral-pcie")}},
			{name: "stick", devices: []device{coralStick}},
		},
		"hailo": {
			{name: "8", devices: []device{hailo8}, rules: list{"hailo", "hailo-8"}, has: list{module("hailo_pci"), resource("hwrules.io/hailo")}},
			{name: "10H", devices: []device{hailo10H}, rules: list{"hailo", "hailo-10h"}, has: list{module("hailo1x_pci")}},
			{name: "both", devices: []device{hailo8, hailo10H}, rules: list{"hailo", "hailo-8", "hailo-10h"}, has: list{module("hailo_pci"), module("hailo1x_pci")}},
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
	}
	for _, path := range glob(t, "rules/*.yaml") {
		hwrules(t, "validate", "--strict", "-f", path)
		expect(t, path+" has scenarios", len(scenarios[strings.TrimSuffix(filepath.Base(path), ".yaml")]) > 0, true)
	}
	runScenarios(t, "rules", scenarios)
}
