package cli

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hwrules/hwrules/internal/cli/rulefiles"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/hardware/sysfs/sysfstest"
)

func runCommand(args ...string) (stdout, stderr string, _ error) {
	var out, errs bytes.Buffer
	cmd := NewCommand()
	cmd.SetArgs(args)
	cmd.SetOut(&out)
	cmd.SetErr(&errs)
	err := cmd.Execute()
	return out.String(), errs.String(), err
}

// gadget has a raw node, and the others as "<subsystem> <name in /dev>".
func gadget(port, ids, serial string, nodes ...string) sysfs.Device {
	d := sysfstest.USB("1-"+port, ids[:4], ids[5:])
	d.Serial, d.Nodes = serial, []sysfs.Node{{Subsystem: "usb", Path: "/dev/bus/usb/001/00" + port, Own: true}}
	for _, node := range nodes {
		subsystem, name, _ := strings.Cut(node, " ")
		d.Nodes = append(d.Nodes, sysfs.Node{Subsystem: subsystem, Path: "/dev/" + name})
	}
	return d
}

func machineWith(t *testing.T, files map[string]string, devices ...sysfs.Device) string {
	t.Helper()
	tree, err := sysfstest.New(t.TempDir(), devices...)
	if err == nil {
		err = tree.Write(files)
	}
	if err != nil {
		t.Fatal(err)
	}
	return tree.Root
}

// planOfAdoption adopts the device in port 1-1, and returns what a pod gets by the printed manifest beside the shipped Rules.
func planOfAdoption(t *testing.T, root string) (manifest, advice, plan string) {
	t.Helper()
	manifest, advice, err := runCommand("adopt", "--sysfs", root, "1-1", "--name", "mine")
	dir := t.TempDir()
	for _, file := range append(rulefiles.Shipped("*.yaml"), yamldoc.File{Name: "mine.yaml", Data: []byte(manifest)}) {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, file.Name), file.Data, 0o644))
	}
	var warnings string
	if err == nil {
		plan, warnings, err = runCommand("plan", "--sysfs", root, "-f", dir)
	}
	if err != nil || strings.Contains(advice+plan+warnings, "warning") {
		t.Fatalf("%v\n%s%s%s%s", err, manifest, advice, plan, warnings)
	}
	return manifest, advice, strings.Join(strings.Fields(plan), " ") + " "
}

func TestAnAdoptedDeviceReachesAPod(t *testing.T) {
	printer := gadget("1", "1209:0001", "P123", "block sda")
	printer.Interfaces = []sysfs.Interface{{Class: "07"}, {Number: 1, Class: "08"}}
	const raw = "/dev/bus/usb/001/001 (followed)"
	for name, c := range map[string]struct {
		devices       []sysfs.Device
		knownBy, gets string
	}{
		"a serial port":             {[]sysfs.Device{gadget("1", "1209:0001", "A7X", "tty ttyUSB3", "gpio gpiochip2")}, "its serial", "/dev/mine/tty (the host's /dev/ttyUSB3, followed)"},
		"one of two twins":          {[]sysfs.Device{gadget("1", "1209:0001", "A7X"), gadget("2", "1209:0001", "A7X")}, "its port", raw},
		"a placeholder serial":      {[]sysfs.Device{gadget("1", "1209:0001", "0001")}, "its port", raw},
		"a serial that is no text":  {[]sysfs.Device{gadget("1", "1209:0001", "A\xff7")}, "its port", raw},
		"two serial ports":          {[]sysfs.Device{gadget("1", "1209:0001", "", "tty ttyUSB0", "tty ttyUSB1")}, "its port", "/dev/ttyUSB0, /dev/ttyUSB1"},
		"a camera":                  {[]sysfs.Device{gadget("1", "1209:0001", "", "video4linux video2")}, "its port", "/dev/mine/video (the host's /dev/video2, followed)"},
		"a HID device":              {[]sysfs.Device{gadget("1", "1209:0001", "", "hidraw hidraw1")}, "its port", raw + ", /dev/hidraw1"},
		"a spare disk":              {[]sysfs.Device{gadget("1", "1209:0001", "", "block sdb", "scsi_generic sg1")}, "its port", "/dev/mine/disk (the host's /dev/sdb)"},
		"a printer":                 {[]sysfs.Device{printer}, "its serial", raw},
		"a radio under a TV driver": {[]sysfs.Device{gadget("1", "0bda:2838", "1090", "dvb dvb/adapter0/frontend0")}, "its serial", raw},
		"a Coral":                   {[]sysfs.Device{gadget("1", "1a6e:089a", "")}, "its port", raw},
		"a shipped Rule's stick":    {[]sysfs.Device{gadget("1", "1cf1:0030", "DE24", "tty ttyACM0")}, "its serial", "/dev/mine/tty (the host's /dev/ttyACM0, followed)"},
	} {
		t.Run(name, func(t *testing.T) {
			_, advice, plan := planOfAdoption(t, machineWith(t, nil, c.devices...))
			if !strings.Contains(advice, "known by "+c.knownBy) || !strings.Contains(advice, "resources: {limits: {hwrules.io/mine: 1}}") {
				t.Errorf("the advice is: %s", advice)
			}
			if !strings.HasSuffix(plan, "A POD GETS hwrules.io/mine mine 1-1 "+c.gets+" ") {
				t.Errorf("want only %s, got: %s", c.gets, plan)
			}
		})
	}
}

