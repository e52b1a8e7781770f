package nodecache_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/controller/nodecache"
	"github.com/hwrules/hwrules/internal/controller/nodecache/cachetest"
)

// plannedNode has every field that the planner reads, and no other.
func plannedNode() *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name: "a", UID: "1", ResourceVersion: "7",
			Labels: map[string]string{"zone": "a", "empty": ""}, Annotations: map[string]string{"note": "x=y\n$(z)"},
		},
		Spec: corev1.NodeSpec{Taints: []corev1.Taint{{Key: "theirs", Value: "v", Effect: corev1.TaintEffectNoExecute}}},
		Status: corev1.NodeStatus{
			NodeInfo:   corev1.NodeSystemInfo{BootID: "boot", KernelVersion: "6.1.0", Architecture: "arm64", OSImage: "Debian"},
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionFalse}},
		},
	}
}

func TestTrimmingKeepsWhatThePlannerReads(t *testing.T) {
	whole := plannedNode()
	whole.ManagedFields, whole.Status.Images = make([]metav1.ManagedFieldsEntry, 1), make([]corev1.ContainerImage, 1)
	if diff := cmp.Diff(plannedNode(), nodecache.Trim(whole)); diff != "" {
		t.Error(diff)
	}
}

func TestOnlyWhatThePlannerReadsCausesAPlan(t *testing.T) {
	for what, c := range map[string]struct {
		change func(*corev1.Node)
		plans  bool
	}{
		"a heartbeat":      {func(n *corev1.Node) { n.Status.Conditions[0].LastHeartbeatTime = metav1.Now() }, false},
		"a cordon":         {func(n *corev1.Node) { n.Spec.Unschedulable = true }, true},
		"a label's value":  {func(n *corev1.Node) { n.Labels["zone"] = "b" }, true},
		"a label's loss":   {func(n *corev1.Node) { delete(n.Labels, "empty") }, true},
		"an annotation":    {func(n *corev1.Node) { n.Annotations["retry"] = "1" }, true},
		"a taint":          {func(n *corev1.Node) { n.Spec.Taints = nil }, true},
		"a taint's value":  {func(n *corev1.Node) { n.Spec.Taints[0].Value = "w" }, true},
		"a reboot":         {func(n *corev1.Node) { n.Status.NodeInfo.BootID = "next" }, true},
		"a kernel":         {func(n *corev1.Node) { n.Status.NodeInfo.KernelVersion = "6.8.0" }, true},
		"coming up":        {func(n *corev1.Node) { n.Status.Conditions[0].Status = corev1.ConditionTrue }, true},
		"being made again": {func(n *corev1.Node) { n.UID = "2" }, true},
	} {
		nodes := cachetest.New(t)
		nodes.Observe(nodecache.Trim(plannedNode()))
		nodes.Enqueued = nil
		next := cachetest.NextVersion(plannedNode())
		c.change(next)
		nodes.Observe(nodecache.Trim(next))
		if (len(nodes.Enqueued) > 0) != c.plans {
			t.Errorf("after %s, planned %v", what, nodes.Enqueued)
		}
	}
}
