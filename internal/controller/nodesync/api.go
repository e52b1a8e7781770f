package nodesync

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/hwrules/hwrules/internal/controller/objects"
)

// PodAPI reaches the pods of all namespaces.
type PodAPI interface {
	// OnNode lists a node's pods at a resourceVersion.
	OnNode(ctx context.Context, node, version string) (*corev1.PodList, error)
	ClaimDrivers(ctx context.Context, pods []*corev1.Pod, known map[types.UID][]string) (map[types.UID][]string, error)
	Evict(context.Context, *policyv1.Eviction) error
}

// ClusterPods is the PodAPI of a real cluster.
type ClusterPods struct{ Client kubernetes.Interface }

func (c ClusterPods) OnNode(ctx context.Context, node, version string) (*corev1.PodList, error) {
	return c.Client.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + node, ResourceVersion: version})
}

func (c ClusterPods) ClaimDrivers(ctx context.Context, pods []*corev1.Pod, known map[types.UID][]string) (map[types.UID][]string, error) {
	return objects.ClaimDrivers(ctx, c.Client, pods, known)
}

func (c ClusterPods) Evict(ctx context.Context, eviction *policyv1.Eviction) error {
	// The typed client would sleep through Retry-After, ten times over.
	return c.Client.CoreV1().RESTClient().Post().Namespace(eviction.Namespace).Resource("pods").Name(eviction.Name).
		SubResource("eviction").MaxRetries(0).Body(eviction).Do(ctx).Error()
}
