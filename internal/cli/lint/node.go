package lint

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/desired/evaluate"
	"github.com/hwrules/hwrules/internal/hardware/match"
	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/pkg/label"
)

// labelsFor returns the labels that the rules' selectors and modes ask for. It reports false if they contradict each other.
func (l linter) labelsFor(rules []*ruleset.Rule) (map[string]string, bool) {
	allowed := map[string][]string{}
	narrow := func(key string, values []string) {
		if before, ok := allowed[key]; ok {
			values = slices.DeleteFunc(before, func(value string) bool { return !slices.Contains(values, value) })
		}
		allowed[key] = slices.Clone(values)
	}
	labels := map[string]string{}
	for _, r := range rules {
		for name, values := range r.Spec.Mode {
			narrow(l.set.Mode(name).Label, values)
		}
		if r.Selector == nil {
			continue
		}
		requirements, _ := r.Selector.Requirements()
		for _, requirement := range requirements {
			switch operator := requirement.Operator(); {
			// Device labels are left to the made-up hardware, because they depend on each other: every conbee is also a zigbee.
			case strings.HasPrefix(requirement.Key(), label.DevicePrefix):
			case operator == selection.Exists:
				labels[requirement.Key()] = "true"
			case operator == selection.In || operator == selection.Equals:
				narrow(requirement.Key(), requirement.ValuesUnsorted())
			}
		}
	}
	for key, values := range allowed {
		if len(values) == 0 {
			return nil, false
		}
		labels[key] = slices.Min(values)
	}
	return labels, true
}

// applyTogether reports whether the rules all apply to a node with these labels and samples, and returns its name.
// It tries the samples alone, and then beside hardware of every Device that the rules' conditions name.
func (l linter) applyTogether(rules []*ruleset.Rule, labels map[string]string, samples ...match.Sample) (nodeName string, ok bool) {
	nodeName = labels[corev1.LabelHostname]
	var hardware []sysfs.Device
	for _, sample := range samples {
		nodeName = cmp.Or(nodeName, sample.NodeName)
		hardware = append(hardware, sample.Hardware()...)
	}
	return nodeName, l.allApply(rules, l.makeNode(nodeName, labels, hardware)) ||
		l.allApply(rules, l.makeNode(nodeName, labels, append(hardware, l.mentionedHardware(rules)...)))
}

func (l linter) mentionedHardware(rules []*ruleset.Rule) []sysfs.Device {
	var hardware []sysfs.Device
	for _, r := range rules {
		if r.When == nil {
			continue
		}
		for _, name := range r.When.Mentions().Devices {
			if sampler, known := l.samplers[name.Value]; known {
				for sample := range sampler.Samples() {
					hardware = append(hardware, sample.Hardware()...)
				}
			}
		}
	}
	return hardware
}

func (l linter) makeNode(name string, labels map[string]string, hardware []sysfs.Device) *corev1.Node {
	all := l.devices.Labels(sysfs.Result{Devices: hardware, Modules: l.devices.NamedModules()}, name)
	maps.Copy(all, labels)
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: all},
		Status:     corev1.NodeStatus{NodeInfo: corev1.NodeSystemInfo{KernelVersion: "6.12.0", Architecture: cmp.Or(labels[corev1.LabelArchStable], "amd64")}},
	}
}

func (l linter) allApply(rules []*ruleset.Rule, node *corev1.Node) bool {
	for _, verdict := range l.evaluator.Node(node).Verdicts {
		// Unresolved counts as applying: a rule that has no image for the made-up kernel has one for some real kernel.
		if slices.Contains(rules, verdict.Rule) && verdict.Reason != evaluate.Matches && verdict.Reason != evaluate.Unresolved {
			return false
		}
	}
	return true
}
