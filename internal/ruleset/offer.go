package ruleset

import (
	"iter"
	"slices"

	"github.com/hwrules/hwrules/internal/diag"
	"github.com/hwrules/hwrules/internal/match"
	"github.com/hwrules/hwrules/internal/revision"
	"github.com/hwrules/hwrules/internal/sysfs"
)

// exposePlaces are where the warnings about a rule's expose point.
type exposePlaces struct{ device, resource, follow diag.Position }

func (c *checker) exposePlaces(at path) exposePlaces {
	places := exposePlaces{device: c.source.At(at.in("device")...), follow: c.source.At(at.in("follow")...)}
	if places.resource = places.device; c.has(at.in("resource")) {
		places.resource = c.source.At(at.in("resource")...)
	}
	return places
}

// exposeWarnings finds where a rule's expose is valid and cannot work. A set with errors is nil, and has none.
func exposeWarnings(set *Set) diag.List {
	if set == nil {
		return nil
	}
	s := newSearch(set)
	var offers []*offer
	var diags diag.List
	for _, r := range set.Rules {
		if r.Spec.Expose != nil {
			o := s.offerOf(r)
			offers, diags = append(offers, o), append(diags, s.followWarnings(o)...)
		}
	}
	return append(diags, s.clashWarnings(offers)...)
}

// offer is what a rule hands to pods. The Devices of also are shared on purpose, and are no part of it.
type offer struct {
	*Rule
	resource string
	device   *match.Sampler
	except   []*match.Sampler
}

func (s *search) offerOf(r *Rule) *offer {
	o := &offer{Rule: r, resource: revision.Resource(r.Spec.Expose), device: s.sampler(r.Spec.Expose.Device)}
	for _, name := range r.Spec.Expose.Except {
		o.except = append(o.except, s.sampler(name))
	}
	return o
}

// serves returns the interfaces of a sample that pods would get on a node.
func (o *offer) serves(sample match.Sample, nodeName string) []int {
	served := interfacesFound(o.device, sample, nodeName)
	for _, other := range o.except {
		left := interfacesFound(other, sample, nodeName)
		served = slices.DeleteFunc(served, func(n int) bool { return slices.Contains(left, n) })
	}
	return served
}

// size is the work of one call of serves.
func (o *offer) size() int {
	size := o.device.Size
	for _, other := range o.except {
		size += other.Size
	}
	return size
}

// interfacesFound returns the interfaces of a sample that a Device means.
func interfacesFound(d *match.Sampler, sample match.Sample, nodeName string) []int {
	// A path tells the sample from its companions, which have none.
	sample.Path = "sample"
	found := d.Find(hardwareOf(sample), nodeName)
	if len(found) == 0 || found[0].Path != sample.Path {
		return nil
	}
	var numbers []int
	for _, in := range sample.Interfaces {
		if only := found[0].OnlyInterfaces; len(only) == 0 || slices.Contains(only, in.Number) {
			numbers = append(numbers, in.Number)
		}
	}
	return numbers
}

func hardwareOf(sample match.Sample) []sysfs.Device {
	return append([]sysfs.Device{sample.Device}, sample.With...)
}

// servedByAll returns one of the samples if, on some node, the offers all apply and all serve one part of it.
func (s *search) servedByAll(samples iter.Seq[match.Sample], offers ...*offer) (match.Sample, bool) {
	var q *question
	for sample := range samples {
		shared := func(nodeName string) bool {
			var common []int
			for i, o := range offers {
				s.spend(o.size())
				served := o.serves(sample, nodeName)
				if i > 0 {
					served = slices.DeleteFunc(served, func(n int) bool { return !slices.Contains(common, n) })
				}
				common = served
			}
			return len(common) > 0
		}
		if s.exhausted() || q != nil && q.exhausted() {
			break
		}
		if !shared(sample.NodeName) {
			continue
		}
		if q == nil {
			q = s.ask(offers...)
		}
		if node := q.findNode(madeUp{}.with(plug(sample))); node != nil && shared(node.Name) {
			return sample, true
		}
	}
	return match.Sample{}, false
}
