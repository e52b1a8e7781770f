package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"

	"github.com/hwrules/hwrules/internal/cli/connection"
	"github.com/hwrules/hwrules/internal/cli/display"
	"github.com/hwrules/hwrules/internal/cli/status"
	"github.com/hwrules/hwrules/internal/controller/objects"
	"github.com/hwrules/hwrules/pkg/label"
)

const controllerSelector = "app.kubernetes.io/name=hwrules,app.kubernetes.io/component=controller"

type uninstaller struct{ *connection.Cluster }

func newUninstall() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "uninstall",
		Short: "Remove the generated DaemonSets, labels and taints",
		Long: `Scale the controller to zero, then remove all that it generated: DaemonSets, pods, DeviceClasses, its own ConfigMaps,
and its labels, annotation and taint on nodes. Rule ConfigMaps stay. Remove the chart or manifests afterwards.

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
		// Node labels belong to no namespace, so a wrong -n would strip them from under a running controller.
		if _, err := c.CoordinationV1().Leases(c.Namespace).Get(ctx, objects.Lease, metav1.GetOptions{}); apierrors.IsNotFound(err) {
			return c.NotInstalled(ctx)
		} else if err != nil {
			return err
		}
		if err := objects.CheckOnlyInstall(ctx, c, c.Namespace); err != nil && !apierrors.IsForbidden(err) {
			return err
		}
		if *undo {
			if err := c.undoRules(cmd, *timeout); err != nil {
				return fmt.Errorf("%w\nRun this again to go on, or put the rules back with: kubectl delete configmap -n %s %s", err, c.Namespace, objects.Withdraw)
			}
		}
		if err := c.checkNoDaemons(ctx); err != nil {
			return err
		}
		if err := c.checkNoClaims(ctx); err != nil {
			return err
		}
		if err := c.stopController(ctx); err != nil {
			return err
		}
		return c.removeGenerated(cmd)
	}
	return cmd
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

func (c uninstaller) checkNoDaemons(ctx context.Context) error {
	revisions, err := c.Revisions(ctx)
	if err != nil {
		return err
	}
	nodes, err := c.Nodes(ctx)
	if err != nil {
		return err
	}
	for name, rev := range revisions {
		for _, node := range nodes {
			if rev.HasDaemon() && node.Labels[label.RulePrefix+rev.Rule] == rev.ID {
				return fmt.Errorf("rule %s runs a driver daemon on %s, which stopping takes from the pods that use it; "+
					"use --undo to drain first, or delete DaemonSet %s yourself once the controller is stopped", rev.Rule, node.Name, name)
			}
		}
	}
	return nil
}

// stopController returns once no controller holds the lease, since one that did would put everything back.
func (c uninstaller) stopController(ctx context.Context) error {
	deployments := c.AppsV1().Deployments(c.Namespace)
	list, err := deployments.List(ctx, metav1.ListOptions{LabelSelector: controllerSelector})
	if err != nil {
		return fmt.Errorf("finding the controller: %w", err)
	}
	for _, deployment := range list.Items {
		none := &autoscalingv1.Scale{ObjectMeta: metav1.ObjectMeta{Namespace: c.Namespace, Name: deployment.Name}}
		if _, err := deployments.UpdateScale(ctx, deployment.Name, none, metav1.UpdateOptions{}); err != nil {
			return fmt.Errorf("stopping the controller: %w", err)
		}
	}
	return c.waitForLeaseEnd(ctx)
}

// waitForLeaseEnd returns once no controller runs, and the lease is released or no longer renewed.
func (c uninstaller) waitForLeaseEnd(ctx context.Context) error {
	var renewed *metav1.MicroTime
	seen := time.Now()
	err := wait.PollUntilContextTimeout(ctx, status.FollowPeriod/2, time.Minute, true, func(ctx context.Context) (bool, error) {
		pods, err := c.CoreV1().Pods(c.Namespace).List(ctx, metav1.ListOptions{LabelSelector: controllerSelector})
		if err != nil {
			return false, err
		}
		for _, pod := range pods.Items {
			if pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil {
				return false, nil
			}
		}
		lease, err := c.CoordinationV1().Leases(c.Namespace).Get(ctx, objects.Lease, metav1.GetOptions{})
		if err != nil {
			return false, err
		}
		// Watch for RenewTime to change instead of comparing it with the time, because this machine's clock may be wrong.
		if !lease.Spec.RenewTime.Equal(renewed) {
			renewed, seen = lease.Spec.RenewTime, time.Now()
		}
		holder := ptr.Deref(lease.Spec.HolderIdentity, "")
		return holder == "" || time.Since(seen) > time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0))*time.Second, nil
	})
	if wait.Interrupted(err) && ctx.Err() == nil {
		return fmt.Errorf("a controller still runs, and would put everything back; stop it first. Its pods, or Lease %s, in namespace %s say which", objects.Lease, c.Namespace)
	}
	return err
}
