package node_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hwrules/hwrules/test/internal/lab"
	"github.com/hwrules/hwrules/test/internal/lab/guest"
)

const metersRule = `apiVersion: hwrules.io/v1alpha1
kind: Device
metadata: {name: meters}
spec: {match: [{usb: {vendor: "1209", product: "00ad"}}]}
---
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: meters}
spec:
  expose:
    device: meters
    nodes: [tty]
    readOnly: true
    rename: {/dev/ttyACM*: /dev/meters/first}
    mounts: [{hostPath: /var/lib/meters, path: /data}, {hostPath: /var/lib/meters, path: /archive, readOnly: true}]
`

func TestAnAdoptedStickIsTakenFromAWiderRule(t *testing.T) {
	const wide, own = "hwrules.io/meters", "hwrules.io/gas-meter"
	n := alone(t)
	n.exec("mkdir", "-p", "-m", "777", "/var/lib/meters")
	gadget, _ := n.plug(guest.USB{Vendor: "1209", Product: "00ad", Manufacturer: "Lab", ProductName: "Meter", Serial: `$(HOME) "7"`})
	n.addRule("meters", metersRule)
	n.awaitAllocatable(wide, 1)
	holder := n.restrictedPod(guest.BusyboxImage, wide)

	n.step("the wide rule renames, mounts and forbids writing", func(n node) {
		n.expect("its nodes", n.deviceNodes(holder, "/dev/meters/*"), []string{"/dev/meters/first"})
		can, err := n.inPod(holder, "sh", "-c", `true </dev/meters/first && echo read; (true >/dev/meters/first) 2>&- && echo write
			touch /data/new && ls /archive; touch /archive/other 2>&- && echo archived; true`)
		lab.Check(n.t, err)
		n.expect("what it can do", strings.Fields(can), []string{"read", "new"})
	})

	n.step("the node's own disk and uplink are refused", func(n node) {
		for address, why := range map[string]string{"00:02.0": "its disk vda is mounted", "00:03.0": " is up"} {
			if _, err := n.hwrules("adopt", n.object().Name, address, "--name", "mine"); err == nil || !strings.Contains(err.Error(), why) {
				n.t.Errorf("adopting %s gives %v, want %q", address, err, why)
			}
		}
	})

	manifest, err := n.hwrules("adopt", n.object().Name, gadget.Port, "--name", "gas-meter")
	lab.Check(t, err)
	file := filepath.Join(t.TempDir(), "gas-meter.yaml")
	lab.Check(t, os.WriteFile(file, []byte(manifest), 0o644))
	n.kubectl("apply", "-f", file)
	t.Cleanup(func() { n.kubectl("delete", "-f", file) })

	n.step("the holder keeps it", func(n node) {
		n.awaitStatus(fmt.Sprintf("is not offered as %s: pod %s holds it as %s", own, nameOf(holder), wide))
		n.awaitAllocatable(own, 0)
		n.awaitRun(holder, 0)
		if _, err := n.hwrules("adopt", n.object().Name, gadget.Port, "--name", "gas-meter"); err == nil || !strings.Contains(err.Error(), "is taken") {
			n.t.Errorf("adopting it again gives %v", err)
		}
	})

	n.step("then only the new rule offers it", func(n node) {
		n.deletePod(holder)
		n.awaitAllocatable(own, 1)
		n.awaitAllocatable(wide, 0)
		n.expectBytesBothWays(n.restrictedPod(guest.BusyboxImage, own), "/dev/gas-meter/tty", gadget)
	})
}
