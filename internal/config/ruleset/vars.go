package ruleset

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/hwrules/hwrules/internal/config/expr"
	"github.com/hwrules/hwrules/internal/config/regexpsize"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
	"github.com/hwrules/hwrules/pkg/rule"
)

// builtIns are the variables that every rule has.
var builtIns = []string{"ARCH", "KERNEL_FULL_VERSION", "KERNEL_X", "KERNEL_XYZ", "KERNEL_Y", "KERNEL_Z"}

// maxVars bounds the CEL that one rule runs on each node.
const maxVars = 64

var (
	variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	substitution = regexp.MustCompile(`\$\$|\$\([^)]*\)`)
)

func (c *checker) vars(at path, vars map[string]rule.Var) []Var {
	names := sortedKeys(vars)
	c.variables, c.expanded = slices.Concat(names, builtIns), map[string]bool{}
	if len(names) > maxVars {
		c.errorf(at, "%d vars; expected at most %d", len(names), maxVars)
		return nil
	}
	var compiled []Var
	for _, name := range names {
		switch key := c.source.AtKey(at.in(name)...); {
		case slices.Contains(builtIns, name):
			c.diags.Errorf(key, "%s is built in; choose another name", name)
		case !variableName.MatchString(name):
			c.diags.Errorf(key, "invalid variable name %q; expected letters, digits and _, not starting with a digit", name)
		}
		compiled = append(compiled, c.variable(at.in(name), name, vars[name]))
	}
	return compiled
}

func (c *checker) variable(at path, name string, v rule.Var) Var {
	compiled := Var{Name: name}
	if v.Pattern != "" {
		compiled.Pattern = c.anchoredRegexp(at.in("pattern"), v.Pattern)
	}
	if compiled.Pattern != nil {
		steps, _ := regexpsize.Steps(v.Pattern) // It has compiled.
		compiled.MaxLength = expr.MaxWork / steps
	}
	switch {
	case (v.Value == nil) == (v.Expression == ""):
		c.errorf(at, "variable %s needs exactly one of value and expression", name)
	case v.Value != nil:
		compiled.Value = *v.Value
		if compiled.Pattern != nil && !compiled.Pattern.MatchString(*v.Value) {
			c.errorf(at.in("value"), "%q does not match the variable's pattern", *v.Value)
		}
	default:
		compiled.Expression = c.text(at.in("expression"), v.Expression)
		if v.Pattern == "" {
			c.errorf(at, "variable %s needs a pattern, such as '[0-9.]+', to limit what a node can put in it", name)
		}
	}
	return compiled
}

// anchoredRegexp compiles a pattern that must match a whole value. It returns nil after an error.
func (c *checker) anchoredRegexp(at path, pattern string) *regexp.Regexp {
	// The pattern is first compiled alone, since one like a)|(b would break out of the anchors.
	if c.regexp(at, pattern) == nil {
		return nil
	}
	anchored, err := regexp.Compile(`^(?:` + pattern + `)$`)
	if err != nil {
		c.errorf(at, `invalid regular expression; end each \Q with \E`)
	}
	return anchored
}

// checkVariables checks that every $(NAME) in a text is a known variable, and returns the text without them.
// It is not for fields that the kubelet expands too, where a name may be one of the container's own.
func (c *checker) checkVariables(at path, text string) string {
	c.expands(at)
	for _, span := range substitution.FindAllStringIndex(text, yamldoc.MaxErrors) {
		name, isVariable := strings.CutPrefix(text[span[0]:span[1]-1], "$(")
		if isVariable && !slices.Contains(c.variables, name) {
			pos := c.source.Within(len([]rune(text[:span[0]])), at...)
			c.diags.Errorf(pos, "unknown variable $(%s)%s", name, yamldoc.Expected(name, c.variables))
		}
	}
	return substitution.ReplaceAllString(text, "")
}

func (c *checker) image(at path, image string) {
	switch rest := yamldoc.Variable.ReplaceAllString(c.checkVariables(at, image), ""); {
	case image == "":
		c.errorf(at, "the container has no image")
	case strings.Contains(rest, "$"):
		c.errorf(at, "invalid image %q; write a variable as $(NAME)", image)
	case strings.ContainsFunc(rest, unicode.IsSpace) || strings.Contains(rest, "://"):
		c.errorf(at, "invalid image %q; expected one such as registry.example.com/name:tag", image)
	}
}
