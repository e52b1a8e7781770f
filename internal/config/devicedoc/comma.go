package devicedoc

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
)

// Between [ ] or { }, YAML ends unquoted text at a comma. This file finds the pieces and says how to join them.

const splitAtComma = "YAML splits unquoted text at a comma; write %q, with the quotes"

var (
	// A compatible string without a maker nearly always has a hyphen, as gpio-keys has, or a digit, as ns16550a has.
	makerPrefix    = regexp.MustCompile(`^[a-zA-Z]+$`)
	makerlessWords = []string{"syscon", "ramoops", "cache", "isa", "pci"}
	legalForm      = regexp.MustCompile(`(?i)^(inc|ltd|llc|co|corp|gmbh|limited)\.?$`)
)

// isSplitValue reports whether the second of two neighbours in a list is the rest of the first.
// It goes by their text, not their spacing, since a formatter may have rewritten the list.
func isSplitValue(name, first, second string) bool {
	switch name {
	case "compatible":
		return makerPrefix.MatchString(first) && !slices.Contains(makerlessWords, first) && second != "" && !strings.Contains(second, ",")
	case "manufacturer", "productName":
		return legalForm.MatchString(second)
	case "path":
		return strings.HasPrefix(first, "/dev/dma_heap/") && second != "" && !strings.HasPrefix(second, "/")
	}
	return false
}

func (c *checker) reportSplitValue(name, first, second string, here fieldPath) {
	report := c.Warnf
	if name == "path" {
		// The second piece is no path, so the Device would not compile.
		report = c.Errorf
	}
	report(here.pos(), "%s %q and %q are read as two values: "+splitAtComma, name, first, second, rejoin(name, first, second))
}

func rejoin(name, first, second string) string {
	if name == "manufacturer" || name == "productName" {
		return first + ", " + second
	}
	return first + "," + second
}

var textFields = []string{"compatible", "manufacturer", "productName", "serial", "path"}

// explainSplitKeys adds the cause to each error at a key that is really the rest of the text before it.
func explainSplitKeys(n *yaml.Node, diags diag.List) {
	for _, child := range n.Content {
		explainSplitKeys(child, diags)
	}
	if n.Kind != yaml.MappingNode || n.Style&yaml.FlowStyle == 0 {
		return
	}
	for i := 2; i < len(n.Content); i += 2 {
		name, text, key, value := n.Content[i-2].Value, n.Content[i-1], n.Content[i], n.Content[i+1]
		if !slices.Contains(textFields, name) || text.Kind != yaml.ScalarNode || text.Style != 0 || !yamldoc.IsNull(value) {
			continue
		}
		hint := "; " + fmt.Sprintf(splitAtComma, rejoin(name, text.Value, key.Value))
		for j, d := range diags {
			// An alias brings the same key here again.
			if d.Line == key.Line && d.Column == key.Column && !strings.HasSuffix(d.Message, hint) {
				diags[j].Message += hint
			}
		}
	}
}
