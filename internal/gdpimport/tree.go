package gdpimport

import (
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/hwrules/hwrules/internal/diag"
	"github.com/hwrules/hwrules/internal/yamldoc"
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

// parseEmbedded reads the YAML in a scalar, and gives it places in the file around it.
func parseEmbedded(file string, scalar *yaml.Node) ([]*yaml.Node, diag.List) {
	// Only a literal block keeps its lines, and its indentation is lost.
	outerLine := func(line int) int {
		if scalar.Style&yaml.LiteralStyle == 0 {
			return scalar.Line
		}
		return scalar.Line + line
	}
	roots, diags := yamldoc.Nodes(file, []byte(scalar.Value))
	for i := range diags {
		diags[i].Line, diags[i].Column = outerLine(diags[i].Line), 0
	}
	moved := map[*yaml.Node]bool{}
	var move func(nodes []*yaml.Node)
	move = func(nodes []*yaml.Node) {
		for _, n := range nodes {
			if !moved[n] {
				moved[n], n.Line, n.Column = true, outerLine(n.Line), 0
				move(n.Content)
			}
		}
	}
	move(roots)
	return roots, diags
}

// size counts an aliased value once for each use.
func size(nodes []*yaml.Node) int {
	total := len(nodes)
	for _, n := range nodes {
		total += size(n.Content)
	}
	return total
}

func mentions(n *yaml.Node, word string) bool {
	return strings.Contains(n.Value, word) || slices.ContainsFunc(n.Content, func(child *yaml.Node) bool { return mentions(child, word) })
}
