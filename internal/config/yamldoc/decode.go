package yamldoc

import (
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/pkg/device"
)

// MaxNameLength leaves room for what hwrules adds to a name in labels and in the names of DaemonSets.
const MaxNameLength = 40

// NamePattern matches a DNS label.
const NamePattern = `^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`

var dnsLabel = regexp.MustCompile(NamePattern)

// NameFormat describes, for messages, what ValidName accepts.
const NameFormat = "at most 40 lower-case letters, digits and -, starting and ending with a letter or digit"

// ValidName reports whether a document may have this name.
func ValidName(name string) bool {
	return len(name) <= MaxNameLength && dnsLabel.MatchString(name)
}

// Decode checks the document's apiVersion and name, and fills the struct that into points to, as DecodeNode does.
// If there are no errors, it warns of each key without a value.
func (d *Document) Decode(into any) diag.List {
	var diags diag.List
	switch version := Text(Field(d.Node, "apiVersion")); version {
	case device.APIVersion:
	case "":
		diags.Errorf(d.Pos, "the document has no apiVersion; expected %s", device.APIVersion)
	default:
		diags.Errorf(d.At("apiVersion"), "apiVersion is %s; expected %s", quote(version), device.APIVersion)
	}
	if d.Name == "" {
		diags.Errorf(d.At("metadata", "name"), "the document has no name; expected metadata.name")
	} else if !ValidName(d.Name) {
		diags.Errorf(d.At("metadata", "name"), "invalid name %s; expected %s", quote(d.Name), NameFormat)
	}
	decoded := fill(&decoder{file: d.Pos.File, excuse: d.Excuse}, d.Node, into)
	if d.Excuse != nil {
		diags = slices.DeleteFunc(diags, d.Excuse)
	}
	if diags = append(diags, decoded.diags...); diags.HasErrors() {
		return diags
	}
	return decoded.blanks
}

// DecodeNode fills what into points to from a tree that Nodes returned, by json tags. Unknown fields are errors.
// A string gets a scalar's text exactly as typed, and a list of strings also takes a single value.
// A list that is present but blank is empty, not nil.
func DecodeNode(file string, n *yaml.Node, into any) diag.List {
	return fill(&decoder{file: file}, n, into).diags
}

func fill(d *decoder, n *yaml.Node, into any) *decoder {
	d.decode(n, reflect.ValueOf(into).Elem(), "the document")
	return d
}

type decoder struct {
	file  string
	diags diag.List
	// blanks are the warnings about keys without a value. They are kept out of diags so that they do not count towards MaxErrors.
	blanks diag.List
	// excuse is the Document's.
	excuse func(diag.Diagnostic) bool
}

func (d *decoder) errorf(n *yaml.Node, format string, args ...any) {
	if found := (diag.Diagnostic{Position: At(d.file, n), Message: fmt.Sprintf(format, args...)}); d.excuse == nil || !d.excuse(found) {
		d.diags = append(d.diags, found)
	}
}

// warnIfBlank warns of a key without a value, which is usually an oversight. creationTimestamp is exempt, since kubectl writes it as null.
func (d *decoder) warnIfBlank(key, value *yaml.Node, format, name string) {
	if IsNull(value) && key.Value != "creationTimestamp" && len(d.blanks) < MaxErrors {
		d.blanks.Warnf(At(d.file, key), format, name)
	}
}

func (d *decoder) mismatch(n *yaml.Node, name, expected string) {
	d.errorf(n, "%s is %s; expected %s", name, describe(n), expected)
}

