package expose

import (
	"slices"
	"strings"
	"time"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

const (
	// takenDelay has a second scan confirm that a number leads to another device, since a pod is evicted for that at once.
	takenDelay = time.Second
	// harmlessAbsenceMemory outlasts the kubelet's longest back-off, so that a container which cannot be created is found in time.
	harmlessAbsenceMemory = 10 * time.Minute
)

// Report says what the cluster should know of the inventory's devices.
// The holders of other than USB devices are left out while all is well, so that a busy GPU node writes nothing.
func (r *Resource) Report(v Inventory, allHolders bool) []protocol.ServedDevice {
	var served []protocol.ServedDevice
	for _, d := range v.Devices {
		mayBeHeld := len(d.Holdings) > 0 || v.holdersUnknown
		if (!d.present() && !mayBeHeld) || (r.retired && len(d.Holdings) == 0) {
			continue
		}
		s := protocol.ServedDevice{
			Hardware: d.hardware(d.appearance()), Resource: r.Resource, ArrivedAt: d.History.ArrivedAt, Withheld: protocol.Text(d.Withheld),
			Lost: !d.Usable() && (!d.present() || d.History.hasBeenAway()), PassedOver: d.passedOver, Faulty: d.Faulty,
		}
		if d.Before.Model != "" {
			s.Before = new(d.hardware(d.Before))
		}
		if d.Err != nil {
			s.Withheld = protocol.Text(d.Err.Error())
		}
		for _, node := range d.Nodes {
			s.Nodes = append(s.Nodes, protocol.Text(node.Path))
		}
		if len(d.Holdings) > 0 || (mayBeHeld && s.Lost) {
			s.Absence, s.DeadNodes = r.reportAbsence(d, v.now), d.reportDeadNodes(v.now)
		}
		if allHolders || d.Faulty || d.Bus == sysfs.USB || s.Absence != nil || len(s.DeadNodes) > 0 {
			s.Holders = holdersOf(d)
		}
		served = append(served, s)
	}
	return served
}

func (d Device) hardware(as Appearance) protocol.Hardware {
	vendor, product, _ := strings.Cut(as.Model, ":")
	return protocol.HardwareOf(sysfs.Device{Bus: d.Bus, Address: d.Address, Vendor: vendor, Product: product, Serial: as.Serial})
}

func holdersOf(d Device) []protocol.Holder {
	var holders []protocol.Holder
	for _, holding := range d.Holdings {
		if !slices.Contains(holders, holding.Holder) {
			holders = append(holders, holding.Holder)
		}
	}
	return holders
}

// settlesAt is when the device will have been away, or back, for protocol.RecoveryDelay.
func (h History) settlesAt() time.Time {
	if h.Present {
		return h.ArrivedAt.Add(protocol.RecoveryDelay)
	}
	return h.Absence.LeftAt.Add(protocol.RecoveryDelay)
}

// reportAbsence lets one that has done no harm lapse, since a report with an absence is read and renewed again and again.
func (r *Resource) reportAbsence(d Device, now time.Time) *protocol.Absence {
	h := d.History
	if !h.hasBeenAway() {
		return nil
	}
	absence := r.absenceOf(d, now)
	if h.Present && !absence.Stale && !absence.Unclaimed && now.Sub(h.ArrivedAt) > harmlessAbsenceMemory {
		return nil
	}
	return absence
}

func (r *Resource) absenceOf(d Device, now time.Time) *protocol.Absence {
	h := d.History
	absence := &protocol.Absence{LeftAt: h.Absence.LeftAt, Settled: !now.Before(h.settlesAt())}
	if !h.Present || (r.Follow && h.Absence.Reclaimed) {
		return absence
	}
	absence.Unclaimed = h.Absence.WasClaimed

	// An open file does not survive a replug even if the number does, and only a followed node is meant to be opened again.
	allCopied := d.Bus == sysfs.USB && !slices.ContainsFunc(h.Nodes, func(n PastNode) bool { return !n.Copied })
	renumbered := slices.ContainsFunc(h.Dead, func(n DeadNode) bool { return !n.Until.Before(h.Absence.LeftAt) && !d.hasNumber(n.PastNode) })
	onOtherBus := h.Absence.ChangedBus && slices.ContainsFunc(d.Nodes, isRawUSB)
	absence.Stale = allCopied || renumbered || onOtherBus
	if i := slices.IndexFunc(h.Denied, func(n DeniedNode) bool { return d.hasNumber(n.PastNode) }); i >= 0 && !absence.Stale {
		absence.Stale, absence.StaleFrom, absence.StaleUntil = true, h.Denied[i].Since, h.Denied[i].Until
	}
	return absence
}

func (d Device) reportDeadNodes(now time.Time) []protocol.DeadNode {
	var nodes []protocol.DeadNode
	for _, node := range d.History.Dead {
		if !d.hasNumber(node.PastNode) {
			taken := !node.TakenAt.IsZero() && now.Sub(node.TakenAt) >= takenDelay
			nodes = append(nodes, protocol.DeadNode{From: node.Since, Until: node.Until, Taken: taken})
		}
	}
	return nodes
}

// NextScan returns when the report will change although no event announces it, or the zero time.
func (v Inventory) NextScan() time.Time {
	var moments []time.Time
	for _, d := range v.Devices {
		h := d.History
		if h.hasBeenAway() {
			moments = append(moments, h.settlesAt())
		}
		for _, node := range h.Dead {
			moments = append(moments, node.TakenAt.Add(takenDelay))
		}
	}
	if moments = slices.DeleteFunc(moments, func(t time.Time) bool { return !t.After(v.now) }); len(moments) == 0 {
		return time.Time{}
	}
	return slices.MinFunc(moments, time.Time.Compare)
}
