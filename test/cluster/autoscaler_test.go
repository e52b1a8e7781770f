package cluster_test

import (
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/test/internal/lab"
)

// Karpenter has its nodes register with the NodePool's labels and start-up taints. It starts another node for a pod that selects on a label which has gone.
func TestANodeMayPromiseAReadyLabelUnderTheStartupTaint(t *testing.T) {
	t.Parallel()
	const ready, never = label.ReadyPrefix + "driver", label.ReadyPrefix + "absent"
	starting := corev1.Taint{Key: label.StartingTaint, Effect: corev1.TaintEffectNoSchedule}
	promised := labels{label.Scanned: "true", ready: "true", never: "true"}

	r := install(t, lab.New(t, policed))
	// The controller is stopped only so that the host can be given its fault first.
	r.controller = r.startController()
	r.controller.Stop()
	config := rest.CopyConfig(r.Config)
	config.Impersonate = rest.ImpersonationConfig{UserName: "system:node:new", Groups: []string{"system:nodes", "system:authenticated"}}
	kubelet := kubernetes.NewForConfigOrDie(config).CoreV1().Nodes()
	register := func(with labels, taints ...corev1.Taint) error {
		node := lab.NewNode("new", with)
		node.Spec.Taints = taints
		_, err := kubelet.Create(t.Context(), node, metav1.CreateOptions{DryRun: dryRun})
		return err
	}
	policy, err := r.Helm("template", lab.Root("deploy/chart"), "--set", "image=i", "--show-only", "templates/admission-policy.yaml")
	r.check(errors.Join(err, register(promised)))
	r.apply(policy, func() error { return wantRefusal(register(promised)) })

	r.step("the policy admits that, and no more", func() {
		r.check(register(promised, starting))
		r.check(register(labels{label.ModePrefix + "npu": "vm"}, starting))
		r.check(register(nil))
		r.check(wantRefusal(register(promised, corev1.Taint{Key: starting.Key, Effect: corev1.TaintEffectPreferNoSchedule})))
		r.check(wantRefusal(register(promised, corev1.Taint{Key: "other", Effect: starting.Effect})))
		r.check(wantRefusal(register(labels{label.RulePrefix + "driver": "x"}, starting)))

		r.addNode("new", promised, starting)
		for _, patch := range []string{`{"metadata":{"labels":{"ready.hwrules.io/more":"true"}}}`, `{"spec":{"taints":null}}`} {
			_, err := kubelet.Patch(t.Context(), "new", types.MergePatchType, []byte(patch), metav1.PatchOptions{DryRun: dryRun})
			r.check(wantRefusal(err))
		}
		// A kubelet that restarts registers again, and goes on only after this answer.
		r.check(same("whether the node exists already", apierrors.IsAlreadyExists(register(promised, starting)), true))
	})

	r.step("the label stays, and the pod waits, while the driver is not ready", func() {
		r.refuseImage("v1", "new")
		r.put("rules", driverRule("v1"))
		for app, key := range map[string]string{"user": ready, "misled": never} {
			_, err := r.Client.CoreV1().Pods(r.apps).Create(t.Context(), &corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{Name: app, Labels: labels{"app": app}},
				Spec:       corev1.PodSpec{NodeSelector: labels{key: "true"}, Containers: []corev1.Container{{Name: "main", Image: app}}},
			}, metav1.CreateOptions{})
			r.check(err)
		}
		r.check(r.controller.Start())
		r.eventually(r.says("new", "driver", state.ApplyFailed))
		r.stays(r.NodeLabel("new", ready, "true"), r.hasApp("user", ""), r.hasApp("misled", ""))
	})

	r.step("a label that has not come true goes with the taint", func() {
		changes, err := r.Client.CoreV1().Nodes().Watch(t.Context(), metav1.ListOptions{ResourceVersion: r.node("new").ResourceVersion})
		r.check(err)
		defer changes.Stop()
		r.refuseImage("", "new")
		r.eventually(r.loaded("v1", "new"), r.hasApp("user", "new"))
		for tainted := true; tainted; {
			change := <-changes.ResultChan()
			node, isNode := change.Object.(*corev1.Node)
			if !isNode {
				r.t.Fatalf("the watch gave %v", change)
			}
			tainted = len(node.Spec.Taints) > 0
			r.check(same("the driver's label", node.Labels[ready], "true"))
			r.check(same("whether the false label is there", node.Labels[never] != "", tainted))
		}
		r.stays(r.hasApp("misled", ""))
	})
}
