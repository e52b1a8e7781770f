package recovery

import (
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const firstPause, longestPause = time.Minute, time.Hour

// Backoff spaces the evictions of each owner's pods, so that a faulty device cannot keep an application down.
type Backoff map[owner]pause

// owner has a node only for a DaemonSet, whose pods on different nodes have nothing to do with each other.
type owner struct {
	uid  types.UID
	node string
}

type pause struct {
	length time.Duration
	until  time.Time
}

func ownerOf(pod *corev1.Pod) owner {
	switch controller := metav1.GetControllerOfNoCopy(pod); {
	case controller == nil:
		return owner{uid: pod.UID}
	case controller.Kind == "DaemonSet":
		return owner{controller.UID, pod.Spec.NodeName}
	default:
		return owner{uid: controller.UID}
	}
}

// Allows reports whether a finding's pod is to be evicted now.
func (b Backoff) Allows(finding Finding, now time.Time) bool {
	return finding.Remedy == EvictAtOnce || (finding.Remedy == Evict && !now.Before(b[ownerOf(finding.Pod)].until))
}

// Evicted doubles the owner's pause. An owner that has been left alone for longestPause after its pause starts over.
func (b Backoff) Evicted(pod *corev1.Pod, now time.Time) {
	maps.DeleteFunc(b, func(_ owner, p pause) bool { return now.Sub(p.until) > longestPause })
	length := min(max(2*b[ownerOf(pod)].length, firstPause), longestPause)
	b[ownerOf(pod)] = pause{length, now.Add(length)}
}
