package revision

import (
	"slices"

	"github.com/hwrules/hwrules/pkg/rule"
)

// HostActions is the part of a revision that changes a host. Each field is one kind of action.
// The host state's hash covers the whole struct but for live settings, and byField must have an entry for every field.
type HostActions struct {
	Driver   *Driver        `json:"driver,omitempty"`
	Settings []rule.Setting `json:"settings,omitempty"`
	SRIOV    *rule.SRIOV    `json:"sriov,omitempty"`
	VFIO     *rule.VFIO     `json:"vfio,omitempty"`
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
	// NeedsRestore means that something is taken back without a slot once the rule no longer asks for it, even if it was deleted.
	NeedsRestore bool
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
	// RunsForeignCode means that the host is changed by a program of the user's, so hwrules cannot see what that would displace.
	RunsForeignCode bool
	// Kernel is the only release that the actions are right for, or "" when any will do.
	Kernel string
}

// byField has an entry for each field of HostActions. A test fails if one is missing.
func (a HostActions) byField() [4]Effects {
	return [...]Effects{driverEffects(a.Driver), settingsEffects(a.Settings), sriovEffects(a.SRIOV), vfioEffects(a.VFIO)}
}

// Effects returns the effects of all the actions together, and of the rest of the revision.
func (c *Content) Effects() Effects {
	all := Effects{UsersLeaveFirst: c.ViaDRA(), DrainsAll: c.Reboot, RunsDaemon: c.HasDaemon()}
	// To replace a module that is busy from boot, such a rule may block the host's own.
	all.NeedsRestore = c.Persist && c.Driver != nil && (c.Driver.Image != "" || c.Driver.Build != nil)
	for _, one := range c.byField() {
		all.ChangesHost = all.ChangesHost || one.ChangesHost
		all.NeedsUndo = all.NeedsUndo || one.NeedsUndo
		all.NeedsRestore = all.NeedsRestore || one.NeedsRestore
		all.RunsForeignCode = all.RunsForeignCode || one.RunsForeignCode
		all.DrainsAll = all.DrainsAll || one.DrainsAll
		all.LoadsModules = all.LoadsModules || one.LoadsModules
		all.NeedsCheck = all.NeedsCheck || one.NeedsCheck
		all.TakesDevices = all.TakesDevices || one.TakesDevices
		all.MayDisplace = all.MayDisplace || one.MayDisplace
		all.NeedsPrivilege = all.NeedsPrivilege || one.NeedsPrivilege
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
		MayDisplace:     !driver.VerifyOnly && (driver.Image != "" || driver.Build != nil || len(driver.Remove) > 0 || hasParameters),
		NeedsPrivilege:  (driver.Image != "" && driver.FirmwarePath != "") || (driver.Build != nil && driver.Build.HasFirmware()),
		RunsForeignCode: driver.Daemon != nil || driver.Installer != nil,
		HasInstaller:    driver.Installer != nil,
		Kernel:          driver.Kernel,
	}
}

func settingsEffects(settings []rule.Setting) Effects {
	if len(settings) == 0 {
		return Effects{}
	}
	disrupts := len(disruptive(settings)) > 0
	return Effects{NeedsRestore: true, NeedsPrivilege: true, ChangesHost: disrupts, NeedsUndo: disrupts, DrainsAll: disrupts, MayDisplace: disrupts, NeedsCheck: disrupts}
}

func disruptive(settings []rule.Setting) []rule.Setting {
	return slices.DeleteFunc(slices.Clone(settings), func(s rule.Setting) bool { return !s.Disruptive })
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
