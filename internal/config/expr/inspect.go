package expr

import (
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"

	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/pkg/label"
)

// Mentions is what an expression names, for the checks that need other documents.
type Mentions struct {
	// Devices are the literal names passed to the device functions.
	Devices []Literal
	// Attributes are the literal pairs passed to deviceAttribute.
	Attributes []Attribute
	// Conditions are the arguments of condition.
	Conditions []Literal
	// Strings are all of the string literals, any of which may be a label's key.
	Strings []string
}

// Literal is a string in an expression.
type Literal struct {
	Value string
	// Offset is for Locate.
	Offset int
}

// Attribute is the name of one of a Device's attributes.
type Attribute struct {
	Device string
	Name   Literal
}

// access is a literal key of node.labels or node.annotations.
type access struct{ variable, key string }

type inspector struct {
	tree     *ast.AST
	at       Locate
	mentions Mentions
	diags    diag.List
	guarded  map[access]bool
	reads    []read
}

type read struct {
	access
	offset int
}

// inspect collects what an expression names, and reports what type-checks but is surely a mistake.
func inspect(tree *ast.AST, at Locate) (Mentions, diag.List) {
	in := &inspector{tree: tree, at: at, guarded: map[access]bool{}}
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(in.visit))
	for _, r := range in.reads {
		if !in.guarded[r.access] {
			function := map[string]string{"node.labels": "label", "node.annotations": "annotation"}[r.variable]
			in.diags.Warnf(at(r.offset), "%s['%s'] fails on a node without that key, which holds the node; use %s('%[2]s')", r.variable, r.key, function)
		}
	}
	return in.mentions, in.diags
}

func (in *inspector) visit(e ast.Expr) {
	switch e.Kind() {
	case ast.LiteralKind:
		if text, ok := in.literal(e); ok {
			in.mentions.Strings = append(in.mentions.Strings, text.Value)
			if label.WrittenByController(text.Value) {
				in.diags.Warnf(in.at(text.Offset), "%q is written by hwrules and hidden from CEL; use requires, after or mode", text.Value)
			}
		}
	case ast.SelectKind:
		selection := e.AsSelect()
		in.access(selection.Operand(), Literal{selection.FieldName(), offsetIn(in.tree, e)}, selection.IsTestOnly())
	case ast.CallKind:
		in.call(e.AsCall())
	case ast.ComprehensionKind:
		if over := e.AsComprehension().IterRange(); over.Kind() == ast.MapKind && e.AsComprehension().AccuInit().Kind() == ast.ListKind {
			in.diags.Warnf(in.at(offsetIn(in.tree, over)), "a map literal's keys come in no fixed order; use a list, or sort() the result")
		}
	}
}

func (in *inspector) call(c ast.CallExpr) {
	args := c.Args()
	if len(args) == 0 {
		return
	}
	if _, isOperator := operators.FindReverseBinaryOperator(c.FunctionName()); isOperator && len(args) == 2 {
		in.comparison(c.FunctionName(), args[0], args[1])
		in.comparison(c.FunctionName(), args[1], args[0])
	}
	first, isLiteral := in.literal(args[0])
	switch c.FunctionName() {
	case "hasDevice", "deviceCount", "deviceAttribute":
		if isLiteral {
			in.mentions.Devices = append(in.mentions.Devices, first)
		}
		if name, ok := in.literal(args[len(args)-1]); ok && isLiteral && len(args) == 2 {
			in.mentions.Attributes = append(in.mentions.Attributes, Attribute{first.Value, name})
		}
	case "condition":
		in.mentions.Conditions = append(in.mentions.Conditions, first)
	case "label":
		in.labelKey(first)
	case "kernelAtLeast":
		if isLiteral && !startsWithDigit(first.Value) {
			in.diags.Errorf(in.at(first.Offset), "%q is not a kernel version; expected one such as '5.10'", first.Value)
		}
	case operators.In:
		if isLiteral {
			in.access(args[1], first, true)
		}
	case operators.Index:
		if key, ok := in.literal(args[1]); ok {
			in.access(args[0], key, false)
		}
	}
}

func (in *inspector) access(operand ast.Expr, key Literal, guard bool) {
	if operand.Kind() != ast.IdentKind || variables[operand.AsIdent()] != stringMap {
		return
	}
	if a := (access{operand.AsIdent(), key.Value}); guard {
		in.guarded[a] = true
	} else {
		in.reads = append(in.reads, read{a, key.Offset})
	}
}

func (in *inspector) literal(e ast.Expr) (Literal, bool) {
	text, ok := e.AsLiteral().(types.String)
	return Literal{string(text), offsetIn(in.tree, e)}, ok
}

// offsetIn gives where a literal or a name starts, or where a call's operator is.
func offsetIn(tree *ast.AST, e ast.Expr) int {
	span, _ := tree.SourceInfo().GetOffsetRange(e.ID())
	return int(span.Start)
}
