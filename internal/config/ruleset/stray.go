package ruleset

import (
	"fmt"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
)

// expands notes that $(NAME) is at home in a field. Anywhere else it would reach the node as it is written.
func (c *checker) expands(at path) { c.expanded[fmt.Sprint(at)] = true }

// strayVariables reports each $(NAME) that nothing would replace. It is a Rule's last check.
func (c *checker) strayVariables() {
	reported := map[diag.Position]bool{}
	for _, d := range c.diags {
		reported[d.Position] = reported[d.Position] || !d.Warning
	}
	var visit func(at path, n *yaml.Node)
	visit = func(at path, n *yaml.Node) {
		for i, child := range n.Content {
			if n.Kind == yaml.SequenceNode {
				visit(append(at, i), child)
			} else if i%2 == 1 {
				visit(append(at, n.Content[i-1].Value), child)
			}
		}
		if len(c.diags) > yamldoc.MaxErrors && c.diags.HasErrors() {
			return
		}
		if name := c.strayVariable(at, n.Value); name != "" && !reported[c.source.At(at...)] {
			c.errorf(at, "$(%s) is not replaced here; variables work in images, module parameters, settings' values, a build's source and commands, "+
				"and a container's command, args and env", name)
		}
	}
	if root := c.source.Lookup(spec...); root != nil {
		visit(slices.Clone(spec), root)
	}
}

// strayVariable returns the first name in a field's text that was meant to be replaced and is not, or "".
func (c *checker) strayVariable(at path, text string) string {
	if !strings.Contains(text, "$(") {
		return ""
	}
	for end := range at {
		if c.expanded[fmt.Sprint(at[:end+1])] {
			return ""
		}
	}
	// Elsewhere, a name that is not the rule's may be for a shell or another program.
	inVolume := slices.Contains(at, any("volumes")) || slices.Contains(at, any("volumeMounts"))
	for _, found := range substitution.FindAllString(text, -1) {
		name, isVariable := strings.CutPrefix(strings.TrimSuffix(found, ")"), "$(")
		if isVariable && (inVolume || slices.Contains(c.variables, name)) && !c.kubeletExpands(at, name) {
			return name
		}
	}
	return ""
}

// kubeletExpands reports whether a field is a mount's subPathExpr or a probe's command, in a container whose env may have the name.
func (c *checker) kubeletExpands(at path, name string) bool {
	end := slices.IndexFunc(at, func(step any) bool {
		return step == "startupProbe" || step == "readinessProbe" || step == "livenessProbe"
	})
	switch {
	case at[len(at)-1] == "subPathExpr":
		// The kubelet has variables of its own, such as those of Services.
		if end = slices.Index(at, any("volumeMounts")); end < 0 || !slices.Contains(c.variables, name) {
			return true
		}
	case end < 0 || !slices.Contains(at[end:], any("exec")):
		return false
	}
	container := c.source.Lookup(at[:end]...)
	env := yamldoc.Field(container, "env")
	hasName := func(entry *yaml.Node) bool { return yamldoc.Text(yamldoc.Field(entry, "name")) == name }
	return yamldoc.Field(container, "envFrom") != nil || (env != nil && slices.ContainsFunc(env.Content, hasName))
}
