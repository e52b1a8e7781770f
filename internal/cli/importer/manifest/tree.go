// Package manifest reads other tools' manifests and Helm values, which have no one schema.
package manifest

import (
	"cmp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/hwrules/hwrules/internal/config/yamldoc"
)

// Field follows keys down from n, whatever their case. It returns nil for a value that is absent or null.
func Field(n *yaml.Node, keys ...string) *yaml.Node {
	for _, key := range keys {
		var next *yaml.Node
		for _, pair := range Entries(n) {
			if strings.EqualFold(pair[0].Value, key) && !yamldoc.IsNull(pair[1]) {
				next = pair[1]
			}
		}
		n = next
	}
	return n
}

func Text(n *yaml.Node, keys ...string) string { return yamldoc.Text(Field(n, keys...)) }

// Entries returns a mapping's keys and values, and nothing for anything else.
func Entries(n *yaml.Node) [][]*yaml.Node {
	if n == nil || n.Kind != yaml.MappingNode {
		return nil
	}
	return slices.Collect(slices.Chunk(n.Content, 2))
}

// Items returns a list's items. One value stands for a list, as charts allow.
func Items(n *yaml.Node) []*yaml.Node {
	switch {
	case n == nil || n.Kind == yaml.MappingNode:
		return nil
	case n.Kind == yaml.ScalarNode:
		return []*yaml.Node{n}
	}
	return n.Content
}

func Mentions(n *yaml.Node, word string) bool {
	return strings.Contains(n.Value, word) || slices.ContainsFunc(n.Content, func(child *yaml.Node) bool { return Mentions(child, word) })
}

// HasPlaceholder reports whether a value has a variable that Flux, the kubelet or Helm would fill in.
func HasPlaceholder(value string) bool {
	return strings.Contains(value, "${") || strings.Contains(value, "$(") || strings.Contains(value, "{{")
}

// Image reads a reference, or a chart's repository and tag. The tag is without its digest.
func Image(container *yaml.Node) (repository, tag string) {
	repository, _, _ = strings.Cut(cmp.Or(Text(container, "image", "repository"), Text(container, "image")), "@")
	tag, _, _ = strings.Cut(Text(container, "image", "tag"), "@")
	if i := strings.LastIndex(repository, ":"); i > strings.LastIndex(repository, "/") {
		return repository[:i], repository[i+1:]
	}
	return repository, tag
}
