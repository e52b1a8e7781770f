// Package fielddiff says which fields of two values differ, by their paths in YAML.
package fielddiff

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Difference is one field. From or To is nil where the field is absent.
type Difference struct {
	Field string  `json:"field"`
	From  *string `json:"from,omitempty"`
	To    *string `json:"to,omitempty"`
}

// Between compares the JSON forms of two values, which must have one. The result is sorted by field.
func Between[T any](from, to T) []Difference {
	before, after := leavesOf(from), leavesOf(to)
	before.dropEmptyFilledIn(after)
	after.dropEmptyFilledIn(before)
	either := maps.Clone(before)
	maps.Copy(either, after)
	var differences []Difference
	for _, field := range slices.Sorted(maps.Keys(either)) {
		if d := (Difference{field, before[field], after[field]}); d.From == nil || d.To == nil || *d.From != *d.To {
			differences = append(differences, d)
		}
	}
	return differences
}

// leaves holds the scalars of a tree, by path.
type leaves map[string]*string

const emptyObject = "{}"

// dropEmptyFilledIn leaves it to the other side's fields to tell that an object has gained some.
func (l leaves) dropEmptyFilledIn(other leaves) {
	paths := slices.Sorted(maps.Keys(other))
	maps.DeleteFunc(l, func(path string, value *string) bool {
		prefix := strings.TrimPrefix(path+".", ".")
		i, _ := slices.BinarySearch(paths, prefix)
		return *value == emptyObject && i < len(paths) && strings.HasPrefix(paths[i], prefix)
	})
}

func leavesOf[T any](value T) leaves {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var tree any
	if err := decoder.Decode(&tree); err != nil {
		panic(err)
	}
	l := leaves{}
	l.add("", tree)
	return l
}

func (l leaves) add(path string, tree any) {
	switch tree := tree.(type) {
	case nil:
	case map[string]any:
		// An empty object can mean something, as a selector of everything does. But Go writes these two even where they are unset.
		if len(tree) == 0 && !strings.HasSuffix(path, ".resources") && !strings.HasSuffix(path, ".metadata") {
			l[path] = new(emptyObject)
		}
		for key, value := range tree {
			l.add(strings.TrimPrefix(path+"."+key, "."), value)
		}
	case []any:
		for i, item := range tree {
			l.add(fmt.Sprintf("%s[%d]", path, i), item)
		}
	default:
		l[path] = new(fmt.Sprint(tree))
	}
}

// maxShown is how many characters of a value fit a table.
const maxShown = 60

// Values gives "570 → 580". Of long values it shows the part in which they begin to differ.
func (d Difference) Values() string {
	var from, to []rune
	if d.From != nil {
		from = []rune(*d.From)
	}
	if d.To != nil {
		to = []rune(*d.To)
	}
	start := 0
	if max(len(from), len(to)) > maxShown {
		for start < min(len(from), len(to)) && from[start] == to[start] {
			start++
		}
		start = max(0, start-maxShown/3)
	}
	return excerpt(from, start, d.From != nil) + " → " + excerpt(to, start, d.To != nil)
}

func excerpt(value []rune, start int, present bool) string {
	switch {
	case !present:
		return "unset"
	case len(value) == 0:
		return `""`
	}
	text := string(value[start:min(len(value), start+maxShown)])
	if start > 0 {
		text = "…" + text
	}
	if start+maxShown < len(value) {
		text += "…"
	}
	return text
}
