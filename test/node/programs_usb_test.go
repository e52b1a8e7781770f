package node_test

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/test/internal/lab"
	"github.com/hwrules/hwrules/test/internal/lab/guest"
)

const rtlResource = "hwrules.io/rtl-sdr"

var (
	// They all leave the factory with this serial.
	rtlStick = guest.USB{Vendor: "0bda", Product: "2838", Manufacturer: "Realtek", ProductName: "RTL2838UHIDIR", Serial: "00000001", NoTTY: true}
	keyboard = guest.USB{Kind: guest.Keyboard, Vendor: "046d", Product: "c31c", ProductName: "USB Keyboard"}
)

func rtlSDRStory(n node) {
	n.addRule("rtl-sdr", n.shippedRules("rtl-sdr"))
	first, _ := n.plug(in(radioSocket, rtlStick))
	second, _ := n.plug(in(otherRadioSocket, rtlStick))
	sticks := map[string]*guest.Gadget{first.Port: first, second.Port: second}

	n.step("each of two programs opens its own stick", func(n node) {
		apps := []string{"ads-b", "weather"}
		for _, app := range apps {
			n.deploy(app, rtlResource, "rtl_test")
		}
		for _, app := range apps {
			pod := n.awaitApp(app, n.hasPrinted("Found 1 device(s)", "Reading samples"))
			n.expect("restarts of "+app, pod.Status.ContainerStatuses[0].RestartCount, int32(0))
			seen, err := n.lsusb(pod)
			lab.Check(n.t, err)
			if len(seen) != 1 || sticks[seen[0].port] == nil {
				n.t.Fatalf("lsusb in %s shows %+v, want one stick that no other pod has", app, seen)
			}
			stick := sticks[seen[0].port]
			delete(sticks, stick.Port)
			n.expect("the driver of "+stick.Port, path.Base(n.exec("readlink", "/sys/bus/usb/devices/"+stick.Port+":1.0/driver")), "usbfs")
			n.awaitListed(held(stick, rtlResource, pod))
		}
	})

	n.step("root in a default container cannot open a keyboard that comes later", func(n node) {
		n.exec("modprobe", "-a", "usbhid", "hid_generic", "evdev")
		root := n.startPod(userNamespace, guest.ProgramsImage, nil, rtlResource)
		own, err := n.lsusb(root)
		lab.Check(n.t, err)
		keys, _ := n.plug(in(keyboardSocket, keyboard))
		n.awaitListed(unoffered(keys))

		var numbers []string
		n.await(func() error {
			numbers = strings.Fields(n.exec("find", "/sys/bus/usb/devices/"+keys.Port+"/", "-name", "dev", "-exec", "cat", "{}", "+"))
			if len(numbers) != 3 {
				return fmt.Errorf("the keyboard has the nodes %q, want usb, hidraw and event", numbers)
			}
			return nil
		})
		for _, number := range numbers {
			major, minor, _ := strings.Cut(number, ":")
			_, err := n.inPod(root, "sh", "-c", "mknod /dev/$0-$1 c $0 $1 && true </dev/$0-$1", major, minor)
			n.expect(fmt.Sprintf("whether %s is refused (%v)", number, err), hasAll(fmt.Sprint(err), "Operation not permitted"), true)
		}
		seen, err := n.lsusb(root)
		lab.Check(n.t, err)
		n.expect("what lsusb shows", fmt.Sprint(seen), fmt.Sprint(own))
		n.expect("whether it can open its own stick", len(own) == 1 && own[0].opens, true)
	})
}

func dfuStory(n node) {
	if n.OS == guest.Debian12 {
		n.t.Skip("only from kernel 6.12 can a gadget have DFU's descriptor")
	}
	n.addRule("coral-usb", n.shippedRules("coral-usb"))
	device, _ := n.plug(in(dfuSocket, guest.USB{Kind: guest.DFU, Vendor: "1a6e", Product: "089a"}))
	// dfu-util hears of a device that returns only from udev. Each run that changes the ids ends in an error, and the next carries on.
	n.deploy("flasher", coralResource, "sh", "-c", `
		seq 100 >firmware
		dfu-util --download firmware --reset
		until dfu-util --list | grep Runtime; do sleep 1; done
		until dfu-util --upload copy; do sleep 1; done
		cmp firmware copy && echo verified
		exec pause`)
	pod := n.awaitApp("flasher", n.hasPrinted("Download done", "Found Runtime: [18d1:9302]", "verified"))
	n.expect("restarts", pod.Status.ContainerStatuses[0].RestartCount, int32(0))
	n.awaitListed(held(device, coralResource, pod))
	n.expectLeftAlone(pod)
}

func (n node) hasPrinted(words ...string) func(corev1.Pod) error {
	return func(pod corev1.Pod) error {
		if log, err := n.logOf(pod); !hasAll(log, words...) {
			return errors.Join(fmt.Errorf("%s has not printed all of %q:\n%s", pod.Name, words, lab.Tail(log, 10)), err)
		}
		return nil
	}
}

// sighting is a device that lsusb shows in a pod.
type sighting struct {
	port, ids string
	opens     bool
}

var lsusbHeading = regexp.MustCompile(`^0*(\d+) Device \d+: ID (\S+)`)

// lsusb leaves out the root hubs.
func (n node) lsusb(pod corev1.Pod) (seen []sighting, err error) {
	out, err := n.inPod(pod, "lsusb", "--verbose")
	for entry := range strings.SplitSeq("\n"+out, "\nBus ") {
		if heading := lsusbHeading.FindStringSubmatch(entry); heading != nil && !strings.HasPrefix(heading[2], "1d6b:") {
			// Only the device itself can give its status.
			seen = append(seen, sighting{port: heading[1] + "-1", ids: heading[2], opens: strings.Contains(entry, "Device Status:")})
		}
	}
	return seen, err
}

// awaitOpened waits until lsusb can talk to these devices and no others. Each is as "1-1=1a6e:089a".
func (n node) awaitOpened(pod corev1.Pod, want ...string) {
	n.t.Helper()
	slices.Sort(want)
	n.await(func() error {
		seen, err := n.lsusb(pod)
		var opened []string
		for _, device := range seen {
			if device.opens {
				opened = append(opened, device.port+"="+device.ids)
			}
		}
		if slices.Sort(opened); err == nil && !slices.Equal(opened, want) {
			return fmt.Errorf("lsusb in %s opens %q, want %q", pod.Name, opened, want)
		}
		return err
	})
}
