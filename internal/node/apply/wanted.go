package apply

import (
	"slices"

	"github.com/hwrules/hwrules/internal/node/apply/records"
)

// wanted is a module that a rule asks for, or that one of those brings along.
type wanted struct {
	records.Module
	// roots are the modules for whose sake it is loaded.
	roots []string
	// required is false for a soft dependency, whose failure is no failure.
	required bool
	// claimed is false for soft dependencies and for vfio's modules, which other devices may come to rely on.
	claimed bool
}

// closure puts modules and all that they need in load order.
type closure struct {
	catalog *catalog
	image   string
	named   []records.Module
	list    []wanted
}

func (c *closure) add(root string, claimed bool) error {
	return c.visit(root, wanted{roots: []string{root}, required: true, claimed: claimed}, map[string]bool{})
}

// visit adds a module in the given role. seen cuts the cycles that soft dependencies make.
func (c *closure) visit(name string, role wanted, seen map[string]bool) error {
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
	c.note(name, role)
	return c.visitSoft(post, role, seen)
}

func (c *closure) visitSoft(aliases []string, role wanted, seen map[string]bool) error {
	for _, alias := range aliases {
		for _, name := range c.catalog.lookUp(alias) {
			if err := c.visit(name, wanted{roots: role.roots}, seen); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *closure) note(name string, role wanted) {
	i := slices.IndexFunc(c.list, func(w wanted) bool { return w.Name == name })
	if i < 0 {
		i = len(c.list)
		c.list = append(c.list, wanted{Module: c.module(name)})
		c.list[i].Builtin = c.catalog.host.Builtin(name)
	}
	w := &c.list[i]
	w.roots = append(w.roots, role.roots...)
	w.required, w.claimed = w.required || role.required, w.claimed || role.claimed
}

func (c *closure) module(name string) records.Module {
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
