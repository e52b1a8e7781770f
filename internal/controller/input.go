package controller

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/controller/objects"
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

	pods, err := l.currentPods(ctx, node, inCache)
	if err != nil {
		return in, fmt.Errorf("listing the node's pods: %w", err)
	}
	in.ManagedPods, in.OtherPods, in.PodsListed = pods.managed, pods.other, true
	l.nodes.SetPodCacheLags(node.Name, !slices.EqualFunc(in.ManagedPods, inCache, sameVersion))
	in.ClaimDrivers, err = objects.ClaimDrivers(ctx, l.client, in.OtherPods, l.nodes.ClaimDrivers(node.Name))
	if refused(err) {
		// The node must still be planned, or its drain would not even time out.
		in.ClaimError = fmt.Sprintf("%.300s", err.Error())
		return in, nil
	}
	return in, err
}

type nodePods struct{ managed, other []*corev1.Pod }

// currentPods makes a consistent list, which with an older etcd reads every pod of the cluster. For a blocked drain it asks
// the API server's cache first. That answer is used only if the drain is still blocked in it, so no drain ends on stale data.
func (l *leader) currentPods(ctx context.Context, node rollout.Node, inCache []*corev1.Pod) (nodePods, error) {
	if refusals := l.nodes.EvictionErrors(node.Name); len(refusals) > 0 {
		pods, err := l.listPods(ctx, node.Name, inCache, anyVersion)
		stillBlocked := slices.ContainsFunc(pods.other, func(pod *corev1.Pod) bool { return refusals[pod.UID] != "" && !podstatus.Ended(pod) })
		if err != nil || (stillBlocked && slices.EqualFunc(pods.managed, inCache, sameVersion)) {
			return pods, err
		}
	}
	return l.listPods(ctx, node.Name, inCache, latestVersion)
}

// The resourceVersions that a list can ask for.
const (
	anyVersion    = "0"
	latestVersion = ""
)

func (l *leader) listPods(ctx context.Context, node string, inCache []*corev1.Pod, version string) (nodePods, error) {
	list, err := l.client.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + node, ResourceVersion: version})
	if err != nil {
		return nodePods{}, err
	}
	// A pod that cannot be scheduled has no nodeName, so only the informer knows of it.
	pods := nodePods{managed: slices.DeleteFunc(slices.Clone(inCache), func(pod *corev1.Pod) bool { return !podstatus.Unschedulable(pod) })}
	for i := range list.Items {
		if pod := &list.Items[i]; pod.Namespace == l.namespace && pod.Labels[render.RuleLabel] != "" {
			pods.managed = append(pods.managed, pod)
		} else {
			pods.other = append(pods.other, pod)
		}
	}
	slices.SortFunc(pods.managed, byName)
	return pods, nil
}

func sameVersion(a, b *corev1.Pod) bool { return a.ResourceVersion == b.ResourceVersion }

func byName(a, b *corev1.Pod) int { return strings.Compare(a.Name, b.Name) }
