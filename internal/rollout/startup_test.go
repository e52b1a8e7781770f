package rollout

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
)

func TestAPromisedLabelLastsOnlyWhileTheStartupTaintGuardsIt(t *testing.T) {
	const ready, mode = label.ReadyPrefix + "gpu", label.ModePrefix + "gpu"
	starting := state.Node{StartupTaint: label.StartingTaint}
	reached := state.Node{StartupTaint: label.StartingTaint, Modes: map[string]string{"gpu": "container"}}
	for name, c := range map[string]struct {
		effect       corev1.TaintEffect
		stored, next state.Node
		want         [2]string
	}{
		"starting":               {corev1.TaintEffectNoSchedule, state.Node{}, starting, [2]string{"true", "vm"}},
		"the taint is lifted":    {corev1.TaintEffectNoSchedule, starting, state.Node{}, [2]string{}},
		"the taint is a wish":    {corev1.TaintEffectPreferNoSchedule, starting, starting, [2]string{}},
		"in a disruption":        {corev1.TaintEffectNoSchedule, starting, state.Node{StartupTaint: label.StartingTaint, Disruption: &state.Disruption{}}, [2]string{}},
		"another mode is true":   {corev1.TaintEffectNoExecute, starting, reached, [2]string{"true", "container"}},
		"both were true, and go": {corev1.TaintEffectNoSchedule, state.Node{Rules: map[string]state.Rule{"gpu": {Ready: true}}, Modes: map[string]string{"gpu": "vm"}}, starting, [2]string{}},
	} {
		labels := WithState(&corev1.Node{
			ObjectMeta: metav1.ObjectMeta{
				Labels:      map[string]string{ready: "true", mode: "vm", label.RulePrefix + "gpu": "x"},
				Annotations: map[string]string{label.StateAnnotation: c.stored.String()},
			},
			Spec: corev1.NodeSpec{Taints: []corev1.Taint{{Key: label.StartingTaint, Effect: c.effect}}},
		}, c.next).Labels
		if got := [2]string{labels[ready], labels[mode]}; got != c.want || labels[label.RulePrefix+"gpu"] != "" {
			t.Errorf("%s: the labels are %v; want %q for ready and mode, and no revision", name, labels, c.want)
		}
	}
}
