// Package health decides what a node's sick devices mean for the cluster: whether a change has cost it one, how a reset goes on,
// and what people are told. It does no I/O. The planner runs the one-shot pods that it asks for.
package health

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/desired/evaluate"
	"github.com/hwrules/hwrules/internal/desired/revision"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/device"
	"github.com/hwrules/hwrules/pkg/label"
)

// Note returns how well a node is now, as far as these rules go.
func Note(node *corev1.Node, rules []*ruleset.Rule, devices map[string]device.Spec) state.Before {
	before := state.Before{Devices: map[string]protocol.Census{}, Labels: map[string]string{}}
	for _, r := range rules {
		if evaluate.WhyUnhealthy(r, node) != "" {
			before.Unhealthy = append(before.Unhealthy, r.Name)
		}
		for _, name := range r.Devices {
			if census := censusOf(node, name); census.Working > 0 && isComparable(census, devices[name]) {
				before.Devices[name] = census
			}
		}
	}
	if len(before.Devices) == 0 {
		return state.Before{Unhealthy: before.Unhealthy}
	}
	for key, value := range node.Labels {
		for name := range before.Devices {
			if isLabelOf(key, name, devices[name]) {
				before.Labels[key] = value
			}
		}
	}
	return before
}

func censusOf(node *corev1.Node, name string) protocol.Census {
	return protocol.ParseCensus(node.Labels[label.WorkingPrefix+name])
}

// isComparable is false once the Device has been edited, since it may then mean other devices.
func isComparable(census protocol.Census, spec device.Spec) bool {
	return census.Digest == protocol.MatchDigest(spec)
}

func isLabelOf(key, name string, spec device.Spec) bool {
	_, isExtra := spec.Labels[key]
	return isExtra || key == label.DevicePrefix+name || strings.HasPrefix(key, label.DevicePrefix+name+".")
}

// PartOf returns what concerns one rule.
func PartOf(before state.Before, r *ruleset.Rule) state.Had {
	had := state.Had{Unhealthy: slices.Contains(before.Unhealthy, r.Name)}
	for _, name := range r.Devices {
		if census, counted := before.Devices[name]; counted {
			if had.Devices == nil {
				had.Devices = map[string]protocol.Census{}
			}
			had.Devices[name] = census
		}
	}
	return had
}

// Expected returns what a node must still have once it runs a revision of a rule.
// unbinds says that the rule, or one that it depends on, only takes drivers away.
func Expected(had state.Had, r *ruleset.Rule, unbinds bool, devices map[string]device.Spec) map[string]protocol.Census {
	expected := map[string]protocol.Census{}
	for name, census := range had.Devices {
		if !slices.Contains(r.Devices, name) || !isComparable(census, devices[name]) {
			continue
		}
		if unbinds {
			census.Bound = 0
		}
		expected[name] = census
	}
	return expected
}

// OnlyTakesDriversAway is true of a rule that clears the way for another, or that has only some of the devices bound to vfio.
func OnlyTakesDriversAway(rev *revision.Revision) bool {
	takes := rev.Driver != nil || rev.Effects().ChangesHost
	return takes && !BringsDriver(rev)
}

// BringsDriver is true of a rule with modules, a daemon or an installer.
func BringsDriver(rev *revision.Revision) bool {
	driver := rev.Driver
	return driver != nil && (len(driver.Modules) > 0 || driver.Daemon != nil || driver.Installer != nil)
}

// AtLeast returns had with the higher counts of an earlier record.
func AtLeast(had, earlier state.Had) state.Had {
	had.Devices = maps.Clone(had.Devices)
	for name, census := range earlier.Devices {
		if showsLoss(had.Devices[name], census) {
			if had.Devices == nil {
				had.Devices = map[string]protocol.Census{}
			}
			had.Devices[name] = census
		}
	}
	return had
}

func showsLoss(now, before protocol.Census) bool {
	return now.IsBelow(before) && (now.Digest == "" || now.Digest == before.Digest)
}

// HasFewer reports whether a node's labels show less than is expected of it.
func HasFewer(node *corev1.Node, expected map[string]protocol.Census) bool {
	for name, before := range expected {
		if showsLoss(censusOf(node, name), before) {
			return true
		}
	}
	return false
}

// WithLostLabels returns the node with the labels of the devices that it has lost since a disruption began.
// A driver that kills its device would otherwise stop matching, and its rule would leave as if all were well.
func WithLostLabels(node *corev1.Node, before state.Before, devices map[string]device.Spec) *corev1.Node {
	restored := node
	for name, census := range before.Devices {
		if censusOf(node, name).Working >= census.Working || !isComparable(census, devices[name]) {
			continue
		}
		if restored == node {
			restored = new(*node)
			restored.Labels = map[string]string{}
			maps.Copy(restored.Labels, node.Labels)
		}
		for key, value := range before.Labels {
			if isLabelOf(key, name, devices[name]) {
				restored.Labels[key] = value
			}
		}
	}
	return restored
}
