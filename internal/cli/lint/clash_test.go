package lint_test

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hwrules/hwrules/internal/cli/lint"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
)

var gpuMode = document("WorkloadMode", "gpu", "values: [container, vm], default: container")

func TestOneDeviceServedTwice(t *testing.T) {
	const more = "deviceCount('zigbee') > deviceCount('conbee')"
	for name, tc := range map[string]struct{ text, device, advice string }{
		"wider rule first": {serving("a", "§zigbee") + serving("b", "conbee"), "usb 1cf1:0030", "write except: [conbee] in this expose"},
		"wider rule last":  {serving("a", "conbee") + serving("b", "§zigbee"), "usb 1cf1:0030", "write except: [conbee] in this expose"},
		"same Device":      {serving("a", "ups") + serving("b", "§ups"), "usb 051d:0000", "remove one of them"},
		"same entries":     {serving("a", "apc-ups") + own("§b", "{usb: {vendor: 051d, product: 0000-0005}}"), "usb 051d:0000", "remove one of them"},
		"needs a second stick": {serving("a", "conbee") + exposing("b", more, "device: §zigbee"),
			"usb 1cf1:0030", "except: [conbee]"},
		"except misses it": {serving("a", "eaton-ups") + exposing("b", "true", "device: §ups, except: [apc-ups]"),
			"usb 0463:0001", "except: [apc-ups, eaton-ups]"},
		"by serial":  {serving("a", "§conbee") + own("b", "{usb: {vendor: 1cf1, product: 0030, serial: DE1}}"), `usb 1cf1:0030 with serial "DE1"`, "except: [b]"},
		"by pattern": {serving("a", "§zigbee") + own("b", `{usb: {vendor: 10c4, product: ea60, productName: "^SLZB-0[6]\\w?"}}`), "usb 10c4:ea60", "except: [b]"},
		"by class, on one node": {serving("a", "§intel-gpu") + own("b", `{pci: {vendor: 8086, class: "03", address: "0000:04:00.0"}, nodeName: one}`),
			"pci 8086:* of class 0300 at 0000:04:00.0", "except: [b]"},
		"ranges":   {own("a", "{pci: {vendor: 1234, product: 1000-2000}}") + own("§b", "{pci: {vendor: 1234, product: 1800-2800}}"), "pci 1234:2000", "except: [a]"},
		"sriov":    {own("§a", "{pci: {vendor: 1234}}") + own("b", "{pci: {vendor: 1234, activeVFs: true}}"), "pci 1234:*", "except: [b]"},
		"glob":     {serving("a", "tun") + own("§b", "{dev: {path: /dev/net/*}}"), "/dev/net/tun", "except: [tun]"},
		"platform": {own("a", `{platform: {compatible: "x,y"}}`) + own("§b", `{platform: {compatible: ["x,z", "x,y"]}}`), "platform x,y", "except: [a]"},
		"with and modules": {own("§a", "{pci: {vendor: 1234}}") + own("b", "{pci: {vendor: 1234}, with: [{usb: {vendor: 4321}}], modules: m}"),
			"pci 1234:*", "except: [b]"},
		"whole and interface": {own("§a", "{usb: {vendor: 1234}}") + own("b", "{usb: {vendor: 1234, interface: 1}}"), "usb 1234:*", "except: [b]"},
	} {
		t.Run(name, func(t *testing.T) {
			reports(t, tc.text, "warning: Rule ")
			if got := load(strings.Replace(tc.text, "§", "", 1)); !strings.Contains(got, "also serves "+tc.device+",") || !strings.Contains(got, tc.advice) {
				t.Errorf("got %s\nwant %s and %s", got, tc.device, tc.advice)
			}
		})
	}
}

