package expr

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/pkg/label"
)

var worker = &Node{
	Name: "worker-1", Kernel: "6.6.31+rpt-rpi-v8", Arch: "arm64", OSImage: "Debian GNU/Linux 12",
	Labels: map[string]string{
		label.DevicePrefix + "npu": "true", label.DevicePrefix + "npu.count": "8", label.DevicePrefix + "npu.family": "atom",
		label.DevicePrefix + "odd.count": "many", "zone": "a", label.ReadyPrefix + "npu": "true",
	},
	Annotations: map[string]string{"version": "1.2", label.StateAnnotation: "{}"},
}

func column(offset int) diag.Position { return diag.Position{File: "f", Line: 1, Column: offset + 1} }

func condition(t testing.TB, source string) *Condition {
	t.Helper()
	c, diags := new(Compiler).Condition(source, column)
	if c == nil {
		t.Fatalf("%s: %v", source, diags)
	}
	return c
}

func TestConditionsSeeTheNode(t *testing.T) {
	for _, source := range []string{
		`hasDevice('npu') && !hasDevice('ups')`,
		`deviceCount('npu') == 8 && deviceCount('ups') == 0`,
		`deviceAttribute('npu', 'family') == 'atom' && deviceAttribute('ups', 'family') == ''`,
		`label('zone') == 'a' && label('rack') == '' && label('rack', label('zone')) == 'a'`,
		`annotation('version', '1.0') == '1.2' && annotation('other', '1.0') == '1.0'`,
		`['ups', 'npu'].exists(node, hasDevice(node))`,
		`node.name.startsWith('worker') && node.arch == 'arm64' && node.kernel.matches('rpi') && node.osImage.lowerAscii().contains('debian')`,
		`has(node.labels.zone) && node.labels['zone'] == 'a' && node.labels[?'rack'].orValue('none') == 'none'`,
		`sets.contains(label('zone').split(','), ['a']) && [2, 1].sort() == [1, 2]`,

		// The controller's keys are hidden however they are asked for.
		`label('ready.hwrules.io/npu') == '' && annotation('hwrules.io/state') == ''`,
		`!('ready.hwrules.io/npu' in node.labels) && !node.labels[?'ready.hwrules.io/npu'].hasValue()`,
		`node.labels.size() == 5 && node.labels.all(k, !k.startsWith('ready.'))`,
		`node.annotations == {'version': '1.2'} && {'version': '1.2'} == node.annotations`,

		`node.labels.map(k, k) == node.labels.map(k, k).sort()`,
	} {
		if got, err := condition(t, source).Eval(worker); !got || err != nil {
			t.Errorf("%s = %v, %v", source, got, err)
		}
	}
}

func TestKernelAtLeastComparesLeadingNumbers(t *testing.T) {
	for _, tc := range []struct {
		kernel, version string
		want            bool
	}{
		{"6.6.31+rpt-rpi-v8", "6.6.31", true},
		{"6.6.31+rpt-rpi-v8", "6.10", false},
		{"5.14.0-427.el9.x86_64", "5.9", true},
		{"5.14.0-427.el9.x86_64", "5.14.1", false},
		{"5.15.0-91-generic", "5.15.0-100", false},
		{"5.15.0-101-generic", "5.15.0-100-generic", true},
		{"6.1", "6.1.0", true},
		{"6.1-rc3", "6.1.1", false},
	} {
		if got, err := condition(t, "kernelAtLeast('"+tc.version+"')").Eval(&Node{Kernel: tc.kernel}); got != tc.want || err != nil {
			t.Errorf("%s at least %s = %v, %v", tc.kernel, tc.version, got, err)
		}
	}
	if _, err := condition(t, "kernelAtLeast('5')").Eval(&Node{}); err == nil {
		t.Error("a node that reports no kernel must be an error, so that it is held")
	}
}

func TestEvaluationErrors(t *testing.T) {
	for source, want := range map[string]string{
		`node.labels['rack'] == 'a'`:     "no such key: rack",
		`hasDevice(node.labels['rack'])`: "no such key: rack",
		`deviceCount('odd') > 1`:         `is "many"; expected a number`,
		`dyn(label('zone'))`:             "gives string; expected bool",
		`lists.range(deviceCount('npu') * 100).all(a, lists.range(a).all(b, hasDevice('npu')))`: "cost limit exceeded",
	} {
		if _, err := condition(t, source).Eval(worker); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", source, err, want)
		}
	}
}

