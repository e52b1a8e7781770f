package ruleset

import (
	"cmp"
	"errors"
	"maps"
	"regexp"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/hwrules/hwrules/internal/diag"
	"github.com/hwrules/hwrules/internal/expr"
	"github.com/hwrules/hwrules/internal/yamldoc"
	"github.com/hwrules/hwrules/pkg/device"
)

// checker checks and compiles one document.
type checker struct {
	source   *yamldoc.Document
	document *Document
	diags    diag.List
	// variables are the names that $(NAME) may use.
	variables []string
}

// path leads to a field, by keys and indexes.
type path []any

var spec = path{"spec"}

func (p path) in(steps ...any) path { return slices.Concat(p, steps) }

func (c *checker) has(at path) bool { return c.source.Lookup(at...) != nil }

func (c *checker) errorf(at path, format string, args ...any) {
	// Finding a place takes a search, so a document of nothing but errors must not find them all.
	if len(c.diags) < yamldoc.MaxErrors || !c.diags.HasErrors() {
		c.diags.Errorf(c.source.At(at...), format, args...)
	}
}

func (c *checker) warnf(at path, format string, args ...any) {
	c.diags.Warnf(c.source.At(at...), format, args...)
}

// oneOf checks a field that is absent or has one of a few values.
func oneOf[T ~string](c *checker, at path, value T, allowed ...string) {
	if value != "" && !slices.Contains(allowed, string(value)) {
		c.errorf(at, "unknown %s %q%s", at[len(at)-1], value, yamldoc.Expected(string(value), allowed))
	}
}

// count checks a number of nodes or a percentage of them, and turns a quoted number into a number.
func (c *checker) count(at path, value *intstr.IntOrString, least int) {
	if value == nil {
		return
	}
	digits, percent := strings.CutSuffix(value.String(), "%")
	n, err := strconv.ParseInt(digits, 10, 32)
	switch {
	case err != nil || int(n) < least || percent && n > 100:
		c.errorf(at, "%s is %q; expected a whole number from %d, or a percentage from %[3]d%% to 100%%", at[len(at)-1], value, least)
	case !percent:
		*value = intstr.FromInt32(int32(n))
	}
}

// maxPattern bounds the time and memory that compiling a regular expression takes.
const maxPattern = 1024

func (c *checker) regexp(at path, pattern string) *regexp.Regexp {
	if len(pattern) > maxPattern {
		c.errorf(at, "the regular expression has %d characters; expected at most %d", len(pattern), maxPattern)
		return nil
	}
	compiled, err := regexp.Compile(pattern)
	if problem, ok := errors.AsType[*syntax.Error](err); ok {
		c.errorf(at, "invalid regular expression: %s: `%s`", problem.Code, problem.Expr)
	}
	return compiled
}

func (c *checker) condition(at path, source string) *expr.Condition {
	compiled, diags := expr.CompileCondition(source, c.locate(at))
	if c.diags = append(c.diags, diags...); compiled != nil {
		c.mention(at, compiled.Mentions())
	}
	return compiled
}

func (c *checker) text(at path, source string) *expr.Text {
	compiled, diags := expr.CompileText(source, c.locate(at))
	if c.diags = append(c.diags, diags...); compiled != nil {
		c.mention(at, compiled.Mentions())
	}
	return compiled
}

func (c *checker) locate(at path) expr.Locate {
	return func(offset int) diag.Position { return c.source.Within(offset, at...) }
}

func (c *checker) mention(at path, mentions expr.Mentions) {
	c.document.labelKeys = append(c.document.labelKeys, mentions.Strings...)
	for _, name := range mentions.Devices {
		c.refer(reference{ID: ID{device.Kind, name.Value}, pos: c.source.Within(name.Offset, at...), optional: true})
	}
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// sorted puts diagnostics in the order of reading, and drops those that an alias repeats.
func sorted(diags diag.List) diag.List {
	slices.SortStableFunc(diags, func(a, b diag.Diagnostic) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
	})
	return slices.Compact(diags)
}