func TestASerialStaysText(t *testing.T) {
	for _, serial := range []string{`a"b'c\d`, "${HOME} $(X) {{ .Values }}", "a\n---\nkind: Rule\n\x1b[2Jz", "0x10", "ü\u2028#: ~"} {
		manifest, advice, plan := planOfAdoption(t, machineWith(t, nil, gadget("1", "1209:0001", serial), gadget("2", "1209:0001", serial+"2")))
		if !strings.Contains(advice, "its serial") || !strings.Contains(plan, " 1-1 ") || strings.Contains(plan, " 1-2 ") || strings.ContainsAny(manifest, "$\x1b") {
			t.Errorf("%q gives:\n%s%s", serial, manifest, plan)
		}
	}
}

func TestWhatCannotBeAdopted(t *testing.T) {
	hub := sysfstest.USB("1-1", "0bda", "5411")
	hub.Class = "09"
	disk := func(port, name string, minor uint32) sysfs.Device {
		d := gadget(port, "1209:0002", "", "block "+name)
		d.Nodes[1].Number = sysfs.Number{Major: 8, Minor: minor}
		return d
	}
	root := machineWith(t, map[string]string{
		"fs/ext4/sda/errors_count": "0", "devices/usb/1-3/1-3:1.0/block/sdb/holders/dm-0": "", "devices/usb/1-4/1-4:1.0/block/sdc/stat": "5 0 0 0 2 0",
		"devices/usb/1-5/1-5:1.0/net/eth0/operstate": "up", "class/net/eth0": "->../../devices/usb/1-5/1-5:1.0/net/eth0",
		"own.yaml": yamlDocument("Rule", "ours", "expose: {device: tun, resource: hwrules.io/vpn}"),
	}, hub, disk("2", "sda", 0), disk("3", "sdb", 16), disk("4", "sdc", 32), gadget("5", "0bda:8153", ""), gadget("6", "1209:0001", "A7X"),
		sysfstest.PCI("0000:00:14.0", "8086", "a36d", "0c0330"), sysfstest.PCI("0000:01:00.0", "1209", "0001", "12"), sysfstest.Platform("fe201000.serial", "arm,pl011"))
	for args, want := range map[string]string{
		"1-1 mine":             "1-1 (0bda:5411) on pi cannot be adopted: it is a hub",
		"00:14.0 mine":         "it is a hub, a controller",
		"01:00.0 mine":         "it has no driver",
		"1-2 mine":             "its disk sda is mounted",
		"1-3 mine":             "its disk sdb is part of a volume",
		"1-4 mine":             "its disk sdc has been written to",
		"1-5 mine":             "its network interface eth0 is up",
		"fe201000.serial mine": "it is part of the board",
		"1-7 mine":             "  1-5 (0bda:8153)\n  1-6 (1209:0001, serial \"A7X\")",
		"1-6 zigbee":           "yours would replace the shipped Device",
		"1-6 ours":             "own.yaml has a Rule of that name",
		"1-6 vpn":              "Rule ours offers hwrules.io/vpn",
		"1-6 null":             "containers have /dev/null",
		"1-6 My_Stick":         "invalid name",
	} {
		address, name, _ := strings.Cut(args, " ")
		manifest, _, err := runCommand("adopt", "--sysfs", root, "-f", filepath.Join(root, "own.yaml"), "pi", address, "--name", name)
		if err == nil || !strings.Contains(err.Error(), want) || manifest != "" {
			t.Errorf("%s: got %v and %q, want %s", args, err, manifest, want)
		}
	}
}
