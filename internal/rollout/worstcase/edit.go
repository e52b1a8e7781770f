package worstcase

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/pkg/device"
	"github.com/hwrules/hwrules/pkg/rule"
)

// edit is what differs between two sets.
type edit struct {
	before, after *ruleset.Set
	// editedDevices has the words by which a document can name each edited Device.
	editedDevices map[string][]string
	editedModes   map[string]bool
	// moved holds the rules that a node may gain or lose.
	moved    map[string]bool
	names    []string
	families map[string]*family
}

func newEdit(before, after *ruleset.Set, changed []ruleset.ID) *edit {
	e := &edit{before: before, after: after, editedDevices: map[string][]string{}, editedModes: map[string]bool{}, moved: map[string]bool{}, families: map[string]*family{}}
	for _, id := range changed {
		switch id.Kind {
		case device.Kind:
			words := slices.AppendSeq([]string{id.Name}, maps.Keys(before.Devices[id.Name].Labels))
			e.editedDevices[id.Name] = slices.AppendSeq(words, maps.Keys(after.Devices[id.Name].Labels))
		case rule.WorkloadModeKind:
			e.editedModes[id.Name] = true
		}
	}
	for _, mode := range slices.Concat(before.Modes, after.Modes) {
		e.editedModes[mode.Name] = e.editedModes[mode.Name] || e.namesEditedDevice(mode.Spec.Choose)
	}
	for _, r := range slices.Concat(before.Rules, after.Rules) {
		e.names = append(e.names, r.Name)
		inEditedMode := slices.ContainsFunc(slices.Collect(maps.Keys(r.Spec.Mode)), func(mode string) bool { return e.editedModes[mode] })
		if inEditedMode || e.namesEditedDevice(jsonOf(r.Spec)) || reachOf(before.Rule(r.Name)) != reachOf(after.Rule(r.Name)) {
			e.moved[r.Name] = true
		}
	}
	slices.Sort(e.names)
	e.names = slices.Compact(e.names)
	return e
}

// reachOf returns, as text to compare, all of a rule that decides which nodes get it.
func reachOf(r *ruleset.Rule) string {
	if r == nil {
		return ""
	}
	s := r.Spec
	reach := jsonOf(rule.Spec{When: s.When, NodeSelector: s.NodeSelector, Mode: s.Mode, Requires: s.Requires, Group: s.Group, Priority: s.Priority})
	reach += placementOf(s.Workload)
	if s.Driver != nil {
		reach += placementOf(s.Driver.Daemon)
	}
	return reach
}

// placementOf returns "" for a pod that can run anywhere.
func placementOf(template *corev1.PodTemplateSpec) string {
	if template == nil {
		return ""
	}
	pod := template.Spec
	if len(pod.NodeSelector) == 0 && pod.Affinity == nil && pod.OS == nil {
		return ""
	}
	return jsonOf(corev1.PodSpec{NodeSelector: pod.NodeSelector, Affinity: pod.Affinity, OS: pod.OS})
}

func (e *edit) namesEditedDevice(text string) bool {
	for _, words := range e.editedDevices {
		if containsAny(text, words) {
			return true
		}
	}
	return false
}

func containsAny(text string, words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) })
}

// rulesConcernedBy names the rules through which the edit of a document reaches nodes.
func (e *edit) rulesConcernedBy(id ruleset.ID) []string {
	if id.Kind == rule.Kind {
		return slices.DeleteFunc([]string{id.Name}, func(name string) bool { return len(e.versionsOf(name)) == 0 })
	}
	concerns := func(r *ruleset.Rule) bool {
		switch id.Kind {
		case rule.WorkloadModeKind:
			return r.Spec.Mode[id.Name] != nil
		case rule.PoolKind:
			return r.Pool == id.Name
		}
		text := jsonOf(r.Spec)
		for name := range r.Spec.Mode {
			text += cmp.Or(e.before.Mode(name), e.after.Mode(name)).Spec.Choose + cmp.Or(e.after.Mode(name), e.before.Mode(name)).Spec.Choose
		}
		return containsAny(text, e.editedDevices[id.Name])
	}
	return slices.DeleteFunc(slices.Clone(e.names), func(name string) bool { return !slices.ContainsFunc(e.versionsOf(name), concerns) })
}

// versionsOf returns a rule as it is in each set that has it.
func (e *edit) versionsOf(name string) []*ruleset.Rule {
	return slices.DeleteFunc([]*ruleset.Rule{e.before.Rule(name), e.after.Rule(name)}, func(r *ruleset.Rule) bool { return r == nil })
}

func jsonOf[T any](value T) string {
	data, _ := json.Marshal(value) // Every document in a set has been marshalled before, for its fingerprint.
	return string(data)
}
