package expr

import (
	"fmt"
	"slices"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/checker"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/ext"
)

// Limits on one expression.
const (
	// MaxLength counts characters.
	MaxLength = 4096
	// MaxCost is in CEL's units, about one per operation.
	MaxCost  = 50_000
	maxDepth = 32
)

// Sizes that a node is taken to stay within when an expression's cost is estimated.
const (
	maxEntries    = 500
	maxKey        = 317
	maxLabelValue = 63
	maxAnnotation = 256 << 10
)

var stringMap = cel.MapType(cel.StringType, cel.StringType)

var variables = map[string]*cel.Type{
	"node.name":        cel.StringType,
	"node.labels":      stringMap,
	"node.annotations": stringMap,
	"node.kernel":      cel.StringType,
	"node.arch":        cel.StringType,
	"node.osImage":     cel.StringType,
}

var environment = sync.OnceValue(func() *cel.Env {
	options := []cel.EnvOption{
		cel.OptionalTypes(), ext.Strings(), ext.Lists(), ext.Sets(),
		cel.CrossTypeNumericComparisons(true),
		cel.ParserRecursionLimit(maxDepth),
		cel.ASTValidators(cel.ValidateRegexLiterals()),
	}
	for name, kind := range variables {
		options = append(options, cel.Variable(name, kind))
	}
	for name, fn := range functions {
		for _, arity := range fn.arities {
			args := slices.Repeat([]*cel.Type{cel.StringType}, arity)
			options = append(options, cel.Function(name, cel.Overload(fmt.Sprint(name, "_", arity), args, fn.result)))
		}
	}
	env, err := cel.NewEnv(options...)
	if err != nil {
		panic(err) // The options are constant.
	}
	return env
})

// newProgram makes a checked expression runnable. Counting cost makes evaluation five times slower,
// so it is left to expressions that might pass the limit.
func newProgram(checked *cel.Ast) (cel.Program, error) {
	cost, err := environment().EstimateCost(checked, nodeSizes{})
	if err != nil {
		return nil, err
	}
	options := []cel.ProgramOption{cel.CustomDecoratorV2(bind), cel.EvalOptions(cel.OptOptimize)}
	if cost.Max <= MaxCost && len(ast.MatchDescendants(ast.NavigateAST(checked.NativeRep()), escapesEstimate)) == 0 {
		return environment().Program(checked, options...)
	}
	program, err := environment().Program(checked, append(options, cel.CostLimit(MaxCost), cel.CustomDecoratorV2(weighCalls))...)
	return weighedProgram{program}, err
}

// escapesEstimate finds what can give a far larger value than CEL estimates. A loop can name a value and so double it,
// and join and format go by the length of a list, not by what it holds.
func escapesEstimate(e ast.NavigableExpr) bool {
	if e.Kind() == ast.CallKind {
		return slices.Contains([]string{"join", "format", "flatten"}, e.AsCall().FunctionName())
	}
	return e.Kind() == ast.ComprehensionKind
}

// leastCost measures a program's cost on an empty node, because the lower bound that CEL estimates is too low to be useful.
// It returns 0 for a program that does not count its cost.
func leastCost(program cel.Program) int {
	_, details, _ := program.Eval(&activation{})
	if details == nil || details.ActualCost() == nil {
		return 0
	}
	return int(min(*details.ActualCost(), MaxCost+1))
}

type nodeSizes struct{}

func (nodeSizes) EstimateSize(element checker.AstNode) *checker.SizeEstimate {
	path := element.Path()
	switch {
	case len(path) == 0 || variables[path[0]] == nil:
		return nil
	case len(path) == 1 && variables[path[0]] == stringMap:
		return &checker.SizeEstimate{Max: maxEntries}
	case path[0] == "node.annotations" && path[1] != "@keys":
		return &checker.SizeEstimate{Max: maxAnnotation}
	}
	return &checker.SizeEstimate{Max: maxKey}
}

func (nodeSizes) EstimateCallCost(name, _ string, _ *checker.AstNode, args []checker.AstNode) *checker.CallEstimate {
	if _, ok := functions[name]; !ok {
		return nil
	}
	size := checker.SizeEstimate{Max: maxLabelValue}
	if name == "annotation" {
		size.Max = maxAnnotation
	}
	if len(args) == 2 {
		fallback := checker.UnknownSizeEstimate()
		if known := args[1].ComputedSize(); known != nil {
			fallback = *known
		}
		size = size.Union(fallback)
	}
	return &checker.CallEstimate{CostEstimate: checker.FixedCostEstimate(1), ResultSize: &size}
}
