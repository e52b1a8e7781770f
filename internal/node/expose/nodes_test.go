package expose

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hwrules/hwrules/internal/hardware/match"
	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/hardware/sysfs/sysfstest"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/pkg/device"
)

type (
	list  = []string
	names = map[string]string
)

func onInterface(number int, n sysfs.Node) sysfs.Node {
	n.Interface = &number
	return n
}

func TestWhatAContainerGets(t *testing.T) {
	const raw = "/dev/bus/usb/001/002"
	var (
		bridge = stick(1, 2, "", node("gpio", "/dev/gpiochip1", 254, 1), node("tty", "/dev/ttyUSB0", 188, 0))
		ups    = stick(1, 2, "", node("hidraw", "/dev/hidraw0", 240, 0))
		camera = stick(1, 2, "", node("media", "/dev/media0", 238, 0), node("video4linux", "/dev/video10", 81, 10), node("video4linux", "/dev/video9", 81, 9))
		disk   = stick(1, 2, "", node("block", "/dev/sda", 8, 0), node("block", "/dev/sda1", 8, 1))
		gpu    = card("0000:01:00.0", "1209", node("drm", "/dev/dri/card1", 226, 1), node("drm", "/dev/dri/renderD129", 226, 129))
		heaps  = []sysfs.Device{sysfstest.Dev("dma_heap", "/dev/dma_heap/cma", 250, 1), sysfstest.Dev("dma_heap", "/dev/dma_heap/system", 250, 0)}
	)
	for name, c := range map[string]struct {
		block   protocol.Expose
		devices []sysfs.Device
		// want has the host's name for each of the container's.
		want names
	}{
		"a driver's nodes":        {protocol.Expose{}, []sysfs.Device{stick(1, 2, "", acm(0))}, names{"/dev/ttyACM0": "/dev/ttyACM0"}},
		"no driver":               {protocol.Expose{}, []sysfs.Device{stick(1, 2, "")}, names{raw: raw}},
		"a HID device":            {protocol.Expose{}, []sysfs.Device{ups}, names{raw: raw, "/dev/hidraw0": "/dev/hidraw0"}},
		"subsystems":              {protocol.Expose{Nodes: list{"tty", "usb"}}, []sysfs.Device{bridge}, names{raw: raw, "/dev/ttyUSB0": "/dev/ttyUSB0"}},
		"a glob":                  {protocol.Expose{Nodes: list{"/dev/dri/renderD*"}}, []sysfs.Device{gpu}, names{"/dev/dri/renderD129": "/dev/dri/renderD129"}},
		"path is the tty":         {protocol.Expose{Path: "/dev/zigbee"}, []sysfs.Device{bridge}, names{"/dev/zigbee": "/dev/ttyUSB0", "/dev/gpiochip1": "/dev/gpiochip1"}},
		"path is the render node": {protocol.Expose{Path: "/dev/gpu"}, []sysfs.Device{gpu}, names{"/dev/gpu": "/dev/dri/renderD129", "/dev/dri/card1": "/dev/dri/card1"}},
		"path names a render node": {
			protocol.Expose{Nodes: list{"drm"}, Path: "/dev/dri/renderD128"}, []sysfs.Device{gpu},
			names{"/dev/dri/renderD128": "/dev/dri/renderD129", "/dev/dri/card1": "/dev/dri/card1"},
		},
		"path names a card": {
			protocol.Expose{Path: "/dev/dri/card0"}, []sysfs.Device{gpu},
			names{"/dev/dri/card0": "/dev/dri/card1", "/dev/dri/renderD129": "/dev/dri/renderD129"},
		},
		"path is the picture": {
			protocol.Expose{Nodes: list{"video4linux"}, Path: "/dev/camera"}, []sysfs.Device{camera},
			names{"/dev/camera": "/dev/video9", "/dev/video10": "/dev/video10"},
		},
		"path is the whole disk": {protocol.Expose{Path: "/dev/backup"}, []sysfs.Device{disk}, names{"/dev/backup": "/dev/sda", "/dev/sda1": "/dev/sda1"}},
		"rename to a directory": {
			protocol.Expose{Nodes: list{"tty"}, Rename: names{"/dev/tty*": "/dev/radios/"}}, []sysfs.Device{bridge}, names{"/dev/radios/ttyUSB0": "/dev/ttyUSB0"},
		},
		"a node on no bus": {protocol.Expose{Device: "tun"}, []sysfs.Device{sysfstest.Dev("misc", "/dev/net/tun", 10, 200)}, names{"/dev/net/tun": "/dev/net/tun"}},
		"also": {
			protocol.Expose{Nodes: list{"/dev/dri/card*"}, Also: list{"dma-heaps"}}, append(heaps, gpu),
			names{"/dev/dri/card1": "/dev/dri/card1", "/dev/dma_heap/cma": "/dev/dma_heap/cma", "/dev/dma_heap/system": "/dev/dma_heap/system"},
		},
		"also is absent": {protocol.Expose{Nodes: list{"/dev/dri/card*"}, Also: list{"dma-heaps"}}, []sysfs.Device{gpu}, names{"/dev/dri/card1": "/dev/dri/card1"}},
	} {
		for _, follow := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", follow ", follow), func(t *testing.T) {
				c.block.Follow = follow
				m := newMachine(t, c.block, c.devices...)
				d := m.inventory.Devices[0]
				previewed := names{}
				for _, p := range m.resource.Preview(m.inventory, d) {
					previewed[p.ContainerPath] = p.HostPath
				}
				expect(t, "the preview", previewed, c.want)
				expect(t, "what a container opens", m.admit(d.ID).opens(), numbersOf(c.want, c.devices))
			})
		}
	}
}

