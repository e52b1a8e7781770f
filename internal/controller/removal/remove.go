// Package removal takes what the controller has generated out of a cluster. It never touches a host, and drains nothing.
// Both `hwrules uninstall` and the Cleaner, of a controller whose manifests have been deleted, take the steps in this file.
package removal

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"

	"github.com/hwrules/hwrules/internal/controller/kube"
	"github.com/hwrules/hwrules/internal/controller/objects"
	"github.com/hwrules/hwrules/internal/controller/webhook"
	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/rollout"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
)

// ControllerSelector finds the controller's Deployment and its pods.
const ControllerSelector = "app.kubernetes.io/name=hwrules,app.kubernetes.io/component=controller"

const (
	nodesAtOnce = 16
	nodesInPage = 100
)

var generated = metav1.ListOptions{LabelSelector: render.RuleLabel}

// Install is one whose controller has stopped.
type Install struct {
	kubernetes.Interface
	Namespace string
}

// StopPodWebhook comes first, since without a controller the webhook refuses the pods that it is sent.
func (i Install) StopPodWebhook(ctx context.Context) error {
	if err := kube.Ignore(webhook.SendPods(ctx, i, webhook.Followed{}), apierrors.IsNotFound); err != nil {
		return fmt.Errorf("turning off the webhook for pods: %w", err)
	}
	return nil
}

// DeleteDeviceClasses also succeeds in a cluster without DRA.
func (i Install) DeleteDeviceClasses(ctx context.Context) error {
	classes := i.ResourceV1().DeviceClasses()
	list, err := classes.List(ctx, generated)
	for n := 0; err == nil && n < len(list.Items); n++ {
		err = kube.Ignore(classes.Delete(ctx, list.Items[n].Name, metav1.DeleteOptions{}), apierrors.IsNotFound)
	}
	if kube.Ignore(err, apierrors.IsNotFound) != nil {
		return fmt.Errorf("deleting DeviceClasses: %w", err)
	}
	return nil
}

// ClearNodes returns how many it has written to. One that refuses does not keep the others from being cleared.
func (i Install) ClearNodes(ctx context.Context, spared InUse) (int, error) {
	var group errgroup.Group
	var cleared atomic.Int64
	group.SetLimit(nodesAtOnce)
	err := i.eachNode(ctx, func(node *corev1.Node) {
		if rollout.Differs(node, bare(node, spared)) {
			cleared.Add(1)
			group.Go(func() error { return i.clearNode(ctx, node.Name, spared) })
		}
	})
	err = errors.Join(err, group.Wait())
	return int(cleared.Load()), err
}

func (i Install) eachNode(ctx context.Context, visit func(*corev1.Node)) error {
	for options := (metav1.ListOptions{Limit: nodesInPage}); ; {
		page, err := i.CoreV1().Nodes().List(ctx, options)
		if err != nil {
			return fmt.Errorf("listing nodes: %w", err)
		}
		for n := range page.Items {
			visit(&page.Items[n])
		}
		if options.Continue = page.Continue; page.Continue == "" {
			return nil
		}
	}
}

// bare returns a node without all that the controller has written, except for the labels that keep the spared rules' pods there.
func bare(node *corev1.Node, spared InUse) *corev1.Node {
	next := rollout.WithState(node, state.Node{})
	for rule := range spared {
		if revision, runs := node.Labels[label.RulePrefix+rule]; runs {
			next.Labels[label.RulePrefix+rule] = revision
		}
	}
	return next
}

func (i Install) clearNode(ctx context.Context, name string, spared InUse) error {
	nodes := i.CoreV1().Nodes()
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		fresh, err := nodes.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		_, err = nodes.Patch(ctx, name, types.MergePatchType, objects.NodePatch(fresh, bare(fresh, spared)), metav1.PatchOptions{})
		return err
	})
	if kube.Ignore(err, apierrors.IsNotFound) != nil {
		return fmt.Errorf("clearing node %s: %w", name, err)
	}
	return nil
}

// DeleteWorkloads deletes the one-shot pods and the DaemonSets, and returns the number of the latter.
func (i Install) DeleteWorkloads(ctx context.Context, spared InUse) (deleted int, _ error) {
	daemonSets, pods := i.AppsV1().DaemonSets(i.Namespace), i.CoreV1().Pods(i.Namespace)
	oneShots, err := pods.List(ctx, metav1.ListOptions{LabelSelector: render.TaskLabel})
	if err != nil {
		return 0, fmt.Errorf("listing pods: %w", err)
	}
	for _, pod := range oneShots.Items {
		if err := kube.Ignore(pods.Delete(ctx, pod.Name, metav1.DeleteOptions{}), apierrors.IsNotFound); err != nil {
			return 0, fmt.Errorf("deleting pod %s: %w", pod.Name, err)
		}
	}
	list, err := daemonSets.List(ctx, generated)
	if err != nil {
		return 0, fmt.Errorf("listing DaemonSets: %w", err)
	}
	for _, daemonSet := range list.Items {
		if spared[daemonSet.Labels[render.RuleLabel]] != nil {
			continue
		}
		if err := kube.Ignore(daemonSets.Delete(ctx, daemonSet.Name, metav1.DeleteOptions{}), apierrors.IsNotFound); err != nil {
			return deleted, fmt.Errorf("deleting DaemonSet %s: %w", daemonSet.Name, err)
		}
		deleted++
	}
	return deleted, nil
}

var ownConfigMaps = []string{objects.LastGood, objects.Devices, objects.Withdraw}

// ClearConfigMaps deletes the controller's own, and keeps the user's from saying that they are still in force.
func (i Install) ClearConfigMaps(ctx context.Context) error {
	configMaps := i.CoreV1().ConfigMaps(i.Namespace)
	list, err := configMaps.List(ctx, metav1.ListOptions{})
	if err != nil {
		return fmt.Errorf("listing ConfigMaps: %w", err)
	}
	for _, configMap := range list.Items {
		if patch := objects.ClearPatch(&configMap); patch != nil {
			_, err := configMaps.Patch(ctx, configMap.Name, types.MergePatchType, patch, metav1.PatchOptions{})
			if kube.Ignore(err, apierrors.IsNotFound) != nil {
				return fmt.Errorf("clearing ConfigMap %s: %w", configMap.Name, err)
			}
		}
	}
	for _, name := range ownConfigMaps {
		if err := kube.Ignore(configMaps.Delete(ctx, name, metav1.DeleteOptions{}), apierrors.IsNotFound); err != nil {
			return fmt.Errorf("deleting ConfigMap %s: %w", name, err)
		}
	}
	return nil
}
