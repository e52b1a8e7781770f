package rollout

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
)

// The controller writes a node's annotation, labels and taint in one patch. If they disagree, someone else has changed one,
// as when a backup is restored. What runs then outranks what is stored: the labels decide which pods run, and the taint
// shows that a slot was granted.

// clockSkew is how far the clocks of two replicas, or of a replica and the API server, may differ.
const clockSkew = 10 * time.Second

// correctedState returns the stored state, without what the rest of the node shows to be false.
func (s *snapshot) correctedState() state.Node {
	corrected := s.Node.State
	rules, stale := s.correctedRules()
	corrected.Rules = rules
	corrected.Disruption = s.correctedDisruption(stale)
	if backoff := corrected.Backoff; backoff != nil && backoff.Until.After(s.Now.Add(maxBackoff+clockSkew)) {
		corrected.Backoff = nil
	}
	return corrected
}

// correctedRules also reports whether any rule had to be corrected.
func (s *snapshot) correctedRules() (rules map[string]state.Rule, stale bool) {
	rules = map[string]state.Rule{}
	maps.Copy(rules, s.Node.State.Rules)

	for name, id := range ruleLabels(s.Node) {
		agrees := rules[name].Running() && rules[name].Revision == id
		if rev := s.knownRevision(name, id); rev != nil && !agrees {
			rebuilt := withRevision(state.Rule{}, rev)
			// Nothing shows that the node has had this reboot, and one too many is better than none.
			if rev.Reboot && s.tainted && s.Node.Labels[label.ReadyPrefix+name] == "" {
				rebuilt.Reboot.For = rev.SlotKey
			}
			rules[name], stale = rebuilt, true
		}
	}
	for name, progress := range rules {
		labelled := s.Node.Labels[label.RulePrefix+name] == progress.Revision
		// While its pod is there, the label has only just been removed, and is put back.
		if progress.Running() && !labelled && !s.hasPodOf(name, progress.Revision) {
			// Without AppliedIn, the host's own records are asked before any slot is taken.
			progress.Stopped, progress.AppliedIn = true, ""
			rules[name], stale = progress, true
		}
	}
	for name, progress := range rules {
		// A hold would restart a stopped rule on its stored revision, so a stale one is forgotten. Its host state is kept.
		if stale && !progress.Running() {
			progress.Revision = ""
			rules[name] = progress
		}
	}
	return rules, stale
}

func (s *snapshot) hasPodOf(rule, id string) bool {
	return slices.ContainsFunc(s.ManagedPods, func(pod *corev1.Pod) bool {
		return pod.Labels[render.RuleLabel] == rule && pod.Labels[render.RevisionLabel] == id
	})
}

// correctedDisruption checks the stored disruption against the taint. If it keeps one on an untainted node, the gates are asked again.
func (s *snapshot) correctedDisruption(stale bool) *state.Disruption {
	stored := s.Node.State.Disruption
	if stored != nil && stored.Step == state.StepReset {
		return nil // To the rules it is none. See resetHoldsSlot.
	}
	taskRuns, _ := hostTaskMayBeRunning(s)
	if stored != nil {
		_, knownStep := steps[stored.Step]
		stale = stale || !knownStep
	}
	switch {
	case stored == nil && (!s.tainted || !taskRuns):
		return nil
	case stale && !s.tainted:
		return nil
	case stored == nil || stale:
		// The slot is real, but how far the node had got is unknown. It starts over, and the host may be half changed.
		former := cmp.Or(stored, &state.Disruption{})
		restarted := startDisruption(former, former.Targets, s.timestamp())
		// With an earlier disruption's time, the node's pods would seem to have come after the taint, and be left in place.
		restarted.Committed, restarted.Began = true, s.timestamp()
		return restarted
	}
	corrected := stored.Clone()
	if corrected.Since.After(s.Now.Add(clockSkew)) {
		// The step would otherwise not time out.
		corrected.Since = s.timestamp()
	}
	return corrected
}
