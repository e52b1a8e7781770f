package nfd

import (
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/hwrules/hwrules/internal/config/yamldoc"
)

// expandShortForms returns a copy of a rule without the short forms that nfd-worker's config allows under matchExpressions.
func expandShortForms(n *yaml.Node) *yaml.Node {
	out := *n
	out.Content = make([]*yaml.Node, len(n.Content))
	for i, child := range n.Content {
		if n.Kind == yaml.MappingNode && i%2 == 1 && n.Content[i-1].Value == "matchExpressions" {
			out.Content[i] = expandExpressions(child)
		} else {
			out.Content[i] = expandShortForms(child)
		}
	}
	return &out
}

// expandExpressions expands [name, name=value], and {name: value-or-list}.
func expandExpressions(set *yaml.Node) *yaml.Node {
	if set.Kind == yaml.ScalarNode {
		return set
	}
	like := func(kind yaml.Kind, tag, value string, content ...*yaml.Node) *yaml.Node {
		return &yaml.Node{Kind: kind, Tag: tag, Value: value, Content: content, Line: set.Line, Column: set.Column}
	}
	text := func(value string) *yaml.Node { return like(yaml.ScalarNode, "!!str", value) }
	in := func(value *yaml.Node) *yaml.Node {
		return like(yaml.MappingNode, "!!map", "", text("op"), text("In"), text("value"), value)
	}
	out := like(yaml.MappingNode, "!!map", "")
	for i, item := range set.Content {
		switch {
		case set.Kind == yaml.MappingNode && (i%2 == 0 || item.Kind == yaml.MappingNode || yamldoc.IsNull(item)):
			out.Content = append(out.Content, item)
		case set.Kind == yaml.MappingNode:
			out.Content = append(out.Content, in(item))
		case item.Kind != yaml.ScalarNode:
			return set // for the decoder to refuse
		case strings.Contains(item.Value, "="):
			name, value, _ := strings.Cut(item.Value, "=")
			out.Content = append(out.Content, text(name), in(text(value)))
		default:
			out.Content = append(out.Content, item, like(yaml.ScalarNode, "!!null", ""))
		}
	}
	return out
}
