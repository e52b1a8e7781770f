package node_test

import (
	"flag"
	"fmt"
	"testing"

	"github.com/hwrules/hwrules/test/internal/lab"
)

var reboots = flag.Int("reboots", 0, "how often to reboot under two Zigbee sticks")

func TestTheSameStickIsOfferedAfterEachReboot(t *testing.T) {
	if *reboots == 0 {
		t.Skip("reboots are slow; run `make test-reboots`")
	}
	n := alone(t)
	n.importPrograms()
	n.forgetSticksAtTheEnd()
	n.addRule("zigbee", n.shippedRules("zigbee"))
	first, _ := n.plug(in(2, zigbeeRadio))
	n.deployRadio("coordinator", zigbeeResource, "/dev/zigbee", "exit")
	n.awaitAnswer("coordinator", zigbeeRadio)
	spare, unplugSpare := n.plug(in(1, otherZigbeeRadio))
	n.expectOnlyOffered(first, spare, n.awaitAnswer("coordinator", zigbeeRadio))

	for i := range *reboots {
		// By turns, the spare stick is found before and after the first.
		if i > 0 {
			unplugSpare()
			spare, unplugSpare = n.plug(in(1+i%2*2, otherZigbeeRadio))
		}
		n.step(fmt.Sprint("reboot ", i+1), func(n node) {
			n.reboot()
			n.expectOnlyOffered(first, spare, n.awaitAnswer("coordinator", zigbeeRadio))
			n.await(func() error {
				if pods := n.pods(restrictedNamespace, "app=coordinator"); len(pods) != 1 {
					table, _ := n.Kubectl("get", "pods", "-n", restrictedNamespace)
					return fmt.Errorf("a dead pod is left:\n%s", table)
				}
				return nil
			})
		})
	}
}

func (n node) reboot() {
	n.t.Helper()
	boot := n.object().Status.NodeInfo.BootID
	if n.OS.Systemd {
		n.exec("systemctl", "reboot", "--no-block")
	} else {
		n.exec("reboot")
	}
	lab.Check(n.t, n.WaitForBoot(n.t.Context(), boot))
}
