package recoverer

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/controller/objects"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/rollout/recovery"
	"github.com/hwrules/hwrules/pkg/rule"
)

// Inspector reads what recovery.Judge needs. The command line uses it too, so that `status` says what the controller does.
type Inspector struct {
	Client kubernetes.Interface
	// Set holds the documents in force, and Nodes all of the cluster's nodes.
	Set   *ruleset.Set
	Nodes []*corev1.Node
}

// Inspection is what a node's report comes to.
type Inspection struct {
	Report   objects.Report
	Findings []recovery.Finding
	// Doubts say which parts of the report count for nothing.
	Doubts []string
}

// Inspect reads the node's report, and all that bears on it.
func (i Inspector) Inspect(ctx context.Context, node *corev1.Node) (Inspection, error) {
	report, err := objects.ReadReport(ctx, i.Client, node)
	inspection := Inspection{Report: report}
	if err != nil || report.Err != nil {
		return inspection, err
	}
	pods, err := i.Client.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + node.Name})
	if err != nil {
		return inspection, fmt.Errorf("listing the node's pods: %w", err)
	}
	in := recovery.Input{Node: node, Report: report.NodeReport, OnLoss: map[string]rule.OnLoss{}, Now: time.Now()}
	for n := range pods.Items {
		in.Pods = append(in.Pods, &pods.Items[n])
	}
	for _, r := range i.Set.Rules {
		if r.Spec.Expose != nil {
			in.OnLoss[r.Name] = r.Spec.Expose.OnLoss
		}
	}
	if in.Destinations, err = i.destinations(ctx, node, report.NodeReport); err != nil {
		return inspection, err
	}
	if len(in.Destinations) > 0 {
		in.Volumes = i.volumes(ctx, in.Pods)
	}
	inspection.Findings, inspection.Doubts = recovery.Judge(in)
	return inspection, nil
}

// destinations finds each lost device that has appeared on exactly one other node.
func (i Inspector) destinations(ctx context.Context, from *corev1.Node, report protocol.NodeReport) (map[protocol.Hardware]*corev1.Node, error) {
	destinations := map[protocol.Hardware]*corev1.Node{}
	for _, r := range recovery.RunningRules(report, from) {
		for _, lost := range r.Devices {
			var arrivedAt []*corev1.Node
			for _, candidate := range recovery.Candidates(lost, r.Device, from, i.Nodes) {
				theirs, err := objects.ReadReport(ctx, i.Client, candidate)
				if err != nil {
					return nil, err
				}
				if recovery.HasArrived(lost, candidate, theirs.NodeReport) {
					arrivedAt = append(arrivedAt, candidate)
				}
			}
			if len(arrivedAt) == 1 {
				destinations[lost.Hardware] = arrivedAt[0]
			}
		}
	}
	return destinations, nil
}

// volumes leaves out what cannot be read, which keeps its pod where it is.
func (i Inspector) volumes(ctx context.Context, pods []*corev1.Pod) map[string]*corev1.PersistentVolume {
	volumes := map[string]*corev1.PersistentVolume{}
	for _, pod := range pods {
		for _, name := range recovery.VolumeClaimNames(pod) {
			claim, err := i.Client.CoreV1().PersistentVolumeClaims(pod.Namespace).Get(ctx, name, metav1.GetOptions{})
			if err != nil {
				continue
			}
			if volume, err := i.Client.CoreV1().PersistentVolumes().Get(ctx, claim.Spec.VolumeName, metav1.GetOptions{}); err == nil {
				volumes[pod.Namespace+"/"+name] = volume
			}
		}
	}
	return volumes
}
