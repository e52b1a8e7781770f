package nfd_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	nfd "sigs.k8s.io/node-feature-discovery/api/nfd/v1alpha1"
)

// The pools are small, so that rules often match. Several ids look like numbers to YAML.
var (
	ids     = []string{"1e60", "0030", "8086", "80ab"}
	modules = []string{"i915", "vfio_pci", "apex"}
	names   = []string{"edge-1", "edge-2", "worker-1"}
	pools   = map[string]map[string][]string{
		"pci.device": {"vendor": ids, "device": ids, "subsystem_vendor": ids, "subsystem_device": ids, "class": {"0300", "0302", "0200", "1200"}},
		"usb.device": {"vendor": ids, "device": ids, "class": {"02", "0e", "ff"}, "serial": {"007", "A1", "a1"}},
	}
)

// generator avoids the differences that docs/migrating.md lists as deliberate.
type generator struct{ *rand.Rand }

func (g generator) one(pool []string) string { return pool[g.IntN(len(pool))] }

func (g generator) some(pool []string) []string {
	return slices.Compact([]string{g.one(pool), g.one(pool)})
}

type machine struct {
	name, sysfs string
	modules     []string
}

func (g generator) machine(t *testing.T) machine {
	m := machine{name: g.one(names), sysfs: t.TempDir(), modules: g.some(modules)}
	set := func(dir, name, value string) { write(t, filepath.Join(m.sysfs, dir, name), value) }
	for _, module := range m.modules {
		set("module/"+module, "initstate", "live")
	}
	for i := range 1 + g.IntN(4) {
		dir := fmt.Sprintf("bus/pci/devices/0000:0%d:00.0", i)
		for _, name := range []string{"vendor", "device", "subsystem_vendor", "subsystem_device"} {
			set(dir, name, "0x"+g.one(ids))
		}
		set(dir, "class", "0x"+g.one(pools["pci.device"]["class"])+"01")
		if vfs := g.one([]string{"", "0", "8"}); vfs != "" {
			set(dir, "sriov_totalvfs", vfs)
		}
	}
	for i := range g.IntN(5) {
		dir, classes := fmt.Sprintf("bus/usb/devices/1-%d", i), g.some(pools["usb.device"]["class"])
		set(dir, "idVendor", g.one(ids))
		set(dir, "idProduct", g.one(ids))
		if g.IntN(2) == 0 {
			set(dir, "serial", g.one(pools["usb.device"]["serial"]))
		}
		set(dir, "bDeviceClass", "00")
		if len(classes) == 1 {
			set(dir, "bDeviceClass", classes[0])
		}
		for j, class := range classes {
			set(fmt.Sprintf("%s/1-%d:1.%d", dir, i, j), "bInterfaceClass", class)
		}
	}
	return m
}

type legacyRule struct {
	Name    string          `json:"name"`
	MatchOn []legacyMatcher `json:"matchOn"`
}

type legacyMatcher struct {
	PCIID      map[string][]string `json:"pciId,omitempty"`
	USBID      map[string][]string `json:"usbId,omitempty"`
	LoadedKMod []string            `json:"loadedKMod,omitempty"`
	Nodename   []string            `json:"nodename,omitempty"`
}

// rules returns n current rules and n legacy ones. NFD can no longer evaluate those, so each comes with its current form.
func (g generator) rules(n int) (current []nfd.Rule, legacy []legacyRule, legacyAsCurrent []nfd.Rule) {
	for i := range n {
		rule := nfd.Rule{Name: fmt.Sprint("rule ", i), Labels: map[string]string{fmt.Sprint("example.com/oracle-", i): g.one(ids)}}
		for range g.IntN(3) {
			rule.MatchAny = append(rule.MatchAny, nfd.MatchAnyElem{MatchFeatures: g.terms()})
		}
		if len(rule.MatchAny) == 0 || g.IntN(3) == 0 {
			rule.MatchFeatures = nfd.FeatureMatcher{g.deviceTerm()}
		}
		current = append(current, rule)

		// Some names repeat, and some are not DNS labels.
		old := legacyRule{Name: fmt.Sprint(g.one([]string{"oracle-", "Oracle_oracle."}), g.IntN(n))}
		same := nfd.Rule{Labels: map[string]string{"feature.node.kubernetes.io/custom-" + old.Name: "true"}}
		for range 1 + g.IntN(2) {
			matcher, terms := g.legacyMatcher()
			old.MatchOn, same.MatchAny = append(old.MatchOn, matcher), append(same.MatchAny, nfd.MatchAnyElem{MatchFeatures: terms})
		}
		legacy, legacyAsCurrent = append(legacy, old), append(legacyAsCurrent, same)
	}
	return current, legacy, legacyAsCurrent
}

