package node_test

import (
	"context"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/test/internal/lab"
	"github.com/hwrules/hwrules/test/internal/lab/guest"
)

const coralResource = "hwrules.io/coral-usb"

// coral is a USB Coral before it has its firmware.
var coral = guest.USB{Vendor: "1a6e", Product: "089a", NoTTY: true}

func TestARunningPodFollowsItsCoral(t *testing.T) {
	n := alone(t)
	n.importPrograms()
	n.addRule("coral-usb", n.shippedRules("coral-usb"))
	mine, unplugMine := n.plug(coral)
	n.awaitAllocatable(coralResource, 1)
	pod := n.restrictedPod(guest.ProgramsImage, coralResource)
	other, _ := n.plug(coral)
	n.awaitAllocatable(coralResource, 2)
	n.awaitOpened(pod, mine.Port+"=1a6e:089a")

	n.step("it comes back with its firmware", func(n node) {
		n.reconnect(mine, "18d1", "9302", 1)
		n.awaitOpened(pod, mine.Port+"=18d1:9302")
	})

	n.step("device numbers wrap after systemd reloads", func(n node) {
		n.reloadSystemd()
		before := n.reconnect(mine, "18d1", "9302", 1)
		// The root hub has the first of a bus's 127 numbers.
		n.reconnect(mine, "18d1", "9302", 124)
		after := n.reconnect(mine, "1a6e", "089a", 1)
		n.expect("its number, one short of a full turn", after, before-1)
		n.awaitOpened(pod, mine.Port+"=1a6e:089a")
	})

	n.step("the plugin restarts", func(n node) {
		node := n.deviceNodes(pod, "/dev/bus/usb/*")[0]
		inode := func() string {
			out, err := n.inPod(pod, "stat", "-L", "-c", "%i", node)
			lab.Check(n.t, err)
			return out
		}
		before := inode()
		n.restartPod("coral-usb")
		n.expect("the inode of "+node, inode(), before)
		n.reconnect(mine, "18d1", "9302", 1)
		n.awaitOpened(pod, mine.Port+"=18d1:9302")
	})

	n.step("even with their nodes, root reaches no device that was there before", func(n node) {
		n.userPod("root", coralResource)
		root := n.awaitUserPods("root", 1)[0]
		rootHub := "usb" + strings.TrimSuffix(other.Port, "-1")
		want := map[string]bool{other.Port: true, mine.Port: false, rootHub: false}
		for port := range want {
			major, minor, _ := strings.Cut(n.exec("cat", "/sys/bus/usb/devices/"+port+"/dev"), ":")
			n.exec("mknod", n.rootOf(root)+"/dev/"+port, "c", major, minor)
		}
		readable := func() map[string]bool {
			reached := map[string]bool{}
			for port := range want {
				_, err := n.inPod(root, "head", "-c1", "/dev/"+port)
				reached[port] = err == nil
			}
			return reached
		}
		n.expect("what it could read", readable(), want)
		n.reloadSystemd()
		n.expect("what it could read after systemd reloaded", readable(), want)
	})

	n.step("a container that is still privileged starts", func(n node) {
		privileged := n.startPod(userNamespace, guest.ProgramsImage, &corev1.SecurityContext{Privileged: new(true)}, coralResource)
		reached := []string{other.Port + "=1a6e:089a"}
		// runc also makes the host's other nodes, through the links in /dev/bus/usb. crun finds their names taken.
		if n.OS.Runtime == "runc" {
			reached = append(reached, mine.Port+"=18d1:9302")
		}
		n.awaitOpened(privileged, reached...)
	})

	n.step("unplugging leaves no node", func(n node) {
		n.expect("its nodes before", len(n.deviceNodes(pod, "*/bus/usb/*")), 2)
		// The id is that of the first port in which the node saw such a Coral.
		id, err := n.inPod(pod, "ls", "/dev/exposed/"+coralResource)
		lab.Check(n.t, err)
		unplugMine()
		n.awaitOpened(pod)
		n.awaitAllocatable(coralResource, 1)
		n.expect("its nodes", n.deviceNodes(pod, "*/bus/usb/*"), []string(nil))
		n.expect("its nodes on the host", n.exec("find", protocol.DevDir+"/"+coralResource+"/"+id, "-type", "c", "-perm", "+0777"), "")
	})

	// One container did all of that.
	n.awaitRun(pod, 0)
	n.deletePod(pod)

	n.step("two Corals and two other resources in one container", func(n node) {
		n.addRule("ups", n.shippedRules("ups"))
		n.turnOn("raw")
		second, _ := n.plug(coral)
		ups, _ := n.plug(guest.USB{Vendor: "051d", Product: "0002", Serial: "AS1", NoTTY: true})
		unfollowed, _ := n.plug(guest.USB{Vendor: "1209", Product: "0002", NoTTY: true})
		pod := n.restrictedPod(guest.ProgramsImage, coralResource, coralResource, "hwrules.io/ups", "hwrules.io/raw")
		n.awaitOpened(pod, other.Port+"=1a6e:089a", second.Port+"=1a6e:089a", ups.Port+"=051d:0002", unfollowed.Port+"=1209:0002")
		n.reconnect(ups, "051d", "0002", 1)
		n.reconnect(other, "18d1", "9302", 1)
		n.reconnect(second, "18d1", "9302", 1)
		n.awaitOpened(pod, other.Port+"=18d1:9302", second.Port+"=18d1:9302", ups.Port+"=051d:0002", unfollowed.Port+"=1209:0002")
	})
}

func (n node) reconnect(gadget *guest.Gadget, vendor, product string, times int) (number int) {
	n.t.Helper()
	number, err := gadget.Reconnect(context.Background(), vendor, product, times)
	lab.Check(n.t, err)
	return number
}

// rootOf returns the path at which the host sees the files of a pod's container.
func (n node) rootOf(pod corev1.Pod) string {
	n.t.Helper()
	id := strings.TrimPrefix(pod.Status.ContainerStatuses[0].ContainerID, "containerd://")
	return "/proc/" + n.exec("cat", "/run/containerd/io.containerd.runtime.v2.task/k8s.io/"+id+"/init.pid") + "/root"
}
