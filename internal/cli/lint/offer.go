package lint

import (
	"iter"
	"slices"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/hardware/match"
)

// offer is what a rule hands to pods. It leaves out the Devices under also, which are meant to be shared.
type offer struct {
	*ruleset.Rule
	resource string
	device   *match.Sampler
	except   []*match.Sampler
	// sample is hardware that it serves.
	sample match.Sample
}

func (l linter) offerOf(r *ruleset.Rule) *offer {
	o := &offer{Rule: r, resource: ruleset.Resource(r.Spec.Expose), device: l.samplers[r.Spec.Expose.Device]}
	for _, name := range r.Spec.Expose.Except {
		o.except = append(o.except, l.samplers[name])
	}
	return o
}

// serves reports whether pods would get this interface of a sample.
func (o *offer) serves(sample match.Sample, number int, nodeName string) bool {
	matches := func(d *match.Sampler) bool { return d.Matches(sample, number, nodeName) }
	return matches(o.device) && !slices.ContainsFunc(o.except, matches)
}

// servedByAll returns one of the samples if, on some node, the offers all apply and all serve one interface of it.
func (l linter) servedByAll(samples iter.Seq[match.Sample], offers ...*offer) (match.Sample, bool) {
	var rules []*ruleset.Rule
	for _, o := range offers {
		rules = append(rules, o.Rule)
	}
	labels, possible := l.labelsFor(rules)
	if !possible {
		return match.Sample{}, false
	}
	for sample := range samples {
		nodeName, apply := l.applyTogether(rules, labels, sample)
		for _, in := range sample.Interfaces {
			if apply && !slices.ContainsFunc(offers, func(o *offer) bool { return !o.serves(sample, in.Number, nodeName) }) {
				return sample, true
			}
		}
	}
	return match.Sample{}, false
}
