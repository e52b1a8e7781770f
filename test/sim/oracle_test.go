package sim

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/pkg/label"
)

// This file says which rules a node should run once every fault has ended. It restates the documents by hand and
// calls nothing of the product, so it catches a mistake that the planner and its forecast share.

// expectedRules covers the documents of documents_test.go.
func (d documents) expectedRules(labels map[string]string) map[string]bool {
	has := func(key string) bool { return labels[key] == "true" }
	skipped := func(rule string) bool { return has(label.SkipPrefix + rule) }
	if has(label.Skip) || labels[corev1.LabelOSStable] == "windows" {
		return nil
	}
	runs := map[string]bool{}

	if has(npu) && !has("example.com/skip-npu") {
		if labels[mode] == "vm" {
			runs["vfio"] = !skipped("vfio")
			runs["sandbox"] = runs["vfio"] && !skipped("sandbox")
		} else {
			runs["driver"] = !d.driverOff && !skipped("driver")
			runs["plugin"] = runs["driver"] && !skipped("plugin")
		}
	}
	if has(conbee) {
		winner := "stick"
		if has("beta") {
			winner = "stick-beta"
		}
		runs[winner] = !skipped(winner)
	}
	runs["gpu"] = has(gpu) && !skipped("gpu")
	if d.stack.present {
		runs["split"], runs["toolkit"], runs["exporter"] = runs["gpu"], runs["gpu"], runs["gpu"]
		runs["tuning"], runs["flash"] = has(gpu), has(nic)
	}
	runs["no-gpu"] = d.extra == withoutGPURule && !has(gpu)
	runs["functions"] = has(nic) && d.functions > 0
	runs["rdma.a"] = has("a") && d.rdmaMode != ""
	return runs
}

// expectedRandomRules covers the rules of drawRules, on a node without skip labels.
func expectedRandomRules(rules []randomRule, labels map[string]string) map[string]bool {
	otherMode := "mode: {npu: vm}"
	if labels[mode] == "vm" {
		otherMode = "mode: {npu: container}"
	}
	// A later rule has a higher priority. It wins its group even if what it requires is missing.
	winner := ""
	for _, r := range rules {
		if r.place == "group: g" && !r.off {
			winner = r.name
		}
	}

	// A rule requires only earlier ones, so one pass is enough.
	runs := map[string]bool{}
	for _, r := range rules {
		outranked := r.place == "group: g" && r.name != winner
		unmet := slices.ContainsFunc(r.requires, func(name string) bool { return !runs[name] })
		runs[r.name] = !r.off && r.place != otherMode && !outranked && !unmet
	}
	return runs
}

// checkRules wants a node to have the labels and the pod of each expected rule, and of no other.
func (w *world) checkRules(n *node, expected map[string]bool) {
	var want, labelled, ready, running []string
	for _, name := range slices.Sorted(maps.Keys(expected)) {
		if expected[name] {
			want = append(want, name)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(n.object.Labels)) {
		if name, ok := strings.CutPrefix(key, label.RulePrefix); ok {
			labelled = append(labelled, name)
		}
		if name, ok := strings.CutPrefix(key, label.ReadyPrefix); ok {
			ready = append(ready, name)
		}
	}
	for _, p := range n.pods {
		if p.revision != nil {
			running = append(running, p.revision.Rule)
		}
	}
	slices.Sort(running)
	if !slices.Equal(labelled, want) || !slices.Equal(ready, want) || !slices.Equal(running, want) {
		w.violate(n, "the documents call for %v, but it is labelled for %v, is ready for %v and runs %v", want, labelled, ready, running)
	}
}
