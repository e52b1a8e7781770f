package ruleset

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
	"github.com/hwrules/hwrules/pkg/device"
	"github.com/hwrules/hwrules/pkg/rule"
)

// Fault is an error or a warning about documents taken together.
type Fault struct {
	diag.Diagnostic
	// Documents are those involved; the position is in the first.
	Documents []*Document
	// Missing says that the first document names one that is not there.
	Missing bool
	// misspelt says that one with nearly that name is there.
	misspelt bool
}

// Assemble checks documents against each other. It returns no Set if there are errors.
// Of two documents with one name, the first counts.
func Assemble(documents []*Document) (*Set, diag.List) {
	set, faults := Check(documents)
	var diags diag.List
	for _, fault := range faults {
		diags = append(diags, fault.Diagnostic)
	}
	return set, sortDiagnostics(diags)
}

// Load parses and assembles files that must all be good. It returns no Set if there are errors.
func Load(files []yamldoc.File) (*Set, diag.List) {
	var documents []*Document
	var diags diag.List
	for _, file := range files {
		parsed, problems := parseFile(file, nil, false)
		documents = append(documents, parsed...)
		diags = append(diags, problems...)
	}
	broken := diags.UnresolvedAsNotes().HasErrors()
	// What seems missing may also have a variable for its name, or be encrypted.
	hidden := slices.ContainsFunc(documents, func(d *Document) bool { return yamldoc.Variable.MatchString(d.Name + " " + d.Group()) }) ||
		diags.Has(yamldoc.Encrypted)
	set, faults := Check(documents)
	if added := CheckAdded(nil, documents); len(added) > 0 {
		set, faults = nil, append(faults, added...)
	}
	for _, fault := range faults {
		if hidden && fault.Missing && !fault.misspelt {
			fault.Unresolved, fault.Note = !fault.Warning, fault.Warning
			fault.Message += ", unless it is encrypted or named by a variable"
		}
		// What seems missing may be in a document that has errors.
		if !broken || !fault.Missing {
			diags = append(diags, fault.Diagnostic)
		}
	}
	if diags.HasErrors() {
		set = nil
	}
	return set, sortDiagnostics(diags)
}

// CheckAlone returns what is wrong with a file whatever other files there are.
func CheckAlone(file yamldoc.File) diag.List {
	documents, diags := ParseFile(file, nil)
	_, faults := Check(documents)
	// Another file may have what is missing. An error of one document alone may be about a shipped Device, which another file may replace.
	faults = slices.DeleteFunc(faults, func(f Fault) bool { return f.Missing || (!f.Warning && len(f.Documents) == 1) })
	for _, fault := range append(faults, CheckAdded(nil, documents)...) {
		diags = append(diags, fault.Diagnostic)
	}
	return sortDiagnostics(diags)
}

type assembler struct {
	set       *Set
	faults    []Fault
	documents map[ID]*Document
	// rules is by the rule's name, which for a Pool is not the document's.
	rules  map[string]*Document
	groups map[string][]string
	// attributes caches the attribute names of each Device that an expression asks about.
	attributes map[string][]string
}

// Check is Assemble for a caller that must know which documents to blame.
func Check(documents []*Document) (*Set, []Fault) {
	b := &assembler{
		set:       &Set{Devices: map[string]device.Spec{}, rules: map[string]*Rule{}},
		documents: map[ID]*Document{}, rules: map[string]*Document{}, groups: map[string][]string{}, attributes: map[string][]string{},
	}
	for _, shipped := range shippedDevices() {
		b.set.Devices[shipped.Metadata.Name] = shipped.Spec
	}
	for _, d := range documents {
		if first := b.documents[d.ID]; first == nil {
			b.documents[d.ID] = d
		} else if !d.Equal(first) {
			b.errorf(d.Pos, []*Document{d, first}, "%s %q differs from the one at %s; rename or remove one of them", d.Kind, d.Name, first.Pos)
		}
	}
	unique := slices.SortedFunc(maps.Values(b.documents), func(a, b *Document) int { return a.Compare(b.ID) })
	b.set.Documents = unique
	for _, d := range unique {
		b.add(d)
	}
	for _, d := range unique {
		for _, r := range d.references {
			b.checkReference(d, r)
		}
	}
	visited := map[*Document]bool{}
	for _, pool := range b.set.Pools {
		b.orderStages(b.documents[ID{rule.PoolKind, pool.Name}], nil, visited)
	}
	b.checkGroups()
	b.order()
	if slices.ContainsFunc(b.faults, func(f Fault) bool { return !f.Warning }) {
		return nil, b.faults
	}
	return b.set, b.faults
}

// Compare orders by kind, then name.
func (id ID) Compare(other ID) int {
	return cmp.Or(cmp.Compare(id.Kind, other.Kind), cmp.Compare(id.Name, other.Name))
}

func (b *assembler) add(d *Document) {
	switch {
	case d.Device != nil:
		if _, shipped := b.set.Devices[d.Name]; shipped {
			b.warnf(d.Pos, []*Document{d}, "Device %q replaces the shipped one of that name", d.Name)
		}
		b.set.Devices[d.Name] = d.Device.Spec
		b.set.UserDevices = append(b.set.UserDevices, d.Device)
	case d.Mode != nil:
		b.set.Modes = append(b.set.Modes, d.Mode)
	case d.Pool != nil:
		b.set.Pools = append(b.set.Pools, d.Pool)
	}
	if d.Rule != nil {
		b.rules[d.Rule.Name] = d
	}
	if group := d.Group(); group != "" {
		b.groups[group] = append(b.groups[group], d.Rule.Name)
	}
}

func (b *assembler) warnf(at diag.Position, involved []*Document, format string, args ...any) {
	b.errorf(at, involved, format, args...).Warning = true
}

func (b *assembler) errorf(at diag.Position, involved []*Document, format string, args ...any) *Fault {
	b.faults = append(b.faults, Fault{
		Diagnostic: diag.Diagnostic{Position: at, Message: fmt.Sprintf(format, args...)},
		// A shipped Device has no document.
		Documents: slices.DeleteFunc(involved, func(d *Document) bool { return d == nil }),
	})
	return &b.faults[len(b.faults)-1]
}
