package controller

import (
	"maps"
	"slices"
	"unique"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/hwrules/hwrules/internal/rollout"
)

// packedNode is what the planner reads of a node, in the form that is kept for the whole fleet. It is never modified.
type packedNode struct {
	metav1.TypeMeta
	// ObjectMeta has only the name, UID and version.
	metav1.ObjectMeta
	labels, annotations entries
	taints              []corev1.Taint
	system              unique.Handle[system]
	bootID              string
	up                  bool
}

type system struct{ kernel, arch, osImage string }

// entries is a map, in the order of its keys. NFD gives like nodes the same labels by the hundred,
// and a shared entry takes 8 bytes where a map's own takes over 100.
type entries []unique.Handle[entry]

type entry struct{ key, value string }

func pack(node *corev1.Node) *packedNode {
	info := &node.Status.NodeInfo
	return &packedNode{
		ObjectMeta: metav1.ObjectMeta{Name: node.Name, UID: node.UID, ResourceVersion: node.ResourceVersion},
		labels:     packMap(node.Labels), annotations: packMap(node.Annotations),
		taints: node.Spec.Taints,
		system: unique.Make(system{info.KernelVersion, info.Architecture, info.OSImage}),
		bootID: info.BootID,
		up:     rollout.Up(node),
	}
}

func (p *packedNode) unpack() *corev1.Node {
	system := p.system.Value()
	node := &corev1.Node{ObjectMeta: p.ObjectMeta, Spec: corev1.NodeSpec{Taints: p.taints}}
	node.Labels, node.Annotations = p.labels.unpack(), p.annotations.unpack()
	node.Status.NodeInfo = corev1.NodeSystemInfo{BootID: p.bootID, KernelVersion: system.kernel, Architecture: system.arch, OSImage: system.osImage}
	if !p.up {
		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionFalse}}
	}
	return node
}

// samePlan reports whether two versions of a node differ in nothing that the planner reads, as after a heartbeat.
func (p *packedNode) samePlan(other *packedNode) bool {
	return p.UID == other.UID && p.system == other.system && p.bootID == other.bootID && p.up == other.up &&
		slices.Equal(p.labels, other.labels) && slices.Equal(p.annotations, other.annotations) &&
		// A patch replaces the whole list, so a change in any part of another's taint must void the plan.
		equality.Semantic.DeepEqual(p.taints, other.taints)
}

// DeepCopyObject lets a list hold packed nodes.
func (p *packedNode) DeepCopyObject() runtime.Object { return new(*p) }

func packMap(m map[string]string) entries {
	keys := slices.AppendSeq(make([]string, 0, len(m)), maps.Keys(m))
	slices.Sort(keys)
	packed := make(entries, len(keys))
	for i, key := range keys {
		packed[i] = unique.Make(entry{key, m[key]})
	}
	return packed
}

func (e entries) unpack() map[string]string {
	m := make(map[string]string, len(e))
	for _, handle := range e {
		m[handle.Value().key] = handle.Value().value
	}
	return m
}
