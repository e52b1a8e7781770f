package nodesync

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/controller/kube"
	"github.com/hwrules/hwrules/internal/controller/ownpods"
	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/rollout"
	"github.com/hwrules/hwrules/internal/rollout/podstatus"
)

// plannerInput collects a node's pods, from the informer or, when that is not good enough, from the API server.
func (r *Reconciler) plannerInput(ctx context.Context, node rollout.Node) (rollout.Input, error) {
	if r.Nodes.NeedsPodList(node) {
		return r.listedInput(ctx, node)
	}
	return rollout.Input{Node: node, ManagedPods: r.Watched.OnNode(node.Name), Now: r.Now()}, nil
}

func (r *Reconciler) listedInput(ctx context.Context, node rollout.Node) (rollout.Input, error) {
	inCache := r.Watched.OnNode(node.Name)
	in := rollout.Input{Node: node, Now: r.Now()}
	pods, err := r.currentPods(ctx, node, inCache)
	if err != nil {
		return in, fmt.Errorf("listing the node's pods: %w", err)
	}
	in.ManagedPods, in.OtherPods, in.PodsListed = pods.managed, pods.other, true
	r.Nodes.SetPodCacheLags(node.Name, !slices.EqualFunc(in.ManagedPods, inCache, sameVersion))
	in.ClaimDrivers, err = r.AllPods.ClaimDrivers(ctx, in.OtherPods, r.Nodes.ClaimDrivers(node.Name))
	if kube.Refused(err) {
		// The node must still be planned, or its drain would not even time out.
		in.ClaimError = fmt.Sprintf("%.300s", err.Error())
		return in, nil
	}
	return in, err
}

type nodePods struct{ managed, other []*corev1.Pod }

// currentPods makes a consistent list, which with an older etcd reads every pod of the cluster. For a blocked drain it asks
// the API server's cache first. That answer is used only if the drain is still blocked in it, so no drain ends on stale data.
func (r *Reconciler) currentPods(ctx context.Context, node rollout.Node, inCache []*corev1.Pod) (nodePods, error) {
	if refusals := r.Nodes.EvictionErrors(node.Name); len(refusals) > 0 {
		pods, err := r.listPods(ctx, node.Name, inCache, anyVersion)
		stillBlocked := slices.ContainsFunc(pods.other, func(pod *corev1.Pod) bool { return refusals[pod.UID] != "" && !podstatus.Ended(pod) })
		if err != nil || (stillBlocked && slices.EqualFunc(pods.managed, inCache, sameVersion)) {
			return pods, err
		}
	}
	return r.listPods(ctx, node.Name, inCache, latestVersion)
}

// The resourceVersions that a list can ask for.
const (
	anyVersion    = "0"
	latestVersion = ""
)

func (r *Reconciler) listPods(ctx context.Context, node string, inCache []*corev1.Pod, version string) (nodePods, error) {
	list, err := r.AllPods.OnNode(ctx, node, version)
	if err != nil {
		return nodePods{}, err
	}
	// A pod that cannot be scheduled has no nodeName, so only the informer knows of it.
	pods := nodePods{managed: slices.DeleteFunc(slices.Clone(inCache), func(pod *corev1.Pod) bool { return !podstatus.Unschedulable(pod) })}
	for i := range list.Items {
		if pod := &list.Items[i]; pod.Namespace == r.Namespace && pod.Labels[render.RuleLabel] != "" {
			pods.managed = append(pods.managed, pod)
		} else {
			pods.other = append(pods.other, pod)
		}
	}
	ownpods.Sorted(pods.managed)
	return pods, nil
}

func sameVersion(a, b *corev1.Pod) bool { return a.ResourceVersion == b.ResourceVersion }
