package rollout

import (
	"cmp"
	"slices"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/desired/revision"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/rollout/drain"
	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/pkg/rule"
)

// drainScope says what a disruption for the targets asks of the node's other pods.
func drainScope(node *snapshot, rules, targets ruleList) drain.Scope {
	scope := usersOf(rules, targets)
	scope.ClaimDrivers, scope.LostLabels = node.ClaimDrivers, labelsLostWith(node, rules, targets)
	if disruption := node.stored.Disruption; disruption != nil {
		scope.TaintedBy = disruption.Began.Add(clockSkew)
		if disruption.Evicting || disruption.Committed {
			scope.BegunAt = disruption.Began
		}
	}
	scope.Forced = []drain.Scope{usersOf(rules, targets.filter(func(r *ruleState) bool { return r.rule != nil && r.rule.Spec.Rollout.Force }))}
	scope.Vacated = usersOf(rules, targets.filter((*ruleState).needsDevicesIdle)).Resources
	for _, r := range targets.filter(rules.changesAllocator) {
		scope.Reallocated = append(scope.Reallocated, r.resources()...)
	}
	return scope
}

// needsDevicesIdle reports whether the rule's change fails while a pod has one of its devices open. One that may reboot does not.
func (r *ruleState) needsDevicesIdle() bool {
	if r.needsUndo() || r.progress.Daemon {
		return true
	}
	if r.desired == nil || r.desired.HostState == "" || r.desired.Persist {
		return false
	}
	// A rule that is up to date may be waiting to displace something, or be doing so.
	return r.desired.HostState != r.progress.HostState || !r.ready()
}

// usersOf covers the users of the targets, and of the rules that depend on them, since those are stopped too.
func usersOf(rules, targets ruleList) drain.Scope {
	var scope drain.Scope
	var affected ruleList
	for _, r := range rules {
		drains := slices.Contains(targets, r) && rules.drainPolicy(r) != rule.DrainNone
		if !drains && !affected.any(r.dependsOn) {
			continue
		}
		affected = append(affected, r)
		scope.All = scope.All || (drains && rules.drainPolicy(r) == rule.DrainAll)
		scope.ReadyLabels = append(scope.ReadyLabels, label.ReadyPrefix+r.name)
		scope.Resources = append(scope.Resources, r.resources()...)
	}
	return scope
}

func (l ruleList) drainPolicy(r *ruleState) rule.Drain {
	if r.rule == nil {
		return rule.DrainDeviceUsers
	}
	policy := cmp.Or(r.rule.Spec.Rollout.Drain, r.defaultDrain())
	keepsHostState := r.desired == nil || r.desired.HostState == r.progress.HostState
	leavesHostAlone := keepsHostState && !r.needsUndo() && !r.progress.Daemon
	if l.needsUsersGone(r) && (leavesHostAlone || policy == rule.DrainNone) {
		return rule.DrainDeviceUsers
	}
	return policy
}

// defaultDrain goes by what the host has too, since it must give back devices that an edited rule no longer takes.
func (r *ruleState) defaultDrain() rule.Drain {
	var had, gets revision.Effects
	if r.current != nil {
		had = r.current.Effects()
	}
	if r.desired != nil {
		gets = r.desired.Effects()
	}
	// Live settings need a slot only for what another rule, or a deleted one, has left on the host.
	onlyLiveSettings := gets.NeedsRestore && !gets.ChangesHost
	undoesSomethingUnknown := (r.progress.NeedsUndo && !had.NeedsUndo) || onlyLiveSettings
	if had.DrainsAll || gets.DrainsAll || undoesSomethingUnknown || r.rule.Spec.Rollout.RebootIfNeeded {
		return rule.DrainAll
	}
	return rule.DrainDeviceUsers
}

// resources returns the resources and DRA drivers whose users must be evicted for this rule:
// what it exposes now, what it will expose, and what rollout.resources names.
func (r *ruleState) resources() []string {
	var resources []string
	if r.progress.UsersLeaveFirst || r.usersWillLeaveFirst() {
		resources = append(resources, protocol.DRADriver(r.name))
	}
	if r.current != nil && r.current.Expose != nil {
		resources = append(resources, ruleset.Resource(r.current.Expose))
	}
	if r.rule == nil {
		return resources
	}
	if r.rule.Spec.Expose != nil {
		resources = append(resources, ruleset.Resource(r.rule.Spec.Expose))
	}
	return append(resources, r.rule.Spec.Rollout.Resources...)
}