func term(feature string, set nfd.MatchExpressionSet) nfd.FeatureMatcherTerm {
	return nfd.FeatureMatcherTerm{Feature: feature, MatchExpressions: &set}
}

func (g generator) terms() nfd.FeatureMatcher {
	terms := nfd.FeatureMatcher{g.deviceTerm()}
	switch g.IntN(6) {
	case 0:
		terms = append(terms, g.deviceTerm())
	case 1:
		terms = append(terms, term(g.one([]string{"kernel.loadedmodule", "kernel.enabledmodule"}), nfd.MatchExpressionSet{g.one(modules): {Op: nfd.MatchExists}}))
	case 2:
		terms = append(terms, term("system.name", nfd.MatchExpressionSet{"nodename": {Op: nfd.MatchIn, Value: g.some(names)}}))
	case 3:
		terms = append(terms, term("pci.device", nfd.MatchExpressionSet{"sriov_totalvfs": {Op: nfd.MatchGt, Value: []string{"0"}}}))
	}
	return terms
}

func (g generator) deviceTerm() nfd.FeatureMatcherTerm {
	feature, set := g.one([]string{"pci.device", "usb.device"}), nfd.MatchExpressionSet{}
	for _, name := range g.some(slices.Sorted(maps.Keys(pools[feature]))) {
		e := &nfd.MatchExpression{Op: nfd.MatchIn, Value: g.some(pools[feature][name])}
		if feature == "pci.device" || name == "vendor" || name == "device" {
			switch g.IntN(6) {
			case 0:
				e.Op = nfd.MatchNotIn
			case 1:
				e.Op, e.Value = nfd.MatchInRegexp, []string{"^" + e.Value[0][:1+g.IntN(4)]}
			case 2:
				e.Op, e.Value = nfd.MatchExists, nil
			}
		}
		set[name] = e
	}
	return term(feature, set)
}

func (g generator) legacyMatcher() (legacyMatcher, nfd.FeatureMatcher) {
	var m legacyMatcher
	var terms nfd.FeatureMatcher
	lists := func(feature string) map[string][]string {
		lists, set := map[string][]string{}, nfd.MatchExpressionSet{}
		for _, name := range g.some([]string{"vendor", "device", "class"}) {
			lists[name] = g.some(pools[feature][name])
			set[name] = &nfd.MatchExpression{Op: nfd.MatchIn, Value: lists[name]}
		}
		terms = append(terms, term(feature, set))
		return lists
	}
	buses := g.IntN(5)
	if buses <= 2 {
		m.PCIID = lists("pci.device")
	}
	if buses >= 2 {
		m.USBID = lists("usb.device")
	}
	switch g.IntN(4) {
	case 0:
		m.LoadedKMod = g.some(modules)
		for _, module := range m.LoadedKMod {
			terms = append(terms, term("kernel.loadedmodule", nfd.MatchExpressionSet{module: {Op: nfd.MatchExists}}))
		}
	case 1:
		m.Nodename = g.some([]string{"edge", "-1$", "^dge"})
		terms = append(terms, term("system.name", nfd.MatchExpressionSet{"nodename": {Op: nfd.MatchInRegexp, Value: m.Nodename}}))
	}
	return m, terms
}
