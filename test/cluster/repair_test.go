package cluster_test

import (
	"regexp"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/pkg/label"
)

func TestTamperingIsPutRight(t *testing.T) {
	r := newRig(t)
	r.addNode("a", labels{"wanted": "yes"})
	r.addNode("b", nil)
	r.put("app", workloadRule("app", "v1", "nodeSelector: {matchLabels: {wanted: 'yes'}}"))
	r.eventually(r.runs("app", "a"))
	stateWithoutTimes := func() string {
		return regexp.MustCompile(`"since":"[^"]*"`).ReplaceAllString(r.node("a").Annotations[label.StateAnnotation], "")
	}
	original, progress := r.daemonSets("app")[0], stateWithoutTimes()
	daemonSets := r.Client.AppsV1().DaemonSets(r.namespace)
	right := func() error {
		var specs []appsv1.DaemonSetSpec
		for _, found := range r.daemonSets("app") {
			specs = append(specs, found.Spec)
		}
		return together([]func() error{
			func() error { return same("the DaemonSet", specs, []appsv1.DaemonSetSpec{original.Spec}) },
			func() error { return same("the state", stateWithoutTimes(), progress) },
			r.runs("app", "a"), r.runsImage("app", "a", "v1"), r.tainted(),
		})()
	}
	edit := func(patch string) func() {
		return func() {
			_, err := daemonSets.Patch(t.Context(), original.Name, types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{})
			r.check(err)
		}
	}

	for _, c := range []struct {
		what     string
		tamper   func()
		costsPod bool
	}{
		{"a changed image", edit(`{"spec":{"template":{"spec":{"containers":[{"name":"main","image":"other"}]}}}}`), false},
		{"an added field", edit(`{"spec":{"template":{"spec":{"hostPID":true}}}}`), false},
		{"a DaemonSet without its label", edit(`{"metadata":{"labels":{"` + render.RuleLabel + `":null}}}`), false},
		{"a removed ready label", func() { r.label("a", label.ReadyPrefix+"app", nil) }, false},
		{"a forged ready label", func() { r.label("b", label.ReadyPrefix+"app", "true") }, false},
		{"a removed state", func() { r.annotate("a", label.StateAnnotation, nil) }, false},
		{"a damaged state", func() { r.annotate("a", label.StateAnnotation, "{") }, false},
		{"a stray taint", func() {
			r.patchNode("b", map[string]any{"spec": map[string]any{"taints": []labels{{"key": label.DrainingTaint, "effect": "NoSchedule"}}}})
		}, false},
		{"a removed rule label", func() { r.label("a", label.RulePrefix+"app", nil) }, true},
		{"a copied rule label", func() { r.label("b", label.RulePrefix+"app", original.Labels[render.RevisionLabel]) }, true},
		{"a deleted DaemonSet", func() { r.check(daemonSets.Delete(t.Context(), original.Name, metav1.DeleteOptions{})) }, true},
	} {
		r.step(c.what, func() {
			checks := []func() error{right}
			if !c.costsPod {
				checks = append(checks, r.keepsPods())
			}
			c.tamper()
			r.eventually(checks...)
		})
	}
}

func TestADaemonSetDeletedWhileNoControllerRanComesBack(t *testing.T) {
	r := newRig(t)
	// Without a kubelet the pod is never ready, so its going changes nothing on the node.
	r.check(r.AddNode(t.Context(), "a", nil))
	r.put("app", workloadRule("app", "v1", everywhere))
	r.eventually(r.hasDaemonSets("app", 1), r.says("a", "app", "PodPending"))

	r.controller.Stop()
	r.check(r.Client.AppsV1().DaemonSets(r.namespace).Delete(t.Context(), r.daemonSets("app")[0].Name, metav1.DeleteOptions{}))
	r.check(r.controller.Start())
	r.eventually(r.hasDaemonSets("app", 1))
}

func TestARuleThatReturnsWhileItsPodTerminatesGetsAnother(t *testing.T) {
	r := newRig(t)
	// Without a kubelet, a pod terminates until the test removes it.
	r.check(r.AddNode(t.Context(), "a", labels{"wanted": "yes"}))
	r.put("app", workloadRule("app", "v1", "nodeSelector: {matchLabels: {wanted: 'yes'}}"))
	pods := func() []corev1.Pod { return r.pods(r.namespace, render.RuleLabel+"=app") }
	onePod := func(terminating bool) func() error {
		return func() error {
			var got []bool
			for _, pod := range pods() {
				if pod.Spec.NodeName != "" {
					got = append(got, pod.DeletionTimestamp != nil)
				}
			}
			return same("whether each pod is terminating", got, []bool{terminating})
		}
	}
	finishTerminating := func() {
		r.eventually(onePod(true))
		r.check(r.Client.CoreV1().Pods(r.namespace).Delete(t.Context(), pods()[0].Name, *metav1.NewDeleteOptions(0)))
	}
	r.eventually(onePod(false))

	r.label("a", "wanted", nil)
	r.eventually(onePod(true))
	r.stays(r.hasDaemonSets("app", 1))
	r.label("a", "wanted", "yes")
	r.eventually(r.says("a", "app", "PodPending"))
	finishTerminating()
	r.eventually(onePod(false))

	r.label("a", "wanted", nil)
	finishTerminating()
	r.eventually(r.hasDaemonSets("app", 0))
}
