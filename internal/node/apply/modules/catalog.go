package modules

import (
	"fmt"
	"path"
	"slices"

	"github.com/hwrules/hwrules/internal/node/apply/change"
	"github.com/hwrules/hwrules/internal/node/apply/kmod"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// catalog is the modules that a rule can choose from: its image's, then the host's.
type catalog struct {
	host *kmod.Index
	// image is nil without a driver image.
	image  *kmod.Index
	config *kmod.Config
	files  map[string]*kmod.File
	sys    string
	// renamed holds the file's name of each module found so far whose own name differs. See renamed.go.
	renamed map[string]string
	// named holds the names that the rule itself gives.
	named map[string]bool
}

func readCatalog(h change.Host, spec protocol.Spec, config *kmod.Config) (*catalog, error) {
	c := &catalog{config: config, files: map[string]*kmod.File{}, sys: h.Sys, renamed: map[string]string{}, named: map[string]bool{}}
	var err error
	c.host, err = kmod.HostIndex(h.Root, h.Release)
	if err != nil {
		return nil, err
	}
	if spec.Image == "" {
		return c, nil
	}
	dir := path.Join(spec.DirName, "lib/modules", h.Release)
	c.image, err = kmod.ReadIndex(h.ImageRoot, dir)
	if err != nil {
		return nil, err
	}
	if c.image.Empty() && len(spec.Modules) > 0 && spec.FirmwarePath == "" {
		return nil, fmt.Errorf("the image %s has no modules in %s; build it for this kernel, or correct dirName or kernelMappings", spec.Image, dir)
	}
	return c, nil
}

func (c *catalog) inImage(name string) bool {
	return c.image != nil && c.image.Has(name)
}

func (c *catalog) index(name string) *kmod.Index {
	if c.inImage(name) {
		return c.image
	}
	return c.host
}

func (c *catalog) has(name string) bool {
	return c.index(name).Has(name) || c.host.Builtin(name)
}

func (c *catalog) file(name string) (*kmod.File, error) {
	if file, ok := c.files[name]; ok {
		return file, nil
	}
	if !c.index(name).Has(name) {
		return nil, fmt.Errorf("the host has no module %s for its kernel; check the name, install the package that has it, or name a driver image in kernelMappings", name)
	}
	file, err := c.index(name).Read(name)
	if err == nil {
		c.files[name] = file
	}
	return file, err
}

// depends returns a module's hard dependencies. For a module in the image it reads the module's file too,
// because depmod in the image may not have seen the host's modules.
func (c *catalog) depends(name string) ([]string, error) {
	listed, indexed := c.index(name).Depends(name)
	if !c.inImage(name) && (indexed || !c.host.Has(name)) {
		return c.kernelNames(listed), nil
	}
	file, err := c.file(name)
	if err != nil {
		return nil, err
	}
	names := c.kernelNames(listed)
	for _, dependency := range file.Depends {
		if !c.has(dependency) {
			c.findRenamed(dependency)
		}
	}
	return slices.Concat(names, file.Depends), nil
}

// blacklisted reports whether the host would not load a module for a device, because of the module or of one that it needs.
func (c *catalog) blacklisted(fileName string) bool {
	needed, _ := c.host.Depends(fileName)
	return c.config.Blacklisted(fileName) || slices.ContainsFunc(needed, c.config.Disabled)
}

// resolve returns the file names of the modules that match an alias.
func (c *catalog) resolve(alias string) []string {
	found := c.host.Resolve(alias)
	if c.image != nil {
		found = append(found, c.image.Resolve(alias)...)
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// lookUp resolves a name as modprobe does: as a module's name if there is such a module, and otherwise as an alias.
func (c *catalog) lookUp(name string) []string {
	if c.has(kmod.Name(name)) {
		return []string{c.kernelName(kmod.Name(name))}
	}
	return c.kernelNames(c.resolve(name))
}
