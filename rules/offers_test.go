package rules_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/hwrules/hwrules/internal/cli"
	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/hardware/sysfs/sysfstest"
)

// offers has, for each rule, what a pod gets of each device. Those are the nodes' names below /dev, with host>container for a renamed one.
type offers map[string][]string

// These cases plan all the shipped Rules together, because a USB device and the nodes of its drivers may fit different Devices.
func TestShippedRulesOfferEachDeviceOnce(t *testing.T) {
	timer := sysfstest.Dev("sound", "/dev/snd/timer", 116, 33)
	for name, c := range map[string]struct {
		devices []sysfs.Device
		want    offers
	}{
		"a webcam with a microphone": {
			[]sysfs.Device{timer, onUSB("046d:0825", "", "0e,01", "video2 video3 media1", "snd/controlC1 snd/pcmC1D0c")},
			offers{"webcam": {"media1 video2>video0 video3"}},
		},
		"a webcam with a loudspeaker, beside a sound card": {
			[]sysfs.Device{
				timer, onUSB("046d:0837", "", "0e,01", "video0", "snd/controlC1 snd/pcmC1D0c snd/pcmC1D0p"),
				onPCI("8086:51c8", "0403", "snd/controlC0 snd/pcmC0D0c snd/pcmC0D0p snd/pcmC0D3p"),
			},
			offers{"webcam": {"video0"}, "sound-card": {"snd/controlC0 snd/pcmC0D0c snd/pcmC0D0p snd/pcmC0D3p snd/timer"}},
		},
		"an RTL-SDR that the TV driver has taken, beside a twin tuner": {
			[]sysfs.Device{
				onUSB("0bda:2838", "", "ff", "bus/usb/001/002 dvb/adapter0/frontend0 dvb/adapter0/dvr0 i2c-1"),
				onUSB("2040:0265", "", "ff,ff", "dvb/adapter1/frontend0 dvb/adapter1/dvr0", "dvb/adapter2/frontend0 dvb/adapter2/frontend1 i2c-2"),
			},
			offers{"rtl-sdr": {"bus/usb/001/002"}, "tv-tuner": {"dvb/adapter1/dvr0 dvb/adapter1/frontend0", "dvb/adapter2/frontend0 dvb/adapter2/frontend1"}},
		},
		"six things behind serial bridges": {
			[]sysfs.Device{
				onUSB("10c4:ea60", "Sonoff Zigbee 3.0 USB Dongle Plus", "ff", "ttyUSB0 gpiochip1"),
				onUSB("10c4:ea60", "Zooz ZST10 700 Z-Wave Stick", "ff", "ttyUSB1"),
				onUSB("1a86:7523", "Some UPS", "ff", "bus/usb/001/004 ttyUSB2"),
				onUSB("1a86:7523", "Some 3D Printer", "ff", "ttyUSB3"),
				onUSB("067b:2303", "Some GPS", "ff", "ttyUSB4"),
				onUSB("0403:6010", "Dual RS232-HS", "ff,ff", "ttyUSB5", "ttyUSB6"),
			},
			offers{
				"zigbee": {"ttyUSB0>zigbee"}, "zwave": {"ttyUSB1>zwave/tty"}, "ups": {"bus/usb/001/004"},
				"3d-printer": {"ttyUSB3>3d-printer/tty"}, "gps": {"ttyUSB4>gps/tty"}, "serial-adapter": {"ttyUSB5>serial-adapter/tty"},
			},
		},
		"an I2C adapter with a serial port and pins, and a smart-card reader": {
			[]sysfs.Device{onUSB("04d8:00dd", "", "02,03", "ttyACM0", "i2c-7 gpiochip2 hidraw0"), onUSB("072f:2200", "", "0b", "bus/usb/001/003")},
			offers{"i2c": {"i2c-7>i2c-1"}, "smart-card-reader": {"bus/usb/001/003"}},
		},
		"a PC's own buses, pins and HDMI audio": {
			[]sysfs.Device{
				timer, onPCI("8086:2930", "0c05", "i2c-0 gpiochip0"), onPCI("1002:744c", "0300", "dri/renderD128 i2c-1"),
				onPCI("1002:ab30", "0403", "snd/controlC0 snd/pcmC0D3p snd/pcmC0D7p"),
			},
			offers{"amd-gpu": {"dri/renderD128"}},
		},
		"a VM's cloud-init drive and a BMC's, beside a real one": {
			[]sysfs.Device{
				onPCI("8086:7010", "0101", "sr0"), onUSB("046b:ff20", "Virtual Cdrom Device", "08", "sr1"),
				onUSB("0e8d:1887", "Portable Super Multi Drive", "08", "sr2"),
			},
			offers{"optical-drive": {"sr2"}},
		},
		"a Raspberry Pi 5": {
			[]sysfs.Device{
				onBoard("raspberrypi,gpiomem", ""), onBoard("raspberrypi,rp1-gpio", "gpiochip0"), onBoard("brcm,brcmstb-gpio", "gpiochip10"),
				onBoard("snps,designware-i2c", "i2c-1"), onBoard("brcm,brcmstb-i2c", "i2c-13"),
				onBoard("snps,dw-apb-ssi", "spidev0.0 spidev0.1"), onBoard("brcm,bcm2835-spi", "spidev10.0"), onBoard("raspberrypi,pispbe", "video20"),
			},
			offers{"gpio": {"gpiochip0"}, "i2c": {"i2c-1"}, "spi": {"spidev0.0", "spidev0.1"}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(c.want, planned(t, c.devices)); diff != "" {
				t.Errorf("offers (-want +got):\n%s", diff)
			}
		})
	}
}

