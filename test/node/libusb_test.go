package node_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/test/internal/lab"
	"github.com/hwrules/hwrules/test/internal/lab/guest"
)

const libusbDir = "/opt/libusb"

// scan is what both back ends know; libusb has no drivers or device nodes.
type scan struct {
	Devices []scanned
	Labels  map[string]string
}

type scanned struct {
	Bus, Address, Vendor, Product, Class string
	Manufacturer, ProductName, Serial    string
	Matches                              []string
}

func TestLibusbAndSysfsSeeTheSameDevices(t *testing.T) {
	// cgo changes package net, so most of the program compiles again. It does so while other tests wait for the guest.
	binary := filepath.Join(t.TempDir(), "hwrules")
	build := exec.CommandContext(t.Context(), "nice", "go", "build", "-tags=libusb", "-ldflags=-s -w", "-o", binary, "./cmd/hwrules")
	build.Dir, build.Env = lab.Root(), append(os.Environ(), "CGO_ENABLED=1")
	built := make(chan error, 1)
	go func() {
		_, err := lab.Output(build)
		built <- err
	}()

	n := sideBySide(t)
	lab.Check(t, <-built)
	n.copyWithLibraries(binary)
	withoutCompany(func() { compareBackends(n) })
}

func compareBackends(n node) {
	// The first is known only by its strings, and the second has none.
	_, unplugStick := n.plug(guest.USB{Vendor: "0403", Product: "6015", Manufacturer: "dresden elektronik", ProductName: "ConBee III", Serial: "DE3"})
	defer unplugStick()
	_, unplugCoral := n.plug(guest.USB{Vendor: "1a6e", Product: "089a", NoTTY: true})
	defer unplugCoral()

	scans := map[string]scan{}
	for _, backend := range []string{"sysfs", "libusb"} {
		var s scan
		out := n.exec("env", "LD_LIBRARY_PATH="+libusbDir, libusbDir+"/hwrules", "scan", "--usb-backend="+backend, "-o", "json")
		lab.Check(n.t, json.Unmarshal([]byte(out), &s))
		s.Devices = slices.DeleteFunc(s.Devices, func(d scanned) bool { return d.Bus != "usb" })
		scans[backend] = s
	}
	n.expect("libusb's scan, against sysfs's", scans["libusb"], scans["sysfs"])
	n.expect("the stick's model", scans["libusb"].Labels[label.DevicePrefix+"conbee.model"], "ConBee-III")
	n.expect("the Coral's label", scans["libusb"].Labels[label.DevicePrefix+"coral-usb"], "true")
}

// copyWithLibraries gives the guest a program, and the libraries that it lacks.
func (n node) copyWithLibraries(binary string) {
	n.t.Helper()
	linked, err := lab.Output(exec.Command("ldd", binary))
	lab.Check(n.t, err)

	for _, file := range append(regexp.MustCompile(`/\S+/lib(usb|udev)\S+`).FindAllString(linked, -1), binary) {
		content, err := os.ReadFile(file)
		lab.Check(n.t, err)
		n.write(path.Join(libusbDir, filepath.Base(file)), string(content))
	}
	n.exec("chmod", "+x", libusbDir+"/hwrules")
}
