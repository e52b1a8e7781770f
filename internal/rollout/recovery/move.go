package recovery

import (
	"bytes"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	schedulinghelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	volumehelpers "k8s.io/component-helpers/storage/volume"
	"k8s.io/klog/v2"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/rollout"
	"github.com/hwrules/hwrules/pkg/label"
)

const (
	// maxCandidates bounds the reports that are read for one lost device. With more twins than that, none is followed.
	maxCandidates = 20
	// clockSkew is how far another node's clock may be behind.
	clockSkew = 2 * time.Second
)

// fingerprints has two for a device that had loaded its firmware, since it loses that on the way.
func fingerprints(d protocol.ServedDevice) []string {
	if d.Before != nil {
		return []string{d.Fingerprint(), d.Before.Fingerprint()}
	}
	return []string{d.Fingerprint()}
}

// Candidates returns the other schedulable nodes that have a twin of a lost device, going by their labels. device is the rule's Device.
func Candidates(lost protocol.ServedDevice, device string, from *corev1.Node, nodes []*corev1.Node) []*corev1.Node {
	if lost.Bus != sysfs.USB || !lost.Lost || lost.Absence == nil || len(lost.Holders) == 0 {
		return nil
	}
	wanted := fingerprints(lost)
	var candidates []*corev1.Node
	for _, node := range nodes {
		hasTwin := slices.ContainsFunc(label.Fingerprints(node.Labels, device), func(f string) bool { return slices.Contains(wanted, f) })
		if hasTwin && node.Name != from.Name && rollout.Up(node) && !node.Spec.Unschedulable {
			candidates = append(candidates, node)
		}
	}
	if len(candidates) > maxCandidates {
		return nil
	}
	return candidates
}

// HasArrived reports whether a candidate offers a twin that has appeared since the device was lost, and that no pod holds.
func HasArrived(lost protocol.ServedDevice, candidate *corev1.Node, report protocol.NodeReport) bool {
	isIt := func(d protocol.ServedDevice) bool {
		isFree := !d.Lost && len(d.Nodes) > 0 && d.Withheld == "" && len(d.Holders) == 0
		return isFree && d.Resource == lost.Resource && slices.Contains(fingerprints(lost), d.Fingerprint()) && d.ArrivedAt.Add(clockSkew).After(lost.Absence.LeftAt)
	}
	return slices.ContainsFunc(RunningRules(report, candidate), func(r protocol.RuleReport) bool { return slices.ContainsFunc(r.Devices, isIt) })
}

// VolumeClaimNames returns the names of a pod's PersistentVolumeClaims. Those of ephemeral volumes go with the pod.
func VolumeClaimNames(pod *corev1.Pod) []string {
	var names []string
	for _, volume := range pod.Spec.Volumes {
		if claim := volume.PersistentVolumeClaim; claim != nil {
			names = append(names, claim.ClaimName)
		}
	}
	return names
}

// whyCannotMove says what ties a pod to its node, or keeps it off another. It gives "" if nothing does.
func whyCannotMove(pod *corev1.Pod, to *corev1.Node, volumes map[string]*corev1.PersistentVolume) string {
	if namesItsNode(pod) {
		return "it names its node"
	}
	if fits, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(to); !fits {
		return "its nodeSelector or its affinity does not allow that node"
	}
	keepsOff := func(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }
	if taint, found := schedulinghelpers.FindMatchingUntoleratedTaint(klog.Background(), to.Spec.Taints, pod.Spec.Tolerations, keepsOff, false); found {
		return "it does not tolerate that node's taint " + taint.Key
	}
	for _, volume := range pod.Spec.Volumes {
		if volume.HostPath != nil && isWritten(pod, volume.Name) {
			return "its volume " + volume.Name + " is a directory of this node"
		}
	}
	for _, name := range VolumeClaimNames(pod) {
		switch volume := volumes[pod.Namespace+"/"+name]; {
		case volume == nil:
			return "the volume of its claim " + name + " cannot be read"
		case volume.Spec.HostPath != nil || volumehelpers.CheckNodeAffinity(volume, to.Labels) != nil:
			return "the volume of its claim " + name + " is not available there"
		}
	}
	return ""
}

// namesItsNode tells a pod that was created with a nodeName. The scheduler's binding leaves no managed field.
func namesItsNode(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:nodeName"`))
	})
}

// isWritten is false of what every node has and a pod only reads, such as /etc/localtime.
func isWritten(pod *corev1.Pod, volume string) bool {
	return slices.ContainsFunc(Containers(pod), func(c corev1.Container) bool {
		return slices.ContainsFunc(c.VolumeMounts, func(mount corev1.VolumeMount) bool { return mount.Name == volume && !mount.ReadOnly })
	})
}