// planned runs `hwrules plan` with all the shipped Rules, on a machine with these devices.
func planned(t *testing.T, devices []sysfs.Device) offers {
	t.Helper()
	tree, err := sysfstest.New(t.TempDir(), placed(devices)...)
	if err != nil {
		t.Fatal(err)
	}
	var stdout, stderr bytes.Buffer
	command := cli.NewCommand()
	args := []string{"plan", "--sysfs", tree.Root, "-o", "json"}
	for _, r := range exposingRules(t) {
		args = append(args, "-f", r.Pos.File)
	}
	command.SetArgs(args)
	command.SetOut(&stdout)
	command.SetErr(&stderr)
	if err := command.Execute(); err != nil || stderr.Len() > 0 {
		t.Fatalf("%v\n%s", err, &stderr)
	}
	type node struct{ HostPath, ContainerPath string }
	var plan struct {
		Nodes [1]struct {
			Resources []struct {
				Rule    string
				Devices []struct{ Nodes []node }
			}
		}
	}
	if err := json.Unmarshal(stdout.Bytes(), &plan); err != nil {
		t.Fatal(err)
	}
	got := offers{}
	for _, resource := range plan.Nodes[0].Resources {
		for _, d := range resource.Devices {
			var names []string
			for _, n := range d.Nodes {
				names = append(names, strings.Join(slices.Compact([]string{n.HostPath, n.ContainerPath}), ">"))
			}
			slices.Sort(names)
			got[resource.Rule] = append(got[resource.Rule], strings.ReplaceAll(strings.Join(names, " "), "/dev/", ""))
		}
	}
	return got
}

// placed gives each device an address, and each of its nodes a number.
func placed(devices []sysfs.Device) []sysfs.Device {
	var minor uint32
	for i := range devices {
		d := &devices[i]
		switch d.Bus {
		case sysfs.Dev:
			continue
		case sysfs.USB:
			d.Address = fmt.Sprint("1-", i+1)
		case sysfs.PCI:
			d.Address = fmt.Sprintf("0000:%02x:00.0", i+1)
		case sysfs.Platform:
			d.Address = fmt.Sprint(i+1, "000.part")
		}
		for j := range d.Nodes {
			minor++
			d.Nodes[j].Number = sysfs.Number{Major: 240, Minor: minor}
		}
	}
	return devices
}

// onUSB takes a class and a list of nodes for each interface.
func onUSB(ids, name, classes string, nodeLists ...string) sysfs.Device {
	d := sysfs.Device{Bus: sysfs.USB, Vendor: ids[:4], Product: ids[5:], ProductName: name}
	for number, class := range strings.Split(classes, ",") {
		d.Interfaces = append(d.Interfaces, sysfs.Interface{Number: number, Class: class})
		d.Nodes = append(d.Nodes, nodes(nodeLists[number], &number)...)
	}
	return d
}

func onPCI(ids, class, nodeList string) sysfs.Device {
	d := sysfstest.PCI("", ids[:4], ids[5:], class)
	d.Nodes = nodes(nodeList, nil)
	return d
}

func onBoard(compatible, nodeList string) sysfs.Device {
	d := sysfstest.Platform("", compatible)
	d.Nodes = nodes(nodeList, nil)
	return d
}

// subsystems is by how the names of their nodes begin.
var subsystems = map[string]string{
	"bus": "usb", "dri": "drm", "dvb": "dvb", "gpiochip": "gpio", "hidraw": "hidraw", "i2c": "i2c-dev", "media": "media",
	"snd": "sound", "spidev": "spidev", "sr": "block", "tty": "tty", "video": "video4linux",
}

func nodes(names string, usbInterface *int) (list []sysfs.Node) {
	for name := range strings.FieldsSeq(names) {
		for prefix, subsystem := range subsystems {
			if strings.HasPrefix(name, prefix) {
				list = append(list, sysfs.Node{Subsystem: subsystem, Path: path.Join("/dev", name), Own: subsystem == "usb", Interface: usbInterface})
			}
		}
	}
	return list
}
