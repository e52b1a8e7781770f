package apply

import (
	"slices"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/apply/kmod"
	"github.com/hwrules/hwrules/internal/node/apply/vfio"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// vfioModulesFor returns, by address, the module whose driver each function is to get:
// the variant of vfio-pci that the host has for it, unless that is blacklisted or not wanted, or else vfio-pci itself.
func (h Host) vfioModulesFor(functions []sysfs.Device, state protocol.State) (map[string]string, error) {
	if len(functions) == 0 {
		return nil, nil
	}
	index, err := kmod.HostIndex(h.Root, h.Release)
	if err != nil {
		return nil, err
	}
	config, err := kmod.ReadConfig(h.Root, h.CommandLine)
	if err != nil {
		return nil, err
	}
	chosen := map[string]string{}
	for _, d := range functions {
		variants := slices.DeleteFunc(index.Resolve(vfio.Alias(d.Modalias)), func(name string) bool {
			return name == vfio.Module || !vfio.IsDriver(name) || !index.Has(name) || config.Blacklisted(name) || !wantsVariant(state, d, name)
		})
		chosen[d.Address] = vfio.Module
		if len(variants) > 0 {
			chosen[d.Address] = variants[0]
		}
	}
	return chosen, nil
}

// wantsVariant gives a virtual function a variant only if the rule lists it. Theirs, such as mlx5_vfio_pci, add extras like live
// migration, and the SR-IOV network device plugin gives a pod /dev/vfio only if the driver is named vfio-pci.
func wantsVariant(state protocol.State, function sysfs.Device, variant string) bool {
	if function.PhysFn != "" {
		return slices.ContainsFunc(state.Modules, func(m protocol.Module) bool { return m.Name == variant })
	}
	return !slices.Contains(state.Remove, variant)
}
