package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/cli/connection"
	"github.com/hwrules/hwrules/internal/cli/display"
	"github.com/hwrules/hwrules/internal/cli/status"
	"github.com/hwrules/hwrules/internal/controller/kube"
	"github.com/hwrules/hwrules/internal/controller/objects"
)

type uninstaller struct{ *connection.Cluster }

func newUninstall() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "uninstall",
		Short: "Remove the generated DaemonSets, labels and taints",
		Long: `Scale the controller to zero, then remove all that it generated: DaemonSets, pods, DeviceClasses, its own ConfigMaps,
and its labels, annotation and taint on nodes. Rule ConfigMaps stay. Remove the chart or manifests afterwards.
If Flux or Argo CD starts the controller again, it stays idle. A controller that is removed while it runs cleans up by itself;
this also removes what one that did not run has left.

Hosts are left as they are. With --undo, the running controller first unloads each rule's modules and releases
its devices, draining nodes within their pools' budgets. Skipped and held nodes are left as they are even then.`,
		Example: `  hwrules uninstall
  hwrules uninstall --undo && helm uninstall -n hwrules hwrules`,
		Args: cobra.NoArgs,
	}
	flags := connection.AddFlags(cmd)
	undo := cmd.Flags().Bool("undo", false, "first undo what the rules did to hosts")
	timeout := cmd.Flags().Duration("timeout", 0, "how long to wait for --undo; 0 is for ever")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		connected, err := flags.Connect()
		if err != nil {
			return err
		}
		c, ctx := uninstaller{connected}, cmd.Context()
		if err := c.checkNamespace(ctx); err != nil {
			return err
		}
		if *undo {
			if err := c.undoRules(cmd, *timeout); err != nil {
				return fmt.Errorf("%w\nRun this again to go on, or put the rules back with: kubectl delete configmap -n %s %s", err, c.Namespace, objects.Withdraw)
			}
		}
		if err := c.checkNotInUse(ctx); err != nil {
			return err
		}
		if err := c.stopController(cmd); err != nil {
			return err
		}
		return c.removeGenerated(cmd)
	}
	return cmd
}

// checkNamespace is needed because node labels belong to no namespace. A wrong -n would strip them from under a running controller.
func (c uninstaller) checkNamespace(ctx context.Context) error {
	_, err := c.CoordinationV1().Leases(c.Namespace).Get(ctx, objects.Lease, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		// The namespace may have been deleted first. What is left on the nodes is then no one's.
		all, err := c.CoordinationV1().Leases("").List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + objects.Lease})
		if err != nil || len(all.Items) > 0 {
			return c.NotInstalled(ctx)
		}
		return nil
	} else if err != nil {
		return err
	}
	return kube.Ignore(objects.CheckOnlyInstall(ctx, c, c.Namespace), apierrors.IsForbidden)
}

// undoRules has the controller undo every rule, and waits for it.
func (c uninstaller) undoRules(cmd *cobra.Command, timeout time.Duration) error {
	if removed, err := c.isRemoved(cmd.Context()); removed || err != nil {
		return err
	}
	request := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: objects.Withdraw}}
	if _, err := c.CoreV1().ConfigMaps(c.Namespace).Create(cmd.Context(), request, metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
		return err
	}
	report, err := status.WaitForRollout(cmd, c.Cluster, timeout)
	if report == nil {
		return err
	}
	if err != nil {
		cmd.PrintErr(report.Text(false))
		return err
	}
	var left display.NodeTable
	for _, node := range report.Nodes {
		for _, r := range node.Rules {
			left.Add(node.Name, r.Name, r.Message)
		}
	}
	cmd.PrintErr(left.Text("NOT UNDONE ON", "RULE", "WHY"))
	return nil
}

// isRemoved reports whether an earlier uninstall has come so far that no rule is left to undo.
func (c uninstaller) isRemoved(ctx context.Context) (bool, error) {
	documents, err := c.Documents(ctx)
	if err != nil || documents.InForce != nil {
		return false, err
	}
	daemonSets, err := c.DaemonSets(ctx)
	return len(daemonSets) == 0, err
}
