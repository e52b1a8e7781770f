package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"

	"github.com/hwrules/hwrules/internal/controller/objects"
	"github.com/hwrules/hwrules/internal/rollout/budget"
	"github.com/hwrules/hwrules/internal/rollout/drain"
)

// revisionWarnings names the rules that would need more DaemonSets than they may have.
func revisionWarnings(nodes []nodePlan) []string {
	revisions := map[string]map[string]bool{}
	for _, node := range nodes {
		for rule, id := range node.Revisions {
			if revisions[rule] == nil {
				revisions[rule] = map[string]bool{}
			}
			revisions[rule][id] = true
		}
	}
	var warnings []string
	for _, rule := range slices.Sorted(maps.Keys(revisions)) {
		if count := len(revisions[rule]); count > budget.MaxRevisions {
			warnings = append(warnings, fmt.Sprintf("rule %s resolves in %d ways, and may have %d DaemonSets, so some nodes will not get it; "+
				"make its vars differ on fewer nodes, or split it", rule, count, budget.MaxRevisions))
		}
	}
	return warnings
}

// drainWarnings names the pods that would keep using a device while its driver changes.
func (c *cluster) drainWarnings(ctx context.Context, nodes []nodePlan) ([]string, error) {
	if !slices.ContainsFunc(nodes, func(node nodePlan) bool { return len(node.scope.ReadyLabels) > 0 }) {
		return nil, nil
	}
	pods, err := c.toleratingPods(ctx)
	if err != nil {
		return nil, fmt.Errorf("listing pods: %w", err)
	}
	var warnings []string
	for _, node := range nodes {
		if len(node.scope.ReadyLabels) == 0 {
			continue
		}
		node.scope.ClaimDrivers, err = objects.ClaimDrivers(ctx, c, pods[node.Name], nil)
		if err != nil {
			return nil, err
		}
		for _, pod := range node.scope.Staying(pods[node.Name]) {
			warnings = append(warnings, "node "+node.Name+": "+drain.DescribeStaying(pod))
		}
	}
	return warnings, nil
}

// toleratingPods returns, by node, the pods that a drain leaves because they tolerate its taint.
func (c *cluster) toleratingPods(ctx context.Context) (map[string][]*corev1.Pod, error) {
	pods := map[string][]*corev1.Pod{}
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return c.CoreV1().Pods("").List(ctx, options)
	})
	err := pages.EachListItemWithAlloc(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
		if pod := object.(*corev1.Pod); drain.ToleratesTaint(pod) {
			pods[pod.Spec.NodeName] = append(pods[pod.Spec.NodeName], pod)
		}
		return nil
	})
	return pods, err
}
