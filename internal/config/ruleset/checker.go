package ruleset

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/config/expr"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
)

// checker checks and compiles one document.
type checker struct {
	source   *yamldoc.Document
	document *Document
	diags    diag.List
	// compiler is shared by the file's documents.
	compiler *expr.Compiler
	// variables are the names that $(NAME) may use.
	variables []string
	// expanded holds the paths, as text, at and below which $(NAME) is replaced or has a meaning of its own.
	expanded map[string]bool
}

// path leads to a field, by keys and indexes.
type path []any

var spec = path{"spec"}

func (p path) in(steps ...any) path { return slices.Concat(p, steps) }

func (c *checker) has(at path) bool { return c.source.Lookup(at...) != nil }

func (c *checker) errorf(at path, format string, args ...any) {
	c.diags.Errorf(c.source.At(at...), format, args...)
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

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// sortDiagnostics orders diagnostics by position, and drops the duplicates that a YAML alias causes.
func sortDiagnostics(diags diag.List) diag.List {
	slices.SortStableFunc(diags, func(a, b diag.Diagnostic) int { return a.Compare(b.Position) })
	return slices.Compact(diags)
}

// truncateDiagnostics cuts the list to about MaxErrors. If it is too long and has errors, the warnings are dropped first.
func truncateDiagnostics(diags diag.List) diag.List {
	if diags = sortDiagnostics(diags); len(diags) > yamldoc.MaxErrors && diags.HasErrors() {
		isCertain := diags.UnresolvedAsNotes().HasErrors()
		diags = slices.DeleteFunc(diags, func(d diag.Diagnostic) bool { return d.Warning || (d.Unresolved && isCertain) })
	}
	if len(diags) <= yamldoc.MaxErrors+1 {
		return diags
	}
	diags[yamldoc.MaxErrors].Message = "more follow, from here on"
	return diags[:yamldoc.MaxErrors+1]
}
