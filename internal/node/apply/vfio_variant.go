package apply

import (
	"slices"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/apply/kmod"
	"github.com/hwrules/hwrules/internal/node/apply/vfio"
)

// vfioModulesFor returns, by address, the module whose driver each function is to get:
// the variant of vfio-pci that the host has for it, unless that is blacklisted or removed, or else vfio-pci itself.
func (h Host) vfioModulesFor(functions []sysfs.Device, removed []string) (map[string]string, error) {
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
			return name == vfio.Module || !vfio.IsDriver(name) || !index.Has(name) || config.Blacklisted(name) || slices.Contains(removed, name)
		})
		chosen[d.Address] = vfio.Module
		if len(variants) > 0 {
			chosen[d.Address] = variants[0]
		}
	}
	return chosen, nil
}
