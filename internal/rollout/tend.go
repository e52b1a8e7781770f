package rollout

import (
	"strings"
	"time"

	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

const (
	// minPodAge keeps a fault that comes straight back from replacing pods in a tight loop.
	minPodAge = 5 * time.Second
	// schedulingPatience lets the pod before this one give up its port or device.
	schedulingPatience = 3 * time.Minute
	// installerPause is the wait before a failed installer runs again, as long as the kubelet's longest back-off.
	installerPause = 5 * time.Minute
)

// tend looks after a running rule: it reads the pod's reports, and restarts the pod where that helps.
func (r *round) tend(it *item) {
	seen := it.seen
	it.entry.Status = podPending
	if r.install(it) || seen.pod == nil {
		if !r.up {
			it.entry.Status = nodeDown
		}
		return
	}

	switch holders := r.incumbents(seen.apply.Holders); {
	case seen.ready:
		it.entry.Status = state.Status{Phase: state.Ready}
	case !r.up:
		it.entry.Status = nodeDown
		return
	case seen.drift.Outcome != "":
		it.entry.Status = status(state.Starting, state.Drifted, "%s", seen.drift.Message)
		r.restart(it)
		return
	case len(holders) > 0:
		it.entry.Status = waiting(state.Conflict, "%s was there first: %s", strings.Join(holders, " and "), seen.apply.Message)
	case seen.apply.Outcome == protocol.NeedsSlot && it.held():
		it.entry.Status = it.hold
	case seen.apply.Outcome == protocol.NeedsSlot && !it.disruptive:
		// No failure: the need for a slot is not known until the round after the rule in its way has left.
	case seen.apply.Outcome != "" && seen.apply.Outcome != protocol.Done:
		it.entry.Status = failure(seen.apply)
	case Unschedulable(seen.pod) && r.Now.Before(seen.pod.CreationTimestamp.Add(schedulingPatience)):
		r.recheckAt(seen.pod.CreationTimestamp.Add(schedulingPatience))
	default:
		if message := trouble(seen.pod); message != "" {
			it.entry.Status = status(state.Failed, state.PodFailing, "%s", message)
		}
	}

	if r.retried && !seen.ready && !r.daemonRuns(it) {
		r.decision.Delete = append(r.decision.Delete, seen.pod)
	} else if it.current() && !it.held() {
		r.replaceOutdated(it)
	}
}

// replaceOutdated renews a pod whose revision is right but whose template is not, as after an upgrade of hwrules.
func (r *round) replaceOutdated(it *item) {
	template := r.planner.DaemonSet(it.want).Spec.Template.Annotations[render.TemplateAnnotation]
	if it.seen.pod.Annotations[render.TemplateAnnotation] == template || r.daemonRuns(it) {
		return
	}
	if why := r.DaemonSetErrors[render.DaemonSetName(it.name, it.want.ID)]; why != "" {
		// A new pod would come from the old template again.
		it.entry.Status = status(state.Held, state.Rejected, "%s", why)
		r.recheckAt(r.Now.Add(RejectionLifetime))
		return
	}
	if it.entry.Ready {
		if wait, blocked := r.startingWait(it); blocked {
			it.entry.Status = wait
			return
		}
	}
	it.entry.Ready = false
	it.entry.Status = status(state.Starting, state.Replacing, "its pod is being replaced by one from the new template")
	r.restart(it)
}

// restart deletes the pod, so that its DaemonSet makes another.
func (r *round) restart(it *item) {
	if r.daemonRuns(it) {
		return
	}
	if earliest := it.seen.pod.CreationTimestamp.Add(minPodAge); r.Now.Before(earliest) {
		r.recheckAt(earliest)
		return
	}
	r.decision.Delete = append(r.decision.Delete, it.seen.pod)
}

// install runs the rule's installer when its pod asks, and reports whether that is what the rule waits for.
// The installer has a pod of its own, since an init container would run again with every new pod.
func (r *round) install(it *item) bool {
	if it.has == nil || it.has.Driver == nil || it.has.Driver.Installer == nil {
		return false
	}
	task := render.Task{Action: render.Install, Revision: it.has}
	asked := it.seen.apply.Outcome == protocol.NeedsInstaller
	// A restart of the rule's pod hides its request for a while, and must not cut the installer short.
	begun := it.seen.apply.Outcome == "" && r.taskPod(r.complete(it, task, it.has.HostState)) != nil
	if !asked && !begun {
		return false
	}

	it.entry.AppliedIn = r.boot
	it.entry.Status = status(state.Starting, state.Installing, "its installer is running")
	switch report := r.runTask(it, task, it.has.HostState); {
	case report.Outcome == "":
	case report.Outcome != protocol.Done:
		it.entry.Status = failure(report)
		r.runAgainAfter(r.taskPod(r.complete(it, task, it.has.HostState)), installerPause)
	case !asked:
		return false
	default:
		r.restart(it)
	}
	return true
}
