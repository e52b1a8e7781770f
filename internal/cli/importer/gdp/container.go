package gdp

import (
	"cmp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/hwrules/hwrules/internal/cli/importer/manifest"
	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
)

// container is the plugin's container, or Helm values that name its image.
type container struct {
	enclosing
	at diag.Position
	// hasDevices holds even if no --device could be parsed.
	hasDevices bool
	devices    []*yaml.Node
	domain     *yaml.Node
	configPath string
	tag        string
	// complete says that neither a chart's template nor envFrom can add settings.
	complete bool
}

// isContainer reports whether a mapping is the plugin's container. named says that the plugin's name is somewhere
// in the document, which helps with Helm values that leave the image to their chart.
func isContainer(n *yaml.Node, named bool) bool {
	repository, _ := manifest.Image(n)
	return strings.Contains(repository, Name) || slices.ContainsFunc(flags(n), func(f flag) bool {
		return f.name == "--device" && isDevice(f.value) || f.name == "--config" && named && repository == ""
	})
}

func (f *finder) container(v yamldoc.Value, s enclosing) {
	n := v.Node
	c := container{enclosing: s, at: yamldoc.At(s.file, n), complete: len(flags(n)) > 0 && manifest.Field(n, "envFrom") == nil}
	_, c.tag = manifest.Image(n)
	for _, flag := range flags(n) {
		switch flag.name {
		case "--device":
			c.hasDevices = true
			c.devices = append(c.devices, f.devices(v, []*yaml.Node{flag.value}, s)...)
		case "--domain":
			c.domain = flag.value
		case "--config":
			c.configPath = flag.value.Value
		case "--listen", "--log-level":
			// These concern only the plugin's own process.
		case "--plugin-directory":
			if strings.TrimRight(flag.value.Value, "/") != "/var/lib/kubelet/device-plugins" {
				f.notes.Leavef(yamldoc.At(s.file, flag.value), flag.name, "it is no part of a Rule")
			}
		default:
			f.notes.Errorf(yamldoc.At(s.file, flag.value), "the plugin has no flag %.40q; expected --device, --domain or --config, with the value after = or as the next argument", flag.name)
		}
	}
	f.containers = append(f.containers, c)
}

type flag struct {
	name  string
	value *yaml.Node
}

// flags parses a container's arguments by hand, to keep each value's position. Every flag of a running plugin takes a value.
func flags(container *yaml.Node) []flag {
	var found []flag
	args := slices.Concat(manifest.Items(manifest.Field(container, "command")), manifest.Items(manifest.Field(container, "args")))
	for i := 0; i < len(args); i++ {
		if !strings.HasPrefix(args[i].Value, "-") {
			continue
		}
		value := *args[i]
		name, rest, joined := strings.Cut(value.Value, "=")
		value.Value = rest
		if !joined && i+1 < len(args) && !strings.ContainsAny(name, " \n") {
			i++
			value = *args[i]
		}
		found = append(found, flag{name, &value})
	}
	return found
}

// variable returns a value from env, which charts also write as a mapping. For one from valueFrom, it returns a mapping.
func variable(container *yaml.Node, name string) *yaml.Node {
	env := manifest.Field(container, "env")
	found := manifest.Field(env, name)
	for _, item := range manifest.Items(env) {
		if manifest.Text(item, "name") == name {
			found = item
		}
	}
	found = cmp.Or(manifest.Field(found, "value"), found)
	// To the plugin, an empty variable is one that is not set.
	if found == nil || found.Value == "" && manifest.Field(found, "valueFrom") == nil && manifest.Field(found, "configMapKeyRef") == nil {
		return nil
	}
	return found
}
