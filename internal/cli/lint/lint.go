// Package lint warns of an expose or a Pool that is valid but cannot work.
//
// For an expose, it makes up hardware from the Devices' entries, puts that into a made-up node, and asks the real matcher and the real
// evaluation what the node would get. So every warning is about a node that could exist,
// but the absence of warnings does not prove that a rule works.
package lint

import (
	"slices"

	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
	"github.com/hwrules/hwrules/internal/desired/evaluate"
	"github.com/hwrules/hwrules/internal/hardware/match"
)

type linter struct {
	set       *ruleset.Set
	evaluator *evaluate.Evaluator
	devices   *match.Set
	samplers  map[string]*match.Sampler
}

// Load is ruleset.Load, with this package's warnings after the others.
func Load(files []yamldoc.File) (*ruleset.Set, diag.List) {
	set, diags := ruleset.Load(files)
	if diags.HasErrors() {
		return nil, diags
	}
	return set, append(diags, Warnings(set)...)
}

// Warnings checks every expose and Pool of a set.
func Warnings(set *ruleset.Set) diag.List {
	devices, err := match.NewSet(set.AllDevices())
	if err != nil {
		panic(err) // Only Devices without errors get into a set.
	}
	l := linter{set: set, evaluator: evaluate.New(set), devices: devices, samplers: devices.Samplers()}
	var offers []*offer
	var diags diag.List
	for _, r := range set.Rules {
		if r.Spec.Expose == nil {
			continue
		}
		o := l.offerOf(r)
		diags = slices.Concat(diags, l.followWarnings(o), nvidiaWarnings(o))
		if e := r.Spec.Expose; e.Distinct && !l.hasUSBEntry(e.Device) {
			diags.Warnf(r.ExposeAt.Distinct, "only USB devices are told apart, and Device %q has no usb entry; remove distinct", e.Device)
		}
		// Only a rule that applies to some made-up node can clash with another.
		if sample, ok := l.servedByAll(o.device.Samples(), o); ok {
			o.sample = sample
			offers = append(offers, o)
		}
	}
	return slices.Concat(diags, l.clashWarnings(offers), poolWarnings(set.Pools))
}
