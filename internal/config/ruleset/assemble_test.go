package ruleset_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/hwrules/hwrules/pkg/rule"
)

func TestFaultsAcrossDocuments(t *testing.T) {
	marked := func(text string) string { return strings.Replace(text, "{", "§{", 1) }
	mode := document("WorkloadMode", "gpu", "values: [container, vm], default: vm")
	for _, tc := range [][2]string{
		{ruleWith("a", "") + marked(ruleWith("a", "group: g")), `Rule "a" differs from the one at f:2:1`},
		{marked(document("Device", "ups", "match: [{usb: {vendor: 1234, product: 5678}}]")), `warning: Device "ups" replaces the shipped one`},
		{ruleWith("a", "requires: §drivr") + ruleWith("b", "group: driver"), `no Rule or group is named "drivr"; did you mean "driver"?`},
		{ruleWith("a", "after: [§other]"), `no Rule or group is named "other"`},
		{ruleWith("a", "mode: {§gpus: vm}") + mode, `no WorkloadMode is named "gpus"; did you mean "gpu"?`},
		{ruleWith("a", "mode: {gpu: [vm, §containers]}") + mode, `WorkloadMode "gpu" has no value "containers"; did you mean "container"?`},
		{ruleWith("a", "expose: {device: §conbe}"), `no Device is named "conbe"; did you mean "conbee"?`},
		{ruleWith("a", "vfio: {device: §conbee}"), `Device "conbee" matches no PCI device`},
		{ruleWith("a", `vars: {V: {pattern: x, expression: "deviceAttribute('conbee', §'modl')"}}`), `warning: Device "conbee" has no attribute "modl"; did you mean "model"?`},
		{ruleWith("a", `vars: {V: {pattern: x, expression: "deviceAttribute(§'conbe', 'model')"}}`), `warning: no Device is named "conbe"`},
		{ruleWith("a", "requires: §a"), "rules wait for each other in a cycle: a -> a"},
		{ruleWith("a", "group: g, requires: b") + ruleWith("b", "after: §g"), "rules wait for each other in a cycle: b -> a (of group g) -> b"},
		{ruleWith("a", "") + ruleWith("b", "group: §a"), `group "a" has the name of the Rule at f:2:1`},
		{ruleWith("a", "group: g, priority: 1") + ruleWith("b", "group: g, requires: §a"), `"a" is in this rule's own group`},
		{ruleWith("a", "group: g") + ruleWith("b", "group: §g"), `warning: "a" and "b" both have priority 0 in group "g"; where both match, "a" wins`},
		// A broken document does not also make those that name it look wrong.
		{ruleWith("a", "§colour: red") + ruleWith("b", "requires: a"), "unknown field"},
	} {
		reports(t, tc[0], tc[1])
	}
}

func TestDependenciesComeFirstWithGroupsExpanded(t *testing.T) {
	set, diags := load(ruleWith("app", "requires: [drivers, firmware], after: [drivers, old]") + ruleWith("other", "") +
		ruleWith("old", "group: drivers") + ruleWith("new", "group: drivers, priority: 1") + ruleWith("firmware", ""))
	if diags != "" {
		t.Fatal(diags)
	}
	var got []string
	for _, r := range set.Rules {
		got = append(got, fmt.Sprint(r.Name, r.Requires, r.After))
	}
	want := []string{"new[] []", "old[] []", "firmware[] []", "app[[new old] [firmware]] [new old]", "other[] []"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestDuplicatesThatSayTheSameAreOne(t *testing.T) {
	set, diags := load(document("Device", "d", "match: [{usb: {vendor: 1CF1, device: 0x0030}}]") +
		document("Device", "d", `match: [{usb: {product: ["0030"], vendor: 1cf1}}]`))
	if diags != "" || len(set.UserDevices) != 1 || len(set.AllDevices()) != len(set.Devices) {
		t.Errorf("got %+v and %s", set, diags)
	}
}

func TestRDMAModeGeneratesARule(t *testing.T) {
	set, diags := load(document("Pool", "a", "nodeSelector: {matchLabels: {pool: a}}, rdmaMode: exclusive") +
		document("Pool", "b", "nodeSelector: {matchLabels: {pool: b}}, rdmaMode: shared") + document("Pool", "c", "nodeSelector: {}"))
	if diags != "" || len(set.Rules) != 2 {
		t.Fatalf("got %+v and %s", set, diags)
	}
	for pool, netnsMode := range map[string]string{"a": "0", "b": "1"} {
		r := set.Rule("rdma." + pool)
		want := []rule.Module{{Name: "ib_core", Parameters: map[string]string{"netns_mode": netnsMode}}}
		if !cmp.Equal(want, r.Spec.Driver.Modules) || r.Pool != pool || r.Selector.String() != "pool="+pool || !r.Spec.Rollout.RebootIfNeeded {
			t.Errorf("pool %s gave %+v", pool, r)
		}
	}
}

func TestWhenTakesYAMLsBooleans(t *testing.T) {
	set, diags := load(document("Rule", "a", "when: False, expose: {device: ups}"))
	if diags != "" || set.Rule("a").When.Source() != "false" {
		t.Errorf("got %+v and %s", set, diags)
	}
}
