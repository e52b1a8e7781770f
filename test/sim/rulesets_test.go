package sim

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/hwrules/hwrules/pkg/label"
)

// randomRule is a workload, a driver daemon or a module, in any relation to the rules before it.
type randomRule struct {
	moduleRule
	kind string
	// place and requires repeat what more says, for expectedRandomRules.
	place    string
	requires []string
}

func (r randomRule) String() string {
	switch r.kind {
	case "workload":
		return document("Rule", r.name, `when: "%t", %s, %s`, !r.off, app, r.more)
	case "daemon":
		return document("Rule", r.name, `when: "%t", driver: {daemon: {spec: {containers: [{name: main, image: d%d}]}}}, rollout: {drain: All}, %s`, !r.off, r.level, r.more)
	}
	return r.moduleRule.String()
}

func drawRules(t *rapid.T) []randomRule {
	rules := make([]randomRule, rapid.IntRange(3, 5).Draw(t, "rules"))
	for i := range rules {
		name, relations := fmt.Sprint("r", i), map[string][]string{}
		place := rapid.SampledFrom([]string{"", "mode: {npu: vm}", "mode: {npu: container}", "mode: {npu: [container, vm]}", "group: g"}).Draw(t, "place")
		for _, earlier := range rules[:i] {
			// A rule cannot require its rival.
			if relation := rapid.SampledFrom([]string{"", "after", "requires"}).Draw(t, "relation"); place != "group: g" || !strings.Contains(earlier.more, place) {
				relations[relation] = append(relations[relation], earlier.name)
			}
		}
		rules[i] = randomRule{kind: rapid.SampledFrom([]string{"module", "daemon", "workload"}).Draw(t, "kind"), moduleRule: moduleRule{
			name: name, module: name, off: rapid.IntRange(0, 3).Draw(t, "off") == 3, unload: rapid.Bool().Draw(t, "unload"),
			more: fmt.Sprintf("requires: [%s], after: [%s], %s", strings.Join(relations["requires"], ","), strings.Join(relations["after"], ","), place),
		}}
		rules[i].place, rules[i].requires = place, relations["requires"]
		if place == "group: g" {
			rules[i].more += fmt.Sprint(", priority: ", i)
		}
	}
	return rules
}

// TestRuleSets varies what TestHistories keeps fixed: how the rules hang together. No load fails here, so no slot may be kept.
func TestRuleSets(t *testing.T) {
	setRapidDefault(t, "rapid.seed", "1")
	rapid.Check(t, func(t *rapid.T) {
		w, rules, broken := newWorld(nil), drawRules(t), false
		n := w.nodes[0]
		w.documents.deleted = map[string]bool{"driver": true, "plugin": true, "vm": true, "gpu": true, "stick": true, "nic": true}
		put := func() {
			w.documents.extra = ""
			if broken {
				w.documents.extra = brokenVMRule
			}
			for _, r := range rules {
				w.documents.extra += r.String()
			}
			w.controller.load()
		}
		rest := func() {
			for range 2 {
				w.pass(time.Hour)
				if !w.run() {
					w.violate(n, "the node never comes to rest")
				}
			}
			if n.state().Disruption != nil {
				w.violate(n, "a slot is kept at rest")
			}
		}

		put()
		rest()
		if slices.ContainsFunc(rules, func(r randomRule) bool { return w.files.inForce.Rule(r.name) == nil }) {
			t.Fatalf("these rules are not in force:\n%s", w.documents.extra)
		}
		for range rapid.IntRange(2, 10).Draw(t, "events") {
			r := &rules[rapid.IntRange(0, len(rules)-1).Draw(t, "rule")]
			event := rapid.SampledFrom([]string{"switch", "edit", "flip mode", "reboot", "skip", "hold", "break"}).Draw(t, "event")
			w.logf("* %s (%s)", event, r.name)
			switch event {
			case "switch":
				r.off = !r.off
			case "edit":
				r.level++
			case "flip mode":
				w.setLabel(n, mode, map[string]string{"": "vm"}[n.object.Labels[mode]])
			case "reboot":
				w.reboot(n)
			case "skip":
				toggle(label.SkipPrefix+r.name)(w, n, 0)
			case "hold":
				toggle(label.Hold)(w, n, 0)
			case "break":
				broken = !broken
			}
			put()
			if steps := rapid.IntRange(-1, 12).Draw(t, "steps"); steps < 0 {
				rest()
			} else {
				turns["progress"](w, n, steps-1)
			}
		}
		rest()

		w.logf("* the faults stop")
		broken = false
		put()
		w.setLabel(n, label.Hold, "")
		for _, r := range rules {
			w.setLabel(n, label.SkipPrefix+r.name, "")
		}
		rest()
		w.checkRules(n, expectedRandomRules(rules, n.object.Labels))
		w.checkSettled()
		if len(w.violations) > 0 {
			t.Fatalf("%s\n%s\n%s", w.violations[0], w.documents.extra, strings.Join(w.log[:min(len(w.log), 400)], "\n"))
		}
	})
}
