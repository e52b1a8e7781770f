package expose

import (
	"slices"

	"github.com/hwrules/hwrules/internal/hardware/match"
)

// A rule with takeOver needs no edit of the rules that it takes devices from. Each of those looks for its devices too, and leaves them out.

// takenDevice is one that a rule with takeOver serves.
type takenDevice struct {
	rule  string
	found match.Found
	nodes []Node
}

// takersAmong gives none to a resource that takes over too, or the two would each leave a device to the other.
func (r *Resource) takersAmong(others []*Resource) []*Resource {
	return slices.DeleteFunc(slices.Clone(others), func(other *Resource) bool { return r.TakeOver || !other.TakeOver || other.Rule() == r.Rule() })
}

func (f finder) takenBy(takers []*Resource) []takenDevice {
	var taken []takenDevice
	for _, taker := range takers {
		for _, found := range f.devicesOf(taker) {
			taken = append(taken, takenDevice{taker.Rule(), found, taker.pickNodes(found, taker.Nodes)})
		}
	}
	return taken
}

// HasDeviceOf reports whether a rule that takes over has anything to take.
func (m Machine) HasDeviceOf(taker string) bool {
	return slices.ContainsFunc(m.taken, func(taken takenDevice) bool { return taken.rule == taker })
}

// takerOf names the rule that takes over something which a container would reach through these nodes of a device. It may give "".
func (m Machine) takerOf(d match.Found, nodes []Node) string {
	ours := reachedThrough(d, nodes)
	for _, taken := range m.taken {
		theirs := reachedThrough(taken.found, taken.nodes)
		// Until its driver has bound, a device is known only by its place.
		awaitsNodes := (len(ours) == 0 || len(theirs) == 0) && samePlace(identityOf(taken.found.Device), identityOf(d.Device))
		if awaitsNodes || slices.ContainsFunc(ours, func(nodePath string) bool { return slices.Contains(theirs, nodePath) }) {
			return taken.rule
		}
	}
	return ""
}

// reachedThrough returns the paths of the given nodes. A raw USB node reaches all of its device.
func reachedThrough(found match.Found, given []Node) []string {
	var paths []string
	for _, node := range found.Nodes {
		isGiven := slices.ContainsFunc(given, func(n Node) bool { return n.Path == node.Path || isRawUSB(n) })
		if isGiven && !isCommon(node) {
			paths = append(paths, node.Path)
		}
	}
	return paths
}
