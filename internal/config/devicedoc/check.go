package devicedoc

import (
	"maps"
	"slices"
	"strings"

	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/hardware/match"
	"github.com/hwrules/hwrules/pkg/device"
)

// Check validates a Device and rewrites it in canonical form: ids as sysfs spells them,
// device as product, and label keys in full. at locates a field by its keys and indexes.
func Check(d *device.Device, at func(path ...any) diag.Position) diag.List {
	c := checker{device: d}
	spec := fieldPath{at: at}.in("spec")
	if len(d.Spec.Match) == 0 {
		c.Errorf(spec.in("match").pos(), "a Device needs at least one entry under spec.match")
	}
	for i := range d.Spec.Match {
		m, here := &d.Spec.Match[i], spec.in("match", i)
		c.entry(m, here)
		c.attributes(m, here.in("attributes"))
		c.commonMistakes(m, here)
		for j := range m.With {
			c.nestedEntry(&m.With[j], here.in("with", j))
		}
	}
	c.labels(spec.in("labels"))
	c.health(spec.in("health"))
	return c.List
}

type checker struct {
	diag.List
	device *device.Device
}

// fieldPath is a path into the document.
type fieldPath struct {
	at   func(path ...any) diag.Position
	path []any
}

func (p fieldPath) in(steps ...any) fieldPath { return fieldPath{p.at, slices.Concat(p.path, steps)} }
func (p fieldPath) pos() diag.Position        { return p.at(p.path...) }

func (c *checker) entry(m *device.Match, here fieldPath) {
	buses := 0
	for _, isSet := range []bool{m.USB != nil, m.PCI != nil, m.Platform != nil, m.Dev != nil} {
		if isSet {
			buses++
		}
	}
	if buses != 1 {
		c.Errorf(here.pos(), "an entry has exactly one of usb, pci, platform and dev; this one has %d", buses)
		return
	}
	bus, fields := match.FieldsOf(m)
	narrowed := m.PCI != nil && (m.PCI.SRIOV != nil || m.PCI.ActiveVFs != nil || m.PCI.VirtualFunction != nil)
	for _, f := range fields {
		c.values(f.Name, *f.Values, f.Syntax, here.in(string(bus), f.Name))
		narrowed = narrowed || *f.Values != nil
	}
	if !narrowed {
		c.Errorf(here.in(string(bus)).pos(), "%s has no fields, so it would match every device; give one, such as %s", bus, fields[0].Name)
	}
	switch {
	case m.USB != nil:
		c.alias(&m.USB.Product, &m.USB.Device, here.in("usb", "device"))
	case m.PCI != nil:
		c.alias(&m.PCI.Product, &m.PCI.Device, here.in("pci", "device"))
	}
	c.values("nodeName", m.NodeName, match.Exact, here.in("nodeName"))
	c.values("nodeNamePattern", m.NodeNamePattern, match.Pattern, here.in("nodeNamePattern"))
	c.values("modules", m.Modules, match.Exact, here.in("modules"))
	for i := range m.Except {
		c.nestedEntry(&m.Except[i], here.in("except", i))
		c.exceptOnOtherBus(m, &m.Except[i], here.in("except", i))
		c.exceptOnInterface(&m.Except[i], here.in("except", i))
	}
}

// nestedEntry checks an entry under except or with, which only describes a device.
func (c *checker) nestedEntry(m *device.Match, here fieldPath) {
	c.entry(m, here)
	if len(m.Attributes)+len(m.With)+len(m.Modules) > 0 {
		c.Errorf(here.pos(), "attributes, modules and with have no effect here; put them on the entry under spec.match")
	}
}

func (c *checker) values(name string, values device.Values, parse match.Syntax, here fieldPath) {
	if values != nil && len(values) == 0 {
		c.Errorf(here.pos(), "%s is empty; give a value or leave the field out", name)
	}
	for i, value := range values {
		canonical, _, err := parse(value)
		switch {
		case value == "":
			c.Errorf(here.in(i).pos(), "%s is empty; give a value or leave the field out", name)
		case i > 0 && isSplitValue(name, values[i-1], value):
			c.reportSplitValue(name, values[i-1], value, here.in(i-1))
		case err != nil:
			c.Errorf(here.in(i).pos(), "%s: %v", name, err)
		default:
			// Tools that rewrite YAML turn an unquoted 0030 into 24 or 30.
			if len(canonical) > len(value) {
				c.Warnf(here.in(i).pos(), "%s %s is short, and is read as hex %s; write every digit, in quotes if a tool rewrites this file", name, value, canonical)
			}
			c.spelling(name, value, here.in(i))
			values[i] = canonical
		}
	}
}

func (c *checker) alias(product, alias *device.Values, here fieldPath) {
	if *alias == nil {
		return
	}
	if *product != nil {
		c.Errorf(here.pos(), "device is another name for product; give only one of them")
	}
	*product, *alias = *alias, nil
}

func (c *checker) attributes(m *device.Match, here fieldPath) {
	for _, name := range slices.Sorted(maps.Keys(m.Attributes)) {
		if name == match.CountAttribute {
			c.Errorf(here.in(name).pos(), "the attribute %q is reserved for the number of devices; choose another name", name)
		} else if err := match.CheckLabel(match.AttributeKey(c.device, name), m.Attributes[name]); err != nil {
			c.Errorf(here.in(name).pos(), "attribute %q: %v", name, err)
		}
	}
}

func (c *checker) labels(here fieldPath) {
	written := c.device.Spec.Labels
	if len(written) == 0 {
		return
	}
	full := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(written)) {
		if err := match.CheckLabel(match.FullKey(key), written[key]); err != nil {
			c.Errorf(here.in(key).pos(), "%v", err)
		}
		if strings.EqualFold(match.FullKey(key), match.AttributeKey(c.device, match.CountAttribute)) {
			c.Errorf(here.in(key).pos(), "the label %q is reserved for the number of devices; choose another key", key)
		}
		full[match.FullKey(key)] = written[key]
	}
	c.device.Spec.Labels = full
}
