package evaluate

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	docs "github.com/hwrules/hwrules/internal/config/ruleset/rulesettest"
)

type set = map[string]string

func node(labels set) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: labels}}
}

func TestVerdicts(t *testing.T) {
	const always, failing, module = `when: "true"`, `when: "node.labels['absent'] == 'x'"`, `driver: {modules: [{name: m}]}`
	rule := func(name string, fields ...string) string { return docs.Rule(name, append(fields, docs.Workload)...) }
	for name, c := range map[string]struct {
		documents []string
		labels    set
		// want has each rule's reason, then its detail, skip label and records to wait for, if any.
		want set
	}{
		"the selector is ANDed with when": {
			[]string{rule("a", always, `nodeSelector: {matchLabels: {x: "1"}}`), rule("b", `when: "false"`, `nodeSelector: {matchLabels: {y: "1"}}`)},
			set{"y": "1"}, set{"a": "SelectorFalse", "b": "WhenFalse"},
		},
		"the highest priority wins, then the first name": {
			[]string{rule("a", always, "group: g"), rule("b", always, "group: g, priority: 1"), rule("c", always, "group: g, priority: 1"), rule("d", `when: "false"`, "group: g, priority: 9")},
			nil, set{"a": "Outranked b", "b": "Matches", "c": "Outranked b", "d": "WhenFalse"},
		},
		"an error holds what hangs on it, and nothing else": {
			[]string{rule("a", failing, "group: g, priority: 1"), rule("b", always, "group: g"), rule("c", always, "requires: g"), rule("d", always, "after: a"), rule("e", always)},
			nil, set{"a": "CELError when: no such key: absent", "b": "DependsOnUndecided a", "c": "DependsOnUndecided a", "d": "DependsOnUndecided a", "e": "Matches"},
		},
		"requires needs the other, after does not": {
			[]string{rule("a", `when: "false"`), rule("b", always, "requires: a"), rule("c", always, "after: a")},
			nil, set{"a": "WhenFalse", "b": "RequirementUnmet a", "c": "Matches"},
		},
		"a pod waits for the nearest host records": {
			[]string{rule("a", always, module), rule("b", always, "requires: a"), rule("c", always, "requires: b")},
			nil, set{"a": "Matches", "b": "Matches a", "c": "Matches a"},
		},
		"a skip reaches dependents and runners-up, if it is exactly true": {
			[]string{rule("a", always, "group: g"), rule("b", always, "group: g"), rule("c", always, "requires: a"), rule("d", always, "after: a")},
			set{"skip.hwrules.io/a": "true", "skip.hwrules.io/d": "True", "hwrules.io/skip": "yes"},
			set{"a": "Matches skip.hwrules.io/a", "b": "Outranked a skip.hwrules.io/a", "c": "Matches skip.hwrules.io/a", "d": "Matches"},
		},
		"the controller's labels are hidden": {
			[]string{rule("a", `when: "node.labels.exists(key, key.startsWith('ready'))"`)},
			set{"ready.hwrules.io/a": "true"}, set{"a": "WhenFalse"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			got := set{}
			for _, v := range New(docs.Set(t, c.documents...)).Node(node(c.labels)).Verdicts {
				words := []string{v.Reason.String(), v.Detail, v.SkippedBy}
				if v.Revision != nil {
					words = append(words, v.Revision.StartsAfter...)
				}
				got[v.Rule.Name] = strings.Join(strings.Fields(strings.Join(words, " ")), " ")
			}
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestModeGoesBySkipLabelChooseDefault(t *testing.T) {
	evaluator := New(docs.Set(t, docs.Document("WorkloadMode", "m",
		`values: [a, b, c], default: a, label: example.com/mode, skipLabel: example.com/skip, choose: "label('choice') == 'fail' ? node.labels['absent'] : label('choice')"`)))
	const ignored = `gives "x", which counts as unset; the modes of m are a, b, c`
	for _, c := range []struct {
		labels set
		want   Mode
	}{
		{nil, Mode{Value: "a", Source: "default"}},
		{set{"choice": "b"}, Mode{Value: "b", Source: "choose"}},
		{set{"choice": "fail", "example.com/mode": "c"}, Mode{Value: "c", Source: "example.com/mode"}},
		{set{"choice": "b", "example.com/mode": "x"}, Mode{Value: "b", Source: "choose", Ignored: "example.com/mode " + ignored}},
		{set{"choice": "x"}, Mode{Value: "a", Source: "default", Ignored: "choose " + ignored}},
		{set{"example.com/skip": "true"}, Mode{Value: "a", Source: "default", SkippedBy: "example.com/skip"}},
	} {
		c.want.Name = "m"
		if diff := cmp.Diff(c.want, evaluator.Node(node(c.labels)).Modes[0]); diff != "" {
			t.Errorf("%v: %s", c.labels, diff)
		}
	}
	if mode := evaluator.Node(node(set{"choice": "fail"})).Modes[0]; mode.Err == nil || mode.Value != "" {
		t.Errorf("a failing choose gave %+v; it must not fall back to the default", mode)
	}
}
