package expr

import (
	"regexp"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
)

// Clause is a part of a condition, with its value on a node.
type Clause struct {
	// Depth is 0 for the whole condition, and one more for each step into it.
	Depth int
	// Text is the author's, on one line. Value is in CEL's notation, or "error: " and the cause.
	Text, Value string
}

type clause struct {
	depth   int
	text    string
	program cel.Program
}

// Clauses returns the whole condition and then, depth first, the operands of its &&, || and comparisons.
// Each is evaluated, even where Eval would have stopped early.
func (c *Condition) Clauses(node *Node) []Clause {
	var values []Clause
	for _, part := range c.clauses() {
		value := Clause{Depth: part.depth, Text: part.text}
		if out, _, err := part.program.Eval((*activation)(node)); err != nil {
			value.Value = "error: " + err.Error()
		} else {
			value.Value = types.Format(out)
		}
		values = append(values, value)
	}
	return values
}

var (
	stringOrComment = regexp.MustCompile(`[rR]'[^']*'|[rR]"[^"]*"|'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|//.*`)
	lineBreak       = regexp.MustCompile(`\s*\n\s*`)
)

func clausesOf(c compiled) []clause {
	text := stringOrComment.ReplaceAllStringFunc(c.source, func(token string) string {
		if strings.HasPrefix(token, "//") {
			return ""
		}
		return token
	})
	if clauses := split(text, 0, ""); clauses != nil {
		return clauses
	}
	return []clause{{text: oneLine(c.source), program: c.program}}
}

// split compiles each operand from its own text, since CEL's tree records where operators are but not where operands end.
// Chains are flattened: a && b && c gives three operands at one depth.
func split(text string, depth int, parent string) []clause {
	text = unparenthesized(text)
	checked, issues := environment().Compile(text)
	if issues.Err() != nil {
		return nil
	}
	root := checked.NativeRep().Expr()
	program, err := newProgram(checked)
	if err != nil || depth > 0 && isConstant(root) {
		return nil
	}
	clauses := []clause{{depth, oneLine(text), program}}
	operator := root.AsCall().FunctionName()
	if operator == parent && (operator == operators.LogicalAnd || operator == operators.LogicalOr) {
		clauses, depth = nil, depth-1
	}
	switch operator {
	case operators.LogicalNot:
		// A lone operand would only repeat the clause, negated.
		if operand := split(strings.TrimPrefix(text, "!"), depth+1, operator); len(operand) > 1 {
			clauses = append(clauses, operand...)
		}
	case operators.LogicalAnd, operators.LogicalOr, operators.In, operators.Equals, operators.NotEquals,
		operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals:
		symbol, _ := operators.FindReverse(operator)
		runes, at := []rune(text), offsetIn(checked.NativeRep(), root)
		clauses = append(clauses, split(string(runes[:at]), depth+1, operator)...)
		clauses = append(clauses, split(strings.TrimPrefix(string(runes[at:]), symbol), depth+1, operator)...)
	}
	return clauses
}

func unparenthesized(text string) string {
	text = strings.TrimSpace(text)
	if strings.HasPrefix(text, "(") && strings.HasSuffix(text, ")") {
		// In (a) && (b) the outer brackets are not a pair, and the inside does not parse.
		if _, issues := environment().Parse(text[1 : len(text)-1]); issues.Err() == nil {
			return unparenthesized(text[1 : len(text)-1])
		}
	}
	return text
}

func isConstant(e ast.Expr) bool {
	for _, element := range e.AsList().Elements() {
		if !isConstant(element) {
			return false
		}
	}
	return e.Kind() == ast.LiteralKind || e.Kind() == ast.ListKind
}

func oneLine(text string) string {
	return lineBreak.ReplaceAllString(strings.TrimSpace(text), " ")
}
