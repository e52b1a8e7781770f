package expr

import (
	"maps"
	"reflect"
	"slices"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/interpreter"

	"github.com/hwrules/hwrules/pkg/label"
)

// Node is what an expression sees. Keys that the controller writes may be in the maps; they are hidden.
type Node struct {
	Name                  string
	Labels, Annotations   map[string]string
	Kernel, Arch, OSImage string
	// Conditions are the types of those that are True.
	Conditions []string
	// MayGetLabel, if set, says which labels may only be late. Asking about a missing one is then an error.
	MayGetLabel func(key string) bool

	// work is what one evaluation has used of MaxWork. It is set only in a weighedProgram's own copy.
	work int
}

// self is how functions reach the node. It cannot be written in CEL.
const self = "#node"

type activation Node

func (a *activation) Parent() interpreter.Activation { return nil }

func (a *activation) ResolveName(name string) (any, bool) {
	switch name {
	case self:
		return (*Node)(a), true
	case "node.name":
		return types.String(a.Name), true
	case "node.labels":
		if a.MayGetLabel != nil {
			return lateLabels{a.Labels, (*Node)(a)}, true
		}
		return filteredMap(a.Labels), true
	case "node.annotations":
		return filteredMap(a.Annotations), true
	case "node.kernel":
		return types.String(a.Kernel), true
	case "node.arch":
		return types.String(a.Arch), true
	case "node.osImage":
		return types.String(a.OSImage), true
	}
	return nil, false
}

// filteredMap is a CEL map without the controller's keys. Looking a key up copies nothing.
type filteredMap map[string]string

var _ traits.Mapper = filteredMap{}

func (m filteredMap) lookup(key string) (string, bool) {
	value, ok := m[key]
	return value, ok && !label.WrittenByController(key)
}

func (m filteredMap) Find(key ref.Val) (ref.Val, bool) {
	if key, ok := key.(types.String); ok {
		if value, ok := m.lookup(string(key)); ok {
			return types.String(value), true
		}
	}
	return nil, false
}

func (m filteredMap) Get(key ref.Val) ref.Val {
	if value, ok := m.Find(key); ok {
		return value
	}
	return types.NewErr("no such key: %v", key)
}

func (m filteredMap) Contains(key ref.Val) ref.Val {
	text, isText := key.(types.String)
	_, ok := m.lookup(string(text))
	return types.Bool(isText && ok)
}

// Iterator sorts the keys. Otherwise a variable that takes the first matching key would change the revision at random.
func (m filteredMap) Iterator() traits.Iterator {
	keys := slices.DeleteFunc(slices.Sorted(maps.Keys(m)), label.WrittenByController)
	return types.NewStringList(types.DefaultTypeAdapter, keys).Iterator()
}

func (m filteredMap) Size() ref.Val {
	size := 0
	for key := range m {
		if !label.WrittenByController(key) {
			size++
		}
	}
	return types.Int(size)
}

func (m filteredMap) copied() traits.Mapper {
	entries := maps.Clone(m)
	maps.DeleteFunc(entries, func(key, _ string) bool { return label.WrittenByController(key) })
	return types.NewStringStringMap(types.DefaultTypeAdapter, entries)
}

func (m filteredMap) ConvertToNative(to reflect.Type) (any, error) {
	return m.copied().ConvertToNative(to)
}
func (m filteredMap) ConvertToType(to ref.Type) ref.Val { return m.copied().ConvertToType(to) }
func (m filteredMap) Equal(other ref.Val) ref.Val       { return m.copied().Equal(other) }
func (m filteredMap) Type() ref.Type                    { return types.MapType }
func (m filteredMap) Value() any                        { return m.copied().Value() }
