package lint

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/hardware/match"
	"github.com/hwrules/hwrules/internal/hardware/sysfs"
)

// clashWarnings finds rules that serve one device, or one resource, on one node.
// A rule is reported only with the first rule that it clashes with, so n copies give n warnings and not n².
func (l linter) clashWarnings(offers []*offer) diag.List {
	var diags diag.List
	for i, later := range offers {
		for _, earlier := range offers[:i] {
			if found := l.clashes(earlier, later); len(found) > 0 {
				diags = append(diags, found...)
				break
			}
		}
	}
	return diags
}

func (l linter) clashes(a, b *offer) diag.List {
	var diags diag.List
	if a.Spec.Group != "" && a.Spec.Group == b.Spec.Group {
		return nil
	}
	sample, servedTwice := l.servedByAll(a.device.Shared(b.device), a, b)
	servedTwice = servedTwice && !OverlapIsMeant(a.Spec.Expose.Shares, b.Spec.Expose.Shares) && a.Spec.Expose.TakeOver == b.Spec.Expose.TakeOver
	if servedTwice {
		diags = append(diags, deviceWarning(a, b, sample))
	}
	// Whatever keeps two rules off one Device also keeps them off its resource, so one warning is enough.
	if a.resource != b.resource || servedTwice && a.device == b.device {
		return diags
	}
	rules := []*ruleset.Rule{a.Rule, b.Rule}
	if labels, possible := l.labelsFor(rules); possible {
		if _, apply := l.applyTogether(rules, labels, a.sample, b.sample); apply {
			diags.Warnf(b.ExposeAt.Resource, "Rule %q (%s) also serves %s, and on a node where both apply the kubelet keeps only one of them; "+
				"give this rule another resource, or expose one Device that has the entries of both", a.Name, a.ExposeAt.Resource, a.resource)
		}
	}
	return diags
}

// OverlapIsMeant takes the shares of two rules that offer one device. A node counts the holders of both against each rule's shares,
// so with a lower number one rule's pods are shut out by the other's, and with 1 the two resources only race for the device.
func OverlapIsMeant(shares, otherShares int) bool { return shares > 1 && shares == otherShares }

// OverlapAdvice ends a warning of an overlap that is not meant.
const OverlapAdvice = "If both are meant to offer it, give both the same shares, enough for all of its pods"

// deviceWarning is reported on the rule whose Device matches more, because an except on the other rule would leave it no devices.
func deviceWarning(other, blamed *offer, sample match.Sample) diag.Diagnostic {
	leavesNothing := covers(other.device, blamed.device)
	if leavesNothing && !covers(blamed.device, other.device) {
		other, blamed, leavesNothing = blamed, other, false
	}
	advice := "remove one of them, or give this one a when that excludes the other's nodes"
	if !leavesNothing {
		except := append(slices.Clone(blamed.Spec.Expose.Except), other.Spec.Expose.Device)
		advice = fmt.Sprintf("write except: [%s] in this expose, or a when that excludes the other's nodes", strings.Join(except, ", "))
	}
	return diag.Diagnostic{Position: blamed.ExposeAt.Device, Warning: true, Message: fmt.Sprintf(
		"Rule %q (%s) also serves %s, so the pods of one can keep it from those of the other; %s. %s",
		other.Name, other.ExposeAt.Device, describe(sample.Device), advice, OverlapAdvice)}
}

// covers reports whether wide matches everything that narrow does.
func covers(wide, narrow *match.Sampler) bool {
	for sample := range narrow.Samples() {
		// Add an interface that no entry names. Only an entry for the whole device matches it.
		sample.Interfaces = append(slices.Clone(sample.Interfaces), sysfs.Interface{Number: -1})
		for _, in := range sample.Interfaces {
			if narrow.Matches(sample, in.Number, sample.NodeName) && !wide.Matches(sample, in.Number, sample.NodeName) {
				return false
			}
		}
	}
	return true
}

// describe names a sample by what its entry says.
func describe(d sysfs.Device) string {
	if d.Bus == sysfs.Dev {
		return d.Address
	}
	words := []string{string(d.Bus)}
	if d.Vendor+d.Product != "" {
		words = append(words, cmp.Or(d.Vendor, "*")+":"+cmp.Or(d.Product, "*"))
	}
	words = append(words, d.Compatible...)
	if d.Class != "" {
		words = append(words, "of class "+d.Class[:min(4, len(d.Class))])
	}
	if d.Serial != "" {
		words = append(words, fmt.Sprintf("with serial %q", d.Serial))
	}
	if d.Address != "" {
		words = append(words, "at "+d.Address)
	}
	if len(words) == 1 {
		words = append(words, "devices")
	}
	return strings.Join(words, " ")
}
