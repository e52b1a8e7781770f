package rollout

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/rollout/podstatus"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

// pulling gets the images that a node will need before it is drained, so that a mistyped tag or a slow registry costs no
// downtime. Its pod stays until the rule has its revision, and so keeps the kubelet from collecting them meanwhile.
var pulling = preparation{
	ahead:  pullTask,
	result: pullResult,
	running: func(_ *snapshot, task render.Task) cause {
		return because(state.Pulling, "pod %s is pulling the images of %s", task.PodName(), task.Rule)
	},
	failed: pullFailed, stuck: pullFailed,
	timeLimit: (*ruleState).timeout,
	// The kubelet tries a failed pull again by itself, unless it has ended the pod.
	retry: retryAfterDelay,
}

func pullTask(g gatekeeper, r *ruleState) (render.Task, bool) {
	if !r.lacksImages() {
		return render.Task{}, false
	}
	changing := g.rules.filter(g.node.disrupts)
	if !slices.Contains(g.rules.startingWith(changing), r) {
		return render.Task{}, false
	}
	return g.node.newTask(r, render.Task{Operation: render.Pull, Revision: r.desired}, r.desired.ID, nil), true
}

// lacksImages reports whether the rule's next revision has an image that the node is not known to have.
func (r *ruleState) lacksImages() bool {
	if r.intent != intentRun {
		return false
	}
	var present []string
	if r.ready() && r.current != nil {
		present = r.current.PodImages()
	}
	return slices.ContainsFunc(r.desired.PodImages(), func(image string) bool { return !slices.Contains(present, image) })
}

func pullResult(pod *corev1.Pod) protocol.Report {
	switch {
	// A full node may have no room for the pod until it is drained.
	case podstatus.HasItsImages(pod) || podstatus.FoundNoRoom(pod):
		return protocol.Report{Outcome: protocol.Done}
	case podstatus.Ended(pod):
		return protocol.Report{Outcome: protocol.Failed, Message: podstatus.TaskReport(pod).Message}
	}
	return protocol.Report{}
}

func pullFailed(task render.Task, problem string) cause {
	return because(state.PullFailed, "the node is not drained for %s: %s", task.Rule, problem)
}

// imagesArePulled is a gate. It comes before the window and the budgets, so that nodes pull while they wait for their turn.
func imagesArePulled(g gatekeeper, req request) *denial {
	lacksSlot := func(r *ruleState) bool { return r.intent == intentRun && !g.node.hasSlotFor(r) }
	return pulling.firstWait(g, g.rules.startingWith(req.rules).filter(lacksSlot))
}

// startingWith returns the changing rules, and the new rules that can start only after those, such as a new mode's workloads.
func (l ruleList) startingWith(changing ruleList) ruleList {
	found := slices.Clone(changing)
	for _, r := range l {
		isNew := r.intent == intentRun && r.progress.Revision == "" && !slices.Contains(found, r)
		if isNew && (found.any(r.dependsOn) || changing.any(r.replaces)) {
			found = append(found, r)
		}
	}
	return found
}
