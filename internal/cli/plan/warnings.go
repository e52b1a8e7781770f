package plan

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/cli/lint"
	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/apply"
	"github.com/hwrules/hwrules/internal/node/apply/settings"
	"github.com/hwrules/hwrules/internal/node/expose"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/rollout"
	"github.com/hwrules/hwrules/internal/rollout/budget"
	"github.com/hwrules/hwrules/pkg/label"
)

// revisionWarnings names the rules that would need more DaemonSets than they may have.
func revisionWarnings(nodes []nodePlan) []string {
	revisions := map[string]map[string]bool{}
	for _, node := range nodes {
		for rule, id := range node.Revisions {
			if revisions[rule] == nil {
				revisions[rule] = map[string]bool{}
			}
			revisions[rule][id] = true
		}
	}
	var warnings []string
	for _, rule := range slices.Sorted(maps.Keys(revisions)) {
		if count := len(revisions[rule]); count > budget.MaxRevisions {
			warnings = append(warnings, fmt.Sprintf("rule %s resolves in %d ways, and may have %d DaemonSets, so some nodes will not get it; "+
				"make its vars differ on fewer nodes, or split it", rule, count, budget.MaxRevisions))
		}
	}
	return warnings
}

// distinctWarnings names the distinct rules that the plan gives to more nodes than will get them. Only the controller knows which comes first.
// plans has one item for each of the nodes.
func distinctWarnings(set *ruleset.Set, nodes []*corev1.Node, plans []nodePlan) []string {
	var warnings []string
	for _, r := range set.Rules {
		if r.Spec.Expose == nil || !r.Spec.Expose.Distinct {
			continue
		}
		rivals, anyGains := 0, false
		for i, plan := range plans {
			if plan.Revisions[r.Name] != "" && nodes[i].Labels[label.DevicePrefix+r.Spec.Expose.Device] != "" {
				rivals++
				anyGains = anyGains || slices.ContainsFunc(plan.Changes, func(c ruleChange) bool { return c.Rule == r.Name && c.From == "" })
			}
		}
		if rivals > 1 && anyGains {
			warnings = append(warnings, fmt.Sprintf("rule %s is distinct, and %d nodes have its device, so it starts only on the first; "+
				"give each other device a Rule of its own", r.Name, rivals))
		}
	}
	return warnings
}

// clashWarnings names the rules that offer one resource on a node, or one of its real devices.
// A rule is reported once, with the first rule that it clashes with.
func clashWarnings(nodes []nodePlan) []string {
	var warnings []string
	reported := map[string]bool{}
	for _, node := range nodes {
		for i, later := range node.Resources {
			for j := 0; j < i && !reported[later.Rule]; j++ {
				if clash := node.Resources[j].clashWith(later); clash != "" {
					warnings = append(warnings, fmt.Sprintf("on %s, rules %s and %s both offer %s", node.Name, node.Resources[j].Rule, later.Rule, clash))
					reported[later.Rule] = true
				}
			}
		}
	}
	return warnings
}

// followWarnings names the USB devices of which a rule with follow gives no node that a running container would find again.
func followWarnings(nodes []nodePlan) []string {
	var warnings []string
	for _, node := range nodes {
		for _, r := range node.Resources {
			for i, d := range r.inventory.Devices {
				isFollowed := slices.ContainsFunc(d.Nodes, func(n expose.Node) bool { return n.Followed })
				if r.resource.Follow && d.Bus == sysfs.USB && d.Usable() && !isFollowed {
					warnings = append(warnings, fmt.Sprintf("on %s, rule %s follows nothing of %s, which gives %s; only raw USB nodes, ttys, hidraw nodes and cameras "+
						"are followed, so choose one of those with nodes, or remove follow", node.Name, r.Rule, d.Address, r.Devices[i].text()))
				}
			}
		}
	}
	return warnings
}

// clashWith says what both resources offer, and what to do about it. It may give "".
func (r resourceReport) clashWith(other resourceReport) string {
	if r.Name == other.Name && r.DeviceClass == other.DeviceClass {
		return r.Name + ", and the kubelet keeps only one of them; give one another resource"
	}
	if r.resource == nil || lint.OverlapIsMeant(r.resource.Shares, other.resource.Shares) {
		return ""
	}
	for _, d := range r.inventory.Devices {
		for _, theirs := range other.inventory.Devices {
			if !r.resource.Overlaps(d, other.resource, theirs) {
				continue
			}
			device := d.Address
			if theirs.Address != d.Address {
				device = fmt.Sprintf("one device, as %s and %s", d.Address, theirs.Address)
			}
			return device + ", so the pods of one can keep it from those of the other; leave it out of one with except. " + lint.OverlapAdvice
		}
	}
	return ""
}

// refusalWarnings names the rules that would fail the node's own checks. Without its sysfs, only settings that name one Device can be compared.
func (input *planInput) refusalWarnings(node string, forecast rollout.Forecast) []string {
	if input.sysfs == "" {
		return settingWarnings(forecast)
	}
	var wanted, former []protocol.Spec
	for _, outcome := range forecast.Outcomes {
		if outcome.Revision != nil {
			wanted = append(wanted, render.StateSpec(outcome.Revision, input.devices))
		}
		if outcome.Former != nil {
			former = append(former, render.StateSpec(outcome.Former, input.former.Devices))
		}
	}
	var warnings []string
	for _, refusal := range apply.Foresee(input.sysfs, node, wanted, former) {
		warnings = append(warnings, fmt.Sprintf("%s would refuse rule %s: %v", node, refusal.Rule, refusal.Err))
	}
	return warnings
}

// settingWarnings names no node, so that a fleet gives each warning once.
func settingWarnings(forecast rollout.Forecast) []string {
	type setter struct{ rule, value string }
	first := map[[2]string]setter{}
	var warnings []string
	for _, outcome := range forecast.Outcomes {
		if outcome.Revision == nil {
			continue
		}
		for _, s := range outcome.Revision.Settings {
			key := [2]string{s.Device, s.Attribute}
			if other, set := first[key]; !set {
				first[key] = setter{outcome.Rule, s.Value}
			} else if !settings.Same(other.value, s.Value) {
				warnings = append(warnings, fmt.Sprintf("rules %s and %s conflict: they set %s of Device %s to %q and %q; make them agree, or keep them off the same node",
					other.rule, outcome.Rule, s.Attribute, s.Device, other.value, s.Value))
			}
		}
	}
	return warnings
}
