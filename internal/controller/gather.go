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

// gather collects the planner's input. A node that holds a slot gets a fresh list of its pods, because "no pod is left"
// must not be a cache's guess. It goes on getting one until the cache has caught up, or its pods would go back in time.
func (l *leader) gather(ctx context.Context, node rollout.Node) (rollout.Input, error) {
	inCache := l.caches.generatedPods(node.Name)
	slices.SortFunc(inCache, byName)
	in := rollout.Input{Node: node, ManagedPods: inCache, Now: time.Now()}
	if node.State.Disruption == nil && !l.fleet.cacheLags(node.Name) {
		return in, nil
	}

	list, err := l.client.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + node.Name})
	if err != nil {
		return in, fmt.Errorf("listing the node's pods: %w", err)
	}
	in.ManagedPods = slices.DeleteFunc(slices.Clone(inCache), func(pod *corev1.Pod) bool { return !podstatus.Unschedulable(pod) })
	for i := range list.Items {
		if pod := &list.Items[i]; pod.Namespace == l.namespace && pod.Labels[render.RuleLabel] != "" {
			in.ManagedPods = append(in.ManagedPods, pod)
		} else {
			in.OtherPods = append(in.OtherPods, pod)
		}
	}
	slices.SortFunc(in.ManagedPods, byName)
	l.fleet.noteCacheLag(node.Name, !slices.EqualFunc(in.ManagedPods, inCache, func(a, b *corev1.Pod) bool { return a.ResourceVersion == b.ResourceVersion }))
	return in, nil
}

func byName(a, b *corev1.Pod) int { return strings.Compare(a.Name, b.Name) }

func (f *fleet) cacheLags(name string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.members[name] != nil && f.members[name].cacheLags
}

func (f *fleet) noteCacheLag(name string, lags bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if m := f.members[name]; m != nil {
		m.cacheLags = lags
	}
}
