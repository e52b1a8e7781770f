package status

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/controller/objects"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/rollout/podstatus"
	"github.com/hwrules/hwrules/internal/rollout/recovery"
	"github.com/hwrules/hwrules/pkg/rule"
)

// judgeRequests finds the pods that cannot start for want of a device, and those that follow one with the capability MKNOD.
func (c *observer) judgeRequests(ctx context.Context, set *ruleset.Set, nodes []*corev1.Node) ([]recovery.Finding, error) {
	pods, err := c.podsThatMayUse(ctx, set.Resources())
	if err != nil {
		return nil, err
	}
	var findings []recovery.Finding
	for _, r := range set.Rules {
		switch expose := r.Spec.Expose; {
		case expose == nil:
		case expose.Via == rule.ViaDRA:
			claims, err := c.claimsOn(ctx, protocol.DRADriver(r.Name))
			if err != nil {
				return nil, err
			}
			claimants := claims.Claimants(pods)
			findings = slices.Concat(findings, claims.Waiting(ruleset.Resource(expose), claimants), nodeMakers(expose, claimants))
		default:
			findings = slices.Concat(findings, recovery.WaitingFor(ruleset.Resource(expose), pods, nodes), nodeMakers(expose, pods))
		}
	}
	return findings, nil
}

// nodeMakers finds the pods that the webhook has not seen, since they are older than the rule or it is turned off.
func nodeMakers(expose *rule.Expose, pods []*corev1.Pod) []recovery.Finding {
	resource := ruleset.Resource(expose)
	followsWithMknod := func(c corev1.Container) bool {
		uses := recovery.Requests(c, resource) || (expose.Via == rule.ViaDRA && len(c.Resources.Claims) > 0)
		return expose.Follow && uses && objects.MayMakeNodes(&c)
	}
	var findings []recovery.Finding
	for _, pod := range pods {
		if slices.ContainsFunc(recovery.Containers(pod), followsWithMknod) {
			findings = append(findings, recovery.Finding{
				Pod: pod, Resource: resource, Reason: recovery.MayMakeNodes,
				Message: "it has the capability MKNOD, with which root can reach devices that are plugged in later; recreate the pod, or drop MKNOD",
			})
		}
	}
	return findings
}

// podsThatMayUse returns the live pods that request one of the resources or have a claim. It keeps no others in memory.
func (c *observer) podsThatMayUse(ctx context.Context, resources []string) ([]*corev1.Pod, error) {
	if len(resources) == 0 {
		return nil, nil
	}
	list := func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return c.CoreV1().Pods("").List(ctx, options)
	}
	var pods []*corev1.Pod
	err := pager.New(list).EachListItemWithAlloc(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
		pod := object.(*corev1.Pod)
		if !podstatus.Ended(pod) && (recovery.Requested(pod, resources) != "" || len(pod.Spec.ResourceClaims) > 0) {
			pods = append(pods, pod)
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("listing pods: %w", err)
	}
	return pods, nil
}

// claimsOn reads what is asked of one of hwrules' DRA drivers, and what it offers.
func (c *observer) claimsOn(ctx context.Context, driver string) (recovery.Claims, error) {
	claims, err := c.ResourceV1().ResourceClaims("").List(ctx, metav1.ListOptions{})
	if apierrors.IsNotFound(err) {
		return recovery.Claims{}, nil // The rule's status says that the cluster has no DRA.
	}
	if err != nil {
		return recovery.Claims{}, fmt.Errorf("listing ResourceClaims: %w", err)
	}
	offers, err := c.ResourceV1().ResourceSlices().List(ctx, metav1.ListOptions{FieldSelector: resourcev1.ResourceSliceSelectorDriver + "=" + driver})
	if err != nil {
		return recovery.Claims{}, fmt.Errorf("listing ResourceSlices: %w", err)
	}
	return recovery.NewClaims(driver, claims.Items, offers.Items), nil
}
