// Package intel turns the settings of Intel's GPU plugin into what Rules expose, under the same resource names.
package intel

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/hwrules/hwrules/internal/cli/importer/manifest"
	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
)

const (
	// Name names the plugin in messages.
	Name   = "Intel's GPU plugin"
	domain = "gpu.intel.com/"
	image  = "intel-gpu-plugin"
	chart  = "intel-device-plugins-gpu"
)

// Inputs gathers the plugin's installations, and what pods request of them.
type Inputs struct {
	plugins   []plugin
	requested []string
}

// plugin is one installation.
type plugin struct {
	at diag.Position
	// settings is a mapping with the keys of a GpuDevicePlugin's spec or of the chart's values. It may be nil.
	settings  *yaml.Node
	placement manifest.Placement
	isChart   bool
	// release is an image's tag or a chart's version, and may be empty.
	release string
}

// settingOf gives the setting that each of the plugin's flags stands for.
var settingOf = map[string]string{
	"shared-dev-num": "sharedDevNum", "enable-monitoring": "enableMonitoring", "monitoring-mode": "monitoringMode", "allow-ids": "allowIDs", "deny-ids": "denyIDs",
	"allocation-policy": "allocationPolicy", "bypath": "bypathMode", "resource-manager": "resourceManager", "health-management": "healthManagement",
	"xpumd-endpoint": "xpumdEndpoint", "wsl": "wsl",
}

// switches are the flags that take no argument.
var switches = []string{"enable-monitoring", "resource-manager", "health-management", "wsl"}

// Add reports whether a document holds the plugin.
func (in *Inputs) Add(file string, root *yaml.Node) bool {
	known, at, spec := len(in.plugins), yamldoc.At(file, root), manifest.Field(root, "spec")
	if manifest.Text(root, "kind") == "GpuDevicePlugin" {
		_, tag := manifest.Image(spec)
		in.plugins = append(in.plugins, plugin{at: at, settings: spec, placement: manifest.Placement{}.Within(spec), release: tag})
		return true
	}
	source := cmp.Or(manifest.Field(spec, "chart", "spec"), manifest.Field(spec, "source"), spec)
	release := cmp.Or(manifest.Text(source, "version"), manifest.Text(source, "targetRevision"))
	isChart := path.Base(cmp.Or(manifest.Text(source, "chart"), manifest.Text(spec, "chartRef", "name"))) == chart
	in.walk(yamldoc.Walk(file, root), plugin{at: at, isChart: isChart, release: release})
	if isChart && len(in.plugins) == known {
		in.plugins = append(in.plugins, plugin{at: at, isChart: true, release: release})
	}
	return len(in.plugins) > known
}

// walk goes by shape. p holds what the mappings above say.
func (in *Inputs) walk(v yamldoc.Value, p plugin) {
	n, key := v.Node, yamldoc.Text(v.Key)
	if strings.HasPrefix(key, domain) && !slices.Contains(in.requested, key) {
		in.requested = append(in.requested, key)
	}
	holdsValues := p.isChart && slices.Contains([]string{"values", "valuesObject", "valuesContent"}, key)
	if n.Kind == yaml.ScalarNode && !holdsValues && !strings.Contains(n.Value, "sharedDevNum") && !strings.Contains(n.Value, "-shared-dev-num") {
		return
	}
	if n.Kind == yaml.MappingNode {
		p.placement = p.placement.Within(n)
		repository, tag := manifest.Image(n)
		switch flags, shares := settingsInFlags(n), manifest.Field(n, "sharedDevNum"); {
		// In a CRD's schema, the setting is a mapping.
		case holdsValues || shares != nil && shares.Kind == yaml.ScalarNode:
			p.settings, p.isChart, p.release = n, true, cmp.Or(tag, p.release)
		case path.Base(repository) == image && (key == "" || manifest.Field(n, "image", "repository") != nil) || manifest.Field(flags, "sharedDevNum") != nil:
			p.settings, p.isChart, p.release = flags, false, tag
		}
		if p.settings != nil {
			p.at = yamldoc.At(p.at.File, n)
			in.plugins = append(in.plugins, p)
			return
		}
	}
	inside, _ := v.Inside() // Text that is not YAML holds no plugin.
	for _, child := range inside {
		if n.Kind == yaml.ScalarNode {
			child.Key = v.Key
		}
		in.walk(child, p)
	}
}

// settingsInFlags reads a container's arguments as Go's flag package does, and keeps each value's position.
func settingsInFlags(container *yaml.Node) *yaml.Node {
	settings := &yaml.Node{Kind: yaml.MappingNode}
	args := slices.Concat(manifest.Items(manifest.Field(container, "command")), manifest.Items(manifest.Field(container, "args")))
	for i, arg := range args {
		name, text, joined := strings.Cut(strings.TrimLeft(arg.Value, "-"), "=")
		switch {
		case settingOf[name] == "" || !strings.HasPrefix(arg.Value, "-"):
			continue
		case joined:
		case slices.Contains(switches, name):
			text = "true"
		case i+1 < len(args):
			text = args[i+1].Value
		}
		settings.Content = append(settings.Content,
			&yaml.Node{Kind: yaml.ScalarNode, Value: settingOf[name]}, &yaml.Node{Kind: yaml.ScalarNode, Value: text, Line: arg.Line, Column: arg.Column})
	}
	return settings
}
