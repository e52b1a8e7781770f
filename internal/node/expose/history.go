package expose

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
)

const (
	// LibusbDriver is the driver of an interface that a program has claimed.
	LibusbDriver = "usbfs"
	// claimMemory is how long before a device leaves a claim still counts. The kernel ends it first, and scans are seconds apart.
	claimMemory = 10 * time.Second
	// firmwareTime is how soon a device that loads its firmware is back.
	firmwareTime = 10 * time.Second
)

// History is what has happened to a device that could keep a container from it. Its JSON is stored on hosts.
type History struct {
	// Present says that it was usable at the last scan. Nodes, SysPath and Enumeration are from the last scan at which it was.
	Present bool       `json:"present,omitempty"`
	Nodes   []PastNode `json:"nodes,omitempty"`
	SysPath string     `json:"sysPath,omitempty"`
	// Enumeration is the number of its raw USB node. That changes at each plug, even one between two scans.
	Enumeration sysfs.Number `json:"enumeration,omitzero"`
	ArrivedAt   time.Time    `json:"arrivedAt,omitzero"`
	// Claimed says that a program has claimed it through libusb, and ReleasedAt when that last ended.
	Claimed    bool      `json:"claimed,omitempty"`
	ReleasedAt time.Time `json:"releasedAt,omitzero"`
	// Denied are other devices' numbers of a followed kind.
	Denied []DeniedNode `json:"denied,omitempty"`
	// HeldUnfollowed says that its holders are from before the rule had follow, and so have only copies.
	HeldUnfollowed bool `json:"heldUnfollowed,omitempty"`

	Absence Absence `json:"absence,omitzero"`
	// Dead are the nodes that containers were given copies of, and that the device has lost since.
	Dead []DeadNode `json:"dead,omitempty"`
}

// Absence is the last time that a device was away.
type Absence struct {
	LeftAt time.Time `json:"leftAt"`
	// WasClaimed says that a program had claimed its followed node, and Reclaimed that one has again.
	WasClaimed bool `json:"wasClaimed,omitempty"`
	Reclaimed  bool `json:"reclaimed,omitempty"`
	// ChangedBus says that it came back on a bus whose numbers a following container may not open.
	ChangedBus bool `json:"changedBus,omitempty"`
}

// PastNode is a device node as it is remembered.
type PastNode struct {
	sysfs.Number
	Subsystem string `json:"subsystem,omitempty"`
	Interface *int   `json:"interface,omitempty"`
	// Copied says that a container keeps the node as it was at its start.
	Copied bool      `json:"copied,omitempty"`
	Since  time.Time `json:"since,omitzero"`
}

// DeadNode is a copied node that its device had from Since to Until.
type DeadNode struct {
	PastNode
	Until time.Time `json:"until"`
	// TakenAt is when another device was first seen with its number.
	TakenAt time.Time `json:"takenAt,omitzero"`
}

// DeniedNode may not be opened by a container that began between Since and Until, which is zero while another device has it.
type DeniedNode struct {
	PastNode
	Until time.Time `json:"until,omitzero"`
}

func (n PastNode) isBlock() bool { return n.Subsystem == "block" }

// sameNumber minds that block devices are numbered apart.
func (n PastNode) sameNumber(other PastNode) bool {
	return n.Number == other.Number && n.isBlock() == other.isBlock()
}

// hasNumber looks at all the nodes of a present device, and not only at those that the rule gives.
func (d Device) hasNumber(past PastNode) bool {
	return slices.ContainsFunc(d.Found.Nodes, func(n sysfs.Node) bool { return n.Number == past.Number && n.IsBlock() == past.isBlock() })
}

func (h History) justLeft(now time.Time) bool {
	return h.Present || now.Sub(h.Absence.LeftAt) < firmwareTime
}

// nextHistory adds one scan to a device's history.
func (r *Resource) nextHistory(h History, d Device, machine Machine) History {
	h.HeldUnfollowed = (h.HeldUnfollowed || d.newlyFollowed) && !d.isFree(machine)
	now, nodes := machine.Now, r.pastNodes(h, d, machine.Now)
	h.Dead = nextDead(h, nodes, d, machine)

	enumeration := enumerationOf(d)
	if h.Present && (!d.Usable() || enumeration != h.Enumeration) {
		claimed := h.Claimed || now.Sub(h.ReleasedAt) < claimMemory
		// A program that has yet to pick the device up from its last absence is still waiting for it.
		stillWaits := h.Absence.WasClaimed && !h.Absence.Reclaimed
		h.Absence = Absence{LeftAt: now, WasClaimed: (r.Follow && claimed) || stillWaits}
		h.Present, h.Claimed, h.ReleasedAt = false, false, time.Time{}
	}
	if d.Usable() {
		if h.Present {
			h.Denied = nextDenied(h.Denied, d, machine)
		} else {
			h.ArrivedAt = now
			h.Absence.ChangedBus = h.hasBeenAway() && !d.mayUseBusOf(h.Enumeration)
		}
		h.Present, h.Nodes, h.SysPath, h.Enumeration = true, nodes, machine.sysPathOf(d.Found.Device), enumeration
		h = h.withClaim(d, now)
	}
	// Nothing that has happened so far can concern a container that is yet to come.
	if d.isFree(machine) {
		h.Dead = nil
		if h.Present {
			h.Absence = Absence{}
		}
	}
	return h
}

