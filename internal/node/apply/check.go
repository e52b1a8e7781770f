package apply

import (
	"context"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/apply/change"
	"github.com/hwrules/hwrules/internal/node/apply/records"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// Check fails if the hardware rules out a rule's host state, so that no node is drained for it. It only reads.
func (h Host) Check(_ context.Context, spec protocol.Spec) error {
	boot, err := h.Records.Boot()
	if err == nil {
		_, _, err = h.checkHardware(spec, boot)
	}
	return err
}

func (h Host) checkHardware(spec protocol.Spec, boot *records.Boot) (*change.Observation, []deviceAction, error) {
	found, err := h.scan(&sysfs.Scanner{Root: h.Sys}, spec)
	if err != nil {
		return nil, nil, err
	}
	o := &change.Observation{Spec: spec, Matched: found, Boot: boot, BeforeDrain: true}
	actions := deviceActions(newActions(h, o))
	for _, a := range actions {
		if err := a.CheckHardware(); err != nil {
			return nil, nil, err
		}
	}
	return o, actions, nil
}
