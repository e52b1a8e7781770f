package plan

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"

	"github.com/hwrules/hwrules/internal/cli/connection"
	"github.com/hwrules/hwrules/internal/cli/display"
	"github.com/hwrules/hwrules/internal/controller/objects"
	"github.com/hwrules/hwrules/internal/rollout/drain"
)

// eviction is a pod that a node's drain would evict.
type eviction struct {
	// Pod and the PodDisruptionBudgets in BlockedBy are written as namespace/name.
	Pod       string   `json:"pod"`
	BlockedBy []string `json:"blockedBy,omitempty"`
}

// addDrains adds to a plan the pods that its drains would evict, and warns of those that would keep using a device, or be in the way.
func addDrains(ctx context.Context, c *connection.Cluster, report *planReport) error {
	draining := map[string]*nodePlan{}
	for i := range report.Nodes {
		if node := &report.Nodes[i]; len(node.scope.ReadyLabels) > 0 {
			draining[node.Name] = node
		}
	}
	if len(draining) == 0 {
		return nil
	}
	pods, err := podsOn(ctx, c, draining)
	if err != nil {
		return fmt.Errorf("listing pods: %w", err)
	}
	// The pods are worth showing even to someone who may not read the budgets.
	budgets, budgetsErr := c.PolicyV1().PodDisruptionBudgets("").List(ctx, metav1.ListOptions{})
	for i := range report.Nodes {
		node := &report.Nodes[i]
		if node.scope.ClaimDrivers, err = objects.ClaimDrivers(ctx, c, pods[node.Name], nil); err != nil {
			return err
		}
		for _, pod := range node.scope.Staying(pods[node.Name]) {
			report.Warnings = append(report.Warnings, "node "+node.Name+": "+drain.DescribeStaying(pod))
		}
		obstacles := node.scope.Obstacles(pods[node.Name])
		for _, obstacle := range obstacles {
			report.Warnings = append(report.Warnings, "node "+node.Name+" would take no slot: "+obstacle.Why)
		}
		for _, pod := range node.scope.Pods(pods[node.Name]) {
			if slices.ContainsFunc(obstacles, func(o drain.Obstacle) bool { return o.Pod == pod }) {
				continue
			}
			node.Evictions = append(node.Evictions, eviction{pod.Namespace + "/" + pod.Name, drain.BlockingBudgets(pod, budgets.Items)})
		}
	}
	if budgetsErr != nil {
		return fmt.Errorf("listing PodDisruptionBudgets: %w", budgetsErr)
	}
	return nil
}

// podsOn returns the pods of some nodes, by node.
func podsOn(ctx context.Context, c *connection.Cluster, nodes map[string]*nodePlan) (map[string][]*corev1.Pod, error) {
	pods := map[string][]*corev1.Pod{}
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return c.CoreV1().Pods("").List(ctx, options)
	})
	err := pages.EachListItemWithAlloc(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
		if pod := object.(*corev1.Pod); nodes[pod.Spec.NodeName] != nil {
			pod.ManagedFields = nil
			pods[pod.Spec.NodeName] = append(pods[pod.Spec.NodeName], pod)
		}
		return nil
	})
	return pods, err
}

// evictionRows puts the blocked pods first, since a long table is cut.
func evictionRows(nodes []nodePlan) [][]string {
	var blocked, free [][]string
	for _, node := range nodes {
		for _, e := range node.Evictions {
			if len(e.BlockedBy) > 0 {
				blocked = append(blocked, []string{node.Name, e.Pod, "PodDisruptionBudget " + strings.Join(e.BlockedBy, " and ")})
			} else {
				free = append(free, []string{node.Name, e.Pod, "-"})
			}
		}
	}
	rows := slices.Concat([][]string{{"NODE", "POD", "BLOCKED NOW BY"}}, blocked, free)
	if hidden := len(rows) - 1 - display.MaxRows; hidden > 0 {
		rows = append(rows[:1+display.MaxRows], []string{"", display.Counted(hidden, "more pod"), "-o json lists all"})
	}
	return rows
}
