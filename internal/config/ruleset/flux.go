package ruleset

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
	"github.com/hwrules/hwrules/pkg/device"
)

// A ${NAME} in a repository is for Flux to substitute. One that reaches the cluster was missed, and would be taken as text.

// shellFields hold text for other programs, to which ${NAME} means something of their own.
var shellFields = []string{"command", "args", "env", "setup", "patches", "annotations"}

// userMaps have keys of the user's choosing, which may be spelt like those.
var userMaps = []string{"vars", "parameters", "matchLabels", "nodeSelector", "labels", "mode", "attributes"}

func isForShell(use yamldoc.Use) bool {
	for _, step := range use.Path {
		if key, _ := step.(string); slices.Contains(shellFields, key) || slices.Contains(userMaps, key) {
			return slices.Contains(shellFields, key)
		}
	}
	return false
}

func (c *checker) fluxVariables() []yamldoc.Use {
	return slices.DeleteFunc(c.source.Variables(), isForShell)
}

// checkApplied is check for a document that has reached the cluster.
func (c *checker) checkApplied() {
	uses := c.fluxVariables()
	c.check()
	if len(uses) == 0 {
		return
	}
	c.diags = slices.DeleteFunc(c.diags, func(d diag.Diagnostic) bool { return c.blamed(uses, d) != nil })
	for _, use := range uses[:min(len(uses), yamldoc.MaxErrors+1)] {
		if own := c.ownVariable(use); own != "" {
			c.diags.Errorf(use.Pos, writeOwnVariable, use.Name, own)
			continue
		}
		c.diags.Errorf(use.Pos, `%s has not been substituted; check the Flux Kustomization's postBuild, or write a $ that is meant as "\x24"`, use.Name)
	}
}

// checkOffline is check for a document that Flux may yet change. If the document makes no sense without some variable's value,
// that is one Unresolved error, in place of those that follow from it.
func (c *checker) checkOffline() {
	written := c.fluxVariables()
	for _, use := range written {
		use.TakeDefaults()
	}
	c.document.Name = yamldoc.Text(c.source.Lookup("metadata", "name"))
	c.source.Name = c.document.Name

	var needed *yamldoc.Use
	uses := c.source.Variables()
	c.source.Excuse = func(d diag.Diagnostic) bool {
		use := c.blamed(uses, d)
		if needed == nil && !d.Warning {
			needed = use
		}
		return use != nil
	}
	c.check()
	c.diags = slices.DeleteFunc(c.diags, c.source.Excuse)
	c.document.references = slices.DeleteFunc(c.document.references, func(r reference) bool {
		hasVariable := yamldoc.Variable.MatchString(r.Name) || (r.value != nil && yamldoc.Variable.MatchString(*r.value))
		return hasVariable && c.source.Excuse(diag.Diagnostic{Position: r.pos})
	})

	if needed != nil {
		c.diags = append(c.diags, diag.Diagnostic{Position: needed.Pos, Unresolved: true, Message: fmt.Sprintf(
			"%s is for Flux to substitute, and no node can be planned without it; for that, give it a default, or use flux envsubst", needed.Name)})
		c.keepDevice()
	} else if i := slices.IndexFunc(uses, func(use yamldoc.Use) bool { return !isForShell(use) }); i >= 0 {
		c.diags.Notef(uses[i].Pos, "%s is for Flux to substitute, and is taken as text here", uses[i].Name)
	}
	for _, use := range written[:min(len(written), yamldoc.MaxErrors)] {
		if own := c.ownVariable(use); own != "" {
			c.diags.Warnf(use.Pos, writeOwnVariable, use.Name, own)
		}
	}
	if len(written) > 0 {
		c.warnOfEscapes(nil, c.source.Node)
	}
}

const writeOwnVariable = "%s is not this rule's variable; write that as $(%s)"

// ownVariable returns the name of the rule's own variable that a use was probably meant for, or "".
func (c *checker) ownVariable(use yamldoc.Use) string {
	if name := strings.Trim(use.Name, "${}"); slices.Contains(c.variables, name) && !slices.Contains(use.Path, any("vars")) {
		return name
	}
	return ""
}

// blamed returns the use of a variable that a diagnostic is about, or nil.
func (c *checker) blamed(uses []yamldoc.Use, d diag.Diagnostic) *yamldoc.Use {
	i := slices.IndexFunc(uses, func(use yamldoc.Use) bool { return use.Covers(d.Position) })
	if i < 0 || isWrongAnyway(d, uses[i].Text()) {
		return nil
	}
	return &uses[i]
}

var celString = regexp.MustCompile(`'[^']*'|"[^"]*"`)

// isWrongAnyway reports whether no value of the variables in a text could mend a fault.
func isWrongAnyway(d diag.Diagnostic, text string) bool {
	switch {
	case strings.HasPrefix(d.Message, "invalid CEL"):
		return !yamldoc.Variable.MatchString(celString.ReplaceAllString(text, ""))
	case strings.Contains(d.Message, "; expected a mapping"):
		return yamldoc.Variable.FindString(text) != text
	}
	return strings.HasPrefix(d.Message, "unknown field ") || strings.HasPrefix(d.Message, "unknown variable $(")
}

// keepDevice lets other documents name a Device that could not be checked whole.
func (c *checker) keepDevice() {
	if d := new(device.Device); c.document.Kind == device.Kind && !c.source.Decode(d).HasErrors() {
		c.document.Device = d
		c.fingerprint(d.Spec)
	}
}

// lostEscape matches two dollars before a name in brackets, but not four.
var lostEscape = regexp.MustCompile(`(?:^|[^$])\$\$\((\w+)\)`)

// warnOfEscapes is for a document that Flux substitutes, which also turns each $$ into $.
func (c *checker) warnOfEscapes(at path, n *yaml.Node) {
	for i, child := range n.Content {
		if n.Kind == yaml.SequenceNode {
			c.warnOfEscapes(append(at, i), child)
		} else if i%2 == 1 {
			c.warnOfEscapes(append(at, n.Content[i-1].Value), child)
		}
	}
	if found := lostEscape.FindStringSubmatch(n.Value); found != nil && slices.Contains(c.variables, found[1]) {
		c.warnf(at, "Flux turns $$ into $, so $(%s) would be replaced after all; write $$$$(%[1]s)", found[1])
	}
}
