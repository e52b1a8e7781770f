package rollout

import (
	"fmt"
	"time"

	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/desired/revision"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/rollout/podstatus"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
)

// building compiles a driver and keeps it on the host, from where the rule's own pod loads it. It ends at once if the host
// already has the build. Its gate comes before the budgets, so a node that builds, or fails to, holds no share of them.
// The rule's own pod asks for it only if the host has lost the build, or needs it signed again.
var building = preparation{
	ahead: func(g gatekeeper, r *ruleState) (render.Task, bool) {
		if !g.node.needsBuildFirst(r) {
			return render.Task{}, false
		}
		return g.node.buildTask(r, r.desired), true
	},
	askedWith: protocol.NeedsBuild,
	onRequest: func(node *snapshot, r *ruleState) (render.Task, bool) {
		// A rule has one build pod, and the revision that it is about to get comes first.
		if r.current.BuildKey == "" || node.needsBuildFirst(r) {
			return render.Task{}, false
		}
		return node.buildTask(r, r.current), true
	},
	result: podstatus.TaskReport,
	running: func(node *snapshot, task render.Task) cause {
		return because(state.Building, "pod %s is building the driver of %s for kernel %s", task.PodName(), task.Rule, node.kernel)
	},
	failed: func(task render.Task, problem string) cause {
		return because(state.BuildFailed, "the driver of %s does not build: %s. See kubectl logs %s -c %s", task.Rule, problem, task.PodName(), render.BuilderContainer)
	},
	stuck:     podIsFailing,
	timeLimit: func(*ruleState) time.Duration { return render.BuildDeadline },
	retry:     retryBuild,
}

// The pause after a failed build doubles each time, because compiling costs the node more than other tasks do.
const (
	firstBuildPause   = time.Minute
	longestBuildPause = 6 * time.Hour
)

// needsBuildFirst takes the node's word for a kept build only where no drain depends on it. A label may outlast its build.
func (s *snapshot) needsBuildFirst(r *ruleState) bool {
	if !s.bringsNewHostState(r) || r.desired.BuildKey == "" {
		return false
	}
	return s.disrupts(r) || s.Node.Labels[label.BuiltPrefix+r.desired.BuildKey] != "true"
}

func (s *snapshot) buildTask(r *ruleState, rev *revision.Revision) render.Task {
	key := rev.BuildKey
	return s.newTask(r, render.Task{Operation: render.Build, Revision: rev}, fmt.Sprint(key, "|", r.progress.BuildFailures(key)), nil)
}

func retryBuild(e *executor, r *ruleState, task render.Task) {
	key := task.Revision.BuildKey
	failures := r.progress.BuildFailures(key)
	due := podstatus.FinishedAt(e.node.podOf(task)).Add(min(firstBuildPause<<min(failures, 16), longestBuildPause))
	e.requeueAt(due)
	if !e.node.Now.Before(due) {
		// That makes the next plan's task another attempt.
		r.progress.FailedBuild = state.FailedBuild{Key: key, Count: failures + 1}
	}
}
