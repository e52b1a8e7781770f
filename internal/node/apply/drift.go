package apply

import (
	"github.com/hwrules/hwrules/internal/node/apply/records"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// drift says how the host differs from what was applied for a rule, or returns "".
func (h Host) drift(spec protocol.Spec, boot *records.Boot) (string, error) {
	claim := boot.Claims[spec.Rule]
	if claim.HostState != spec.HostState || !claim.Applied {
		return "the host has no record of this state in this boot", nil
	}
	o := &observation{spec: spec, boot: boot}
	actions := newActions(h, o)
	for _, a := range actions {
		if drift := a.drift(claim); drift != "" {
			return drift, nil
		}
	}

	if err := h.scanDevices(o, actions); err != nil {
		return "", err
	}
	for _, a := range deviceActions(actions) {
		if added := a.addedDevice(claim); added != "" {
			return "a matching device was added: " + added, nil
		}
	}
	return "", nil
}
