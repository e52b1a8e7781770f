package ruleset

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/hwrules/hwrules/pkg/rule"
)

var (
	// The kernel keeps 55 characters of a module's name.
	moduleName    = regexp.MustCompile(`^[A-Za-z0-9_][-A-Za-z0-9_]{0,54}$`)
	parameterName = regexp.MustCompile(`^[A-Za-z0-9_][-A-Za-z0-9_.]*$`)
)

func (c *checker) driver(at path, d *rule.Driver, pod *podNames) []*regexp.Regexp {
	hasInstallerOrDaemon := d.Installer != nil || d.Daemon != nil
	if len(d.Modules) == 0 && len(d.Remove) == 0 && !hasInstallerOrDaemon {
		c.errorf(at, "driver needs at least one of modules, remove, installer and daemon")
	}
	hasImage := slices.ContainsFunc(d.KernelMappings, func(m rule.KernelMapping) bool { return m.Image != "" })
	loaded := c.modules(at.in("modules"), d.Modules)
	for i, name := range d.Remove {
		c.moduleName(at.in("remove", i), name)
		// With an image, this is how an in-tree module is replaced by one of the same name.
		if loaded[canonical(name)] && !hasImage && !hasInstallerOrDaemon && d.Build == nil {
			c.errorf(at.in("remove", i), "module %q is both loaded and removed", name)
		}
	}
	for _, dir := range []struct{ field, value string }{{"dirName", d.DirName}, {"firmwarePath", d.FirmwarePath}} {
		if dir.value == "" {
			continue
		}
		valid := c.absolute(at.in(dir.field), dir.value)
		if valid && !hasImage {
			c.warnf(at.in(dir.field), "%s has no effect without an image in kernelMappings", dir.field)
		}
	}
	if d.Build != nil {
		c.buildRecipe(at.in("build"), d.Build)
		if len(d.Modules) == 0 {
			c.errorf(at.in("build"), "build needs modules beside it, which say what to load")
		}
	}
	if d.Installer != nil {
		c.installer(at.in("installer"), d.Installer)
	}
	if d.Daemon != nil {
		c.pod(at.in("daemon"), d.Daemon, pod)
	}
	var kernels []*regexp.Regexp
	for i, mapping := range d.KernelMappings {
		kernels = append(kernels, c.kernelMapping(at.in("kernelMappings", i), mapping))
	}
	return kernels
}

// verifyOnly warns of the fields that it overrides.
func (c *checker) verifyOnly(s *rule.Spec) {
	if s.Driver.VerifyOnly == nil || !*s.Driver.VerifyOnly {
		return
	}
	if len(s.Driver.KernelMappings) > 0 {
		c.warnf(spec.in("driver", "kernelMappings"), "kernelMappings has no effect with verifyOnly, which loads nothing")
	}
	if s.Driver.Build != nil {
		c.warnf(spec.in("driver", "build"), "build has no effect with verifyOnly, which loads nothing")
	}
	if s.Rollout.RebootIfNeeded {
		c.warnf(spec.in("rollout", "rebootIfNeeded"), "rebootIfNeeded has no effect with verifyOnly, which changes no parameter")
	}
}

// needsModules checks the fields of rollout that act only on the modules which the rule itself loads.
func (c *checker) needsModules(s *rule.Spec) {
	if s.Driver != nil && len(s.Driver.Modules) > 0 {
		return
	}
	if s.Rollout.RebootIfNeeded {
		c.errorf(spec.in("rollout", "rebootIfNeeded"), "rebootIfNeeded reboots only to reload one of driver.modules, and the rule has none; "+
			"list them, or remove it, and write drain: All to keep that default")
	}
	// This is no error, since unload also removes firmware, and the modules that the rule had before an edit.
	if s.Rollout.Unload && s.Driver != nil && s.Driver.FirmwarePath == "" {
		c.warnf(spec.in("rollout", "unload"), "unload has no effect without driver.modules; what an installer or a daemon loads is not unloaded")
	}
}

func canonical(module string) string { return strings.ReplaceAll(module, "-", "_") }

// modules returns the set of names that the entries load.
func (c *checker) modules(at path, modules []rule.Module) map[string]bool {
	loaded := map[string]bool{}
	for i, module := range modules {
		switch {
		case (module.Name == "") == (module.Device == ""):
			c.errorf(at.in(i), "a module needs exactly one of name and device")
		case module.Device != "":
			c.device(at.in(i, "device"), module.Device, false)
		case loaded[canonical(module.Name)]:
			c.errorf(at.in(i, "name"), "module %q is listed twice", module.Name)
		default:
			c.moduleName(at.in(i, "name"), module.Name)
			loaded[canonical(module.Name)] = true
		}
		for _, name := range sortedKeys(module.Parameters) {
			c.parameter(at.in(i, "parameters", name), name, module.Parameters[name])
		}
	}
	return loaded
}

func (c *checker) moduleName(at path, name string) {
	if !moduleName.MatchString(name) {
		c.errorf(at, "invalid module name %q; expected at most 55 letters, digits, _ and -, without .ko", name)
	}
}

func (c *checker) parameter(at path, name, value string) {
	if !parameterName.MatchString(name) {
		c.errorf(at, "invalid parameter name %q; expected name: value, with a name of letters, digits and _", name)
	}
	c.checkVariables(at, value)
	// The kernel's parser has no way to escape these.
	if strings.ContainsFunc(value, func(r rune) bool { return r == '"' || unicode.IsControl(r) }) {
		c.errorf(at, "parameter %s is %q; expected one line without double quotes", name, value)
	}
}

func (c *checker) kernelMapping(at path, m rule.KernelMapping) *regexp.Regexp {
	if m.Image != "" {
		c.image(at.in("image"), m.Image)
	}
	switch {
	case (m.Literal == "") == (m.Regexp == ""):
		c.errorf(at, "a kernel mapping needs exactly one of literal and regexp")
		return nil
	case m.Literal != "":
		return c.regexp(at.in("literal"), "^"+regexp.QuoteMeta(strings.TrimSuffix(m.Literal, "+"))+"$")
	}
	return c.regexp(at.in("regexp"), m.Regexp)
}

func (c *checker) absolute(at path, value string) bool {
	switch field := at[len(at)-1]; {
	case !strings.HasPrefix(value, "/") || slices.Contains(strings.Split(value, "/"), "..") || strings.ContainsFunc(value, unicode.IsControl):
		c.errorf(at, "%s is %q; expected an absolute path without ..", field, value)
	case strings.Contains(value, "$("):
		c.errorf(at, "variables are not substituted in %s; expected a fixed path", field)
	default:
		return true
	}
	return false
}
