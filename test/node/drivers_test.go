package node_test

import (
	"fmt"
	"path"
	"strings"
	"testing"

	"github.com/hwrules/hwrules/internal/release/image"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/test/internal/lab"
	"github.com/hwrules/hwrules/test/internal/lab/guest"
)

// moduleFiles puts modules, without their dependencies, into a directory of an image.
func (n node) moduleFiles(dir string, modules ...string) (files []image.File) {
	n.t.Helper()
	for _, module := range modules {
		sources, err := n.ModuleFiles(module)
		lab.Check(n.t, err)
		source := sources[len(sources)-1]
		files = append(files, image.File{Path: path.Join(dir, path.Base(source)), Source: source})
	}
	return files
}

func TestModulesAndFirmwareComeFromTheKernelsImage(t *testing.T) {
	n := sideBySide(t)
	files := n.moduleFiles("/opt/lib/modules/"+n.Kernel+"/extra", "ifb", "isight_firmware")
	files = append(files, image.File{Path: "/firmware/isight.fw", Content: []byte("firmware")})
	// A tag cannot hold the + of Debian 13's release.
	lab.Check(t, n.Import(t.Context(), "lab.test/driver:"+strings.ReplaceAll(n.Kernel, "+", "_"), image.Spec{Files: files}))
	n.plug(guest.USB{Vendor: "05ac", Product: "8300", NoTTY: true})

	n.turnOn("from-image")
	n.awaitReady("from-image")
	n.expectLoaded("ifb", true)
	n.expect("ifb's interfaces", n.exec("find", "/sys/class/net", "-name", "ifb*"), "/sys/class/net/ifb0")
	// The driver turns to the camera only once it has its firmware, and the gadget refuses it.
	n.expect("whether the driver got the firmware", strings.Contains(n.exec("dmesg"), "Failed to initialise isight firmware loader"), true)
}

func TestAnUnmappedKernelIsReportedAndLoadsNothing(t *testing.T) {
	n := sideBySide(t)
	history := n.record()
	n.turnOn("unmapped")
	n.awaitWarning("unmapped", state.Held, "Unresolved", "kernelMappings", n.Kernel)
	n.expect("whether the rule ever started", history().ever(has(label.RulePrefix+"unmapped")), false)
	n.expectLoaded("uinput", false)
}

func TestAMissingModuleReachesTheStateAndAnEvent(t *testing.T) {
	n := sideBySide(t)
	history := n.record()
	n.turnOn("missing")
	n.awaitWarning("missing", state.Failed, state.ApplyFailed, "no module no_such_module", "check the name")
	n.expect("whether the rule was ever ready", history().ever(has(label.ReadyPrefix+"missing")), false)
}

func TestADeviceGetsTheModuleThatTakesIt(t *testing.T) {
	n := sideBySide(t)
	// Where there is udev, it has loaded the module at boot.
	n.exec("modprobe", "-r", "e1000")
	n.expect("driver at first", n.driver(guest.MultifunctionNIC), "")
	n.turnOn("by-device")
	n.awaitReady("by-device")
	n.expect("driver", n.driver(guest.MultifunctionNIC), "e1000")
}

func TestADaemonIsReadyByItsProbeAndStartsAndStopsUnderASlot(t *testing.T) {
	n := sideBySide(t)
	spec, err := guest.Busybox()
	lab.Check(t, err)
	nlmon := n.moduleFiles("/", "nlmon")[0]
	spec.Files = append(spec.Files, nlmon)
	lab.Check(t, n.Import(t.Context(), "lab.test/daemon:1", spec))

	history := n.record()
	n.change(func() {
		n.turnOn("daemon")
		// The daemon loads its module only when told to, so it is known to be running but not ready.
		n.await(func() error {
			pods := n.rulePods("daemon")
			if len(pods) != 1 {
				return fmt.Errorf("the rule has %d pods", len(pods))
			}
			_, err := n.inPod(pods[0], "true")
			return err
		})
		n.expect("whether it was ready without its module", history().ever(has(label.ReadyPrefix+"daemon")), false)
		_, err = n.inPod(n.rulePods("daemon")[0], "insmod", nlmon.Path)
		lab.Check(t, err)
		n.awaitReady("daemon")
	})
	n.expectOrder(history(), draining, has(label.RulePrefix+"daemon"))

	n.change(func() {
		history := n.record()
		n.turnOff("daemon")
		n.expectOrder(history(), draining, lacks(label.RulePrefix+"daemon"))
	})
	n.expectLoaded("nlmon", false)
}
