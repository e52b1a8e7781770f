package expose

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/hardware/sysfs/sysfstest"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/pkg/device"
)

const slot = "devices/pci0000:00/0000:01:00.0/"

// addNodes puts nodes where a kernel does. Each is "<directory> <subsystem> <name in /dev> <minor>".
func (m *machine) addNodes(nodes ...string) {
	m.t.Helper()
	for _, line := range nodes {
		var dir, subsystem, name string
		var minor int
		_, err := fmt.Sscan(line, &dir, &subsystem, &name, &minor)
		must(m.t, err)
		dir, major := path.Join(dir, path.Base(name)), 200+len(subsystem)
		must(m.t, m.tree.Write(map[string]string{
			dir + "/uevent": fmt.Sprintf("DEVNAME=%s\nMAJOR=%d\nMINOR=%d", name, major, minor), dir + "/subsystem": "->/sys/class/" + subsystem,
			fmt.Sprintf("dev/char/%d:%d", major, minor): "->../../" + dir,
		}))
	}
	m.rescan()
}

// serving makes the resource's Device one with this entry.
func (m *machine) serving(entry device.Match) *machine {
	spec := m.resource.Spec()
	spec.Devices["any"] = device.Spec{Match: []device.Match{entry}}
	resource, err := New(spec)
	must(m.t, err)
	m.resource = resource
	m.rescan()
	return m
}

func byPath(globs ...string) device.Match { return device.Match{Dev: &device.Dev{Path: globs}} }

// units gives, for each device, the names that a container can open.
func (m *machine) units() names {
	units := names{}
	for _, d := range m.inventory.Devices {
		if d.Usable() {
			units[d.Address] = strings.ReplaceAll(strings.Join(slices.Sorted(maps.Keys(m.admit(d.ID).opens())), " "), "/dev/", "")
		}
	}
	return units
}

var (
	soundCards = list{
		slot + "sound/card0 sound snd/controlC0 0", slot + "sound/card0 sound snd/pcmC0D3p 1",
		slot + "sound/card1 sound snd/controlC1 2", slot + "sound/card1 sound snd/pcmC1D0c 3",
		"devices/virtual/sound sound snd/timer 33", "devices/virtual/sound sound snd/seq 34",
	}
	sataDrives = list{
		slot + "ata1/0:0:0:0/block block sda 0", slot + "ata1/0:0:0:0/scsi_generic scsi_generic sg0 0",
		slot + "ata2/1:0:0:0/block block sr0 1", slot + "ata2/1:0:0:0/scsi_generic scsi_generic sg1 1",
	}
)

func TestTheNodesOfOneKernelDeviceComeTogether(t *testing.T) {
	for name, c := range map[string]struct {
		entry device.Match
		block protocol.Expose
		nodes list
		want  names
	}{
		"sound cards": {byPath("/dev/snd/*"), protocol.Expose{}, soundCards, names{
			"/dev/snd/controlC0": "snd/controlC0 snd/pcmC0D3p snd/seq snd/timer", "/dev/snd/controlC1": "snd/controlC1 snd/pcmC1D0c snd/seq snd/timer",
		}},
		"the timer alone": {byPath("/dev/snd/timer"), protocol.Expose{}, soundCards, names{"/dev/snd/timer": "snd/timer"}},
		"a microphone as card 0": {
			byPath("/dev/snd/pcmC*D0c"),
			protocol.Expose{Nodes: list{"sound"}, Rename: names{"/dev/snd/controlC*": "/dev/snd/controlC0", "/dev/snd/pcmC*D0c": "/dev/snd/pcmC0D0c"}},
			soundCards, names{"/dev/snd/pcmC1D0c": "snd/controlC0 snd/pcmC0D0c snd/timer"},
		},
		"a drive with its own sg node": {byPath("/dev/sr*"), protocol.Expose{Nodes: list{"block", "scsi_generic"}}, sataDrives, names{"/dev/sr0": "sg1 sr0"}},
		"only what is named":           {byPath("/dev/sr*"), protocol.Expose{}, sataDrives, names{"/dev/sr0": "sr0"}},
		"two tuners of one card": {
			byPath("/dev/dvb/*/*"), protocol.Expose{},
			list{slot + "dvb dvb dvb/adapter0/demux0 0", slot + "dvb dvb dvb/adapter0/frontend0 1", slot + "dvb dvb dvb/adapter1/frontend1 2"},
			names{"/dev/dvb/adapter0/demux0": "dvb/adapter0/demux0 dvb/adapter0/frontend0", "/dev/dvb/adapter1/frontend1": "dvb/adapter1/frontend1"},
		},
		"a path for each MIDI port": {
			byPath("/dev/snd/midi*"), protocol.Expose{Path: "/dev/midi"}, list{slot + "sound/card1 sound snd/midiC1D0 0", slot + "sound/card1 sound snd/midiC1D1 1"},
			names{"/dev/snd/midiC1D0": "midi", "/dev/snd/midiC1D1": "midi"},
		},
		"serial ports stand alone": {
			byPath("/dev/ttyS*"), protocol.Expose{Nodes: list{"tty"}}, list{slot + "tty tty ttyS0 0", slot + "tty tty ttyS1 1"}, names{"/dev/ttyS0": "ttyS0", "/dev/ttyS1": "ttyS1"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t, c.block).serving(c.entry)
			m.addNodes(c.nodes...)
			expect(t, "units", m.units(), c.want)
		})
	}
}

