// Package records keeps, on each host, what hwrules did there and for whom.
package records

import (
	"maps"
	"slices"
)

// Boot is the record of this boot.
type Boot struct {
	Version int    `json:"version"`
	BootID  string `json:"bootID"`
	// Holdings are by rule.
	Holdings map[string]Holding `json:"claims,omitempty"`
	// Loaded holds the modules that hwrules loaded. An undo unloads no others.
	Loaded map[string]Loaded `json:"loaded,omitempty"`
	// Bound holds the PCI addresses that hwrules bound to vfio-pci, each with the driver that it had.
	Bound map[string]string `json:"bound,omitempty"`
	// MadeVFs holds the physical functions on which hwrules made virtual ones. It removes no others.
	MadeVFs map[string]bool `json:"madeVFs,omitempty"`
	// Installed holds, by rule, the host state whose installer ran last; "" while one runs, or after it failed.
	Installed map[string]string `json:"installed,omitempty"`

	BootAdditions `json:"-"`
}

// Holding is what a rule has loaded, bound or made on the host.
type Holding struct {
	HostState string `json:"hostState"`
	// Applied says that converging ran to its end.
	Applied bool `json:"applied,omitempty"`
	// Verified says that the rule's pod runs, and last found the host as applied.
	Verified bool `json:"verified,omitempty"`
	// Modules are in load order.
	Modules []Module `json:"modules,omitempty"`
	Remove  []string `json:"remove,omitempty"`
	// Modaliases are those of the devices that modules were picked for.
	Modaliases []string `json:"modaliases,omitempty"`
	Addresses  []string `json:"addresses,omitempty"`
	// NumVFs is how many virtual functions each physical one must have, by its address.
	NumVFs map[string]int `json:"numVFs,omitempty"`
	// CardsWithNewVFs have virtual functions that were made after the rule was last planned. Nobody can be using those yet.
	CardsWithNewVFs []string `json:"cardsWithNewVFs,omitempty"`
}

// Module is a holding on a module.
type Module struct {
	Name string `json:"name"`
	// Image is the driver image that it must come from; "" means the host's.
	Image      string            `json:"image,omitempty"`
	Parameters map[string]string `json:"parameters,omitempty"`
	// Dependency says that the rule holds it only because another module needs it.
	Dependency bool `json:"dependency,omitempty"`
	// Builtin says that it is part of the kernel, which sysfs does not always show.
	Builtin bool `json:"builtin,omitempty"`
}

// Loaded says how hwrules loaded a module.
type Loaded struct {
	// Inode is that of /sys/module/<name>, which changes when anyone loads the module anew.
	Inode      uint64            `json:"inode"`
	Image      string            `json:"image,omitempty"`
	Parameters map[string]string `json:"parameters,omitempty"`
}

// Pinned reports whether the module must be a particular build. For a dependency that is not from an image, any will do.
func (m Module) Pinned() bool {
	return !m.Dependency || m.Image != ""
}

// Module finds the holding on a module.
func (c Holding) Module(name string) (Module, bool) {
	i := slices.IndexFunc(c.Modules, func(m Module) bool { return m.Name == name })
	if i < 0 {
		return Module{}, false
	}
	return c.Modules[i], true
}

// Holders returns the rules that hold a module, sorted and without the rule except.
func (b *Boot) Holders(module, except string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(b.Holdings)), func(rule string) bool {
		_, holds := b.Holdings[rule].Module(module)
		return rule == except || !holds
	})
}

// UpdateHolding edits a rule's holding, if it has one.
func (b *Boot) UpdateHolding(rule string, edit func(*Holding)) {
	if holding, ok := b.Holdings[rule]; ok {
		edit(&holding)
		b.Holdings[rule] = holding
	}
}