func TestOnlyRulesThatCanMeetClash(t *testing.T) {
	rule := func(name, when, fields string) string {
		return exposing(name, when, "device: kvm, resource: example.com/"+name, fields)
	}
	for name, tc := range map[string]struct {
		whenA, fieldsA, whenB, fieldsB, others string
		meet                                   bool
	}{
		"negated device":     {whenA: "hasDevice('ups')", whenB: "!hasDevice('ups')"},
		"implied device":     {whenA: "hasDevice('conbee')", whenB: "!hasDevice('zigbee')"},
		"other devices":      {whenA: "hasDevice('ups') && hasDevice('tun')", whenB: "hasDevice('hailo') && hasDevice('fuse')", meet: true},
		"counts":             {whenA: "deviceCount('ups') == 1", whenB: "deviceCount('ups') > 1"},
		"count of two":       {whenA: "true", whenB: "deviceCount('ups') > 1", meet: true},
		"one label":          {whenA: "label('zone') == 'x'", whenB: "label('zone') == 'y'"},
		"kernels":            {whenA: "kernelAtLeast('6.1')", whenB: "!kernelAtLeast('6.1')"},
		"arch both ways":     {whenA: "node.arch == 'arm64'", fieldsB: "nodeSelector: {matchLabels: {kubernetes.io/arch: amd64}}"},
		"never":              {whenA: "false"},
		"failing condition":  {whenA: "int(label('n')) > 0"},
		"one selector key":   {fieldsA: "nodeSelector: {matchLabels: {k: x}}", fieldsB: "nodeSelector: {matchLabels: {k: z}}"},
		"two selector keys":  {fieldsA: "nodeSelector: {matchLabels: {k: x}}", fieldsB: "nodeSelector: {matchLabels: {l: z}}", meet: true},
		"absent key":         {fieldsA: "nodeSelector: {matchLabels: {k: x}}", fieldsB: "nodeSelector: {matchExpressions: [{key: k, operator: DoesNotExist}]}"},
		"selector of device": {fieldsA: "nodeSelector: {matchLabels: {feature.node.kubernetes.io/custom-conbee: 'true'}}", whenB: "!hasDevice('zigbee')"},
		"group":              {fieldsA: "group: g", fieldsB: "group: g, priority: 1"},
		"two groups":         {fieldsA: "group: g", fieldsB: "group: h", meet: true},
		"always outranked":   {fieldsA: "group: g", others: ruleWith("c", "group: g, priority: 1")},
		"modes":              {fieldsA: "mode: {gpu: vm}", fieldsB: "mode: {gpu: container}", others: gpuMode},
		"shared mode":        {fieldsA: "mode: {gpu: vm}", fieldsB: "mode: {gpu: [container, vm]}", others: gpuMode, meet: true},
		"required modes":     {fieldsA: "requires: c", fieldsB: "mode: {gpu: container}", others: gpuMode + ruleWith("c", "mode: {gpu: vm}")},
		"required rivals": {fieldsA: "requires: c", fieldsB: "requires: d",
			others: gpuMode + ruleWith("c", "group: g, priority: 1, mode: {gpu: vm}") + ruleWith("d", "group: g")},
	} {
		t.Run(name, func(t *testing.T) {
			got := load(rule("a", cmp.Or(tc.whenA, "true"), tc.fieldsA) + rule("b", cmp.Or(tc.whenB, "true"), tc.fieldsB) + tc.others)
			if strings.Contains(got, "also serves /dev/kvm") != tc.meet || !tc.meet && got != "" {
				t.Errorf("got %q; want a clash: %t", got, tc.meet)
			}
		})
	}
}

func TestDevicesThatAreServedOnce(t *testing.T) {
	stick := func(name string, number int) string {
		return own(name, fmt.Sprintf("{usb: {vendor: 1234, product: 5678, interface: %d}}", number))
	}
	for _, text := range []string{
		serving("a", "conbee") + exposing("b", "hasDevice('zigbee')", "device: zigbee, except: [conbee]"),
		serving("a", "conbee") + exposing("b", "!hasDevice('conbee')", "device: zigbee"),
		serving("a", "amd-kfd") + exposing("b", "true", "device: amd-gpu, also: [amd-kfd]") + exposing("c", "true", "device: kvm, also: [amd-kfd]"),
		stick("a", 0) + stick("b", 1),
		stick("a", 1) + document("Device", "whole", "match: [{usb: {vendor: 1234}}]") + exposing("b", "true", "device: whole, except: [a]"),
		own("a", "{usb: {vendor: 1234, serial: A}}") + own("b", "{usb: {vendor: 1234, serial: B}}"),
		own("a", "{usb: {vendor: 1234}, nodeName: one}") + own("b", "{usb: {vendor: 1234}, nodeNamePattern: ^two}"),
		own("a", "{pci: {vendor: 1234, sriov: true}}") + own("b", "{pci: {vendor: 1234, sriov: false}}"),
		// Nothing says that these ids have this class.
		serving("a", "intel-gpu") + serving("b", "intel-npu"),
		// The Device leaves out the only node on which the other rule applies.
		own("a", "{pci: {vendor: 1234}, except: [{pci: {vendor: 1234}, nodeName: one}]}") +
			document("Device", "all", "match: [{pci: {vendor: 1234}}]") + exposing("b", "node.name == 'one'", "device: all"),
	} {
		quiet(t, text)
	}
}

