package node_test

import (
	"encoding/json"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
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
	// It compiles while other tests wait for the guest.
	binary := filepath.Join(t.TempDir(), "hwrules")
	build := sync.OnceValues(func() ([]string, error) { return lab.BuildWithLibusb(t.Context(), "./cmd/hwrules", binary) })
	go func() { _, _ = build() }()

	n := sideBySide(t)
	libraries, err := build()
	lab.Check(t, err)
	n.copyWithLibraries(binary, libraries)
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

// copyWithLibraries gives the guest a program, and its libraries from .tools. The guest has its own C library.
func (n node) copyWithLibraries(binary string, libraries []string) {
	n.t.Helper()
	libraries = slices.DeleteFunc(libraries, func(library string) bool { return !strings.Contains(library, "/.tools/") })
	for _, file := range append(libraries, binary) {
		content, err := os.ReadFile(file)
		lab.Check(n.t, err)
		n.write(path.Join(libusbDir, filepath.Base(file)), string(content))
	}
	n.exec("chmod", "+x", libusbDir+"/hwrules")
}
