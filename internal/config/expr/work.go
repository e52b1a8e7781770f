package expr

import (
	"regexp"
	"slices"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/interpreter"

	"github.com/hwrules/hwrules/internal/config/regexpsize"
)

// CEL charges for a call only after it has run, and one call can take gigabytes, as replace does on a long annotation.
// So the calls whose work can be far more than the size of their arguments are weighed before they run.

const (
	// MaxWork is about how many characters those calls may read or write in one evaluation.
	MaxWork = 20_000_000
	// elementWork is what visiting one element of a list or a map counts as.
	elementWork = 20
)

// workOf gives the work of each such function, from its arguments. The receiver is the first.
var workOf = map[string]func(args []ref.Val) int{
	"replace": func(args []ref.Val) int {
		return length(args[0]) + strings.Count(text(args[0]), text(args[1]))*length(args[2])
	},
	"join": func(args []ref.Val) int {
		return weight(args[0]) + elements(args[0])*length(args[len(args)-1])
	},
	"matches": func(args []ref.Val) int {
		steps, _ := regexpsize.Steps(text(args[1])) // The call itself reports an invalid pattern.
		return length(args[1])*elementWork + steps*(length(args[0])+elementWork)
	},
	"indexOf": searchWork, "lastIndexOf": searchWork,
	"distinct": pairWork, "sets.contains": pairWork, "sets.equivalent": pairWork, "sets.intersects": pairWork,
	"format": totalWeight, "flatten": totalWeight, "reverse": totalWeight, "slice": totalWeight,
	"sort": totalWeight, "@sortByAssociatedKeys": totalWeight,
	operators.Equals: comparisonWork, operators.NotEquals: comparisonWork, operators.In: comparisonWork,
}

func searchWork(args []ref.Val) int { return length(args[0]) * length(args[1]) }

func pairWork(args []ref.Val) int { return elements(args[0]) * weight(args[len(args)-1]) }

// comparisonWork leaves texts out, since CEL's own cost covers them.
func comparisonWork(args []ref.Val) int {
	return totalWeight(slices.DeleteFunc(slices.Clone(args), func(arg ref.Val) bool { return arg.Type() == types.StringType }))
}

func totalWeight(args []ref.Val) (total int) {
	for _, arg := range args {
		total += weight(arg)
	}
	return total
}

func text(value ref.Val) string {
	s, _ := value.(types.String)
	return string(s)
}

func length(value ref.Val) int { return len(text(value)) }

func elements(value ref.Val) int {
	list, ok := value.(traits.Lister)
	if !ok {
		return 0
	}
	// A list that has been doubled often enough has a size that overflows.
	return int(min(uint64(list.Size().(types.Int)), MaxWork))
}

// weight is the size of a value with all that it holds. It stops counting once that passes MaxWork.
func weight(value ref.Val) int { return addWeight(0, value) }

func addWeight(total int, value ref.Val) int {
	switch value := value.(type) {
	case filteredMap, lateLabels:
		// Its size is bounded by the node's, and looking up a key is the usual use.
		return total
	case *types.Optional:
		if value.HasValue() {
			return addWeight(total, value.GetValue())
		}
	case traits.Lister:
		total += elements(value) * elementWork
		for items := value.Iterator(); total <= MaxWork && items.HasNext() == types.True; {
			total = addWeight(total, items.Next())
		}
	case traits.Mapper:
		for keys := value.Iterator(); total <= MaxWork && keys.HasNext() == types.True; {
			key := keys.Next()
			total = addWeight(total+elementWork+length(key), value.Get(key))
		}
	}
	return total + length(value)
}

// weighedProgram gives each evaluation its own count of work.
type weighedProgram struct{ cel.Program }

func (p weighedProgram) Eval(input any) (ref.Val, *cel.EvalDetails, error) {
	own := *input.(*activation)
	return p.Program.Eval(&own)
}

