package lab

import (
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Traces lists all that a cluster has of hwrules, going by names alone. It passes over Events, namespaces and what the source reports.
func (c *Cluster) Traces(ctx context.Context) ([]string, error) {
	kinds := "daemonsets,deployments,pods,configmaps,leases,serviceaccounts,roles,rolebindings,clusterroles,clusterrolebindings," +
		"validatingwebhookconfigurations,mutatingwebhookconfigurations,validatingadmissionpolicies"
	if _, err := c.Client.Discovery().ServerResourcesForGroupVersion("resource.k8s.io/v1"); !apierrors.IsNotFound(err) {
		kinds += ",deviceclasses"
	}
	names, listErr := c.Kubectl("get", kinds, "--all-namespaces", "-o", "name")
	nodes, err := c.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err := errors.Join(listErr, err); err != nil {
		return nil, err
	}
	all := strings.Fields(names)
	for _, node := range nodes.Items {
		for _, keys := range []map[string]string{node.Labels, node.Annotations} {
			for key := range keys {
				all = append(all, "node/"+node.Name+" "+key)
			}
		}
		for _, taint := range node.Spec.Taints {
			all = append(all, "node/"+node.Name+" "+taint.Key)
		}
		if node.Spec.Unschedulable || node.Annotations["karpenter.sh/do-not-disrupt"] != "" {
			all = append(all, fmt.Sprintf("node/%s is cordoned or protected, as by hwrules", node.Name))
		}
	}
	var traces []string
	for _, name := range all {
		if strings.Contains(name, "hwrules") && !strings.Contains(name, "feature.node.kubernetes.io") {
			traces = append(traces, name)
		}
	}
	return traces, nil
}