// isFree is false while that is not known.
func (d Device) isFree(machine Machine) bool { return machine.Holdings.Current && len(d.Holdings) == 0 }

func (h History) hasBeenAway() bool { return !h.Absence.LeftAt.IsZero() }

func enumerationOf(d Device) sysfs.Number {
	if i := slices.IndexFunc(d.Found.Nodes, func(n sysfs.Node) bool { return n.Own && n.Major == usbMajor }); i >= 0 {
		return d.Found.Nodes[i].Number
	}
	return sysfs.Number{}
}

// AwaitsLibusbClaim reports whether a container could claim the device through libusb, and none had at the last scan.
func (d Device) AwaitsLibusbClaim() bool {
	return !d.History.Claimed && slices.ContainsFunc(d.Nodes, isRawUSB)
}

func (h History) withClaim(d Device, now time.Time) History {
	claimed := slices.ContainsFunc(d.Nodes, isRawUSB) &&
		slices.ContainsFunc(d.Found.Interfaces, func(in sysfs.Interface) bool { return in.Driver == LibusbDriver })
	if h.Claimed && !claimed {
		h.ReleasedAt = now
	}
	h.Claimed = claimed
	if claimed && h.hasBeenAway() {
		h.Absence.Reclaimed = true
	}
	return h
}

// pastNodes returns the device's present nodes, each with the time since which it has had that.
func (r *Resource) pastNodes(h History, d Device, now time.Time) []PastNode {
	var nodes []PastNode
	for _, node := range d.Nodes {
		if node.Major == 0 || !d.standsFor(node) {
			continue
		}
		past := PastNode{Number: node.Number, Subsystem: node.Subsystem, Interface: node.Interface, Copied: h.HeldUnfollowed || !r.changesInPlace(d, node)}
		switch i := slices.IndexFunc(h.Nodes, past.sameNumber); {
		case i >= 0 && h.Present:
			past.Since = h.Nodes[i].Since
		case len(h.Nodes) > 0:
			past.Since = now
		}
		nodes = append(nodes, past)
	}
	return nodes
}

// nextDead keeps one entry for each number, so that a device which flaps adds at most the numbers of its bus.
func nextDead(h History, nodes []PastNode, d Device, machine Machine) []DeadNode {
	dead := slices.Clone(h.Dead)
	for _, node := range h.Nodes {
		if !h.Present || !node.Copied || slices.ContainsFunc(nodes, node.sameNumber) {
			continue
		}
		if i := slices.IndexFunc(dead, func(known DeadNode) bool { return known.sameNumber(node) }); i >= 0 {
			dead[i].Until = machine.Now
		} else {
			dead = append(dead, DeadNode{PastNode: node, Until: machine.Now})
		}
	}
	// A device that the rule has ceased to match still has its numbers, although the scan has not looked at them.
	isLeftOut := !d.present() && machine.hasInItsPort(d.Identity)
	for i, node := range dead {
		dead[i].TakenAt = time.Time{}
		if machine.inUseThroughout(node.PastNode) && !d.hasNumber(node.PastNode) && !isLeftOut {
			dead[i].TakenAt = cmp.Or(node.TakenAt, machine.Now)
		}
	}
	return dead
}

// nextDenied leaves out raw USB nodes. Their numbers rotate, and a program that is denied one shows that by not claiming it.
func nextDenied(former []DeniedNode, d Device, machine Machine) []DeniedNode {
	var denied []DeniedNode
	for _, node := range former {
		switch {
		case machine.NumbersInUse[node.Number] && !d.hasNumber(node.PastNode):
			denied = append(denied, DeniedNode{PastNode: node.PastNode})
		case !d.isFree(machine):
			denied = append(denied, DeniedNode{node.PastNode, cmp.Or(node.Until, machine.Now)})
		}
	}
	for _, number := range slices.SortedFunc(maps.Keys(machine.NumbersInUse), compareNumbers) {
		node := PastNode{Number: number, Since: machine.Now}
		isFollowedKind := number.Major != usbMajor && slices.ContainsFunc(d.Followed, func(n sysfs.Number) bool { return n.Major == number.Major })
		isKnown := slices.ContainsFunc(denied, func(known DeniedNode) bool { return known.sameNumber(node) })
		if isFollowedKind && machine.inUseThroughout(node) && !d.hasNumber(node) && !isKnown {
			denied = append(denied, DeniedNode{PastNode: node})
		}
	}
	return denied
}

func compareNumbers(a, b sysfs.Number) int {
	return cmp.Or(cmp.Compare(a.Major, b.Major), cmp.Compare(a.Minor, b.Minor))
}
