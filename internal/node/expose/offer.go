package expose

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// The kubelet counts the units of one resource. A device may also be held through another: one that the rule had before an edit,
// or one of a rule that overlaps. So what is offered goes by all of the node's pods, and by every resource's Record.

// staleGrace is how long after a device's return its holders may still have their old nodes. By then they have been restarted
// or evicted, or `status` has failed. The kubelet does not tell a device plugin of a container's restart.
const staleGrace = 4 * protocol.RecoveryDelay

// rivalsOf returns the holdings that reach a present device through other resources.
func rivalsOf(d Device, others []Record, machine Machine) []Holding {
	var rivals []Holding
	for _, record := range others {
		for _, theirs := range record.Devices {
			if !overlaps(d, theirs, record.Histories[theirs.ID], machine) {
				continue
			}
			for _, holding := range record.holdings(machine, theirs.ID) {
				// A rule's claims are found through each resource that it has had.
				if !slices.Contains(d.Holdings, holding) && !slices.Contains(rivals, holding) {
					rivals = append(rivals, holding)
				}
			}
		}
	}
	return rivals
}

// overlaps reports whether another resource's device gives access to what this one does. Two ttys of one stick do not overlap.
func overlaps(d Device, theirs Identity, history History, machine Machine) bool {
	if (d.Bus == sysfs.Dev || theirs.Bus == sysfs.Dev) && !samePlace(d.Identity, theirs) {
		return history.Present && slices.ContainsFunc(history.Nodes, func(n PastNode) bool { return slices.ContainsFunc(d.History.Nodes, n.sameNumber) })
	}
	if !isSameDevice(d, theirs, history, machine) {
		// The functions of an IOMMU group have one node between them.
		isOurGroup := func(n PastNode) bool {
			return n.Subsystem == "vfio" && slices.ContainsFunc(d.History.Nodes, n.sameNumber)
		}
		return history.Present && slices.ContainsFunc(history.Nodes, isOurGroup)
	}
	// The record of an earlier release has no nodes.
	return len(history.Nodes) == 0 || slices.ContainsFunc(history.Nodes, func(a PastNode) bool {
		return slices.ContainsFunc(d.History.Nodes, func(b PastNode) bool { return reachesTheSame(a, b) })
	})
}

// Overlaps reports whether a device would be held through another resource's too, once both have their nodes. Both are present.
func (r *Resource) Overlaps(d Device, other *Resource, theirs Device) bool {
	switch forVM, theirsForVM := r.givesGroupOf(d), other.givesGroupOf(theirs); {
	case forVM && theirsForVM:
		return d.Found.IOMMUGroup == theirs.Found.IOMMUGroup
	case forVM != theirsForVM && d.Bus == theirs.Bus:
		return false // A function has one driver at a time.
	case d.Usable() && theirs.Usable():
		return overlaps(d, theirs.Identity, theirs.History, Machine{All: []sysfs.Device{theirs.Found.Device}})
	}
	isTheirs := func(number int) bool { return slices.Contains(interfacesOf(theirs.Found), number) }
	return samePlace(d.Identity, theirs.Identity) && (len(d.Found.Interfaces) == 0 || slices.ContainsFunc(interfacesOf(d.Found), isTheirs))
}

// isSameDevice allows for a record that is behind, or that no pod keeps any more.
func isSameDevice(d Device, theirs Identity, history History, machine Machine) bool {
	if sameSocket(d.Identity, theirs) {
		return history.Present || looksLike(d.Identity, theirs)
	}
	return theirs.knownBySerial() && looksLike(d.Identity, theirs) && !machine.hasInItsPort(theirs)
}

// reachesTheSame takes two nodes of one device. A raw USB node reaches all of it.
func reachesTheSame(a, b PastNode) bool {
	sameInterface := a.Interface == nil || b.Interface == nil || *a.Interface == *b.Interface
	return a.Major == usbMajor || b.Major == usbMajor || (a.Subsystem == b.Subsystem && sameInterface)
}

