package lab

import (
	"context"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// CreateNamespace makes sure that a namespace exists and can take pods.
func (c *Cluster) CreateNamespace(ctx context.Context, name string) error {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
	_, err := c.Client.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return err
	}
	return Poll(ctx, startTimeout, func() error { return c.namespaceUsable(ctx, name) })
}

func (c *Cluster) namespaceUsable(ctx context.Context, name string) error {
	_, err := c.Client.CoreV1().ServiceAccounts(name).Get(ctx, "default", metav1.GetOptions{})
	return err
}

// NewNode returns a Ready node with room for pods, as a kubelet would register it.
func NewNode(name string, labels map[string]string) *corev1.Node {
	all := map[string]string{corev1.LabelHostname: name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64"}
	maps.Copy(all, labels)
	capacity := corev1.ResourceList{
		corev1.ResourceCPU:    resource.MustParse("8"),
		corev1.ResourceMemory: resource.MustParse("32Gi"),
		corev1.ResourcePods:   resource.MustParse("110"),
	}
	return &corev1.Node{
		// NFD cannot patch a node that has no annotation at all.
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: all, Annotations: map[string]string{"volumes.kubernetes.io/controller-managed-attach-detach": "true"}},
		Status: corev1.NodeStatus{
			Capacity:    capacity,
			Allocatable: capacity.DeepCopy(),
			Conditions:  []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
			NodeInfo: corev1.NodeSystemInfo{
				BootID:          name + "-boot-1",
				KernelVersion:   "6.1.0-28-amd64",
				OSImage:         "Debian GNU/Linux 12 (bookworm)",
				OperatingSystem: "linux",
				Architecture:    "amd64",
			},
		},
	}
}

// AddNode registers NewNode(name, labels). No kubelet stands behind it: its
// pods stay Pending, and once deleted stay Terminating, until the caller acts.
func (c *Cluster) AddNode(ctx context.Context, name string, labels map[string]string) error {
	_, err := c.Client.CoreV1().Nodes().Create(ctx, NewNode(name, labels), metav1.CreateOptions{})
	return err
}

// NodeLabel returns a check that a node's label has this value, or for "" that it is absent.
func (c *Cluster) NodeLabel(node, key, want string) func() error {
	return func() error {
		n, err := c.Client.CoreV1().Nodes().Get(context.Background(), node, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if got := n.Labels[key]; got != want {
			return fmt.Errorf("node %s has %s=%q, want %q", node, key, got, want)
		}
		return nil
	}
}
