package yamldoc

import (
	"gopkg.in/yaml.v3"

	"github.com/hwrules/hwrules/internal/config/diag"
)

// Embedded parses the YAML inside a scalar, and gives its nodes positions in the outer file.
func Embedded(file string, scalar *yaml.Node) ([]*yaml.Node, diag.List) {
	// Only a literal block keeps its lines, and its indentation is lost.
	outerLine := func(line int) int {
		if scalar.Style&yaml.LiteralStyle == 0 {
			return scalar.Line
		}
		return scalar.Line + line
	}
	roots, diags := Nodes(file, []byte(scalar.Value))
	for i := range diags {
		diags[i].Line, diags[i].Column = outerLine(diags[i].Line), 0
	}
	moved := map[*yaml.Node]bool{}
	var move func(nodes []*yaml.Node)
	move = func(nodes []*yaml.Node) {
		for _, n := range nodes {
			if !moved[n] {
				moved[n] = true
				n.Line, n.Column = outerLine(n.Line), 0
				move(n.Content)
			}
		}
	}
	move(roots)
	return roots, diags
}

// Size counts values, and an aliased one once for each use.
func Size(nodes ...*yaml.Node) int {
	total := len(nodes)
	for _, n := range nodes {
		total += Size(n.Content...)
	}
	return total
}
