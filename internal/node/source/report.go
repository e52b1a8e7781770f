package source

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hwrules/hwrules/internal/config/yamldoc"
	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/health"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/node/reportdir"
	"github.com/hwrules/hwrules/pkg/label"
)

const (
	// reportLifetime is how long a report that needs attention can be acted on, should the source or nfd-worker stop.
	reportLifetime = 2 * time.Hour
	// maxFingerprints fit in a label's value.
	maxFingerprints = 9
)

// reporter puts together the node's report.
type reporter struct {
	dir, node, bootID string
	// orphanedAt holds, by rule, when its report was first found without a pod.
	orphanedAt map[string]time.Time
	expires    time.Time
}

// next returns the report, and when it will change by itself, or the zero time.
func (r *reporter) next(devices []protocol.PresentDevice, now time.Time) (protocol.NodeReport, time.Time) {
	report := protocol.NodeReport{Version: protocol.NodeReportVersion, Node: r.node, BootID: r.bootID, Devices: devices}
	var due time.Time
	orphanedAt := map[string]time.Time{}
	for _, file := range reportdir.Read(r.dir) {
		if !file.Live {
			since, known := r.orphanedAt[file.Rule]
			if !known {
				since = now
			}
			fromEarlierBoot := file.Err == nil && file.Report.BootID != r.bootID
			if orphanedAt[file.Rule] = since; fromEarlierBoot || now.Sub(since) >= reportdir.PodGrace {
				_ = reportdir.Remove(r.dir, file.Rule) // If that fails, it is passed over again.
				continue
			}
			due = earlier(due, since.Add(reportdir.PodGrace))
		}
		if problem := problemOf(file, r.bootID); problem != "" {
			report.Problems = append(report.Problems, protocol.Text(fmt.Sprintf("the report of rule %q is left out: %s", file.Rule, problem)))
		} else {
			report.Rules = append(report.Rules, file.Report)
		}
	}
	r.orphanedAt = orphanedAt

	report = fitReport(report)
	if report.NeedsAttention() {
		if left := r.expires.Sub(now); left < reportLifetime/2 || left > reportLifetime {
			r.expires = now.Add(reportLifetime).UTC().Truncate(time.Second)
		}
		report.Expires = r.expires
	}
	return report, due
}

// problemOf says why a rule's report cannot be passed on, or gives "". Its rule's name becomes part of a label's key.
func problemOf(file reportdir.File, bootID string) string {
	switch {
	case file.Err != nil:
		return file.Err.Error()
	case file.Report.Rule != file.Rule || !yamldoc.ValidName(file.Rule):
		return "it is malformed: it does not name its rule"
	case file.Report.BootID != bootID:
		return "it is from an earlier boot"
	}
	return ""
}

// fitReport leaves out first the devices that nothing matches, then the others, and last of all rules' reports.
func fitReport(report protocol.NodeReport) protocol.NodeReport {
	const roomForProblems = 2 << 10
	tooLarge := func() bool { return len(report.JSON()) > protocol.MaxNodeReport-roomForProblems }
	if !tooLarge() {
		return report
	}
	report.Devices = slices.DeleteFunc(slices.Clone(report.Devices), func(d protocol.PresentDevice) bool { return d.Bus != sysfs.USB && len(d.Matches) == 0 })
	if tooLarge() {
		report.Devices, report.Problems = nil, report.Problems[:min(1, len(report.Problems))]
	}
	for tooLarge() && len(report.Rules) > 0 {
		report.Rules = report.Rules[:len(report.Rules)-1]
	}
	report.Problems = append(report.Problems, protocol.Text(fmt.Sprintf("some devices are left out, because the report would be larger than %d KiB", protocol.MaxNodeReport>>10)))
	return report
}

// presentDevices describes a scan. matches holds the names of each device's Devices.
func presentDevices(scanner *sysfs.Scanner, devices []sysfs.Device, matches [][]string, findings health.Findings) []protocol.PresentDevice {
	var present []protocol.PresentDevice
	uses := scanner.HostUses()
	for i, d := range devices {
		if d.Bus == sysfs.USB && !d.IsHub() {
			d.Nodes = scanner.NodesOf(d)
		}
		present = append(present, protocol.Present(d, uses, matches[i]))
		present[i].Health = findings[health.PlaceOf(d)]
	}
	return present
}

// reportLabels returns what the controller is told without reading the report.
func reportLabels(report protocol.NodeReport) map[string]string {
	labels := map[string]string{}
	for _, rule := range report.Rules {
		if lost := rule.LostDevices(); lost > 0 {
			labels[label.LostPrefix+rule.Rule] = strconv.Itoa(lost)
		}
	}
	if report.NeedsAttention() {
		// Devices that come and go elsewhere on the node give the controller nothing to judge.
		report.Devices = slices.DeleteFunc(slices.Clone(report.Devices), func(d protocol.PresentDevice) bool { return !d.IsTroubled() })
		report.Expires = time.Time{}
		labels[label.Attention] = protocol.Checksum(report.JSON())
	}
	return labels
}

// fingerprintLabels lets the controller find a USB device that has been carried to this node.
func fingerprintLabels(devices []protocol.PresentDevice) map[string]string {
	byDevice := map[string][]string{}
	for _, d := range devices {
		for _, name := range d.Matches {
			if d.Bus == sysfs.USB {
				byDevice[name] = append(byDevice[name], d.Fingerprint())
			}
		}
	}
	labels := map[string]string{}
	for name, fingerprints := range byDevice {
		slices.Sort(fingerprints)
		labels[label.USBPrefix+name] = strings.Join(fingerprints[:min(len(fingerprints), maxFingerprints)], ".")
	}
	return labels
}
