package expose

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
)

// The device cgroup of a container is fixed when it starts. To follow a device, the container must therefore be allowed,
// in advance, every number that the device may come back under. It still sees only the nodes that the device has.

const (
	usbDir   = "/dev/bus/usb"
	usbMajor = 189
	// Each USB bus has a block of minors, and uses all but the last in rotation.
	minorsPerBus = 128
	// Other drivers give out their lowest free minor, so a device comes back a little above those in use at most.
	spareMinors = 32
)

// canFollow reports whether the numbers that a node may come back under are known.
func canFollow(bus sysfs.Bus, node sysfs.Node) bool {
	return bus == sysfs.USB && slices.Contains([]string{"usb", "tty", "hidraw", "video4linux"}, node.Subsystem)
}

func isRawUSB(node Node) bool { return strings.HasPrefix(node.Path, usbDir+"/") }

// givesRawUSB is also true of a followed device while it is away, since a container may start meanwhile.
func (d Device) givesRawUSB() bool {
	return slices.ContainsFunc(d.Nodes, isRawUSB) || slices.ContainsFunc(d.Followed, func(n sysfs.Number) bool { return n.Major == usbMajor })
}

// CanFollowPath reports whether a running container can follow a node under this name. A container's own files cannot be
// replaced from outside, so the name must lie in a directory that hwrules can mount, and that hides nothing important.
func CanFollowPath(nodePath string) bool {
	below, inDev := strings.CutPrefix(path.Clean(nodePath), "/dev/")
	top, _, inDirectory := strings.Cut(below, "/")
	return inDev && inDirectory && !slices.Contains([]string{"bus", "exposed", "fd", "hwrules", "mqueue", "pts", "shm"}, top)
}

// changesInPlace reports whether a running container finds the node anew under its usual name, rather than keeping a copy.
func (r *Resource) changesInPlace(d Device, node Node) bool {
	_, inPathDir := r.nameInPathDir(d, node)
	return r.follows(d) && (isRawUSB(node) || inPathDir)
}

// nameInPathDir returns a node's name below the directory of a followed expose.path, if it lies there.
func (r *Resource) nameInPathDir(d Device, node Node) (string, bool) {
	name, ok := strings.CutPrefix(r.containerPath(d, node), path.Dir(r.Path)+"/")
	return name, ok && CanFollowPath(r.Path)
}

// mayUseBusOf reports whether a device is followed to the bus of a raw USB node: to both buses of its socket, or to any by its serial.
func (d Device) mayUseBusOf(raw sysfs.Number) bool {
	onBus := fmt.Sprint(raw.Minor/minorsPerBus+1, "-")
	return d.knownBySerial() || strings.HasPrefix(d.Address, onBus) || strings.HasPrefix(d.PeerPort, onBus)
}

// rememberFollowed notes the kinds of followed node, so that a container that starts while the device is away can follow it too.
func (d *Device) rememberFollowed() {
	for _, node := range d.Nodes {
		if !node.Followed {
			continue
		}
		if i := slices.IndexFunc(d.Followed, func(n sysfs.Number) bool { return n.Major == node.Major }); i >= 0 {
			d.Followed[i] = node.Number
		} else {
			d.Followed = append(d.Followed, node.Number)
		}
	}
}

// possibleNumbers returns every number that a device's followed nodes may come back under.
func (v Inventory) possibleNumbers(d Device) []sysfs.Number {
	var numbers []sysfs.Number
	addMinors := func(major, first, count uint32) {
		for minor := first; minor < first+count; minor++ {
			numbers = append(numbers, sysfs.Number{Major: major, Minor: minor})
		}
	}
	for _, last := range d.Followed {
		highest, buses := last.Minor, map[uint32]bool{last.Minor / minorsPerBus: true}
		for number := range v.numbersInUse {
			if number.Major == last.Major {
				highest = max(highest, number.Minor)
				// Each bus has a root hub, which is always in use.
				if d.mayUseBusOf(number) {
					buses[number.Minor/minorsPerBus] = true
				}
			}
		}
		if last.Major != usbMajor {
			addMinors(last.Major, 0, highest+1+spareMinors)
			continue
		}
		for bus := range buses {
			addMinors(usbMajor, bus*minorsPerBus, minorsPerBus-1)
		}
	}
	return numbers
}
