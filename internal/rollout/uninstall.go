package rollout

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/rollout/stage"
)

// ForUninstall returns the set with every rule matching nowhere and unloading, so that
// uninstalling undoes each host by the same drains and budgets as any other change.
// That includes the deleted rules that a pool still runs.
func ForUninstall(set *ruleset.Set, stages stage.Record) *ruleset.Set {
	rules, lags := slices.Clone(set.Rules), stages.Lags(set)
	add := func(deleted ruleset.Rule) {
		if !slices.ContainsFunc(rules, func(r *ruleset.Rule) bool { return r.Name == deleted.Name }) {
			// Its WorkloadMode may be deleted too.
			deleted.Spec.Mode = nil
			rules = append(rules, &deleted)
		}
	}
	for _, pool := range slices.Sorted(maps.Keys(lags)) {
		for _, r := range lags[pool].Set.Rules {
			add(*r)
		}
		// The host's records say what there is to undo of a rule whose document is lost.
		for _, name := range slices.Sorted(maps.Keys(lags[pool].Revisions)) {
			add(ruleset.Rule{Name: name, Timeout: deletedRuleTimeout})
		}
	}
	withdrawn := *set
	withdrawn.Rules = nil
	for _, r := range rules {
		nowhere := *r
		nowhere.Selector = labels.Nothing()
		nowhere.Spec.Rollout.Unload = true
		withdrawn.Rules = append(withdrawn.Rules, &nowhere)
	}
	return &withdrawn
}
