package match

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/pkg/device"
	"github.com/hwrules/hwrules/pkg/label"
)

// CountAttribute holds the number of devices.
const CountAttribute = "count"

// Set is a list of compiled Devices. Where two publish one key, the earlier wins.
type Set struct {
	devices  []*device.Device
	matchers []*Matcher
}

// NewSet compiles Devices.
func NewSet(devices []*device.Device) (*Set, error) {
	s := &Set{devices: devices}
	for _, d := range devices {
		m, err := Compile(d.Spec)
		if err != nil {
			return nil, fmt.Errorf("compiling Device %s: %w", d.Metadata.Name, err)
		}
		s.matchers = append(s.matchers, m)
	}
	return s, nil
}

// DevPaths returns the globs of device nodes that a scan must look for.
func (s *Set) DevPaths() []string { return Scope(s.matchers...).DevPaths }

// Override returns the users' Devices, then the shipped ones that they do not replace.
func Override(shipped, users []*device.Device) []*device.Device {
	all := slices.Clone(users)
	for _, d := range shipped {
		if !slices.ContainsFunc(users, func(u *device.Device) bool { return u.Metadata.Name == d.Metadata.Name }) {
			all = append(all, d)
		}
	}
	return all
}

// Labels returns what the Devices publish on a machine. It does not include label.Scanned.
func (s *Set) Labels(machine sysfs.Result, nodeName string) map[string]string {
	labels := map[string]string{}
	for i, d := range slices.Backward(s.devices) {
		hits := s.matchers[i].hits(machine, nodeName)
		if len(hits) == 0 {
			continue
		}
		// Backwards, so that the first device's attributes are the ones left.
		for _, h := range slices.Backward(hits) {
			for name, value := range h.attributes {
				labels[AttributeKey(d, name)] = value
			}
		}
		labels[label.DevicePrefix+d.Metadata.Name] = "true"
		labels[AttributeKey(d, CountAttribute)] = strconv.Itoa(len(hits))
		maps.Copy(labels, d.Spec.Labels)
	}
	return labels
}

// Names returns, for each of a machine's devices, the sorted names of the Devices that count it.
func (s *Set) Names(machine sysfs.Result, nodeName string) [][]string {
	names := make([][]string, len(machine.Devices))
	for i, d := range s.devices {
		for _, h := range s.matchers[i].hits(machine, nodeName) {
			names[h.index] = append(names[h.index], d.Metadata.Name)
		}
	}
	for _, list := range names {
		slices.Sort(list)
	}
	return names
}

// hit is a device, with the attributes of the first entry that fits it.
type hit struct {
	index      int
	attributes map[string]string
}

func (m *Matcher) hits(machine sysfs.Result, nodeName string) []hit {
	entries := slices.DeleteFunc(m.entriesFor(machine.Devices, nodeName), func(e *entry) bool {
		return slices.ContainsFunc(e.modules, func(module string) bool { return !machine.Modules[module] })
	})
	var hits []hit
	for i := range machine.Devices {
		if first := slices.IndexFunc(entries, func(e *entry) bool { return e.fits(&machine.Devices[i], nodeName) }); first >= 0 {
			hits = append(hits, hit{i, entries[first].attributes})
		}
	}
	return hits
}

// LabelKeys returns every key that a Device can publish, sorted.
func LabelKeys(d *device.Device) []string {
	keys := []string{label.DevicePrefix + d.Metadata.Name, AttributeKey(d, CountAttribute)}
	for _, m := range d.Spec.Match {
		for name := range m.Attributes {
			keys = append(keys, AttributeKey(d, name))
		}
	}
	keys = slices.AppendSeq(keys, maps.Keys(d.Spec.Labels))
	slices.Sort(keys)
	return slices.Compact(keys)
}

// IsCount reports whether a label holds a number of devices.
func IsCount(key string) bool {
	return strings.HasPrefix(key, label.DevicePrefix) && strings.HasSuffix(key, "."+CountAttribute)
}

// AttributeKey returns the label of one of a Device's attributes.
func AttributeKey(d *device.Device, name string) string {
	return label.DevicePrefix + d.Metadata.Name + "." + name
}

// IgnoringVFs returns a Device that goes on matching a card whether or not that has made virtual functions.
func IgnoringVFs(spec device.Spec) device.Spec {
	spec.Match = slices.Clone(spec.Match)
	for i, entry := range spec.Match {
		if entry.PCI != nil && entry.PCI.ActiveVFs != nil {
			spec.Match[i].PCI = new(*entry.PCI)
			spec.Match[i].PCI.ActiveVFs = nil
		}
	}
	return spec
}
