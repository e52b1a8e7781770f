package kmm

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/hwrules/hwrules/internal/config/yamldoc"
	"github.com/hwrules/hwrules/pkg/rule"
)

func (c *converter) driver(l *loader, node *yaml.Node) *rule.Driver {
	probe := cmp.Or(yamldoc.Field(node, "modprobe"), node)
	c.reportDropped(node)
	c.reportDropped(yamldoc.Field(node, "modprobe"))
	d := &rule.Driver{Modules: c.modules(&l.Modprobe, probe), DirName: fromRoot(l.Modprobe.DirName), FirmwarePath: fromRoot(l.Modprobe.FirmwarePath)}
	if len(l.KernelMappings) == 0 {
		c.notes.Warnf(c.at(node), "without kernelMappings KMM loads nothing, but this rule loads the host's own module")
		d.Remove = l.removals(perKernel{})
		return d
	}
	// A Rule has one list for all kernels, so it can hold only what they share.
	d.Remove = slices.Clone(l.removals(l.KernelMappings[0].perKernel))
	for _, m := range l.KernelMappings {
		d.Remove = slices.DeleteFunc(d.Remove, func(name string) bool { return !slices.Contains(l.removals(m.perKernel), name) })
	}
	for i, m := range l.KernelMappings {
		at := yamldoc.Field(node, "kernelMappings").Content[i]
		c.reportDropped(at)
		d.KernelMappings = append(d.KernelMappings, rule.KernelMapping{
			Literal: m.Literal, Regexp: m.Regexp, Image: c.image(cmp.Or(m.ContainerImage, l.ContainerImage), at),
		})
		only := slices.DeleteFunc(slices.Clone(l.removals(m.perKernel)), func(name string) bool { return slices.Contains(d.Remove, name) })
		if len(only) > 0 {
			c.notes.Leavef(c.at(at), fmt.Sprintf("removing %q on these kernels alone", only), "give them a rule of their own, in a group with this one")
		}
	}
	c.builds(d, l, node)
	return d
}

// fromRoot takes a relative path in a driver image from the image's root.
func fromRoot(dir string) string {
	if dir == "" || path.IsAbs(dir) {
		return dir
	}
	return path.Join("/", dir)
}

func (l *loader) removals(mapping perKernel) []string {
	if one := cmp.Or(mapping.InTreeModuleToRemove, l.InTreeModuleToRemove); one != "" {
		return []string{one}
	}
	if mapping.InTreeModulesToRemove != nil {
		return mapping.InTreeModulesToRemove
	}
	return l.InTreeModulesToRemove
}

// flagsWithValue are those of modprobe that take the next argument. KMM puts parameters on modprobe's command line, so flags work among them.
var flagsWithValue = []string{"-C", "--config", "-d", "--dirname", "-S", "--set-version", "-w", "--wait"}

// modules reverses modulesLoadingOrder, which lists the top module first.
func (c *converter) modules(probe *modprobe, node *yaml.Node) []rule.Module {
	if probe.ModuleName == "" {
		c.notes.Errorf(c.at(node), "modprobe has no moduleName; a rule loads modules by name")
		return nil
	}
	var modules []rule.Module
	for _, name := range slices.Backward(probe.ModulesLoadingOrder) {
		if strings.ReplaceAll(name, "-", "_") != strings.ReplaceAll(probe.ModuleName, "-", "_") {
			modules = append(modules, rule.Module{Name: name})
		}
	}
	top := rule.Module{Name: probe.ModuleName, Parameters: map[string]string{}}
	for i := 0; i < len(probe.Parameters); i++ {
		parameter := probe.Parameters[i]
		if strings.HasPrefix(parameter, "-") {
			if slices.Contains(flagsWithValue, parameter) {
				i++
			}
			c.notes.Leavef(c.at(yamldoc.Field(node, "parameters")), "modprobe's flag "+parameter, "%s", notCarried["args"])
			continue
		}
		name, value, hasValue := strings.Cut(parameter, "=")
		if !hasValue {
			value = "1" // as the kernel reads a bare boolean
		}
		if !strings.HasPrefix(value, `"`) && strings.Contains(value, " ") && strings.Contains(value, "=") {
			c.notes.Errorf(c.at(node), "%q holds several parameters; give each an item of its own", parameter)
		}
		top.Parameters[name] = strings.ReplaceAll(strings.Trim(value, `"`), "$", "$$")
	}
	return append(modules, top)
}

// image turns KMM's $NAME and ${NAME} into $(NAME), or into the value where that is fixed.
func (c *converter) image(template string, node *yaml.Node) string {
	if template == "" {
		c.notes.Errorf(c.at(node), "the mapping has no containerImage")
	}
	if strings.ContainsAny(template, "<>") {
		c.notes.Warnf(c.at(node), "the image %q holds a placeholder; fill it in", template)
	}
	return os.Expand(template, func(name string) string {
		switch name {
		case "KERNEL_XYZ", "KERNEL_Z":
			c.notes.Warnf(c.at(node), "%s is only numbers here, but KMM keeps what follows a +: on 6.6.31+rpt-rpi-v8 it ends in 31 here, and in 31_rpt there; "+
				"check your images' tags if a kernel has such a name", name)
			return "$(" + name + ")"
		case "KERNEL_FULL_VERSION", "KERNEL_X", "KERNEL_Y":
			return "$(" + name + ")"
		case "KERNEL_VERSION":
			return "$(KERNEL_FULL_VERSION)"
		case "MOD_NAME":
			return c.name
		case "MOD_NAMESPACE":
			return c.namespaceFor(node)
		}
		c.notes.Errorf(c.at(node), "the image uses %q, which is not one of KMM's variables; fill it in first", "$"+name)
		return ""
	})
}
