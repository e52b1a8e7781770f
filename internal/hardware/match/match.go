// Package match finds the hardware that Devices mean, and turns it into labels.
package match

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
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
	// interfaces and devPaths are the entry's usb.interface and dev.path.
	interfaces []int
	devPaths   []string
}

// Compile prepares a Device for matching. It cannot fail on one that package devicedoc has accepted.
func Compile(spec device.Spec) (*Matcher, error) {
	entries, err := compileAll(spec.Match)
	if err != nil {
		return nil, err
	}
	return &Matcher{entries: entries}, nil
}

// Found is a device that fits.
type Found struct {
	sysfs.Device
	// OnlyInterfaces are the numbers of the USB interfaces that are meant. It is empty when the whole device is.
	OnlyInterfaces []int
	// Partition is the number of the part of a GPU that is meant. Find gives only the whole, which is also part 0.
	Partition int
	// Attributes are those of the first entry that fits.
	Attributes map[string]string
}

// Find returns those of a node's devices that fit, in their order.
// It ignores an entry's modules, which only delay labels: a rule that loads a module must find the devices before that.
func (m *Matcher) Find(all []sysfs.Device, nodeName string) []Found {
	var found []Found
	entries := m.entriesFor(all, nodeName)
	for _, d := range all {
		var first *entry
		var interfaces []int
		whole := false
		for _, e := range entries {
			if e.fits(&d, nodeName) {
				first, interfaces = cmp.Or(first, e), append(interfaces, e.interfaces...)
				whole = whole || len(e.interfaces) == 0
			}
		}
		if whole {
			interfaces = nil
		}
		if first != nil {
			found = append(found, Found{Device: d, OnlyInterfaces: interfaces, Attributes: first.attributes})
		}
	}
	return found
}

// Devices is Find for callers that deal in whole devices.
func (m *Matcher) Devices(all []sysfs.Device, nodeName string) []sysfs.Device {
	var devices []sysfs.Device
	for _, found := range m.Find(all, nodeName) {
		devices = append(devices, found.Device)
	}
	return devices
}

// Scope returns what a scan must cover for these Devices to be matched.
func Scope(matchers ...*Matcher) sysfs.Scope {
	var scope sysfs.Scope
	for _, m := range matchers {
		for _, e := range m.entries {
			// An entry under except is tried only on devices that its own entry has fitted, so it needs no more.
			for _, needed := range append([]entry{e}, e.with...) {
				scope.DevPaths = append(scope.DevPaths, needed.devPaths...)
				if needed.bus != sysfs.Dev && !slices.Contains(scope.Buses, needed.bus) {
					scope.Buses = append(scope.Buses, needed.bus)
				}
			}
		}
	}
	return scope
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
	return e.onNode(nodeName) && !slices.ContainsFunc(e.except, func(except entry) bool { return except.fits(d, nodeName) })
}

func compileAll(matches []device.Match) ([]entry, error) {
	entries := make([]entry, len(matches))
	for i := range matches {
		var err error
		entries[i], err = compile(&matches[i])
		if err != nil {
			return nil, fmt.Errorf("entry %d: %w", i+1, err)
		}
	}
	return entries, nil
}

func compile(m *device.Match) (entry, error) {
	bus, fields := FieldsOf(m)
	if bus == "" {
		return entry{}, errors.New("expected one of usb, pci, platform and dev")
	}
	e := entry{bus: bus, attributes: m.Attributes}
	for _, f := range fields {
		if len(*f.Values) == 0 {
			continue
		}
		accepts, err := anyOf(*f.Values, f.Syntax)
		if err != nil {
			return entry{}, fmt.Errorf("%s: %w", f.Name, err)
		}
		e.tests = append(e.tests, func(d *sysfs.Device) bool { return f.fits(d, accepts) })
	}
	if p := m.PCI; p != nil {
		e.tests = append(e.tests, func(d *sysfs.Device) bool {
			return agrees(p.SRIOV, d.TotalVFs > 0) && agrees(p.ActiveVFs, d.NumVFs > 0) && agrees(p.VirtualFunction, d.PhysFn != "")
		})
	}
	if m.USB != nil {
		for _, value := range m.USB.Interface {
			number, _ := strconv.Atoi(value) // The field's syntax has accepted it.
			e.interfaces = append(e.interfaces, number)
		}
	}
	if m.Dev != nil {
		e.devPaths = m.Dev.Path
	}
	for _, module := range m.Modules {
		e.modules = append(e.modules, strings.ReplaceAll(module, "-", "_"))
	}
	named, nameErr := anyOf(m.NodeName, Exact)
	patterned, patternErr := anyOf(m.NodeNamePattern, Pattern)
	e.onNode = func(name string) bool { return named(name) && patterned(name) }
	var exceptErr, withErr error
	e.except, exceptErr = compileAll(m.Except)
	e.with, withErr = compileAll(m.With)
	return e, errors.Join(nameErr, patternErr, exceptErr, withErr)
}

func agrees(want *bool, got bool) bool {
	return want == nil || *want == got
}
