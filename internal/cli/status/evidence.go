package status

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/hwrules/hwrules/internal/cli/connection"
	"github.com/hwrules/hwrules/internal/controller/objects"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
)

// What nodes store is only as good as the controller and the scan behind it.

// freshRenewal is a little more than the longest time between two renewals of the Lease.
const freshRenewal = 5 * time.Second

// leaseWatch tells a live controller by its renewals, which works even if this machine's clock is wrong.
type leaseWatch struct {
	renewTime *metav1.MicroTime
	changedAt time.Time
}

// whyNoController returns "" if a controller leads.
func (c *observer) whyNoController(ctx context.Context) (string, error) {
	lease, err := c.CoordinationV1().Leases(c.Namespace).Get(ctx, objects.Lease, metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return "", fmt.Errorf("looking for the controller: %w", err)
	}
	if err == nil && c.lease.isLive(lease.Spec, time.Now()) {
		return "", nil
	}
	return "no hwrules controller is running in namespace " + c.Namespace + ", so what the nodes say may be out of date", nil
}

func (w *leaseWatch) isLive(lease coordinationv1.LeaseSpec, now time.Time) bool {
	if ptr.Deref(lease.HolderIdentity, "") == "" || lease.RenewTime == nil {
		return false
	}
	if w.renewTime != nil && !w.renewTime.Equal(lease.RenewTime) {
		w.changedAt = now
	}
	w.renewTime = lease.RenewTime
	duration := time.Duration(ptr.Deref(lease.LeaseDurationSeconds, 0)) * time.Second
	return now.Sub(lease.RenewTime.Time).Abs() < freshRenewal || now.Sub(w.changedAt) < duration
}

const notScannedNote = "NFD has not published hwrules-source's labels for this node, so its devices are unknown. " +
	"See that the source and nfd-worker run there, or label it " + label.Skip + "=true"

// shouldBeScanned leaves out the nodes on which nfd-worker does not run by default, and held ones, which a scan would not change.
func shouldBeScanned(node *corev1.Node) bool {
	keepsWorkerOff := func(taint corev1.Taint) bool { return taint.Key == "node-role.kubernetes.io/control-plane" }
	return node.Labels[corev1.LabelOSStable] != string(corev1.Windows) && node.Labels[label.Hold] != "true" &&
		!slices.ContainsFunc(node.Spec.Taints, keepsWorkerOff)
}

// lacksNFD is false in doubt.
func (c *observer) lacksNFD() bool {
	_, err := c.Discovery().ServerResourcesForGroupVersion("nfd.k8s-sigs.io/v1alpha1")
	return apierrors.IsNotFound(err)
}

func (s *Report) awaitsScan() bool {
	return slices.ContainsFunc(s.Nodes, func(n nodeStatus) bool { return n.AwaitsScan && n.counts() })
}

func (s *Report) hasUnreadableNode() bool {
	return slices.ContainsFunc(s.Nodes, func(n nodeStatus) bool { return n.unreadable && n.counts() })
}

// missingEvidence says why the nodes' word cannot be taken, or returns nil.
func (s *Report) missingEvidence() error {
	switch {
	case s.NoController != "":
		return errors.New(s.NoController)
	case s.lacksNFD:
		return errors.New("the cluster lacks Node Feature Discovery (NFD), so no node gets labels for its devices")
	case s.hasFileErrors():
		return errors.New("some rule files are not in force")
	case len(s.Unread) > 0:
		return fmt.Errorf("the controller has not acted on the latest change of %s; its log and the ConfigMap's Events may say why", s.Unread[0])
	case s.hasUnreadableNode():
		return errors.New("some nodes cannot be planned, as their notes say")
	case s.awaitsScan():
		return errors.New("NFD has not published the devices of some nodes")
	}
	return nil
}

// fault says why not all is well, or returns nil.
func (s *Report) fault() error {
	var failure error
	switch {
	case s.hasUser(needsPerson):
		failure = errors.New("a pod is without its device, and will not be replaced")
	case s.nodeErrors > 0 || s.hasRule(ruleStatus.hasFailed):
		failure = errors.New("the rollout has failed")
	case s.hasRule(func(r ruleStatus) bool { return r.Health.Alert() == state.NeedsPerson }):
		failure = errors.New("a revision that runs has failed")
	case s.onlyLacksCanary:
		failure = errors.New("an edit has too few canaries")
	}
	return errors.Join(s.missingEvidence(), failure)
}

func (s *Report) hasRule(test func(ruleStatus) bool) bool {
	return slices.ContainsFunc(s.Nodes, func(n nodeStatus) bool { return n.counts() && slices.ContainsFunc(n.Rules, test) })
}

func (s *Report) hasFileErrors() bool {
	return !s.Withdrawn && slices.ContainsFunc(s.Problems[:len(s.Problems)-s.nodeErrors], connection.IsError)
}
