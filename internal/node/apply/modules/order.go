package modules

import (
	"slices"

	"github.com/hwrules/hwrules/internal/node/apply/records"
)

// wantedModule is a module that a rule asks for, or a dependency of one.
type wantedModule struct {
	records.Module
	// roots are the requested modules that need it, which may include itself.
	roots []string
	// required is false for a soft dependency, which may fail to load.
	required bool
	// held is false for soft dependencies and for Observation.ExtraModules, which other devices may come to rely on.
	held bool
}

// loadOrder puts modules and all that they need in load order.
type loadOrder struct {
	catalog *catalog
	image   string
	named   []records.Module
	list    []wantedModule
}

func (c *loadOrder) add(root string, held bool) error {
	return c.visit(root, wantedModule{roots: []string{root}, required: true, held: held}, map[string]bool{})
}

// addAlone is add for a module that is only verified. Whoever loaded it has seen to its dependencies.
func (c *loadOrder) addAlone(root string, held bool) error {
	c.include(root, wantedModule{roots: []string{root}, required: true, held: held})
	return nil
}

// visit adds a module after its dependencies. role has the roots, required and held to pass on to it.
// Soft dependencies can form cycles, so seen holds the modules visited so far, and whether each was required.
func (c *loadOrder) visit(name string, role wantedModule, seen map[string]bool) error {
	if required, again := seen[name]; again && (required || !role.required) {
		return nil
	}
	seen[name] = role.required
	hard, err := c.catalog.depends(name)
	if err != nil {
		return err
	}
	pre, post := c.catalog.index(name).Soft(name, c.catalog.config)
	for _, dependency := range hard {
		if err := c.visit(dependency, role, seen); err != nil {
			return err
		}
	}
	if err := c.visitSoft(pre, role, seen); err != nil {
		return err
	}
	c.include(name, role)
	return c.visitSoft(post, role, seen)
}

func (c *loadOrder) visitSoft(aliases []string, role wantedModule, seen map[string]bool) error {
	for _, alias := range aliases {
		for _, name := range c.catalog.lookUp(alias) {
			if c.catalog.config.Disabled(name) {
				continue
			}
			if err := c.visit(name, wantedModule{roots: role.roots}, seen); err != nil {
				return err
			}
		}
	}
	return nil
}

// include appends a module to the list if it is not there yet, and merges the role into its entry.
func (c *loadOrder) include(name string, role wantedModule) {
	i := slices.IndexFunc(c.list, func(w wantedModule) bool { return w.Name == name })
	if i < 0 {
		i = len(c.list)
		c.list = append(c.list, wantedModule{Module: c.module(name)})
		c.list[i].Builtin = c.catalog.host.Builtin(name)
	}
	w := &c.list[i]
	w.roots = append(w.roots, role.roots...)
	w.required, w.held = w.required || role.required, w.held || role.held
}

func (c *loadOrder) module(name string) records.Module {
	if i := slices.IndexFunc(c.named, func(m records.Module) bool { return m.Name == name }); i >= 0 {
		return c.named[i]
	}
	module := records.Module{Name: name, Dependency: true}
	// An image's copy of an in-tree module is no reason to unload the host's.
	if c.catalog.inImage(name) && !c.catalog.image.InTree(name) {
		module.Image = c.image
	}
	return module
}
