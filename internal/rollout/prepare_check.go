package rollout

import (
	"slices"
	"time"

	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/desired/resolve"
	"github.com/hwrules/hwrules/internal/rollout/podstatus"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
)

// checking finds out whether the hardware rules a host state out, as a shared IOMMU group does for vfio, or whether the kernel
// would refuse a module's signature. A rule's own pod finds that before it asks for a slot.
// But after an edit or a switch of mode the slot comes first.
var checking = preparation{
	ahead:      checkTask,
	startsLast: true,
	result:     podstatus.TaskReport,
	running: func(_ *snapshot, task render.Task) cause {
		return because(state.Checking, "checking that the hardware suits %s", task.Rule)
	},
	failed: func(task render.Task, problem string) cause {
		return because(state.Unsuitable, "the check for %s has failed, so the node is not drained: %s", task.Rule, problem)
	},
	stuck:     podIsFailing,
	timeLimit: (*ruleState).timeout,
	retry:     retryAfterDelay,
	// It is long, because each renewal is a pod on every node that waits.
	lifetime: time.Hour,
}

func checkTask(g gatekeeper, r *ruleState) (render.Task, bool) {
	if !g.node.bringsNewHostState(r) {
		return render.Task{}, false
	}
	task := render.Task{Operation: render.Check, Revision: r.desired, OnTalos: resolve.IsTalos(g.node.Node.Status.NodeInfo.OSImage)}
	// The label spares every other node a pod before each change of a driver.
	task.Signatures = r.desired.Effects().LoadsModules && !task.OnTalos && g.node.Node.Labels[label.SignedModules] == "true"
	if !task.Signatures && !r.desired.Effects().NeedsCheck {
		return render.Task{}, false
	}
	dependents := g.rules.dependentsOf(ruleList{r})
	for _, other := range g.rules {
		stopsToo := other.intent == intentRemove || other.needsSlot || slices.Contains(dependents, other)
		if other != r && !stopsToo {
			task.Incumbents = append(task.Incumbents, other.name)
		}
	}
	// The request includes the rule's Devices, so that mending one brings a new check at once.
	return g.node.newTask(r, task, render.Request(r.desired, g.set.Devices), nil), true
}
