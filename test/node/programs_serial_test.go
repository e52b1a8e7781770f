package node_test

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/test/internal/lab"
	"github.com/hwrules/hwrules/test/internal/lab/guest"
)

const zigbeeResource, zwaveResource, conbeeResource = "hwrules.io/zigbee", "hwrules.io/zwave", "hwrules.io/conbee"

var (
	zigbeeRadio      = guest.USB{Kind: guest.Radio, Vendor: "303a", Product: "831a", ProductName: "ZBT-2", Serial: "ZB1"}
	otherZigbeeRadio = guest.USB{Kind: guest.Radio, Vendor: "303a", Product: "831a", ProductName: "ZBT-2 spare", Serial: "ZB2"}
	zwaveRadio       = guest.USB{Kind: guest.Radio, Vendor: "0658", Product: "0200", ProductName: "Z-Stick"}
	conbeeRadio      = guest.USB{Kind: guest.Radio, Vendor: "1cf1", Product: "0030", ProductName: "ConBee II"}
)

// ttyNumbers is held by a story that takes a tty's number, or has freed one that its pod still has a node for.
// Otherwise one story's stick could become another's wrong device.
var ttyNumbers sync.Mutex

func withTTYNumbers(do func()) {
	ttyNumbers.Lock()
	defer ttyNumbers.Unlock()
	do()
}

func (n node) plugTTY(usb guest.USB) (gadget *guest.Gadget, unplug func()) {
	n.t.Helper()
	// Without udev, only the rule would load it.
	n.exec("modprobe", "cdc_acm")
	withTTYNumbers(func() {
		gadget, unplug = n.plug(usb)
		n.ttyOf(gadget)
	})
	return gadget, unplug
}

func zigbeeStory(n node) {
	n.addRule("zigbee", n.shippedRules("zigbee"))
	stick, _ := n.plugTTY(in(zigbeeSocket, zigbeeRadio))

	n.step("a program that neither exits nor reopens its port is replaced", func(n node) {
		n.deployRadio("hangs", zigbeeResource, "/dev/zigbee", "hang")
		former := n.awaitAnswer("hangs", zigbeeRadio)
		outliveStartUp(former)
		withTTYNumbers(func() {
			n.disconnect(stick)
			n.awaitListed(lost(stick, zigbeeResource, former))
			n.connect(stick)
			n.ttyOf(stick)
		})
		_ = n.awaitUser(former, "OutOfReach")
		pod := n.awaitAnswer("hangs", zigbeeRadio)
		n.awaitEvent(former, "DeviceRecovery", "303a:831a", stick.Port)
		n.awaitListed(held(stick, zigbeeResource, pod))
	})

	n.step("a program that exits is restarted and never evicted", func(n node) {
		n.deployRadio("exits", zigbeeResource, "/dev/zigbee", "exit")
		former := n.awaitAnswer("exits", zigbeeRadio)
		outliveStartUp(former)
		var pod corev1.Pod
		withTTYNumbers(func() {
			n.disconnect(stick)
			time.Sleep(2 * time.Second)
			n.connect(stick)
			pod = n.awaitAnswer("exits", zigbeeRadio)
		})
		n.expect("the pod", pod.Name, former.Name)
		n.expect("whether it was restarted", pod.Status.ContainerStatuses[0].RestartCount > 0, true)

		spare, _ := n.plugTTY(in(otherZigbeeSocket, otherZigbeeRadio))
		n.expectLeftAlone(pod)
		n.expectOnlyOffered(stick, spare, pod)
	})
}

// expectOnlyOffered checks that a pod has the first Zigbee stick, and that the cluster tells of the spare one.
func (n node) expectOnlyOffered(first, spare *guest.Gadget, pod corev1.Pod) {
	n.t.Helper()
	n.awaitStatus(spare.Port, "303a:831a", otherZigbeeRadio.Serial)
	n.awaitListed(held(first, zigbeeResource, pod))
	n.awaitListed(unoffered(spare))
	n.awaitAllocatable(zigbeeResource, 1)
}

