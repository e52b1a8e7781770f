package nodesync

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/controller/nodecache/cachetest"
	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/rollout"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

func TestPodsDoNotGoBackInTimeWhenAChangeEnds(t *testing.T) {
	pod := func(version string) *corev1.Pod {
		meta := metav1.ObjectMeta{Namespace: "hwrules", Name: "driver", ResourceVersion: version, Labels: map[string]string{render.RuleLabel: "driver"}}
		return &corev1.Pod{ObjectMeta: meta, Spec: corev1.PodSpec{NodeName: "a"}}
	}
	l, _ := scriptedLeader(t, &script{pods: []corev1.Pod{*pod("2")}})
	settled := cachetest.OutdatedNode("a")
	changing := rollout.WithState(settled, state.Node{Disruption: &state.Disruption{}})
	for _, round := range []struct {
		what         string
		node         *corev1.Node
		cached, want string
	}{
		{"during the change", changing, "1", "2"},
		{"after it, with the cache behind", settled, "1", "2"},
		{"as the cache catches up", settled, "2", "2"},
		{"from then on", settled, "3", "3"},
	} {
		if err := l.Watched.Update(pod(round.cached)); err != nil {
			t.Fatal(err)
		}
		in, err := l.plannerInput(t.Context(), rollout.Read(round.node))
		if err != nil || len(in.ManagedPods) != 1 || in.ManagedPods[0].ResourceVersion != round.want {
			t.Fatalf("%s: got %v, %v; want version %s", round.what, in.ManagedPods, err, round.want)
		}
	}
}
