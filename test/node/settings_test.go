package node_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/test/internal/lab"
	"github.com/hwrules/hwrules/test/internal/lab/guest"
)

func (n node) read(file string) string {
	n.t.Helper()
	text, err := os.ReadFile(file)
	lab.Check(n.t, err)
	return string(text)
}

// stickHas passes once the gadget's delay, its control and its quirk are these words.
func (n node) stickHas(stick *guest.Gadget, want string) func() error {
	return func() error {
		dir := "/sys/bus/usb/devices/" + stick.Port
		out, err := n.Exec(n.t.Context(), "cat", dir+"/power/autosuspend_delay_ms", dir+"/power/control", dir+"/avoid_reset_quirk")
		if got := strings.Join(strings.Fields(out), " "); err == nil && got != want {
			return fmt.Errorf("the stick has %q, want %q; the rules are %+v", got, want, n.progress().Rules)
		}
		return err
	}
}

func (n node) awaitReason(rule string, reason state.Reason) {
	n.t.Helper()
	n.await(n.RuleIs(rule, reason))
}

// cutPower resets the machine with no shutdown. Only the lab's own files are saved first.
func (n node) cutPower() {
	n.t.Helper()
	boot := n.object().Status.NodeInfo.BootID
	n.exec("sh", "-c", "sync; (sleep 1; echo b >/proc/sysrq-trigger) >/dev/null 2>&1 &")
	lab.Check(n.t, n.WaitForBoot(n.t.Context(), boot))
}

// The installer and the settings share one story, because boots are slow.
func TestSettingsAndAnInstallerLastThroughReplugsAndBoots(t *testing.T) {
	const live, disruptive, installer = "live-settings", "disruptive-setting", "rebooting-installer"
	const defaults, set, partitioned = "2000 on 0", "900000 auto 0", "900000 auto 1"
	n := alone(t)
	stick, _ := n.plug(guest.USB{Vendor: "1209", Product: "5e77", Class: "ff", NoTTY: true})
	lab.Check(t, n.stickHas(stick, defaults)())
	n.putFile("tuned-stick", n.read("testdata/settings/device.yaml")+closedPool())
	installs := func(n node) []string { return strings.Fields(n.exec("sh", "-c", "cat /var/lib/installed-in || true")) }
	openWindow := n.closeWindow()

	history := n.record()
	n.putFile(live, n.read("testdata/settings/live.yaml"))
	n.awaitReady(live)
	lab.Check(t, n.stickHas(stick, set)())

	n.step("a replug", func(n node) {
		_, err := stick.Reconnect(n.t.Context(), "1209", "5e77", 1)
		lab.Check(n.t, err)
		n.await(n.stickHas(stick, set))
		lab.Check(n.t, stick.Disconnect(n.t.Context()))
		n.awaitGone(live)
		lab.Check(n.t, stick.Connect(n.t.Context()))
		n.awaitReady(live)
		lab.Check(n.t, n.stickHas(stick, set)())
	})
	n.step("a value that the kernel rejects", func(n node) {
		n.kubectl("annotate", "node", n.Name, "lab.test/delay=5000", "lab.test/control=sometimes")
		n.awaitWarning(live, state.Failed, state.ApplyFailed, "power/control of "+stick.Port, `"sometimes": invalid argument`)
		n.await(n.stickHas(stick, set))
		n.kubectl("annotate", "node", n.Name, "lab.test/delay-", "lab.test/control-")
		n.awaitPod(live)
	})

	n.turnOn(disruptive, installer)
	t.Cleanup(openWindow)
	n.awaitReason(disruptive, state.WindowClosed)
	n.awaitReason(installer, state.WindowClosed)
	lab.Check(t, n.stickHas(stick, set)())
	n.expect("installs in a closed window", len(installs(n)), 0)
	n.expect("whether any of that took a slot", history().ever(draining), false)

	n.step("the window opens", func(n node) {
		history, first := n.record(), n.object().Status.NodeInfo.BootID
		openWindow()
		lab.Check(n.t, n.WaitForBoot(n.t.Context(), first))
		n.awaitReady(live, disruptive, installer)
		n.await(n.undisturbed)
		lab.Check(n.t, n.stickHas(stick, partitioned)())
		n.expect("the boots in which the installer ran", installs(n), []string{first, n.object().Status.NodeInfo.BootID})
		n.expect("reboots", history().reboots(), 1)
		n.expectOrder(history(), draining, has(label.RulePrefix+installer), bootedSince(first), has(label.ReadyPrefix+installer))
	})
	n.step("a power cut in a closed window", func(n node) {
		n.closeWindow()
		history := n.record()
		n.cutPower()
		// The controller is on this node too, so the ready labels are the last boot's until it is back.
		n.await(func() error {
			_, err := n.Exec(n.t.Context(), "grep", "-f", "/proc/sys/kernel/random/boot_id", "/var/lib/installed-in")
			return err
		})
		for _, rule := range []string{live, disruptive, installer} {
			n.awaitPod(rule)
		}
		lab.Check(n.t, n.stickHas(stick, partitioned)())
		n.expect("installs", len(installs(n)), 3)
		n.expect("boots", history().reboots(), 1)
		n.expect("whether the node took a slot", history().ever(draining), false)
	})

	n.deleteFile(live)
	n.change(func() { n.turnOff(disruptive, installer) })
	n.awaitGone(live)
	lab.Check(t, n.stickHas(stick, defaults)())
}
