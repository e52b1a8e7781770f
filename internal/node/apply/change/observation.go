package change

import (
	"maps"
	"slices"

	"github.com/hwrules/hwrules/internal/node/apply/firmware"
	"github.com/hwrules/hwrules/internal/node/apply/kmod"
	"github.com/hwrules/hwrules/internal/node/apply/records"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// Observation is what all the actions of one command share: the request, the records, and what was read from the host.
type Observation struct {
	Spec protocol.Spec
	// HasSlot is true for Displace, which runs during a disruption and may displace what is in its way.
	HasSlot bool
	// BeforeDrain is true for Check. The rules that are not among the task's incumbents have yet to be undone then.
	BeforeDrain bool
	Boot        *records.Boot
	Persistent  *records.Persistent
	// OverriddenRules have had a holding taken over in this run. Their files in modprobe.d have yet to be deleted.
	OverriddenRules []string
	// InstallerDue is true until the rule's installer has run for this boot and host state. Nothing is applied before
	// then, since the installer may be what provides the modules and the firmware.
	InstallerDue bool

	// Matched was scanned before the lock was taken, so another rule may have changed a device's driver since.
	Matched Matches

	// The rest is written by one action and read by another; see newActions in package apply.

	// ModulesInTheWay are those that the plan unloads, to remove them or to load them differently.
	ModulesInTheWay []string
	// CardsLosingVFs are the physical functions whose virtual ones the plan removes.
	CardsLosingVFs []string
	// ExtraModules are loaded for other actions. The rule does not hold them, since other devices may come to use them.
	ExtraModules []string
	// LiveModules is what sysfs shows of each module that the rule wants, removes or held, and of their holders.
	LiveModules map[string]kmod.Live
	// RenamedModules holds the file's name of each wanted module whose own name differs.
	RenamedModules map[string]string
	// FirmwareFiles are those of the driver image, and FirmwareSearchPath is the kernel's setting.
	FirmwareFiles      []firmware.File
	FirmwareSearchPath string
}

// EarlierHolding returns the rule's holding in the record. Until a plan is executed, that is the one from an earlier run.
func (o *Observation) EarlierHolding() records.Holding { return o.Boot.Holdings[o.Spec.Rule] }

// SameHostState reports whether the earlier holding is for the host state that the rule asks for now.
func (o *Observation) SameHostState() bool { return o.EarlierHolding().HostState == o.Spec.HostState }

// UpgradesInstaller reports whether the installer is due on a host where another version of it has run in this boot.
func (o *Observation) UpgradesInstaller() bool {
	return o.InstallerDue && o.Boot.Installed[o.Spec.Rule] != ""
}

// MayWrite is false in the pod of a rule that only loads modules, which may have the host's files read-only.
func (o *Observation) MayWrite() bool {
	undoes := o.Spec.HostState == ""
	return o.HasSlot || undoes || o.Spec.Persist || len(o.Spec.Settings) > 0
}

// OtherRules returns the keys of a map by rule, sorted and without the rule itself.
func OtherRules[V any](byRule map[string]V, rule string) []string {
	return Without(slices.Sorted(maps.Keys(byRule)), rule)
}

// Without deletes an item from a list, in place.
func Without(list []string, item string) []string {
	return slices.DeleteFunc(list, func(s string) bool { return s == item })
}
