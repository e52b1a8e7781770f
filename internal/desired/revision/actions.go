package revision

import (
	"slices"

	"github.com/hwrules/hwrules/pkg/rule"
)

// HostActions is the part of a revision that changes a host. Each field is one kind of action.
// The host state's hash covers the whole struct, and byField must have an entry for every field.
type HostActions struct {
	Driver *Driver     `json:"driver,omitempty"`
	SRIOV  *rule.SRIOV `json:"sriov,omitempty"`
	VFIO   *rule.VFIO  `json:"vfio,omitempty"`
}

// Effects is all that the planner and the renderer need to know of host actions, so that they name no kind of action.
type Effects struct {
	// LoadsModules means that the rule's pod needs the capability for that.
	LoadsModules bool
	// NeedsCheck means that a node's hardware can rule the actions out, which a one-shot pod finds before any drain.
	NeedsCheck bool
	// ChangesHost is false for an action that only verifies, so that leaving it behind disturbs nobody.
	ChangesHost bool
	// TakesDevices means that devices are taken from the host's own drivers, or split up.
	TakesDevices bool
	// NeedsUndo means that the action is undone whenever the rule leaves. Others are only with rollout.unload.
	NeedsUndo bool
	// DrainsAll makes All the default of rollout.drain.
	DrainsAll bool
	// UsersLeaveFirst means that the scheduler allocates the rule's devices, and that a pod which has one needs the rule's pod until it has gone.
	UsersLeaveFirst bool
	// MayDisplace means that something on the host may be in the way, which only a disruption can remove.
	MayDisplace bool
	// NeedsPrivilege means that the capability to load modules is not enough.
	NeedsPrivilege bool
	// RunsDaemon means that stopping the rule's pod changes the host.
	RunsDaemon bool
	// HasInstaller means that the rule's pod may ask for a one-shot pod that installs something.
	HasInstaller bool
	// Kernel is the only release that the actions are right for, or "" when any will do.
	Kernel string
}

// byField has an entry for each field of HostActions. A test fails if one is missing.
func (a HostActions) byField() [3]Effects {
	return [...]Effects{driverEffects(a.Driver), sriovEffects(a.SRIOV), vfioEffects(a.VFIO)}
}

// Effects returns the effects of all the actions together, and of how the devices are served.
func (c *Content) Effects() Effects {
	all := Effects{UsersLeaveFirst: c.ViaDRA()}
	for _, one := range c.byField() {
		all.ChangesHost = all.ChangesHost || one.ChangesHost
		all.NeedsUndo = all.NeedsUndo || one.NeedsUndo
		all.DrainsAll = all.DrainsAll || one.DrainsAll
		all.LoadsModules = all.LoadsModules || one.LoadsModules
		all.NeedsCheck = all.NeedsCheck || one.NeedsCheck
		all.TakesDevices = all.TakesDevices || one.TakesDevices
		all.MayDisplace = all.MayDisplace || one.MayDisplace
		all.NeedsPrivilege = all.NeedsPrivilege || one.NeedsPrivilege
		all.RunsDaemon = all.RunsDaemon || one.RunsDaemon
		all.HasInstaller = all.HasInstaller || one.HasInstaller
		if one.Kernel != "" {
			all.Kernel = one.Kernel
		}
	}
	return all
}

func driverEffects(driver *Driver) Effects {
	if driver == nil {
		return Effects{}
	}
	hasParameters := slices.ContainsFunc(driver.Modules, func(m rule.Module) bool { return len(m.Parameters) > 0 })
	return Effects{
		ChangesHost:  !driver.VerifyOnly || driver.Daemon != nil || driver.Installer != nil,
		LoadsModules: !driver.VerifyOnly,
		// A rule that only names the host's own modules is content with them as they are loaded.
		MayDisplace:    !driver.VerifyOnly && (driver.Image != "" || driver.Build != nil || len(driver.Remove) > 0 || hasParameters),
		NeedsPrivilege: (driver.Image != "" && driver.FirmwarePath != "") || (driver.Build != nil && driver.Build.HasFirmware()),
		RunsDaemon:     driver.Daemon != nil,
		HasInstaller:   driver.Installer != nil,
		Kernel:         driver.Kernel,
	}
}

func sriovEffects(sriov *rule.SRIOV) Effects {
	if sriov == nil {
		return Effects{}
	}
	// What may be displaced is the traffic of a port that is up.
	return Effects{ChangesHost: true, NeedsCheck: true, TakesDevices: true, NeedsUndo: true, DrainsAll: true, MayDisplace: true, NeedsPrivilege: true}
}

func vfioEffects(vfio *rule.VFIO) Effects {
	if vfio == nil {
		return Effects{}
	}
	return Effects{ChangesHost: true, NeedsCheck: true, TakesDevices: true, NeedsUndo: true, DrainsAll: true, MayDisplace: true, NeedsPrivilege: true}
}
