// Package protocol is the contract between the controller and hwrules-apply, which has no API token:
// a Spec goes in through the pod's environment, and a Report comes back as a termination message.
package protocol

import "encoding/json"

// Outcome is how a run of hwrules-apply ended.
type Outcome string

// The values of Outcome. Only Done exits 0.
const (
	// Done means the host is as asked, and sysfs agrees.
	Done Outcome = "Done"
	// NeedsSlot means going on would displace something, so nothing was displaced.
	NeedsSlot Outcome = "NeedsSlot"
	// NeedsInstaller means the installer has not run for this boot and host state.
	NeedsInstaller Outcome = "NeedsInstaller"
	// NeedsBuild means the driver has not been built on this host, so nothing was done.
	NeedsBuild Outcome = "NeedsBuild"
	// NeedsReboot means the parameters are persisted, but the module cannot be reloaded.
	NeedsReboot Outcome = "NeedsReboot"
	// WrongKernel means the spec was resolved for another kernel, so nothing was done.
	WrongKernel Outcome = "WrongKernel"
	// Drifted means the host no longer is as it was applied, or has gained a device.
	Drifted Outcome = "Drifted"
	// AwaitsDaemon means that a module which the rule's daemon loads is missing. The watcher says that once, and then waits for it.
	AwaitsDaemon Outcome = "AwaitsDaemon"
	// Failed means an attempt failed; the message says what to do.
	Failed Outcome = "Failed"
)

// Report is a container's termination message.
type Report struct {
	// BootID ties the report to one boot, because pod status outlives a reboot.
	BootID  string  `json:"bootID"`
	Outcome Outcome `json:"outcome"`
	// Holders are the other rules whose claims conflict with this rule's, with NeedsSlot. Of a device, they are the pods that have it.
	Holders []string `json:"holders,omitempty"`
	// Devices are those that match the device to be reset.
	Devices []string `json:"devices,omitempty"`
	// Faulty says that it fails a check.
	Faulty bool `json:"faulty,omitempty"`
	// Units is what CommandVerify has found.
	Units Units `json:"units,omitzero"`
	// Message is last, so that it is what a cut report loses.
	Message string `json:"message,omitempty"`
}

// MaxReport bounds an encoded Report. The kubelet shares 12 KiB among a pod's containers, so it passes whole with up to twelve.
const MaxReport = 999

// ParseReport reads a termination message, and says whether it is a report. The kubelet cuts a report in a pod with many
// containers, which may have been injected and so cannot be counted beforehand. Such a report is read as far as it goes.
func ParseReport(message string) (Report, bool) {
	if report, ok := decodeReport(message); ok {
		return report, true
	}
	// This reaches back over a key, an escape or a rule's name.
	const longestCutToken = 64
	for end := len(message); end > 0 && end > len(message)-longestCutToken; end-- {
		if report, ok := decodeReport(message[:end] + `…"}`); ok && report.Message != "" {
			return report, true
		}
		for _, closing := range []string{"}", "]}"} {
			if report, ok := decodeReport(message[:end] + closing); ok {
				return report, true
			}
		}
	}
	return Report{}, false
}

func decodeReport(text string) (Report, bool) {
	var report Report
	err := json.Unmarshal([]byte(text), &report)
	return report, err == nil && report.Outcome != ""
}

// Encode returns the termination message, shortening the text and then the holders until it fits.
func (r Report) Encode() []byte {
	const leastText = 200
	text := []rune(r.Message)
	text = text[:min(len(text), MaxReport)]
	for {
		data, _ := json.Marshal(r) // Strings always encode.
		switch {
		case len(data) <= MaxReport:
			return data
		case len(text) <= leastText && len(r.Holders) > 1:
			r.Holders = r.Holders[:len(r.Holders)-1]
		case len(text) == 0:
			return data
		default:
			text = text[:max(0, len(text)-8)]
			r.Message = string(text) + "…"
		}
	}
}
