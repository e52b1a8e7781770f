package apply

import (
	"slices"

	"github.com/hwrules/hwrules/internal/hardware/match"
	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// hardware is the host's devices, as far as a rule cares.
type hardware struct {
	all []sysfs.Device
	// matched is by Device.
	matched map[string][]sysfs.Device
	// modaliases are those of the devices that pick modules, sorted.
	modaliases []string
}

// scan reads nothing for a rule that names no Device.
func (h Host) scan(spec protocol.Spec) (hardware, error) {
	var forModules []string
	for _, module := range spec.Modules {
		if module.Device != "" {
			forModules = append(forModules, module.Device)
		}
	}
	names := slices.Clone(forModules)
	if spec.VFIO != nil {
		names = append(names, spec.VFIO.Device)
	}
	if len(names) == 0 {
		return hardware{}, nil
	}

	matchers := map[string]*match.Matcher{}
	scope := sysfs.Scope{Buses: sysfs.Buses}
	for _, name := range names {
		matcher, err := spec.Matcher(name)
		if err != nil {
			return hardware{}, err
		}
		matchers[name] = matcher
		scope.DevPaths = append(scope.DevPaths, match.Scope(matcher).DevPaths...)
	}
	scanner := sysfs.Scanner{Root: h.Sys}
	result := scanner.Scan(scope)
	if err := result.Err(); err != nil {
		return hardware{}, err
	}
	found := hardware{all: result.Devices, matched: map[string][]sysfs.Device{}}
	for name, matcher := range matchers {
		found.matched[name] = matcher.Devices(found.all, h.Node)
	}
	for _, name := range forModules {
		for _, d := range found.matched[name] {
			found.modaliases = append(found.modaliases, modaliases(d)...)
		}
	}
	slices.Sort(found.modaliases)
	found.modaliases = slices.Compact(found.modaliases)
	return found, nil
}

func modaliases(d sysfs.Device) []string {
	aliases := []string{d.Modalias}
	for _, in := range d.Interfaces {
		aliases = append(aliases, in.Modalias)
	}
	return slices.DeleteFunc(aliases, func(alias string) bool { return alias == "" })
}

// driven reports whether a device has a driver. On USB only those of interfaces count, and a device node is itself a driver's work.
func driven(d sysfs.Device) bool {
	if d.Bus == sysfs.USB {
		return slices.ContainsFunc(d.Interfaces, func(in sysfs.Interface) bool { return in.Driver != "" })
	}
	return d.Driver != "" || d.Bus == sysfs.Dev
}

func addresses(devices []sysfs.Device) []string {
	var list []string
	for _, d := range devices {
		list = append(list, d.Address)
	}
	return list
}
