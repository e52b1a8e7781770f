package apply

import (
	"github.com/hwrules/hwrules/internal/node/apply/change"
	"github.com/hwrules/hwrules/internal/node/apply/modules"
	"github.com/hwrules/hwrules/internal/node/apply/records"
	"github.com/hwrules/hwrules/internal/node/apply/settings"
)

// newActions lists every kind of host action, in the order in which they are applied. They are released in reverse.
// To add a kind, implement action in a new file or package, and add a line here.
//
// An action may depend on those above it. Today's dependencies all pass through the Observation and the plan's holding:
//   - A driver asks for its firmware as it loads, so a module that was loaded before its firmware is reloaded.
//   - A driver makes some attributes, and others say how virtual functions are made, so settings come between the two.
//   - Virtual functions go with their card's driver, so they are removed before a module is unloaded, and made again.
//   - vfio leaves out the functions that are about to be removed. New ones can only be matched by another scan, so the
//     command runs once more after making any.
//   - vfio needs the module vfio_pci, which it asks for in Observation.ExtraModules. While any rule has functions on
//     vfio-pci, the modules below that driver are not unloaded, and a rule that removes one is in conflict.
func newActions(h Host, o *change.Observation) []action {
	return []action{
		&firmwareAction{host: h, Observation: o},
		deviceAction(modules.New(change.Host(h), o)),
		deviceAction(settings.New(change.Host(h), o)),
		&sriovAction{host: h, Observation: o},
		&vfioAction{host: h, Observation: o},
	}
}

// action is one kind of change to a host. A value serves one command, and keeps in its own fields what it has observed
// and planned. Every action runs for every rule, because a rule that does not ask for it now may have done so earlier.
//
// Only Release, Apply and Undo may write. They save the record around each change, so that a killed run can be undone.
type action interface {
	// Observe reads the host, for what the rule asks for and for what it held earlier. It fails on what a
	// disruption could not fix. Actions observe in reverse order, so each can ask for something from those above it.
	Observe() error

	// Hold adds to the plan what the rule will hold, and what is in the way of that.
	// Planning starts again here after conflicts have been taken over, so Hold and PlanRelease must be repeatable.
	Hold(p *change.Plan) error
	// PlanRelease decides what to give up of the rule's earlier holding. An undo calls it with an empty new holding.
	PlanRelease(p *change.Plan)
	// PlanApply decides what to add to the host. It is called once, when no conflict is left and no installer is due.
	PlanApply(p *change.Plan) error

	// Release does what PlanRelease decided.
	Release(p *change.Plan) error
	// Apply does what PlanApply decided, and verifies it.
	Apply(p *change.Plan) error

	// Drift says how the host differs from an applied holding, or returns "". It is called without Observe.
	Drift(holding records.Holding) string
	// Undo cleans up what Release has left behind, just before the rule's holding is deleted.
	Undo() error
}

// deviceAction is an action that works on the hardware that Devices match. All of them share one scan of sysfs.
type deviceAction interface {
	action
	// DeviceNames returns the Devices that the rule names for this action. Their matches are in Observation.Matched.
	DeviceNames() []string
	// CheckHardware fails if the devices themselves rule the action out. It is called without Observe, and without the persistent record.
	CheckHardware() error
	// HoldUnobserved is as much of Hold as the rule and sysfs tell. It is called after CheckHardware, in place of Observe and Hold.
	HoldUnobserved(p *change.Plan) error
	// AddedDevice names a matching device that the applied holding does not cover, or returns "".
	AddedDevice(holding records.Holding) string
}
