package cli

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/config/ruleset"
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
