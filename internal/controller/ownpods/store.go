// Package ownpods watches, creates and deletes the pods that hwrules generates.
package ownpods

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/hwrules/hwrules/internal/controller/kube"
	"github.com/hwrules/hwrules/internal/controller/objects"
	"github.com/hwrules/hwrules/internal/desired/render"
)

const (
	byNode      = "node"
	byDaemonSet = "daemonSet"
)

// Indexers are those that a Store needs.
var Indexers = cache.Indexers{
	byNode:      func(pod any) ([]string, error) { return []string{pod.(*corev1.Pod).Spec.NodeName}, nil },
	byDaemonSet: func(pod any) ([]string, error) { return DaemonSetOf(pod.(*corev1.Pod)), nil },
}

// Store is what a watch has shown of the pods, each a result of Trim.
type Store struct{ cache.Indexer }

// OnNode returns a node's pods, by name.
func (s Store) OnNode(node string) []*corev1.Pod {
	objects, _ := s.ByIndex(byNode, node) // It fails only for an unknown index.
	return Sorted(kube.Typed[corev1.Pod](objects))
}

// AnyOf reports whether a DaemonSet has pods.
func (s Store) AnyOf(daemonSet string) bool {
	keys, _ := s.IndexKeys(byDaemonSet, daemonSet) // It fails only for an unknown index.
	return len(keys) > 0
}

// Sorted sorts pods by name, in place.
func Sorted(pods []*corev1.Pod) []*corev1.Pod {
	slices.SortFunc(pods, func(a, b *corev1.Pod) int { return strings.Compare(a.Name, b.Name) })
	return pods
}

// DaemonSetOf names a pod's DaemonSet. The list is empty for a one-shot pod.
func DaemonSetOf(pod *corev1.Pod) []string {
	if id := pod.Labels[render.RevisionLabel]; id != "" {
		return []string{render.DaemonSetName(pod.Labels[render.RuleLabel], id)}
	}
	return nil
}

// Trim keeps what the planner reads of one of hwrules' own pods, and files it under its node even before it is scheduled.
func Trim(pod *corev1.Pod) *corev1.Pod {
	trimmed := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, ResourceVersion: pod.ResourceVersion,
			CreationTimestamp: pod.CreationTimestamp, DeletionTimestamp: pod.DeletionTimestamp,
			Labels: pod.Labels, Annotations: pod.Annotations,
		},
		Spec: corev1.PodSpec{NodeName: objects.NodeOf(pod)},
		Status: corev1.PodStatus{
			Phase: pod.Status.Phase, Reason: pod.Status.Reason, Message: pod.Status.Message, StartTime: pod.Status.StartTime,
			InitContainerStatuses: trimStatuses(pod.Status.InitContainerStatuses),
			ContainerStatuses:     trimStatuses(pod.Status.ContainerStatuses),
		},
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady || condition.Reason == corev1.PodReasonUnschedulable {
			trimmed.Status.Conditions = append(trimmed.Status.Conditions, condition)
		}
	}
	return trimmed
}

func trimStatuses(statuses []corev1.ContainerStatus) []corev1.ContainerStatus {
	trimmed := make([]corev1.ContainerStatus, len(statuses))
	for i, s := range statuses {
		trimmed[i] = corev1.ContainerStatus{
			Name: s.Name, Image: s.Image, Ready: s.Ready, RestartCount: s.RestartCount,
			State: s.State, LastTerminationState: s.LastTerminationState,
		}
	}
	return trimmed
}
