package apply

import (
	"github.com/hwrules/hwrules/internal/node/apply/change"
	"github.com/hwrules/hwrules/internal/node/apply/records"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// drift says how the host differs from what was applied for a rule, or returns "".
func (h Host) drift(spec protocol.Spec, found change.Matches, boot *records.Boot) string {
	holding := boot.Holdings[spec.Rule]
	if holding.HostState != spec.HostState || !holding.Applied {
		return "the host has no record of this state in this boot"
	}
	if spec.Installer && (boot.Installed[spec.Rule] != spec.HostState || h.installerIsOutdated(boot, spec.Rule)) {
		return "a driver that it depends on has been loaded anew, so its installer must run again"
	}
	actions := newActions(h, &change.Observation{Spec: spec, Matched: found, Boot: boot})
	for _, a := range actions {
		if drift := a.Drift(holding); drift != "" {
			return drift
		}
	}
	for _, a := range deviceActions(actions) {
		if added := a.AddedDevice(holding); added != "" {
			return "a matching device was added: " + added
		}
	}
	return ""
}
