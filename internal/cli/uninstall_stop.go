package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"

	"github.com/hwrules/hwrules/internal/cli/display"
	"github.com/hwrules/hwrules/internal/cli/status"
	"github.com/hwrules/hwrules/internal/controller/kube"
	"github.com/hwrules/hwrules/internal/controller/objects"
	"github.com/hwrules/hwrules/internal/controller/removal"
)

// stopController returns once no controller holds the lease, since one that did would put everything back.
func (c uninstaller) stopController(cmd *cobra.Command) error {
	ctx, deployments := cmd.Context(), c.AppsV1().Deployments(c.Namespace)
	list, err := deployments.List(ctx, metav1.ListOptions{LabelSelector: removal.ControllerSelector})
	if err != nil {
		return fmt.Errorf("finding the controller: %w", err)
	}
	var idleSince *metav1.Time
	for _, deployment := range list.Items {
		if applier := objects.Applier(&deployment); applier != "" {
			if idleSince, err = c.keepIdle(ctx, &deployment); err != nil {
				return fmt.Errorf("keeping the controller idle: %w", err)
			}
			cmd.PrintErrf("%s may start the controller again. It then stays idle until you remove hwrules from Git, or run: kubectl delete configmap -n %s %s\n",
				display.Printable(applier), c.Namespace, objects.Uninstalled)
		}
		none := &autoscalingv1.Scale{ObjectMeta: metav1.ObjectMeta{Namespace: c.Namespace, Name: deployment.Name}}
		if _, err := deployments.UpdateScale(ctx, deployment.Name, none, metav1.UpdateOptions{}); err != nil {
			return fmt.Errorf("stopping the controller: %w", err)
		}
	}
	return c.waitForLeaseEnd(ctx, idleSince)
}

// keepIdle leaves word for the pods that are yet to start. The word goes with the Deployment, so a later install is not held.
func (c uninstaller) keepIdle(ctx context.Context, deployment *appsv1.Deployment) (since *metav1.Time, _ error) {
	configMaps := c.CoreV1().ConfigMaps(c.Namespace)
	owner := metav1.OwnerReference{APIVersion: "apps/v1", Kind: "Deployment", Name: deployment.Name, UID: deployment.UID}
	word := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: objects.Uninstalled, OwnerReferences: []metav1.OwnerReference{owner}}}
	word, err := configMaps.Create(ctx, word, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		word, err = configMaps.Get(ctx, objects.Uninstalled, metav1.GetOptions{})
	}
	if err != nil {
		return nil, err
	}
	return &word.CreationTimestamp, nil
}

// waitForLeaseEnd returns once no controller runs, and the lease is released or no longer renewed.
// Pods that were made since idleSince, unless that is nil, do nothing.
func (c uninstaller) waitForLeaseEnd(ctx context.Context, idleSince *metav1.Time) error {
	var renewed *metav1.MicroTime
	seen := time.Now()
	err := wait.PollUntilContextTimeout(ctx, status.FollowPeriod/2, time.Minute, true, func(ctx context.Context) (bool, error) {
		pods, err := c.CoreV1().Pods(c.Namespace).List(ctx, metav1.ListOptions{LabelSelector: removal.ControllerSelector})
		if err != nil {
			return false, err
		}
		for _, pod := range pods.Items {
			if pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil && (idleSince == nil || pod.CreationTimestamp.Before(idleSince)) {
				return false, nil
			}
		}
		lease, err := c.CoordinationV1().Leases(c.Namespace).Get(ctx, objects.Lease, metav1.GetOptions{})
		if err != nil {
			return apierrors.IsNotFound(err), kube.Ignore(err, apierrors.IsNotFound)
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
