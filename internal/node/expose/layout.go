package expose

import (
	"fmt"
	"maps"
	"path"
	"strings"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// Each device has a directory, /dev/hwrules/<resource>/<id>, which holds its nodes in several arrangements.
// The kubelet keeps these paths for as long as a pod lives, so a later release must go on filling every one of them.
const (
	// allNodes holds every node, named as below the host's /dev. A following container also has it mounted.
	allNodes = "all"
	// mainFile is the node that expose.path renames, and otherNodes holds the rest, as expose.rename names them.
	mainFile   = "main"
	otherNodes = "others"
	// renamedNodes holds every node as expose.rename names it, for a container that has no expose.path.
	renamedNodes = "renamed"
	// usbNode holds the device's own USB node, for a container that does not follow it.
	usbNode = "usb"

	// pathDir is mounted as the directory of expose.path, in a following container.
	pathDir = "path"
	// unmountedNodes holds the nodes that a following container gets through neither pathDir nor the USB links.
	unmountedNodes = "unmounted"
	// allowedNumbers holds a placeholder node for each number that a following container's cgroup is to allow.
	allowedNumbers = "numbers"
	// coverDir, within allNodes, holds an empty file for each placeholder. The runtime finds a placeholder's name taken,
	// and adds the cgroup's rule without making the node.
	coverDir = ".numbers"
)

// containerDir has a container's devices, each under <resource>/<id>. It must not exist on the host: a privileged container
// gets a copy of every node of the host, which the runtime cannot make inside a read-only mount.
const containerDir = "/dev/exposed"

// UnservedUSBDir is where the links of USB devices lead that no resource has. Only a privileged container has anything there.
const UnservedUSBDir = containerDir + "/.host"

// USBLinksDir is mounted as /dev/bus/usb in following containers. It holds a link for each USB node of the host, to where
// a container that has the device finds it. One directory serves them all, because a container with two resources can
// mount only one there. In a container that does not have the device, its link leads nowhere.
const USBLinksDir = ".usb"

// FileKind is a kind of file in a Layout.
type FileKind int

// The values of FileKind.
const (
	Directory FileKind = iota
	// CharNode and BlockNode can be opened by any user.
	CharNode
	BlockNode
	// Placeholder is a character node that nobody may open.
	Placeholder
	EmptyFile
	Link
)

// File is one file of a Layout.
type File struct {
	Kind   FileKind
	Number sysfs.Number
	// Target is where a Link leads, in a container.
	Target string
}

// Layout is what a resource keeps under /dev/hwrules.
type Layout struct {
	// Files is by path below the resource's directory. It includes every directory on the way.
	Files map[string]File
	// USBLinks holds the targets of the resource's links, by path below USBLinksDir.
	USBLinks map[string]string
	// USBNodes holds the name of every USB node of the host, in the same form.
	USBNodes []string
	// USBListing is nil for a resource without USB devices.
	USBListing *USBListing
}

// Layout returns the files that the host must have for the inventory's devices, and no others.
func (r *Resource) Layout(v Inventory) Layout {
	l := Layout{Files: map[string]File{}, USBLinks: map[string]string{}}
	if v.usbListing != nil {
		l.USBListing = &USBListing{Links: maps.Clone(v.usbListing.Links), Present: v.usbListing.Present}
	}
	for number := range v.numbersInUse {
		if number.Major == usbMajor {
			l.USBNodes = append(l.USBNodes, fmt.Sprintf("%03d/%03d", number.Minor/minorsPerBus+1, number.Minor%minorsPerBus+1))
		}
	}
	// A container does not start if a directory is missing, and it should start without the nodes of also.
	l.add(path.Join(alsoID, allNodes), File{Kind: Directory})
	l.add(path.Join(alsoID, usbNode), File{Kind: Directory})
	l.add(path.Join(alsoID, renamedNodes), File{Kind: Directory})
	for _, d := range append([]Device{v.also}, v.Devices...) {
		if d.HasFiles() {
			r.addNodes(l, d)
			r.addListings(l, d)
		}
		if d.Bus == sysfs.USB {
			l.add(path.Join(d.ID, usbNode), File{Kind: Directory})
		}
		if len(d.Followed) > 0 {
			addAllowedNumbers(l, d, v)
		}
	}
	return l
}

// HasFiles is false for an absent device, so that a container does not start until the device is back.
// A following container's directories must stay, because it has them mounted.
func (d Device) HasFiles() bool { return d.Usable() || len(d.Followed) > 0 }

func (r *Resource) addNodes(l Layout, d Device) {
	for _, dir := range []string{allNodes, otherNodes, renamedNodes, pathDir, unmountedNodes} {
		l.add(path.Join(d.ID, dir), File{Kind: Directory})
	}
	for _, node := range d.Nodes {
		// Without a number there is nothing to make. The next scan finds it.
		if node.Major == 0 {
			continue
		}
		file, name := File{Kind: CharNode, Number: node.Number}, strings.TrimPrefix(node.Path, "/dev/")
		if node.IsBlock() {
			file.Kind = BlockNode
		}
		l.add(path.Join(d.ID, allNodes, name), file)
		renamed, hasPath := strings.TrimPrefix(r.renamedPath(node), "/dev/"), node.Path == d.Main && r.Path != ""
		l.add(path.Join(d.ID, renamedNodes, renamed), file)
		if node.Path == d.Main {
			l.add(path.Join(d.ID, mainFile), file)
		} else {
			l.add(path.Join(d.ID, otherNodes, renamed), file)
		}
		if isRawUSB(node) {
			l.add(path.Join(d.ID, usbNode, name), file)
		}
		// A link can lead through only one resource's mount, and stays with the one whose pod has the device.
		if isRawUSB(node) && (len(d.rivals) == 0 || len(d.Holdings) > 0) {
			l.USBLinks[strings.TrimPrefix(node.Path, usbDir+"/")] = r.containerDirOf(d, name)
		}

		if inPathDir, ok := r.nameInPathDir(d, node); ok {
			l.add(path.Join(d.ID, pathDir, inPathDir), file)
		} else if (!hasPath || r.containerPath(d, node) == node.Path) && !isRawUSB(node) {
			l.add(path.Join(d.ID, unmountedNodes, renamed), file)
		}
	}
}

// addAllowedNumbers leaves out the numbers that other devices have now, since root with MKNOD could open whatever is allowed.
func addAllowedNumbers(l Layout, d Device, v Inventory) {
	allow := func(number sysfs.Number, allowed bool) {
		name := fmt.Sprintf("%d:%d", number.Major, number.Minor)
		l.add(path.Join(d.ID, allNodes, coverDir, name), File{Kind: EmptyFile})
		if allowed {
			l.add(path.Join(d.ID, allowedNumbers, name), File{Kind: Placeholder, Number: number})
		}
	}
	l.add(path.Join(d.ID, allowedNumbers), File{Kind: Directory})
	for _, number := range v.possibleNumbers(d) {
		allow(number, !v.numbersInUse[number])
	}
	for _, node := range d.Nodes {
		if !node.IsBlock() {
			allow(node.Number, true)
		}
	}
}

func (l Layout) add(name string, file File) {
	l.Files[name] = file
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		l.Files[dir] = File{Kind: Directory}
	}
}

// ContainerDir is the directory that has the resource's devices in a container.
func (r *Resource) ContainerDir() string { return path.Join(containerDir, r.Resource) }

// containerDirOf returns a path in a device's directory in a container.
func (r *Resource) containerDirOf(d Device, name ...string) string {
	return path.Join(r.ContainerDir(), d.ID, path.Join(name...))
}

// dirOf returns a path in a device's directory on the host.
func (r *Resource) dirOf(d Device, name ...string) string {
	return path.Join(protocol.DevDir, r.Resource, d.ID, path.Join(name...))
}
