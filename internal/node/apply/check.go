package apply

import (
	"context"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/apply/change"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// Check fails if the hardware rules out a rule's host state, so that no node is drained for it. It only reads.
func (h Host) Check(_ context.Context, spec protocol.Spec) error {
	found, err := h.scan(&sysfs.Scanner{Root: h.Sys}, spec)
	if err != nil {
		return err
	}
	boot, err := h.Records.Boot()
	if err != nil {
		return err
	}
	for _, a := range deviceActions(newActions(h, &change.Observation{Spec: spec, Matched: found, Boot: boot, BeforeDrain: true})) {
		if err := a.CheckHardware(); err != nil {
			return err
		}
	}
	return nil
}
