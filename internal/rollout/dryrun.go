package rollout

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/desired/revision"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

// A quota or an admission policy can refuse a pod. That must come out before a node is drained or a working pod is stopped,
// so the controller first creates each pod as a dry run.

// PodKind tells apart the pods that the API server may treat differently.
type PodKind struct {
	Rule, Revision string
	// Operation is "" for the pod of the revision's DaemonSet.
	Operation render.Operation
	// Node is set for a one-shot pod, which names its node.
	Node string
}

// DryRun is a pod that the API server must accept before a decision is stored.
type DryRun struct {
	// Task is a one-shot pod. If its Operation is "", it stands for the pod of its Revision's DaemonSet.
	Task render.Task
	// BeforeDrain means that a drain depends on the answer, so a cached one is not used.
	BeforeDrain bool
}

// KindOf returns the kind of a task's pod.
func KindOf(task render.Task) PodKind {
	kind := PodKind{Rule: task.Rule, Operation: task.Operation, Node: task.Node}
	if task.Revision != nil {
		kind.Revision = task.Revision.ID
	}
	return kind
}

// DaemonSetPod stands for the pod of a revision's DaemonSet in a DryRun.
func DaemonSetPod(rev *revision.Revision) render.Task {
	return render.Task{Rule: rev.Rule, Revision: rev}
}

// DryRunSuffix gives a dry run a name that no real pod has.
const DryRunSuffix = "-dry-run"

// DryRunPod renders the pod of a DryRun.
func (p *Planner) DryRunPod(task render.Task) *corev1.Pod {
	var pod *corev1.Pod
	if task.Operation == "" {
		daemonSet := render.DaemonSet(task.Revision, p.options)
		template := daemonSet.Spec.Template
		pod = &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
		pod.Name, pod.Namespace = daemonSet.Name, daemonSet.Namespace
		// Policies often treat a DaemonSet's pods differently. The DaemonSet may not exist yet, so any UID serves.
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "DaemonSet", Name: daemonSet.Name, UID: "dry-run", Controller: new(true)}}
	} else {
		pod = p.Pod(task)
	}
	pod.Name += DryRunSuffix
	return pod
}

// podsNeeded returns the pods that a rule's next move calls for.
func podsNeeded(node *snapshot, r *ruleState, inDisruption bool) []render.Task {
	oneShot := func(action render.Operation, rev *revision.Revision) render.Task {
		return render.Task{Operation: action, Node: node.Node.Name, Rule: r.name, Revision: rev, BootID: node.bootID, Attempt: "dry-run"}
	}
	var tasks []render.Task
	// This comes first because its refusal answers for every node.
	if r.desired != nil {
		tasks = append(tasks, DaemonSetPod(r.desired))
	}
	if !inDisruption {
		return tasks
	}
	if r.desired != nil && r.desired.Test != nil {
		tasks = append(tasks, oneShot(render.Test, r.desired))
	}
	if r.needsUndo() {
		tasks = append(tasks, oneShot(render.Undo, nil))
	}
	if r.desired == nil || r.desired.HostState == "" {
		return tasks
	}
	tasks = append(tasks, oneShot(render.Displace, r.desired))
	if r.desired.Effects().HasInstaller {
		tasks = append(tasks, oneShot(render.Install, r.desired))
	}
	if r.desired.Persist || r.desired.Reboot {
		tasks = append(tasks, oneShot(render.Reboot, nil))
	}
	return tasks
}

// podsAreAccepted is a gate. The controller keeps trying a refused pod, and plans the node again once it is accepted.
func podsAreAccepted(g gatekeeper, req request) *denial {
	inDisruption := req.purpose != startRule && req.purpose != renewPod
	for _, r := range req.rules {
		for _, task := range podsNeeded(g.node, r, inDisruption) {
			if why := g.node.podRejection(KindOf(task)); why != nil {
				return &denial{cause: *why}
			}
		}
	}
	return nil
}

// podRejection quotes the API server's refusal of a pod, or returns nil.
func (s *snapshot) podRejection(kind PodKind) *cause {
	if message := s.PodErrors[kind]; message != "" {
		return &cause{state.PodRejected, message}
	}
	return nil
}

func (e *executor) requestDryRuns(r *ruleState) {
	for _, task := range podsNeeded(e.node, r, r.inDisruption) {
		e.dryRuns = append(e.dryRuns, DryRun{Task: task, BeforeDrain: r.inDisruption})
	}
}
