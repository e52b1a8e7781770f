package match

import (
	"iter"

	"github.com/hwrules/hwrules/internal/sysfs"
	"github.com/hwrules/hwrules/pkg/device"
)

// Sample is made-up hardware that fits a Device.
type Sample struct {
	sysfs.Device
	// With holds the devices that must be on the same node.
	With []sysfs.Device
	// NodeName is empty unless an entry asks for one.
	NodeName string
}

// Sampler makes up hardware from a Device's entries, so that documents can be tried without a machine.
//
// A sample has only the fields that one entry gives. Two entries' fields are never put together, or an
// NPU that is named by its ids would seem to be a GPU that is named by its class.
type Sampler struct {
	*Matcher
	// Size counts the Device's values, with which the work of matching grows.
	Size     int
	set      *Set
	sketches []sketch
	modules  map[string]bool
}

// NewSampler cannot fail on a Device that Decode accepted.
func NewSampler(d *device.Device) (*Sampler, error) {
	set, err := NewSet([]*device.Device{d})
	if err != nil {
		return nil, err
	}
	s := &Sampler{Matcher: set.matchers[0], Size: sizeOf(d.Spec.Match), set: set, modules: map[string]bool{}}
	for i := range s.entries {
		s.sketches = append(s.sketches, newSketch(&d.Spec.Match[i], &s.entries[i]))
		for _, module := range s.entries[i].modules {
			s.modules[module] = true
		}
	}
	return s, nil
}

// Labels returns what the Device publishes for some hardware, once its modules are loaded.
func (s *Sampler) Labels(devices []sysfs.Device, nodeName string) map[string]string {
	return s.set.Labels(sysfs.Result{Devices: devices, Modules: s.modules}, nodeName)
}

// Samples yields hardware of each entry.
func (s *Sampler) Samples() iter.Seq[Sample] {
	return func(yield func(Sample) bool) {
		for i := range s.sketches {
			if !s.sketches[i].draw(&s.sketches[i], yield) {
				return
			}
		}
	}
}

// Shared yields hardware that fits both Devices.
func (s *Sampler) Shared(other *Sampler) iter.Seq[Sample] {
	if s == other {
		return s.Samples()
	}
	return func(yield func(Sample) bool) {
		for i := range s.sketches {
			for j := range other.sketches {
				if a, b := &s.sketches[i], &other.sketches[j]; a.meets(b) && (!a.draw(b, yield) || !b.draw(a, yield)) {
					return
				}
			}
		}
	}
}

func sizeOf(matches []device.Match) int {
	size := 0
	for i := range matches {
		m := &matches[i]
		_, fields := fieldsOf(m)
		for _, f := range fields {
			size += len(*f.values)
		}
		size += 1 + len(m.NodeName) + len(m.NodeNamePattern) + sizeOf(m.Except) + sizeOf(m.With)
	}
	return size
}
