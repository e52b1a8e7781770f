package match

import (
	"slices"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/pkg/device"
)

// maxExamples bounds the values of one field that are tried.
const maxExamples = 64

// sampleTemplate is a compiled entry with example values for its fields, from which samples are generated.
type sampleTemplate struct {
	*entry
	// fields has one item for each field of the bus, so two templates of one bus can be compared index by index.
	fields     []fieldExamples
	nodeNames  []string
	companions []sysfs.Device
}

type fieldExamples struct {
	examples []string
	accepts  test
	set      func(*sysfs.Device, string)
}

func newSampleTemplate(m *device.Match, e *entry) sampleTemplate {
	t := sampleTemplate{entry: e, nodeNames: slices.Concat(examplesOf(m.NodeName, itself), examplesOf(m.NodeNamePattern, patternExample))}
	_, fields := FieldsOf(m)
	for _, f := range fields {
		if x, ok := sampleFields[f.Name]; ok {
			accepts, _ := anyOf(*f.Values, f.Syntax) // The entry has compiled.
			t.fields = append(t.fields, fieldExamples{examplesOf(*f.Values, x.examples), accepts, x.set})
		}
	}
	for i := range m.With {
		companion := newSampleTemplate(&m.With[i], &e.with[i])
		companion.generate(&companion, func(s Sample) bool {
			t.companions = append(t.companions, s.Device)
			return false
		})
	}
	return t
}

func examplesOf(values device.Values, examples func(string) []string) []string {
	var all []string
	for _, value := range values[:min(len(values), maxExamples)] {
		all = append(all, examples(value)...)
	}
	return all
}

// mayOverlap is a quick test that rules out most pairs of entries, without generating a sample.
func (t *sampleTemplate) mayOverlap(other *sampleTemplate) bool {
	if t.bus != other.bus {
		return false
	}
	for i, mine := range t.fields {
		theirs := other.fields[i]
		if len(mine.examples) > 0 && !slices.ContainsFunc(mine.examples, theirs.accepts) && !slices.ContainsFunc(theirs.examples, mine.accepts) {
			return false
		}
	}
	return true
}

// generate yields samples that have the fields of t and fit other too. It returns false once yield has.
func (t *sampleTemplate) generate(other *sampleTemplate, yield func(Sample) bool) bool {
	values := t.sharedValues(other)
	rounds := 1
	for _, texts := range values {
		rounds = max(rounds, len(texts))
	}

	// Each value is tried once, since except may exclude some. Trying every combination would take too long.
	s := t.baseSample(other)
	for round := range rounds {
		for i, texts := range values {
			if len(texts) > 0 {
				t.fields[i].set(&s.Device, texts[round%len(texts)])
			}
		}
		d, fits := t.withSRIOVRole(s.Device, s.NodeName)
		if !fits || !other.fits(&d, s.NodeName) {
			continue
		}
		if !yield(Sample{Device: d, With: s.With, NodeName: s.NodeName}) {
			return false
		}
	}
	return true
}

// sharedValues returns, for each field that t sets, the examples that both entries accept.
func (t *sampleTemplate) sharedValues(other *sampleTemplate) [][]string {
	values := make([][]string, len(t.fields))
	for i, mine := range t.fields {
		if len(mine.examples) == 0 {
			continue
		}
		theirs := other.fields[i]
		for _, text := range slices.Concat(mine.examples, theirs.examples) {
			if mine.accepts(text) && theirs.accepts(text) && !slices.Contains(values[i], text) {
				values[i] = append(values[i], text)
			}
		}
	}
	return values
}

// baseSample returns what all samples of two entries share: the bus, the companion devices, the node's name and the interfaces.
func (t *sampleTemplate) baseSample(other *sampleTemplate) Sample {
	s := Sample{Device: sysfs.Device{Bus: t.bus}, With: t.companions}
	if t != other {
		s.With = slices.Concat(t.companions, other.companions)
	}
	for _, name := range slices.Concat(t.nodeNames, other.nodeNames) {
		if t.onNode(name) && other.onNode(name) {
			s.NodeName = name
			break
		}
	}
	// Whatever the bus, interface 0 stands for the parts of the device that no entry names.
	numbers := slices.Concat([]int{0}, t.interfaces, other.interfaces)
	slices.Sort(numbers)
	for _, number := range slices.Compact(numbers) {
		s.Interfaces = append(s.Interfaces, sysfs.Interface{Number: number})
	}
	return s
}

// sriovRoles are what a PCI function can be: without SR-IOV, capable of it, with virtual functions enabled, or a virtual function.
var sriovRoles = []sysfs.Device{{}, {TotalVFs: 1}, {TotalVFs: 1, NumVFs: 1}, {PhysFn: "0000:00:00.0"}}

// withSRIOVRole returns the device in the first role in which it fits the entry, and whether there is one.
func (t *sampleTemplate) withSRIOVRole(d sysfs.Device, nodeName string) (sysfs.Device, bool) {
	if d.PhysFn != "" {
		return d, t.fits(&d, nodeName)
	}
	for _, role := range sriovRoles {
		d.TotalVFs, d.NumVFs, d.PhysFn = role.TotalVFs, role.NumVFs, role.PhysFn
		if t.fits(&d, nodeName) {
			return d, true
		}
	}
	return d, false
}