func TestAPartThatAPodHoldsStaysADevice(t *testing.T) {
	m := newMachine(t, protocol.Expose{}).serving(byPath("/dev/dri/*"))
	m.addNodes(slot + "drm drm dri/renderD128 128")
	m.hold("app", "dev-dri:renderD128-0")
	m.addNodes(slot + "drm drm dri/card0 0")
	expect(t, "units", m.offered(), list{"dev-dri:renderD128-0"})
	m.release("app")
	expect(t, "units once it is free", m.units(), names{"/dev/dri/card0": "dri/card0 dri/renderD128"})
}

func TestNodesOutsideTheirDevicesDirectory(t *testing.T) {
	function := func(bus int, vendor, product, class, driver string) sysfs.Device {
		d := sysfstest.PCI(fmt.Sprintf("0000:%02d:00.0", bus), vendor, product, class)
		d.Driver, d.IOMMUGroup = driver, fmt.Sprint(40+bus)
		return d
	}
	neuron := func(bus int, driver string) sysfs.Device { return function(bus, "1d0f", "7264", "0880", driver) }
	instinct := list{
		slot + "drm drm dri/renderD128 128", "devices/platform/amdgpu_xcp_0/drm drm dri/renderD129 129", "devices/platform/amdgpu_xcp_1/drm drm dri/renderD130 130",
	}
	for name, c := range map[string]struct {
		block   protocol.Expose
		devices []sysfs.Device
		files   names
		nodes   list
		want    names
	}{
		"Neuron, beside a disk and a VM's card": {
			protocol.Expose{Device: "aws-neuron"},
			[]sysfs.Device{function(1, "1d0f", "8061", "0108", "nvme"), neuron(2, "vfio-pci"), neuron(3, "neuron-driver"), neuron(4, "neuron-driver")}, nil,
			list{"devices/virtual/neuron_device neuron_device neuron2 2", "devices/virtual/neuron_device neuron_device neuron10 10"},
			names{"0000:03:00.0": "neuron2", "0000:04:00.0": "neuron10"},
		},
		"a card whose node is yet to come": {
			protocol.Expose{Device: "aws-neuron"}, []sysfs.Device{neuron(3, "neuron-driver"), neuron(4, "neuron-driver")}, nil,
			list{"devices/virtual/neuron_device neuron_device neuron1 1"}, nil,
		},
		"MemryX": {
			protocol.Expose{Device: "memryx"}, []sysfs.Device{function(1, "1fe9", "0100", "12", ""), function(2, "1fe9", "0100", "12", "memx")}, nil,
			list{"devices/virtual/memx_cdev memx_cdev memx0 0", "devices/virtual/memx_cdev memx_cdev memx0_feature 1"}, names{"0000:02:00.0": "memx0 memx0_feature"},
		},
		"Furiosa, which names its cards": {
			protocol.Expose{Device: "furiosa-npu"}, []sysfs.Device{function(1, "1ed2", "0001", "12", "rngd"), function(2, "1ed2", "0001", "12", "rngd")},
			names{"devices/virtual/rngd_mgmt/npu0mgmt/busname": "0000:02:00.0"},
			list{"devices/virtual/rngd_mgmt rngd_mgmt rngd/npu0mgmt 0", "devices/virtual/rngd_mgmt rngd_mgmt rngd/npu0pe1 1"}, names{"0000:02:00.0": "rngd/npu0mgmt rngd/npu0pe1"},
		},
		"a partitioned GPU": {
			protocol.Expose{Device: "amd-gpu"}, []sysfs.Device{function(1, "1002", "74a1", "12", "amdgpu")}, names{slot + "current_compute_partition": "DPX"},
			instinct, names{"0000:01:00.0": "dri/renderD128", "0000:01:00.0-part1": "dri/renderD129"},
		},
		"a whole one": {
			protocol.Expose{Device: "amd-gpu"}, []sysfs.Device{function(1, "1002", "74a1", "12", "amdgpu")}, names{slot + "current_compute_partition": "SPX"},
			instinct, names{"0000:01:00.0": "dri/renderD128"},
		},
		"NVMe with native multipath": {
			protocol.Expose{}, []sysfs.Device{function(1, "1209", "0001", "0108", "nvme")},
			names{"devices/virtual/nvme-subsystem/nvme-subsys0/nvme0": "->elsewhere/nvme0", "devices/virtual/nvme-subsystem/nvme-subsys1/nvme1": "->elsewhere/nvme1"},
			list{slot + "nvme nvme nvme1 1", "devices/virtual/nvme-subsystem/nvme-subsys0 block nvme0n1 0", "devices/virtual/nvme-subsystem/nvme-subsys1 block nvme1n1 1"},
			names{"0000:01:00.0": "nvme1 nvme1n1"},
		},
		"a vGPU on its vendor's driver": {
			protocol.Expose{Nodes: list{"vfio"}}, []sysfs.Device{function(1, "1209", "0001", "03", "nvidia"), function(2, "1209", "0001", "03", "nvidia")},
			names{slot + "vfio-dev/vfio0/uevent": ""}, list{"devices/virtual/vfio vfio vfio/41 0", "devices/virtual/misc misc vfio/vfio 196"},
			names{"0000:01:00.0": "vfio/41 vfio/vfio"},
		},
		"the firmware's framebuffer": {
			protocol.Expose{}, []sysfs.Device{function(1, "1209", "0001", "03", "")}, nil, list{slot + "simple-framebuffer.0/drm drm dri/card0 0"}, nil,
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t, c.block, c.devices...)
			must(t, m.tree.Write(c.files))
			m.addNodes(c.nodes...)
			expect(t, "units", m.units(), c.want)
		})
	}
}

