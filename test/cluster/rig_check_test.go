package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/controller/objects"
	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/rollout"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/test/internal/lab"
)

// What a rig's cluster holds. A method that returns a function is a check, for eventually and stays.

// same ignores the order of names.
func same[T any](what string, got, want T) error {
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.SortSlices(strings.Compare)); diff != "" {
		return fmt.Errorf("%s (-want +got):\n%s", what, diff)
	}
	return nil
}

func contains(what, text string, parts ...string) error {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return fmt.Errorf("%s lacks %q:\n%s", what, part, text)
		}
	}
	return nil
}

func (r *rig) node(name string) *corev1.Node {
	r.t.Helper()
	node, err := r.Client.CoreV1().Nodes().Get(context.Background(), name, metav1.GetOptions{})
	r.check(err)
	return node
}

func (r *rig) progress(node string) (state.Node, error) {
	return state.Parse(r.node(node).Annotations[label.StateAnnotation])
}

func (r *rig) nodesWhere(test func(*corev1.Node) bool) (names []string) {
	r.t.Helper()
	list, err := r.Client.CoreV1().Nodes().List(r.t.Context(), metav1.ListOptions{})
	r.check(err)
	for i := range list.Items {
		if test(&list.Items[i]) {
			names = append(names, list.Items[i].Name)
		}
	}
	return names
}

func (r *rig) pods(namespace, selector string) []corev1.Pod {
	r.t.Helper()
	list, err := r.Client.CoreV1().Pods(namespace).List(r.t.Context(), metav1.ListOptions{LabelSelector: selector})
	r.check(err)
	return list.Items
}

func (r *rig) daemonSets(rule string) []appsv1.DaemonSet {
	r.t.Helper()
	list, err := r.Client.AppsV1().DaemonSets(r.namespace).List(r.t.Context(), metav1.ListOptions{LabelSelector: render.RuleLabel + "=" + rule})
	r.check(err)
	return list.Items
}

func (r *rig) hasDaemonSets(rule string, want int) func() error {
	return func() error { return same("DaemonSets of "+rule, len(r.daemonSets(rule)), want) }
}

// podsOfRule leaves out the pod that pulls the next images, which stays beside the rule's own until the node's turn.
func (r *rig) podsOfRule(rule string) []corev1.Pod {
	r.t.Helper()
	return r.pods(r.namespace, render.RuleLabel+"="+rule+","+render.TaskLabel+"!="+string(render.Pull))
}

// runs checks that these nodes, and no others, have one pod of the rule and its two labels.
func (r *rig) runs(rule string, nodes ...string) func() error {
	return func() error {
		for _, key := range []string{label.ReadyPrefix + rule, label.RulePrefix + rule} {
			labelled := r.nodesWhere(func(node *corev1.Node) bool { return node.Labels[key] != "" })
			if err := same("nodes labelled "+key, labelled, nodes); err != nil {
				return err
			}
		}
		var found []string
		for _, pod := range r.podsOfRule(rule) {
			found = append(found, objects.NodeOf(&pod))
		}
		return same("nodes with a pod of "+rule, found, nodes)
	}
}

// runsImage checks a workload's only pod on a node.
func (r *rig) runsImage(rule, node, image string) func() error {
	return func() error {
		var found []string
		for _, pod := range r.podsOfRule(rule) {
			if objects.NodeOf(&pod) == node {
				found = append(found, pod.Spec.Containers[0].Image+" "+string(pod.Status.Phase))
			}
		}
		return same("pods of "+rule+" on "+node, found, []string{image + " Running"})
	}
}

// keepsPods checks that the generated pods which exist now are all still there, and not on their way out.
func (r *rig) keepsPods() func() error {
	r.t.Helper()
	living := func() (ids []string) {
		for _, pod := range r.pods(r.namespace, render.RevisionLabel) {
			if pod.DeletionTimestamp == nil {
				ids = append(ids, pod.Name+"/"+string(pod.UID))
			}
		}
		return ids
	}
	before := living()
	if len(before) == 0 {
		r.t.Fatal("there is no pod to keep")
	}
	return func() error {
		return same("surviving pods", slices.DeleteFunc(living(), func(id string) bool { return !slices.Contains(before, id) }), before)
	}
}

func (r *rig) hasApp(app string, nodes ...string) func() error {
	return func() error {
		var found []string
		for _, pod := range r.pods(r.apps, "app="+app) {
			found = append(found, pod.Spec.NodeName)
		}
		return same("nodes with the app "+app, found, nodes)
	}
}

func (r *rig) tainted(nodes ...string) func() error {
	return func() error { return same("tainted nodes", r.nodesWhere(rollout.Tainted), nodes) }
}

// says checks why a rule is where it is on a node.
func (r *rig) says(node, rule string, reason state.Reason, words ...string) func() error {
	return func() error {
		progress, err := r.progress(node)
		status := progress.Rules[rule].Status
		return errors.Join(err, same("reason of "+rule+" on "+node, status.Reason, reason), contains("its message", status.Message, words...))
	}
}

// told checks for an Event about a node, a ConfigMap or one of the apps' pods.
func (r *rig) told(kind, name, reason string, words ...string) func() error {
	return func() error {
		selector := fmt.Sprintf("involvedObject.kind=%s,involvedObject.name=%s,reason=%s", kind, name, reason)
		namespace := r.namespace
		switch kind {
		case "Pod":
			namespace = r.apps
		case "Node":
			namespace, selector = metav1.NamespaceDefault, selector+",involvedObject.uid="+string(r.node(name).UID)
		}
		list, err := r.Client.CoreV1().Events(namespace).List(r.t.Context(), metav1.ListOptions{FieldSelector: selector})
		r.check(err)
		var text strings.Builder
		for _, event := range list.Items {
			text.WriteString(event.Reason + ": " + event.Message + "\n")
		}
		return contains("the Events of "+name, text.String(), append(words, reason)...)
	}
}

func measures(controller *lab.Controller, series string, want float64) func() error {
	return func() error {
		got, err := controller.Metric(series)
		return errors.Join(err, same(series, got, want))
	}
}
