package match

import (
	"slices"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/pkg/device"
)

// maxExamples bounds the values of one field that are tried.
const maxExamples = 64

// sketch is an entry with examples of its values.
type sketch struct {
	*entry
	// choices has one item for each field of the bus, so that two sketches' run parallel.
	choices    []choice
	nodeNames  []string
	companions []sysfs.Device
}

type choice struct {
	examples []string
	accepts  test
	set      func(*sysfs.Device, string)
}

func newSketch(m *device.Match, e *entry) sketch {
	k := sketch{entry: e, nodeNames: slices.Concat(examplesOf(m.NodeName, itself), examplesOf(m.NodeNamePattern, patternExample))}
	_, fields := fieldsOf(m)
	for _, f := range fields {
		if x, ok := exemplars[f.name]; ok {
			accepts, _ := anyOf(*f.values, f.syntax) // The entry has compiled.
			k.choices = append(k.choices, choice{examplesOf(*f.values, x.examples), accepts, x.set})
		}
	}
	for i := range m.With {
		companion := newSketch(&m.With[i], &e.with[i])
		companion.draw(&companion, func(s Sample) bool {
			k.companions = append(k.companions, s.Device)
			return false
		})
	}
	return k
}

func examplesOf(values device.Values, examples func(string) []string) []string {
	var all []string
	for _, value := range values[:min(len(values), maxExamples)] {
		all = append(all, examples(value)...)
	}
	return all
}

// meets rules out most pairs of entries without making anything.
func (k *sketch) meets(other *sketch) bool {
	if k.bus != other.bus {
		return false
	}
	for i, mine := range k.choices {
		theirs := other.choices[i]
		if len(mine.examples) > 0 && !slices.ContainsFunc(mine.examples, theirs.accepts) && !slices.ContainsFunc(theirs.examples, mine.accepts) {
			return false
		}
	}
	return true
}

// draw yields devices that have the fields of k and fit other too. It reports whether to go on.
func (k *sketch) draw(other *sketch, yield func(Sample) bool) bool {
	common, rounds := make([][]string, len(k.choices)), 1
	for i, mine := range k.choices {
		if len(mine.examples) == 0 {
			continue
		}
		for _, text := range slices.Concat(mine.examples, other.choices[i].examples) {
			if mine.accepts(text) && other.choices[i].accepts(text) && !slices.Contains(common[i], text) {
				common[i] = append(common[i], text)
			}
		}
		rounds = max(rounds, len(common[i]))
	}
	s := Sample{Device: sysfs.Device{Bus: k.bus}, With: slices.Concat(k.companions, other.companions)}
	if k == other {
		s.With = k.companions
	}
	names := slices.Concat(k.nodeNames, other.nodeNames)
	if i := slices.IndexFunc(names, func(name string) bool { return k.onNode(name) && other.onNode(name) }); i >= 0 {
		s.NodeName = names[i]
	}
	// Whatever the bus, interface 0 stands for the parts of the device that no entry names.
	for _, number := range slices.Compact(slices.Sorted(slices.Values(slices.Concat([]int{0}, k.interfaces, other.interfaces)))) {
		s.Interfaces = append(s.Interfaces, sysfs.Interface{Number: number})
	}
	// Each value gets a turn, since except may veto some. Every combination would be too many.
	for round := range rounds {
		for i, texts := range common {
			if len(texts) > 0 {
				k.choices[i].set(&s.Device, texts[round%len(texts)])
			}
		}
		if k.chooseRole(&s) && other.fits(&s.Device, s.NodeName) && !yield(s) {
			return false
		}
	}
	return true
}

// roles are the parts that a function can play in SR-IOV.
var roles = []sysfs.Device{{}, {TotalVFs: 1}, {TotalVFs: 1, NumVFs: 1}, {PhysFn: "0000:00:00.0"}}

// chooseRole gives a sample the first role in which it fits the entry, and reports whether there is one.
func (k *sketch) chooseRole(s *Sample) bool {
	return slices.ContainsFunc(roles, func(role sysfs.Device) bool {
		s.TotalVFs, s.NumVFs, s.PhysFn = role.TotalVFs, role.NumVFs, role.PhysFn
		return k.fits(&s.Device, s.NodeName)
	})
}
