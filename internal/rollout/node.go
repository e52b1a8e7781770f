package rollout

import (
	"iter"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/rollout/drain"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
)

// Node is a Node object with its state annotation decoded, which takes about as long as all the rest of a plan.
// So whoever plans a node more than once keeps the result. Planning never modifies it.
type Node struct {
	*corev1.Node
	State state.Node
	// StateErr is why the annotation could not be decoded. State is then empty.
	StateErr error
}

// Read decodes a node's state.
func Read(node *corev1.Node) Node {
	stored, err := state.Parse(node.Annotations[label.StateAnnotation])
	return Node{node, stored, err}
}

// Up reports whether a node can be expected to run pods.
func Up(node *corev1.Node) bool {
	return !slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status != corev1.ConditionTrue
	})
}

// Cordoned reports whether a node has a cordon that is not hwrules' own.
func Cordoned(node *corev1.Node) bool {
	return node.Spec.Unschedulable && node.Annotations[label.CordonAnnotation] == ""
}

func isDraining(taint corev1.Taint) bool { return taint.Key == label.DrainingTaint }

// Tainted reports whether the node carries hwrules' taint.
func Tainted(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, isDraining)
}

// WithState returns the node with the annotations, labels, taint and cordon that a state calls for, and all else as it was.
func WithState(node *corev1.Node, stored state.Node) *corev1.Node {
	next := *node
	next.Labels = stored.Labels()
	for key, value := range node.Labels {
		if !label.WrittenByController(key) {
			next.Labels[key] = value
		}
	}
	keepPromises(next.Labels, node, stored)

	next.Annotations = map[string]string{}
	maps.Copy(next.Annotations, node.Annotations)
	delete(next.Annotations, label.StateAnnotation)
	if text := stored.String(); text != "" {
		next.Annotations[label.StateAnnotation] = text
	}

	protectFromAutoscalers(next.Annotations, stored.Disruption != nil)

	// A taint that is already right keeps its place in the list, so that no write is needed.
	if draining := stored.Disruption != nil; !draining || !slices.Contains(node.Spec.Taints, drain.Taint) {
		next.Spec.Taints = slices.DeleteFunc(slices.Clone(node.Spec.Taints), isDraining)
		if draining {
			next.Spec.Taints = append(next.Spec.Taints, drain.Taint)
		}
	}

	// The annotation says whose cordon it is. It is apart from the state, so that losing or restoring that lifts no one else's.
	cordon := stored.Disruption != nil && stored.Disruption.Cordon
	switch {
	case cordon && !node.Spec.Unschedulable:
		next.Spec.Unschedulable = true
		next.Annotations[label.CordonAnnotation] = "true"
	case !cordon && node.Annotations[label.CordonAnnotation] != "":
		next.Spec.Unschedulable = false
		delete(next.Annotations, label.CordonAnnotation)
	}
	return &next
}

// ruleLabels yields the rules and revisions that a node is labelled with.
func ruleLabels(node Node) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for key, id := range node.Labels {
			if name, ok := strings.CutPrefix(key, label.RulePrefix); ok && !yield(name, id) {
				return
			}
		}
	}
}

// Differs reports whether a node needs a write to become next.
func Differs(node, next *corev1.Node) bool {
	sameMetadata := maps.Equal(node.Labels, next.Labels) && maps.Equal(node.Annotations, next.Annotations)
	return !sameMetadata || !SameTaints(node, next) || node.Spec.Unschedulable != next.Spec.Unschedulable
}

// SameTaints compares the keys and effects, in order.
func SameTaints(a, b *corev1.Node) bool {
	return slices.EqualFunc(a.Spec.Taints, b.Spec.Taints, func(x, y corev1.Taint) bool { return x.MatchTaint(&y) })
}
