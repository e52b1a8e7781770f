package objects

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"

	"github.com/hwrules/hwrules/pkg/label"
)

// OtherInstall is the error for a namespace whose controller must not run. Labels on nodes belong to no namespace,
// so two installs would take each other's rules for deleted ones.
type OtherInstall struct{ Namespace string }

func (o OtherInstall) Error() string {
	return fmt.Sprintf("hwrules is already installed in namespace %s, and a cluster can have only one; "+
		"if that install is gone, run: kubectl delete lease -n %[1]s %s", o.Namespace, Lease)
}

// ErrUninstalled is why a controller that Flux or Argo CD has started again does nothing.
var ErrUninstalled = errors.New("`hwrules uninstall` has run; remove hwrules from Git, or start again by deleting ConfigMap " + Uninstalled)

// CheckNotUninstalled returns ErrUninstalled while that ConfigMap exists.
func CheckNotUninstalled(ctx context.Context, client kubernetes.Interface, namespace string) error {
	switch _, err := client.CoreV1().ConfigMaps(namespace).Get(ctx, Uninstalled, metav1.GetOptions{}); {
	case err == nil:
		return ErrUninstalled
	case apierrors.IsNotFound(err):
		return nil
	default:
		return fmt.Errorf("looking for ConfigMap %s: %w", Uninstalled, err)
	}
}

// CheckOnlyInstall returns an OtherInstall if another namespace's controller came first. It goes by their Leases.
func CheckOnlyInstall(ctx context.Context, client kubernetes.Interface, namespace string) error {
	list, err := client.CoordinationV1().Leases("").List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + Lease})
	if err != nil {
		return fmt.Errorf("looking for another install: %w", err)
	}
	earlier := list.Items
	slices.SortFunc(earlier, func(a, b coordinationv1.Lease) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Namespace, b.Namespace))
	})
	own := slices.IndexFunc(earlier, func(lease coordinationv1.Lease) bool { return lease.Namespace == namespace })
	if own >= 0 && !isHeld(earlier[own]) && len(earlier) > 1 {
		// Uninstalling leaves the Lease, but not the last good copies. Such a Lease gives no precedence.
		_, err := client.CoreV1().ConfigMaps(namespace).Get(ctx, LastGood, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			earlier, own = slices.Delete(earlier, own, own+1), -1
		} else if err != nil {
			return fmt.Errorf("looking for another install: %w", err)
		}
	}
	if own >= 0 {
		earlier = earlier[:own]
	}
	if i := slices.IndexFunc(earlier, isHeld); i >= 0 {
		return OtherInstall{earlier[i].Namespace}
	}
	if own >= 0 || len(earlier) == 0 {
		return nil
	}

	// The other controller is not running. It has been uninstalled only if it has left no node behind.
	marked, err := anyNodeIsMarked(ctx, client)
	if marked {
		return OtherInstall{earlier[len(earlier)-1].Namespace}
	}
	return err
}

func isHeld(lease coordinationv1.Lease) bool {
	duration := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second
	return ptr.Deref(lease.Spec.HolderIdentity, "") != "" && lease.Spec.RenewTime != nil && time.Since(lease.Spec.RenewTime.Time) < 2*duration
}

func anyNodeIsMarked(ctx context.Context, client kubernetes.Interface) (bool, error) {
	options := metav1.ListOptions{Limit: 100}
	for {
		page, err := client.CoreV1().Nodes().List(ctx, options)
		if err != nil {
			return false, fmt.Errorf("looking for another install: %w", err)
		}
		found := slices.ContainsFunc(page.Items, isMarked)
		if found || page.Continue == "" {
			return found, nil
		}
		options.Continue = page.Continue
	}
}

// isMarked is also true of a node on which an uninstall has had to leave a rule running.
func isMarked(node corev1.Node) bool {
	isRuleLabel := func(key string) bool { return strings.HasPrefix(key, label.RulePrefix) }
	return node.Annotations[label.StateAnnotation] != "" || slices.ContainsFunc(slices.Collect(maps.Keys(node.Labels)), isRuleLabel)
}
