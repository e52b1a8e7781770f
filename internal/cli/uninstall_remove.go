package cli

import (
	"context"
	"fmt"
	"maps"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"github.com/hwrules/hwrules/internal/cli/connection"
	"github.com/hwrules/hwrules/internal/cli/display"
	"github.com/hwrules/hwrules/internal/controller/objects"
	"github.com/hwrules/hwrules/internal/rollout"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

// removeGenerated deletes what the controller made. It leaves the Lease, which uninstall looks for, so that uninstall can be run again.
func (c uninstaller) removeGenerated(cmd *cobra.Command) error {
	ctx := cmd.Context()
	// With the controller stopped, its webhook would refuse pods until the chart is removed.
	_, err := c.AdmissionregistrationV1().MutatingWebhookConfigurations().Patch(ctx, objects.PodWebhook, types.MergePatchType, []byte(`{"webhooks": null}`), metav1.PatchOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("turning off the webhook for pods: %w", err)
	}
	daemonSets, err := c.DaemonSets(ctx)
	if err != nil {
		return err
	}
	if err := c.AppsV1().DaemonSets(c.Namespace).DeleteCollection(ctx, metav1.DeleteOptions{}, connection.ManagedByHwrules); err != nil {
		return fmt.Errorf("deleting DaemonSets: %w", err)
	}
	if err := c.CoreV1().Pods(c.Namespace).DeleteCollection(ctx, metav1.DeleteOptions{}, connection.ManagedByHwrules); err != nil {
		return fmt.Errorf("deleting pods: %w", err)
	}
	if err := c.removeDeviceClasses(cmd); err != nil {
		return err
	}

	nodes, err := c.Nodes(ctx)
	if err != nil {
		return err
	}
	var group errgroup.Group
	group.SetLimit(16)
	marked := 0
	for _, node := range nodes {
		bare := rollout.WithState(node, state.Node{})
		if rollout.Tainted(node) || !maps.Equal(bare.Labels, node.Labels) || !maps.Equal(bare.Annotations, node.Annotations) {
			marked++
			group.Go(func() error { return c.clearNode(ctx, node.Name) })
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}

	if err := c.removeMarks(ctx); err != nil {
		return err
	}
	for _, name := range []string{objects.LastGood, objects.Devices, objects.Withdraw} {
		if err := c.CoreV1().ConfigMaps(c.Namespace).Delete(ctx, name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("deleting ConfigMap %s: %w", name, err)
		}
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "The controller is stopped. Removed %s, and the labels of %s.\n", display.Counted(len(daemonSets), "DaemonSet"), display.Counted(marked, "node"))
	return err
}

// removeMarks keeps the rule ConfigMaps from saying that they are still in force.
func (c uninstaller) removeMarks(ctx context.Context) error {
	configMaps := c.CoreV1().ConfigMaps(c.Namespace)
	list, err := configMaps.List(ctx, metav1.ListOptions{})
	if err != nil {
		return fmt.Errorf("listing ConfigMaps: %w", err)
	}
	for _, configMap := range list.Items {
		if patch := objects.ClearPatch(&configMap); patch != nil {
			if _, err := configMaps.Patch(ctx, configMap.Name, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
				return fmt.Errorf("clearing ConfigMap %s: %w", configMap.Name, err)
			}
		}
	}
	return nil
}

func (c uninstaller) clearNode(ctx context.Context, name string) error {
	nodes := c.CoreV1().Nodes()
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		fresh, err := nodes.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		_, err = nodes.Patch(ctx, name, types.MergePatchType, objects.NodePatch(fresh, rollout.WithState(fresh, state.Node{})), metav1.PatchOptions{})
		return err
	})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("clearing node %s: %w", name, err)
	}
	return nil
}
