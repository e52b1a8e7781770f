package sysfs

import (
	"path"
	"path/filepath"
	"regexp"
	"slices"
)

// Some kernel devices have several nodes, none of which is of use alone: a sound card, a DVB adapter, a GPU, a SCSI drive and a USB camera.

// Whole is the same for the nodes of one such device.
type Whole struct{ dir, adapter string }

var scsiAddress = regexp.MustCompile(`^\d+:\d+:\d+:\d+$`)

// WholeOf returns what a device of the bus Dev is a part of, if anything. Other nodes that share a parent, such as serial ports, stand alone.
func WholeOf(d Device) (Whole, bool) {
	node, _ := readNode(d.Path)
	parent := filepath.Dir(d.Path)
	owner := filepath.Dir(parent)
	_, onInterface := interfaceNumber(filepath.Base(owner))
	switch {
	case d.Bus != Dev || filepath.Base(owner) == "virtual":
	case node.Subsystem == "sound" || node.Subsystem == "drm":
		return Whole{dir: parent}, true
	case node.Subsystem == "dvb":
		return Whole{dir: parent, adapter: path.Dir(node.Path)}, true
	case scsiAddress.MatchString(filepath.Base(owner)):
		return Whole{dir: owner}, true
	case node.Subsystem == "video4linux" && onInterface && has(list(owner), "bInterfaceClass"):
		return Whole{dir: owner}, true
	}
	return Whole{}, false
}

// Nodes returns all of its nodes.
func (w Whole) Nodes() []Node {
	return slices.DeleteFunc(nodesBelow(w.dir), func(node Node) bool { return w.adapter != "" && path.Dir(node.Path) != w.adapter })
}

// SoundTimer is the one node that the programs of every sound card open, in order to mix.
const SoundTimer = "/dev/snd/timer"

// SoundTimerNode reports false if its module is not loaded.
func (s *Scanner) SoundTimerNode() (Node, bool) {
	return readNode(filepath.Join(s.Root, "devices/virtual/sound/timer"))
}
