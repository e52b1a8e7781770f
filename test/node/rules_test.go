package node_test

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/test/internal/lab"
)

// switchPrefix starts the node labels that the documents in testdata select on.
const switchPrefix = "lab.test/"

// turnOn makes rules match until the test ends, and then waits for them to leave.
func (n node) turnOn(rules ...string) {
	n.t.Helper()
	n.t.Cleanup(func() {
		if n.t.Failed() {
			n.t.Log("before the rules leave:", n.Dump(context.Background()))
		}
		n.turnOff(rules...)
	})
	for _, rule := range rules {
		n.set("labels", switchPrefix+rule, "on")
	}
}

func (n node) turnOff(rules ...string) {
	n.t.Helper()
	for _, rule := range rules {
		n.set("labels", switchPrefix+rule, "")
	}
	n.awaitGone(rules...)
}

// set writes one of the node's labels or annotations; "" removes it.
func (n node) set(field, key, value string) {
	n.t.Helper()
	text := "null"
	if value != "" {
		text = fmt.Sprintf("%q", value)
	}
	patch := fmt.Appendf(nil, `{"metadata": {%q: {%q: %s}}}`, field, key, text)
	_, err := n.Client.CoreV1().Nodes().Patch(context.Background(), n.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	lab.Check(n.t, err)
}

func (n node) kubectl(args ...string) {
	n.t.Helper()
	_, err := n.Kubectl(args...)
	lab.Check(n.t, err)
}

func (n node) object() *corev1.Node {
	n.t.Helper()
	object, err := n.Node(context.Background())
	lab.Check(n.t, err)
	return object
}

func (n node) progress() state.Node {
	n.t.Helper()
	progress, err := state.Parse(n.object().Annotations[label.StateAnnotation])
	lab.Check(n.t, err)
	return progress
}

func (n node) awaitLabel(key, want string) {
	n.t.Helper()
	n.await(n.NodeLabel(n.Name, key, want))
}

// awaitReady waits for rules' ready labels, given in the boot that the node reports.
func (n node) awaitReady(rules ...string) {
	n.t.Helper()
	for _, rule := range rules {
		n.await(func() error {
			if err := n.NodeLabel(n.Name, label.ReadyPrefix+rule, "true")(); err != nil {
				return fmt.Errorf("%w: %+v", err, n.progress().Rules[rule])
			}
			return nil
		})
	}
}

func (n node) awaitGone(rules ...string) {
	n.t.Helper()
	for _, rule := range rules {
		n.await(func() error {
			if entry, ok := n.progress().Rules[rule]; ok {
				return fmt.Errorf("rule %s is still on the node: %+v", rule, entry)
			}
			return nil
		})
	}
}

// awaitWarning waits until the node's state and an Event both report on a rule, in all of these words.
func (n node) awaitWarning(rule string, phase state.Phase, reason state.Reason, words ...string) {
	n.t.Helper()
	n.await(func() error {
		if got := n.progress().Rules[rule].Status; got.Phase != phase || got.Reason != reason || !hasAll(got.Message, words...) {
			return fmt.Errorf("rule %s is %+v, want %s, %s and %q", rule, got, phase, reason, words)
		}
		events, err := n.Client.CoreV1().Events("").List(context.Background(), metav1.ListOptions{
			FieldSelector: "type=Warning,involvedObject.name=" + n.Name + ",reason=" + string(reason),
		})
		if err == nil && !slices.ContainsFunc(events.Items, func(e corev1.Event) bool { return hasAll(e.Message, words...) && strings.Contains(e.Message, rule) }) {
			return fmt.Errorf("no %s Event says %q of rule %s", reason, words, rule)
		}
		return err
	})
}

func (n node) undisturbed() error {
	if change := n.progress().Disruption; change != nil || draining(n.object()) {
		return fmt.Errorf("the node is tainted or holds a slot: %+v", change)
	}
	return nil
}

func draining(object *corev1.Node) bool {
	return slices.ContainsFunc(object.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == label.DrainingTaint })
}