func TestAnOverlapIsMeantIfBothRulesShareTheDeviceAlike(t *testing.T) {
	pair := func(first, second string) string {
		return exposing("a", "true", "device: intel-gpu, resource: example.com/gpu, "+first) + exposing("b", "true", second)
	}
	quiet(t, pair("shares: 4", "device: intel-gpu, shares: 4"))
	for _, shares := range [][2]string{{"3", "1"}, {"3", "4"}, {"1", "1"}} {
		reports(t, pair("shares: "+shares[0], "device: §intel-gpu, shares: "+shares[1]), `warning: Rule "a"`)
	}
	reports(t, pair("shares: 4", "device: intel-gpu, shares: 4, resource: §example.com/gpu"), `warning: Rule "a"`)
}

func TestOneResourceServedTwice(t *testing.T) {
	ups := func(when string, fields ...string) string {
		return exposing("b", when, "device: ups, resource: §hwrules.io/conbee", fields...)
	}
	reports(t, serving("a", "conbee")+ups("hasDevice('ups')"), `warning: Rule "a" (f:2:121) also serves hwrules.io/conbee, and on a node`)
	reports(t, exposing("a", "true", "device: ups, resource: hwrules.io/kvm")+serving("b", "§kvm"), `warning: Rule "a"`)
	for _, text := range []string{
		serving("a", "conbee") + ups("hasDevice('ups') && !hasDevice('zigbee')"),
		serving("a", "conbee", "group: g") + ups("true", "group: g, priority: 1"),
	} {
		quiet(t, strings.Replace(text, "§", "", 1))
	}
}

func TestShippedRulesAndEachExampleAreQuiet(t *testing.T) {
	shipped, err := yamldoc.ReadDir("../../../rules")
	examples, _ := filepath.Glob("../../../examples/*.yaml")
	if err != nil || len(shipped) == 0 || len(examples) == 0 {
		t.Fatalf("found %d rules and %d examples: %v", len(shipped), len(examples), err)
	}
	sets := [][]yamldoc.File{shipped}
	for _, path := range examples {
		sets = append(sets, []yamldoc.File{yamldoc.ReadFile(path)})
	}
	for _, files := range sets {
		if _, diags := lint.Load(files); len(diags) > 0 {
			t.Error(diags)
		}
	}
}

func TestAClashIsFoundAmongHundredsOfRules(t *testing.T) {
	const n = 200
	texts := map[string]string{}
	for i := range n {
		name := fmt.Sprint("r", i)
		texts["serials"] += own(name, fmt.Sprintf("{usb: {vendor: 1234, product: 5678, serial: S%d}}", i))
		texts["selectors"] += serving(name, "zwave", fmt.Sprintf("nodeSelector: {matchLabels: {rack: r%d}}", i))
		texts["conditions"] += exposing(name, fmt.Sprintf("hasDevice('zwave') && label('rack') == 'r%d'", i), "device: zwave")
		texts["copies"] += serving(name, "zwave")
	}
	for kind, want := range map[string]int{"serials": 1, "selectors": 1, "conditions": 1, "copies": n} {
		if diags := load(texts[kind] + serving("y", "ups") + serving("z", "ups")); strings.Count(diags, "also serves") != want {
			t.Errorf("%s gave %d warnings, want %d: %.200s", kind, strings.Count(diags, "also serves"), want, diags)
		}
	}
}
