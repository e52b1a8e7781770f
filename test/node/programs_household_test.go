package node_test

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/test/internal/lab"
	"github.com/hwrules/hwrules/test/internal/lab/guest"
)

// householdKind is a shipped Rule, and the program that uses its devices.
type householdKind struct {
	rule string
	// command is a shell's. It uses the device that $0 names, and prints a mark by which the device is known.
	command string
	mark    *regexp.Regexp
	// usual has names that must lead to the pod's own device, and hostNames the host's names for all devices of the kind.
	usual, hostNames []string
	marks            []string
}

var householdKinds = []householdKind{
	{
		rule: "sound-card", command: `eval aplay --verbose --samples=800 --device="$0" /dev/zero`,
		mark: regexp.MustCompile(`Hardware PCM card (\d)`), marks: []string{"0", "1"},
		// A real card's default goes through dmix, which needs /dev/snd/timer. A dummy card's does not.
		usual: []string{"default", "plug:dmix:$ALSA_CARD"}, hostNames: []string{"plughw:0", "plughw:1"},
	},
	{
		rule: "webcam", command: `v4l2-ctl --device="$0" --stream-mmap --stream-count=1 --stream-to=-`,
		mark: regexp.MustCompile(`(door|garden){100}`), marks: []string{"door", "garden"},
		// Each camera's second node has only metadata.
		usual: []string{"/dev/video0"}, hostNames: []string{"/dev/video0", "/dev/video2"},
	},
	{
		rule: "optical-drive", command: `sg_inq $0 && sg_inq --page=sn $0`,
		mark: regexp.MustCompile(`(?s)cd/dvd.*Unit serial number: \d*(\d)`), marks: []string{"0", "1"},
		usual: []string{"/dev/sr*", "/dev/sg*"}, hostNames: []string{"/dev/sr0", "/dev/sr1", "/dev/sg0", "/dev/sg1"},
	},
	{
		rule: "i2c", command: `i2cdetect -y "$0" 0x48 0x4f`,
		mark: regexp.MustCompile(` (4[89a-f]) `), marks: []string{"48", "49"},
		usual: []string{"1"}, hostNames: []string{"0", "1", "2"},
	},
}

func TestRealProgramsReachOnlyTheirOwnHouseholdDevices(t *testing.T) {
	n := alone(t)
	lab.Check(t, n.ImportHouseholdPrograms(t.Context()))
	n.plugTwoOfEachHouseholdKind()
	var rules []string
	var resources []corev1.ResourceName
	for _, kind := range householdKinds {
		n.writeRule(kind.rule, n.shippedRules(kind.rule))
		rules, resources = append(rules, kind.rule), append(resources, corev1.ResourceName("hwrules.io/"+kind.rule))
	}
	n.turnOn(rules...)
	for _, resource := range resources {
		n.awaitAllocatable(resource, 2)
	}
	n.expect("the host's I2C buses", strings.Fields(n.exec("ls", "/sys/class/i2c-dev")), []string{"i2c-0", "i2c-1", "i2c-2"})
	pods := []corev1.Pod{n.restrictedPod(guest.HouseholdImage, resources...), n.restrictedPod(guest.HouseholdImage, resources...)}

	for _, kind := range householdKinds {
		t.Run(kind.rule, func(t *testing.T) {
			n := node{n.Guest, t}
			marks := []string{n.devicesReached(pods[0], kind), n.devicesReached(pods[1], kind)}
			slices.Sort(marks)
			n.expect("the devices of the two pods", marks, kind.marks)
		})
	}
}

// devicesReached tries every name for a device of the kind, and returns the marks of all that a pod reaches.
func (n node) devicesReached(pod corev1.Pod, kind householdKind) string {
	n.t.Helper()
	reached := map[string][]string{}
	for _, name := range slices.Concat(kind.usual, kind.hostNames) {
		out, err := n.inPod(pod, "sh", "-c", kind.command+" 2>&1", name)
		// An error quotes the output, and a program may reach a device before it fails.
		found := kind.mark.FindStringSubmatch(fmt.Sprintln(out, err))
		if found != nil {
			reached[found[1]] = append(reached[found[1]], name)
		}
		if slices.Contains(kind.usual, name) && (found == nil || err != nil) {
			n.t.Errorf("in %s, %s leads to no working device: %v\n%s", pod.Name, name, err, out)
		}
	}
	n.t.Logf("%s reaches %v", pod.Name, reached)
	return strings.Join(slices.Sorted(maps.Keys(reached)), " and ")
}

// plugTwoOfEachHouseholdKind also makes a third I2C bus, which stands for a mainboard's and must not be offered.
func (n node) plugTwoOfEachHouseholdKind() {
	n.t.Helper()
	n.t.Cleanup(func() {
		n.await(func() error {
			_, err := n.Exec(context.Background(), "modprobe", "-r", "vhci_hcd", "i2c_tiny_usb", "i2c_stub", "i2c_dev", "scsi_debug", "snd_dummy")
			return err
		})
	})
	n.exec("modprobe", "snd_dummy", "enable=1,1")
	n.exec("modprobe", "scsi_debug", "ptype=5", "max_luns=2")
	n.exec("modprobe", "i2c_stub", "chip_addr=0x4f")
	n.exec("modprobe", "-a", "sr_mod", "i2c_tiny_usb", "vhci_hcd")
	untilTheEnd := func(unplug func() error, err error) {
		lab.Check(n.t, err)
		n.t.Cleanup(func() { lab.Check(n.t, unplug()) })
	}
	untilTheEnd(n.PlugCamera(n.t.Context(), 0, "door"))
	untilTheEnd(n.PlugCamera(n.t.Context(), 1, "garden"))
	untilTheEnd(n.PlugI2CAdapter(n.t.Context(), 2, "48"))
	untilTheEnd(n.PlugI2CAdapter(n.t.Context(), 3, "49"))
}
