package yamldoc

import (
	"slices"

	"gopkg.in/yaml.v3"

	"github.com/hwrules/hwrules/internal/config/diag"
)

// maxEmbedding allows a device, as text, in a config file, as text, in Helm values, as text, in a ConfigMap, with one to spare.
const maxEmbedding = 4

// lastApplied is the annotation in which kubectl keeps a copy of an object, as it was before any later edit.
const lastApplied = "kubectl.kubernetes.io/last-applied-configuration"

// Value is a step of a walk through a document, and through the YAML that is in its texts.
// All of those texts share the limits of one file, so that nesting and aliases cannot multiply them.
type Value struct {
	*yaml.Node
	// Key is nil unless the value is in a mapping.
	Key *yaml.Node

	reader    *reader
	src       *source
	embedding int
}

// Walk starts at a root from Nodes. Whatever it finds in a text gets a line of that same file, and no column.
func Walk(file string, root *yaml.Node) Value {
	return Value{Node: root, reader: &reader{}, src: &source{file: file}}
}

// Below returns a node that was found below the value by other means.
func (v Value) Below(n *yaml.Node) Value {
	v.Node, v.Key = n, nil
	return v
}

// Inside returns a mapping's values, a list's items, or the documents in a text. Only a text can give errors.
func (v Value) Inside() (inside []Value, diags diag.List) {
	if v.Kind == yaml.ScalarNode {
		return v.documents()
	}
	for i, n := range v.Content {
		child := v.Below(n)
		if v.Kind == yaml.MappingNode {
			if i%2 == 0 || v.Content[i-1].Value == lastApplied {
				continue
			}
			child.Key = v.Content[i-1]
		}
		inside = append(inside, child)
	}
	return inside, nil
}

func (v Value) documents() ([]Value, diag.List) {
	r, known := v.reader, len(v.reader.diags)
	switch {
	case r.refused:
		return nil, r.diags[known-1 : known : known]
	case v.embedding >= maxEmbedding:
		return nil, nil
	}
	src, roots := r.innerRoots(v.src, innerFile{key: v.Key, value: v.Node})
	return r.values(src, roots, v.embedding+1), slices.Clip(r.diags[known:])
}

func (r *reader) values(src *source, roots []*yaml.Node, embedding int) []Value {
	var values []Value
	for _, root := range roots {
		values = append(values, Value{Node: root, reader: r, src: src, embedding: embedding})
	}
	return values
}
