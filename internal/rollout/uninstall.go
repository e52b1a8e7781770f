package rollout

import (
	"k8s.io/apimachinery/pkg/labels"

	"github.com/hwrules/hwrules/internal/config/ruleset"
)

// ForUninstall returns the set with every rule matching nowhere and unloading, so that
// uninstalling undoes each host by the same drains and budgets as any other change.
func ForUninstall(set *ruleset.Set) *ruleset.Set {
	withdrawn := *set
	withdrawn.Rules = nil
	for _, r := range set.Rules {
		nowhere := *r
		nowhere.Selector = labels.Nothing()
		nowhere.Spec.Rollout.Unload = true
		withdrawn.Rules = append(withdrawn.Rules, &nowhere)
	}
	return &withdrawn
}
