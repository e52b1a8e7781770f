package sim

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/desired/revision"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/rollout"
	"github.com/hwrules/hwrules/internal/rollout/podstatus"
	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/test/internal/hostmodel"
)

// pod is a DaemonSet's if it has a revision, a one-shot if it has a task, and otherwise a user's.
type pod struct {
	object   *corev1.Pod
	revision *revision.Revision
	task     *task
	// startedIn is the boot in which its containers got past apply.
	startedIn string
	startedAt time.Time
	// servedBy is the revision of the rule "plugin" from which a user's pod has its device, if that was running.
	servedBy *revision.Revision
}

type task struct {
	Operation render.Operation
	Rule      string
}

func isOwn(pod *corev1.Pod) bool { return pod.Namespace == namespace }

func (n *node) podObjects() []*corev1.Pod {
	var objects []*corev1.Pod
	for _, p := range n.pods {
		objects = append(objects, p.object)
	}
	return objects
}

func (n *node) podNamed(name string) *pod {
	if i := slices.IndexFunc(n.pods, func(p *pod) bool { return p.object.Name == name }); i >= 0 {
		return n.pods[i]
	}
	return nil
}

func (w *world) findPod(name string) (*node, *pod) {
	for _, n := range w.nodes {
		if p := n.podNamed(name); p != nil {
			return n, p
		}
	}
	return nil, nil
}

func (w *world) addPod(n *node, p *pod, meta metav1.ObjectMeta, spec corev1.PodSpec) {
	meta.UID, meta.ResourceVersion, meta.CreationTimestamp = types.UID(w.nextSerial()), w.nextSerial(), metav1.NewTime(w.now)
	spec.NodeName = n.name
	p.object = &corev1.Pod{ObjectMeta: meta, Spec: spec}
	n.pods = append(n.pods, p)
}

func (w *world) editPod(p *pod, change func(*corev1.Pod)) {
	next := *p.object
	change(&next)
	next.ResourceVersion = w.nextSerial()
	p.object = &next
}

func (w *world) terminate(p *pod) {
	if p.object.DeletionTimestamp == nil {
		w.editPod(p, func(object *corev1.Pod) { object.DeletionTimestamp = new(metav1.NewTime(w.now.Add(2 * time.Minute))) })
	}
}

func (n *node) userPod() *pod {
	if i := slices.IndexFunc(n.pods, func(p *pod) bool { return p.revision == nil && p.task == nil }); i >= 0 {
		return n.pods[i]
	}
	return nil
}

func (n *node) podOf(rule string) *pod {
	if i := slices.IndexFunc(n.pods, func(p *pod) bool { return p.revision != nil && p.revision.Rule == rule }); i >= 0 {
		return n.pods[i]
	}
	return nil
}

// schedule places a pod that uses every device, unless the taint keeps it off.
func (w *world) schedule(n *node) {
	if n.userPod() != nil || len(n.object.Spec.Taints) > 0 {
		return
	}
	one := resource.MustParse("1")
	meta := metav1.ObjectMeta{Namespace: "ml", Name: "infer-" + n.name, Labels: map[string]string{"app": "infer"}}
	if !n.runsBarePods {
		meta.OwnerReferences = []metav1.OwnerReference{{Kind: "ReplicaSet", Name: "infer", Controller: new(true)}}
	}
	w.addPod(n, &pod{servedBy: n.server()}, meta, corev1.PodSpec{
		NodeSelector: map[string]string{label.ReadyPrefix + "stick": "true", label.ReadyPrefix + "stick-beta": "true", label.ReadyPrefix + "driver": "true"},
		Containers:   []corev1.Container{{Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{"hwrules.io/npu": one, "example.com/gpu": one}}}},
	})
}

