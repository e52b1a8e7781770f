package gdp

import (
	"cmp"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/hwrules/hwrules/internal/cli/importer/report"
	"github.com/hwrules/hwrules/internal/config/diag"
)

// plugin is one installation: a container, a config file, or both.
type plugin struct {
	container *container
	config    *config
}

// plugins gives each container its config file. A config that none reads stands alone.
func (in *Inputs) plugins() ([]plugin, report.Log) {
	var plugins []plugin
	var notes report.Log
	read := map[*config]bool{}
	for i := range in.containers {
		c := &in.containers[i]
		configs := in.configsOf(c)
		for _, config := range configs {
			read[config] = true
		}
		switch {
		case len(configs) > 1:
			notes.Errorf(c.at, "this plugin's config could be the one at %s or at %s; import it with its own config alone", configs[0].at, configs[1].at)
		case len(configs) == 1:
			if c.hasDevices {
				notes.Leavef(configs[0].at, "these devices", "the plugin at %s has --device, and so ignores them", c.at)
			}
			plugins = append(plugins, plugin{c, configs[0]})
		case c.hasDevices:
			plugins = append(plugins, plugin{container: c})
		case c.configPath != "":
			notes.Errorf(c.at, "the plugin's devices are in %s; add that file, or the ConfigMap that holds it, to the inputs", c.configPath)
		default:
			notes.Errorf(c.at, "the plugin is given no devices here; add its config file, or import its DaemonSet as `helm template` or `kubectl get -o yaml` prints it")
		}
	}
	for _, config := range in.configs {
		if !read[config] {
			plugins = append(plugins, plugin{config: config})
		}
	}
	return plugins, notes
}

// configsOf returns the configs that a container is most likely to read.
func (in *Inputs) configsOf(c *container) []*config {
	beside := func(config *config) bool { return config.root == c.root }
	mounted := func(config *config) bool { return slices.Contains(c.mounted, config.configMap) }
	configs := slices.DeleteFunc(slices.Clone(in.configs), func(config *config) bool {
		if beside(config) || mounted(config) {
			return false
		}
		ofOtherPlugin := slices.ContainsFunc(in.containers, func(other container) bool { return other.root == config.root })
		return ofOtherPlugin || c.hasDevices && c.configPath == "" || config.configMap != "" && len(c.mounted) > 0
	})
	for _, preferred := range []func(*config) bool{
		beside,
		mounted,
		// Kustomize makes a ConfigMap from a file in or below the manifest's folder.
		func(config *config) bool { return strings.HasPrefix(config.file, filepath.Dir(c.file)+"/") },
		func(config *config) bool { return config.fileName == path.Base(cmp.Or(c.configPath, "config.yaml")) },
	} {
		if slices.ContainsFunc(configs, preferred) {
			configs = slices.DeleteFunc(configs, func(config *config) bool { return !preferred(config) })
		}
	}
	return configs
}

// pod returns what is known of the plugin's pod, and the place that stands for the plugin.
func (p plugin) pod() (enclosing, diag.Position) {
	if p.container != nil {
		return p.container.enclosing, p.container.at
	}
	return p.config.enclosing, p.config.at
}

// devices returns those that the plugin serves. Its flags replace its config file's list, and do not add to it.
func (p plugin) devices() (file string, nodes []*yaml.Node, fromFlags bool) {
	if p.container != nil && p.container.hasDevices {
		return p.container.file, p.container.devices, true
	}
	return p.config.file, p.config.devices, false
}
