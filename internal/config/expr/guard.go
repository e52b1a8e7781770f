package expr

import (
	"cmp"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
)

// Guard names a device without which the condition is false, or is "".
func (c *Condition) Guard() string { return c.guard }

// guardOf finds a hasDevice('…') among the operands of an expression's outermost &&.
// A false operand decides an &&, even if another one fails or would run past the cost limit.
func guardOf(e ast.Expr) string {
	switch call := e.AsCall(); call.FunctionName() {
	case operators.LogicalAnd:
		return cmp.Or(guardOf(call.Args()[0]), guardOf(call.Args()[1]))
	case "hasDevice":
		name, _ := call.Args()[0].AsLiteral().(types.String)
		return string(name)
	}
	return ""
}
