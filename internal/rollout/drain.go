package rollout

import (
	"cmp"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/pkg/rule"
)

// evict asks for the evictions that the targets call for, and reports whether none is left to wait for.
func (r *round) evict(targets []*item) bool {
	scope := r.drainScope(targets)
	var refused, leaving string
	for _, pod := range r.OtherPods {
		if !evictable(pod) || !scope.covers(pod) {
			continue
		}
		if pod.DeletionTimestamp == nil {
			r.decision.Evict = append(r.decision.Evict, pod)
			refused = cmp.Or(refused, r.EvictionErrors[pod.UID])
		}
		leaving = cmp.Or(leaving, pod.Namespace+"/"+pod.Name)
	}
	if leaving == "" {
		return true
	}
	r.reportTargets(waiting(state.Draining, "%s", cmp.Or(refused, "waiting for pod "+leaving+" to leave")))
	r.recheckAt(r.Now.Add(drainPoll))
	return false
}

// followersLeft reports whether other DaemonSets' pods that select on the withdrawn ready or mode labels are gone.
// They cannot be evicted, yet would keep a module busy.
func (r *round) followersLeft(targets []*item) bool {
	withdrawn := r.drainScope(targets).readyLabels
	for _, mode := range r.judgement.Modes {
		named := slices.ContainsFunc(targets, func(it *item) bool { return it.rule != nil && it.rule.Spec.Mode[mode.Name] != nil })
		if key := label.ModePrefix + mode.Name; named && r.Node.Labels[key] == "" {
			withdrawn = append(withdrawn, key)
		}
	}
	for _, pod := range r.OtherPods {
		if ownedByDaemonSet(pod) && !ended(pod) && needsOneOf(pod, withdrawn) {
			r.reportTargets(status(state.Leaving, state.Dependent, "waiting for pod %s/%s to leave", pod.Namespace, pod.Name))
			r.recheckAt(r.Now.Add(drainPoll))
			return false
		}
	}
	return true
}

// scope is the pods that a change disturbs.
type scope struct {
	all bool
	// resources may hold * as a wildcard.
	resources   []string
	readyLabels []string
}

func (r *round) drainScope(targets []*item) scope {
	var s scope
	var affected []*item
	for _, it := range r.items {
		direct := slices.Contains(targets, it) && it.drain() != rule.DrainNone
		if !direct && !slices.ContainsFunc(affected, it.dependsOn) {
			continue
		}
		affected = append(affected, it)
		s.all = s.all || (direct && it.drain() == rule.DrainAll)
		s.readyLabels = append(s.readyLabels, label.ReadyPrefix+it.name)
		if it.has != nil && it.has.Expose != nil {
			s.resources = append(s.resources, ruleset.Resource(it.has.Expose))
		}
		if it.rule != nil {
			s.resources = append(s.resources, it.rule.Spec.Rollout.Resources...)
			if it.rule.Spec.Expose != nil {
				s.resources = append(s.resources, ruleset.Resource(it.rule.Spec.Expose))
			}
		}
	}
	return s
}

func (s scope) covers(pod *corev1.Pod) bool {
	return s.all || s.requests(pod) || s.selectsOnReady(pod)
}

func (s scope) requests(pod *corev1.Pod) bool {
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for _, list := range []corev1.ResourceList{container.Resources.Limits, container.Resources.Requests} {
			for name, amount := range list {
				if !amount.IsZero() && slices.ContainsFunc(s.resources, func(pattern string) bool { return fits(pattern, string(name)) }) {
					return true
				}
			}
		}
	}
	return false
}

// fits matches a name against a pattern in which * stands for any text, / included.
func fits(pattern, name string) bool {
	matches, _ := path.Match(strings.ReplaceAll(pattern, "/", " "), strings.ReplaceAll(name, "/", " "))
	return matches
}

func (s scope) selectsOnReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(s.readyLabels, func(key string) bool {
		return pod.Spec.NodeSelector[key] != "" || slices.ContainsFunc(requiredTerms(pod), func(term corev1.NodeSelectorTerm) bool {
			return requiresLabel(term, key)
		})
	})
}

// needsOneOf reports whether the pod cannot stay without one of the labels, whichever of its terms it came by.
func needsOneOf(pod *corev1.Pod, keys []string) bool {
	terms := requiredTerms(pod)
	return slices.ContainsFunc(keys, func(key string) bool {
		return pod.Spec.NodeSelector[key] != "" ||
			len(terms) > 0 && !slices.ContainsFunc(terms, func(term corev1.NodeSelectorTerm) bool { return !requiresLabel(term, key) })
	})
}

func requiredTerms(pod *corev1.Pod) []corev1.NodeSelectorTerm {
	affinity := pod.Spec.Affinity
	if affinity == nil || affinity.NodeAffinity == nil || affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return nil
	}
	return affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
}

func requiresLabel(term corev1.NodeSelectorTerm, key string) bool {
	return slices.ContainsFunc(term.MatchExpressions, func(e corev1.NodeSelectorRequirement) bool {
		return e.Key == key && (e.Operator == corev1.NodeSelectorOpIn || e.Operator == corev1.NodeSelectorOpExists)
	})
}

// evictable leaves out pods that would come straight back, or that eviction cannot remove.
func evictable(pod *corev1.Pod) bool {
	_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	tolerates := slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool {
		return t.ToleratesTaint(klog.Background(), &drainingTaint, false)
	})
	return !mirror && !tolerates && !ended(pod) && !ownedByDaemonSet(pod)
}

func ownedByDaemonSet(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && owner.Kind == "DaemonSet"
}

func ended(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// drain is the rule's policy. vfio that an edit has removed from the rule is still drained for as vfio.
func (it *item) drain() rule.Drain {
	switch {
	case it.rule == nil:
		return rule.DrainDeviceUsers
	case it.entry.TakesDevices && it.rule.Spec.Rollout.Drain == "":
		return rule.DrainAll
	}
	return it.rule.Drain
}
