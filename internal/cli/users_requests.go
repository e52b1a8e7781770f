package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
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
func (c *cluster) judgeRequests(ctx context.Context, set *ruleset.Set, nodes []*corev1.Node) ([]recovery.Finding, error) {
	pods, err := c.podsThatMayUse(ctx, set.Resources())
	if err != nil {
		return nil, err
	}
	var findings []recovery.Finding
	for _, r := range set.Rules {
		switch expose := r.Spec.Expose; {
		case expose == nil:
		case expose.Via == rule.ViaDRA:
			claimants, err := c.claimants(ctx, pods, protocol.DRADriver(r.Name))
			if err != nil {
				return nil, err
			}
			findings = slices.Concat(findings, waitingForClaims(r, claimants), nodeMakers(expose, claimants))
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

// waitingForClaims goes by the scheduler's message, which is the only place that says why a claim is not allocated.
func waitingForClaims(r *ruleset.Rule, claimants []*corev1.Pod) []recovery.Finding {
	findsNoDevice := func(c corev1.PodCondition) bool {
		return c.Reason == corev1.PodReasonUnschedulable && strings.Contains(c.Message, "cannot allocate all claims")
	}
	var findings []recovery.Finding
	for _, pod := range claimants {
		if recovery.IsPending(pod) && slices.ContainsFunc(pod.Status.Conditions, findsNoDevice) {
			findings = append(findings, recovery.Waiting(pod, ruleset.Resource(r.Spec.Expose), "no free device of "+protocol.DRADriver(r.Name)+" fits its claim"))
		}
	}
	return findings
}

// podsThatMayUse returns the live pods that request one of the resources or have a claim. It keeps no others in memory.
func (c *cluster) podsThatMayUse(ctx context.Context, resources []string) ([]*corev1.Pod, error) {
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

// claimants returns the pods that have a claim on a DeviceClass.
func (c *cluster) claimants(ctx context.Context, pods []*corev1.Pod, class string) ([]*corev1.Pod, error) {
	list, err := c.ResourceV1().ResourceClaims("").List(ctx, metav1.ListOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil // The rule's status says that the cluster has no DRA.
	}
	if err != nil {
		return nil, fmt.Errorf("listing ResourceClaims: %w", err)
	}
	onClass := map[string]bool{}
	for _, claim := range list.Items {
		for _, request := range claim.Spec.Devices.Requests {
			if request.Exactly != nil && request.Exactly.DeviceClassName == class {
				onClass[claim.Namespace+"/"+claim.Name] = true
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool {
		return !slices.ContainsFunc(objects.ClaimNames(pod), func(name string) bool { return onClass[pod.Namespace+"/"+name] })
	}), nil
}
