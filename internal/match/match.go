// Package match checks Device documents, finds the hardware that they mean, and turns it into labels.
package match

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hwrules/hwrules/internal/sysfs"
	"github.com/hwrules/hwrules/pkg/device"
)

// Matcher is a compiled Device.
type Matcher struct {
	entries []entry
}

type entry struct {
	bus          sysfs.Bus
	tests        []func(*sysfs.Device) bool
	onNode       func(name string) bool
	except, with []entry
	modules      []string
	attributes   map[string]string
}

// Compile prepares a Device for matching. It cannot fail on one that Decode accepted.
func Compile(spec device.Spec) (*Matcher, error) {
	entries, err := compileAll(spec.Match)
	if err != nil {
		return nil, err
	}
	return &Matcher{entries: entries}, nil
}

// Devices returns those of a node's devices that fit, in their order.
// It disregards modules, which hold back labels only: a rule that loads one needs the devices first.
func (m *Matcher) Devices(all []sysfs.Device, nodeName string) []sysfs.Device {
	var found []sysfs.Device
	entries := m.entriesFor(all, nodeName)
	for _, d := range all {
		if slices.ContainsFunc(entries, func(e *entry) bool { return e.fits(&d, nodeName) }) {
			found = append(found, d)
		}
	}
	return found
}

// entriesFor returns the entries whose companion devices are present.
func (m *Matcher) entriesFor(all []sysfs.Device, nodeName string) []*entry {
	missing := func(e entry) bool {
		return !slices.ContainsFunc(all, func(d sysfs.Device) bool { return e.fits(&d, nodeName) })
	}
	var entries []*entry
	for i := range m.entries {
		if !slices.ContainsFunc(m.entries[i].with, missing) {
			entries = append(entries, &m.entries[i])
		}
	}
	return entries
}

func (e *entry) fits(d *sysfs.Device, nodeName string) bool {
	if d.Bus != e.bus {
		return false
	}
	for _, passes := range e.tests {
		if !passes(d) {
			return false
		}
	}
	return e.onNode(nodeName) && !slices.ContainsFunc(e.except, func(veto entry) bool { return veto.fits(d, nodeName) })
}

func compileAll(matches []device.Match) ([]entry, error) {
	entries := make([]entry, len(matches))
	for i := range matches {
		var err error
		if entries[i], err = compile(&matches[i]); err != nil {
			return nil, fmt.Errorf("entry %d: %w", i+1, err)
		}
	}
	return entries, nil
}

func compile(m *device.Match) (entry, error) {
	bus, fields := fieldsOf(m)
	if bus == "" {
		return entry{}, errors.New("expected one of usb, pci and platform")
	}
	e := entry{bus: bus, attributes: m.Attributes}
	for _, f := range fields {
		if len(*f.values) == 0 {
			continue
		}
		accepts, err := anyOf(*f.values, f.syntax)
		if err != nil {
			return entry{}, fmt.Errorf("%s: %w", f.name, err)
		}
		e.tests = append(e.tests, func(d *sysfs.Device) bool { return f.fits(d, accepts) })
	}
	if p := m.PCI; p != nil {
		e.tests = append(e.tests, func(d *sysfs.Device) bool {
			return agrees(p.SRIOV, d.TotalVFs > 0) && agrees(p.ActiveVFs, d.NumVFs > 0)
		})
	}
	for _, module := range m.Modules {
		e.modules = append(e.modules, strings.ReplaceAll(module, "-", "_"))
	}
	named, nameErr := anyOf(m.NodeName, exact)
	patterned, patternErr := anyOf(m.NodeNamePattern, pattern)
	e.onNode = func(name string) bool { return named(name) && patterned(name) }
	var exceptErr, withErr error
	e.except, exceptErr = compileAll(m.Except)
	e.with, withErr = compileAll(m.With)
	return e, errors.Join(nameErr, patternErr, exceptErr, withErr)
}

func agrees(want *bool, got bool) bool {
	return want == nil || *want == got
}