// The program resets its stick at each start, so any restart would be the first of a loop.
func zwaveStory(n node) {
	n.addRule("zwave", n.shippedRules("zwave"))
	stick, _ := n.plugTTY(in(zwaveSocket, zwaveRadio))
	before := n.ttyOf(stick)
	n.awaitAllocatable(zwaveResource, 1)
	var pod corev1.Pod
	withTTYNumbers(func() {
		n.deployRadio("resets", zwaveResource, "/dev/zwave/tty", "reopen", "reset")
		pod = n.awaitAnswer("resets", zwaveRadio)
	})
	n.expect("whether the stick is still "+before, n.ttyOf(stick) == before, false)
	n.expect("restarts", pod.Status.ContainerStatuses[0].RestartCount, int32(0))
	n.expectLeftAlone(pod)
	n.awaitAnswer("resets", zwaveRadio)
	n.awaitListed(held(stick, zwaveResource, pod))
}

func conbeeStory(n node) {
	n.addRule("conbee", n.shippedRules("conbee"))
	stick, unplug := n.plugTTY(in(conbeeSocket, conbeeRadio))
	story := n

	n.step("a stick without a serial moves to another port", func(n node) {
		n.deployRadio("moves", conbeeResource, "/dev/zigbee", "exit")
		n.awaitAnswer("moves", conbeeRadio)
		formerPort := stick.Port
		var pod corev1.Pod
		withTTYNumbers(func() {
			unplug()
			stick, _ = story.plug(in(otherConbeeSocket, conbeeRadio))
			pod = n.awaitAnswer("moves", conbeeRadio)
		})
		n.awaitListed(held(stick, conbeeResource, pod))
		n.awaitListedAt(formerPort)
	})

	n.step("a pod whose node leads to another device is evicted at once", func(n node) {
		// A port that is open keeps its number from other devices, so this pod runs no program.
		n.deploy("idles", conbeeResource)
		pod := n.awaitApp("idles", runs)
		withTTYNumbers(func() {
			name := n.ttyOf(stick)
			n.disconnect(stick)
			n.plugAs(name, in(conbeeSocket, modem))
			// Every other eviction waits for the stick, which stays away.
			taken := time.Now()
			n.awaitEvent(pod, "DeviceRecovery", "1cf1:0030", stick.Port, "another device")
			n.t.Logf("the eviction came after %s", time.Since(taken).Round(time.Second))
		})
		n.await(func() error {
			if pods := n.pods(restrictedNamespace, "app=idles"); len(pods) != 1 || pods[0].Status.Phase != corev1.PodPending {
				return fmt.Errorf("the app has %d pods, want one that waits for the stick", len(pods))
			}
			return nil
		})
		_ = n.awaitUser(n.pods(restrictedNamespace, "app=idles")[0], "NoDevice")
	})
}

// plugAs brings a device in under the name of a free tty. It gets the lowest number, so it returns while lower ones are kept open.
func (n node) plugAs(name string, usb guest.USB) {
	n.t.Helper()
	gadget, _ := n.plug(usb)
	for tty := n.ttyOf(gadget); tty < name; tty = n.ttyOf(gadget) {
		n.exec("sh", "-c", "exec 3</dev/$0; sleep 60 >/dev/null 2>&1 &", tty)
		n.reconnect(gadget, usb.Vendor, usb.Product, 1)
	}
	n.expect("its tty", n.ttyOf(gadget), name)
}

// deployRadio runs testdata/programs/radio.py.
func (n node) deployRadio(app string, resource corev1.ResourceName, args ...string) {
	n.t.Helper()
	program, err := os.ReadFile("testdata/programs/radio.py")
	lab.Check(n.t, err)
	n.deploy(app, resource, append([]string{"python3", "-c", string(program)}, args...)...)
}

var answerLine = regexp.MustCompile(`(?m)answer: (.+) (\d+)$`)

// awaitAnswer waits until a stick has answered a question that the app asks from now on.
func (n node) awaitAnswer(app string, stick guest.USB) corev1.Pod {
	n.t.Helper()
	now, err := strconv.Atoi(n.exec("date", "+%s"))
	lab.Check(n.t, err)
	return n.awaitApp(app, func(pod corev1.Pod) error {
		log, err := n.logOf(pod)
		if err != nil {
			return err
		}
		for _, answer := range answerLine.FindAllStringSubmatch(log, -1) {
			if answer[1] != stick.ProductName {
				n.t.Fatalf("%s has talked to %s, want %s", pod.Name, answer[1], stick.ProductName)
			}
			if asked, _ := strconv.Atoi(answer[2]); asked > now {
				return nil
			}
		}
		return fmt.Errorf("%s has no fresh answer:\n%s", pod.Name, lab.Tail(log, 5))
	})
}
