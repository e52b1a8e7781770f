package expose

import (
	"slices"

	"github.com/hwrules/hwrules/internal/hardware/match"
	"github.com/hwrules/hwrules/internal/hardware/sysfs"
)

const (
	soundSubsystem = "sound"
	soundSequencer = "/dev/snd/seq"
)

// finder turns one scan into the devices that resources serve, each with all the nodes that a rule could choose from.
type finder struct {
	scanner  *sysfs.Scanner
	all      []sysfs.Device
	nodeName string
}

func (f finder) matches(matchers ...*match.Matcher) []match.Found {
	var found []match.Found
	for _, matcher := range matchers {
		found = append(found, matcher.Find(f.all, f.nodeName)...)
	}
	for i, d := range found {
		found[i].Nodes = append(vfioNodes(d.Device, f.all, f.scanner), f.scanner.NodesOf(d.Device)...)
	}
	return found
}

func (f finder) devicesOf(r *Resource) []match.Found {
	excepted := f.matches(r.except...)
	matched := without(f.matches(r.device), excepted)
	var devices []match.Found
	for i, d := range withSiblingNodes(matched, excepted) {
		// A path that could mean several of the siblings is for each alone, as with a card's MIDI ports.
		if r.hasUnclearPath(d) {
			d = matched[i]
		}
		devices = append(devices, f.withSoundTimer(d))
		for i, nodes := range f.scanner.Partitions(d.Device) {
			d.Partition, d.Nodes = i+1, nodes
			devices = append(devices, d)
		}
	}
	return devices
}

// withSiblingNodes gives each matched node the others of its sysfs.Whole. Those that are matched too count as its own,
// so that all siblings come to the same nodes, and one can stand for them.
func withSiblingNodes(found, excepted []match.Found) []match.Found {
	found = slices.Clone(found)
	isAmong := func(devices []match.Found, node sysfs.Node) bool {
		return slices.ContainsFunc(devices, func(d match.Found) bool { return d.Address == node.Path })
	}
	var forEveryCard, firstCard []sysfs.Node
	for _, d := range found {
		if d.Bus == sysfs.Dev {
			forEveryCard = append(forEveryCard, slices.DeleteFunc(slices.Clone(d.Nodes), func(node sysfs.Node) bool { return !isSharedSoundNode(node.Path) })...)
		}
	}
	for i, d := range found {
		whole, isPart := sysfs.WholeOf(d.Device)
		if !isPart {
			continue
		}
		nodes := slices.DeleteFunc(whole.Nodes(), func(node sysfs.Node) bool { return isAmong(excepted, node) })
		for j := range nodes {
			nodes[j].Own = isAmong(found, nodes[j])
		}
		if slices.ContainsFunc(nodes, isSound) {
			if nodes = append(nodes, forEveryCard...); firstCard == nil {
				firstCard = nodes
			}
		}
		found[i].Nodes = nodes
	}
	// Beside a card, neither the timer nor the sequencer is a device for a pod.
	for i, d := range found {
		if isSharedSoundNode(d.Address) && firstCard != nil {
			found[i].Nodes = firstCard
		}
	}
	return found
}

func (f finder) withSoundTimer(d match.Found) match.Found {
	isTimer := func(node sysfs.Node) bool { return node.Path == sysfs.SoundTimer }
	if !slices.ContainsFunc(d.Nodes, isSound) || slices.ContainsFunc(d.Nodes, isTimer) || isSharedSoundNode(d.Address) {
		return d
	}
	if timer, exists := f.scanner.SoundTimerNode(); exists {
		// It goes with the card's nodes, whichever interface has those.
		timer.Own, timer.Interface = d.Bus == sysfs.Dev, d.Nodes[slices.IndexFunc(d.Nodes, isSound)].Interface
		d.Nodes = append(slices.Clone(d.Nodes), timer)
	}
	return d
}

func isSound(node sysfs.Node) bool { return node.Subsystem == soundSubsystem }

func isSharedSoundNode(nodePath string) bool {
	return nodePath == sysfs.SoundTimer || nodePath == soundSequencer
}

// isCommon reports whether every user of a kind of device has a node, so that it leads to no device in particular.
func isCommon(node sysfs.Node) bool {
	return node.Path == vfioContainer || isSharedSoundNode(node.Path)
}

// without takes the excepted devices out. Where only some interfaces are excepted, the device stays with the others.
func without(devices, excepted []match.Found) []match.Found {
	var kept []match.Found
	for _, d := range devices {
		gone := false
		for _, other := range excepted {
			gone = gone || d.Bus == sysfs.Dev && coversNode(other, d.Address)
			if other.Bus != d.Bus || other.Address != d.Address {
				continue
			}
			d.OnlyInterfaces = slices.DeleteFunc(interfacesOf(d), func(n int) bool { return slices.Contains(interfacesOf(other), n) })
			gone = gone || len(d.OnlyInterfaces) == 0
		}
		if !gone {
			kept = append(kept, d)
		}
	}
	return kept
}

// coversNode reports whether a node belongs to what is matched of a device, as a DVB frontend does to its USB stick.
func coversNode(d match.Found, nodePath string) bool {
	return slices.ContainsFunc(d.Nodes, func(node sysfs.Node) bool {
		return node.Path == nodePath && (node.Interface == nil || slices.Contains(interfacesOf(d), *node.Interface))
	})
}

// interfacesOf returns the numbers of the USB interfaces that a match covers.
func interfacesOf(d match.Found) []int {
	var numbers []int
	for _, in := range d.Interfaces {
		if len(d.OnlyInterfaces) == 0 || slices.Contains(d.OnlyInterfaces, in.Number) {
			numbers = append(numbers, in.Number)
		}
	}
	return numbers
}
