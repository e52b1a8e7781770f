// Package expr compiles and evaluates the CEL in documents. What it compiles is safe for concurrent use.
package expr

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"

	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
)

// Locate gives the place in its file of an expression's character, counted from 0.
type Locate func(offset int) diag.Position

// Condition is an expression that gives true or false.
type Condition struct {
	compiled
	clauses func() []clause
}

// Text is an expression that gives a string.
type Text struct{ compiled }

type compiled struct {
	source   string
	program  cel.Program
	mentions Mentions
}

// Compiler compiles the expressions of one file. The zero value is ready to use.
type Compiler struct {
	// Work grows with the time taken: by one per character, and by half the cost of each trial evaluation.
	Work int
}

// Condition returns nil if there are errors.
func (k *Compiler) Condition(source string, at Locate) (*Condition, diag.List) {
	c, diags := k.compile(source, cel.BoolType, at)
	if diags.HasErrors() {
		return nil, diags
	}
	return &Condition{c, sync.OnceValue(func() []clause { return clausesOf(c) })}, diags
}

// Text returns nil if there are errors.
func (k *Compiler) Text(source string, at Locate) (*Text, diag.List) {
	c, diags := k.compile(source, cel.StringType, at)
	if diags.HasErrors() {
		return nil, diags
	}
	return &Text{c}, diags
}

// Source returns the author's text.
func (c *compiled) Source() string { return c.source }

// Mentions returns what the expression names.
func (c *compiled) Mentions() Mentions { return c.mentions }

// Eval reports whether the node meets the condition.
func (c *Condition) Eval(node *Node) (bool, error) {
	value, err := eval[types.Bool](c.program, node)
	return bool(value), err
}

// Eval returns the text for a node.
func (t *Text) Eval(node *Node) (string, error) {
	value, err := eval[types.String](t.program, node)
	return string(value), err
}

func eval[T ref.Val](program cel.Program, node *Node) (T, error) {
	out, _, err := program.Eval((*activation)(node))
	value, ok := out.(T)
	if err == nil && !ok {
		err = fmt.Errorf("the expression gives %s; expected %s", out.Type().TypeName(), value.Type().TypeName())
	}
	return value, err
}

func (k *Compiler) compile(source string, want *cel.Type, at Locate) (compiled, diag.List) {
	var diags diag.List
	if length := utf8.RuneCountInString(source); length > MaxLength {
		diags.Errorf(at(0), "the expression has %d characters; expected at most %d", length, MaxLength)
		return compiled{}, diags
	}
	k.Work += len(source)
	parsed, issues := environment().Parse(source)
	if issues.Err() != nil {
		// Errors after the first come from the parser's guesses at what was meant.
		first := issues.Errors()[0]
		message, _, _ := strings.Cut(strings.TrimPrefix(first.Message, "Syntax error: "), " expecting {")
		offset := offsetOf(source, first)
		if rest := []rune(source); offset < len(rest) && rest[offset] > unicode.MaxASCII {
			message = fmt.Sprintf("found %#U outside a string; expected plain quotes and spaces", rest[offset])
		}
		diags.Errorf(at(offset), "invalid CEL: %s", cmp.Or(foreignSyntax[message], message))
		return compiled{}, diags
	}
	checked, issues := environment().Check(parsed)
	if issues.Err() != nil {
		for _, issue := range issues.Errors() {
			offset, message := reword(parsed.NativeRep(), issue, offsetOf(source, issue))
			diags.Errorf(at(offset), "invalid CEL: %s", message)
		}
		return compiled{}, diags
	}
	if got := checked.OutputType(); !got.IsExactType(want) && !got.IsExactType(cel.DynType) {
		diags.Errorf(at(0), "the expression gives %s; expected %s", got, want)
		return compiled{}, diags
	}
	mentions, diags := inspect(checked.NativeRep(), at)
	program, err := newProgram(checked)
	if err != nil {
		diags.Errorf(at(0), "%v", err)
		return compiled{}, diags
	}
	cost := leastCost(program)
	k.Work += cost / 2
	if cost > MaxCost {
		diags.Errorf(at(0), "the expression costs more than %d even on a node without labels; loop over less", MaxCost)
	}
	return compiled{source, program, mentions}, diags
}

// foreignSyntax rewords the parser's messages for other languages' operators.
var foreignSyntax = map[string]string{
	"mismatched input 'and' expecting <EOF>": `found "and"; expected &&`,
	"mismatched input 'or' expecting <EOF>":  `found "or"; expected ||`,
	"token recognition error at: '= '":       `found "="; expected ==`,
}

func offsetOf(source string, issue *cel.Error) int {
	offset, lines := max(0, issue.Location.Column()), strings.SplitAfter(source, "\n")
	for _, line := range lines[:min(max(0, issue.Location.Line()-1), len(lines))] {
		offset += utf8.RuneCountInString(line)
	}
	return offset
}

// reword improves the message for an unknown name. For node.lables, CEL itself would say that "node" is unknown.
func reword(parsed *ast.AST, issue *cel.Error, offset int) (int, string) {
	found := ast.MatchDescendants(ast.NavigateAST(parsed), func(e ast.NavigableExpr) bool { return e.ID() == issue.ExprID })
	if len(found) == 0 || !strings.HasPrefix(issue.Message, "undeclared reference") {
		return offset, issue.Message
	}
	switch e := found[0]; e.Kind() {
	case ast.IdentKind:
		name := e.AsIdent()
		if parent, ok := e.Parent(); ok && parent.Kind() == ast.SelectKind {
			name += "." + parent.AsSelect().FieldName()
		}
		if strings.HasPrefix(name, "node") {
			return offset, fmt.Sprintf("unknown name %q%s", name, yamldoc.Expected(name, slices.Sorted(maps.Keys(variables))))
		}
		return offset, fmt.Sprintf("unknown name %q; put text in quotes", name)
	case ast.CallKind:
		name, known := e.AsCall().FunctionName(), slices.Sorted(maps.Keys(environment().Functions()))
		return offset - len(name), fmt.Sprintf("unknown function %q%s", name, yamldoc.DidYouMean(name, known))
	}
	return offset, issue.Message
}
