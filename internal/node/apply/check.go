package apply

import (
	"context"
	"log/slog"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/apply/change"
	"github.com/hwrules/hwrules/internal/node/apply/kmod"
	"github.com/hwrules/hwrules/internal/node/apply/modules"
	"github.com/hwrules/hwrules/internal/node/apply/records"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// Check fails if the hardware or the kernel's keys rule out a rule's host state, so that no node is drained for it. It changes neither.
func (h Host) Check(_ context.Context, spec protocol.Spec) error {
	boot, err := h.Records.Boot()
	if err != nil {
		return err
	}
	o, _, err := h.checkHardware(spec, boot)
	// An installer may be what brings the modules.
	if err != nil || !spec.Task.Signatures || spec.Installer {
		return err
	}
	return h.checkSignatures(o)
}

func (h Host) checkSignatures(o *change.Observation) (err error) {
	if h, o.Spec, err = h.withKeptBuild(o.Spec); err != nil {
		slog.Warn("cannot check the modules' signatures", "error", err)
		return nil
	}
	// The pod that loads them will have the capability.
	h.LacksSysModule, o.LiveModules = false, map[string]kmod.Live{}
	return modules.New(change.Host(h), o).CheckSignatures()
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