// decode fills v; name says what n is in messages.
func (d *decoder) decode(n *yaml.Node, v reflect.Value, name string) {
	switch {
	case len(d.diags) >= MaxErrors:
	case n.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(n.Tag, "!!"):
		// Left alone, `when: !hasDevice(…)` would silently lose its first word.
		d.errorf(n, "YAML reads %s as a tag; quote a value that starts with !", quote(n.Tag))
	case IsNull(n):
		if v.Kind() == reflect.Slice {
			v.Set(reflect.MakeSlice(v.Type(), 0, 0))
		}
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		d.decode(n, v.Elem(), name)
	case DecodesItself(v.Type()) || v.Kind() == reflect.Interface:
		d.viaJSON(n, v, name)
	case v.Kind() == reflect.Slice:
		d.list(n, v, name)
	case v.Kind() != reflect.Struct && v.Kind() != reflect.Map:
		d.scalar(n, v, name)
	case n.Kind != yaml.MappingNode:
		d.mismatch(n, name, mappingOf(v.Type()))
	case v.Kind() == reflect.Struct:
		d.structure(n, v, name)
	default:
		d.mapping(n, v)
	}
}

func (d *decoder) structure(n *yaml.Node, v reflect.Value, name string) {
	fields := Fields(v.Type())
	for i := 0; i < len(n.Content) && len(d.diags) < MaxErrors; i += 2 {
		key, value := n.Content[i], n.Content[i+1]
		if field, ok := fields[key.Value]; ok {
			d.warnIfBlank(key, value, "%s is empty, so it counts as absent; give it a value, or remove it", key.Value)
			d.decode(value, v.FieldByIndex(field.Index), key.Value)
			continue
		}
		d.errorf(key, "unknown field %s in %s%s", quote(key.Value), name, Expected(key.Value, slices.Sorted(maps.Keys(fields))))
	}
}

func (d *decoder) mapping(n *yaml.Node, v reflect.Value) {
	v.Set(reflect.MakeMapWithSize(v.Type(), len(n.Content)/2))
	for i := 0; i < len(n.Content); i += 2 {
		key, value := n.Content[i].Value, reflect.New(v.Type().Elem()).Elem()
		d.warnIfBlank(n.Content[i], n.Content[i+1], `%s is empty; give it a value, which for empty text is ""`, quote(key))
		d.decode(n.Content[i+1], value, quote(key))
		v.SetMapIndex(reflect.ValueOf(key).Convert(v.Type().Key()), value)
	}
}

func (d *decoder) list(n *yaml.Node, v reflect.Value, name string) {
	items := n.Content
	switch ofText := v.Type().Elem().Kind() == reflect.String; {
	case n.Kind == yaml.SequenceNode:
	case ofText && n.Kind == yaml.ScalarNode:
		items = []*yaml.Node{n}
	case ofText:
		d.mismatch(n, name, "one value or a list")
		return
	default:
		d.mismatch(n, name, "a list, with - before each item")
		return
	}
	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	for i, item := range items {
		if IsNull(item) && len(d.diags) < MaxErrors {
			d.errorf(item, "an item of %s is empty; remove it or give it a value", name)
		}
		d.decode(item, v.Index(i), "an item of "+name)
	}
}

// Fields returns a struct's fields by their names in a document, those of inlined structs included.
func Fields(t reflect.Type) map[string]reflect.StructField {
	fields := map[string]reflect.StructField{}
	for field := range t.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case name == "" && field.Anonymous && field.Type.Kind() == reflect.Struct:
			for name, inner := range Fields(field.Type) {
				inner.Index = slices.Concat(field.Index, inner.Index)
				fields[name] = inner
			}
		case name != "" && name != "-":
			fields[name] = field
		}
	}
	return fields
}

// mappingOf describes the mapping that was expected, and lists a struct's fields if they are few.
// That tells someone who wrote modules: [apex] to write [{name: apex}].
func mappingOf(t reflect.Type) string {
	const most = 8
	if t.Kind() != reflect.Struct || len(Fields(t)) > most {
		return "a mapping of keys to values"
	}
	return "a mapping with keys among " + strings.Join(slices.Sorted(maps.Keys(Fields(t))), ", ")
}

func describe(n *yaml.Node) string {
	switch n.Kind {
	case yaml.MappingNode:
		return "a mapping"
	case yaml.SequenceNode:
		return "a list"
	}
	return quote(n.Value)
}

func quote(text string) string {
	const most = 60
	if len(text) > most {
		return fmt.Sprintf("%.*q…", most, text)
	}
	return fmt.Sprintf("%q", text)
}
