package gdp

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/hwrules/hwrules/internal/cli/importer/manifest"
	"github.com/hwrules/hwrules/internal/cli/importer/report"
	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
)

// Inputs gathers the plugin's containers and config files, since one may be in another file than the other.
type Inputs struct {
	containers []container
	configs    []*config
}

// config is a config file, or Helm values of the same shape.
type config struct {
	enclosing
	at      diag.Position
	devices []*yaml.Node
	domain  *yaml.Node
}

// enclosing is what the mappings above a container or a config say about it.
type enclosing struct {
	file string
	root *yaml.Node
	// fileName is that of the input, or the key that the text was under.
	fileName string
	// configMap is the name of the ConfigMap that this is in, and mounted are those of the ones that the pod mounts.
	configMap string
	mounted   []string
	// envDomain is the variable DOMAIN, or the chart value that sets it.
	envDomain *yaml.Node
	placement manifest.Placement
}

// Add reports whether a document holds anything of the plugin's. It goes by shape and not by path, which differs
// between a DaemonSet, a ConfigMap, each chart's values and each tool that holds those.
func (in *Inputs) Add(file string, root *yaml.Node) (bool, report.Log) {
	f := finder{named: manifest.Mentions(root, Name)}
	f.walk(yamldoc.Walk(file, root), enclosing{file: file, root: root, fileName: filepath.Base(file)})
	in.containers = append(in.containers, f.containers...)
	in.configs = append(in.configs, f.configs...)
	return len(f.containers)+len(f.configs)+len(f.notes.List)+len(f.notes.Left) > 0, f.notes
}

type finder struct {
	Inputs
	notes report.Log
	// named says that the plugin's name is somewhere in the document.
	named bool
}

func (f *finder) walk(v yamldoc.Value, s enclosing) {
	switch n := v.Node; n.Kind {
	case yaml.ScalarNode:
		f.text(v, s)
	case yaml.SequenceNode:
		for _, item := range n.Content {
			f.walk(v.Below(item), s)
		}
	case yaml.MappingNode:
		containers, configs := len(f.containers), len(f.configs)
		f.mapping(v, s.within(n))
		if enabled := manifest.Field(n, "enabled"); strings.EqualFold(yamldoc.Text(enabled), "false") && len(f.containers)+len(f.configs) > containers+configs {
			f.containers, f.configs = f.containers[:containers], f.configs[:configs]
			f.notes.Leavef(yamldoc.At(s.file, enabled), Name, "this part is not enabled")
		}
	}
}

func (f *finder) mapping(v yamldoc.Value, s enclosing) {
	isContainer := isContainer(v.Node, f.named)
	if isContainer {
		f.container(v, s)
	}
	values, _ := v.Inside()
	for _, value := range values {
		switch key := value.Key.Value; {
		case isContainer && (key == "args" || key == "command"):
		case key == "annotations":
			// kubectl keeps a copy of the object here, as it was before any later edit.
		case (strings.EqualFold(key, "devices") || strings.EqualFold(key, "device")) && slices.ContainsFunc(manifest.Items(value.Node), isDevice):
			// If one item of the list is a device, take all of them for devices, so that a malformed one is reported and not lost.
			f.configs = append(f.configs, &config{s, yamldoc.At(s.file, value.Key), f.devices(v, manifest.Items(value.Node), s), manifest.Field(v.Node, "domain")})
		case value.Kind == yaml.ScalarNode:
			under := s
			under.fileName = key
			f.text(value, under)
		default:
			f.walk(value, s)
		}
	}
}

// within adds what a mapping says. The keys are those of a pod's spec, of bjw-s' library chart, and of the plugin's charts.
func (s enclosing) within(n *yaml.Node) enclosing {
	if manifest.Text(n, "kind") == "ConfigMap" {
		s.configMap = manifest.Text(n, "metadata", "name")
	}
	s.placement = s.placement.Within(n)
	s.envDomain = cmp.Or(variable(n, "DOMAIN"), manifest.Field(n, "deviceDomain"), s.envDomain)
	for _, volume := range manifest.Items(manifest.Field(n, "volumes")) {
		for _, source := range append([]*yaml.Node{volume}, manifest.Items(manifest.Field(volume, "projected", "sources"))...) {
			if name := manifest.Text(source, "configMap", "name"); name != "" {
				s.mounted = append(slices.Clip(s.mounted), name)
			}
		}
	}
	for _, pair := range manifest.Entries(manifest.Field(n, "persistence")) {
		if name := manifest.Text(pair[1], "name"); manifest.Text(pair[1], "type") == "configMap" && name != "" && !manifest.HasPlaceholder(name) {
			s.mounted = append(slices.Clip(s.mounted), name)
		}
	}
	return s
}

var (
	groupsKey  = regexp.MustCompile(`(?i)\bgroups["']?\s*:`)
	memberKey  = regexp.MustCompile(`(?i)\b(paths|usb)["']?\s*:`)
	devicesKey = regexp.MustCompile(`(?i)\bdevices?["']?\s*:|--device\b`)
)

func isDevice(n *yaml.Node) bool {
	if n.Kind == yaml.ScalarNode {
		return groupsKey.MatchString(n.Value) && memberKey.MatchString(n.Value)
	}
	return manifest.Field(n, "groups") != nil
}

// text looks into a scalar that may hold a config file or Helm values.
func (f *finder) text(v yamldoc.Value, s enclosing) {
	hasDevices := isDevice(v.Node) && devicesKey.MatchString(v.Value)
	if !hasDevices && !strings.Contains(v.Value, "/"+Name) {
		return
	}
	roots, diags := v.Inside()
	// The plugin's name alone also turns up in text that is not YAML.
	if hasDevices {
		f.notes.Note(diags)
	}
	if diags.HasErrors() {
		return
	}
	for _, root := range roots {
		f.walk(root, s)
	}
}

// devices returns nodes that are below a value, with each one that is text replaced by the YAML in it.
func (f *finder) devices(v yamldoc.Value, nodes []*yaml.Node, s enclosing) []*yaml.Node {
	var devices []*yaml.Node
	for _, n := range nodes {
		if n.Kind != yaml.ScalarNode {
			devices = append(devices, n)
			continue
		}
		roots, diags := v.Below(n).Inside()
		if len(roots)+len(diags) == 0 {
			diags.Errorf(yamldoc.At(s.file, n), "the device is empty; expected name and groups")
		}
		if f.notes.Note(diags); diags.HasErrors() {
			continue
		}
		for _, root := range roots {
			devices = append(devices, root.Node)
		}
	}
	return devices
}
