package expr

import (
	"slices"
	"strings"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"

	"github.com/hwrules/hwrules/pkg/label"
)

// This file warns of expressions that evaluate without an error, but never do what their author meant.

// unameArches maps what uname -m prints to what a node reports.
var unameArches = map[string]string{"x86_64": "amd64", "aarch64": "arm64", "armv7l": "arm"}

var orderings = []string{operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals}

// comparison looks at an operator with a variable on one side.
func (in *inspector) comparison(operator string, variable, other ast.Expr) {
	switch variable.AsIdent() {
	case "node.kernel":
		if slices.Contains(orderings, operator) {
			in.diags.Warnf(in.at(offsetIn(in.tree, other)), "node.kernel is compared as text, in which 5.4 comes after 5.10; use kernelAtLeast")
		}
	case "node.arch":
		for _, e := range append([]ast.Expr{other}, other.AsList().Elements()...) {
			if text, _ := in.literal(e); unameArches[text.Value] != "" {
				in.diags.Warnf(in.at(text.Offset), "node.arch is never %q; Kubernetes calls that %q", text.Value, unameArches[text.Value])
			}
		}
	}
}

// labelKey catches a Device's label without its domain.
func (in *inspector) labelKey(key Literal) {
	if rest, ok := strings.CutPrefix(key.Value, "custom-"); ok && !strings.Contains(rest, "/") {
		in.diags.Warnf(in.at(key.Offset), "a Device's label has a domain; write %q, or use hasDevice", label.DevicePrefix+rest)
	}
}
