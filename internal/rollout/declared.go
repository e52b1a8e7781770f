package rollout

import (
	"slices"

	"k8s.io/utils/ptr"

	"github.com/hwrules/hwrules/internal/desired/evaluate"
	"github.com/hwrules/hwrules/pkg/label"
)

// A host can tell what its modules and bindings would displace, but not what a user's program would. So a rule's first installer
// or daemon takes a slot unasked, and so does each revision of a rule with rollout.disruptive. Such a slot is taken once:
// the node's state remembers it by the revision's SlotKey, through boots and replugs.

// takesDeclaredSlot reports whether the rule's next revision needs a slot even if the host has nothing in its way.
func (s *snapshot) takesDeclaredSlot(r *ruleState) bool {
	if r.intent != intentRun || r.upToDate() {
		return false
	}
	key := r.desired.SlotKey()
	if key == "" || key == s.stored.Admitted[r.name] || r.isResuming() {
		return false
	}
	if r.desired.Disruptive {
		return true
	}
	keepsHostState := r.progress.Running() && r.progress.HostState == r.desired.HostState
	// A node that is starting up has no users, and one that has a new kernel has lost its driver already.
	disturbsNobody := s.startupTaint != "" || s.hasNewKernelFor(r)
	return !keepsHostState && !disturbsNobody && ptr.Deref(r.rule.Spec.Rollout.Disruptive, true)
}

func (s *snapshot) hasNewKernelFor(r *ruleState) bool {
	return r.current != nil && r.current.Effects().RunsForeignCode && s.kernelResolvedFor(r) != s.kernel
}

// admitted returns the keys to remember. A rule that has left is forgotten, unless it may return with its device.
func (s *snapshot) admitted(rules ruleList) map[string]string {
	keys := map[string]string{}
	for name, key := range s.stored.Admitted {
		if r := rules.named(name); (r != nil && !r.removed()) || s.lacksDeviceOf(name) {
			keys[name] = key
		}
	}
	for _, r := range rules {
		if !r.ready() || r.current == nil {
			continue
		}
		if keys[r.name] = r.current.SlotKey(); keys[r.name] == "" {
			delete(keys, r.name)
		}
	}
	if len(keys) == 0 {
		return nil
	}
	return keys
}

// lacksDeviceOf reports whether a rule may have stopped matching because a device that it names, or that a requirement does, is absent.
func (s *snapshot) lacksDeviceOf(name string) bool {
	verdict := s.evaluation.Verdict(name)
	switch {
	case verdict == nil:
		return false
	case verdict.Reason == evaluate.RequirementUnmet:
		unmet := verdict.Rule.Requires[slices.Index(verdict.Rule.Spec.Requires, verdict.Detail)]
		return slices.ContainsFunc(unmet, s.lacksDeviceOf)
	}
	absent := func(device string) bool { return s.Node.Labels[label.DevicePrefix+device] == "" }
	return (verdict.Reason == evaluate.WhenFalse || verdict.Reason == evaluate.SelectorFalse) && slices.ContainsFunc(verdict.Rule.Devices, absent)
}
