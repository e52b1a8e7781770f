package rollout

import (
	"slices"

	"k8s.io/utils/ptr"

	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/pkg/rule"
)

// A host can tell what its modules and bindings would displace, but not what a user's program would. So a rule's first installer
// or daemon takes a slot unasked, and so does each revision of a rule with rollout.disruptive. Such a slot is taken once:
// the node's state remembers it by the revision's SlotKey, through boots and replugs.

// takesDeclaredSlot reports whether the rule's next revision needs a slot even if the host has nothing in its way.
func (s *snapshot) takesDeclaredSlot(r *ruleState) bool {
	if r.intent != intentRun || r.upToDate() {
		return false
	}
	key := r.desired.SlotKey
	if key == "" || key == s.stored.Admitted[r.name].Key || r.isResuming() {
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

// admitted returns what to remember. A rule that has left is forgotten, unless a device that it had has gone too.
func (s *snapshot) admitted(rules ruleList) map[string]state.Admission {
	admitted := map[string]state.Admission{}
	for name, admission := range s.stored.Admitted {
		r := rules.named(name)
		if (r != nil && !r.removed()) || (s.evaluation.Verdict(name) != nil && slices.ContainsFunc(admission.Devices, s.lacks)) {
			admitted[name] = admission
		}
	}
	for _, r := range rules {
		switch reboot := r.progress.Reboot; {
		case r.ready() && r.current != nil && r.current.SlotKey == "":
			delete(admitted, r.name)
		case r.ready() && r.current != nil && r.upToDate() && r.hold == nil:
			admitted[r.name] = state.Admission{Key: r.current.SlotKey, Devices: s.presentDevices(rules, r)}
		case reboot.From != "" && reboot.From != s.bootID:
			// A device that is late after the reboot takes its rule away, and must not cost another.
			admitted[r.name] = state.Admission{Key: reboot.For, Devices: reboot.Devices}
		}
	}
	if len(admitted) == 0 {
		return nil
	}
	return admitted
}

func (s *snapshot) lacks(device string) bool { return s.Node.Labels[label.DevicePrefix+device] == "" }

// presentDevices returns the Devices on the node that a rule names, or that the rules which it depends on do.
func (s *snapshot) presentDevices(rules ruleList, r *ruleState) []string {
	var names []string
	for _, other := range rules {
		if other.rule != nil && slices.Contains(rules.withDependents(ruleList{other}), r) {
			names = append(names, other.rule.Devices...)
		}
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), s.lacks)
}

// hasOnlyUnpluggedSettings reports whether all that a leaving rule would undo are settings of devices that have gone.
func (s *snapshot) hasOnlyUnpluggedSettings(r *ruleState) bool {
	return s.settingsAreUnplugged(r) && !r.current.Effects().TakesDevices && !r.rule.Spec.Rollout.Unload
}

func (s *snapshot) settingsAreUnplugged(r *ruleState) bool {
	return r.current != nil && len(r.current.Settings) > 0 && !slices.ContainsFunc(r.current.Settings, func(setting rule.Setting) bool { return setting.Disruptive && !s.lacks(setting.Device) })
}
