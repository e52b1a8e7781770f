package objects

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/rollout"
	"github.com/hwrules/hwrules/internal/rollout/drain"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

func TestPatchTouchesOnlyWhatIsOurs(t *testing.T) {
	theirs := &corev1.Node{}
	theirs.Annotations = map[string]string{"cluster-autoscaler.kubernetes.io/scale-down-disabled": "false"}
	node := rollout.WithState(theirs, state.Node{Modes: map[string]string{"m": "a"}, Disruption: &state.Disruption{}})
	node.ResourceVersion, node.Labels["theirs"], node.Spec.Unschedulable = "7", "x", true
	const cleared = `{"metadata":{"resourceVersion":"7","labels":{"mode.hwrules.io/m":null},` +
		`"annotations":{"hwrules.io/protected":null,"hwrules.io/state":null,"karpenter.sh/do-not-disrupt":null}},"spec":{"taints":`
	for _, c := range []struct {
		others []corev1.Taint
		want   string
	}{{nil, `[]}}`}, {[]corev1.Taint{{Key: "theirs", Effect: "NoExecute"}}, `[{"key":"theirs","effect":"NoExecute"}]}}`}} {
		node.Spec.Taints = append(c.others, drain.Taint)
		if patch := NodePatch(node, rollout.WithState(node, state.Node{})); string(patch) != cleared+c.want {
			t.Errorf("got %s", patch)
		}
	}
}

func TestAMarkFitsOnlyTheRoomThatIsLeft(t *testing.T) {
	configMap := &corev1.ConfigMap{Data: map[string]string{"a.yaml": "oops"}}
	marks := Marks(configMap, "it is broken")
	for room, want := range map[int][]bool{1000: {true, true}, 30: {false, true}, len(inForceAnnotation + "true"): {false, false}} {
		configMap.Annotations = map[string]string{inForceAnnotation: "true", "p": strings.Repeat("p", 256<<10-room-1)}
		if got := []bool{marks[0].Fits(configMap), marks[1].Fits(configMap)}; !slices.Equal(got, want) {
			t.Errorf("with room for %d bytes, the full and the bare mark fit: %v", room, got)
		}
	}
}
