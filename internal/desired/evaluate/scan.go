package evaluate

import (
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/pkg/label"
)

const awaitsLabel = "it selects on a label that may be yet to come"

// markAwaitsScan evaluates the node again, with an error in place of each answer that a Device's label is absent.
// Whatever then comes out differently may change once the source has scanned the node.
func (e *Evaluator) markAwaitsScan(node *corev1.Node, history History, result *Evaluation) {
	facts := Facts(node)
	facts.MayGetLabel = e.isDeviceLabel
	doubting := e.evaluate(node, facts, history)
	for i := range result.Verdicts {
		result.Verdicts[i].AwaitsScan = result.Verdicts[i].Reason == Matches && doubting.Verdicts[i].Reason != Matches
		result.Verdicts[i].MayMatchAfterScan = result.Verdicts[i].Reason != Matches && doubting.Verdicts[i].Undecided()
	}
	for i := range result.Modes {
		result.Modes[i].AwaitsScan = result.Modes[i].Value != doubting.Modes[i].Value
	}
}

// isDeviceLabel reports whether the source would publish a label for one of the Devices, such as its count.
func (e *Evaluator) isDeviceLabel(key string) bool {
	rest, prefixed := strings.CutPrefix(key, label.DevicePrefix)
	name, _, _ := strings.Cut(rest, ".")
	_, defined := e.set.Devices[name]
	return (prefixed && defined) || e.extraLabels[key]
}

func extraLabelsOf(set *ruleset.Set) map[string]bool {
	keys := map[string]bool{}
	for _, spec := range set.Devices {
		for key := range spec.Labels {
			keys[key] = true
		}
	}
	return keys
}
