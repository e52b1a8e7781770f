package yamldoc

import (
	"bytes"
	"math"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/hwrules/hwrules/internal/config/diag"
)

// Flux substitutes ${NAME} in a manifest's text before it applies it. So in a repository, one may stand where YAML allows no braces,
// as in {value: ${NAME}}. While the text is parsed, each character of a variable is moved into Unicode's private use area.

const privateUse = 0xE000

var (
	// Variable matches ${NAME}, with any of the shell's modifiers that YAML would read as plain text.
	Variable       = regexp.MustCompile(`\$\{[A-Za-z_]\w*(?:[-:#%/^,=][!#-&(-\[\]-z|~]*)?\}`)
	maskedVariable = regexp.MustCompile(`\x{E024}\x{E07B}[\x{E021}-\x{E07E}]*?\x{E07D}`)
	withDefault    = regexp.MustCompile(`\$\{\w+(?::=|:-|=)([^{}]*)\}`)
)

func maskVariables(text []byte) []byte {
	return Variable.ReplaceAllFunc(text, func(variable []byte) []byte {
		return bytes.Map(func(c rune) rune { return c + privateUse }, variable)
	})
}

// unmask restores a scalar's variables, and remembers that it has some. One that was written with escapes, as "\x24{NAME}", has none.
func (s *source) unmask(n *yaml.Node) {
	if !strings.ContainsRune(n.Value, privateUse+'$') {
		return
	}
	n.Value = maskedVariable.ReplaceAllStringFunc(n.Value, func(variable string) string {
		return strings.Map(func(c rune) rune { return c - privateUse }, variable)
	})
	if s.withVariables == nil {
		s.withVariables = map[*yaml.Node]bool{}
	}
	s.withVariables[n] = true
}

// Use is a key or a value in which there is a variable.
type Use struct {
	Path []any
	// Name is the first variable, as it is written, and Pos is its place.
	Name string
	Pos  diag.Position

	node *yaml.Node
	// Diagnostics from start, and before end, are about this value or its key.
	start, end diag.Position
}

// Covers reports whether a place is in the value or its key.
func (u Use) Covers(at diag.Position) bool { return u.start.Compare(at) <= 0 && at.Compare(u.end) < 0 }

// Text is the whole key or value.
func (u Use) Text() string { return u.node.Value }

// TakeDefaults replaces each variable that has a default, as in ${NAME:=1}, with that.
func (u Use) TakeDefaults() {
	if value := withDefault.ReplaceAllString(u.node.Value, "$1"); value != u.node.Value {
		u.node.Value, u.node.Tag = value, "" // YAML then decides anew whether it is a number.
	}
}

// Variables returns the uses in a document, in order.
func (d *Document) Variables() []Use {
	if len(d.src.withVariables) == 0 {
		return nil
	}
	var uses []Use
	var places []diag.Position
	var visit func(path []any, key, n *yaml.Node)
	visit = func(path []any, key, n *yaml.Node) {
		places = append(places, d.src.at(n))
		if found := Variable.FindStringIndex(n.Value); found != nil && d.src.withVariables[n] {
			use := Use{Path: slices.Clone(path), Name: n.Value[found[0]:found[1]], Pos: d.src.at(n), node: n, start: d.src.at(key)}
			if d.Lookup(path...) == n && len(uses) < MaxErrors {
				use.Pos = d.Within(len([]rune(n.Value[:found[0]])), path...)
			}
			uses = append(uses, use)
		}
		for i, child := range n.Content {
			if n.Kind == yaml.SequenceNode {
				visit(append(path, i), child, child)
			} else {
				key := n.Content[i-i%2]
				visit(append(path, key.Value), key, child)
			}
		}
	}
	visit(nil, d.Node, d.Node)

	slices.SortFunc(places, diag.Position.Compare)
	places = append(slices.Compact(places), diag.Position{File: d.src.file, Line: math.MaxInt})
	for i, use := range uses {
		own, _ := slices.BinarySearchFunc(places, d.src.at(use.node), diag.Position.Compare)
		uses[i].end = places[own+1]
		// An alias stands before its key.
		uses[i].start = slices.MinFunc([]diag.Position{use.start, places[own]}, diag.Position.Compare)
	}
	return uses
}
