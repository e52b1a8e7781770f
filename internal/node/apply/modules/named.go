package modules

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/apply/change"
	"github.com/hwrules/hwrules/internal/node/apply/kmod"
	"github.com/hwrules/hwrules/internal/node/apply/records"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// namedModules returns the modules that a rule asks for itself, by name or through a Device, in order.
func namedModules(h change.Host, spec protocol.Spec, c *catalog, matched map[string][]sysfs.Device) ([]records.Module, error) {
	var list []records.Module
	for _, entry := range spec.Modules {
		names, err := namesOf(h, entry, spec, c, matched[entry.Device])
		if err != nil {
			return nil, err
		}
		parameters, err := assignParameters(h, entry.Parameters, names, c)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			if i := slices.IndexFunc(list, func(m records.Module) bool { return m.Name == name }); i >= 0 {
				maps.Copy(list[i].Parameters, parameters[name])
				continue
			}
			module := records.Module{Name: name, Parameters: parameters[name]}
			if c.inImage(name) {
				module.Image = spec.Image
			}
			list = append(list, module)
		}
	}
	// If every module came from the host, the rule would report success with the driver that the image should replace.
	if c.image != nil && !c.image.Empty() && len(list) > 0 && !slices.ContainsFunc(list, func(m records.Module) bool { return m.Image != "" }) {
		return nil, fmt.Errorf("the image %s has no module %s for kernel %s; check the name, and what the image holds", spec.Image, list[0].Name, h.Release)
	}
	return list, nil
}

// namesOf returns the modules that one entry of a rule's modules stands for.
func namesOf(h change.Host, entry protocol.Module, spec protocol.Spec, c *catalog, devices []sysfs.Device) ([]string, error) {
	if entry.Device == "" {
		if err := kmod.CheckName(entry.Name); err != nil {
			return nil, err
		}
		c.named[kmod.Name(entry.Name)] = true
		if names := c.lookUp(entry.Name); len(names) > 0 {
			return names, nil
		}
		// If this finds nothing, an installer may still have loaded it from a file of its own.
		c.findRenamed(kmod.Name(entry.Name))
		return []string{kmod.Name(entry.Name)}, nil
	}

	var names []string
	for _, d := range devices {
		var found []string
		for _, alias := range modaliases(d) {
			found = append(found, c.resolve(alias)...)
		}
		unwanted := func(name string) bool {
			removed := slices.ContainsFunc(spec.Remove, func(r string) bool { return kmod.Name(r) == name })
			return (removed || c.blacklisted(name)) && !c.inImage(name)
		}
		// A renamed module can be refused under either of its names.
		found = slices.DeleteFunc(c.kernelNames(slices.DeleteFunc(found, unwanted)), unwanted)
		// A built-in driver has no entry in modules.alias, so finding nothing is an error only for a device without a driver.
		if len(found) == 0 && !hasDriver(d) {
			return nil, errNoModule(h, spec, d)
		}
		if verifiesOnly(h, spec) {
			found = c.hostsChoice(d, found)
		}
		names = append(names, found...)
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

func errNoModule(h change.Host, spec protocol.Spec, d sysfs.Device) error {
	remedy := "use a newer kernel, or name a driver image in kernelMappings"
	if verifiesOnly(h, spec) {
		remedy = "install " + adviceFor(h, spec).packaging() + " that has its driver"
	}
	return fmt.Errorf("no module of kernel %s takes %s (%s:%s), or it is blacklisted; %s", h.Release, d.Address, d.Vendor, d.Product, remedy)
}

// assignParameters gives each parameter to those of the modules that know it, and refuses one that none knows.
func assignParameters(h change.Host, given map[string]string, names []string, c *catalog) (map[string]map[string]string, error) {
	parameters, err := kmod.CleanParameters(given)
	if err != nil {
		return nil, err
	}
	byModule := map[string]map[string]string{}
	for _, name := range names {
		byModule[name] = map[string]string{}
	}
	for _, key := range slices.Sorted(maps.Keys(parameters)) {
		// A Device that matches nothing gives no modules, and that is no error.
		assigned := len(names) == 0
		var declared []string
		for _, name := range names {
			// A parameter that the host's module shows in sysfs exists, so its file need not be read.
			_, shown := kmod.ReadLive(h.Sys, name).Parameters[key]
			if (!shown || c.inImage(name)) && c.index(name).Has(name) {
				file, err := c.file(name)
				if err != nil {
					return nil, err
				}
				declared = append(declared, file.Parameters...)
				if !file.Accepts(key) {
					continue
				}
			}
			byModule[name][key] = parameters[key]
			assigned = true
		}
		if !assigned {
			return nil, fmt.Errorf("module %s has no parameter %s; correct or remove it. It has: %s",
				strings.Join(names, " or "), key, strings.Join(orNone(declared), ", "))
		}
	}
	return byModule, nil
}

func orNone(names []string) []string {
	if len(names) == 0 {
		return []string{"none"}
	}
	return names
}

// hasDriver reports whether a driver is bound to a device. One that is known only by its node always has one, which made the node.
func hasDriver(d sysfs.Device) bool { return len(driversOf(d)) > 0 || d.Bus == sysfs.Dev }

// driversOf returns the drivers that are bound to a device. On USB only the drivers of interfaces count.
func driversOf(d sysfs.Device) []string {
	if d.Bus != sysfs.USB {
		return change.Without([]string{d.Driver}, "")
	}
	var drivers []string
	for _, in := range d.Interfaces {
		drivers = append(drivers, in.Driver)
	}
	return change.Without(drivers, "")
}
