package render

import (
	"cmp"
	"maps"
	"slices"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/desired/revision"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/pkg/device"
)

// stateSpec says what a revision wants of the host.
func stateSpec(rev *revision.Revision, o Options) protocol.Spec {
	spec := protocol.Spec{Rule: rev.Rule, State: protocol.State{HostState: rev.HostState, Persist: rev.Persist}, StartsAfter: rev.StartsAfter}
	var devices []string
	if driver := rev.Driver; driver != nil {
		spec.Kernel = driver.Kernel
		spec.Remove = driver.Remove
		spec.VerifyOnly = driver.VerifyOnly
		spec.Installer = driver.Installer != nil
		spec.Daemon = driver.Daemon != nil
		// A kernel that is mapped to the host's own modules has the host's own firmware too.
		if driver.Image != "" {
			spec.Image = driver.Image
			spec.DirName = cmp.Or(driver.DirName, revision.DefaultDirName)
			spec.FirmwarePath = driver.FirmwarePath
		}
		if build := driver.Build; build != nil {
			spec.Build = &protocol.Build{Key: rev.BuildKey, HasFirmware: build.HasFirmware()}
			if build.Sign != nil {
				spec.Build.SigningSecret = build.Sign.Secret
			}
		}
		for _, module := range driver.Modules {
			spec.Modules = append(spec.Modules, protocol.Module(module))
			devices = append(devices, module.Device)
		}
	}
	for _, setting := range rev.Settings {
		spec.Settings = append(spec.Settings, protocol.Setting(setting))
		devices = append(devices, setting.Device)
	}
	if rev.SRIOV != nil {
		spec.SRIOV = new(protocol.SRIOV(*rev.SRIOV))
		devices = append(devices, rev.SRIOV.Device)
	}
	if rev.VFIO != nil {
		spec.VFIO = new(protocol.VFIO(*rev.VFIO))
		devices = append(devices, rev.VFIO.Device)
	}
	spec.Devices = matchSpecs(rev, o.Devices, devices...)
	return spec
}

// StateSpec is stateSpec for the command line. devices are the current Devices.
func StateSpec(rev *revision.Revision, devices map[string]device.Spec) protocol.Spec {
	return stateSpec(rev, Options{Devices: devices})
}

// Request returns, as text to compare, all that a revision's pods ask of the host. devices are the current Devices.
func Request(rev *revision.Revision, devices map[string]device.Spec) string {
	return StateSpec(rev, devices).Encode()
}

// ExposeSpec says what a revision with an expose block offers to pods. devices are the current Devices.
func ExposeSpec(rev *revision.Revision, devices map[string]device.Spec) protocol.Spec {
	spec := protocol.Spec{
		Rule: rev.Rule,
		Expose: &protocol.Expose{
			Device:   rev.Expose.Device,
			Resource: ruleset.Resource(rev.Expose),
			Shares:   max(1, rev.Expose.Shares),
			Nodes:    rev.Expose.Nodes,
			Path:     rev.Expose.Path,
			Follow:   rev.Expose.Follow,
			Also:     rev.Expose.Also,
			Except:   rev.Expose.Except,
			Distinct: rev.Expose.Distinct,
			TakeOver: rev.Expose.TakeOver,
			ReadOnly: rev.Expose.ReadOnly,
			Rename:   rev.Expose.Rename,
			ForVMs:   rev.VFIO != nil,
		},
		Devices: matchSpecs(rev, devices, slices.Concat([]string{rev.Expose.Device}, rev.Expose.Also, rev.Expose.Except)...),
	}
	for _, mount := range rev.Expose.Mounts {
		mount.Path = cmp.Or(mount.Path, mount.HostPath)
		spec.Expose.Mounts = append(spec.Expose.Mounts, protocol.Mount(mount))
	}
	// A device is offered only once it has its settings.
	for _, setting := range rev.Settings {
		spec.Settings = append(spec.Settings, protocol.Setting(setting))
		maps.Copy(spec.Devices, matchSpecs(rev, devices, setting.Device))
	}
	// A DRA driver publishes the entries' attributes.
	if exposed, known := rev.Device(rev.Expose.Device, devices); known && rev.ViaDRA() {
		spec.Devices[rev.Expose.Device] = device.Spec{Match: exposed.Match, Health: exposed.Health}
	}
	return spec
}

// matchSpecs returns the named Devices as MatchOnly has them.
func matchSpecs(rev *revision.Revision, shared map[string]device.Spec, names ...string) map[string]device.Spec {
	picked := map[string]device.Spec{}
	for _, name := range names {
		if spec, known := rev.Device(name, shared); known {
			picked[name] = MatchOnly(spec)
		}
	}
	return picked
}

// MatchOnly returns a Device with only the fields that decide which devices a pod serves, so that editing any other field replaces no pod.
func MatchOnly(spec device.Spec) device.Spec {
	entries := slices.Clone(spec.Match)
	for i := range entries {
		entries[i].Attributes = nil
	}
	return device.Spec{Match: entries, Health: spec.Health}
}
