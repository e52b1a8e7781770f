// Package reset resets one device of a node, and no other.
package reset

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/apply/change"
	"github.com/hwrules/hwrules/internal/node/expose"
	"github.com/hwrules/hwrules/internal/node/expose/tracker"
	"github.com/hwrules/hwrules/internal/node/health"
	"github.com/hwrules/hwrules/internal/node/podresources"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/node/reportdir"
)

// answerTimeout is how long the source has to check the device again.
const answerTimeout = time.Minute

// maxListed keeps the lists within a report.
const maxListed = 8

// Resetter has the commands as its methods.
type Resetter struct {
	Host    change.Host
	Devices tracker.Options
	// ResetUSB resets the device of a raw USB node.
	ResetUSB func(node string) error
}

// Inspect fails if the device cannot be reset. Otherwise it says which Devices match it, and which pods hold it.
func (r Resetter) Inspect(ctx context.Context, task protocol.Task) (protocol.Report, error) {
	_, report, err := r.inspect(ctx, task)
	return report, err
}

func (r Resetter) inspect(ctx context.Context, task protocol.Task) (sysfs.Device, protocol.Report, error) {
	scanner := &sysfs.Scanner{Root: r.Host.Sys}
	machine := scanner.Scan(sysfs.Scope{Buses: sysfs.Buses})
	checked := reportdir.Health(r.Devices.ReportsDir, r.Devices.BootID)
	i := slices.IndexFunc(machine.Devices, func(d sysfs.Device) bool { return d.Address == task.Address })
	if i < 0 {
		return sysfs.Device{}, protocol.Report{}, errors.Join(machine.Err(), unknownAddress(task.Address, checked))
	}
	d := machine.Devices[i]
	d.Nodes = scanner.NodesOf(d)
	var report protocol.Report
	for _, known := range checked {
		if known.SamePlace(protocol.HardwareOf(d)) {
			report.Devices, report.Faulty = known.Matches[:min(len(known.Matches), maxListed)], len(known.Faults) > 0
		}
	}
	if why := whyRefused(d, scanner.HostUses().Of(d), len(report.Devices) > 0, hasOwnReset(d)); why != "" {
		return d, report, errors.New(why)
	}
	if records := r.Devices.Dev.Records(); len(records) > 0 {
		holdings, err := podresources.List(ctx, r.Devices.PodResources, r.Host.Node)
		if err != nil {
			return d, report, fmt.Errorf("the kubelet has not said which pods hold it: %w", err)
		}
		report.Holders = expose.HoldersOf(d, machine.Devices, r.Host.Node, records, expose.Holdings{All: holdings})
	}
	report.Holders = slices.DeleteFunc(report.Holders, func(pod string) bool { return slices.Contains(task.Evicted, pod) })
	return d, report, nil
}

func unknownAddress(address string, checked []reportdir.CheckedDevice) error {
	var known []string
	for _, d := range checked[:min(len(checked), 2*maxListed)] {
		known = append(known, string(d.Address))
	}
	if len(known) == 0 {
		return fmt.Errorf("the node has no device at %.64q", address)
	}
	return fmt.Errorf("the node has no device at %.64q; it has %s", address, strings.Join(known, ", "))
}

// whyRefused gives "" for a device whose reset reaches nothing else.
func whyRefused(d sysfs.Device, hostUse string, isMatched, hasOwnReset bool) string {
	switch {
	case d.IsHub() || d.LeadsToOtherBus():
		return "its reset would reach the devices behind it"
	case d.NumVFs > 0:
		return "its reset would reach its virtual functions"
	case hostUse != "":
		return "the node itself uses it: " + hostUse
	case d.Bus == sysfs.Platform:
		return "only PCI and USB devices can be reset; reboot the node"
	case !isMatched:
		return "no Device matches it, so its users are unknown"
	case !hasOwnReset:
		return "the kernel has no reset for it that would not reach another device; reboot the node"
	}
	return ""
}

// Reset answers NeedsSlot, and does nothing, while pods hold the device. It fails if the device is Faulty afterwards.
func (r Resetter) Reset(ctx context.Context, task protocol.Task) (protocol.Report, error) {
	if task.BootID != r.Devices.BootID {
		return protocol.Report{}, errors.New("the node has rebooted since the reset was ordered; nothing was done")
	}
	d, report, err := r.inspect(ctx, task)
	if err != nil {
		return report, err
	}
	if len(report.Holders) > 0 {
		report.Outcome = protocol.NeedsSlot
		return report, nil
	}
	if err := r.resetDevice(ctx, d); err != nil {
		return report, err
	}
	if err := r.tellSource(ctx, reportdir.Request{Address: d.Address}); err != nil {
		slog.Warn("going by the faults that were last found", "error", err)
	}
	if faults := health.FindingsOf(reportdir.Health(r.Devices.ReportsDir, r.Devices.BootID))[health.PlaceOf(d)].Faults; len(faults) > 0 {
		return report, fmt.Errorf("the reset has not helped: %s. It stays out until %s; power the node off and on, or replace the device", faults[0], faults[0].Until)
	}
	return report, nil
}

// Withhold makes a device Faulty whose test has failed after its reset.
func (r Resetter) Withhold(ctx context.Context, task protocol.Task) (protocol.Report, error) {
	return protocol.Report{}, r.tellSource(ctx, reportdir.Request{Address: task.Address, FailedTest: task.Cause})
}

func (r Resetter) tellSource(ctx context.Context, request reportdir.Request) error {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	request.BootID = r.Devices.BootID
	return reportdir.Ask(ctx, r.Devices.ReportsDir, request)
}
