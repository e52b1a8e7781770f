package yamldoc

import (
	"encoding/base64"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/hwrules/hwrules/internal/config/diag"
)

// Document is one document of a file, not yet decoded.
type Document struct {
	// Kind and Name are as typed. Name may be empty or invalid; Decode checks it.
	Kind, Name string
	Pos        diag.Position
	// Node is a mapping, with aliases and merge keys resolved.
	Node *yaml.Node
	// Excuse, if set, is asked about each error of Decode, which drops it on true.
	Excuse func(diag.Diagnostic) bool

	src *source
}

// Parse splits a file into documents. It skips empty ones, and unwraps Lists and ConfigMaps.
// After an error it still returns the documents that it could read.
func Parse(file string, data []byte) ([]*Document, diag.List) {
	r := &reader{}
	src := r.open(file, data)
	if src == nil {
		return nil, r.diags
	}
	documents := r.unwrap(src, r.roots(src, src.text, inPlace), false)
	if r.refused {
		return nil, r.diags
	}
	return documents, r.diags
}

func (r *reader) unwrap(src *source, roots []*yaml.Node, embedded bool) []*Document {
	var documents []*Document
	for _, root := range roots {
		switch kind := Text(Field(root, "kind")); {
		case r.refused:
			return nil
		case root.Kind != yaml.MappingNode:
			r.errorf(src.at(root), "found %s; expected a document with apiVersion, kind, metadata and spec", describe(root))
		case isEncryptedDocument(root) && kind != "ConfigMap":
			r.passOverEncrypted(src.at(root))
		case kind == "":
			r.errorf(src.at(root), "the document has no kind; expected Device, Rule, WorkloadMode or Pool")
		case kind == "List" || kind == "ConfigMapList":
			documents = append(documents, r.unwrap(src, r.items(src, root), embedded)...)
		case kind == "ConfigMap" && !embedded:
			documents = append(documents, r.configMap(src, root)...)
		default:
			name := Text(Field(Field(root, "metadata"), "name"))
			documents = append(documents, &Document{Kind: kind, Name: name, Pos: src.at(root), Node: root, src: src})
		}
	}
	return documents
}

func (r *reader) items(src *source, list *yaml.Node) []*yaml.Node {
	items := Field(list, "items")
	if items == nil || items.Kind != yaml.SequenceNode && !IsNull(items) {
		r.errorf(src.at(list), "the List has no list of items")
		return nil
	}
	r.documents--
	for _, item := range items.Content {
		r.count(src.at(item))
	}
	return items.Content
}

func (r *reader) configMap(src *source, configMap *yaml.Node) []*Document {
	files := r.filesOf(src, configMap)
	if len(files) == 0 {
		r.diags.Warnf(src.at(configMap), "the ConfigMap has no data; expected a file of documents under each key")
	}
	return r.ruleFiles(src, files)
}

// innerFile is a file that is written as the value of a key in another.
type innerFile struct {
	key, value *yaml.Node
	base64     bool
}

func innerFiles(mapping *yaml.Node, inBase64 bool) []innerFile {
	var files []innerFile
	for pair := range slices.Chunk(mapping.Content, 2) {
		files = append(files, innerFile{pair[0], pair[1], inBase64})
	}
	return files
}

func (r *reader) filesOf(src *source, configMap *yaml.Node) []innerFile {
	var files []innerFile
	// kubectl puts a file under binaryData when it is not UTF-8, and the controller reads both.
	for _, field := range []string{"data", "binaryData"} {
		switch data := Field(configMap, field); {
		case data == nil || IsNull(data):
		case data.Kind != yaml.MappingNode:
			r.errorf(src.at(data), "%s is %s; expected a file of documents under each key", field, describe(data))
		default:
			files = append(files, innerFiles(data, field == "binaryData")...)
		}
	}
	return files
}

func (r *reader) ruleFiles(src *source, files []innerFile) []*Document {
	var documents []*Document
	for _, file := range files {
		inner, roots := r.innerRoots(src, file)
		documents = append(documents, r.unwrap(inner, roots, true)...)
	}
	return documents
}

func (f innerFile) text() ([]byte, error) {
	if f.base64 {
		return base64.StdEncoding.DecodeString(Text(f.value))
	}
	return []byte(Text(f.value)), nil
}

// innerRoots parses an inner file, and returns the source that its nodes' places refer to.
func (r *reader) innerRoots(src *source, file innerFile) (*source, []*yaml.Node) {
	key, value := file.key, file.value
	text, err := file.text()
	switch {
	case isEncryptedValue(value):
		r.passOverEncrypted(src.at(value))
		return src, nil
	case value.Kind != yaml.ScalarNode:
		r.errorf(src.at(key), "%q holds %s; expected the text of a file, so put | after the colon", key.Value, describe(value))
		return src, nil
	case err != nil:
		r.errorf(src.at(value), "%q is under binaryData, but is not base64; put text under data", key.Value)
		return src, nil
	case !file.base64 && value.Style&yaml.LiteralStyle != 0:
		return src, r.roots(src, text, src.inBlock(value))
	case src.text == nil:
		// This is a Walk, whose nodes must all have places in the one file.
		return src, r.roots(src, text, func(int, int) (int, int) { return value.Line, 0 })
	}
	// Folding, escapes and base64 move the text about, so places count from the start of the key's value.
	inner := r.open(src.file+"["+key.Value+"]", text)
	if inner == nil {
		return src, nil
	}
	return inner, r.roots(inner, inner.text, inPlace)
}

// inBlock places the text of a literal block scalar, which keeps its lines and loses its indentation.
func (s *source) inBlock(n *yaml.Node) placement {
	if s.text == nil {
		return func(line, _ int) (int, int) { return n.Line + line, 0 }
	}
	number, indent := n.Line, 0
	for line := range strings.SplitSeq(n.Value, "\n") {
		if number++; strings.TrimSpace(line) != "" {
			indent = max(0, len(s.line(number))-len([]rune(line)))
			break
		}
	}
	return func(line, column int) (int, int) { return n.Line + line, indent + column }
}