func TestCompilingReportsFaultsWhereTheyAre(t *testing.T) {
	ten := "[0,1,2,3,4,5,6,7,8,9]"
	for source, want := range map[string]string{
		`label('a') = 'b'`:                                `f:1:12: invalid CEL: found "="; expected ==`,
		`true and false`:                                  `f:1:6: invalid CEL: found "and"; expected &&`,
		`true or false`:                                   `f:1:6: invalid CEL: found "or"; expected ||`,
		`node.kernel >= '5.10'`:                           "f:1:16: warning: node.kernel is compared as text",
		`'x86_64' == node.arch`:                           `f:1:1: warning: node.arch is never "x86_64"; Kubernetes calls that "amd64"`,
		`node.arch in ['amd64', 'aarch64']`:               `f:1:24: warning: node.arch is never "aarch64"`,
		`label('custom-ups') == 'true'`:                   `f:1:7: warning: a Device's label has a domain`,
		`node.kernel == '6.1' && label('a') == 'x86_64'`:  "",
		"true &&\n  hasDevce('a')":                        `f:1:11: invalid CEL: unknown function "hasDevce"; did you mean "hasDevice"?`,
		`'a' in node.lables`:                              `f:1:8: invalid CEL: unknown name "node.lables"; did you mean "node.labels"?`,
		`hasDevice(‘ups’)`:                                "f:1:11: invalid CEL: found U+2018 '‘' outside a string",
		`hasDevice(conbee)`:                               `f:1:11: invalid CEL: unknown name "conbee"; put text in quotes`,
		`kernelAtLeast(5.10)`:                             "f:1:14: invalid CEL: found no matching overload for 'kernelAtLeast' applied to '(double)'",
		`kernelAtLeast('v5')`:                             `f:1:15: "v5" is not a kernel version`,
		`deviceCount('a')`:                                "f:1:1: the expression gives int; expected bool",
		`node.name.matches('(')`:                          "f:1:19: invalid CEL: invalid matches argument",
		`node.labels['a'] == 'b'`:                         "f:1:13: warning: node.labels['a'] fails on a node without that key, which holds the node; use label('a')",
		`label('rule.hwrules.io/a') == ''`:                `f:1:7: warning: "rule.hwrules.io/a" is written by hwrules`,
		`{'a': 1, 'b': 2}.map(k, k)[0] == 'a'`:            "f:1:1: warning: a map literal's keys come in no fixed order",
		`'a' in node.labels && node.labels['a'] == 'b'`:   "",
		`has(node.labels.a) && node.labels.a == 'b'`:      "",
		strings.Repeat("true || ", 600) + "true":          "f:1:1: the expression has 4804 characters",
		strings.Repeat("(", 99) + strings.Repeat(")", 99): "f:1:1: invalid CEL: expression recursion limit exceeded",
		strings.Repeat(ten+".all(x, ", 6) + "true))))))":  "f:1:1: the expression costs more than 50000",
	} {
		_, diags := new(Compiler).Condition(source, column)
		if got := strings.Trim(fmt.Sprint(diags), "[]"); !strings.HasPrefix(got, want) || want == "" && got != "" {
			t.Errorf("%.60s\n got %s\nwant %s", source, got, want)
		}
	}
}

func TestTextGivesAString(t *testing.T) {
	text, diags := new(Compiler).Text(`deviceCount('npu') >= 8 ? 'vm-' + node.arch : ''`, column)
	if text == nil {
		t.Fatal(diags)
	}
	if got, err := text.Eval(worker); got != "vm-arm64" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestClausesKeepTheAuthorsText(t *testing.T) {
	got := condition(t, `(label("é") != 'a && b') && // why
		deviceCount('npu')>=9 &&
		!(hasDevice('ups') || node.labels['rack'] in ['a'])`).Clauses(worker)
	want := []Clause{
		{0, `(label("é") != 'a && b') && deviceCount('npu')>=9 && !(hasDevice('ups') || node.labels['rack'] in ['a'])`, "false"},
		{1, `label("é") != 'a && b'`, "true"},
		{2, `label("é")`, `""`},
		{1, `deviceCount('npu')>=9`, "false"},
		{2, `deviceCount('npu')`, "8"},
		{1, `!(hasDevice('ups') || node.labels['rack'] in ['a'])`, "error: no such key: rack"},
		{2, `hasDevice('ups') || node.labels['rack'] in ['a']`, "error: no such key: rack"},
		{3, `hasDevice('ups')`, "false"},
		{3, `node.labels['rack'] in ['a']`, "error: no such key: rack"},
		{4, `node.labels['rack']`, "error: no such key: rack"},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

const usual = `hasDevice('npu') && deviceCount('npu') >= 8 && kernelAtLeast('5.10')`

func TestUsualConditionsDoNotAllocate(t *testing.T) {
	// Counting cost allocates, so this also shows that the cost was bounded at load.
	for source, most := range map[string]float64{usual: 0, `label('zone') == 'a' && node.arch.matches('^arm')`: 4} {
		c := condition(t, source)
		if got := testing.AllocsPerRun(100, func() { _, _ = c.Eval(worker) }); got > most {
			t.Errorf("%s: %v allocations, want at most %v", source, got, most)
		}
	}
}

func BenchmarkEval(b *testing.B) {
	c := condition(b, usual)
	for b.Loop() {
		if ok, err := c.Eval(worker); !ok {
			b.Fatal(err)
		}
	}
}
