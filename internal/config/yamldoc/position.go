package yamldoc

import (
	"strings"
	"sync"
	"unicode"

	"gopkg.in/yaml.v3"

	"github.com/hwrules/hwrules/internal/config/diag"
)

// source is the text that nodes' lines and columns refer to. That of a Walk has only the file's name.
type source struct {
	file  string
	text  []byte
	split sync.Once
	lines [][]rune
	// withVariables holds the scalars that have a Variable in the text.
	withVariables map[*yaml.Node]bool
}

// At returns a node's place.
func At(file string, n *yaml.Node) diag.Position {
	return diag.Position{File: file, Line: n.Line, Column: n.Column}
}

func (s *source) at(n *yaml.Node) diag.Position { return At(s.file, n) }

// lineBreaks are those that YAML counts.
var lineBreaks = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u0085", "\n", "\u2028", "\n", "\u2029", "\n")

func (s *source) line(number int) []rune {
	s.split.Do(func() {
		for line := range strings.SplitSeq(lineBreaks.Replace(string(s.text)), "\n") {
			s.lines = append(s.lines, []rune(line))
		}
	})
	if number < 1 || number > len(s.lines) {
		return nil
	}
	return s.lines[number-1]
}

// At returns the place of a path of keys (strings) and indexes (ints), or of as much of it as exists.
// That is where a scalar starts, or the key that a mapping or list is under.
func (d *Document) At(path ...any) diag.Position {
	key, value := d.find(path)
	if value.Kind == yaml.ScalarNode && !IsNull(value) {
		return d.src.at(value)
	}
	return d.src.at(key)
}

// AtKey is like At, but gives the place of the path's last key even when its value is a scalar.
func (d *Document) AtKey(path ...any) diag.Position {
	key, _ := d.find(path)
	return d.src.at(key)
}

// Lookup returns the value at a path, or nil. Index 0 of a scalar is the scalar, since one value stands for a list.
func (d *Document) Lookup(path ...any) *yaml.Node {
	value := d.Node
	for _, step := range path {
		if _, value = child(value, step); value == nil {
			return nil
		}
	}
	return value
}

func (d *Document) find(path []any) (key, value *yaml.Node) {
	key, value = d.Node, d.Node
	for _, step := range path {
		nextKey, next := child(value, step)
		if next == nil {
			break
		}
		key, value = nextKey, next
	}
	return key, value
}

func child(n *yaml.Node, step any) (key, value *yaml.Node) {
	switch step := step.(type) {
	case string:
		return entry(n, step)
	case int:
		if n.Kind == yaml.SequenceNode && step >= 0 && step < len(n.Content) {
			return n.Content[step], n.Content[step]
		}
		if n.Kind == yaml.ScalarNode && step == 0 {
			return n, n
		}
	}
	return nil, nil
}

// Within returns the place of a character of the scalar at a path; offset counts characters of its value from 0.
//
// Folding and indentation only change white space, so the character is found by counting the visible ones before it.
func (d *Document) Within(offset int, path ...any) diag.Position {
	n := d.Lookup(path...)
	if n == nil || n.Kind != yaml.ScalarNode {
		return d.At(path...)
	}
	value := []rune(strings.TrimRightFunc(n.Value, unicode.IsSpace))
	visible := 0
	for _, c := range value[:max(0, min(offset, len(value)-1))] {
		if !unicode.IsSpace(c) {
			visible++
		}
	}
	number, column := d.src.valueStart(n)
	for ; number <= len(d.src.lines); number, column = number+1, 0 {
		line := d.src.line(number)
		for column < len(line) {
			width, blank := character(line[column:], n.Style)
			if !blank {
				if visible == 0 {
					return diag.Position{File: d.src.file, Line: number, Column: column + 1}
				}
				visible--
			}
			column += width
		}
	}
	return d.src.at(n)
}

// valueStart returns the line, and the column from 0, after a scalar's anchor, tag, quote or block header.
func (s *source) valueStart(n *yaml.Node) (number, column int) {
	line := s.line(n.Line)
	if n.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 {
		return n.Line + 1, 0
	}
	column = n.Column - 1
	for column < len(line) && (line[column] == '&' || line[column] == '!') {
		for column < len(line) && line[column] != ' ' {
			column++
		}
		for column < len(line) && line[column] == ' ' {
			column++
		}
	}
	if n.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0 {
		column++
	}
	return n.Line, column
}

// character says how many columns the next character of a scalar takes, and whether it is white space.
func character(rest []rune, style yaml.Style) (width int, blank bool) {
	switch {
	case style&yaml.SingleQuotedStyle != 0 && rest[0] == '\'':
		return 2, false
	case style&yaml.DoubleQuotedStyle == 0 || rest[0] != '\\':
		return 1, unicode.IsSpace(rest[0])
	case len(rest) == 1:
		return 1, true
	}
	hexDigits := map[rune]int{'x': 2, 'u': 4, 'U': 8}
	return 2 + hexDigits[rest[1]], strings.ContainsRune("tnvfr \tN_LP", rest[1])
}