// runDaemonSets is Kubernetes' DaemonSet controller.
func (w *world) runDaemonSets(n *node) {
	selects := func(rev *revision.Revision) bool {
		return n.object.Labels[label.RulePrefix+rev.Rule] == rev.ID && w.daemonSets[render.DaemonSetName(rev.Rule, rev.ID)] != nil
	}
	for _, p := range n.pods {
		if p.revision != nil && !selects(p.revision) {
			w.terminate(p)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(w.daemonSets)) {
		object, rev := w.daemonSets[name].object, w.daemonSets[name].revision
		if !selects(rev) || slices.ContainsFunc(n.pods, func(p *pod) bool { return p.revision != nil && p.revision.ID == rev.ID }) {
			continue
		}
		if lacksPod := object.Status.DesiredNumberScheduled > 0; lacksPod != w.policy.refusesPods {
			next := *object
			next.Status.DesiredNumberScheduled = 1 - object.Status.DesiredNumberScheduled
			w.storeDaemonSet(&next)
		}
		if !w.policy.refusesPods {
			meta := object.Spec.Template.ObjectMeta
			meta.Namespace, meta.Name = namespace, name+"-"+w.nextSerial()
			w.addPod(n, &pod{revision: rev}, meta, object.Spec.Template.Spec)
			if w.checkStart(n, rev); w.fleet != nil {
				w.fleet.checkStart(n, n.pods[len(n.pods)-1])
			}
		}
	}
}

func (w *world) runKubelet(n *node) {
	if !rollout.Up(n.object) || n.object.Labels[corev1.LabelOSStable] == "windows" {
		return
	}
	for _, p := range slices.Clone(n.pods) {
		switch {
		case p.object.DeletionTimestamp != nil:
			n.pods = slices.DeleteFunc(n.pods, func(other *pod) bool { return other == p })
			w.nextSerial()
		case p.revision != nil:
			w.runRulePod(n, p)
		case p.task != nil && p.task.Operation == render.Pull:
			w.runPull(n, p)
		case p.task != nil && p.object.Status.Phase == "":
			w.runTask(n, p)
		}
	}
}

func exited(name string, report protocol.Report) corev1.ContainerStatus {
	message, _ := json.Marshal(report) // Plain data always encodes.
	exit := &corev1.ContainerStateTerminated{Message: string(message)}
	if report.Outcome != protocol.Done {
		exit.ExitCode = 1
	}
	return corev1.ContainerStatus{Name: name, State: corev1.ContainerState{Terminated: exit}}
}

func (w *world) runRulePod(n *node, p *pod) {
	status := corev1.PodStatus{InitContainerStatuses: p.object.Status.InitContainerStatuses, ContainerStatuses: p.object.Status.ContainerStatuses}
	status.StartTime = cmp.Or(p.object.Status.StartTime, new(metav1.NewTime(w.now.Add(n.clockSkew))))
	if p.startedIn == n.machine.BootID() {
		watcher := &p.object.Spec.Containers[0]
		result := n.machine.Run(watcher)
		if result.Outcome != protocol.Drifted {
			return
		}
		status.ContainerStatuses = []corev1.ContainerStatus{exited(watcher.Name, result.Report)}
	} else if !w.crashing[p.revision.Rule] && !slices.Contains(p.revision.Images(), crashingImage) {
		exits, last := n.runInOrder(p.object.Spec.InitContainers)
		if last.Outcome != "" {
			status.InitContainerStatuses = withTimes(exits, p.object, metav1.NewTime(w.now.Add(n.clockSkew)))
		}
		if last.Outcome == protocol.Done {
			p.startedIn, n.verified[p.revision.ID+n.machine.BootID()] = n.machine.BootID(), true
			p.startedAt = w.now
			status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(w.now.Add(n.clockSkew))}}
		}
	}
	if !equality.Semantic.DeepEqual(status, p.object.Status) {
		w.editPod(p, func(object *corev1.Pod) { object.Status = status })
	}
}

// withTimes dates the init containers once all have succeeded, and leaves the sidecars among them running.
func withTimes(exits []corev1.ContainerStatus, pod *corev1.Pod, now metav1.Time) []corev1.ContainerStatus {
	if len(exits) < len(pod.Spec.InitContainers) || slices.ContainsFunc(exits, func(s corev1.ContainerStatus) bool { return s.State.Terminated.ExitCode != 0 }) {
		return exits
	}
	for i, container := range pod.Spec.InitContainers {
		if exits[i].State.Terminated.FinishedAt = now; container.RestartPolicy != nil {
			exits[i].State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now}}
		}
	}
	return exits
}

// runInOrder stops at the first container that does not succeed, and returns the result of the last that ran.
func (n *node) runInOrder(containers []corev1.Container) (exits []corev1.ContainerStatus, last hostmodel.Result) {
	last.Outcome = protocol.Done
	for i := 0; i < len(containers) && last.Outcome == protocol.Done; i++ {
		last = n.machine.Run(&containers[i])
		exits = append(exits, exited(containers[i].Name, last.Report))
	}
	return exits, last
}

// crashingImage is a workload that never becomes ready.
const crashingImage = "workload:3"

// mistypedImage is one that no registry has.
const mistypedImage = "typo"

func (w *world) runPull(n *node, p *pod) {
	status := corev1.PodStatus{Phase: corev1.PodSucceeded}
	for _, c := range p.object.Spec.Containers {
		container := exited("hwrules-pull", protocol.Report{Outcome: protocol.Done})
		if container.Image = c.Image; c.Image == mistypedImage || n.offline {
			status.Phase, container.State = corev1.PodPending, corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ErrImagePull"}}
		}
		status.ContainerStatuses = append(status.ContainerStatuses, container)
	}
	if n.full {
		status = corev1.PodStatus{Phase: corev1.PodFailed, Reason: "OutOfpods"}
	}
	if !podstatus.Ended(p.object) && !equality.Semantic.DeepEqual(status, p.object.Status) {
		w.editPod(p, func(object *corev1.Pod) { object.Status = status })
	}
}

func (w *world) runTask(n *node, p *pod) {
	if w.now.Before(p.object.CreationTimestamp.Add(n.taskTime)) {
		return
	}
	_, result := n.runInOrder(slices.Concat(p.object.Spec.InitContainers, p.object.Spec.Containers))
	report := result.Report
	if report.Outcome == "" {
		return
	}
	w.logf("%s: %s %s: %s", n.name, p.task.Operation, p.task.Rule, report.Outcome)
	if p.task.Operation == render.Displace && p.task.Rule == "vfio" && n.machine.RefusesVFIO {
		w.violate(n, "it was drained for vfio, which its hardware rules out")
	}
	if report.BootID != n.machine.BootID() {
		n.reboots++
		w.report(n, true)
	}
	if result.Displaced {
		w.checkDisplacement(n, p.task)
	}
	w.editPod(p, func(object *corev1.Pod) {
		object.Status = corev1.PodStatus{Phase: corev1.PodFailed, ContainerStatuses: []corev1.ContainerStatus{exited(object.Spec.Containers[0].Name, report)}}
		object.Status.StartTime = new(metav1.NewTime(object.CreationTimestamp.Add(n.clockSkew)))
		object.Status.ContainerStatuses[0].State.Terminated.FinishedAt = metav1.NewTime(w.now.Add(n.clockSkew))
		if report.Outcome == protocol.Done {
			object.Status.Phase = corev1.PodSucceeded
		}
	})
}
