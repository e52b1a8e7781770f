package gdp

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/hwrules/hwrules/internal/config/yamldoc"
)

// deviceSpec is the plugin's description of one resource.
type deviceSpec struct {
	Name   string      `json:"name"`
	Groups []groupSpec `json:"groups"`
}

type groupSpec struct {
	Paths []pathSpec `json:"paths"`
	USB   []usbSpec  `json:"usb"`
	Count int        `json:"count"`
}

type pathSpec struct {
	Path        string `json:"path"`
	MountPath   string `json:"mountPath"`
	Permissions string `json:"permissions"`
	Type        string `json:"type"`
	// ReadOnly has an effect only with type Mount.
	ReadOnly bool `json:"readOnly"`
	// Limit is how often a match may be used again, to go with the matches of the group's other paths.
	Limit    int  `json:"limit"`
	Optional bool `json:"optional"`
}

type usbSpec struct {
	Vendor  string `json:"vendor"`
	Product string `json:"product"`
	Serial  string `json:"serial"`
}

// decode also returns the tree that it read, in which each key is spelt as in the types.
func (c *converter) decode(n *yaml.Node) (deviceSpec, *yaml.Node, bool) {
	var spec deviceSpec
	n = c.knownFields(n, reflect.TypeOf(spec))
	diags := yamldoc.DecodeNode(c.file, n, &spec)
	c.notes.Note(diags)
	return spec, n, !diags.HasErrors()
}

// knownFields copies a tree as the plugin sees it: a key may have any case, and an unknown one is passed over.
func (c *converter) knownFields(n *yaml.Node, t reflect.Type) *yaml.Node {
	known := *n
	known.Content = nil
	switch {
	case t.Kind() == reflect.Slice && n.Kind == yaml.SequenceNode:
		for _, item := range n.Content {
			known.Content = append(known.Content, c.knownFields(item, t.Elem()))
		}
	case t.Kind() == reflect.Struct && n.Kind == yaml.MappingNode:
		fields := yamldoc.Fields(t)
		names := slices.Sorted(maps.Keys(fields))
		for pair := range slices.Chunk(n.Content, 2) {
			key := *pair[0]
			i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, key.Value) })
			if i < 0 || yamldoc.Field(&known, names[i]) != nil {
				c.warnf(&key, "%q is passed over, since it has no effect here in the plugin either%s", key.Value, yamldoc.Expected(key.Value, names))
				continue
			}
			key.Value = names[i]
			known.Content = append(known.Content, &key, c.knownFields(pair[1], fields[key.Value].Type))
		}
	default:
		return n
	}
	return &known
}
