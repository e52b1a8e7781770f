package rollout

import (
	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/rollout/podstatus"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

// installing runs a rule's installer. That has a pod of its own, since an init container would run again with every new pod.
var installing = preparation{
	askedWith: protocol.NeedsInstaller,
	onRequest: func(node *snapshot, r *ruleState) (render.Task, bool) {
		if !r.current.Effects().HasInstaller {
			return render.Task{}, false
		}
		return node.newTask(r, render.Task{Operation: render.Install, Revision: r.current}, r.current.HostState, nil), true
	},
	changesHost: true,
	result:      podstatus.TaskReport,
	running:     func(*snapshot, render.Task) cause { return because(state.Installing, "its installer is running") },
	failed:      func(_ render.Task, problem string) cause { return cause{state.ApplyFailed, problem} },
	stuck:       podIsFailing,
	timeLimit:   (*ruleState).timeout,
	retry:       retryAfterDelay,
}
