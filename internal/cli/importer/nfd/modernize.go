package nfd

import (
	"strings"

	nfd "sigs.k8s.io/node-feature-discovery/api/nfd/v1alpha1"

	"github.com/hwrules/hwrules/internal/config/nfdcustom"
)

// modernize rewrites a legacy rule in the form that NFD now reads. Empty entries are left out.
func modernize(legacy nfdcustom.Legacy) nfd.Rule {
	rule := nfd.Rule{Name: legacy.Name, Labels: legacy.Labels()}
	for _, m := range legacy.MatchOn {
		var terms nfd.FeatureMatcher
		add := func(feature string, set nfd.MatchExpressionSet) {
			if len(set) > 0 {
				terms = append(terms, nfd.FeatureMatcherTerm{Feature: feature, MatchExpressions: &set})
			}
		}
		if p := m.PCIID; p != nil {
			add("pci.device", anyOf(nfd.MatchIn, map[string][]string{"class": p.Class, "vendor": p.Vendor, "device": p.Device}))
		}
		if u := m.USBID; u != nil {
			add("usb.device", anyOf(nfd.MatchIn, map[string][]string{"class": u.Class, "vendor": u.Vendor, "device": u.Device, "serial": u.Serial}))
		}
		add("cpu.cpuid", allExist(m.CPUID))
		add("kernel.loadedmodule", allExist(m.LoadedKMod))
		add("kernel.config", kernelConfig(m.KConfig))
		add("system.name", anyOf(nfd.MatchInRegexp, map[string][]string{"nodename": m.Nodename}))
		if len(terms) > 0 {
			rule.MatchAny = append(rule.MatchAny, nfd.MatchAnyElem{MatchFeatures: terms})
		}
	}
	return rule
}

func anyOf(op nfd.MatchOp, lists map[string][]string) nfd.MatchExpressionSet {
	set := nfd.MatchExpressionSet{}
	for name, values := range lists {
		if len(values) > 0 {
			set[name] = &nfd.MatchExpression{Op: op, Value: values}
		}
	}
	return set
}

func allExist(names []string) nfd.MatchExpressionSet {
	set := nfd.MatchExpressionSet{}
	for _, name := range names {
		set[name] = &nfd.MatchExpression{Op: nfd.MatchExists}
	}
	return set
}

// kernelConfig reads OPTION=value, and OPTION alone as built in or a module, which legacy rules knew as "true".
func kernelConfig(options []string) nfd.MatchExpressionSet {
	lists := map[string][]string{}
	for _, option := range options {
		name, value, hasValue := strings.Cut(option, "=")
		lists[name] = []string{value}
		if !hasValue || value == "true" {
			lists[name] = []string{"y", "m"}
		}
	}
	return anyOf(nfd.MatchIn, lists)
}
