// Package yamldoc reads YAML as people save it, and keeps the place of every value for error messages.
// It imports no Kubernetes types, because the feature source links it.
package yamldoc

import (
	"bytes"
	"errors"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"gopkg.in/yaml.v3"

	"github.com/hwrules/hwrules/internal/config/diag"
)

// Limits on one file.
const (
	// MaxFileSize is also what a ConfigMap can hold.
	MaxFileSize  = 1 << 20
	MaxDocuments = 1000
	// MaxValues and maxText count an aliased value once per use.
	MaxValues = 200_000
	maxText   = 4 * MaxFileSize
	MaxDepth  = 64
	// MaxKeys is per mapping, and keeps finding a key cheap.
	MaxKeys = 1000
)

// Nodes returns the root of each document that is not empty. Aliases and merge keys are already resolved,
// so the trees hold only mappings, sequences and scalars, and may share subtrees.
func Nodes(file string, data []byte) ([]*yaml.Node, diag.List) {
	r := &reader{}
	src := r.open(file, data)
	if src == nil {
		return nil, r.diags
	}
	roots := r.roots(src, src.text, inPlace)
	return roots, r.diags
}

// reader holds what is shared by a file and the files embedded in it, so that nesting cannot multiply the limits.
type reader struct {
	origin    Origin
	diags     diag.List
	used      size
	documents int
	refused   bool
}

// placement turns a line and a column of a text into those of the file that the text is in.
type placement func(line, column int) (int, int)

func inPlace(line, column int) (int, int) { return line, column }

func (r *reader) open(file string, data []byte) *source {
	start := diag.Position{File: file, Line: 1, Column: 1}
	if len(data) > MaxFileSize {
		r.diags.Errorf(start, "the file is larger than %d MiB; split it", MaxFileSize>>20)
		return nil
	}
	text, err := decode(data)
	if err != nil {
		r.diags.Errorf(start, "%v; expected UTF-8 text", err)
		return nil
	}
	return &source{file: file, text: text}
}

func decode(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return text, err
}

func (r *reader) roots(src *source, text []byte, place placement) []*yaml.Node {
	var roots []*yaml.Node
	text = maskVariables(text)
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	flat := &flattener{reader: r, src: src, place: place, sizes: map[*yaml.Node]size{}, marks: exclamationMarks(text)}
	for !r.refused {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return roots
		}
		if err != nil {
			line, column, message := syntaxError(decoder, text, err)
			line, column = place(line, column)
			r.diags.Errorf(diag.Position{File: src.file, Line: line, Column: column}, "%s", message)
			return roots
		}
		if len(document.Content) == 0 || IsNull(document.Content[0]) {
			continue
		}
		root, used := flat.flatten(document.Content[0], 0)
		r.used.add(used)
		flat.check(root, r.used)
		r.count(src.at(root))
		roots = append(roots, root)
	}
	return nil
}

func (r *reader) count(at diag.Position) {
	r.documents++
	if r.documents > MaxDocuments {
		r.refuse(at, "more than %d documents in one file; split it", MaxDocuments)
	}
}

func (r *reader) refuse(at diag.Position, format string, args ...any) {
	if !r.refused {
		r.diags.Errorf(at, format, args...)
	}
	r.refused = true
}

// IsNull reports whether a value is blank, null or ~.
func IsNull(n *yaml.Node) bool {
	return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null"
}

// Field returns the value of a key in a mapping, or nil. The mapping may be nil.
func Field(mapping *yaml.Node, key string) *yaml.Node {
	_, value := entry(mapping, key)
	return value
}

func entry(mapping *yaml.Node, name string) (key, value *yaml.Node) {
	if mapping == nil || mapping.Kind != yaml.MappingNode {
		return nil, nil
	}
	for i := 0; i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == name {
			return mapping.Content[i], mapping.Content[i+1]
		}
	}
	return nil, nil
}

// Text returns a scalar as typed, or "" if it is null or nil.
func Text(n *yaml.Node) string {
	if n == nil || IsNull(n) {
		return ""
	}
	return n.Value
}

// MaxErrors is how many errors are reported for a file before the rest of it is given up.
const MaxErrors = 100

func (r *reader) errorf(at diag.Position, format string, args ...any) {
	if len(r.diags) >= MaxErrors {
		r.refuse(at, "too many errors")
		return
	}
	r.diags.Errorf(at, format, args...)
}
