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

var matcherKeys = []string{"matchOn", "matchFeatures", "matchAny"}

// Find returns the rules in a document. It goes by their shape and not their path, which differs between a worker config,
// a fragment of one, a ConfigMap, each chart's values, each tool that holds those, and the operators' resources.
func Find(file string, root *yaml.Node) ([]*yaml.Node, diag.List) {
	return find(yamldoc.Walk(file, root))
}

func find(v yamldoc.Value) (rules []*yaml.Node, diags diag.List) {
	switch {
	case v.Kind == yaml.ScalarNode && !holdsRules(v.Value):
		return nil, nil
	case isRule(v.Node):
		return []*yaml.Node{v.Node}, nil
	case v.Kind == yaml.SequenceNode && slices.ContainsFunc(v.Content, isRule):
		// If one item of a list is a rule, take all of them for rules, so that a malformed one is reported and not lost.
		return v.Content, nil
	}
	inside, diags := v.Inside()
	for _, child := range inside {
		if diags.HasErrors() {
			break
		}
		found, problems := find(child)
		rules, diags = append(rules, found...), append(diags, problems...)
	}
	return rules, diags
}

func isRule(n *yaml.Node) bool {
	// A Grafana dashboard has matchAny too, as true or false.
	has := func(key string) bool {
		matchers := yamldoc.Field(n, key)
		return matchers != nil && matchers.ShortTag() != "!!bool"
	}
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
