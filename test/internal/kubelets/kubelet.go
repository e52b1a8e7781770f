package kubelets

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/rollout"
)

// kubelet is one node's.
type kubelet struct {
	client kubernetes.Interface

	mu   sync.Mutex
	host *Host
	// published is the boot id in the node's status.
	published string
	// ended keeps a one-shot pod from running twice when its status is slow to come back.
	ended map[types.UID]corev1.PodStatus
}

func (k *kubelet) sync(ctx context.Context, pods []*corev1.Pod) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if boot := k.host.BootID(); boot != k.published {
		patch := fmt.Appendf(nil, `{"status":{"nodeInfo":{"bootID":%q}}}`, boot)
		if _, err := k.client.CoreV1().Nodes().PatchStatus(ctx, k.host.name, patch); err != nil {
			return err
		}
		k.published = boot
	}
	var errs []error
	for _, pod := range pods {
		if err := k.syncPod(ctx, pod, pods); !apierrors.IsNotFound(err) {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

func (k *kubelet) syncPod(ctx context.Context, pod *corev1.Pod, all []*corev1.Pod) error {
	client := k.client.CoreV1().Pods(pod.Namespace)
	if pod.DeletionTimestamp != nil {
		return client.Delete(ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(pod.UID))})
	}
	status, ended := k.ended[pod.UID]
	if !ended {
		var err error
		if status, err = k.start(ctx, pod, all); err != nil {
			return err
		}
	}

	next := pod.DeepCopy()
	next.Status.Phase, next.Status.Conditions = status.Phase, status.Conditions
	next.Status.InitContainerStatuses, next.Status.ContainerStatuses = status.InitContainerStatuses, status.ContainerStatuses
	if equality.Semantic.DeepEqual(pod.Status, next.Status) {
		return nil
	}
	_, err := client.UpdateStatus(ctx, next, metav1.UpdateOptions{})
	return err
}

// start runs a pod's containers. For a one-shot pod it first notes the circumstances, which are what tests judge.
func (k *kubelet) start(ctx context.Context, pod *corev1.Pod, all []*corev1.Pod) (corev1.PodStatus, error) {
	if pod.Spec.RestartPolicy != corev1.RestartPolicyNever {
		return k.host.runPod(pod, Scene{}), nil
	}
	node, err := k.client.CoreV1().Nodes().Get(ctx, k.host.name, metav1.GetOptions{})
	if err != nil {
		return corev1.PodStatus{}, err
	}
	scene := Scene{Tainted: rollout.Tainted(node)}
	scene.Pods = slices.DeleteFunc(slices.Clone(all), func(other *corev1.Pod) bool { return other.Labels[render.TaskLabel] != "" })
	k.ended[pod.UID] = k.host.runPod(pod, scene)
	return k.ended[pod.UID], nil
}
