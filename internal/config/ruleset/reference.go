package ruleset

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
	"github.com/hwrules/hwrules/internal/hardware/match"
	"github.com/hwrules/hwrules/pkg/device"
	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/pkg/rule"
)

// reference is one document's use of another's name. A Rule's name may be a group's.
type reference struct {
	ID
	pos diag.Position
	// optional marks a Device named in CEL, whose labels something other than hwrules may write.
	optional bool
	// pci marks a Device that must be on that bus.
	pci bool
	// physical marks one that must match something other than virtual functions.
	physical bool
	// attribute, if set, should be one of the Device's. Whether the Device exists is checked by a separate reference.
	attribute *string
	// required is true for a name under requires, and false for one under after.
	required bool
	// value must be one of the WorkloadMode's.
	value *string
}

func (c *checker) addReference(r reference) { c.document.references = append(c.document.references, r) }

func (c *checker) device(at path, name string, pci bool) {
	if name == "" {
		c.errorf(at, "device is missing; expected the name of a Device")
	}
	c.addReference(reference{ID: ID{device.Kind, name}, pos: c.source.At(at...), pci: pci})
}

// Names reports whether d names other, or reads a label that other publishes. It disregards groups.
func (d *Document) Names(other *Document) bool {
	if d.refersTo(other.ID) || other.Rule != nil && d.refersTo(ID{rule.Kind, other.Rule.Name}) {
		return true
	}
	return other.Device != nil && slices.ContainsFunc(match.LabelKeys(other.Device), func(key string) bool {
		return slices.Contains(d.labelKeys, key)
	})
}

// Predecessors yields the Rules, groups and Pools that d comes after, each with the error for its absence.
func (d *Document) Predecessors() iter.Seq2[ID, diag.Diagnostic] {
	return func(yield func(ID, diag.Diagnostic) bool) {
		for _, r := range d.references {
			if (r.Kind == rule.Kind || r.Kind == rule.PoolKind) && !yield(r.ID, diag.Diagnostic{Position: r.pos, Message: r.absence()}) {
				return
			}
		}
	}
}

func (r reference) absence() string {
	if r.Kind == rule.Kind {
		return fmt.Sprintf("no Rule or group is named %q", r.Name)
	}
	return fmt.Sprintf("no %s is named %q", r.Kind, r.Name)
}

// NamesGroupOf reports whether d requires, or comes after, the group that other is in.
func (d *Document) NamesGroupOf(other *Document) bool {
	return other.Group() != "" && d.refersTo(ID{rule.Kind, other.Group()})
}

// Group returns the group of the document's rule, if any.
func (d *Document) Group() string {
	if d.Rule == nil {
		return ""
	}
	return d.Rule.Spec.Group
}

func (d *Document) refersTo(id ID) bool {
	return slices.ContainsFunc(d.references, func(r reference) bool { return r.ID == id })
}

func (b *assembler) checkReference(from *Document, r reference) {
	switch r.Kind {
	case device.Kind:
		spec, ok := b.set.Devices[r.Name]
		switch {
		case r.attribute != nil:
			b.checkAttribute(from, r, spec)
		case !ok:
			b.missing(from, r, func() []string { return sortedKeys(b.set.Devices) })
		case r.pci && !slices.ContainsFunc(spec.Match, func(m device.Match) bool { return m.PCI != nil }):
			b.errorf(r.pos, []*Document{from, b.documents[r.ID]}, "Device %q matches no PCI device; vfio and sriov take only those", r.Name)
		case r.physical && !slices.ContainsFunc(spec.Match, mayBePhysical):
			b.errorf(r.pos, []*Document{from, b.documents[r.ID]}, "Device %q matches only virtual functions; sriov needs one that matches the cards which make them", r.Name)
		}
	case rule.WorkloadModeKind:
		mode := b.documents[r.ID]
		if mode == nil && r.value == nil {
			b.missing(from, r, func() []string { return b.namesOf(rule.WorkloadModeKind) })
		} else if mode != nil && r.value != nil && !slices.Contains(mode.Mode.Spec.Values, *r.value) && !mode.unresolved {
			b.errorf(r.pos, []*Document{from, mode}, "WorkloadMode %q has no value %q%s", r.Name, *r.value, yamldoc.Expected(*r.value, mode.Mode.Spec.Values))
		}
	case rule.PoolKind:
		if b.documents[r.ID] == nil {
			b.missing(from, r, func() []string { return b.namesOf(rule.PoolKind) })
		}
	case rule.Kind:
		other := b.rules[r.Name]
		if other == nil && b.groups[r.Name] == nil {
			b.missing(from, r, func() []string { return append(sortedKeys(b.rules), sortedKeys(b.groups)...) })
		} else if other != nil && other != from && r.required && from.Group() != "" && from.Group() == other.Group() {
			b.errorf(r.pos, []*Document{from, other}, "%q is in this rule's own group %q, of which only one rule applies", r.Name, from.Group())
		}
	}
}

func mayBePhysical(m device.Match) bool {
	return m.PCI != nil && !ptr.Deref(m.PCI.VirtualFunction, false) && len(m.PCI.PhysicalFunction) == 0
}

func (b *assembler) checkAttribute(from *Document, r reference, spec device.Spec) {
	// A Device without entries does not exist, which is reported elsewhere. Past MaxErrors, more warnings would not be read.
	if len(spec.Match) == 0 || len(b.faults) >= yamldoc.MaxErrors {
		return
	}
	if b.attributes[r.Name] == nil {
		for _, key := range match.LabelKeys(&device.Device{Metadata: device.Metadata{Name: r.Name}, Spec: spec}) {
			if name, ok := strings.CutPrefix(key, label.DevicePrefix+r.Name+"."); ok {
				b.attributes[r.Name] = append(b.attributes[r.Name], name)
			}
		}
	}
	if known := b.attributes[r.Name]; !slices.Contains(known, *r.attribute) {
		b.warnf(r.pos, []*Document{from}, "Device %q has no attribute %q%s", r.Name, *r.attribute, yamldoc.DidYouMean(*r.attribute, known))
	}
}

func (b *assembler) namesOf(kind string) []string {
	var names []string
	for id := range b.documents {
		if id.Kind == kind {
			names = append(names, id.Name)
		}
	}
	slices.Sort(names)
	return names
}

func (b *assembler) missing(from *Document, r reference, known func() []string) {
	// Stop after MaxErrors errors in one document.
	if last := len(b.faults) - yamldoc.MaxErrors; last >= 0 && b.faults[last].Documents[0] == from && !b.faults[last].Warning {
		return
	}
	// Finding a suggestion is slow, so only the first faults get one.
	suggestion := ""
	if len(b.faults) < yamldoc.MaxErrors {
		suggestion = yamldoc.DidYouMean(r.Name, known())
	}
	fault := b.errorf(r.pos, []*Document{from}, "%s%s", r.absence(), suggestion)
	fault.Warning, fault.Missing, fault.misspelt = r.optional, true, suggestion != ""
}