// numbersOf replaces the host's names with their numbers.
func numbersOf(hostPaths names, devices []sysfs.Device) names {
	numbers := names{}
	for containerPath, hostPath := range hostPaths {
		for _, d := range devices {
			for _, n := range d.Nodes {
				if n.Path == hostPath {
					numbers[containerPath] = fmt.Sprintf("%d:%d", n.Major, n.Minor)
				}
			}
		}
	}
	return numbers
}

func TestAnUnclearPathIsAnError(t *testing.T) {
	d := newMachine(t, protocol.Expose{Path: "/dev/zigbee"}, stick(1, 2, "", acm(0), acm(1))).inventory.Devices[0]
	if d.Usable() || d.Err == nil || !strings.Contains(d.Err.Error(), "could mean /dev/ttyACM0 or /dev/ttyACM1") {
		t.Errorf("got %+v", d)
	}
}

func TestADeviceWithoutTheChosenNodesIsNotUsable(t *testing.T) {
	m := newMachine(t, protocol.Expose{Nodes: list{"tty"}}, stick(1, 2, ""))
	expect(t, "usable before its driver binds", m.inventory.Devices[0].Usable(), false)
	m.plug(stick(1, 2, "", acm(0)))
	expect(t, "usable afterwards", m.inventory.Devices[0].Usable(), true)
}

func TestAStickThatComesBackWaitsForItsTTY(t *testing.T) {
	m := newMachine(t, protocol.Expose{Path: "/dev/zigbee"}, stick(1, 2, "A", acm(0)))
	c := m.admit("serial-A")
	m.plug(stick(1, 3, "A"))
	m.rescan()
	if c.start() == nil {
		t.Errorf("it started with %v", c.opens())
	}
	m.plug(stick(1, 3, "A", acm(1)))
	must(t, c.start())
	expect(t, "what it opens", c.opens(), names{"/dev/zigbee": "166:1"})
}

func TestOnlyOneOfTwoDevicesGetsThePath(t *testing.T) {
	first := card("0000:01:00.0", "1209", node("apex", "/dev/apex_1", 120, 1))
	second := card("0000:02:00.0", "1209", node("apex", "/dev/apex_0", 120, 0))
	m := newMachine(t, protocol.Expose{Path: "/dev/apex_0"}, first, second)
	expect(t, "one card", m.admit("pci-0000:01:00.0").opens(), names{"/dev/apex_0": "120:1"})
	expect(t, "both", m.admit("pci-0000:01:00.0", "pci-0000:02:00.0").opens(), names{"/dev/apex_0": "120:0", "/dev/apex_1": "120:1"})
}

func TestEachPortOfAStickGoesToItsOwnResource(t *testing.T) {
	both := usb(1, 1, 2, "10c4", "8a2a", onInterface(0, node("tty", "/dev/ttyUSB0", 188, 0)), onInterface(1, node("tty", "/dev/ttyUSB1", 188, 1)))
	both.Interfaces = []sysfs.Interface{{Class: "ff"}, {Number: 1, Class: "ff"}}
	expect(t, "Z-Wave", newMachine(t, protocol.Expose{Device: "zwave"}, both).admit("usb-1-1").opens(), names{"/dev/ttyUSB0": "188:0"})
	expect(t, "Zigbee", newMachine(t, protocol.Expose{Device: "zigbee"}, both).admit("usb-1-1").opens(), names{"/dev/ttyUSB1": "188:1"})
}

func TestExceptLeavesADeviceToAnotherRule(t *testing.T) {
	m := newMachine(t, protocol.Expose{Device: "zigbee", Except: list{"conbee"}}, usb(1, 1, 2, "1cf1", "0030", acm(0)), usb(1, 2, 3, "303a", "831a", acm(1)))
	expect(t, "ids", m.ids(), list{"usb-1-2"})
}

func TestExceptLeavesOutTheNodesOfADevicesInterface(t *testing.T) {
	zwavePort, zigbeePort := acm(0), acm(1)
	zigbeePort.Interface = new(1)
	both := usb(1, 1, 2, "10c4", "8a2a", zwavePort, zigbeePort)
	both.Interfaces = append(both.Interfaces, sysfs.Interface{Number: 1, Class: "ff"})
	m := newMachine(t, protocol.Expose{Device: "any", Except: list{"zigbee"}}, both)
	var err error
	m.resource.device, err = match.Compile(device.Spec{Match: []device.Match{{Dev: &device.Dev{Path: device.Values{"/dev/ttyACM*"}}}}})
	must(t, err)
	m.rescan()
	expect(t, "ids", m.ids(), list{"dev-ttyACM0"})
}

func TestTheCoresOfAnNPUAreOneDevice(t *testing.T) {
	const core = "rockchip,rk3588-rknn-core"
	shared := sysfstest.Platform("rknn")
	shared.Nodes = []sysfs.Node{node("accel", "/dev/accel/accel0", 261, 0)}
	m := newMachine(t, protocol.Expose{Device: "rockchip-npu"},
		shared, sysfstest.Platform("fdab0000.npu", core), sysfstest.Platform("fdac0000.npu", core), sysfstest.Platform("fdad0000.npu", core))
	expect(t, "ids", m.ids(), list{"platform-fdab0000.npu"})
	expect(t, "nodes", m.admit("platform-fdab0000.npu").opens(), names{"/dev/accel/accel0": "261:0"})
}
