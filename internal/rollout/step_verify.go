package rollout

import (
	"slices"

	"github.com/hwrules/hwrules/internal/rollout/state"
)

// Verify waits until the disruption's rules are ready, the node has all its devices, and the tests have passed.
// Their work is that of Apply, which by now only looks after their pods.

func exitVerify(e *executor, targets ruleList) transition {
	if e.disruption.RebootRule != "" {
		return transition{next: state.StepReboot}
	}
	// A driver that loads but breaks its device plugin must stop the rollout too.
	dependents := e.rules.filter(func(r *ruleState) bool {
		cannotReturn := e.slotDenied[r.name] != nil && (!e.gates.keepsServing(r) || e.slotDenied[r.name].reason == state.Dependency)
		return slices.Contains(e.disruption.Dependents, r.name) && r.intent == intentRun && !r.lingers() && !r.inDisruption && !cannotReturn
	})
	notReady := func(r *ruleState) bool { return r.desired != nil && !r.ready() }
	if targets.any(notReady) || dependents.any(notReady) || !e.proveChange(slices.Concat(targets, dependents)) {
		return transition{alsoAwaits: dependents}
	}
	return transition{finished: true}
}
