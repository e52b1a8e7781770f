package match

import (
	"iter"
	"slices"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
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

// Hardware returns the sample's device, and then those that must be with it.
func (s Sample) Hardware() []sysfs.Device { return append([]sysfs.Device{s.Device}, s.With...) }

// Sampler makes up hardware from a Device's entries, so that documents can be tried without a machine.
//
// A sample has only the fields that one entry gives. Two entries' fields are never put together, or an
// NPU that is named by its ids would seem to be a GPU that is named by its class.
type Sampler struct {
	matcher   *Matcher
	templates []sampleTemplate
}

// Samplers returns a sampler for each Device of the set, by name.
func (s *Set) Samplers() map[string]*Sampler {
	samplers := map[string]*Sampler{}
	for i, d := range s.devices {
		samplers[d.Metadata.Name] = newSampler(d.Spec, s.matchers[i])
	}
	return samplers
}

func newSampler(spec device.Spec, m *Matcher) *Sampler {
	s := &Sampler{matcher: m}
	for i := range m.entries {
		s.templates = append(s.templates, newSampleTemplate(&spec.Match[i], &m.entries[i]))
	}
	return s
}

// NamedModules returns the modules that the set's entries wait for, as loaded.
func (s *Set) NamedModules() map[string]bool {
	modules := map[string]bool{}
	for _, m := range s.matchers {
		for _, e := range m.entries {
			for _, module := range e.modules {
				modules[module] = true
			}
		}
	}
	return modules
}

// Samples yields hardware of each entry.
func (s *Sampler) Samples() iter.Seq[Sample] {
	return func(yield func(Sample) bool) {
		for i := range s.templates {
			if !s.templates[i].generate(&s.templates[i], yield) {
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
		for i := range s.templates {
			for j := range other.templates {
				a, b := &s.templates[i], &other.templates[j]
				if !a.mayOverlap(b) {
					continue
				}
				if !a.generate(b, yield) {
					return
				}
				if !b.generate(a, yield) {
					return
				}
			}
		}
	}
}

// WithUSBIDs yields the Device's hardware that has these ids, which must be four hex digits each.
func (s *Sampler) WithUSBIDs(vendor, product string) iter.Seq[Sample] {
	spec := device.Spec{Match: []device.Match{{USB: &device.USB{Vendor: device.Values{vendor}, Product: device.Values{product}}}}}
	m, err := Compile(spec)
	if err != nil {
		panic(err)
	}
	return s.Shared(newSampler(spec, m))
}

// Matches reports whether the Device matches one interface of a sample.
func (s *Sampler) Matches(sample Sample, number int, nodeName string) bool {
	// Only the sample gets a path, so that it can be told from its companions in the result.
	sample.Path = "sample"
	found := s.matcher.Find(sample.Hardware(), nodeName)
	if len(found) == 0 || found[0].Path != sample.Path {
		return false
	}
	return len(found[0].OnlyInterfaces) == 0 || slices.Contains(found[0].OnlyInterfaces, number)
}