// weighCalls replaces each call of a function in workOf.
func weighCalls(step interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	planned, ok := step.(interpreter.InterpretableCall)
	if !ok || workOf[planned.Function()] == nil {
		return step, nil
	}
	if planned.Function() == operators.In {
		// CEL's optimiser makes a set of a literal list, which is cheaper than anything here.
		if _, literal := planned.Args()[1].(interpreter.InterpretableConst); literal {
			return step, nil
		}
	}
	c := &weighedCall{InterpretableCall: planned, work: workOf[planned.Function()]}
	if planned.Function() == "matches" {
		if literal, ok := planned.Args()[1].(interpreter.InterpretableConst); ok {
			return c, c.precompile(text(literal.Value()))
		}
	}
	var err error
	c.run, err = implementationOf(planned.Function(), planned.OverloadID())
	return c, err
}

// weighedCall evaluates a call's arguments, and goes on to the function only if its work is within the limit.
type weighedCall struct {
	interpreter.InterpretableCall
	work func([]ref.Val) int
	run  func(...ref.Val) ref.Val
}

func (c *weighedCall) precompile(pattern string) error {
	re, err := regexp.Compile(pattern)
	steps, _ := regexpsize.Steps(pattern)
	c.work = func(args []ref.Val) int { return steps * length(args[0]) }
	c.run = func(args ...ref.Val) ref.Val {
		if args[0].Type() != types.StringType {
			return types.NoSuchOverloadErr()
		}
		return types.Bool(re.MatchString(text(args[0])))
	}
	return err
}

// Args hides that an argument is a literal, because CEL's optimiser would then replace this call with an unweighed one.
func (c *weighedCall) Args() []interpreter.InterpretableV2 {
	type opaque struct{ interpreter.InterpretableV2 }
	args := slices.Clone(c.InterpretableCall.Args())
	for i, arg := range args {
		args[i] = opaque{arg}
	}
	return args
}

func (c *weighedCall) Eval(vars interpreter.Activation) ref.Val {
	return c.Exec(interpreter.AsFrame(vars))
}

func (c *weighedCall) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	var args []ref.Val
	for _, arg := range c.InterpretableCall.Args() {
		args = append(args, arg.Exec(frame))
	}
	if i := slices.IndexFunc(args, types.IsUnknownOrError); i >= 0 {
		return args[i]
	}
	resolved, _ := frame.ResolveName(self)
	node := resolved.(*Node)
	if node.work <= MaxWork {
		node.work += c.work(args)
	}
	if node.work > MaxWork {
		return types.NewErr("%s would take the expression past %d characters of work; use it on less text", strings.Trim(c.Function(), "_@"), MaxWork)
	}
	return types.LabelErrNode(c.ID(), c.run(args...))
}

// implementationOf returns CEL's own code for a function. Without an overload, that chooses one by the arguments' types.
func implementationOf(function, overload string) (func(...ref.Val) ref.Val, error) {
	switch function {
	case operators.Equals:
		return func(args ...ref.Val) ref.Val { return types.Equal(args[0], args[1]) }, nil
	case operators.NotEquals:
		return func(args ...ref.Val) ref.Val { return types.Bool(types.Equal(args[0], args[1]) != types.True) }, nil
	}
	bindings, err := environment().Functions()[function].Bindings()
	if err != nil {
		return nil, err
	}
	chosen := bindings[len(bindings)-1]
	for _, binding := range bindings {
		if binding.Operator == overload {
			chosen = binding
		}
	}
	return func(args ...ref.Val) ref.Val {
		switch {
		case chosen.OperandTrait != 0 && !args[0].Type().HasTrait(chosen.OperandTrait):
			return types.NoSuchOverloadErr()
		case len(args) == 1 && chosen.Unary != nil:
			return chosen.Unary(args[0])
		case len(args) == 2 && chosen.Binary != nil:
			return chosen.Binary(args[0], args[1])
		}
		return chosen.Function(args...)
	}, nil
}