// intruderOf returns a holder of another device whose old node may lead to this one.
func intruderOf(d Device, records []Record, machine Machine) (Holding, bool) {
	for _, record := range records {
		for _, theirs := range record.Devices {
			history := record.Histories[theirs.ID]
			if !slices.ContainsFunc(history.mayBeInContainers(theirs.Bus, machine.Now), d.hasNumber) || isSameDevice(d, theirs, history, machine) {
				continue
			}
			if holdings := record.holdings(machine, theirs.ID); len(holdings) > 0 {
				return holdings[0], true
			}
		}
	}
	return Holding{}, false
}

// mayBeInContainers returns the copied nodes that would be wrong in any other device.
func (h History) mayBeInContainers(bus sysfs.Bus, now time.Time) []PastNode {
	var nodes []PastNode
	for _, node := range h.Dead {
		if !h.Present || now.Sub(h.ArrivedAt) < staleGrace || now.Sub(node.Until) < staleGrace {
			nodes = append(nodes, node.PastNode)
		}
	}
	// Its record may not have seen it go yet. Devices on other buses can rightly share a node.
	for _, node := range h.Nodes {
		if h.Present && node.Copied && bus == sysfs.USB {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// whyWithheld says why no unit of a present device may go to a further pod, although the resource has some left. It may give "".
func (r *Resource) whyWithheld(d Device, records []Record, machine Machine) string {
	if d.passedOver {
		return "it is not the first of a distinct rule, and waits for a Rule of its own"
	}
	if countUnits(d.Holdings) >= r.Shares {
		return ""
	}
	if d.takenBy != "" {
		return "rule " + d.takenBy + " takes it over"
	}
	if unmet := unmetSettingOf(d, machine); unmet != "" {
		return "it waits for its settings: " + unmet
	}
	if intruder, found := intruderOf(d, records, machine); found {
		return intruder.pod() + " held another device under the same number, and may reach this one"
	}
	if len(d.rivals) > 0 && (r.unitsLeft(d) == 0 || r.TakeOver) {
		return d.rivals[0].pod() + " holds it as " + d.rivals[0].Resource
	}
	return ""
}

// unmetSettingOf also counts what the device is a part of, and its own parts, since a rule may set a stick and expose its tty.
func unmetSettingOf(d Device, machine Machine) string {
	own := d.Found.Path + "/"
	for _, dir := range slices.Sorted(maps.Keys(machine.UnmetSettings)) {
		if strings.HasPrefix(own, dir+"/") || strings.HasPrefix(dir+"/", own) {
			return machine.UnmetSettings[dir]
		}
	}
	return ""
}

func (r *Resource) unitsLeft(d Device) int {
	return max(0, r.Shares-countUnits(d.Holdings)-countUnits(d.rivals))
}

// HeldShares returns the shares of the device that pods hold.
func (d Device) HeldShares() map[int]bool {
	held := map[int]bool{}
	for _, holding := range d.Holdings {
		_, share := SplitUnitName(holding.Unit)
		held[share] = true
	}
	return held
}

// Offered says, for each share of a device, whether it is on offer. A share that a pod holds stays so.
func (r *Resource) Offered(d Device) []bool {
	offered := make([]bool, r.Shares)
	if !d.Usable() || d.Faulty {
		return offered
	}
	held, left := d.HeldShares(), r.unitsLeft(d)
	for share := range offered {
		if held[share] {
			offered[share] = true
		} else if left > 0 && d.Withheld == "" {
			offered[share], left = true, left-1
		}
	}
	return offered
}

// Admit checks a container's shares of a device just before it gets them, since what the kubelet or the scheduler knew may be old.
func (r *Resource) Admit(d Device, shares []int) error {
	if !d.Usable() {
		return d.WhyUnusable()
	}
	held := d.HeldShares()
	added := count(shares, func(share int) bool { return !held[share] })
	switch {
	case d.Faulty || (added > 0 && d.Withheld != ""):
		return errors.New(d.Withheld)
	case len(d.rivals) > 0 && countUnits(d.Holdings)+countUnits(d.rivals)+added > r.Shares:
		return fmt.Errorf("%s holds it as %s", d.rivals[0].pod(), d.rivals[0].Resource)
	case added > r.unitsLeft(d):
		return fmt.Errorf("pods already hold %d units of it", countUnits(d.Holdings))
	}
	return nil
}
