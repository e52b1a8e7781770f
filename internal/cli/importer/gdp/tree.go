package gdp

import (
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/hwrules/hwrules/internal/config/yamldoc"
)

// field follows keys down from n, in any case as the plugin does. It returns nil for a value that is absent or null.
func field(n *yaml.Node, keys ...string) *yaml.Node {
	for _, key := range keys {
		var next *yaml.Node
		for _, pair := range entries(n) {
			if strings.EqualFold(pair[0].Value, key) && !yamldoc.IsNull(pair[1]) {
				next = pair[1]
			}
		}
		n = next
	}
	return n
}

func text(n *yaml.Node, keys ...string) string { return yamldoc.Text(field(n, keys...)) }

// entries returns a mapping's keys and values, and nothing for anything else.
func entries(n *yaml.Node) [][]*yaml.Node {
	if n == nil || n.Kind != yaml.MappingNode {
		return nil
	}
	return slices.Collect(slices.Chunk(n.Content, 2))
}

// items returns a list's items. One value stands for a list, as charts allow.
func items(n *yaml.Node) []*yaml.Node {
	switch {
	case n == nil || n.Kind == yaml.MappingNode:
		return nil
	case n.Kind == yaml.ScalarNode:
		return []*yaml.Node{n}
	}
	return n.Content
}

func mentions(n *yaml.Node, word string) bool {
	return strings.Contains(n.Value, word) || slices.ContainsFunc(n.Content, func(child *yaml.Node) bool { return mentions(child, word) })
}
