package ruleset

import (
	"errors"
	"regexp"
	"regexp/syntax"
	"slices"

	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/config/expr"
	"github.com/hwrules/hwrules/internal/config/regexpsize"
	"github.com/hwrules/hwrules/pkg/device"
)

// maxWork is how much one file may have compiled, in characters of CEL. It takes about half a second.
const maxWork = 100_000

// withinWorkLimit reports whether the file is still within maxWork, and adds an error if it is the first thing wrong.
func (c *checker) withinWorkLimit(at path) bool {
	if c.compiler.Work > maxWork && !c.diags.HasErrors() {
		c.errorf(at, "the file has more than %d characters of CEL, or their like in loops and regular expressions; split it", maxWork)
	}
	return c.compiler.Work <= maxWork
}

// maxPattern bounds the time and memory that compiling a regular expression takes.
const maxPattern = 1024

func (c *checker) regexp(at path, pattern string) *regexp.Regexp {
	if len(pattern) > maxPattern {
		c.errorf(at, "the regular expression has %d characters; expected at most %d", len(pattern), maxPattern)
		return nil
	}
	steps, err := regexpsize.Steps(pattern)
	if problem, ok := errors.AsType[*syntax.Error](err); ok {
		c.errorf(at, "invalid regular expression: %s: `%s`", problem.Code, problem.Expr)
		return nil
	}
	// A step of a regular expression takes a tenth of the time that a character of CEL does.
	c.compiler.Work += steps / 10
	if !c.withinWorkLimit(at) {
		return nil
	}
	return regexp.MustCompile(pattern)
}

func (c *checker) condition(at path, source string) *expr.Condition {
	if !c.withinWorkLimit(at) {
		return nil
	}
	compiled, diags := c.compiler.Condition(source, c.locate(at))
	c.diags = append(c.diags, diags...)
	if compiled != nil {
		c.addMentions(at, compiled.Mentions())
	}
	return compiled
}

func (c *checker) text(at path, source string) *expr.Text {
	if !c.withinWorkLimit(at) {
		return nil
	}
	compiled, diags := c.compiler.Text(source, c.locate(at))
	c.diags = append(c.diags, diags...)
	if compiled != nil {
		c.addMentions(at, compiled.Mentions())
	}
	return compiled
}

func (c *checker) locate(at path) expr.Locate {
	return func(offset int) diag.Position { return c.source.Within(offset, at...) }
}

func (c *checker) addMentions(at path, mentions expr.Mentions) {
	c.document.labelKeys = append(c.document.labelKeys, mentions.Strings...)
	// A monitor's alarm must not unload a driver or change a mode.
	if len(mentions.Conditions) > 0 && !slices.Equal(at, healthyField) {
		c.diags.Errorf(c.source.Within(mentions.Conditions[0].Offset, at...), "condition() works only in a Rule's healthy")
	}
	for _, name := range mentions.Devices {
		c.addReference(reference{ID: ID{device.Kind, name.Value}, pos: c.source.Within(name.Offset, at...), optional: true})
	}
	for _, a := range mentions.Attributes {
		c.addReference(reference{ID: ID{device.Kind, a.Device}, pos: c.source.Within(a.Name.Offset, at...), attribute: &a.Name.Value})
	}
}
