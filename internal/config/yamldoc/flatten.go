package yamldoc

import (
	"bytes"

	"gopkg.in/yaml.v3"
)

// size is what a tree would hold with every alias written out.
type size struct{ values, text, depth int }

func (s *size) add(child size) {
	s.values += child.values
	s.text += child.text
	s.depth = max(s.depth, child.depth)
}

// flattener resolves aliases and merge keys in place. It visits each node once, so an alias bomb costs only its text.
type flattener struct {
	*reader
	src   *source
	place placement
	// sizes has an entry per anchor, which is zero until the anchor's value ends.
	sizes map[*yaml.Node]size
	marks map[[2]int]bool
}

// exclamationMarks returns the line and column of each ! that stands alone.
func exclamationMarks(text []byte) map[[2]int]bool {
	if !bytes.ContainsRune(text, '!') {
		return nil
	}
	marks := map[[2]int]bool{}
	line, column, previous := 1, 0, ' '
	for _, c := range lineBreaks.Replace(string(text)) {
		if previous == '!' && (c == ' ' || c == '\t' || c == '\n') {
			marks[[2]int{line, column}] = true
		}
		column++
		previous = c
		if c == '\n' {
			line, column = line+1, 0
		}
	}
	return marks
}

func (f *flattener) flatten(n *yaml.Node, depth int) (*yaml.Node, size) {
	// yaml.v3 drops the tag of `when: ! hasDevice(…)` without a trace, which would invert the condition.
	if n.Kind == yaml.ScalarNode && f.marks[[2]int{n.Line, n.Column}] {
		n.Tag, n.Style = "!", n.Style|yaml.TaggedStyle
	}
	f.src.unmask(n)
	n.Line, n.Column = f.place(n.Line, n.Column)
	if n.Kind == yaml.AliasNode {
		used := f.sizes[n.Alias]
		if used.values == 0 {
			f.refuse(f.src.at(n), "alias *%s is inside its own anchor, or names an empty document", n.Value)
		}
		return n.Alias, used
	}
	if depth > MaxDepth {
		f.check(n, size{depth: depth})
	}
	used := size{values: 1, text: len(n.Value)}
	for i, child := range n.Content {
		if f.refused {
			return n, used
		}
		var childUsed size
		n.Content[i], childUsed = f.flatten(child, depth+1)
		used.add(childUsed)
		f.check(child, used)
	}
	used.depth++
	if n.Kind == yaml.MappingNode && !f.refused {
		f.merge(n)
	}
	if n.Anchor != "" {
		f.sizes[n] = used
	}
	return n, used
}

func (f *flattener) check(n *yaml.Node, used size) {
	switch {
	case used.values > MaxValues:
		f.refuse(f.src.at(n), "more than %d values in one file, with aliases written out; split it", MaxValues)
	case used.text > maxText:
		f.refuse(f.src.at(n), "more than %d MiB of text in one file, with aliases written out; split it", maxText>>20)
	case used.depth > MaxDepth:
		f.refuse(f.src.at(n), "nested more than %d levels deep", MaxDepth)
	}
}

// merge drops duplicate keys, reporting them, and replaces each << with the entries that the mapping lacks.
func (f *flattener) merge(n *yaml.Node) {
	var content, merged []*yaml.Node
	seen := make(map[string]*yaml.Node, len(n.Content)/2)
	for i := 0; i < len(n.Content); i += 2 {
		key, value := n.Content[i], n.Content[i+1]
		switch first := seen[key.Value]; {
		case key.Kind != yaml.ScalarNode:
			f.errorf(f.src.at(key), "a key is %s; expected text (is this a Helm template? Render it first)", describe(key))
		case key.ShortTag() == "!!merge" && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case key.ShortTag() == "!!merge":
			merged = append(merged, value)
		case first != nil && key.Value == "apiVersion":
			f.errorf(f.src.at(key), "%q is already set on line %d; put a line of --- between documents", key.Value, first.Line)
		case first != nil:
			f.errorf(f.src.at(key), "%q is already set on line %d; expected each key once", key.Value, first.Line)
		default:
			seen[key.Value] = key
			content = append(content, key, value)
		}
	}
	for _, other := range merged {
		if other.Kind != yaml.MappingNode {
			f.errorf(f.src.at(other), "<< merges %s; expected a mapping", describe(other))
			continue
		}
		for i := 0; i < len(other.Content); i += 2 {
			if key := other.Content[i]; seen[key.Value] == nil {
				seen[key.Value] = key
				content = append(content, key, other.Content[i+1])
			}
		}
	}
	n.Content = content
	if len(content) > 2*MaxKeys {
		f.refuse(f.src.at(n), "more than %d keys in one mapping", MaxKeys)
	}
}
