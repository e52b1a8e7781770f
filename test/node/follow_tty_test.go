package node_test

import (
	"fmt"
	"path"
	"testing"

	"github.com/hwrules/hwrules/test/internal/lab/guest"
)

var (
	zigbeeStick = guest.USB{Vendor: "303a", Product: "831a", Manufacturer: "Nabu Casa", ProductName: "ZBT-2", Serial: "ZB1"}
	zwaveStick  = guest.USB{Vendor: "0658", Product: "0200", Manufacturer: "Aeotec", ProductName: "Z-Stick", Serial: "ZW1"}
	modem       = guest.USB{Vendor: "1209", Product: "0003"}
)

func TestAStickComesBackAsAnotherTTY(t *testing.T) {
	n := alone(t)
	n.forgetSticksAtTheEnd()
	n.addRule("zigbee", n.shippedRules("zigbee"))
	n.addRule("zwave", n.shippedRules("zwave"))
	zigbee, unplugZigbee := n.plug(zigbeeStick)
	zwave, unplugZWave := n.plug(zwaveStick)
	restarting := n.restrictedPod(guest.BusyboxImage, "hwrules.io/zigbee")
	following := n.restrictedPod(guest.BusyboxImage, "hwrules.io/zwave")
	n.expectBytesBothWays(restarting, "/dev/zigbee", zigbee)
	n.expectBytesBothWays(following, "/dev/zwave/tty", zwave)

	// With follow, the running container has it at once, and never the device that took its old name.
	old := n.ttyOf(zwave)
	unplugZWave()
	n.await(func() error {
		if nodes := n.deviceNodes(following, "*/tty?*"); len(nodes) > 0 {
			return fmt.Errorf("the unplugged stick has left %q", nodes)
		}
		return nil
	})
	stranger, _ := n.plug(modem)
	n.expect("the modem's tty", n.ttyOf(stranger), old)
	n.expect("what is left in /dev/zwave", n.deviceNodes(following, "/dev/zwave/*"), []string(nil))
	// The number that it comes back under has no device during the reload.
	n.reloadSystemd()
	zwave, _ = n.plug(zwaveStick)
	n.await(func() error {
		_, err := n.inPod(following, "test", "-c", "/dev/zwave/tty")
		return err
	})
	n.expectBytesBothWays(following, "/dev/zwave/tty", zwave)
	n.expect("its ttys", n.deviceNodes(following, "*/ttyACM*"), []string{"/dev/exposed/hwrules.io/zwave/serial-ZW1/" + n.ttyOf(zwave)})
	n.awaitRun(following, 0)

	// Without follow, the container has it after a restart.
	n.expectBytesBothWays(restarting, "/dev/zigbee", zigbee)
	old = n.ttyOf(zigbee)
	unplugZigbee()
	stranger, _ = n.plug(modem)
	n.expect("the second modem's tty", n.ttyOf(stranger), old)
	// No controller would replace this pod, so a person must hear of it.
	n.awaitEvent(restarting, "DeviceOutOfReach", "303a:831a")
	n.expect("whether status fails", n.awaitUser(restarting, "WrongDevice") != nil, true)
	zigbee, _ = n.plug(zigbeeStick)
	n.awaitAllocatable("hwrules.io/zigbee", 1)
	// The command may itself be killed as the container ends.
	_, _ = n.inPod(restarting, "kill", "1")
	n.awaitRun(restarting, 1)
	n.expectBytesBothWays(restarting, "/dev/zigbee", zigbee)
	n.expect("its other ttys", n.deviceNodes(restarting, "*/ttyACM*"), []string(nil))
}

// ttyOf waits for the host's end of a gadget's serial port, and returns its name.
func (n node) ttyOf(gadget *guest.Gadget) (name string) {
	n.t.Helper()
	n.await(func() (err error) {
		name, err = n.Exec(n.t.Context(), "ls", path.Join("/sys/bus/usb/devices", gadget.Port+":1.0", "tty"))
		return err
	})
	return name
}
