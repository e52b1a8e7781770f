package ruleset

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/hwrules/hwrules/internal/diag"
	"github.com/hwrules/hwrules/internal/match"
	"github.com/hwrules/hwrules/internal/sysfs"
)

// clashWarnings finds rules that serve one device, or one resource, on one node.
// Each rule is held against those before it until it has a clash of each kind, so n copies give n warnings and not n².
func (s *search) clashWarnings(offers []*offer) diag.List {
	var diags diag.List
	for i, b := range offers {
		var deviceClash, resourceClash bool
		for _, a := range offers[:i] {
			if deviceClash && resourceClash {
				break
			}
			if s.spend(1); s.exhausted() {
				return diags
			}
			if plainlyApart(a.Rule, b.Rule) {
				continue
			}
			if !deviceClash {
				if sample, ok := s.servedTwice(a, b); ok {
					deviceClash, diags = true, append(diags, s.deviceWarning(a, b, sample))
					// Whatever keeps two rules off one Device also keeps them off its resource.
					resourceClash = resourceClash || a.device == b.device && a.resource == b.resource
				}
			}
			if !resourceClash && a.resource == b.resource && s.ask(a, b).findNode(madeUp{}) != nil {
				resourceClash = true
				diags.Warnf(b.exposeAt.resource, "Rule %q (%s) also serves %s, and on a node where both apply the kubelet keeps only one of them; "+
					"give this rule another resource, or expose one Device that has the entries of both", a.Name, a.exposeAt.resource, a.resource)
			}
		}
	}
	return diags
}

func (s *search) servedTwice(a, b *offer) (match.Sample, bool) {
	// Most pairs of entries differ in their first field, so far from every value is compared.
	if a.device != b.device && (!s.afford(a.device.Size*b.device.Size/4) || !overlap(a.device, b.device)) {
		return match.Sample{}, false
	}
	return s.servedByAll(a.device.Shared(b.device), a, b)
}

// plainlyApart spares a search for the usual ways of writing many rules for one device.
func plainlyApart(a, b *Rule) bool {
	if a.Spec.Group != "" && a.Spec.Group == b.Spec.Group {
		return true
	}
	for name, values := range a.Spec.Mode {
		if others, ok := b.Spec.Mode[name]; ok && !slices.ContainsFunc(values, func(v string) bool { return slices.Contains(others, v) }) {
			return true
		}
	}
	if a.Spec.NodeSelector == nil || b.Spec.NodeSelector == nil {
		return false
	}
	for key, value := range a.Spec.NodeSelector.MatchLabels {
		if other, ok := b.Spec.NodeSelector.MatchLabels[key]; ok && other != value {
			return true
		}
	}
	return false
}

// deviceWarning points at the rule with the wider Device, since except would leave the other nothing.
func (s *search) deviceWarning(other, blamed *offer, sample match.Sample) diag.Diagnostic {
	leavesNothing := s.covers(other.device, blamed.device)
	if leavesNothing && !s.covers(blamed.device, other.device) {
		other, blamed, leavesNothing = blamed, other, false
	}
	advice := "remove one of them, or give this one a when that excludes the other's nodes"
	if !leavesNothing {
		except := append(slices.Clone(blamed.Spec.Expose.Except), other.Spec.Expose.Device)
		advice = fmt.Sprintf("write except: [%s] in this expose, or a when that excludes the other's nodes", strings.Join(except, ", "))
	}
	return diag.Diagnostic{Position: blamed.exposeAt.device, Warning: true, Message: fmt.Sprintf(
		"Rule %q (%s) also serves %s, so two pods could be given one device; %s", other.Name, other.exposeAt.device, describe(sample.Device), advice)}
}

// covers reports whether one Device means all that another does.
func (s *search) covers(wide, narrow *match.Sampler) bool {
	if wide == narrow {
		return true
	}
	for sample := range narrow.Samples() {
		// An interface that no entry names tells a whole device from one of its parts.
		sample.Interfaces = append(slices.Clone(sample.Interfaces), sysfs.Interface{Number: -1})
		found := interfacesFound(wide, sample, sample.NodeName)
		if !s.afford(wide.Size+narrow.Size) ||
			slices.ContainsFunc(interfacesFound(narrow, sample, sample.NodeName), func(n int) bool { return !slices.Contains(found, n) }) {
			return false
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
