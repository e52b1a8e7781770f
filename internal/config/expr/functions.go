package expr

import (
	"slices"
	"strconv"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/interpreter"

	"github.com/hwrules/hwrules/pkg/label"
)

// function is one of hwrules' own. All take one or two strings, and read the node.
type function struct {
	result  *types.Type
	arities []int
	// readsLabel means that the key is that of a label.
	readsLabel bool
	// key works out what to look up, which is done once when the arguments are literals.
	key  func(first, second string) string
	read func(node *Node, key, second string) ref.Val
}

func firstArgument(first, _ string) string { return first }

var functions = map[string]function{
	"hasDevice": {
		types.BoolType, []int{1}, true,
		func(name, _ string) string { return label.DevicePrefix + name },
		func(node *Node, key, _ string) ref.Val { return types.Bool(node.Labels[key] == "true") },
	},
	"deviceCount": {
		types.IntType, []int{1}, true,
		func(name, _ string) string { return label.DevicePrefix + name + ".count" },
		deviceCount,
	},
	"deviceAttribute": {
		types.StringType, []int{2}, true,
		func(name, attribute string) string { return label.DevicePrefix + name + "." + attribute },
		func(node *Node, key, _ string) ref.Val { return types.String(node.Labels[key]) },
	},
	"label": {
		types.StringType, []int{1, 2}, true, firstArgument,
		func(node *Node, key, fallback string) ref.Val { return valueOr(node.Labels, key, fallback) },
	},
	"annotation": {
		types.StringType, []int{1, 2}, false, firstArgument,
		func(node *Node, key, fallback string) ref.Val { return valueOr(node.Annotations, key, fallback) },
	},
	"condition": {
		types.BoolType, []int{1}, false, firstArgument,
		func(node *Node, kind, _ string) ref.Val {
			// No rule is judged on a node that is not Ready.
			return types.Bool(kind == "Ready" || slices.Contains(node.Conditions, kind))
		},
	},
	"kernelAtLeast": {types.BoolType, []int{1}, false, firstArgument, kernelAtLeast},
}

func valueOr(entries filteredMap, key, fallback string) ref.Val {
	if value, ok := entries.lookup(key); ok {
		return types.String(value)
	}
	return types.String(fallback)
}

func deviceCount(node *Node, key, _ string) ref.Val {
	value, ok := node.Labels[key]
	if !ok {
		return types.IntZero
	}
	count, err := strconv.Atoi(value)
	if err != nil {
		return types.NewErr("label %s is %q; expected a number", key, value)
	}
	return types.Int(count)
}

func kernelAtLeast(node *Node, want, _ string) ref.Val {
	have := node.Kernel
	if !startsWithDigit(want) {
		return types.NewErr("kernelAtLeast(%q): expected a version such as '5.10'", want)
	}
	if !startsWithDigit(have) {
		return types.NewErr("the node's kernel is %q; expected a version such as 6.6.31", have)
	}
	for startsWithDigit(want) {
		var wanted, had int
		wanted, want = cutNumber(want)
		had, have = cutNumber(have)
		if had != wanted {
			return types.Bool(had > wanted)
		}
	}
	return types.True
}

func startsWithDigit(s string) bool { return s != "" && '0' <= s[0] && s[0] <= '9' }

// cutNumber takes the next of a release's leading numbers, which are 0 once they have run out.
func cutNumber(release string) (number int, rest string) {
	if !startsWithDigit(release) {
		return 0, ""
	}
	for rest = release; startsWithDigit(rest); rest = rest[1:] {
		number = min(number*10+int(rest[0]-'0'), 1e8)
	}
	if rest != "" && (rest[0] == '.' || rest[0] == '-') {
		return number, rest[1:]
	}
	return number, ""
}

// bind supplies the functions. CEL's own bindings see only their arguments, and these need the node.
func bind(step interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	planned, ok := step.(interpreter.InterpretableCall)
	if !ok {
		return step, nil
	}
	fn, ok := functions[planned.Function()]
	if !ok {
		return step, nil
	}
	c := &call{InterpretableCall: planned, function: fn, args: planned.Args()}
	var literals [2]string
	for i, arg := range c.args {
		constant, ok := arg.(interpreter.InterpretableConst)
		if !ok {
			return c, nil
		}
		text, ok := constant.Value().Value().(string)
		if !ok {
			return c, nil
		}
		literals[i] = text
	}
	c.literal = true
	c.literalKey, c.literalSecond = fn.key(literals[0], literals[1]), literals[1]
	return c, nil
}

type call struct {
	interpreter.InterpretableCall
	function
	args                      []interpreter.InterpretableV2
	literal                   bool
	literalKey, literalSecond string
}

func (c *call) Eval(vars interpreter.Activation) ref.Val { return c.Exec(interpreter.AsFrame(vars)) }

func (c *call) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	resolved, _ := frame.ResolveName(self)
	node := resolved.(*Node)
	if c.literal {
		return c.answer(node, c.literalKey, c.literalSecond)
	}
	var args [2]string
	for i, arg := range c.args {
		value := arg.Exec(frame)
		text, ok := value.(types.String)
		if !ok {
			return types.MaybeNoSuchOverloadErr(value)
		}
		args[i] = string(text)
	}
	return c.answer(node, c.key(args[0], args[1]), args[1])
}

func (c *call) answer(node *Node, key, second string) ref.Val {
	if c.readsLabel && node.AwaitsLabel(key) {
		return lateLabelError(key)
	}
	return c.read(node, key, second)
}
