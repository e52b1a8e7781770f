package health

import (
	"slices"
	"strconv"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/node/reportdir"
	"github.com/hwrules/hwrules/pkg/device"
	"github.com/hwrules/hwrules/pkg/label"
)

// FindingsOf returns the faults among what the source has left for the rules' pods.
func FindingsOf(checked []reportdir.CheckedDevice) Findings {
	findings := Findings{}
	for _, d := range checked {
		findings[Place{d.Bus, string(d.Address)}] = protocol.Health{Faults: d.Faults}
	}
	return findings
}

// FaultOf returns the first fault of a device that counts for these editions of the Devices, or nil.
func (f Findings) FaultOf(d sysfs.Device, devices map[string]device.Spec) *protocol.Fault {
	for _, fault := range f[PlaceOf(d)].Faults {
		if fault.CountsFor(devices) {
			return &fault
		}
	}
	return nil
}

// TroubleLabels counts each Device's devices that are Faulty, and those that only have warnings.
func (f Findings) TroubleLabels(subjects []Subject) map[string]string {
	labels := map[string]string{}
	for _, s := range subjects {
		health, prefix := f[PlaceOf(s.Device)], label.SuspectPrefix
		if len(health.Faults) > 0 {
			prefix = label.FaultyPrefix
		}
		for _, name := range s.Matches {
			if health.IsTroubled() {
				labels[prefix+name] = strconv.Itoa(label.Count(labels, prefix+name) + 1)
			}
		}
	}
	return labels
}

// CensusLabels says what a change of the node could lose.
func (f Findings) CensusLabels(subjects []Subject, specs map[string]device.Spec) map[string]string {
	labels := map[string]string{}
	for _, s := range subjects {
		for _, name := range s.Matches {
			if !f.Works(s.Device) {
				continue
			}
			census := protocol.ParseCensus(labels[label.WorkingPrefix+name])
			census.Working, census.Digest = census.Working+1, protocol.MatchDigest(specs[name])
			switch drivers := DriversOf(s.Device); {
			case slices.ContainsFunc(drivers, func(driver string) bool { return !isOnLoan(s.Device, driver) }):
				census.Bound++
			// A program on libusb often leaves its device without any driver.
			case len(drivers) > 0 || s.Bus == sysfs.USB:
				census.Lent++
			}
			labels[label.WorkingPrefix+name] = census.Label()
		}
	}
	return labels
}

// Works reports whether a device counts in a census.
func (f Findings) Works(d sysfs.Device) bool { return isPhysical(d) && len(f[PlaceOf(d)].Faults) == 0 }

// DriversOf leaves out the generic one that every USB device has.
func DriversOf(d sysfs.Device) []string {
	drivers := []string{d.Driver}
	if d.Bus == sysfs.USB {
		drivers = nil
	}
	for _, in := range d.Interfaces {
		drivers = append(drivers, in.Driver)
	}
	return slices.DeleteFunc(drivers, func(driver string) bool { return driver == "" })
}

// isOnLoan is true of the drivers through which a VM or a program has a device, and which rightly go with those.
func isOnLoan(d sysfs.Device, driver string) bool {
	return driver == "usbfs" || driver == "vfio-pci" || d.IsOnVFIO()
}
