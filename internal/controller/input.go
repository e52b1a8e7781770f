package controller

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/rollout"
	"github.com/hwrules/hwrules/internal/rollout/podstatus"
)

// plannerInput collects a node's pods, from the informer or, when that is not good enough, from the API server.
func (l *leader) plannerInput(ctx context.Context, node rollout.Node) (rollout.Input, error) {
	inCache := l.caches.managedPods(node.Name)
	slices.SortFunc(inCache, byName)
	in := rollout.Input{Node: node, ManagedPods: inCache, Now: time.Now()}
	if !l.nodes.NeedsPodList(node) {
		return in, nil
	}

	list, err := l.client.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + node.Name})
	if err != nil {
		return in, fmt.Errorf("listing the node's pods: %w", err)
	}
	// A pod that cannot be scheduled has no nodeName, so only the informer knows of it.
	in.ManagedPods = slices.DeleteFunc(slices.Clone(inCache), func(pod *corev1.Pod) bool { return !podstatus.Unschedulable(pod) })
	for i := range list.Items {
		if pod := &list.Items[i]; pod.Namespace == l.namespace && pod.Labels[render.RuleLabel] != "" {
			in.ManagedPods = append(in.ManagedPods, pod)
		} else {
			in.OtherPods = append(in.OtherPods, pod)
		}
	}
	slices.SortFunc(in.ManagedPods, byName)
	l.nodes.SetPodCacheLags(node.Name, !slices.EqualFunc(in.ManagedPods, inCache, sameVersion))
	return in, nil
}

func sameVersion(a, b *corev1.Pod) bool { return a.ResourceVersion == b.ResourceVersion }

func byName(a, b *corev1.Pod) int { return strings.Compare(a.Name, b.Name) }