func TestAPrinterWithACardReaderIsFollowed(t *testing.T) {
	printer := stick(1, 2, "", node("block", "/dev/sda", 8, 0))
	printer.Interfaces = []sysfs.Interface{{Class: "07"}, {Number: 1, Class: "08"}}
	m := newMachine(t, protocol.Expose{Follow: true}, printer)
	expect(t, "its first node", m.resource.Preview(m.inventory, m.inventory.Devices[0])[0], Preview{"/dev/bus/usb/001/002", "/dev/bus/usb/001/002", true})
}

func TestRenamesThatCollideAreRefused(t *testing.T) {
	m := newMachine(t, protocol.Expose{Rename: names{"/dev/tty*": "/dev/modem"}}, stick(1, 2, "", acm(0), acm(1)))
	expect(t, "why", m.inventory.Devices[0].WhyUnusable().Error(), "/dev/ttyACM0 and /dev/ttyACM1 would both be /dev/modem; narrow rename, or leave one out with nodes")
}

func TestAContainerKeepsItsDeviceWhenRenameIsEditedAway(t *testing.T) {
	modem := stick(1, 2, "A", acm(0))
	c := newMachine(t, protocol.Expose{Rename: names{"/dev/tty*": "/dev/modem"}}, modem).admit("serial-A")
	c.machine = newMachine(t, protocol.Expose{Path: "/dev/modem"}, modem)
	must(t, c.start())
	expect(t, "what it opens after a restart", c.opens(), names{"/dev/ttyACM0": "166:0"})
}

func TestProgramsAreToldWhichDeviceIsTheirs(t *testing.T) {
	m := newMachine(t, protocol.Expose{Resource: "example.com/usb-key"}, usb(2, 1, 5, "1209", "0001"))
	expect(t, "KubeVirt's", m.resource.Environment(m.inventory.Devices)["USB_RESOURCE_EXAMPLE_COM_USB-KEY"], "2:5")

	for rename, want := range map[string]string{"/dev/none": "Mic", "/dev/snd/controlC1": ""} {
		m = newMachine(t, protocol.Expose{Rename: names{rename: "/dev/snd/controlC0"}}).serving(byPath("/dev/snd/*C1*"))
		must(t, m.tree.Write(names{slot + "sound/card1/id": "Mic"}))
		m.addNodes(soundCards...)
		expect(t, "ALSA's", m.resource.Environment(m.inventory.Devices)["ALSA_CARD"], want)
	}
}
