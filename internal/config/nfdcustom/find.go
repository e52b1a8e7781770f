// Package nfdcustom finds NFD's custom rules wherever people keep them, and turns the legacy ones into Devices.
// It is the part of the importer that the feature source links, so it uses no Kubernetes types.
package nfdcustom

import (
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
)

// maxEmbedding allows a worker config, as text, inside Helm values, as text, inside a ConfigMap, with one to spare.
const maxEmbedding = 3

// lastApplied is the annotation in which kubectl keeps a copy of an object, as it was before any later edit.
const lastApplied = "kubectl.kubernetes.io/last-applied-configuration"

var matcherKeys = []string{"matchOn", "matchFeatures", "matchAny"}

// Find returns the rules in a document. It goes by their shape and not their path, which differs between a worker config,
// a fragment of one, a ConfigMap, each chart's values, each tool that holds those, and the operators' resources.
func Find(file string, root *yaml.Node) ([]*yaml.Node, diag.List) {
	f := finder{file: file}
	f.walk(root, 0)
	return f.rules, f.diags
}

type finder struct {
	file    string
	rules   []*yaml.Node
	diags   diag.List
	visited int
}

func (f *finder) walk(n *yaml.Node, embedding int) {
	f.visited++
	switch {
	case f.diags.HasErrors():
	case f.visited > 2*yamldoc.MaxValues:
		f.diags.Errorf(yamldoc.At(f.file, n), "with the YAML embedded in it, the document has more than %d values", yamldoc.MaxValues)
	case n.Kind == yaml.ScalarNode:
		if embedding < maxEmbedding && holdsRules(n.Value) {
			f.embedded(n, embedding+1)
		}
	case isRule(n):
		f.rules = append(f.rules, n)
		f.visited += yamldoc.Size(n)
	case n.Kind == yaml.SequenceNode && slices.ContainsFunc(n.Content, isRule):
		// If one item of a list is a rule, take all of them for rules, so that a malformed one is reported and not lost.
		f.rules = append(f.rules, n.Content...)
		f.visited += yamldoc.Size(n)
	default:
		stale := yamldoc.Field(n, lastApplied)
		for _, child := range n.Content {
			if child != stale {
				f.walk(child, embedding)
			}
		}
	}
}

func isRule(n *yaml.Node) bool {
	has := func(key string) bool { return yamldoc.Field(n, key) != nil }
	if n.Kind != yaml.MappingNode {
		return false
	}
	// In a CRD's schema, name is a mapping.
	name := yamldoc.Field(n, "name")
	return (name == nil || name.Kind == yaml.ScalarNode) && slices.ContainsFunc(matcherKeys, has)
}

func holdsRules(text string) bool {
	return slices.ContainsFunc(matcherKeys, func(key string) bool {
		return strings.Contains(text, key+":") || strings.Contains(text, key+`":`)
	})
}

func (f *finder) embedded(text *yaml.Node, embedding int) {
	roots, diags := yamldoc.Embedded(f.file, text)
	f.diags = append(f.diags, diags...)
	for _, root := range roots {
		f.walk(root, embedding)
	}
}
